"""A few weighted sums that tell one matrix from another. `models.fingerprint` explains them."""

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import compiled, inner
from margrave.compiled.support.lanes import pointer

SUMS = 16


@inner
def _factor(position: int) -> float:
    """From 1 to 2, with no pattern. Saved models depend on these values."""
    bits = np.uint64(position + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return 1.0 + np.int32(bits >> np.uint64(40)) * 2.0**-24


@compiled
def add_sums(values: Array, indices: Array | None, starts: Indices, first: int, columns: Vector, sums: Vector) -> None:
    """Add each entry, times its row's and its column's factor, to the sum that its column falls in.

    The rows count from `first`. `columns` is zero, and has room for a dense row; sparse rows can do without.
    """
    value, index, column = pointer(values), pointer(indices), pointer(columns)
    for row in range(len(starts) - 1):
        start, factor = starts[row], _factor(first + row)
        for entry in range(start, starts[row + 1]):
            if indices is None:
                column[entry - start] += factor * value[entry]
            elif len(columns):
                column[index[entry]] += factor * value[entry]
            else:
                sums[index[entry] & (SUMS - 1)] += factor * _factor(index[entry]) * value[entry]
    for feature in range(len(columns)):
        sums[feature & (SUMS - 1)] += _factor(feature) * column[feature]
