"""A series' seasons: given, taken from its calendar, or found in its autocorrelation."""

from numbers import Real
from typing import Any

import numpy as np
from scipy import fft
from scipy.ndimage import maximum_filter1d

from margrave.arrays import Vector
from margrave.runtime.messages import parameter
from margrave.workflows.forecast.calendar import Calendar
from margrave.workflows.forecast.preprocessing import ROUNDING, fill_gaps

# A season is used once the series has this many cycles of it.
MIN_CYCLES = 1.5
# Without dates, a season is a peak of the autocorrelation that rises by `MIN_PEAK`, and by `PEAK_ERRORS` standard
# errors. In a short series, `CERTAIN_PEAK` is enough.
MIN_PEAK = 0.3
PEAK_ERRORS = 4.0
CERTAIN_PEAK = 0.7
# The number of latest values in which a season is looked for.
MAX_SEARCHED = 50_000


def candidate_seasons(season: Any, calendar: Calendar, values: Vector) -> tuple[float, ...]:
    """The seasons that the parameter `season` gives, or else the calendar's, or without dates those of the values."""
    if season is None:
        return tuple(calendar.seasons() if calendar.dated else seasons_in(fill_gaps(values, 1)))
    given = np.ravel(season).tolist()
    if not all(
        isinstance(one, Real) and not isinstance(one, bool) and (one == 1 or 2 <= float(one) < np.inf) for one in given
    ):
        raise ValueError(
            f"{parameter('season', season)}, but it must be the steps in a season, such as 12 or [7, 365.25], "
            "each at least 2; or 1 for no season."
        )
    return tuple(sorted({float(one) for one in given} - {1.0}))


def usable_seasons(seasons: tuple[float, ...], count: int) -> tuple[float, ...]:
    return tuple(one for one in seasons if MIN_CYCLES * one <= count)


def seasons_in(values: Vector) -> list[float]:
    """The first strong peak of the autocorrelation, of the changes or else the levels, and any higher multiple."""
    values = values[-MAX_SEARCHED:] / (np.abs(values).max() or 1.0)
    steps = np.arange(len(values))
    for series in np.diff(values), values - np.polyval(np.polyfit(steps, values, 1), steps):
        if series.std() < ROUNDING:
            return []
        correlations = _autocorrelations(series - series.mean())
        lags, totals = np.arange(2, len(series) // 2 + 1), correlations.cumsum()
        # A season rises from a trough before it, and stands above the mean of the cycle after it.
        floors = (
            np.minimum.accumulate(correlations)[lags],
            (totals[2 * lags - 1] - totals[lags]) / (lags - 1),
            0.0 * lags,
        )
        threshold = np.clip(PEAK_ERRORS / np.sqrt(len(series) - lags), MIN_PEAK, CERTAIN_PEAK)
        highest = correlations[lags] == maximum_filter1d(correlations, 3)[lags]
        if len(peaks := lags[highest & (correlations[lags] - np.max(floors, axis=0) > threshold)]):
            strong = peaks[correlations[peaks] > 0.75 * correlations[peaks].max()]
            # Noise moves a broad peak by a step or two, which shows in its later cycles.
            near = strong[0] + np.arange(-(strong[0] // 8), strong[0] // 8 + 1)
            cycles = np.arange(1, np.clip(lags[-1] // near[-1], 1, 4) + 1)
            first = near[correlations[near[:, None] * cycles].sum(axis=1).argmax()]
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
    """The season whose last cycle best predicts the next, or 1 if there is none; and its mean absolute error."""
    errors = {}
    for lag in [round(season) for season in seasons] or [1]:
        changes = np.abs(values[lag:] - values[:-lag])
        errors[lag] = float(np.nanmean(changes)) if not np.isnan(changes).all() else np.inf
    return min(errors.items(), key=lambda pair: pair[1])
