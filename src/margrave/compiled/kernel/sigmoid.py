"""Fitting Platt's sigmoid by Newton's method with backtracking, as Lin, Lin and Weng (2007) advise."""

from math import exp, log, log1p, sqrt
from typing import Any

import numpy as np

from margrave.arrays import Mask, Vector
from margrave.compiled.jit import compiled, inner

MOST_STEPS = 100
# The least slope, on standardised values. A model with no skill then still ranks rows as its decision values do.
FLATTEST = 1e-6


def doubt(counts: Any, rivals: int) -> Any:
    """The target that a row gives to each other class, so that few rows cannot teach certainty.

    Platt's is 1 / (count + 2). The rivals share it: given to each in full, it would grow with their number.
    """
    return 1 / ((counts + 2) * rivals)


_doubt = inner(doubt)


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


@inner
def _descend(values: Vector, targets: Vector, weights: Vector, offset: float) -> tuple[float, float]:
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


@compiled
def fit_sigmoid(values: Vector, positive: Mask, weights: Vector, rivals: int) -> tuple[float, float]:
    """The slope and offset that turn decision values into the log odds of a row's being `positive`."""
    ones = zeros = centre = spread = 0.0
    for row in range(len(values)):
        ones, zeros = ones + weights[row] * positive[row], zeros + weights[row] * (not positive[row])
        centre += weights[row] * values[row]
    total, high, low = ones + zeros, 1 - _doubt(ones, rivals), _doubt(zeros, rivals)
    centre, rate = centre / total, (ones * high + zeros * low) / total
    for row in range(len(values)):
        spread += weights[row] / total * (values[row] - centre) ** 2
    spread, prior = sqrt(spread), log(rate / (1 - rate))
    if not spread > 1e-12 * abs(centre):
        return 0.0, prior
    standard, targets, shares = np.empty(len(values)), np.empty(len(values)), np.empty(len(values))
    for row in range(len(values)):
        standard[row], shares[row] = (values[row] - centre) / spread, weights[row] / total
        targets[row] = high if positive[row] else low
    slope, offset = _descend(standard, targets, shares, prior)
    if slope < FLATTEST:
        slope, offset = FLATTEST, prior
    return slope / spread, offset - slope * centre / spread
