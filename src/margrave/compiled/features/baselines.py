"""Following each sensor's slow drift from row to row, while holding still through abrupt changes."""

from math import isnan

from margrave.arrays import Array
from margrave.compiled.jit import compiled

# The entries of a column's settings.
RATE, GATE, LEAK, NEAR_LEAK, PATIENCE, LOW, HIGH, GAIN = range(8)
SETTINGS = 8
# The entries of a column's state. The last three are statistics of the run so far, from which settings are learned.
LEVEL, DEVIATION, RECENT, SMOOTHED, SHIFT, HELD, LOWEST, HIGHEST, SQUARES = range(9)
STATES = 9
# The span in rows of the short exponential means.
SPAN = 6
# A value counts in those means for no more than this many standard deviations, so that a spike is soon forgotten.
CLIP = 4.0
# A level that is held moves again once the values are back within this share of the gate.
RELEASE = 0.5


@compiled
def follow_drift(values: Array, settings: Array, states: Array) -> None:
    """Replace each standardised value by itself less the drift, plus `GAIN` times the recent mean of that.

    A column's level moves towards its values at its `RATE`. Once their recent mean is further from it than `GATE`, and
    outside the usual range from `LOW` to `HIGH`, the level is held for up to `PATIENCE` rows: only the share `LEAK` of
    that rate applies, or within two gates, `NEAR_LEAK`. The drift is how far the level has left the usual range, but no
    more than the values themselves have moved.
    """
    for row in values:
        for column, value in enumerate(row):
            own, state = settings[column], states[column]
            if isnan(value):
                continue
            level, bound = state[LEVEL], CLIP + own[GATE]
            state[RECENT] += min(max(value - state[RECENT], -2 * bound), 2 * bound) / SPAN
            state[DEVIATION] += (min(max(value - level, -bound), bound) - state[DEVIATION]) / SPAN
            shift = level - min(max(level, own[LOW]), own[HIGH])
            state[SHIFT] = min(max(shift, min(state[RECENT], 0.0)), max(state[RECENT], 0.0))
            state[SMOOTHED] += (min(max(value - state[SHIFT], -CLIP), CLIP) - state[SMOOTHED]) / SPAN
            row[column] = value - state[SHIFT] + own[GAIN] * state[SMOOTHED]
            gate = own[GATE] * (RELEASE if state[HELD] else 1.0)
            abrupt = abs(state[DEVIATION]) > gate and not own[LOW] <= state[RECENT] <= own[HIGH]
            state[HELD] = state[HELD] + 1 if abrupt else 0.0
            leak = own[NEAR_LEAK] if abs(state[DEVIATION]) < 2 * own[GATE] else own[LEAK]
            state[LEVEL] += own[RATE] * state[DEVIATION] * (leak if 0 < state[HELD] <= own[PATIENCE] else 1.0)
            state[LOWEST], state[HIGHEST] = min(state[LOWEST], level), max(state[HIGHEST], level)
            state[SQUARES] += state[DEVIATION] ** 2
