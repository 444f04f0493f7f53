"""An active-set method for a quadratic plus an L1 penalty, in the terms of `lasso`.

It is the feature-sign search of Lee, Battle, Raina and Ng (2007), with one Cholesky factor that follows the support.
Its pace does not depend on how the columns are correlated.
"""

from math import inf

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import compiled, compiled_sums
from margrave.compiled.support.cholesky import drop, extend, solve
from margrave.compiled.support.lanes import pointer


@compiled_sums
def _advance(
    hessian: Array, prices: Vector, weights: Vector, force: Vector, support: Indices, signs: Vector, room: Array
) -> int:
    """Go to the best point along `room[0]` that keeps the signs. Returns the place that reached zero, else −1."""
    direction, image = pointer(room[0]), pointer(room[1])
    room[1, :] = 0.0
    for place in range(len(support)):
        row, amount = pointer(hessian[support[place]]), direction[place]
        for k in range(len(weights)):
            image[k] += amount * row[k]
    slope, curvature, length, stopper = 0.0, 0.0, inf, -1
    for place in range(len(support)):
        j, amount = support[place], direction[place]
        slope += amount * (force[j] - prices[j] * signs[j])
        curvature += amount * image[j]
        if prices[j] * signs[j] * amount < 0 and -weights[j] / amount < length:
            length, stopper = -weights[j] / amount, place
    if curvature * length > slope:
        length, stopper = slope / curvature, -1
    if not (slope > 0 and length < inf):
        return -1
    for place in range(len(support)):
        j = support[place]
        moved = weights[j] + length * direction[place]
        weights[j] = 0.0 if place == stopper or prices[j] * signs[j] * moved < 0 else moved
    for k in range(len(weights)):
        force[k] -= length * image[k]
    return stopper


@compiled
def _keenest(hessian: Array, prices: Vector, force: Vector, signs: Vector, enough: float) -> int:
    """The weight outside the support that would gain most by itself, or −1 if none would gain `enough`."""
    best = -1
    for j in range(len(force)):
        excess = abs(force[j]) - prices[j]
        if signs[j] == 0 and excess > 0 and excess**2 > enough * hessian[j, j]:
            best, enough = j, excess**2 / hessian[j, j]
    return best


@compiled
def pivot(
    hessian: Array, prices: Vector, weights: Vector, force: Vector, factor: Array, support: Indices, signs: Vector,
    size: int, enough: float, ridge: float, budget: int,
) -> tuple[int, int]:  # fmt: skip
    """Take up to `budget` Newton steps, each of which drops a weight from the support or lets one in.

    `factor` is that of the Hessian on `support[:size]`, and `signs` is zero elsewhere. Returns the new size, or −1 at
    the minimum, and the steps taken. `ridge` is the least share of a new weight's curvature that the others leave it.
    """
    room = np.zeros((4, len(weights)))
    for steps in range(budget):
        for place in range(size):
            j = support[place]
            room[0, place] = force[j] - prices[j] * signs[j]
        solve(factor, size, room[0])
        stopper = _advance(hessian, prices, weights, force, support[:size], signs, room)
        if stopper >= 0:
            signs[support[stopper]] = 0.0
            drop(factor, support, size, stopper, room[2], room[3])
            size -= 1
            continue
        j = _keenest(hessian, prices, force, signs, enough)
        if j < 0:
            return -1, steps + 1
        support[size], signs[j] = j, 1.0 if force[j] > 0 else -1.0
        for place in range(size + 1):
            factor[size, place] = hessian[j, support[place]]
        extend(factor, size, ridge * hessian[j, j])
        size += 1
    return size, budget
