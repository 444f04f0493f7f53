"""Many rounds of block descent in one call, for problems so small that Python between rounds would outlast them.

Kernel values come from a source: computed from the rows, or read from a table of exponents.
"""

from math import sqrt
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import compiled, inner
from margrave.compiled.kernel.expansion import Pairing, Points, Sinks, Transform, Weights, expand
from margrave.compiled.smo.bookkeeping import commit, gather
from margrave.compiled.smo.momentum import smo_with_momentum
from margrave.compiled.smo.selection import kkt_violation, list_free, select_violators
from margrave.compiled.smo.state import FIELDS
from margrave.compiled.support.lanes import PADDING, exp2, fma, load, pointer, store, widened, width, zeros

# The variables in a block, unless the problem is ill-conditioned.
BLOCK = 128
# A block is solved until its violation is this share of the whole problem's.
GAIN = 0.03
# After this many steps for each free variable, small blocks are undoing each other, and one must hold them all.
STEPS_PER_FREE = 4
# Kernel values after which a call returns, so that Ctrl-C is heard.
WORK_LIMIT = 300_000_000
# Table columns are visited in runs of this many.
RUN = 32


class Computed(NamedTuple):
    """The arguments of `expand`. A problem's `targets` are its distinct rows, padded."""

    pairing: Pairing
    transform: Transform
    points: Points
    # Zeros, and 0, 1, 2 and so on, which make coefficients the `Weights` of one output.
    outputs: Indices
    starts: Indices
    scratch: Array
    slots: Array
    no_matrix: Array


class Tabled(NamedTuple):
    """K[i, j] = 2 ** (rate × exponents[places[i], places[j]]). A problem's `targets` start its runs of columns."""

    exponents: Array
    places: Indices
    rate: float
    columns: Indices


Source = Computed | Tabled


class Variables(NamedTuple):
    """A `Subproblem`, with the kernel values that its gradient needs."""

    state: Array
    rows: Indices
    length: int
    low: Vector
    high: Vector
    middle: Vector
    targets: Indices
    # Workspace for a sum of kernel values at each target, and each variable's place in it.
    sums: Vector
    places: Indices


class Workspace(NamedTuple):
    """Scratch for blocks of up to `len(chosen)` variables. Matrices are flat."""

    chosen: Indices
    rows: Indices
    moved: Indices
    change: Vector
    block: Vector
    last: Vector
    kernel: Array
    steps: Array
    keys: Array


def fill(source: Source, rows: Indices, kernel: Array) -> None:
    """`kernel[:] = K[rows][:, rows]`."""


def _sum(source: Source, rows: Indices, weights: Vector, targets: Indices, sums: Vector) -> None:
    """Add `weights @ K[rows]` to `sums`, at the `targets`."""


@inner
def _whole_span(rows: Indices, columns: Indices) -> tuple[int, int, int, int]:
    """A literal 0 has a type of its own, for which `expand` would be compiled again."""
    return np.intp(0), len(rows), np.intp(0), len(columns)  # type: ignore[return-value]


def _fill_computed(source: Any, rows: Any, kernel: Any) -> None:
    nothing = source.points.norms[:0]
    weights = Weights(nothing, source.outputs, source.starts)
    sinks = Sinks(weights, nothing.reshape(0, 0), nothing, nothing, kernel, False)
    span, points = _whole_span(rows, rows), source.points
    expand(source.pairing, source.transform, points, rows, points, rows, sinks, span, source.scratch, source.slots)


def _sum_computed(source: Any, rows: Any, weights: Any, targets: Any, sums: Any) -> None:
    nothing, terms = source.points.norms[:0], Weights(weights, source.outputs, source.starts)
    sinks = Sinks(terms, sums.reshape(1, len(sums)), nothing, nothing, source.no_matrix, False)
    span, points = _whole_span(targets, rows), source.points
    expand(source.pairing, source.transform, points, targets, points, rows, sinks, span, source.scratch, source.slots)


def _fill_tabled(source: Any, rows: Any, kernel: Any) -> None:
    zero, size, column = zeros(kernel, (0, 0)), len(rows), pointer(source.columns)
    for j in range(size):
        column[j] = source.places[rows[j]]
    for i in range(size):
        exponent, value = pointer(source.exponents[column[i]]), pointer(kernel[i])
        for j in range(size):
            value[j] = exponent[column[j]]
        for at in range(0, size, width(zero)):
            store(value, at, exp2(load(value, at, zero) * source.rate))


