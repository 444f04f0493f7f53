"""Fits the model of a group of series: prepares them, backtests their smoothers, and pools the errors."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from math import ceil
from typing import Any

import numpy as np

from margrave.arrays import Array, Indices, Mask, Vector, sampled
from margrave.runtime.threads import run_all
from margrave.workflows.forecast.holidays import Holidays
from margrave.workflows.forecast.panel.frame import Group, Series
from margrave.workflows.forecast.panel.group import GroupModel, LocalFits
from margrave.workflows.forecast.panel.pooling import Pool, common_index
from margrave.workflows.forecast.panel.smoothing import Seasonality, Smoothers, fit_smoother
from margrave.workflows.forecast.preprocessing import clock_order, fill_gaps, level_uncertainty, remove_outliers
from margrave.workflows.forecast.seasons import candidate_seasons, usable_seasons
from margrave.workflows.forecast.selection import threads_for
from margrave.workflows.forecast.single import first_step

# The most series that are asked for their seasons where there are no dates, and the share that must agree.
SEASON_VOTERS = 60
MIN_VOTES = 0.1
# A series with fewer cycles than this of the group's longest season is short, and has a pool of its own.
SHORT_CYCLES = 2.5
# The most series behind the common index.
INDEX_SERIES = 1000
# The backtest has about `WINDOWS` windows in each class of length, and at most `WINDOWS_PER_SERIES` from one series.
WINDOWS = 1500
WINDOWS_PER_SERIES = 48
# Their origins are in this last share of each series, and no more than `MAX_HORIZONS_BACK` horizons from its end.
VALIDATED_SHARE = 0.25
MAX_HORIZONS_BACK = 2
# They are forecast two seasons ahead, within these bounds.
MIN_HORIZON = 28
MAX_HORIZON = 100
# The number of each series' latest values that are kept for pictures.
KEPT_VALUES = 100
# Series are fitted in tasks of this many.
TASK_SERIES = 64


@dataclass(frozen=True)
class Window:
    """Part of a series as the models see it: with no gaps or outliers, from the local clock's step `start`."""

    start: int
    values: Vector
    known: Mask
    # For each step, its row of the encoded drivers, and its step on the calendar.
    rows: Indices | None
    steps: Indices | range

    @property
    def end(self) -> int:
        return self.start + len(self.values)

    def __getitem__(self, part: slice) -> "Window":
        rows = None if self.rows is None else self.rows[part]
        return Window(self.start + (part.start or 0), self.values[part], self.known[part], rows, self.steps[part])


