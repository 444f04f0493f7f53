"""Loops for Crammer and Singer's problem, where each row spreads a unit of blame over the classes.

`weights` has a row for each class. A row's `claims` are its scores plus one for every class but its own.
"""

from typing import Any

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import compiled_sums, inner
from margrave.compiled.row_access import add_row, dot_row, fetch_row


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
    rows: Any,
    squares: Vector,
    cost: Vector,
    labels: Indices,
    order: Indices,
    live: Array,
    blame: Array,
    weights: Array,
    totals: Vector,
    heat: Vector,
) -> None:
    """Optimise the blame of each row in `order` over its `live` classes, and note its squared violation in `heat`.

    `weights` and `totals`, each class's sum of β, are kept in step.
    """
    new, among = np.empty((1, len(weights))), np.empty(len(weights), np.intp)
    for position, i in enumerate(order):
        fetch_row(rows, order[min(position + 2, len(order) - 1)])
        curvature, size = cost[i] * (squares[i] + rows[0] ** 2) + 1e-150, 0
        for k in range(len(weights)):
            if live[i, k]:
                new[0, size] = blame[i, k] + (dot_row(rows, i, weights[k]) + (k != labels[i])) / curvature
                among[size], size = k, size + 1
        _project(new, 0, size)
        heat[position] = 0.0
        for place, k in enumerate(among[:size]):
            change, blame[i, k] = new[0, place] - blame[i, k], new[0, place]
            if change:
                add_row(rows, i, -cost[i] * change, weights[k])
                totals[k] -= cost[i] * change
                heat[position] += (change * curvature) ** 2