def _sum_tabled(source: Any, rows: Any, weights: Any, targets: Any, sums: Any) -> None:
    zero, total, rate, last = zeros(source.exponents, (0, 0)), pointer(sums), source.rate, len(rows) - 1
    for first in range(0, len(rows), 4):  # Four rows at a time: enough streams to keep memory busy.
        row0, weight0 = _line(source, rows, weights, first, last)
        row1, weight1 = _line(source, rows, weights, first + 1, last)
        row2, weight2 = _line(source, rows, weights, first + 2, last)
        row3, weight3 = _line(source, rows, weights, first + 3, last)
        for start in targets:
            for at in range(start, start + RUN, width(zero)):
                one = fma(exp2(load(row0, at, zero) * rate), weight0, exp2(load(row1, at, zero) * rate) * weight1)
                two = fma(exp2(load(row2, at, zero) * rate), weight2, exp2(load(row3, at, zero) * rate) * weight3)
                added = widened(one + two)
                store(total, at, load(total, at, added) + added)


@inner
def _line(source: Any, rows: Any, weights: Any, position: int, last: int) -> tuple[Any, float]:
    """A row of the table and its weight. Past the end, the last row again with none."""
    row = pointer(source.exponents[source.places[rows[min(position, last)]]])
    return row, weights[position] if position <= last else 0.0


overload(fill, strict=False)(lambda source, rows, kernel: _fill_tabled if _is_table(source) else _fill_computed)
overload(_sum, strict=False)(
    lambda source, rows, weights, targets, sums: _sum_tabled if _is_table(source) else _sum_computed
)


def _is_table(source: Any) -> bool:
    return source.instance_class is Tabled


@compiled
def add_to_gradient(source: Source, variables: Variables, rows: Indices, weights: Vector) -> None:
    """Add to the gradient the kernel values of `rows`, so weighted."""
    sums, gradient, place = pointer(variables.sums), pointer(variables.state), pointer(variables.places)
    for at in range(len(variables.sums)):
        sums[at] = 0.0
    _sum(source, rows, weights, variables.targets, variables.sums)
    for t in range(variables.length):
        gradient[t] += sums[place[t]]


@inner
def _padded(length: int) -> int:
    return (length + PADDING - 1) // PADDING * PADDING


@compiled
def descend(
    source: Source, variables: Variables, workspace: Workspace, norm_bounds: Vector, goal: float, rounding: float,
    steps: int, total: float, squares: float, most_steps: int,
) -> tuple[int, float, float, bool]:  # fmt: skip
    """Lower the violation to `goal`, or to the error that `rounding` has probably added.

    `steps`, and the `total` and `squares` of the moves, are carried from call to call. They are returned, with
    whether there is no more to do.
    """
    state, count, limit, work = variables.state, variables.length, len(workspace.chosen), 0
    precision = 2.0**-22 if workspace.kernel.itemsize == 4 else 2.0**-52
    while work < WORK_LIMIT and steps < most_steps:
        violation, _ = kkt_violation(state, variables.low, variables.high, variables.middle)
        stop = max(goal, rounding * sqrt(squares))
        if not violation > stop:
            return steps, total, squares, True
        size, kept = min(BLOCK, limit), list_free(state, count, workspace.chosen)
        if 4 * kept > 3 * size:
            if steps > STEPS_PER_FREE * kept and kept + BLOCK <= limit:
                size = min(_padded(kept + max(BLOCK, kept // 8)), limit)
            else:
                size, kept = limit if steps > STEPS_PER_FREE * kept else size, 0
        chosen = workspace.chosen[
            : select_violators(state, variables.low, variables.high, workspace.chosen[:size], kept, workspace.keys)
        ]
        size = _padded(len(chosen))
        block, last = (
            workspace.block[: FIELDS * size].reshape(FIELDS, size),
            workspace.last[: 2 * size].reshape(2, size),
        )
        kernel, rows = workspace.kernel[: size * size].reshape(size, size), workspace.rows[:size]
        gather(state, variables.rows, chosen, count, block, rows)
        fill(source, rows, kernel)
        stop, budget = max(0.9 * stop, GAIN * violation), min(WORK_LIMIT // size, 200 * size, most_steps - steps)
        taken, _ = smo_with_momentum(kernel, block, variables.middle, stop, budget, precision, workspace.steps, last)
        moves, size_sum, square_sum = commit(state, chosen, block, rows, norm_bounds, workspace.moved, workspace.change)
        if not moves:
            return steps, total, squares, True
        for move in range(moves):
            workspace.moved[move] = rows[workspace.moved[move]]
        add_to_gradient(source, variables, workspace.moved[:moves], workspace.change[:moves])
        steps, total, squares = steps + taken, total + size_sum, squares + square_sum
        work += size * (size + taken) + moves * count
    return steps, total, squares, False
