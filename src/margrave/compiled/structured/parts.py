"""Joint features as sums of parts, which is what keeps a structured model's memory that of its rows.

`rows` is `(starts, columns, values, stride)`: a CSR matrix, with no values if they are all one, and the number of
weights that each column has. Part `row × stride + k` is that row, placed on the k-th weight of each of its columns.
A negative part is a single weight, counted from the end.

`planes` is `(starts, parts, amounts, losses)`. Each plane is the joint feature of a true output less that of a
competing output, with that output's loss. A part may come more than once.
"""

from typing import Any

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import compiled, inner
from margrave.compiled.support.lanes import fma, load, pointer, store, width, zeros
from margrave.compiled.support.row_access import prefetch


@inner
def unpack(rows: Any, weights: Vector) -> Any:
    """Rows and weights as bare pointers, which cost nothing to pass around."""
    starts, columns, values, stride = rows
    return pointer(starts), pointer(columns), pointer(values), len(values) > 0, stride, pointer(weights), len(weights)


@inner
def dot_part(view: Any, part: int) -> float:
    starts, columns, values, valued, stride, weights, size = view
    if part < 0:
        return weights[size + part]
    row = part // stride
    k, total = part - row * stride, 0.0
    for at in range(starts[row], starts[row + 1]):
        total += weights[columns[at] * stride + k] * (values[at] if valued else 1.0)
    return total


@inner
def add_part(view: Any, part: int, amount: float) -> None:
    starts, columns, values, valued, stride, weights, size = view
    if part < 0:
        weights[size + part] += amount
        return
    row = part // stride
    k = part - row * stride
    for at in range(starts[row], starts[row + 1]):
        weights[columns[at] * stride + k] += amount * (values[at] if valued else 1.0)


@inner
def fetch_row(view: Any, row: int) -> None:
    """Start loading the weights that `score_row` will need."""
    starts, columns, _, _, stride, weights, _ = view
    for at in range(starts[row], starts[row + 1]):
        first = columns[at] * stride
        prefetch(weights, first)
        prefetch(weights, first + stride // 3)
        prefetch(weights, first + stride - 1 - stride // 3)
        prefetch(weights, first + stride - 1)


@inner
def _score_lanes(view: Any, row: int, k: int, total: Any, out: Any, first: int) -> int:
    """Score as many parts from the k-th on as `total` has lanes, and return the next."""
    starts, columns, values, valued, stride, weights, size = view
    for at in range(starts[row], starts[row + 1]):
        place = columns[at] * stride + k
        if place + width(total) > size:  # A whole vector would reach past the last weight.
            for label in range(k, stride):
                out[first + label] = dot_part(view, row * stride + label)
            return stride
        total = fma(load(weights, place, total), values[at] if valued else 1.0, total)
    store(out, first + k, total)
    return k + width(total)


@inner
def score_row(view: Any, row: int, out: Any, first: int) -> None:
    """Write the scores of a row's parts from `out[first]` on, and perhaps one vector of undefined values after them."""
    stride, k, one, three = view[4], 0, zeros(out, (0,)), zeros(out, (0, 0, 0))
    while stride - k > 2 * width(one):
        k = _score_lanes(view, row, k, three, out, first)
    while k < stride:
        k = _score_lanes(view, row, k, one, out, first)


@inner
def put(parts: Indices, amounts: Vector, at: int, part: int, amount: float) -> int:
    """Add a term to a plane, and return where the next goes."""
    parts[at], amounts[at] = part, amount
    return at + 1


@inner
def blank_planes(starts: Indices, batch: Indices, each: int, extra: int) -> Any:
    """Room for planes with `each` terms for every position of the examples, and `extra` for every example."""
    room = 0
    for i in batch:
        room += each * (starts[i + 1] - starts[i]) + extra
    return np.zeros(len(batch) + 1, np.intp), np.empty(room, np.intp), np.empty(room), np.zeros(len(batch))


@compiled
def violations(rows: Any, planes: Any, weights: Vector) -> Vector:
    """By how much each competing output's score plus loss exceeds the truth's score."""
    starts, parts, amounts, losses = planes
    view, out = unpack(rows, weights), np.empty(len(losses))
    for plane in range(len(losses)):
        out[plane] = losses[plane]
        for at in range(starts[plane], starts[plane + 1]):
            out[plane] -= amounts[at] * dot_part(view, parts[at])
    return out


@compiled
def dense_planes(rows: Any, planes: Any, size: int) -> Array:
    """The planes as the rows of a dense matrix with a column for each weight."""
    starts, parts, amounts, losses = planes
    out = np.zeros((len(losses), size))
    for plane in range(len(losses)):
        view = unpack(rows, out[plane])
        for at in range(starts[plane], starts[plane + 1]):
            add_part(view, parts[at], amounts[at])
    return out
