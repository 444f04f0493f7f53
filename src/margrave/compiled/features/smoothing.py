"""Holt-Winters exponential smoothing of one series under many settings at once, which vectorises across them."""

import numpy as np

from margrave.arrays import Array, Vector
from margrave.compiled.jit import compiled_sums, inner

# A multiplicative update divides by a seasonal index, or by a level relative to the mean, of at least this.
MIN_DIVISOR = 0.25


@compiled_sums
def fill_seasonal_indices(values: Vector, multiplicative: bool, indices: Vector) -> None:
    """Classical decomposition: each place's usual ratio to a moving average, or its difference from it.

    The indices are shrunk towards no season by as much as noise explains them, as James and Stein do.
    """
    period, count = len(indices), len(values)
    totals, squares, weights = np.zeros(period), np.zeros(period), np.zeros(period)
    cumulative = np.zeros(count + 1)
    for step in range(count):
        cumulative[step + 1] = cumulative[step] + values[step]
    for step in range(count):
        start = min(max(step - period // 2, 0), count - period - 1)
        first = (cumulative[start + period] - cumulative[start]) / period
        second = (cumulative[start + period + 1] - cumulative[start + 1]) / period
        # The two averages are centred a step apart. Near the ends, the line through them is not extended.
        trend = first + (second - first) * min(max(step - start - (period - 1) / 2, 0.0), 1.0)
        weight = trend if multiplicative else 1.0
        if weight > 0:
            deviation = (values[step] - trend) / weight
            totals[step % period] += weight * deviation
            squares[step % period] += weight * deviation**2
            weights[step % period] += weight
    mean, between, within = 0.0, 0.0, 0.0
    for place in range(period):
        indices[place] = totals[place] / max(weights[place], 1e-300)
        mean += indices[place] / period
    for place in range(period):
        between += weights[place] * (indices[place] - mean) ** 2 / (period - 1)
        within += (squares[place] - totals[place] * indices[place]) / (count - period)
    kept = max(1 - within / max(between, 1e-300), 0.0)
    for place in range(period):
        indices[place] = multiplicative + kept * (indices[place] - mean)


@inner
def _adjusted(value: float, index: float, multiplicative: bool) -> float:
    return (value + (max(index, MIN_DIVISOR) - index)) / max(index, MIN_DIVISOR) if multiplicative else value - index


@compiled_sums
def smooth(values: Vector, indices: Vector, multiplicative: bool, settings: Array, states: Array) -> None:
    """Run the error-correction recursions over `values`, whose mean size is 1, from these seasonal `indices`.

    `settings` has a column for each run, and the rows α, β, γ, φ and the share of the series' overall slope to start
    with. `states` has the same columns, and gets as rows the sum of squared errors, the same with more weight on later
    steps, the last level, the last slope, and each place's seasonal index.
    """
    period, count, runs = len(indices), len(values), settings.shape[1]
    alpha, beta, gamma, phi, drift = settings[0], settings[1], settings[2], settings[3], settings[4]
    losses, recent, levels, slopes = states[0], states[1], states[2], states[3]
    overall = 0.0
    for step in range(count):
        adjusted = _adjusted(values[step], indices[step % period], multiplicative)
        overall += adjusted * (step - (count - 1) / 2) * 12 / max(count * (count**2 - 1.0), 1.0)
    for run in range(runs):
        losses[run], recent[run], levels[run], slopes[run] = 0.0, 0.0, 0.0, drift[run] * overall
        for place in range(period):
            states[4 + place, run] = indices[place]
    # Smoothing backwards gives the level before the first step. It starts as a plain mean.
    for step in range(count - 1, -1, -1):
        adjusted, least = _adjusted(values[step], indices[step % period], multiplicative), 1 / (count - step)
        for run in range(runs):
            levels[run] += max(alpha[run], least) * (adjusted - levels[run]) - slopes[run]
    for step in range(count):
        value, season, weight = values[step], states[4 + step % period], (2 * step + 1) / count**2
        for run in range(runs):
            slope = phi[run] * slopes[run]
            level, index = levels[run] + slope, season[run]
            error = value - (level * index if multiplicative else level + index)
            step_in_level = alpha[run] * error / (max(index, MIN_DIVISOR) if multiplicative else 1.0)
            levels[run], slopes[run] = level + step_in_level, slope + beta[run] * step_in_level
            season[run] = index + gamma[run] * error / (max(level, MIN_DIVISOR) if multiplicative else 1.0)
            losses[run] += error**2
            recent[run] += weight * error**2
