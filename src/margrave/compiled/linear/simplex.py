"""Loops for Crammer and Singer's problem, where each row spreads a unit of blame over the classes.

`weights` has a row for each class. A row's `claims` are its scores plus one for every class but its own.
"""

from typing import Any

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import compiled_sums, inner
from margrave.compiled.support.row_access import add_row, dot_row, fetch_row

# The classes in play for each row: where each row's start, and their numbers.
Live = tuple[Indices, Indices]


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
def blame_along(
    shifted: Array, change: Array, step: float, sharpness: float, cost: Vector, labels: Indices, blame: Array
) -> tuple[float, float]:
    """Fill in the blame for the claims `shifted + step * change`. Returns the loss's slope and curvature."""
    slope = curvature = 0.0
    for i in range(len(blame)):
        for k in range(blame.shape[1]):
            blame[i, k] = sharpness * (shifted[i, k] + step * change[i, k])
        _project(blame, i, blame.shape[1])
        size = total = squares = 0.0
        own = change[i, labels[i]]
        for k in range(blame.shape[1]):
            blamed = 1.0 if blame[i, k] > 0 else 0.0
            apart = blamed * (change[i, k] - own)
            slope += cost[i] * blame[i, k] * apart
            size, total, squares = size + blamed, total + apart, squares + apart**2
        curvature += cost[i] * sharpness * (squares - total**2 / size)
    return slope, curvature


@compiled_sums
def product(rows: Any, chosen: Indices, scales: Vector, blame: Array, vectors: Array, out: Array) -> None:
    """Add the losses' Hessian times `vectors` to `out`. Each row ties together the classes that it blames."""
    scores = np.empty(len(vectors))
    for position, i in enumerate(chosen):
        size = total = 0.0
        for k in range(len(vectors)):
            if blame[i, k] > 0:
                scores[k] = dot_row(rows, i, vectors[k])
                size, total = size + 1, total + scores[k]
        for k in range(len(vectors)):
            if blame[i, k] > 0:
                add_row(rows, i, scales[position] * (scores[k] - total / size), out[k])


@compiled_sums
def sweep(
    rows: Any, squares: Vector, problem: tuple[Indices, Vector], order: Indices, live: Live,
    state: tuple[Array, Array, Vector],
) -> float:  # fmt: skip
    """Optimise the blame of each row in `order` over its `live` classes. Returns the squared violations.

    `problem` is the labels and the costs. `state` is the blame, the weights, and each class's sum of β.
    """
    (labels, cost), (starts, classes), (blame, weights, totals) = problem, live, state
    new, heat = np.empty((1, len(weights))), 0.0
    for position, i in enumerate(order):
        fetch_row(rows, order[min(position + 2, len(order) - 1)])
        curvature, first, size = cost[i] * (squares[i] + rows[0] ** 2) + 1e-150, starts[i], starts[i + 1] - starts[i]
        for place in range(size):
            k = classes[first + place]
            new[0, place] = blame[i, k] + (dot_row(rows, i, weights[k]) + (k != labels[i])) / curvature
        _project(new, 0, size)
        moved = 0.0
        for place in range(size):
            k = classes[first + place]
            change, blame[i, k] = new[0, place] - blame[i, k], new[0, place]
            if change:
                add_row(rows, i, -cost[i] * change, weights[k])
                totals[k], moved = totals[k] - cost[i] * change, moved + change**2
        heat += moved * curvature**2
    return heat


@compiled_sums
def coast(
    rows: Any, cost: Vector, order: Indices, live: Live, state: tuple[Array, Array, Vector],
    trail: tuple[Array, Array, Vector], momentum: float,
) -> None:  # fmt: skip
    """Repeat a share of the move from the `trail`, which becomes the present `state`. No blame goes below zero."""
    (starts, classes), (blame, weights, totals), (old_blame, old_weights, old_totals) = live, state, trail
    for k in range(len(weights)):
        totals[k], old_totals[k] = totals[k] + momentum * (totals[k] - old_totals[k]), totals[k]
        now, old = weights[k], old_weights[k]
        for j in range(len(now)):
            now[j], old[j] = now[j] + momentum * (now[j] - old[j]), now[j]
    for i in order:
        total, cut = 0.0, False
        for pair in range(starts[i], starts[i + 1]):
            k = classes[pair]
            blame[i, k], old_blame[i, k] = blame[i, k] + momentum * (blame[i, k] - old_blame[i, k]), blame[i, k]
            total, cut = total + max(blame[i, k], 0.0), cut | (blame[i, k] < 0)
        for pair in range(starts[i], starts[i + 1] if cut else 0):
            k = classes[pair]
            wanted, blame[i, k] = blame[i, k], max(blame[i, k], 0.0) / total
            if blame[i, k] != wanted:
                add_row(rows, i, cost[i] * (wanted - blame[i, k]), weights[k])
                totals[k] += cost[i] * (wanted - blame[i, k])
