"""The regularisation path of the squared hinge with an L1 penalty, as the penalty falls.

The path is linear between breakpoints, at each of which one weight or one row becomes active or inactive (Rosset and
Zhu, 2007). `row_access` describes `rows`, and `columns` is its transpose in the same form.
"""

from typing import Any, NamedTuple

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import compiled_sums, inner
from margrave.compiled.support.cholesky import drop, extend, modify, solve
from margrave.compiled.support.row_access import add_row, dot_row

# A breakpoint is skipped if ignoring it to the end violates the optimality conditions by no more than these.
_PENALTY_TOL = 1e-9
_MARGIN_TOL = 1e-14
_RIDGE = 1e-12  # This fraction of a new column's curvature is added to its Cholesky pivot.


class Point(NamedTuple):
    """The optimum of the problem in which each column's penalty is raised by its `extra_penalty`."""

    weights: Vector
    # The negative gradient of the loss. It is current only for the support and the candidates.
    correlation: Vector
    extra_penalty: Vector
    # The active columns come first in `support`. Others have a sign of zero.
    support: Indices
    signs: Vector
    # Each row's residual, and its loss's curvature if the row is active or else zero.
    residuals: Vector
    curvature: Vector
    # The Cholesky factor of the Hessian on the support.
    factor: Array


@inner
def _first_row(targets: Vector, costs: Vector, at: Point, change: Vector) -> tuple[float, int]:
    """How much of the `change` in the scores takes a row across its margin, and which."""
    length, first = 1.0, -1
    for i in range(len(targets)):
        side = targets[i] if at.curvature[i] else -targets[i]
        now, decrease = max(side * at.residuals[i], 0.0), side * change[i]
        if now + _MARGIN_TOL < decrease and now < length * decrease and costs[i]:
            length, first = now / decrease, i
    return length, first


@inner
def _first_zero(penalties: Vector, at: Point, size: int, direction: Vector) -> tuple[float, int]:
    """How much of `direction` takes a weight to zero, and its place in the support."""
    length, first = 1.0, -1
    for place in range(size):
        j = at.support[place]
        now, decrease = max(at.signs[j] * at.weights[j], 0.0), -at.signs[j] * direction[place]
        if penalties[j] and now < length * decrease:
            length, first = now / decrease, place
    return length, first


@inner
def _first_entrant(penalties: Vector, at: Point, candidates: Indices, decrease: Vector) -> tuple[float, int]:
    """How much of the `decrease` in the correlations takes a candidate's to its penalty, and which."""
    length, first = 1.0, -1
    for j in candidates:
        last = at.correlation[j] - decrease[j]
        violation = abs(last) - penalties[j]
        if at.signs[j] == 0 and violation > _PENALTY_TOL * penalties[j]:
            gap = max(penalties[j] + at.extra_penalty[j] - (at.correlation[j] if last > 0 else -at.correlation[j]), 0.0)
            if gap < length * (gap + violation):
                length, first = gap / (gap + violation), j
    return length, first


@inner
def _switch_row(rows: Any, costs: Vector, at: Point, size: int, i: int, entries: Vector, work: Array) -> None:
    change = -at.curvature[i] if at.curvature[i] else 2 * costs[i]
    at.curvature[i] += change
    for place in range(size):
        entries[at.support[place]] = 0.0
    add_row(rows, i, 1.0, entries)
    for place in range(size):
        work[3, place] = entries[at.support[place]]
    modify(at.factor, size, change, work[3], work)


@inner
def _enter(columns: Any, at: Point, size: int, j: int, column: Vector) -> None:
    at.support[size], at.signs[j], column[:] = j, 1.0 if at.correlation[j] > 0 else -1.0, 0.0
    add_row(columns, j, 1.0, column)
    for i in range(len(at.curvature)):
        column[i] *= at.curvature[i]
    for place in range(size + 1):
        at.factor[size, place] = dot_row(columns, at.support[place], column)
    extend(at.factor, size, _RIDGE * at.factor[size, size])


@inner
def _leave(penalties: Vector, at: Point, size: int, leaving: int, work: Array) -> None:
    j = at.support[leaving]
    at.weights[j], at.signs[j], at.extra_penalty[j] = 0.0, 0.0, abs(at.correlation[j]) - penalties[j]
    drop(at.factor, at.support, size, leaving, work[0], work[1])


@compiled_sums
def follow(
    rows: Any, columns: Any, targets: Vector, costs: Vector, penalties: Vector, at: Point, size: int,
    candidates: Indices, budget: int,
) -> tuple[int, float]:  # fmt: skip
    """Lower the extra penalties to zero, or through `budget` breakpoints. Only the `candidates` may enter the support.

    Returns the size of the support, and the fraction of the extra penalties that is left.
    """
    change, weighted, work = np.zeros(len(targets) + 1), np.zeros(len(targets) + 1), np.zeros((4, len(at.factor)))
    decrease, entries, direction, left = np.zeros(len(penalties)), np.zeros(len(penalties)), work[3], 1.0
    for _ in range(budget):
        for place in range(size):
            j = at.support[place]
            direction[place] = decrease[j] = at.correlation[j] - penalties[j] * at.signs[j]
        solve(at.factor, size, direction)
        change[:] = 0.0
        for place in range(size):
            add_row(columns, at.support[place], direction[place], change)
        for i in range(len(targets)):
            weighted[i] = at.curvature[i] * change[i]
        for j in candidates:
            if at.signs[j] == 0:
                decrease[j] = dot_row(columns, j, weighted)

        to_row, row = _first_row(targets, costs, at, change)
        to_zero, leaving = _first_zero(penalties, at, size, direction)
        to_entrant, entrant = _first_entrant(penalties, at, candidates, decrease)
        length = min(to_row, to_zero, to_entrant)
        for place in range(size):
            at.weights[at.support[place]] += length * direction[place]
        for i in range(len(targets)):
            at.residuals[i] -= length * change[i]
        for j in candidates:
            at.correlation[j] -= length * decrease[j]
            at.extra_penalty[j] *= 1 - length

        left *= 1 - length
        if length == 1:
            break
        if length == to_zero:
            _leave(penalties, at, size, leaving, work)
            size -= 1
        elif length == to_row:
            _switch_row(rows, costs, at, size, row, entries, work)
        elif size < len(at.factor):
            _enter(columns, at, size, entrant, weighted)
            size += 1
    return size, left
