"""The path that the optimum of the squared hinge with an L1 penalty takes as the columns' prices fall.

It is straight between kinks, at each of which one weight or one row comes into play or goes out of it (Rosset and
Zhu, 2007). `row_access` describes `rows`, and `columns` is its transpose in the same form.
"""

from typing import Any, NamedTuple

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import compiled_sums, inner
from margrave.compiled.support.cholesky import drop, extend, modify, solve
from margrave.compiled.support.row_access import add_row, dot_row

# A kink is passed by if ignoring it to the end would breach a price, or a margin, by no more than these.
_PRICE, _MARGIN = 1e-9, 1e-14
_RIDGE = 1e-12  # The least share of a new column's curvature that the others leave it.


class Point(NamedTuple):
    """An optimum, were each column's price higher by its `surcharge`."""

    weights: Vector
    # Minus the loss's gradient. It is kept for the support and the candidates alone.
    force: Vector
    surcharge: Vector
    # The columns in play come first in `support`. Others have a sign of zero.
    support: Indices
    signs: Vector
    # Each row's residual, and its loss's curvature if it is in play or else zero.
    residuals: Vector
    curvature: Vector
    # Of the Hessian on the support.
    factor: Array


@inner
def _first_row(targets: Vector, costs: Vector, at: Point, change: Vector) -> tuple[float, int]:
    """How much of the `change` in the scores takes a row across its margin, and which."""
    length, first = 1.0, -1
    for i in range(len(targets)):
        side = targets[i] if at.curvature[i] else -targets[i]
        now, fall = max(side * at.residuals[i], 0.0), side * change[i]
        if now + _MARGIN < fall and now < length * fall and costs[i]:
            length, first = now / fall, i
    return length, first


@inner
def _first_zero(prices: Vector, at: Point, size: int, direction: Vector) -> tuple[float, int]:
    """How much of `direction` takes a weight to zero, and its place in the support."""
    length, first = 1.0, -1
    for place in range(size):
        j = at.support[place]
        now, fall = max(at.signs[j] * at.weights[j], 0.0), -at.signs[j] * direction[place]
        if prices[j] and now < length * fall:
            length, first = now / fall, place
    return length, first


@inner
def _first_entrant(prices: Vector, at: Point, candidates: Indices, fall: Vector) -> tuple[float, int]:
    """How much of the `fall` in the forces takes a candidate's to its price, and which."""
    length, first = 1.0, -1
    for j in candidates:
        last = at.force[j] - fall[j]
        breach = abs(last) - prices[j]
        if at.signs[j] == 0 and breach > _PRICE * prices[j]:
            gap = max(prices[j] + at.surcharge[j] - (at.force[j] if last > 0 else -at.force[j]), 0.0)
            if gap < length * (gap + breach):
                length, first = gap / (gap + breach), j
    return length, first


@inner
def _switch_row(rows: Any, costs: Vector, at: Point, size: int, i: int, entries: Vector, room: Array) -> None:
    rise = -at.curvature[i] if at.curvature[i] else 2 * costs[i]
    at.curvature[i] += rise
    for place in range(size):
        entries[at.support[place]] = 0.0
    add_row(rows, i, 1.0, entries)
    for place in range(size):
        room[3, place] = entries[at.support[place]]
    modify(at.factor, size, rise, room[3], room)


@inner
def _enter(columns: Any, at: Point, size: int, j: int, column: Vector) -> None:
    at.support[size], at.signs[j], column[:] = j, 1.0 if at.force[j] > 0 else -1.0, 0.0
    add_row(columns, j, 1.0, column)
    for i in range(len(at.curvature)):
        column[i] *= at.curvature[i]
    for place in range(size + 1):
        at.factor[size, place] = dot_row(columns, at.support[place], column)
    extend(at.factor, size, _RIDGE * at.factor[size, size])


@inner
def _leave(prices: Vector, at: Point, size: int, gone: int, room: Array) -> None:
    j = at.support[gone]
    at.weights[j], at.signs[j], at.surcharge[j] = 0.0, 0.0, abs(at.force[j]) - prices[j]
    drop(at.factor, at.support, size, gone, room[0], room[1])


@compiled_sums
def follow(
    rows: Any, columns: Any, targets: Vector, costs: Vector, prices: Vector, at: Point, size: int,
    candidates: Indices, budget: int,
) -> tuple[int, float]:  # fmt: skip
    """Lower the surcharges to zero, or through `budget` kinks, with only the `candidates` in the support.

    Returns its new size, and the share of the surcharges that is left.
    """
    change, push, room = np.zeros(len(targets) + 1), np.zeros(len(targets) + 1), np.zeros((4, len(at.factor)))
    fall, entries, direction, left = np.zeros(len(prices)), np.zeros(len(prices)), room[3], 1.0
    for _ in range(budget):
        for place in range(size):
            j = at.support[place]
            direction[place] = fall[j] = at.force[j] - prices[j] * at.signs[j]
        solve(at.factor, size, direction)
        change[:] = 0.0
        for place in range(size):
            add_row(columns, at.support[place], direction[place], change)
        for i in range(len(targets)):
            push[i] = at.curvature[i] * change[i]
        for j in candidates:
            if at.signs[j] == 0:
                fall[j] = dot_row(columns, j, push)

        to_row, row = _first_row(targets, costs, at, change)
        to_zero, gone = _first_zero(prices, at, size, direction)
        to_entrant, entrant = _first_entrant(prices, at, candidates, fall)
        length = min(to_row, to_zero, to_entrant)
        for place in range(size):
            at.weights[at.support[place]] += length * direction[place]
        for i in range(len(targets)):
            at.residuals[i] -= length * change[i]
        for j in candidates:
            at.force[j] -= length * fall[j]
            at.surcharge[j] *= 1 - length

        left *= 1 - length
        if length == 1:
            break
        if length == to_zero:
            _leave(prices, at, size, gone, room)
            size -= 1
        elif length == to_row:
            _switch_row(rows, costs, at, size, row, entries, room)
        elif size < len(at.factor):
            _enter(columns, at, size, entrant, push)
            size += 1
    return size, left
