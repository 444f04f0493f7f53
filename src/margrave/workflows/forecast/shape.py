"""What a series shows of itself before any model: its seasons, how its noise grows, and what belongs in its gaps."""

from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from scipy.special import boxcox, inv_boxcox

from margrave.arrays import Array, Vector

# A season is used once the series has this many turns of it.
FEWEST_TURNS = 1.5
# Without dates, a season is a peak of the autocorrelation that rises this far, and this many standard errors,
# or in a short series as far as `SURE`.
PEAK, PEAK_ERRORS, SURE = 0.3, 4.0, 0.7
# It is looked for in at most so many of the latest values.
SEARCHED = 50_000
# A series of size 1 that varies by less than this varies only by rounding.
ROUNDING = 1e-12


@dataclass(frozen=True)
class Scale:
    """Divides by the series' `size`, and takes the Box-Cox `power` that evens out its noise: 0 is the logarithm."""

    size: float
    power: float
    # Whether the series rests on zero, as counts do, so that forecasts must not go under it.
    floored: bool

    @staticmethod
    def learn(values: Vector, block: int) -> "Scale":
        size, least = float(np.abs(values).max()) or 1.0, values.min()
        power = 1.0 if least < 0 else 1 - _growth_of_noise(values / size, block)
        return Scale(size, max(power, 0.5) if least == 0 else power, bool(least == 0))

    def apply(self, values: Vector) -> Vector:
        return values / self.size if self.power == 1 else boxcox(values / self.size, self.power)

    def undo(self, values: Array) -> Array:
        if self.power == 1:
            return self.size * (np.maximum(values, 0.0) if self.floored else values)
        return self.size * np.nan_to_num(inv_boxcox(values, self.power), nan=0.0, posinf=np.inf)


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
    doubt = ((y - slope * x) ** 2).sum() / (len(x) - 2) / (x @ x)
    return round(min(float(slope**3 / (slope**2 + 4 * doubt)), 1.0), 1)


def filled(values: Vector, season: int) -> Vector:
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


def seasons_in(values: Vector) -> list[float]:
    """The first strong peak of the autocorrelation, of the changes or else the levels, and any higher multiple."""
    values = values[-SEARCHED:] / (np.abs(values).max() or 1.0)
    steps = np.arange(len(values))
    for series in np.diff(values), values - np.polyval(np.polyfit(steps, values, 1), steps):
        if series.std() < ROUNDING:
            return []
        correlations = _autocorrelations(series - series.mean())
        lags, totals = np.arange(2, len(series) // 2 + 1), correlations.cumsum()
        # A season rises from a trough before it, and stands above the mean of the turn after it.
        floors = (
            np.minimum.accumulate(correlations)[lags],
            (totals[2 * lags - 1] - totals[lags]) / (lags - 1),
            0.0 * lags,
        )
        bar = np.clip(PEAK_ERRORS / np.sqrt(len(series) - lags), PEAK, SURE)
        highest = correlations[lags] == maximum_filter1d(correlations, 3)[lags]
        if len(peaks := lags[highest & (correlations[lags] - np.max(floors, axis=0) > bar)]):
            strong = peaks[correlations[peaks] > 0.75 * correlations[peaks].max()]
            # Noise moves a broad peak by a step or two, which shows in its later turns.
            near = strong[0] + np.arange(-(strong[0] // 8), strong[0] // 8 + 1)
            turns = np.arange(1, np.clip(lags[-1] // near[-1], 1, 4) + 1)
            first = near[correlations[near[:, None] * turns].sum(axis=1).argmax()]
            # A longer season counts only if it repeats much more exactly, and three times.
            peaks = peaks[3 * peaks <= len(series)]
            longer = peaks[(peaks % first == 0) & (1 - correlations[peaks] < (1 - correlations[first]) / 2 - 1e-9)]
            return [float(first), *map(float, longer[:1])]
    return []


def _autocorrelations(series: Vector) -> Vector:
    """At each lag, of the parts that overlap, so that a series that repeats exactly has 1."""
    products = fft.irfft(np.abs(fft.rfft(series, 2 * len(series))) ** 2)[: len(series)]
    squares = (series**2).cumsum()[::-1] + (series[::-1] ** 2).cumsum()[::-1]
    return 2 * products / np.maximum(squares, ROUNDING * squares[0])


def naive_errors(values: Vector, seasons: tuple[float, ...]) -> tuple[int, float]:
    """The season whose last turn best foretells the next, or 1 if there is none; and its mean absolute error."""
    errors = {}
    for lag in [round(season) for season in seasons] or [1]:
        changes = np.abs(values[lag:] - values[:-lag])
        errors[lag] = float(np.nanmean(changes)) if not np.isnan(changes).all() else np.inf
    return min(errors.items(), key=lambda pair: pair[1])
