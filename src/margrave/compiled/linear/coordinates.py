"""Coordinate descent on the dual of a linear model. `row_access` describes `rows`."""

from typing import Any

import numpy as np

from margrave.arrays import Indices, Vector
from margrave.compiled.jit import compiled, compiled_sums, inner
from margrave.compiled.support.row_access import add_row, dot_row, fetch_row, prefetch


@compiled
def shuffle(order: Indices, seed: int) -> None:
    """Fisher and Yates's shuffle, driven by Knuth's 64-bit linear congruential generator."""
    state = np.uint64(seed) * np.uint64(0x9E3779B97F4A7C15)
    state ^= state >> np.uint64(29)
    for k in range(len(order) - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((state >> np.uint64(32)) * np.uint64(k + 1)) >> np.uint64(32)
        order[k], order[other] = order[other], order[k]


@inner
def _kkt_slack(residual: float, beta: float, lower: float, upper: float, epsilon: float) -> float:
    """How far the residual can change before β violates its optimality condition."""
    to_rise = (epsilon if beta >= 0 else -epsilon) - residual if beta < upper else np.inf
    to_fall = residual - (epsilon if beta > 0 else -epsilon) if beta > lower else np.inf
    return min(to_rise, to_fall)


@compiled_sums
def sweep(
    rows: Any,
    squares: Vector,
    problem: tuple[Vector, Vector, Vector, float, bool],
    order: Indices,
    span: tuple[int, int, int],
    threshold: float,
    beta: Vector,
    weights: Vector,
    violations: Vector,
) -> int:
    """Optimise the β of each row of `order[start:stop]` in turn, and update `weights` to match.

    `span` is `(kept, start, stop)`. A row whose KKT slack exceeds `threshold` is shrunk away. The others are appended
    to the `kept` rows at the front of `order`, with their squared violations in `violations`. Returns the new `kept`.
    """
    targets, lower, upper, epsilon, squared = problem
    kept, start, stop = span
    for k in range(start, stop):
        i = order[k]
        fetch_row(rows, order[min(k + 4, len(order) - 1)])
        far = order[min(k + 12, len(order) - 1)]
        prefetch(targets, far)
        prefetch(lower, far)
        prefetch(upper, far)
        prefetch(beta, far)
        prefetch(squares, far)
        prefetch(rows[-1], far)
        residual, old = targets[i] - dot_row(rows, i, weights), beta[i]
        curvature = squares[i] + rows[0] ** 2 + 1e-300
        # The best β has the sign of the unconstrained minimum.
        unconstrained = residual + curvature * old
        low, high = lower[i], upper[i]
        bound = high if unconstrained > 0 else low
        excess = max(abs(unconstrained) - epsilon, 0.0)
        if squared:
            new = 2 * bound * excess / (1 + 2 * abs(bound) * curvature)
        else:
            new = np.copysign(min(excess * (1 / curvature), abs(bound)), unconstrained)
        if new != old:
            add_row(rows, i, new - old, weights)
            beta[i] = new
        elif _kkt_slack(residual, old, low, high, epsilon) > threshold:
            continue
        order[kept], violations[kept] = i, ((new - old) * curvature) ** 2
        kept += 1
    return kept


@compiled
def active_rows(
    problem: tuple[Vector, Vector, Vector, float, bool], residuals: Vector, beta: Vector, threshold: float
) -> Indices:
    """The rows whose KKT slack is at most `threshold`."""
    _, lower, upper, epsilon, squared = problem
    order, count = np.empty(len(beta), np.intp), 0
    for i in range(len(beta)):
        order[count] = i
        count += (squared & (beta[i] != 0)) | (
            _kkt_slack(residuals[i], beta[i], lower[i], upper[i], epsilon) <= threshold
        )
    return order[:count]
