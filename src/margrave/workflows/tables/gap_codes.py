"""Finding the values that stand for a gap, such as −9999 among temperatures or 9999-12-31 among dates."""

import numpy as np

from margrave.arrays import Indices, Vector
from margrave.workflows.tables.cells import YEAR

# A code lies at least this many times the range of a column's real values away from them.
MIN_DISTANCE = 1.5
# Below values that are never negative, a code need only lie this many of their usual steps away.
MIN_STEPS = 5
# A date that stands for a gap is also at least this many seconds from any real one.
MIN_DATE_DISTANCE = 20 * YEAR

_NINES = {10.0**digits - less for digits in range(2, 11) for less in (1, 2, 3, 0.1, 0.01)}
_LIMITS = {32767.0, 65535.0, 2.0**31 - 1, 2.0**32 - 1, 1e20, 1e30, 1e35, 1e36, 9.969209968386869e36}
_ONLY_NEGATIVE = {1, 9, 9.9, 9.99, 77, 88, 100, 200, 777, 888, 999.25, 1000, 7777, 8888, 2**15, 2**31}
_CODES = frozenset({*_NINES, *_LIMITS, *(-float(code) for code in _NINES | _LIMITS | _ONLY_NEGATIVE)})


def among_numbers(values: Vector, counts: Indices) -> tuple[float, ...]:
    """The codes among a column's sorted distinct `values`: customary ones that lie far from all the others."""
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