class GroupFitter:
    """Fits a `GroupModel`. `drivers` are the panel's, encoded."""

    def __init__(self, group: Group, drivers: Array, season: Any, holidays: str | None, n_jobs: int | None) -> None:
        self._group, self._drivers, self._n_jobs = group, drivers, n_jobs
        longest = max(len(one.values) for one in group.series)
        self._seasonality = seasonality = Seasonality(usable_seasons(_shared_seasons(season, group), longest))
        self._span = np.array([min(one.start for one in group.series), max(one.end for one in group.series)])
        self._holidays = Holidays.learn(holidays, group.calendar, self._span) if holidays else None
        # In most panels, many series have the same first step and length.
        self._terms = lru_cache(16)(lambda start, count: seasonality.fourier_terms(start + np.arange(count), count))

    def fit(self) -> GroupModel:
        series, seasons = self._group.series, self._seasonality.seasons
        windows, gaps, follows, uncertainty = zip(*map(self._prepared, series), strict=True)
        index = self._index(windows)
        short = np.array([len(one.values) < SHORT_CYCLES * max(seasons, default=0) for one in windows])
        classes, pool_of = np.unique(short, return_inverse=True)
        latest = np.full((len(series), KEPT_VALUES), np.nan)
        for row, one in zip(latest, series, strict=True):
            row[-len(one.values) :] = one.values[-KEPT_VALUES:]
        return GroupModel(
            calendar=self._group.calendar,
            seasons=seasons,
            holidays=self._holidays,
            pools=[self._pool(windows, short, bool(kind), index) for kind in classes],
            positions=np.array([one.position for one in series]),
            fits=self._fits(windows, index),
            pool_of=pool_of,
            ends=np.array([one.end for one in series]),
            origins=np.array([one.end for one in windows]),
            trailing_gaps=np.array(gaps),
            follows_clock=np.array(follows),
            positive=np.array([np.nanmin(one.values) >= 0 for one in series]),
            level_uncertainty=np.array(uncertainty, np.float64),
            latest=latest,
        )

    def _prepared(self, series: Series) -> tuple[Window, int, bool, float]:
        """The window up to the last value; the gaps after it; whether it follows the clock; its `level_uncertainty`."""
        first = first_step(np.flatnonzero(~np.isnan(series.values)), self._seasonality.seasons)
        values, rows = series.values[first:], None if series.rows is None else series.rows[first:]
        whole = Window(series.start + first, values, ~np.isnan(values), rows, range(series.start + first, series.end))
        seasons = usable_seasons(self._seasonality.seasons, len(values))
        cleaned, outliers = remove_outliers(values, seasons, self._explaining(whole))
        whole, order = replace(whole, values=cleaned), None
        if series.shifts is not None:
            order = clock_order(cleaned, series.shifts[first:], self._group.calendar.step)
        if order is not None and series.shifts is not None:
            start, rows = whole.start + int(series.shifts[first]), None if rows is None else rows[order]
            whole = Window(start, cleaned[order], whole.known[order], rows, whole.start + order)
        window = whole[: len(whole.known) - int(whole.known[::-1].argmax())]
        window = replace(window, values=fill_gaps(window.values, self._seasonality.period(len(window.values))))
        return window, whole.end - window.end, order is not None, level_uncertainty(outliers, values)

    def _explaining(self, window: Window) -> Array:
        """A window's holiday columns, and then its drivers."""
        parts = [np.empty((len(window.values), 0))]
        if self._holidays:
            parts.append(self._holiday_columns[np.asarray(window.steps) - self._span[0]])
        if window.rows is not None:
            parts.append(self._drivers[window.rows])
        return np.hstack(parts)

    @cached_property
    def _holiday_columns(self) -> Array:
        assert self._holidays is not None
        return self._holidays.columns(self._group.calendar, np.arange(*self._span))

    def _smoother(self, window: Window) -> Smoothers:
        terms = self._terms(window.start, len(window.values))
        return fit_smoother(window.values, np.hstack([terms, self._explaining(window)]), self._seasonality)

    def _index(self, windows: Sequence[Window]) -> Window:
        """The common index of the positive series, over no more than twice the longest one's length."""
        last = max(windows, key=lambda one: one.end)
        first = max(min(one.start for one in windows), last.end - 2 * max(len(one.values) for one in windows))
        positive = [one for one in windows if one.end > first and one.values.min() >= 0 and one.values.any()]
        chosen = [(positive[at].start, positive[at].values) for at in sampled(len(positive), INDEX_SERIES)]
        values = common_index(chosen, first, last.end - first) if chosen else np.zeros(last.end - first)
        steps = (np.arange(first, last.end) + last.steps[-1] + 1 - last.end).clip(self._span[0], self._span[1] - 1)
        return Window(first, values, np.ones(len(values), bool), None, steps)

    def _fits(self, windows: Sequence[Window], index: Window) -> LocalFits:
        ends, index_of = np.unique([one.end for one in windows], return_inverse=True)
        indexes = self._smoothers([index[: max(end - index.start, 1)] for end in ends.tolist()])
        smoothers = self._smoothers(windows)
        ratios = np.array([_ratio(one, index, self._seasonality.periods[-1]) for one in windows])
        return LocalFits(smoothers, indexes, index_of, ratios * indexes.sizes[index_of] / smoothers.sizes)

    def _smoothers(self, windows: Sequence[Window]) -> Smoothers:
        def fit(first: int) -> Smoothers:
            return Smoothers.stack([*map(self._smoother, windows[first : first + TASK_SERIES])])

        threads = threads_for(len(windows[0].values), self._n_jobs)
        return Smoothers.stack(run_all(fit, range(0, len(windows), TASK_SERIES), threads))

    def _pool(self, series: Sequence[Window], short: Mask, kind: bool, index: Window) -> Pool:
        """Backtest the smoothers of one class of length, and fit its SVR on their errors."""
        typical = np.median([len(one.values) for one in series])
        horizon = min(
            max(MIN_HORIZON, 2 * self._seasonality.periods[:2][-1]), MAX_HORIZON, ceil(VALIDATED_SHARE * typical)
        )
        pasts, futures, later = zip(*_backtest_windows(series, short, kind, horizon), strict=True)
        fits = self._fits(pasts, index)
        truth = np.full((len(pasts), horizon), np.nan)
        explaining = np.zeros((*truth.shape, self._explaining(pasts[0]).shape[1]))
        for values, rows, future in zip(truth, explaining, futures, strict=True):
            values[: len(future.values)] = np.where(future.known, future.values, np.nan)
            rows[: len(future.values)] = self._explaining(future)
        terms = self._seasonality.fourier_terms(np.array([one.end for one in pasts])[:, None] + np.arange(horizon))
        holidays, drivers = np.split(explaining, [explaining.shape[2] - self._drivers.shape[1]], axis=2)
        means, deviations, features = fits.forecast(np.concatenate([terms, holidays], axis=2), drivers, horizon)
        return Pool.fit(features, (truth / fits.smoothers.sizes[:, None] - means) / deviations, np.array(later))


