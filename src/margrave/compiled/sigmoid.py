"""Fitting Platt's sigmoid by Newton's method with backtracking, as Lin, Lin and Weng (2007) advise."""

from math import exp, log1p

from margrave.arrays import Vector
from margrave.compiled.jit import compiled, inner

MOST_STEPS = 100


@inner
def _measure(
    values: Vector, targets: Vector, weights: Vector, slope: float, offset: float
) -> tuple[float, float, float]:
    """The cross-entropy, and Newton's step in the slope and the offset."""
    loss = by_slope = by_offset = across = 0.0
    curve_slope = curve_offset = 1e-12
    for row in range(len(values)):
        value, weight = values[row], weights[row]
        logit = slope * value + offset
        small = exp(-abs(logit))
        loss += weight * (max(logit, 0.0) + log1p(small) - targets[row] * logit)
        error = weight * ((1.0 if logit > 0 else small) / (1 + small) - targets[row])
        curve = weight * small / (1 + small) ** 2
        by_slope, by_offset = by_slope + error * value, by_offset + error
        curve_slope, curve_offset = curve_slope + curve * value * value, curve_offset + curve
        across += curve * value
    determinant = curve_slope * curve_offset - across * across
    return (
        loss,
        (across * by_offset - curve_offset * by_slope) / determinant,
        (across * by_slope - curve_slope * by_offset) / determinant,
    )


@compiled
def fit_sigmoid(values: Vector, targets: Vector, weights: Vector, offset: float) -> tuple[float, float]:
    """The slope and offset of least cross-entropy, for standardised values and weights that add up to 1."""
    slope, share = 0.0, 1.0
    loss, slope_step, offset_step = _measure(values, targets, weights, slope, offset)
    for _ in range(MOST_STEPS):
        trial_slope, trial_offset = slope + share * slope_step, offset + share * offset_step
        if not share * (abs(slope_step) + abs(offset_step)) > 1e-5:
            return trial_slope, trial_offset
        trial = _measure(values, targets, weights, trial_slope, trial_offset)
        if trial[0] <= loss:
            slope, offset, share = trial_slope, trial_offset, 1.0
            loss, slope_step, offset_step = trial
        else:
            share /= 2
    return slope, offset
