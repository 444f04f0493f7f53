"""Coordinate descent on many one-vs-rest problems at once, in float32, with a class in each vector lane.

`rows` are sparse, as in `row_access`. `weights` has `LANES` numbers for each column, from its first aligned element on.
A column's weights so fill one cache line, and one reading of a row serves all the classes.
"""

from typing import Any

import numpy as np

from margrave.arrays import Array, Indices
from margrave.compiled.jit import compiled, inner
from margrave.compiled.lanes import (
    REGISTER_BYTES,
    absolute,
    aligned,
    fma,
    greatest,
    if_less,
    load,
    maximum,
    pointer,
    positions,
    store,
    zeros,
)
from margrave.compiled.row_access import fetch_row, prefetch

LANES = 16
_REGISTERS = (0,) * (4 * LANES // REGISTER_BYTES)


@inner
def _products(data: Array, indices: Array, start: int, stop: int, weights: Any) -> Any:
    total = zeros(weights, _REGISTERS)
    for entry in range(np.uintp(start), np.uintp(stop)):
        total = fma(load(weights, np.intp(indices[entry]) * LANES, total), data[entry], total)
    return total


@compiled
def sweep(
    rows: Any,
    labels: Indices,
    squares: Array,
    costs: Array,
    order: Indices,
    state: tuple[Array, Array, Array],
    constant: float,
    heat: Array,
) -> None:
    """Optimise each row of `order` under the squared hinge. A row is positive in the lane that its label names.

    `state` is β with a row of lanes for each row, the weights, and the intercepts, which are the weights of a column
    of √`constant`. `heat` gains each lane's sum of cost × violation², which is about its duality gap.
    """
    (_, data, indices, indptr), (beta, weights, intercepts) = rows, state
    table, zero = aligned(weights), zeros(pointer(beta), _REGISTERS)
    intercept, gap = load(pointer(intercepts), 0, zero), load(pointer(heat), 0, zero)
    for k, i in enumerate(order):
        fetch_row(rows, order[min(k + 2, len(order) - 1)])
        prefetch(indptr, order[min(k + 6, len(order) - 1)])
        prefetch(beta, order[min(k + 2, len(order) - 1)] * LANES)
        signs = if_less(absolute(positions(zero) - labels[i]), 0.5, zero + 1, zero - 1)
        old, slack = load(pointer(beta), i * LANES, zero), 0.5 / costs[i]
        residuals = signs - intercept - _products(data, indices, indptr[i], indptr[i + 1], table) - old * slack
        curvature = squares[i] + constant + slack
        new = signs * maximum(signs * (old + residuals / curvature), 0)
        step = new - old
        if greatest(absolute(step)) > 0:
            store(pointer(beta), i * LANES, new)
            intercept, gap = fma(step, constant, intercept), fma(step * step, costs[i] * curvature**2, gap)
            for entry in range(np.uintp(indptr[i]), np.uintp(indptr[i + 1])):
                at = np.intp(indices[entry]) * LANES
                store(table, at, fma(step, data[entry], load(table, at, zero)))
    store(pointer(intercepts), 0, intercept)
    store(pointer(heat), 0, gap)


@compiled
def products(rows: Any, weights: Array) -> Array:
    """Each row's product with the weights of each lane."""
    _, data, indices, indptr = rows
    out = np.empty((len(indptr) - 1, LANES), np.float32)
    for i in range(len(out)):
        store(pointer(out), i * LANES, _products(data, indices, indptr[i], indptr[i + 1], aligned(weights)))
    return out
