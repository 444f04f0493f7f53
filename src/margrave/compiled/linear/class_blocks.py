"""Coordinate descent on many one-vs-rest problems at once, in float32, with a class in each vector lane.

`rows` are sparse, as in `row_access`. `weights` has `LANES` numbers for each column, and is aligned.
The weights of a column fill one cache line, and one reading of a row serves all the classes.
"""

from typing import Any

import numpy as np

from margrave.arrays import Array, Indices
from margrave.compiled.jit import compiled, inner
from margrave.compiled.support.lanes import (
    REGISTER_BYTES,
    absolute,
    fma,
    greatest,
    if_less,
    load,
    maximum,
    pointer,
    store,
    zeros,
)
from margrave.compiled.support.row_access import fetch_row, prefetch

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
    rows: Any, squares: Array, costs: Array, order: Indices, state: tuple[Array, Array, Array], constant: float,
    sums: Array,
) -> None:  # fmt: skip
    """Optimise each row of `order` under the squared hinge. `costs` has a lane for each class, signed by the label.

    `state` is β with a row of lanes for each row, the weights, and the intercepts, which are the weights of a column of
    √`constant`. The three rows of `sums` gain Σ cost × violation², which is about the duality gap, Σ |β| and Σ β.
    """
    (_, data, indices, indptr), (beta, weights, intercepts) = rows, state
    table, zero = pointer(weights), zeros(pointer(beta), _REGISTERS)
    intercept, gap, size, total = load(pointer(intercepts), 0, zero), zero, zero, zero
    for k, i in enumerate(order):
        soon = order[min(k + 2, len(order) - 1)]
        fetch_row(rows, soon)
        prefetch(indptr, order[min(k + 6, len(order) - 1)])
        prefetch(beta, soon * LANES)
        prefetch(costs, soon * LANES)
        old, bounds = load(pointer(beta), i * LANES, zero), load(pointer(costs), i * LANES, zero)
        signs, twice, curvature = if_less(bounds, 0, zero - 1, zero + 1), 2 * absolute(bounds), squares[i] + constant
        damping = 1 / fma(twice, curvature, 1)
        residuals = signs - intercept - _products(data, indices, indptr[i], indptr[i + 1], table)
        new = signs * maximum(signs * (old + (twice * residuals - old) * damping), 0)
        step, size, total = new - old, size + absolute(new), total + new
        if greatest(absolute(step)) > 0:
            store(pointer(beta), i * LANES, new)
            intercept, violation = fma(step, constant, intercept), step / damping
            gap = fma(violation, violation / maximum(2 * twice, 1e-30), gap)
            for entry in range(np.uintp(indptr[i]), np.uintp(indptr[i + 1])):
                at = np.intp(indices[entry]) * LANES
                store(table, at, fma(step, data[entry], load(table, at, zero)))
    store(pointer(intercepts), 0, intercept)
    for row, gained in enumerate((gap, size, total)):
        store(pointer(sums), row * LANES, load(pointer(sums), row * LANES, zero) + gained)


@compiled
def extrapolate(now: Array, previous: Array, momentum: float) -> None:
    """The momentum step from `previous` through `now`. `previous` takes the old value of `now`."""
    for k in range(len(now)):
        now[k], previous[k] = now[k] + np.float32(momentum) * (now[k] - previous[k]), now[k]


@compiled
def products(rows: Any, weights: Array) -> Array:
    """Each row's product with the weights of each lane."""
    _, data, indices, indptr = rows
    out = np.empty((len(indptr) - 1, LANES), np.float32)
    for i in range(len(out)):
        store(pointer(out), i * LANES, _products(data, indices, indptr[i], indptr[i + 1], pointer(weights)))
    return out
