"""Kernel values and their weighted sums, in one pass that never leaves the processor's caches.

A panel of rows is laid out one row to a lane. Each column's features are then spread across the lanes and
paired with it, so dense and sparse data, and any number of outputs, run at full vector width. A row's
result does not depend on which rows share its panel, and so not on how threads divide the rows.
"""

from typing import Any, NamedTuple

from numba import types
from numba.extending import overload

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import compiled, inner
from margrave.compiled.kernel.terms import (
    EXPONENTIAL,
    Given,
    Pairing,
    SquaredDifference,
    Transform,
    add_entry,
    add_term,
    finish,
    unpacked,
)
from margrave.compiled.support.lanes import (
    PADDING,
    aligned,
    fma,
    least,
    load,
    pointer,
    stack,
    store,
    total,
    widened,
    width,
    zeros,
)

# Columns paired with a panel at once: their sums take three quarters of the registers.
STRIP = 6
# Columns whose sums become kernel values at once: they stay in the first-level cache beside the panel.
TILE = 4 * STRIP
# Features moved into a panel at a time: the lines that they fill stay in the first-level cache.
SLAB = 16
# Columns between moves of the running sums into float64. Fewer cost time, more cost float32 digits.
RUN = 4 * TILE
# Columns that meet all the rows before the next do, so that they stay in the cache.
CHUNK = 32 * RUN
# A squared distance under this share of the two squared norms has lost too many digits to be taken from them.
CANCELLATION = 2.0**-8

_INLINED: Any = {"forceinline": True, "error_model": "numpy"}


class Points(NamedTuple):
    """Rows as flat arrays, as in CSR. Dense rows have no `indices`."""

    values: Array
    indices: Array | None
    starts: Indices
    norms: Vector


class Weights(NamedTuple):
    """For each column, its coefficients and the outputs that they belong to, as in CSR."""

    values: Vector
    outputs: Indices
    starts: Indices


class Sinks(NamedTuple):
    """Where the kernel values K, of rows by columns, go. An empty array asks for nothing.

    Arrays that run along the rows are padded to whole panels, but for `row_weights`.
    """

    # row_sums += (K @ weights).T
    weights: Weights
    row_sums: Array
    # column_sums += row_weights @ K
    row_weights: Vector
    column_sums: Vector
    # matrix[:] = K if by_rows else K.T
    matrix: Array
    by_rows: bool


class _Panel(NamedTuple):
    """`filled` of the `rows` of `points`, laid out in `values`. Sparse features lie at their `slots`."""

    points: Points
    rows: Any
    filled: int
    values: Any
    slots: Any
    zero: Any
    # How far the loop has come in its span.
    rows_done: int
    columns_done: int


@inner
def _lay_out(values: Any, indices: Any, starts: Any, rows: Any, count: int, panel: Any, slots: Any, zero: Any) -> None:
    """Put each of `count` rows in a lane. Sparse rows take only the features that they use, through `slots`."""
    lanes = width(zero)
    if indices is None:
        features = starts[1]
        for first in range(0, features, SLAB):
            last = min(first + SLAB, features)
            for lane in range(lanes):
                start = starts[rows[min(lane, count - 1)]]
                for feature in range(first, last):
                    panel[feature * lanes + lane] = values[start + feature]
    else:
        store(panel, 0, zero)  # Slot 0 stands for every feature that the rows lack.
        used = 0
        for lane in range(count):
            for entry in range(starts[rows[lane]], starts[rows[lane] + 1]):
                feature = indices[entry]
                if slots[feature] == 0:
                    used += lanes
                    slots[feature] = used
                    store(panel, used, zero)
                panel[slots[feature] + lane] = values[entry]


@inner
def _free_slots(indices: Any, starts: Any, rows: Any, count: int, slots: Any) -> None:
    if indices is not None:
        for lane in range(count):
            for entry in range(starts[rows[lane]], starts[rows[lane] + 1]):
                slots[indices[entry]] = 0


def _pair(pairing: Pairing, panel: Any, right: Points, columns: Any, count: int, tile: Any, row_norms: Any) -> None:
    """Fill `tile` with the sums over features between the panel's rows and the first `count` of the `columns`."""


