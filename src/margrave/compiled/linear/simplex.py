"""Loops for Crammer and Singer's problem, whose dual variables `alpha` lie on a simplex for each row.

`weights` has a row for each class. The loss-augmented scores are the scores plus the problem's `margins`.
"""

from typing import Any

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import compiled_sums, inner
from margrave.compiled.support.row_access import add_row, dot_row, fetch_row

# The active classes of each row, in CSR form: the row pointers and the classes.
Active = tuple[Indices, Indices]


@inner
def _project(values: Array, i: int, length: int) -> None:
    """Move the first entries of row `i` to the nearest point of the simplex (Michelot, 1986)."""
    top = second = -1e300
    for k in range(length):
        top, second = max(top, values[i, k]), max(second, min(top, values[i, k]))
    for k in range(length):
        values[i, k] -= top  # So that a row at a vertex lands on it exactly, however large its entries.
    level, size = -1.0, 0
    for _ in range(length if second - top > level else 0):
        total, above = 0.0, 0
        for k in range(length):
            if values[i, k] > level:
                total, above = total + values[i, k], above + 1
        if above == size:
            break
        level, size = (total - 1) / above, above
    for k in range(length):
        values[i, k] = max(values[i, k] - level, 0.0)


@compiled_sums
def line_derivatives(
    shifted: Array, change: Array, step: float, sigma: float, cost: Vector, labels: Indices, alpha: Array
) -> tuple[float, float]:
    """Fill in `alpha` for the scores `shifted + step * change`. Returns the loss's slope and curvature."""
    slope = curvature = 0.0
    for i in range(len(alpha)):
        for k in range(alpha.shape[1]):
            alpha[i, k] = sigma * (shifted[i, k] + step * change[i, k])
        _project(alpha, i, alpha.shape[1])
        size = total = squares = 0.0
        own = change[i, labels[i]]
        for k in range(alpha.shape[1]):
            positive = 1.0 if alpha[i, k] > 0 else 0.0
            relative = positive * (change[i, k] - own)
            slope += cost[i] * alpha[i, k] * relative
            size, total, squares = size + positive, total + relative, squares + relative**2
        curvature += cost[i] * sigma * (squares - total**2 / size)
    return slope, curvature


@compiled_sums
def hessian_matvec(rows: Any, chosen: Indices, scales: Vector, alpha: Array, vectors: Array, out: Array) -> None:
    """Add the losses' Hessian times `vectors` to `out`. A row couples the classes whose `alpha` is positive."""
    scores = np.empty(len(vectors))
    for position, i in enumerate(chosen):
        size = total = 0.0
        for k in range(len(vectors)):
            if alpha[i, k] > 0:
                scores[k] = dot_row(rows, i, vectors[k])
                size, total = size + 1, total + scores[k]
        for k in range(len(vectors)):
            if alpha[i, k] > 0:
                add_row(rows, i, scales[position] * (scores[k] - total / size), out[k])


@compiled_sums
def sweep(
    rows: Any, squares: Vector, problem: tuple[Array, Vector], order: Indices, active: Active,
    state: tuple[Array, Array, Vector],
) -> float:  # fmt: skip
    """Optimise `alpha` for each row in `order` over its `active` classes. Returns the sum of squared violations.

    `problem` is the margins and the costs. `state` is `alpha`, the weights, and each class's sum of β.
    """
    (margins, cost), (starts, classes), (alpha, weights, totals) = problem, active, state
    new, violation = np.empty((1, len(weights))), 0.0
    for position, i in enumerate(order):
        fetch_row(rows, order[min(position + 2, len(order) - 1)])
        curvature, first, size = cost[i] * (squares[i] + rows[0] ** 2) + 1e-150, starts[i], starts[i + 1] - starts[i]
        for place in range(size):
            k = classes[first + place]
            new[0, place] = alpha[i, k] + (dot_row(rows, i, weights[k]) + margins[i, k]) / curvature
        _project(new, 0, size)
        moved = 0.0
        for place in range(size):
            k = classes[first + place]
            change, alpha[i, k] = new[0, place] - alpha[i, k], new[0, place]
            if change:
                add_row(rows, i, -cost[i] * change, weights[k])
                totals[k], moved = totals[k] - cost[i] * change, moved + change**2
        violation += moved * curvature**2
    return violation


@compiled_sums
def extrapolate(
    rows: Any, cost: Vector, order: Indices, active: Active, state: tuple[Array, Array, Vector],
    previous: tuple[Array, Array, Vector], momentum: float,
) -> None:  # fmt: skip
    """The momentum step, which keeps `alpha` on its simplex. `previous` takes the old value of `state`."""
    (starts, classes), (alpha, weights, totals), (old_alpha, old_weights, old_totals) = active, state, previous
    for k in range(len(weights)):
        totals[k], old_totals[k] = totals[k] + momentum * (totals[k] - old_totals[k]), totals[k]
        now, old = weights[k], old_weights[k]
        for j in range(len(now)):
            now[j], old[j] = now[j] + momentum * (now[j] - old[j]), now[j]
    for i in order:
        total, cut = 0.0, False
        for pair in range(starts[i], starts[i + 1]):
            k = classes[pair]
            alpha[i, k], old_alpha[i, k] = alpha[i, k] + momentum * (alpha[i, k] - old_alpha[i, k]), alpha[i, k]
            total, cut = total + max(alpha[i, k], 0.0), cut | (alpha[i, k] < 0)
        for pair in range(starts[i], starts[i + 1] if cut else 0):
            k = classes[pair]
            wanted, alpha[i, k] = alpha[i, k], max(alpha[i, k], 0.0) / total
            if alpha[i, k] != wanted:
                add_row(rows, i, cost[i] * (wanted - alpha[i, k]), weights[k])
                totals[k] += cost[i] * (wanted - alpha[i, k])
