"""Finding the values that stand for a gap, such as −9999 among temperatures or 9999-12-31 among dates."""

import numpy as np

from margrave.arrays import Indices, Vector
from margrave.workflows.tables.cells import YEAR

# A code lies at least this many times the range of a column's real values away from them.
MIN_DISTANCE = 1.5
# Below values that are never negative, a code need only lie this many of their usual steps away.
MIN_STEPS = 5
# Any value that recurs is a code, customary or not, if it lies this many times the range of the others from them.
FAR_DISTANCE = 5.0
# A value recurs if at least this many rows hold it.
MIN_REPEATS = 3
# A negative run of nines that recurs need only lie this share of the real values' range below them.
NINES_DISTANCE = 0.2
# The two rules for recurring values need this many distinct real values.
MIN_REAL_VALUES = 20
# A date that stands for a gap is also at least this many seconds from any real one.
MIN_DATE_DISTANCE = 20 * YEAR

_NINES = {10.0**digits - less for digits in range(2, 11) for less in (1, 2, 3, 0.1, 0.01)}
_LIMITS = {32767.0, 65535.0, 2.0**31 - 1, 2.0**32 - 1, 1e20, 1e30, 1e35, 1e36, 9.969209968386869e36}
_LIMITS |= {3.4028235e38, float(np.finfo(np.float32).max)}
_ONLY_NEGATIVE = {1, 9, 9.9, 9.99, 77, 88, 100, 200, 777, 888, 999.25, 1000, 7777, 8888, 2**15, 2**31}
_WRITTEN = np.array([*_NINES, *_LIMITS, *(-code for code in _NINES | _LIMITS | _ONLY_NEGATIVE)], np.float64)
# A column in float32 holds the nearest value to a code such as −999.9.
_CODES = frozenset([*_WRITTEN.tolist(), *_WRITTEN[abs(_WRITTEN) < 1e5].astype(np.float32).tolist()])
# The codes that count in new rows though training had none. The others are too often real amounts.
UNSEEN_CODES = np.array(sorted(code for code in _CODES - {-100, -1000} if code <= -9 or code >= 999))


def among_numbers(values: Vector, counts: Indices) -> tuple[float, ...]:
    """The codes among a column's sorted distinct `values`, which `counts` rows hold."""
    return customary_among(values, counts) or _recurring(values, counts)


def kept_as_values(values: Vector, codes: tuple[float, ...] = ()) -> tuple[float, ...]:
    """Those of `UNSEEN_CODES` that are real among a column's sorted `values`, its own `codes` being gaps."""
    held = values[values.searchsorted(UNSEEN_CODES).clip(max=len(values) - 1)] == UNSEEN_CODES
    return tuple(code for code in UNSEEN_CODES[held].tolist() if code not in codes)


def _recurring(values: Vector, counts: Indices) -> tuple[float, ...]:
    """The least or the greatest value, if it recurs far from the rest, as 0 does among years of building."""
    if len(values) <= MIN_REAL_VALUES:
        return ()
    for end, real in (0, values[1:]), (-1, values[:-1]):
        nines = values[end] <= -99 and -round(float(values[end]), 2) in _NINES
        far = _distances(values[end], real) >= (NINES_DISTANCE if nines else FAR_DISTANCE) * (real[-1] - real[0])
        if far and MIN_REPEATS <= counts[end] < counts.sum() / 2:
            return (float(values[end]),)
    return ()


def customary_among(values: Vector, counts: Indices) -> tuple[float, ...]:
    """Only the customary codes that lie far from all other values. A target's recurring 0 is likely to be real."""
    if float(values[0]) not in _CODES and float(values[-1]) not in _CODES:
        return ()
    customary = np.isin(values, list(_CODES))
    if len(real := values[~customary]) < 2:
        return ()
    distances = _distances(values, real)
    found = distances >= MIN_DISTANCE * np.ptp(real)
    found &= values != -1  # It is the least value of any column that is scaled into [−1, 1].
    if np.mean(np.floor(real) % 10 == 9) > 0.5:  # Among prices such as 149 and 249, 999 is a price too.
        found &= values < 0
    if real[0] >= 0 and real[-1] > 1 and len(real) > 2 * MIN_STEPS:
        found |= np.isin(values, [-999, -9999, -99999])
        found |= (values < 0) & (counts > 1) & (distances > real[MIN_STEPS] - real[0])
    return tuple(values[found & customary].tolist())


def among_dates(seconds: Vector) -> tuple[float, ...]:
    """The codes among sorted distinct times: those far from the others, at the turn of a year or after 2200."""
    days = seconds.astype(np.int64).astype("M8[s]").astype("M8[D]") + 2  # From 30 December, a spreadsheet's day 0.
    customary = (days - days.astype("M8[Y]") <= np.timedelta64(2, "D")) | (days > np.datetime64("2200-01-01"))
    if len(real := seconds[~customary]) < 2 or 2 * len(real) < len(seconds):
        return ()
    return tuple(seconds[_distances(seconds, real) >= max(MIN_DISTANCE * np.ptp(real), MIN_DATE_DISTANCE)].tolist())


def _distances(values: Vector, real: Vector) -> Vector:
    return np.maximum(real[0] - values, values - real[-1])
