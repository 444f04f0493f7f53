"""Folds and samples that work for any table, however small, and however rare a class."""

from collections.abc import Callable, Iterable
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold

from margrave.arrays import Indices, Vector
from margrave.estimators.kernel.held_out import DISCRETE, FOLDS
from margrave.runtime.messages import parameter
from margrave.workflows.tables.columns import Factor

Split = tuple[Indices, Indices]

# A sample takes this many rows of every class before it keeps to their shares.
LEAST_OF_A_CLASS = 5


def splits_of(
    cv: Any,
    strata: Indices,
    y: Any,
    groups: Any,
    seed: int,
    repeats: int = 1,
    copies: Callable[[], Indices] | None = None,
) -> list[Split]:
    """The splits that `cv` asks for. A number means shuffled folds with their share of each of `strata`, or of groups.

    A stratum's only row is never held out, so there may be fewer folds than asked for, or none. Unless groups or a
    splitter decide, `copies` is asked for a code for each row. Rows with one code, which share a stratum, are held out
    together, or each would vouch for the others.
    """
    if isinstance(cv, Integral) and groups is None and copies is not None:
        first, own = originals(copies())
        apart = splits_of(cv, strata[first], None, None, seed, repeats)
        return [(np.flatnonzero(np.isin(own, train)), np.flatnonzero(np.isin(own, test))) for train, test in apart]
    if isinstance(cv, Integral) and groups is not None:
        if len(set(groups)) < 2:
            raise ValueError(
                f"The rows to fit on are all of one group, so none can be held out. Leave out {parameter('groups')}."
            )
        cv = GroupKFold(min(int(cv), len(set(groups))), shuffle=True, random_state=seed)
    if not isinstance(cv, Integral):
        given: Iterable[Any] = cv.split(np.empty((len(y), 0)), y, groups) if hasattr(cv, "split") else cv
        return [(np.arange(len(y))[train], np.arange(len(y))[test]) for train, test in given]
    random, splits = np.random.RandomState(seed), []
    rows = np.flatnonzero(np.bincount(strata)[strata] > 1)
    count = min(int(cv), len(rows) // 2)
    for _ in range(repeats if count > 1 else 0):
        shuffled, folds = random.permutation(rows), np.full(len(strata), -1)
        folds[shuffled[strata[shuffled].argsort(kind="stable")]] = np.arange(len(rows)) % count
        splits += [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in range(count)]
    return splits


def later_splits(times: Vector, strata: Indices, count: int) -> list[Split]:
    """The later half of the rows in up to `count` stretches, each to be predicted from all the rows before it.

    Rows of one time stay together.
    """
    cuts = np.unique(np.quantile(times, np.linspace(0.5, 1, count, endpoint=False), method="higher"))
    cuts = np.union1d(cuts[cuts > times.min()], np.unique(times)[1:2] if cuts[0] == times.min() else [])
    splits = [
        (np.flatnonzero(times < start), np.flatnonzero((start <= times) & (times < stop)))
        for start, stop in pairwise([*cuts, np.inf])
    ]
    if not (splits := [(train, test) for train, test in splits if np.ptp(strata[train]) or not strata.any()]):
        raise ValueError("No date has rows of two classes before it, so nothing can be scored. Leave out the dates.")
    return splits


def originals(codes: Indices) -> tuple[Indices, Indices]:
    """The rows that copy no earlier one, and each row's place among them. Copies share a code.

    As in calibration, the copies in discrete data count as rows of their own.
    """
    _, first, own, sizes = np.unique(codes, True, True, True)
    rows = np.arange(len(codes))
    return (rows, rows) if np.mean(sizes[own] >= FOLDS) > DISCRETE else (first, own)


def groups_of(groups: Any, count: int, rows: Indices) -> Indices | None:
    """The group of each of `rows` as a number, given one for each of `count` rows."""
    if groups is None:
        return None
    if len(groups) != count:
        raise ValueError(f"groups has {len(groups)} entries, but X has {count} rows. Give one group a row.")
    return Factor.of(np.asarray(groups)[rows]).codes


def stratified_sample(strata: Indices, size: int, seed: int) -> Indices:
    """`size` rows in their order, with each stratum's share. A larger sample holds every smaller one."""
    if size >= len(strata):
        return np.arange(len(strata))
    order = np.random.RandomState(seed).permutation(len(strata))
    order, counts = order[strata[order].argsort(kind="stable")], np.bincount(strata)
    ranks = np.arange(len(order)) - (counts.cumsum() - counts)[strata[order]]
    turns = np.where(ranks < LEAST_OF_A_CLASS, 0.0, ranks / counts[strata[order]])
    return np.sort(order[turns.argsort(kind="stable")[: max(size, np.count_nonzero(turns == 0))]])