def _pair_dense(pairing: Any, panel: Any, right: Any, columns: Any, count: Any, tile: Any, row_norms: Any) -> None:
    values, starts, lanes, last = pointer(right.values), pointer(right.starts), width(row_norms), count - 1
    for at in range(0, count, STRIP):
        at0, at1 = starts[columns[at]], starts[columns[min(at + 1, last)]]
        at2, at3 = starts[columns[min(at + 2, last)]], starts[columns[min(at + 3, last)]]
        at4, at5 = starts[columns[min(at + 4, last)]], starts[columns[min(at + 5, last)]]
        sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = panel.zero
        for feature in range(starts[1]):
            laid = load(panel.values, feature * lanes, row_norms)
            sum0 = add_term(pairing, sum0, values[at0 + feature], laid)
            sum1 = add_term(pairing, sum1, values[at1 + feature], laid)
            sum2 = add_term(pairing, sum2, values[at2 + feature], laid)
            sum3 = add_term(pairing, sum3, values[at3 + feature], laid)
            sum4 = add_term(pairing, sum4, values[at4 + feature], laid)
            sum5 = add_term(pairing, sum5, values[at5 + feature], laid)
        place = at * lanes
        store(tile, place, unpacked(pairing, sum0))
        store(tile, place + lanes, unpacked(pairing, sum1))
        store(tile, place + 2 * lanes, unpacked(pairing, sum2))
        store(tile, place + 3 * lanes, unpacked(pairing, sum3))
        store(tile, place + 4 * lanes, unpacked(pairing, sum4))
        store(tile, place + 5 * lanes, unpacked(pairing, sum5))


def _pair_sparse(pairing: Any, panel: Any, right: Any, columns: Any, count: Any, tile: Any, row_norms: Any) -> None:
    values, indices, starts = pointer(right.values), pointer(right.indices), pointer(right.starts)
    for offset in range(count):
        column, paired = columns[offset], panel.zero
        for entry in range(starts[column], starts[column + 1]):
            laid = load(panel.values, panel.slots[indices[entry]], paired)
            paired = add_entry(pairing, paired, values[entry], laid)
        store(tile, offset * width(paired), paired)
        _complete(pairing, panel, right, column, tile, offset * width(paired), row_norms)


def _pair_given(pairing: Any, panel: Any, right: Any, columns: Any, count: Any, tile: Any, row_norms: Any) -> None:
    for offset in range(count):
        line = pointer(pairing.sums[panel.columns_done + offset])
        store(tile, offset * width(row_norms), load(line, panel.rows_done, row_norms))


@overload(_pair, strict=False, jit_options=_INLINED)
def _(pairing: Any, panel: Any, right: Any, columns: Any, count: Any, tile: Any, row_norms: Any) -> Any:
    if pairing.instance_class is Given:
        return _pair_given
    return _pair_dense if right.types[1] == types.none else _pair_sparse


@inner
def _squared_distance(panel: Any, lane: int, right: Points, column: int) -> float:
    """‖x − z‖² of two sparse rows, by differences. The first lies in `lane` of the panel, which ends unchanged."""
    total, values, indices = 0.0, pointer(right.values), pointer(right.indices)
    for entry in range(right.starts[column], right.starts[column + 1]):
        place = panel.slots[indices[entry]] + lane
        total += (values[entry] - panel.values[place]) ** 2
        panel.values[place] = 0.0
    left, row = panel.points, panel.rows[lane]
    values, indices = pointer(left.values), pointer(left.indices)
    for entry in range(left.starts[row], left.starts[row + 1]):
        place = panel.slots[indices[entry]] + lane
        total += values[entry] ** 2 if panel.values[place] != 0 else 0.0
        panel.values[place] = values[entry]
    return total


def _complete(pairing: Pairing, panel: Any, right: Points, column: int, tile: Any, place: int, row_norms: Any) -> None:
    """Turn the sparse products at `place` into distances, if those are what `finish` takes."""


def _distances(pairing: Any, panel: Any, right: Any, column: Any, tile: Any, place: Any, row_norms: Any) -> None:
    """The few that cancel, between nearly equal rows, are computed again, since a root would magnify their error."""
    both = row_norms + pointer(right.norms)[column]
    squares = fma(load(tile, place, both), -2.0, both)
    excess = fma(both, -CANCELLATION, squares)
    store(tile, place, squares)
    if least(excess) < 0:
        spare = stack(both)
        store(spare, 0, excess)
        for lane in range(panel.filled):
            if spare[lane] < 0:
                tile[place + lane] = _squared_distance(panel, lane, right, column)


@overload(_complete, strict=False, jit_options=_INLINED)
def _(pairing: Any, panel: Any, right: Any, column: Any, tile: Any, place: Any, row_norms: Any) -> Any:
    return _distances if pairing.instance_class is SquaredDifference else _complete


@inner
def _link(kind: int, transform: Transform, parts: Any) -> None:
    """Turn a tile's sums into kernel values, and add them, weighted, to the first of the running sums."""
    tile, count, row_terms, column_terms, weight, first, sums = parts
    added = load(sums, 0, row_terms)
    for offset in range(count):
        place = offset * width(added)
        value = finish(kind, transform, load(tile, place, added), row_terms, column_terms[first + offset])
        store(tile, place, value)
        added = fma(value, weight[first + offset], added)
    store(sums, 0, added)


