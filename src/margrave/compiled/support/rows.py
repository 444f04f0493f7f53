"""Single passes over rows, dense or sparse, given as the three flat arrays of CSR.

Dense rows pass None for `indices`, and Numba drops the branch that reads it.
"""

from typing import Any

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import compiled, compiled_brief, compiled_sums, inner
from margrave.compiled.support.lanes import pointer

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


@inner
def _feature(indices: Any, start: int, entry: int) -> int:
    return entry - start if indices is None else indices[entry]


@compiled
def add_moments(
    values: Array, indices: Array | None, starts: Indices, weights: Vector, origin: Vector, moments: Array
) -> None:
    """Add to the three rows of `moments` each column's Σ weight × (value − origin) ** 0, 1 and 2."""
    value, index, centre = pointer(values), pointer(indices), pointer(origin)
    moment, features = pointer(moments), len(origin)
    for row in range(len(weights)):
        start, weight = starts[row], weights[row]
        if weight > 0:
            for entry in range(start, starts[row + 1]):
                feature = _feature(index, start, entry)
                moved = value[entry] - centre[feature]
                moment[feature] += weight
                moment[features + feature] += weight * moved
                moment[2 * features + feature] += weight * moved * moved


@compiled_sums
def fill_norms(values: Array, starts: Indices, squared: bool, norms: Vector) -> None:
    """Each row's sum of squares, or of absolute values, in float64."""
    value = pointer(values)
    for row in range(len(norms)):
        total = 0.0
        for entry in range(starts[row], starts[row + 1]):
            size = abs(np.float64(value[entry]))
            total += size * (size if squared else 1.0)
        norms[row] = total


@compiled
def fill_shifted(matrix: Array, offset: Vector, scale: float, out: Array) -> None:
    """`out[:] = (matrix - offset) * scale`, rounded once."""
    value, shift, result = pointer(matrix), pointer(offset), pointer(out)
    for row in range(len(matrix)):
        start = row * len(offset)
        for feature in range(len(offset)):
            result[start + feature] = (value[start + feature] - shift[feature]) * scale


@compiled
def fill_sparse(matrix: Array, offset: Vector, values: Array, indices: Array, starts: Indices) -> int:
    """`matrix - offset` as CSR, with `starts` counting on from its first item. Returns the number of entries.

    `values` and `indices` have room for them and one more.
    """
    value, shift, kept, index = pointer(matrix), pointer(offset), pointer(values), pointer(indices)
    entry = 0
    for row in range(len(matrix)):
        for feature in range(len(offset)):
            moved = value[row * len(offset) + feature] - shift[feature]
            kept[entry], index[entry] = moved, feature
            entry += moved != 0
        starts[row + 1] = starts[0] + entry
    return entry


@inner
def _mix(bits: Any) -> Any:
    bits *= _GOLDEN
    return bits ^ (bits >> _HALF)


@inner
def _bits(number: float) -> Any:
    return np.float64(number + 0.0).view(np.uint64)  # Adding zero turns −0.0 into 0.0.


@inner
def _equal(value: Any, index: Any, starts: Any, row: int, other: int) -> bool:
    start, apart = starts[row], starts[other] - starts[row]
    if starts[other + 1] - starts[row + 1] != apart:
        return False
    for entry in range(start, starts[row + 1]):
        if value[entry] != value[entry + apart]:
            return False
        if _feature(index, start, entry) != _feature(index, start + apart, entry + apart):
            return False
    return True


@compiled
def fill_first_copies(
    values: Array, indices: Array | None, starts: Indices, tags: Vector, table: Indices, first: Indices
) -> None:
    """For each row, the first row with the same entries and tag.

    `table` is a hash table full of −1, whose length is a power of two above the number of rows.
    """
    value, index, start = pointer(values), pointer(indices), pointer(starts)
    for row in range(len(first)):
        digest = _mix(_bits(tags[row]))
        for entry in range(start[row], start[row + 1]):
            digest += _mix(_mix(_bits(value[entry])) + np.uint64(_feature(index, start[row], entry)))
        place = np.intp(_mix(digest) >> _HALF) & (len(table) - 1)
        while table[place] >= 0:
            if tags[table[place]] == tags[row] and _equal(value, index, start, row, table[place]):
                break
            place = (place + 1) & (len(table) - 1)
        else:
            table[place] = row
        first[row] = table[place]


@compiled
def add_rows(
    values: Array, indices: Array | None, starts: Indices, rows: Indices, coefficients: Vector, total: Array
) -> None:
    """`total[0] += coefficients @ matrix[rows]`, with the sums' rounding errors gathered in `total[1]`."""
    value, index, sums, compensation = pointer(values), pointer(indices), pointer(total[0]), pointer(total[1])
    for position in range(len(rows)):
        start, coefficient = starts[rows[position]], coefficients[position]
        for entry in range(start, starts[rows[position] + 1]):
            feature, term = _feature(index, start, entry), coefficient * value[entry]
            old = sums[feature]
            sums[feature] = new = old + term
            compensation[feature] += (old - (new - (new - old))) + (term - (new - old))  # Knuth's two-sum.


@compiled_sums
def add_products(
    values: Array, indices: Array | None, starts: Indices, rows: Indices, direction: Vector, out: Vector
) -> None:
    """`out += matrix[rows] @ direction`."""
    value, index, along = pointer(values), pointer(indices), pointer(direction)
    for position in range(len(rows)):
        start, total = starts[rows[position]], 0.0
        for entry in range(start, starts[rows[position] + 1]):
            total += value[entry] * along[_feature(index, start, entry)]
        out[position] += total


@compiled_brief
def fill_transposed(values: Array, indices: Array | None, starts: Indices, rows: Indices, out: Array) -> None:
    """`out[:] = matrix[rows].T`, where `out` starts at zero."""
    value, index, result = pointer(values), pointer(indices), pointer(out)
    if indices is None:  # A cache line at a time: a column's entries may all compete for one place in the cache.
        row, start = pointer(rows), pointer(starts)
        for first in range(0, len(rows), 8):
            for feature in range(len(out)):
                for position in range(first, min(first + 8, len(rows))):
                    result[feature * len(rows) + position] = value[start[row[position]] + feature]
        return
    for position in range(len(rows)):
        for entry in range(starts[rows[position]], starts[rows[position] + 1]):
            result[index[entry] * len(rows) + position] = value[entry]
