"""Which rows an Auto model holds out: random ones, whole groups, or later ones where the table runs in time."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from math import sqrt
from numbers import Integral
from typing import Any

import numpy as np

from margrave.arrays import Indices, Vector
from margrave.workflows.auto.target import Target
from margrave.workflows.splits import Split, later_splits, originals, splits_of
from margrave.workflows.tables.schema import Readings, Schema

# A table runs in time only if it has this many rows and distinct times, and this share of its rows have a time.
MIN_TIMED_ROWS = 50
MIN_TIMES = 4
TIMED_SHARE = 0.9
# Rows are in order of time if this share of the steps between them go the same way.
ORDERED_SHARE = 0.9
# Rows in any order run in time if neighbours in time have targets that correlate by `MIN_CORRELATION`, and by
# `STANDARD_ERRORS` more than chance would give.
MIN_CORRELATION = 0.1
STANDARD_ERRORS = 4.0
# The metric is learned across this many periods, and trends are taken out over as many.
PERIODS = 12
# The later half of the rows is cut into a stretch for each fold, and a fold's model is scored on this many of them.
STRETCHES_AHEAD = 3
# Another column of times moves on with the time column if their ranks correlate by more than this.
TREND_CORRELATION = 0.8
# Further folds are scored until the held-out rows have this many outside the largest class.
MINORITY_ROWS = 150
# A small table is dealt into folds this many times.
REPEATS = 3


@dataclass(frozen=True)
class Validation:
    splits: list[Split]
    # A number for each row. Rows that share one must not be predicted from each other.
    groups: Indices
    # The column by which each held-out row is later than the rows that predict it.
    time_column: str = ""
    # If the folds are random, the number of held-out rows after which further folds would seldom change a choice.
    enough_rows: int | None = None

    @staticmethod
    def given(splits: list[Split], count: int) -> "Validation":
        """The user's own splits of `count` rows. Rows that they hold out together are a group."""
        groups = np.zeros(count, np.intp)
        for number, (_, test) in enumerate(splits, 1):
            groups[test] = number
        return Validation(splits, groups)

    @staticmethod
    def listed(cv: Iterable[Any], count: int, used: Indices) -> "Validation":
        """Splits that are listed for all `count` rows, as splits of those `used`."""
        splits = ((np.arange(count)[train], np.arange(count)[test]) for train, test in cv)
        cut = [(np.flatnonzero(np.isin(used, train)), np.flatnonzero(np.isin(used, test))) for train, test in splits]
        return Validation.given(cut, len(used))

    @staticmethod
    def in_time(column: str, times: Vector, strata: Indices, folds: int) -> "Validation":
        """A row with no time counts as one of the earliest."""
        times = np.nan_to_num(times, nan=np.nanmin(times))
        return Validation(later_splits(times, strata, folds), _periods(times), column)

    def for_any_score(self, strata: Indices) -> "Validation":
        """Every fold is scored, but no later stretch that lacks a class, as AUC needs every class."""
        whole = [split for split in self.splits if len(np.unique(strata[split[1]])) > strata.max()]
        return replace(self, splits=whole if self.time_column and whole else self.splits, enough_rows=None)

    def further_ahead(self) -> "Validation":
        """Each model is scored on `STRETCHES_AHEAD` stretches, since errors grow with the time since the fit."""
        tests = [test for _, test in self.splits]
        splits = [
            (train, np.concatenate(tests[at : at + STRETCHES_AHEAD])) for at, (train, _) in enumerate(self.splits)
        ]
        return replace(self, splits=splits) if self.time_column else self

    def trends(self, readings: Readings) -> Indices:
        """The places, among the numbers, of the dates and years that move on with the time column."""
        places = np.array([*readings.years, *readings.dates] if self.time_column else [], np.intp)

        def correlation(times: Vector) -> float:
            known = ~np.isnan(times)
            ranks, periods = np.sort(times[known]).searchsorted(times[known]), self.groups[known]
            return abs(np.corrcoef(ranks, periods)[0, 1]) if known.any() and np.ptp(ranks) and np.ptp(periods) else 0.0

        return places[[correlation(readings.numbers[:, at]) > TREND_CORRELATION for at in places]]

    def within(self, rows: Indices, strata: Indices) -> list[Split]:
        """The splits that are worth scoring, cut down to `rows`. Those left with an empty side or one class go."""
        kept, splits, scored = np.zeros(len(strata), bool), list[Split](), np.zeros(strata.max() + 1, np.intp)
        kept[rows] = True
        for train, test in ((train[kept[train]], test[kept[test]]) for train, test in self.splits):
            if len(train) and len(test) and (len(scored) == 1 or np.ptp(strata[train])):
                splits.append((train, test))
                scored += np.bincount(strata[test], minlength=len(scored))
            minority = scored.sum() - scored.max() if len(scored) > 1 else MINORITY_ROWS
            if self.enough_rows and scored.sum() >= self.enough_rows and minority >= MINORITY_ROWS:
                break
        return splits


