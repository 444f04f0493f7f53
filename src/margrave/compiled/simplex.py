"""Loops for Crammer and Singer's problem, where each row spreads a unit of blame over the classes.

`weights` has a row for each class. A row's `claims` are its scores plus one for every class but its own.
"""

from typing import Any

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import compiled_sums, inner
from margrave.compiled.row_access import add_row, dot_row


@inner
def _project(values: Array, i: int) -> None:
    """Move row `i` to the nearest point of the simplex (Michelot, 1986)."""
    top = -np.inf
    for k in range(values.shape[1]):
        top = max(top, values[i, k])
    level, size = -1.0, 0  # Measured from the top, so that a row at a vertex lands on it exactly.
    for _ in range(values.shape[1]):
        total, above = 0.0, 0
        for k in range(values.shape[1]):
            if values[i, k] - top > level:
                total, above = total + (values[i, k] - top), above + 1
        if above == size:
            break
        level, size = (total - 1) / above, above
    for k in range(values.shape[1]):
        values[i, k] = max(values[i, k] - top - level, 0.0)


@compiled_sums
def blame_along(
    shifted: Array, change: Array, step: float, sharpness: float, cost: Vector, labels: Indices, blame: Array
) -> tuple[float, float]:
    """Fill in the blame for the claims `shifted + step * change`. Returns the loss's slope and curvature."""
    slope = curvature = 0.0
    for i in range(len(blame)):
        for k in range(blame.shape[1]):
            blame[i, k] = sharpness * (shifted[i, k] + step * change[i, k])
        _project(blame, i)
        size = total = squares = 0.0
        for k in range(blame.shape[1]):
            if blame[i, k] > 0:
                apart = change[i, k] - change[i, labels[i]]
                slope += cost[i] * blame[i, k] * apart
                size, total, squares = size + 1, total + apart, squares + apart**2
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
) -> float:
    """Optimise the blame of each row in `order` over its `live` classes, keeping `weights` and the columns'
    `totals` of β in step. Returns the sum of the squared violations."""
    new, violations = np.empty((1, len(weights))), 0.0
    for i in order:
        curvature = cost[i] * (squares[i] + rows[0] ** 2) + 1e-150
        for k in range(len(weights)):
            new[0, k] = -1e300
            if live[i, k]:
                new[0, k] = blame[i, k] + (dot_row(rows, i, weights[k]) + (k != labels[i])) / curvature
        _project(new, 0)
        for k in range(len(weights)):
            change, blame[i, k] = new[0, k] - blame[i, k], new[0, k]
            if change:
                add_row(rows, i, -cost[i] * change, weights[k])
                totals[k] -= cost[i] * change
                violations += (change * curvature) ** 2
    return violations
