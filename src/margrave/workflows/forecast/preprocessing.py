"""Preparing a series for a model: a Box-Cox transform, fill_gaps gaps, outliers, and the local clock."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d
from scipy.special import boxcox, inv_boxcox

from margrave.arrays import Array, Indices, Vector
from margrave.workflows.tables.cells import DAY

# A series of size 1 that varies by less than this varies only by rounding.
ROUNDING = 1e-12
# A series with more than this share of zeros is not transformed, since no power evens out its noise.
MAX_ZEROS = 0.1
# A value is a spike if it is this many times as far from its neighbours as any but the other spikes are.
OUTLIER_RATIO = 4.0
# More spikes than this, or than one in `VALUES_PER_OUTLIER`, are part of the series' pattern.
MAX_OUTLIERS = 3
VALUES_PER_OUTLIER = 12
# A change in the last `LATE_SHARE` of a series is a shift of level if it is `SHIFT_RATIO` times any other change.
LATE_SHARE = 0.4
SHIFT_RATIO = 3.0
# A series ends in a burst if a change in its last `BURST_STEPS` is `BURST_RATIO` times any before them.
BURST_STEPS = 12
BURST_RATIO = 2.5
# A driver that is this many standard deviations from its mean may explain an outlier.
UNUSUAL_DRIVER = 2.5
# Whether a daily pattern follows the local clock is judged by comparing steps up to this many days apart.
COMPARED_DAYS = 7


@dataclass(frozen=True)
class BoxCox:
    """Divides by the series' `size`, and takes the Box-Cox `power` that evens out its noise: 0 is the logarithm."""

    size: float
    power: float
    # Whether the series rests on zero, as counts do, so that forecasts must not go under it.
    floored: bool
    # Whether `mean` corrects the transform's bias. Without that it gives the median.
    bias_adjusted: bool = True

    @staticmethod
    def learn(values: Vector, block: int) -> "BoxCox":
        size, least = float(np.abs(values).max()) or 1.0, values.min()
        power = 1.0 if least < 0 or np.mean(values == 0) > MAX_ZEROS else 1 - _growth_of_noise(values / size, block)
        return BoxCox(size, max(power, 0.5) if least == 0 else power, bool(least == 0))

    def apply(self, values: Vector) -> Vector:
        return values / self.size if self.power == 1 else boxcox(values / self.size, self.power)

    def undo(self, values: Array) -> Array:
        if self.power == 1:
            return self.size * (np.maximum(values, 0.0) if self.floored else values)
        return self.size * np.nan_to_num(inv_boxcox(values, self.power), nan=0.0, posinf=np.inf)

    def mean(self, centres: Vector, noise: float) -> Vector:
        """The mean in the series' units of transformed values with these centres and this standard deviation.

        Three-point Gauss-Hermite quadrature takes the errors to be normal, but grows slowly where they are large.
        """
        if self.power == 1 or not self.bias_adjusted:
            return self.undo(centres)
        return np.array([1, 4, 1]) / 6 @ self.undo(centres + np.sqrt(3) * np.array([[-1], [0], [1]]) * noise)