def validation_of(
    cv: Any, schema: Schema, readings: Readings, target: Target, groups: Indices | None, seed: int, enough_rows: int
) -> Validation:
    """What `cv` asks for, which is a splitter or a number of folds. Groups come before time, and time before chance."""
    strata, count = target.strata, len(readings)
    if not isinstance(cv, Integral):
        validation = Validation.given(splits_of(cv, strata, target.y, groups, seed), count)
        return validation if groups is None else Validation(validation.splits, groups)
    if groups is not None:
        return Validation(splits_of(cv, strata, target.y, groups, seed), groups)
    times = schema.times(readings)
    if column := _time_column(times, {field.name for field in schema.used["date"]}, target):
        return Validation.in_time(column, times[column], strata, int(cv))
    copies, repeats = readings.copies(target.y), REPEATS if REPEATS * count <= enough_rows else 1
    splits = splits_of(cv, strata, target.y, None, seed, repeats, lambda: copies)
    return Validation(splits, originals(copies)[1], enough_rows=enough_rows)


def _time_column(times: Mapping[str, Vector], dates: set[str], target: Target) -> str | None:
    """The column of `times` by which the table runs in time, if any. Those not among the `dates` hold years.

    A column counts if the rows are sorted by it. A column of dates also counts if rows near in time have like targets
    beyond any slow trend, since random folds would then flatter a model that merely looks up the neighbouring rows.
    Dates of birth or of joining do neither.
    """
    usable = {
        name: own
        for name, own in times.items()
        if len(known := own[~np.isnan(own)]) >= max(TIMED_SHARE * len(own), MIN_TIMED_ROWS)
        and len(np.unique(known)) >= MIN_TIMES
        and _can_be_scored(own, target.strata)
    }
    ordered = (name for name, own in usable.items() if _is_ordered(own))
    correlated = (name for name, own in usable.items() if name in dates and _is_autocorrelated(own, target))
    return next(ordered, None) or next(correlated, None)


def _can_be_scored(times: Vector, strata: Indices) -> bool:
    """Whether two classes occur before the last stretch, unlike in a file that lists one class after another."""
    return not strata.any() or len(np.unique(strata[times < np.nanquantile(times, 0.8)])) > 1


def _is_ordered(times: Vector) -> bool:
    steps = np.diff(times[~np.isnan(times)])
    forward, back = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(max(forward, back) >= ORDERED_SHARE * (forward + back))


def _is_autocorrelated(times: Vector, target: Target) -> bool:
    # Rows of one time are taken in random order, as the table may be sorted by something that the target follows.
    order = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(times)))
    order = order[times[order].argsort(kind="stable")]
    if target.labels is None:
        values = np.sort(target.y).searchsorted(target.y[order]).astype(float)
    else:
        values = (target.strata[order] == np.bincount(target.strata).argmax()).astype(float)
    periods = _periods(times[order])
    values -= (np.bincount(periods, values) / np.maximum(np.bincount(periods), 1))[periods]
    return bool(values[1:] @ values[:-1] > (MIN_CORRELATION + STANDARD_ERRORS / sqrt(len(order))) * (values @ values))


def _periods(times: Vector) -> Indices:
    return np.quantile(times, np.arange(1, PERIODS) / PERIODS, method="higher").searchsorted(times, "right")
