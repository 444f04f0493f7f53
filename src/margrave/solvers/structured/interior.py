"""The best weights for the cached planes, by Mehrotra's interior-point method. No scale of the columns slows it.

It minimises ½‖w‖² + cost·ξ, where each plane's slack, ξ of its example + plane·w − loss, may not be negative. A weight
that may not be negative is one more plane, of no example. Each step eliminates all but w.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg, sparse

from margrave.arrays import Array, Indices, Vector
from margrave.runtime import costs
from margrave.runtime.threads import checkpoint

_MAX_STEPS = 60
_USUAL_STEPS = 20
_PRECISION = 1e-11  # The relative gap at which it stops.
_NEGLIGIBLE = 1e-11  # A smaller α is set to zero.
_MAX_ENTRIES = 2e7  # Bounds the memory.
_MAX_PRODUCTS = 2e10  # Bounds the time between two checks for Ctrl-C.

# The weights, ξ, the dual weights and the slacks; or changes to them.
Point = tuple[Vector, Vector, Vector, Vector]


def seconds(planes: int, size: int) -> float:
    """About how long `solve` takes, or infinity if it is too large."""
    products = (planes + size / 3) * size**2
    if (planes + size) * size > _MAX_ENTRIES or products > _MAX_PRODUCTS:
        return np.inf
    return _USUAL_STEPS * costs.structured_interior_step(planes, size)


def solve(planes: Array, losses: Vector, starts: Indices, cost: Vector, nonnegative: int) -> tuple[Vector, Vector]:
    """The weights, and each plane's α, its fraction of its example's cost."""
    (count, size), counts = planes.shape, np.diff(starts)
    planes = np.vstack([planes, np.eye(nonnegative, size, size - nonnegative)])
    losses = np.pad(losses, (0, nonnegative))
    owners = sparse.csr_array((np.ones(count), np.arange(count), starts), (len(cost), len(planes)))
    hinges = 2 * np.maximum.reduceat(losses, starts[:-1]) + 1
    duals = np.pad(np.repeat(cost / counts, counts), (0, nonnegative), constant_values=cost.mean())
    point = best = np.zeros(size), hinges, duals, np.maximum(hinges @ owners - losses, 1.0)
    least = np.inf
    for _ in range(_MAX_STEPS):
        checkpoint()
        weights, _, duals, slacks = point
        hinges = np.maximum.reduceat((losses - planes @ weights)[:count], starts[:-1])
        objective, mismatch = weights @ weights / 2 + cost @ hinges, weights - duals @ planes
        if (gap := duals @ slacks + mismatch @ mismatch / 2) < least:
            least, best = gap, point
        if not gap > _PRECISION * objective:
            break
        try:
            point = _step(point, _newton(planes, losses, owners, cost, point))
        except linalg.LinAlgError:
            break
    weights, alphas = best[0], best[2][:count] / np.repeat(cost, counts)
    weights[size - nonnegative :] = np.maximum(weights[size - nonnegative :], 0.0)
    alphas[alphas < _NEGLIGIBLE] = 0.0
    return weights, alphas / np.repeat(np.add.reduceat(alphas, starts[:-1]), counts)


def _newton(planes: Array, losses: Vector, owners: Array, cost: Vector, point: Point) -> Callable[[Vector], Point]:
    """The function from a wanted change in duals × slacks to Newton's step."""
    weights, hinges, duals, slacks = point
    ratios, to_planes = duals / slacks, owners.T
    totals = owners @ ratios
    means = (owners * ratios) @ planes / totals[:, None]
    scaled = (planes - to_planes @ means) * np.sqrt(ratios)[:, None]
    factor = linalg.cho_factor(scaled.T @ scaled + np.eye(len(weights)), check_finite=False)
    residuals = to_planes @ hinges + planes @ weights - losses - slacks

    def direction(wanted: Vector) -> Point:
        dual_change = wanted / slacks - ratios * residuals
        hinge_change = (owners @ (duals + dual_change) - cost) / totals
        dual_weights = (duals + dual_change - ratios * (to_planes @ hinge_change)) @ planes
        move = linalg.cho_solve(factor, dual_weights - weights, check_finite=False)
        hinge_change -= means @ move
        change = to_planes @ hinge_change + planes @ move
        return move, hinge_change, dual_change - ratios * change, change + residuals

    return direction


def _step(point: Point, direction: Callable[[Vector], Point]) -> Point:
    """Predict how far the gap can fall, and correct towards the central path at about that level."""
    products = point[2] * point[3]
    predictor = direction(-products)
    _, _, duals, slacks = _moved(point, predictor, 1.0)
    level = products.mean() * (duals @ slacks / products.sum()) ** 3
    return _moved(point, direction(level - products - predictor[2] * predictor[3]), 0.99)


def _moved(point: Point, change: Point, fraction: float) -> Point:
    """The point after the change, or after `fraction` of the way to the nearest bound."""
    step = fraction / max(-(change[2] / point[2]).min(), -(change[3] / point[3]).min(), fraction)
    weights, hinges, duals, slacks = (now + step * more for now, more in zip(point, change, strict=True))
    return weights, hinges, duals, slacks
