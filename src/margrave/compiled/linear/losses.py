"""The losses of the linear models, row by row. `problems.linear` defines them.

Newton's method sees a loss through its derivative, which is the dual coefficient β: the row's bound times `min(sigma ×
excess, cap)`, where the excess is how far the residual lies outside ±epsilon. A `Smoothing` is `(epsilon, sigma, cap)`.
For a hinge, sigma is the penalty parameter of the augmented Lagrangian and the cap is 1.
"""

import numpy as np

from margrave.arrays import Indices, Vector
from margrave.compiled.jit import compiled, compiled_sums, inner

Smoothing = tuple[float, float, float]
# The targets, the bounds, epsilon, and whether the loss is squared.
Terms = tuple[Vector, Vector, Vector, float, bool]


@inner
def _row_derivatives(residual: float, lower: float, upper: float, smoothing: Smoothing) -> tuple[float, float]:
    """β, and the Hessian weight: the row's cost where its loss is quadratic, and zero elsewhere."""
    epsilon, sigma, cap = smoothing
    bound = upper if residual > 0 else lower
    fraction = sigma * (abs(residual) - epsilon)
    quadratic = (fraction > 0) & (fraction < cap)
    return bound * min(max(fraction, 0.0), cap), abs(bound) if quadratic else 0.0


@compiled_sums
def derivatives(
    residuals: Vector, lower: Vector, upper: Vector, smoothing: Smoothing, beta: Vector, hessian_weights: Vector
) -> None:
    """Fill in each row's β and Hessian weight. The second derivative is sigma times that weight."""
    for i in range(len(residuals)):
        beta[i], hessian_weights[i] = _row_derivatives(residuals[i], lower[i], upper[i], smoothing)


@compiled_sums
def line_derivatives(
    residuals: Vector, change: Vector, step: float, lower: Vector, upper: Vector, smoothing: Smoothing
) -> tuple[float, float]:
    """The total loss's slope and curvature in `step`, where the residuals are `residuals - step * change`."""
    slope = curvature = 0.0
    for i in range(len(residuals)):
        beta, hessian_weights = _row_derivatives(residuals[i] - step * change[i], lower[i], upper[i], smoothing)
        slope -= beta * change[i]
        curvature += hessian_weights * change[i] ** 2
    return slope, curvature * smoothing[1]


@inner
def _loss_and_gap(
    residual: float, beta: float, lower: float, upper: float, epsilon: float, squared: bool
) -> tuple[float, float]:
    excess = max(abs(residual) - epsilon, 0.0)
    loss = (upper if residual > 0 else -lower) * excess * (excess if squared else 1.0)
    cost = upper if beta > 0 else -lower
    ridge = beta**2 / (4 * cost) if squared & (cost > 0) else 0.0
    return loss, max(loss + ridge + epsilon * abs(beta) - beta * residual, 0.0)


@compiled_sums
def loss_and_gap(
    residuals: Vector, beta: Vector, lower: Vector, upper: Vector, epsilon: float, squared: bool
) -> tuple[float, float]:
    """The total loss, and the rows' part of the duality gap: loss(r) + conjugate(β) − βr, summed."""
    losses = gaps = 0.0
    for i in range(len(residuals)):
        loss, gap = _loss_and_gap(residuals[i], beta[i], lower[i], upper[i], epsilon, squared)
        losses, gaps = losses + loss, gaps + gap
    return losses, gaps


@compiled_sums
def shift_residuals(residuals: Vector, beta: Vector, lower: Vector, upper: Vector, width: float, out: Vector) -> None:
    """Write the residuals plus `width` times each β's signed fraction of its bound."""
    for i in range(len(residuals)):
        low, high = lower[i], upper[i]
        cost = high if beta[i] > 0 else -low
        out[i] = residuals[i] + (width * (beta[i] / cost) if cost > 0 else 0.0)


@compiled_sums
def dual_increase(residuals: Vector, beta: Vector, previous: Vector, epsilon: float) -> float:
    """How much Σ βr − epsilon·|β| increases from `previous` to `beta`."""
    total = 0.0
    for i in range(len(residuals)):
        total += (beta[i] - previous[i]) * residuals[i] - epsilon * (abs(beta[i]) - abs(previous[i]))
    return total


@compiled
def record_changes(seen: Vector, current: Vector, chosen: Indices, differences: Vector) -> int:
    """Copy `current` to `seen`, list where and by how much they differed, and return the list's length."""
    count = np.uintp(0)
    for i in range(len(seen)):
        chosen[count], differences[count] = i, current[i] - seen[i]
        count += np.uintp(current[i] != seen[i])
        seen[i] = current[i]
    return np.intp(count)  # type: ignore[return-value]
