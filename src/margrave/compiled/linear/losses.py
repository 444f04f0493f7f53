"""The losses of the linear models, row by row. `problems.linear` defines them.

Newton's method sees a loss through its slope, the coefficient β that a residual calls for: the row's bound
times `min(sharpness × excess, cap)`, where the excess is how far the residual lies outside ±epsilon.
`curve` is `(epsilon, sharpness, cap)`.
"""

import numpy as np

from margrave.arrays import Indices, Vector
from margrave.compiled.jit import compiled, compiled_sums, inner

Curve = tuple[float, float, float]
# The targets, the bounds, epsilon, and whether the loss is squared.
Terms = tuple[Vector, Vector, Vector, float, bool]


@inner
def _respond(residual: float, lower: float, upper: float, curve: Curve) -> tuple[float, float]:
    """β, and the row's cost if β varies with the residual there, or else zero."""
    epsilon, sharpness, cap = curve
    bound = upper if residual > 0 else lower
    share = sharpness * (abs(residual) - epsilon)
    varies = (share > 0) & (share < cap)
    return bound * min(max(share, 0.0), cap), abs(bound) if varies else 0.0


@compiled_sums
def respond(residuals: Vector, lower: Vector, upper: Vector, curve: Curve, beta: Vector, stiffness: Vector) -> None:
    """Fill in each row's β and stiffness."""
    for i in range(len(residuals)):
        beta[i], stiffness[i] = _respond(residuals[i], lower[i], upper[i], curve)


@compiled_sums
def along(
    residuals: Vector, change: Vector, step: float, lower: Vector, upper: Vector, curve: Curve
) -> tuple[float, float]:
    """The total loss's slope and curvature in `step`, where the residuals are `residuals - step * change`."""
    slope = curvature = 0.0
    for i in range(len(residuals)):
        beta, stiffness = _respond(residuals[i] - step * change[i], lower[i], upper[i], curve)
        slope -= beta * change[i]
        curvature += stiffness * change[i] ** 2
    return slope, curvature * curve[1]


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
def shifted(residuals: Vector, beta: Vector, lower: Vector, upper: Vector, width: float, out: Vector) -> None:
    """The residuals plus `width` times each β's signed share of its bound."""
    for i in range(len(residuals)):
        low, high = lower[i], upper[i]
        cost = high if beta[i] > 0 else -low
        out[i] = residuals[i] + (width * (beta[i] / cost) if cost > 0 else 0.0)


@compiled_sums
def moved(residuals: Vector, beta: Vector, anchor: Vector, epsilon: float) -> float:
    """The rise in Σ βr − epsilon·|β| from `anchor` to `beta`."""
    total = 0.0
    for i in range(len(residuals)):
        total += (beta[i] - anchor[i]) * residuals[i] - epsilon * (abs(beta[i]) - abs(anchor[i]))
    return total


@compiled
def catch_up(seen: Vector, current: Vector, chosen: Indices, differences: Vector) -> int:
    """Copy `current` to `seen`, list where and by how much they differed, and return the list's length."""
    count = np.uintp(0)
    for i in range(len(seen)):
        chosen[count], differences[count] = i, current[i] - seen[i]
        count += np.uintp(current[i] != seen[i])
        seen[i] = current[i]
    return np.intp(count)  # type: ignore[return-value]
