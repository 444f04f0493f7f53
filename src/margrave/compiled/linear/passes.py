"""Passes over chosen rows of a matrix. `row_access` describes `rows`."""

from typing import Any

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import compiled_sums
from margrave.compiled.support.row_access import add_row, add_squares, dot_row, fetch_row, row_square

AHEAD = 4  # How many rows ahead a scattered pass starts loading.


@compiled_sums
def matvec(rows: Any, weights: Vector, out: Vector, start: int, stop: int) -> None:
    """`out[start:stop] = X[start:stop] @ weights`."""
    for i in range(start, stop):
        out[i] = dot_row(rows, i, weights)


@compiled_sums
def row_squares(rows: Any, out: Vector, start: int, stop: int) -> None:
    """The squared length of each row from `start` to `stop`, without the constant."""
    for i in range(start, stop):
        out[i] = row_square(rows, i, None)


@compiled_sums
def rmatvec(rows: Any, chosen: Indices, scales: Vector, out: Vector) -> None:
    """`out += scales @ X[chosen]`."""
    for k in range(len(chosen)):
        fetch_row(rows, chosen[min(k + AHEAD, len(chosen) - 1)])
        add_row(rows, chosen[k], scales[k], out)


@compiled_sums
def gram_diagonal(rows: Any, chosen: Indices, scales: Vector, out: Vector) -> None:
    """`out += scales @ X[chosen] ** 2`."""
    for k in range(len(chosen)):
        add_squares(rows, chosen[k], scales[k], out)


@compiled_sums
def gram_matvec(rows: Any, chosen: Indices, scales: Vector, out: Vector, vector: Vector) -> None:
    """`out += (scales * (X[chosen] @ vector)) @ X[chosen]`, reading each row once."""
    for k in range(len(chosen)):
        fetch_row(rows, chosen[min(k + AHEAD, len(chosen) - 1)])
        add_row(rows, chosen[k], scales[k] * dot_row(rows, chosen[k], vector), out)


@compiled_sums
def gather(rows: Any, chosen: Indices, scales: Vector, out: Array) -> None:
    """`out += scales[:, None] * X[chosen]`."""
    for k in range(len(chosen)):
        fetch_row(rows, chosen[min(k + AHEAD, len(chosen) - 1)])
        add_row(rows, chosen[k], scales[k], out[k])


@compiled_sums
def sparse_gram(rows: Any, chosen: Indices, scales: Vector, out: Array) -> None:
    """Add the lower triangle of `X[chosen].T @ diag(scales) @ X[chosen]` to `out`. Indices are sorted."""
    constant, data, indices, indptr = rows
    last = len(out) - 1
    for k in range(len(chosen)):
        start, stop = indptr[chosen[k]], indptr[chosen[k] + 1]
        for entry in range(start, stop):
            column, scaled = indices[entry], scales[k] * data[entry]
            for earlier in range(start, entry):
                out[column, indices[earlier]] += scaled * data[earlier]
            out[column, column] += scaled * data[entry]
            out[last, column] += scaled * constant
        out[last, last] += scales[k] * constant**2
