"""Coordinate descent on a quadratic plus an L1 penalty.

`neg_gradient` is the negative gradient of the quadratic, and `penalties` has the L1 weight of each coordinate. Each
function makes one sweep and returns the sum of curvature × change², which no scaling of the columns alters.
"""

from typing import Any

from margrave.arrays import Array, Vector
from margrave.compiled.jit import compiled_sums, inner
from margrave.compiled.support.row_access import add_row, dot_row


@inner
def _soft_threshold(weight: float, neg_gradient: float, curvature: float, penalty: float) -> float:
    """The best new value of one weight."""
    unpenalised = neg_gradient + curvature * weight
    return (unpenalised - min(max(unpenalised, -penalty), penalty)) / curvature


@compiled_sums
def sweep_gram(gram: Array, penalties: Vector, weights: Vector, neg_gradient: Vector) -> float:
    """One sweep with the Hessian `gram`. It updates `neg_gradient`."""
    decrease = 0.0
    for j in range(len(weights)):
        new = _soft_threshold(weights[j], neg_gradient[j], gram[j, j], penalties[j])
        change, weights[j] = new - weights[j], new
        if change:
            decrease += gram[j, j] * change**2
            for k in range(len(weights)):
                neg_gradient[k] -= change * gram[j, k]
    return decrease


@compiled_sums
def sweep_columns(
    columns: Any, squares: Vector, penalties: Vector, weights: Vector, neg_gradient: Vector, moved: Vector
) -> float:
    """One sweep with the Hessian AᵀA, given A's columns. It updates `moved`, A × change, and not the gradient."""
    decrease = 0.0
    for j in range(len(weights)):
        new = _soft_threshold(weights[j], neg_gradient[j] - dot_row(columns, j, moved), squares[j], penalties[j])
        change, weights[j] = new - weights[j], new
        if change:
            decrease += squares[j] * change**2
            add_row(columns, j, change, moved)
    return decrease
