"""Which normal rows a detector's SVM is fitted on, and which are held out to set its threshold."""

from math import sqrt

import numpy as np
from scipy.stats import rankdata

from margrave.arrays import Array, Indices
from margrave.workflows.splits import Split
from margrave.workflows.tables.cells import GAP
from margrave.workflows.tables.schema import Readings

FOLDS = 10
# With this many times the rows that the SVM takes, those left over are enough to set the threshold.
PLENTY = 2
# A long series is fitted on so many stretches, spaced evenly.
STRETCHES = 50
# The most rows that set the threshold, unless the rate asked for needs more to see so many false alarms.
MOST_HELD_OUT, FALSE_ALARMS = 100_000, 100
# Whether rows are a time series is judged on means of so many, in at least and at most so many rows and columns.
BLOCK, FEWEST_JUDGED, MOST_JUDGED = 10, 30, 1000


def follow_on(numbers: Array) -> bool:
    """Whether the mean of some column moves from block to block by more than its changes from row to row explain.

    The typical move counts, so rows that are only grouped by kind do not pass. Nor does a column that is sorted.
    """
    if len(numbers) < FEWEST_JUDGED or not numbers.shape[1]:
        return False
    blocks = min(len(numbers), MOST_JUDGED) // BLOCK
    ranks = rankdata(np.nan_to_num(numbers[: blocks * BLOCK, :MOST_JUDGED]), axis=0)
    steps, moves = np.diff(ranks, axis=0), np.diff(ranks.reshape(blocks, BLOCK, -1).mean(axis=1), axis=0)
    # The median size of a move between independent rows, and a bar that chance seldom passes.
    chance, bar = 0.675 * steps.std(axis=0) / sqrt(BLOCK), 1.3 + 5 / sqrt(blocks)
    unsorted = np.minimum((steps < 0).mean(axis=0), (steps > 0).mean(axis=0)) > 1 / BLOCK
    return bool((unsorted & (np.median(np.abs(moves), axis=0) > bar * chance)).any())


def sample_of(count: int, most: int, ordered: bool, window: int, seed: int) -> Indices:
    """The rows that the SVM takes. Of a series these are stretches, and have a full window."""
    rows = np.arange(window - 1, count)
    if len(rows) <= PLENTY * most:
        return rows
    if not ordered:
        return np.sort(np.random.RandomState(seed).permutation(rows)[:most])
    stretches = np.array_split(rows, max(min(STRETCHES, most // (4 * window)), 1))
    return np.concatenate([stretch[: most // len(stretches)] for stretch in stretches])


def left_over(count: int, fitted: Indices, window: int, rate: float) -> Indices:
    """Rows whose windows share nothing with those of the `fitted` ones, thinned evenly if they are very many."""
    rows = _apart(np.arange(window - 1, count), fitted, window)
    return rows[:: len(rows) // max(MOST_HELD_OUT, int(FALSE_ALARMS / rate)) or 1]


def folds_of(rows: Indices, ordered: bool, window: int, seed: int) -> list[Split]:
    """Blocks of a series, each kept clear of its training rows by a window or half a block; or else shuffled folds."""
    dealt = rows if ordered else np.random.RandomState(seed).permutation(rows)
    gap = max(window, len(rows) // (2 * FOLDS) * ordered)
    return [(_apart(rows, fold, gap), fold) for fold in map(np.sort, np.array_split(dealt, min(FOLDS, len(rows))))]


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
