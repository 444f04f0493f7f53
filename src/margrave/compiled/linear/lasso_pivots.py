"""An active-set method for a quadratic plus an L1 penalty, in the terms of `lasso`.

It is the feature-sign search of Lee, Battle, Raina and Ng (2007), with one Cholesky factor that follows the support.
Its speed does not depend on how the columns are correlated.
"""

from math import inf

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import compiled, compiled_sums
from margrave.compiled.support.cholesky import drop, extend, solve
from margrave.compiled.support.lanes import pointer


@compiled_sums
def _advance(
    hessian: Array,
    penalties: Vector,
    weights: Vector,
    neg_gradient: Vector,
    support: Indices,
    signs: Vector,
    work: Array,
) -> int:
    """Go to the best point along `work[0]` that keeps the signs. Returns the place that reached zero, else −1."""
    direction, image = pointer(work[0]), pointer(work[1])
    work[1, :] = 0.0
    for place in range(len(support)):
        row, amount = pointer(hessian[support[place]]), direction[place]
        for k in range(len(weights)):
            image[k] += amount * row[k]
    slope, curvature, length, blocking = 0.0, 0.0, inf, -1
    for place in range(len(support)):
        j, amount = support[place], direction[place]
        slope += amount * (neg_gradient[j] - penalties[j] * signs[j])
        curvature += amount * image[j]
        if penalties[j] * signs[j] * amount < 0 and -weights[j] / amount < length:
            length, blocking = -weights[j] / amount, place
    if curvature * length > slope:
        length, blocking = slope / curvature, -1
    if not (slope > 0 and length < inf):
        return -1
    for place in range(len(support)):
        j = support[place]
        moved = weights[j] + length * direction[place]
        weights[j] = 0.0 if place == blocking or penalties[j] * signs[j] * moved < 0 else moved
    for k in range(len(weights)):
        neg_gradient[k] -= length * image[k]
    return blocking


@compiled
def _best_entrant(hessian: Array, penalties: Vector, neg_gradient: Vector, signs: Vector, tolerance: float) -> int:
    """The zero weight whose coordinate step lowers the objective most, or −1 if none does by over `tolerance`."""
    best = -1
    for j in range(len(neg_gradient)):
        excess = abs(neg_gradient[j]) - penalties[j]
        if signs[j] == 0 and excess > 0 and excess**2 > tolerance * hessian[j, j]:
            best, tolerance = j, excess**2 / hessian[j, j]
    return best


@compiled
def pivot(
    hessian: Array, penalties: Vector, weights: Vector, neg_gradient: Vector, factor: Array, support: Indices,
    signs: Vector, size: int, tolerance: float, ridge: float, budget: int,
) -> tuple[int, int]:  # fmt: skip
    """Take up to `budget` Newton steps, each of which drops a weight from the support or adds one.

    `factor` is the Cholesky factor of the Hessian on `support[:size]`, and `signs` is zero elsewhere. `ridge` times a
    new weight's curvature is added to its pivot. Returns the new size, or −1 at the minimum, and the number of steps.
    """
    work = np.zeros((4, len(weights)))
    for steps in range(budget):
        for place in range(size):
            j = support[place]
            work[0, place] = neg_gradient[j] - penalties[j] * signs[j]
        solve(factor, size, work[0])
        blocking = _advance(hessian, penalties, weights, neg_gradient, support[:size], signs, work)
        if blocking >= 0:
            signs[support[blocking]] = 0.0
            drop(factor, support, size, blocking, work[2], work[3])
            size -= 1
            continue
        j = _best_entrant(hessian, penalties, neg_gradient, signs, tolerance)
        if j < 0:
            return -1, steps + 1
        support[size], signs[j] = j, 1.0 if neg_gradient[j] > 0 else -1.0
        for place in range(size + 1):
            factor[size, place] = hessian[j, support[place]]
        extend(factor, size, ridge * hessian[j, j])
        size += 1
    return size, budget