@inner
def _keep(sinks: Sinks, tile: Any, at: int, filled: int, first: int, count: int, zero: Any) -> None:
    """Copy a tile's values to the matrix."""
    matrix, stride, lanes = pointer(sinks.matrix), sinks.matrix.shape[1], width(zero)
    if sinks.by_rows:
        for lane in range(filled):
            for offset in range(count):
                matrix[(at + lane) * stride + first + offset] = tile[offset * lanes + lane]
    else:
        for offset in range(count):
            store(matrix, (first + offset) * stride + at, load(tile, offset * lanes, zero))


@inner
def _flush(sums: Any, outputs: int, row_sums: Any, stride: int, at: int, zero: Any) -> None:
    """Move the running sums into their float64 totals."""
    for target in range(outputs):
        run, place = widened(load(sums, target * width(zero), zero)), target * stride + at
        store(row_sums, place, load(row_sums, place, run) + run)
        store(sums, target * width(zero), zero)


@compiled
def expand(
    pairing: Pairing, transform: Transform, left: Points, rows: Indices, right: Points, columns: Indices,
    sinks: Sinks, span: tuple[int, int, int, int], scratch: Array, slots: Array,
) -> None:  # fmt: skip
    """Give `sinks` the kernel values of `rows[span[0] : span[1]]` with `columns[span[2] : span[3]]`.

    `scratch` has `scratch_size` numbers; `slots` is zero, and is left so.
    """
    zero = zeros(scratch, pairing.registers)
    lanes, outputs, (top, bottom, start, stop) = width(zero), len(sinks.row_sums), span
    column_terms, only_weight, tile = aligned(scratch), aligned(scratch[CHUNK:]), aligned(scratch[2 * CHUNK :])
    sums = aligned(scratch[2 * CHUNK + TILE * lanes :])
    panel = aligned(scratch[2 * CHUNK + (TILE + max(outputs, 1)) * lanes :])
    slot, column, starts = pointer(slots), pointer(columns), pointer(left.starts)
    weight, output, spans = pointer(sinks.weights.values), pointer(sinks.weights.outputs), pointer(sinks.weights.starts)
    totals, run = len(sinks.column_sums) > 0, RUN * (1 + outputs // 32)
    # Most of a fit is one weighted sum, which is added up as its values are made.
    plain = outputs == 1 and spans[stop] - spans[start] == stop - start
    for target in range(max(outputs, 1)):
        store(sums, target * lanes, zero)
    for begin in range(start, stop, CHUNK):
        end = min(begin + CHUNK, stop)
        for position in range(begin, end):
            column_terms[position - begin] = transform.column_factor * pointer(right.norms)[column[position]]
            only_weight[position - begin] = weight[spans[position]] if plain else 0.0
        for at in range(top, bottom, lanes):
            row, filled = pointer(rows[at:]), min(lanes, bottom - at)
            _lay_out(pointer(left.values), pointer(left.indices), starts, row, filled, panel, slot, zero)
            for lane in range(lanes):
                tile[lane] = transform.row_factor * pointer(left.norms)[row[min(lane, filled - 1)]]
                tile[lanes + lane] = pointer(sinks.row_weights)[at + lane] if totals and lane < filled else 0.0
            row_terms, row_weights, due = load(tile, 0, zero), load(tile, lanes, zero), begin + run
            for first in range(begin, end, TILE):
                count = min(TILE, end - first)
                laid = _Panel(left, row, filled, panel, slot, zero, at - top, first - start)
                _pair(pairing, laid, right, pointer(columns[first:]), count, tile, row_terms)
                parts = tile, count, row_terms, column_terms, only_weight, first - begin, sums
                if transform.kind == EXPONENTIAL:
                    _link(EXPONENTIAL, transform, parts)
                else:
                    _link(transform.kind, transform, parts)
                if len(sinks.matrix):
                    _keep(sinks, tile, at, filled, first, count, zero)
                if totals:
                    for offset in range(count):
                        added = total(load(tile, offset * lanes, zero) * row_weights)
                        pointer(sinks.column_sums)[first + offset] += added
                if outputs and not plain:
                    for offset in range(count):
                        value = load(tile, offset * lanes, zero)
                        for entry in range(spans[first + offset], spans[first + offset + 1]):
                            place = output[entry] * lanes
                            store(sums, place, fma(value, weight[entry], load(sums, place, zero)))
                if first + count == min(due, end):
                    due += run
                    _flush(sums, outputs, pointer(sinks.row_sums), sinks.row_sums.shape[1], at, zero)
            _free_slots(pointer(left.indices), starts, row, filled, slot)


def scratch_size(features: int, outputs: int, lanes: int) -> int:
    """The `scratch` of `expand`: two numbers for each column of a chunk, a tile, the running sums and the panel."""
    return 2 * CHUNK + (TILE + max(outputs, 1) + features) * lanes + PADDING
