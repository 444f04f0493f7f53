"""Coordinate descent on a quadratic plus an L1 penalty.

`force` is minus the quadratic's gradient, and `prices` are the weights of the penalty. Each function makes
one sweep, and returns the sum of curvature × change², which no scaling of the columns alters.
"""

from typing import Any

from margrave.arrays import Array, Vector
from margrave.compiled.jit import compiled_sums, inner
from margrave.compiled.support.row_access import add_row, dot_row


@inner
def _move(weight: float, force: float, curvature: float, price: float) -> float:
    """The best new value of one weight."""
    drawn = force + curvature * weight
    return (drawn - min(max(drawn, -price), price)) / curvature


@compiled_sums
def sweep_gram(gram: Array, prices: Vector, weights: Vector, force: Vector) -> float:
    """With the Hessian `gram`, keeping `force` in step."""
    gain = 0.0
    for j in range(len(weights)):
        new = _move(weights[j], force[j], gram[j, j], prices[j])
        change, weights[j] = new - weights[j], new
        if change:
            gain += gram[j, j] * change**2
            for k in range(len(weights)):
                force[k] -= change * gram[j, k]
    return gain


@compiled_sums
def sweep_columns(
    columns: Any, squares: Vector, prices: Vector, weights: Vector, force: Vector, moved: Vector
) -> float:
    """With the Hessian AᵀA, given the columns of A. `force` stays as it began, and `moved` is A × change."""
    gain = 0.0
    for j in range(len(weights)):
        new = _move(weights[j], force[j] - dot_row(columns, j, moved), squares[j], prices[j])
        change, weights[j] = new - weights[j], new
        if change:
            gain += squares[j] * change**2
            add_row(columns, j, change, moved)
    return gain
