"""Operations on one row, as in `row_access`, for a block of problems that have a vector lane each.

Their weights are interleaved, so that those of a column share a cache line. Dense rows take a block of one problem.

A column's learning rate is 1 / (penalty + damping × its scale). A block of one reads it from `rates`. For a larger
block those would crowd the weights out of the cache, so `rates` holds only the intercept's. `scaled_squares` computes
the others, and leaves rate × entry at the start of `rates` for `add_rated`.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from margrave.compiled.jit import inner
from margrave.compiled.support.lanes import intrinsic, load, pointer, store, total, width
from margrave.compiled.support.row_access import dot_row, either, row_square


@intrinsic
def any_lane(typing: Any, lanes: Any) -> Any:
    """Whether any lane is not zero."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = ir.IntType(lanes.count)
        flags = builder.fcmp_unordered("!=", values[0], values[0].type(None))
        return builder.icmp_unsigned("!=", builder.bitcast(flags, bits), bits(0))

    return types.boolean(lanes), generate


def _over_entries(step: Any) -> Any:
    """A function that sums `step(entry, column, value, given)` over a sparse row, starting from `first`.

    Four sums run side by side, as each addition waits for the last. The row's end is made up to four with zeros,
    which is quicker than a wrong guess at a branch.
    """
    step = inner(step)

    @inner
    def summed(rows: Any, i: int, given: Any, first: Any) -> Any:
        data, indices = pointer(rows[1]), pointer(rows[2])
        start, stop = np.intp(pointer(rows[3])[i]), np.intp(pointer(rows[3])[i + 1])

        def term(entry: Any) -> Any:
            return step(entry - start, np.intp(indices[entry]), np.float64(data[entry]), given)

        def padded(entry: Any) -> Any:
            inside = min(entry, stop - 1)
            return step(entry - start, np.intp(indices[inside]), np.float64(data[inside]) * (entry < stop), given)

        zero = first * 0.0
        a, b, c, d, at = first, zero, zero, zero, start
        while at + 4 < stop:
            a, b, c, d = a + term(at), b + term(at + 1), c + term(at + 2), d + term(at + 3)
            at += 4
        if at < stop:
            a, b, c, d = a + term(at), b + padded(at + 1), c + padded(at + 2), d + padded(at + 3)
        return a + b + (c + d)

    return summed


@_over_entries
def _products(entry: int, column: int, value: float, given: Any) -> Any:
    weights, like = given
    return load(weights, column * width(like), like) * value


@_over_entries
def _rated_squares(entry: int, column: int, value: float, given: Any) -> Any:
    rates, penalty, damping, scales = given
    if width(damping) == 1:
        return load(rates, column, damping) * value * value
    rated = value / (penalty + damping * scales[column])
    store(rates, entry * width(rated), rated)
    return rated * value


@_over_entries
def _add(entry: int, column: int, value: float, given: Any) -> Any:
    slope, rates, weights = given
    size = width(slope)
    rated = load(rates, column, slope) * value if size == 1 else load(rates, entry * size, slope)
    store(weights, column * size, load(weights, column * size, slope) + slope * rated)
    return 0.0


@inner
def _last(vectors: Any, like: Any) -> Any:
    return load(pointer(vectors), len(vectors) - width(like), like)


def _dense_dots(rows: Any, i: int, weights: Any, zero: Any) -> Any:
    return zero + dot_row(rows, i, weights)


def _sparse_dots(rows: Any, i: int, weights: Any, zero: Any) -> Any:
    return _products(rows, i, (pointer(weights), zero), _last(weights, zero) * rows[0])


def _dense_scaled_squares(rows: Any, i: int, rates: Any, penalty: float, damping: Any, scales: Any) -> Any:
    return _last(rates, damping) * rows[0] ** 2 + row_square(rows, i, rates)


def _sparse_scaled_squares(rows: Any, i: int, rates: Any, penalty: float, damping: Any, scales: Any) -> Any:
    given = pointer(rates), penalty, damping, pointer(scales)
    return _rated_squares(rows, i, given, _last(rates, damping) * rows[0] ** 2)


def _dense_add_rated(rows: Any, i: int, slope: Any, rates: Any, weights: Any) -> None:
    (constant, matrix, centre), scale = rows, total(slope)
    for j in range(len(centre)):
        weights[j] += scale * rates[j] * (matrix[np.uintp(i), j] - centre[j])
    weights[-1] += scale * rates[-1] * constant


def _sparse_add_rated(rows: Any, i: int, slope: Any, rates: Any, weights: Any) -> None:
    _add(rows, i, (slope, pointer(rates), pointer(weights)), 0.0)
    moved = _last(weights, slope) + slope * _last(rates, slope) * rows[0]
    store(pointer(weights), len(weights) - width(slope), moved)


dots = either(_dense_dots, _sparse_dots)  # row · weights
scaled_squares = either(_dense_scaled_squares, _sparse_scaled_squares)  # Σ rates × row²
add_rated = either(_dense_add_rated, _sparse_add_rated)  # weights += slope × rates × row
