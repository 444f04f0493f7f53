"""Which normal rows a detector's SVM is fitted on, and which are held out to set its threshold."""

from math import sqrt

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata, zscore

from margrave.arrays import Array, Indices
from margrave.workflows.splits import Split
from margrave.workflows.tables.cells import GAP
from margrave.workflows.tables.schema import Readings

FOLDS = 10
# From this many rows, half as many folds do: a fit to fewer of them draws much the same boundary.
MANY_ROWS = 2000
# With this many times the rows that the SVM takes, those left over are enough to set the threshold.
SPARE_FACTOR = 2
# A long series is fitted on this many stretches, spaced evenly.
STRETCHES = 50
# The most rows that set the threshold, unless the rate asked for needs more to see `FALSE_ALARMS` false alarms.
MAX_HELD_OUT = 100_000
FALSE_ALARMS = 100
# A column is sorted unless it rises, and also falls, on this share of the rows.
MIN_TURNS = 0.1
# Whether rows are a time series is judged on means of blocks of these sizes, in at most `MAX_JUDGED` rows and columns.
# The long blocks count only if there are `MIN_LONG_BLOCKS` of them.
BLOCKS = (10, 25)
MIN_LONG_BLOCKS = 15
MAX_JUDGED = 1000
# With fewer rows than this there are too few blocks to tell by, and neighbouring rows are compared too.
SHORT = 100
# Held-out blocks are `GAP_FACTOR` times as far from the training rows as the autocorrelation takes to fall to `FADED`.
GAP_FACTOR = 3
FADED = 0.25
# That gap is at most `MAX_GAP` rows, and `MAX_GAP_SHARE` of them all. The sensors' weights see to slower wandering.
MAX_GAP = 20
MAX_GAP_SHARE = 0.35


def autocorrelated(numbers: Array) -> bool:
    """Whether the mean of some column moves from block to block by more than its changes from row to row explain.

    The typical move counts, so rows that are only grouped by kind do not pass. Nor does a column that is sorted.
    """
    ranks = _ranks(numbers[:MAX_JUDGED, :MAX_JUDGED])
    steps = np.diff(ranks, axis=0)
    unsorted = np.minimum((steps < 0).mean(axis=0), (steps > 0).mean(axis=0)) > MIN_TURNS
    ranks, steps = ranks[:, unsorted], steps[:, unsorted]
    if not ranks.size:
        return False
    # In standard errors, against a threshold that the most autocorrelated of as many independent columns seldom passes.
    correlations = (1 - steps.var(axis=0) / 2) * sqrt(len(ranks))
    if len(ranks) < SHORT and correlations.max() > -ndtri(0.02 / len(correlations)):
        return True
    return any(_block_means_move(ranks, steps.std(axis=0), size) for size in BLOCKS)


def _block_means_move(ranks: Array, row_to_row: Array, size: int) -> bool:
    if (blocks := len(ranks) // size) < (3 if size == BLOCKS[0] else MIN_LONG_BLOCKS):
        return False
    moves = np.diff(ranks[: blocks * size].reshape(blocks, size, -1).mean(axis=1), axis=0)
    # The median size of a move between independent rows, and a multiple of it that chance seldom passes.
    chance, threshold = 0.675 * row_to_row / sqrt(size), 1.3 + 5 / sqrt(blocks)
    return bool((np.median(np.abs(moves), axis=0) > threshold * chance).any())


def _ranks(numbers: Array) -> Array:
    """The standardised ranks of the columns that vary."""
    ranks = rankdata(np.nan_to_num(numbers), axis=0)
    return zscore(ranks[:, np.ptp(ranks, axis=0) > 0])


def _decorrelation_time(numbers: Array) -> int:
    """After how many rows the slowest column is about as far from where it was as it ever gets."""
    ranks, lag = _ranks(numbers[:MAX_JUDGED, :MAX_JUDGED]), 1
    while GAP_FACTOR * lag < MAX_GAP and ((ranks[lag:] * ranks[:-lag]).sum(axis=0) > FADED * len(ranks)).any():
        lag += 1
    return min(GAP_FACTOR * lag, MAX_GAP)


def fitted_rows(count: int, most: int, ordered: bool, window: int, seed: int) -> Indices:
    """The rows that the SVM takes. Of a series these are stretches, and have a full window."""
    rows = np.arange(window - 1, count)
    if len(rows) <= SPARE_FACTOR * most:
        return rows
    if not ordered:
        return np.sort(np.random.RandomState(seed).permutation(rows)[:most])
    stretches = np.array_split(rows, max(min(STRETCHES, most // (4 * window)), 1))
    return np.concatenate([stretch[: most // len(stretches)] for stretch in stretches])


def left_over(count: int, fitted: Indices, window: int, rate: float) -> Indices:
    """Rows whose windows share nothing with those of the `fitted` ones, thinned evenly if they are very many."""
    rows = _apart(np.arange(window - 1, count), fitted, window)
    return rows[:: len(rows) // max(MAX_HELD_OUT, int(FALSE_ALARMS / rate)) or 1]


def shuffled_folds(rows: Indices, seed: int) -> list[Split]:
    return _folds(rows, np.random.RandomState(seed).permutation(rows), 1)


def blocks_of(rows: Indices, numbers: Array, window: int) -> list[Split]:
    """Blocks of a series, each as far from its training rows as later rows will be, if enough are then left."""
    memory = min(_decorrelation_time(numbers[rows]), int(MAX_GAP_SHARE * len(rows)))
    return _folds(rows, rows, max(window, memory, len(rows) // (2 * FOLDS)))


def _folds(rows: Indices, order: Indices, gap: int) -> list[Split]:
    count = min(FOLDS, len(rows)) if len(rows) < MANY_ROWS else FOLDS // 2
    return [(_apart(rows, fold, gap), fold) for fold in map(np.sort, np.array_split(order, count))]


def _apart(rows: Indices, others: Indices, window: int) -> Indices:
    return rows[others.searchsorted(rows - window, "right") == others.searchsorted(rows + window)]


def fixed_columns(readings: Readings, folds: list[Split], rate: float) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The number columns that are constant, and the category columns that have shown all their values.

    Neither is believed if held-out rows often bring a first change, as they do to pixels or to rare categories.
    """
    high = np.nan_to_num(np.fmax.reduce(readings.numbers, axis=0))
    low = np.nan_to_num(np.fmin.reduce(readings.numbers, axis=0))
    first_changes, open_ended = 0, set[int]()
    for train, test in folds:
        seen, fresh = readings[train], readings[test]
        top = np.fmax.reduce(seen.numbers, axis=0)
        still = top == np.fmin.reduce(seen.numbers, axis=0)
        first_changes += int((np.abs(fresh.numbers[:, still] - top[still]) > 0).any(axis=1).sum())
        for at, (old, new) in enumerate(zip(seen.categories, fresh.categories, strict=True)):
            if new.counts().keys() - old.counts().keys() - {GAP}:
                open_ended.add(at)
    steady = first_changes <= rate / 4 * sum(len(test) for _, test in folds)
    constants = np.flatnonzero((high - low <= 1e-13 * np.abs(high)) & steady)
    return tuple(constants.tolist()), tuple(at for at in range(len(readings.categories)) if at not in open_ended)