def _growth_of_noise(values: Vector, length: int) -> float:
    """The power of the level that the noise goes with, from 0 to 1, shrunk to 0 by as much as it is uncertain."""
    length = max(min(length, len(values) // 4), 4)
    blocks = values[len(values) % length :].reshape(-1, length)
    levels, noises = blocks.mean(axis=1), np.diff(blocks).std(axis=1)
    if np.count_nonzero(noisy := noises > 1e-9 * levels) < 4:
        return 0.0
    x, y = (one - one.mean() for one in np.log([levels[noisy], noises[noisy]]))
    if x @ x < 1e-9 or (slope := x @ y / (x @ x)) <= 0:
        return 0.0
    variance = ((y - slope * x) ** 2).sum() / (len(x) - 2) / (x @ x)
    return round(min(float(slope**3 / (slope**2 + 4 * variance)), 1.0), 1)


def fill_gaps(values: Vector, season: int) -> Vector:
    """`values` with each gap on a line between its neighbours, plus what is usual at its place in the season."""
    known, steps = ~np.isnan(values), np.arange(len(values))
    if known.all():
        return values
    usual = np.zeros(len(values))
    for _ in range(3 if season > 1 else 0):
        level = uniform_filter1d(np.interp(steps, steps[known], (values - usual)[known]), season, mode="reflect")
        places = steps[known] % season
        totals, counts = (np.bincount(places, weights, season) for weights in ((values - level)[known], None))
        usual = (totals / np.maximum(counts, 1))[steps % season]
    return np.where(known, values, usual + np.interp(steps, steps[known], (values - usual)[known]))


class Outlier(NamedTuple):
    """A "spike" or a "shift" at a step. Had it been read the other way, the level would be `alternative` higher."""

    kind: str
    step: int
    alternative: float


def level_uncertainty(outliers: list[Outlier], values: Vector) -> float:
    """The `alternative` of an outlier too recent to be sure of: a spike may start a new level, and a shift may end."""
    last = int(np.flatnonzero(~np.isnan(values))[-1]) if outliers else 0
    return sum(one.alternative for one in outliers if last - one.step < (1 if one.kind == "spike" else 3))


def remove_outliers(values: Vector, seasons: tuple[float, ...], drivers: Array) -> tuple[Vector, list[Outlier]]:
    """Takes out spikes and a late shift of level, where they have no precedent, and no driver explains them.

    A spike is clipped to the largest ordinary deviation. A shift is applied to the values before it too. The rare
    sales of a series that is mostly zero are its pattern, and stay.
    """
    known = np.flatnonzero(~np.isnan(values))
    series, most = values[known], min(MAX_OUTLIERS, len(known) // VALUES_PER_OUTLIER)
    changes = np.sort(np.abs(np.diff(series)))
    # A spike makes up to two large changes, so the change after that many is an ordinary one.
    ordinary = changes[-2 * most - 1] if most else np.inf
    if not most or changes[-1] <= OUTLIER_RATIO * ordinary or 2 * np.count_nonzero(series) <= len(series):
        return values, []

    def unexplained(at: int, sizes: Vector) -> bool:
        driven = np.abs(drivers[known[at]] - drivers.mean(axis=0)) > UNUSUAL_DRIVER * drivers.std(axis=0)
        alike = known[sizes > sizes[at] / OUTLIER_RATIO]
        return not driven.any() and not any(_may_recur(known[at], alike, len(values), one) for one in seasons)

    centres, found = median_filter(series, 5, mode="mirror"), []
    sizes = np.abs(series - centres)
    order = np.argsort(-sizes)[: most + 1]
    bounds = np.maximum(sizes[order[1:]], ordinary)
    count = np.flatnonzero(np.r_[True, sizes[order[:-1]] > OUTLIER_RATIO * bounds])[-1]
    for at in filter(lambda at: unexplained(at, sizes), order[:count].tolist()):
        clipped = centres[at] + np.sign(series[at] - centres[at]) * bounds[count - 1]
        found.append(Outlier("spike", int(known[at]), float(series[at] - clipped)))
        series[at] = clipped
    sizes = np.abs(np.diff(series, prepend=series[0]))
    second, at = np.argsort(sizes)[-2:].tolist()
    late = at > (1 - LATE_SHARE) * len(series)
    if late and sizes[at] > SHIFT_RATIO * max(sizes[second], ordinary) and unexplained(at, sizes):
        before, after = np.median(series[at - 3 : at]), np.median(series[at : at + 3])
        found.append(Outlier("shift", int(known[at]), float(before - after)))
        # Adding a fall could take a positive series below zero.
        series[:at] = series[:at] * (after / before) if 0 <= after < before else series[:at] + after - before
    cleaned = values.copy()
    cleaned[known] = series
    return cleaned, found


def ends_in_burst(values: Vector) -> bool:
    """Whether the last steps have changes far larger than all before them, which steady growth does not explain."""
    series = values[~np.isnan(values)]
    recent, changes = min(BURST_STEPS, int(LATE_SHARE * len(series))), np.abs(np.diff(series))
    if len(series) < VALUES_PER_OUTLIER or changes[-recent:].max() <= BURST_RATIO * changes[:-recent].max():
        return False
    if series.min() <= 0:
        return True
    rates = np.abs(np.diff(np.log(series)))
    return bool(rates[-recent:].max() > max(np.log(2), BURST_RATIO * np.quantile(rates[:-recent], 0.75)))


def _may_recur(step: int, spikes: Indices, count: int, season: float) -> bool:
    """Whether a spike has another about a season away, or the series is too short to tell."""
    return bool((np.abs(np.abs(spikes - step) - season) <= 0.03 * season).any() or step < season >= count - step)


def clock_order(values: Vector, shifts: Indices, step_seconds: float) -> Indices | None:
    """The step that falls on each step of the local clock, which is `shifts` ahead of UTC's.

    None if the series' daily pattern keeps to UTC instead, as the sun's does.
    """
    steps = np.arange(len(values))
    if not np.ptp(shifts):
        return steps
    # In spring the hour that is skipped repeats the one before. In autumn the later of two equal hours is kept.
    clock = np.minimum.accumulate((steps + shifts)[::-1])[::-1]
    order = clock.searchsorted(np.arange(clock[0], clock[-1] + 1), "right") - 1
    day = max(round(DAY / step_seconds), 1)
    lags = range(day, min(COMPARED_DAYS * day, len(order) - 1, len(values) - 1) + 1, day)
    filled = fill_gaps(values, 1)
    in_utc, local = (sum(np.abs(one[lag:] - one[:-lag]).mean() for lag in lags) for one in (filled, filled[order]))
    return None if in_utc < 0.99 * local else order
