"""One row of a dense or a sparse matrix, so that each loop of the linear solvers is written once.

`rows` is `(constant, matrix, centre)` or `(constant, data, indices, indptr)`, with unsigned indices. A row is
its entries, less the centre if dense, and then the constant: vectors are one longer than the matrix is wide.
The functions here exist only in compiled code.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import overload

from margrave.compiled.support.lanes import intrinsic

_OPTIONS: Any = {"fastmath": {"reassoc", "contract", "nsz"}, "forceinline": True, "_nrt": False}
_LINE = 64  # Bytes in a cache line.
_LINES_AHEAD = 8  # The lines of a row to prefetch. The processor follows a longer one by itself.


def either(dense: Callable[..., Any], sparse: Callable[..., Any]) -> Any:
    """A function that compiles to `dense` or to `sparse`, as its first argument says."""

    def chosen(*arguments: Any) -> Any:
        raise TypeError("This function can be called only from compiled code.")

    overload(chosen, jit_options=_OPTIONS, strict=False)(lambda *arguments: dense if len(arguments[0]) == 3 else sparse)
    return chosen


@intrinsic
def prefetch(typing: Any, array: Any, position: Any) -> Any:
    """Start loading the element at this flat position. A position outside the array does no harm."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bare = isinstance(array, types.CPointer)
        first = values[0] if bare else context.make_array(array)(context, builder, values[0]).data
        address = builder.gep(first, [values[1]])
        word, byte = ir.IntType(32), ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [byte, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [byte], kind)
        builder.call(function, [builder.bitcast(address, byte), word(0), word(3), word(1)])
        return context.get_dummy_value()

    return types.none(array, types.intp), generate


def _dense_dot(rows: Any, i: int, vector: Any) -> float:
    constant, matrix, centre = rows
    total = 0.0
    for j in range(len(centre)):
        total += (matrix[np.uintp(i), j] - centre[j]) * vector[j]
    return total + constant * vector[-1]


def _sparse_dot(rows: Any, i: int, vector: Any) -> float:
    constant, data, indices, indptr = rows
    # Four sums run side by side, since on a short row each addition would wait for the last.
    entry, stop, one, two, three = np.uintp(indptr[i]), np.uintp(indptr[i + 1]), np.uintp(1), np.uintp(2), np.uintp(3)
    a, b, c, d = constant * vector[-1], 0.0, 0.0, 0.0
    while entry + three < stop:
        a += data[entry] * vector[indices[entry]]
        b += data[entry + one] * vector[indices[entry + one]]
        c += data[entry + two] * vector[indices[entry + two]]
        d += data[entry + three] * vector[indices[entry + three]]
        entry += two + two
    while entry < stop:
        a += data[entry] * vector[indices[entry]]
        entry += one
    return (a + b) + (c + d)


def _dense_add(rows: Any, i: int, scale: float, vector: Any) -> None:
    constant, matrix, centre = rows
    for j in range(len(centre)):
        vector[j] += scale * (matrix[np.uintp(i), j] - centre[j])
    vector[-1] += scale * constant


def _sparse_add(rows: Any, i: int, scale: float, vector: Any) -> None:
    constant, data, indices, indptr = rows
    for entry in range(indptr[i], indptr[i + 1]):
        vector[indices[entry]] += scale * data[entry]
    vector[-1] += scale * constant


def _dense_add_squares(rows: Any, i: int, scale: float, vector: Any) -> None:
    constant, matrix, centre = rows
    for j in range(len(centre)):
        vector[j] += scale * (matrix[np.uintp(i), j] - centre[j]) ** 2
    vector[-1] += scale * constant**2


def _sparse_add_squares(rows: Any, i: int, scale: float, vector: Any) -> None:
    constant, data, indices, indptr = rows
    for entry in range(indptr[i], indptr[i + 1]):
        vector[indices[entry]] += scale * np.float64(data[entry]) ** 2
    vector[-1] += scale * constant**2


def _dense_square(rows: Any, i: int, rates: Any) -> float:
    _, matrix, centre = rows
    total = 0.0
    for j in range(len(centre)):
        total += (matrix[np.uintp(i), j] - centre[j]) ** 2 * (1.0 if rates is None else rates[j])
    return total


def _sparse_square(rows: Any, i: int, rates: Any) -> float:
    _, data, indices, indptr = rows
    total = 0.0
    for entry in range(indptr[i], indptr[i + 1]):
        total += np.float64(data[entry]) ** 2 * (1.0 if rates is None else rates[indices[entry]])
    return total


def _dense_fetch(rows: Any, i: int) -> None:
    matrix = rows[1]
    width = matrix.shape[1]
    for line in range(min(width * matrix.itemsize // _LINE + 2, _LINES_AHEAD)):
        prefetch(matrix, i * width + line * (_LINE // matrix.itemsize))


def _sparse_fetch(rows: Any, i: int) -> None:
    _, data, indices, indptr = rows
    start: Any = np.intp(indptr[i])
    for line in range(min((np.intp(indptr[i + 1]) - start) // 8 + 1, 2 * _LINES_AHEAD)):
        prefetch(data, start + 8 * line)
        prefetch(indices, start + 8 * line)


dot_row = either(_dense_dot, _sparse_dot)  # row · vector
add_row = either(_dense_add, _sparse_add)  # vector += scale × row
add_squares = either(_dense_add_squares, _sparse_add_squares)  # vector += scale × row²
row_square = either(_dense_square, _sparse_square)  # Σ rates × row², without the constant; None for ones
fetch_row = either(_dense_fetch, _sparse_fetch)  # Starts loading a row that will soon be read.
