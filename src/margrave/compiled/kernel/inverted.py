"""Products of sparse rows through an inverted index, where a rare feature meets only the rows that have it.

Frequent features are held dense instead, and run at full vector width. `slots` has each one's place among them,
and −1 for a rare feature.
"""

from typing import Any, NamedTuple

import numpy as np

from margrave.arrays import Array, Indices
from margrave.compiled.jit import compiled
from margrave.compiled.support.lanes import PADDING, SPARSE_PANEL, fma, load, pointer, store, width, zeros


class Index(NamedTuple):
    """Some rows, by feature."""

    # For each `PADDING` rows, a line of their values for each frequent feature.
    frequent: Array
    # The rare features as in CSC: where each one's entries start, and the entries' rows and values.
    starts: Array
    rows: Array
    values: Array


@compiled
def fill_index(values: Array, indices: Any, starts: Indices, rows: Indices, slots: Array, index: Index) -> None:
    """Fill `index` with these `rows`. It starts at zero, and its `starts` have two more items than `slots`."""
    feature, slot, ends = pointer(indices), pointer(slots), pointer(index.starts[1:])
    for row in rows:
        for entry in range(starts[row], starts[row + 1]):
            ends[feature[entry] + 1] += slot[feature[entry]] < 0
    for at in range(len(slots)):
        ends[at + 1] += ends[at]
    for position, row in enumerate(rows):
        panel = pointer(index.frequent[position // PADDING])
        for entry in range(starts[row], starts[row + 1]):
            if slot[feature[entry]] >= 0:
                panel[slot[feature[entry]] * PADDING + position % PADDING] = values[entry]
            else:
                place = ends[feature[entry]]
                pointer(index.rows)[place], pointer(index.values)[place] = position, values[entry]
                ends[feature[entry]] = place + 1


@compiled
def fill_products(
    values: Array, indices: Any, starts: Indices, columns: Indices, slots: Array, index: Index, sums: Array
) -> None:
    """`sums[j, i]` = the product of `columns[j]` with row i of the `index`."""
    room = 1
    for column in columns:
        room += starts[column + 1] - starts[column]
    # The columns' entries in frequent features.
    places, factors, ends = np.empty(room, np.int32), np.empty(room, sums.dtype), np.zeros(len(columns) + 1, np.intp)
    zero, count = zeros(sums, SPARSE_PANEL), 0
    first, row, value = pointer(index.starts), pointer(index.rows), pointer(index.values)
    for position, column in enumerate(columns):
        line = pointer(sums[position])
        for at in range(0, len(index.frequent) * PADDING, width(zero)):
            store(line, at, zero)
        for entry in range(starts[column], starts[column + 1]):
            feature = pointer(indices)[entry]
            place, own = pointer(slots)[feature] * PADDING, pointer(values)[entry]
            pointer(places)[count], pointer(factors)[count] = place, own
            count += place >= 0
            for other in range(first[feature], first[feature + 1]):
                line[row[other]] += own * value[other]
        ends[position + 1] = count
    for at in range(0, len(index.frequent) * PADDING, width(zero)):
        panel = pointer(index.frequent[at // PADDING, at % PADDING :])
        for position in range(len(columns)):
            line, paired = pointer(sums[position]), zero
            for entry in range(ends[position], ends[position + 1]):
                paired = fma(load(panel, pointer(places)[entry], zero), pointer(factors)[entry], paired)
            store(line, at, paired + load(line, at, zero))