def _backtest_windows(
    series: Sequence[Window], short: Mask, kind: bool, horizon: int
) -> Iterator[tuple[Window, Window, bool]]:
    """The past and the future of each window for the short series or else the long, and whether its origin is late.

    Short series have few origins of their own, so long ones are also cut down to their lengths.
    """
    random = np.random.default_rng(0)
    lengths = [len(one.values) for one, own in zip(series, short, strict=True) if own]
    sources = np.flatnonzero(kind | ~short)
    for at in sources[sampled(len(sources), WINDOWS)].tolist():
        whole, count = series[at], len(series[at].values)
        furthest = max(min(int(VALIDATED_SHARE * count), max(MAX_HORIZONS_BACK * horizon, WINDOWS_PER_SERIES)), 1)
        for back in 1 + random.permutation(furthest)[: min(ceil(WINDOWS / len(sources)), WINDOWS_PER_SERIES)]:
            origin = count - int(back)
            start = max(origin - lengths[random.integers(len(lengths))], 0) if kind and not short[at] else 0
            # What fills a gap was taken from both its sides, so an origin follows a known value.
            if whole.known[origin - 1] or back == 1:
                yield whole[start:origin], whole[origin : origin + horizon], bool(2 * back <= furthest)


def _ratio(window: Window, index: Window, period: int) -> float:
    """The ratio of a series' latest values to the index, or NaN if it has none."""
    count = min(len(window.values), window.end - index.start, max(2 * period, MIN_HORIZON // 2))
    if count < 1 or (total := index.values[window.end - index.start - count : window.end - index.start].sum()) <= 0:
        return np.nan
    return float(window.values[-count:].sum() / total)


def _shared_seasons(season: Any, group: Group) -> tuple[float, ...]:
    """Without dates or a given `season`, the seasons that most series show, if enough do."""
    count = SEASON_VOTERS if season is None and not group.calendar.dated else 1
    voters = [group.series[at] for at in sampled(len(group.series), count)]
    votes = Counter(found for one in voters if (found := candidate_seasons(season, group.calendar, one.values)))
    return next((seasons for seasons, count in votes.most_common(1) if count >= MIN_VOTES * len(voters)), ())
