"""Shapley values of an expansion whose kernel is a product of one factor for each column."""

from typing import Any

import numpy as np

from margrave.arrays import Array, Vector
from margrave.compiled.jit import compiled, inner
from margrave.compiled.support.lanes import (
    PADDING,
    absolute,
    aligned,
    exp2,
    fma,
    lane_count,
    load,
    pointer,
    store,
    total,
    width,
    zeros,
)

# The number of registers of support vectors that are handled together.
REGISTERS = (0, 0, 0, 0)


def scratch_for(count: int, columns: int) -> Vector:
    """The memory that `add_product_shapley` needs for this many rows and columns."""
    return np.empty((2 * count + 3) * columns * lane_count(np.float64, len(REGISTERS)) + PADDING)


@inner
def _fill_factors(
    row: Vector, vectors: Array, first: int, slope: float, power: int, factors: Any, at: int, zero: Any
) -> None:
    for j in range(len(row)):
        distance = absolute(load(pointer(vectors), j * vectors.shape[1] + first, zero) - row[j])
        store(factors, at + j * width(zero), exp2((distance * distance if power == 2 else distance) * slope))


@compiled
def add_product_shapley(
    rows: Array,
    background: Array,
    vectors: Array,
    coefficients: Array,
    slope: float,
    power: int,
    rule: Array,
    scratch: Vector,
    values: Array,
) -> None:
    """Add to `values[i, j, k]` column j's Shapley value in output k, for row i against each background row.

    A column's factor is 2 ** (slope |x − z| ** power), which is a for the row and b for the background row. The value
    is Owen's integral from 0 to 1 of (aⱼ − bⱼ) Π (bₖ + t (aₖ − bₖ)) over k ≠ j, and `rule` holds the quadrature's
    nodes and weights. `vectors` and `coefficients` have a column for each support vector, padded to whole lanes.
    """
    zero = zeros(values, REGISTERS)
    lanes, (count, columns) = width(zero), rows.shape
    size = columns * lanes
    memory = aligned(scratch)
    # The places in `memory` of b, a − b, the products over earlier columns, each row's a, and each row's sums.
    other, change, earlier, own, sums = 0, size, 2 * size, 3 * size, (3 + count) * size
    for first in range(0, vectors.shape[1], lanes):
        scratch[:] = 0.0
        for i in range(count):
            _fill_factors(rows[i], vectors, first, slope, power, memory, own + i * size, zero)
        for b in range(len(background)):
            _fill_factors(background[b], vectors, first, slope, power, memory, other, zero)
            for i in range(count):
                for j in range(0, size, lanes):
                    store(memory, change + j, load(memory, own + i * size + j, zero) - load(memory, other + j, zero))
                for node in range(rule.shape[1]):
                    t, product = rule[0, node], zero + rule[1, node]
                    for j in range(0, size, lanes):
                        store(memory, earlier + j, product)
                        product = product * fma(load(memory, change + j, zero), t, load(memory, other + j, zero))
                    product = zero + 1.0
                    for j in range(size - lanes, -1, -lanes):
                        step, at = load(memory, change + j, zero), sums + i * size + j
                        store(memory, at, fma(load(memory, earlier + j, zero) * product, step, load(memory, at, zero)))
                        product = product * fma(step, t, load(memory, other + j, zero))
        for k in range(len(coefficients)):
            coefficient = load(pointer(coefficients), k * vectors.shape[1] + first, zero)
            for i in range(count):
                for j in range(columns):
                    values[i, j, k] += total(load(memory, sums + i * size + j * lanes, zero) * coefficient)
