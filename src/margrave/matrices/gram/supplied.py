"""Gram matrices that the user supplies: whole, or as a function of two sets of rows."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from threading import RLock
from typing import Any

import numpy as np

from margrave.arrays import Array, Indices, Rows, Vector, dense, read_only, take
from margrave.compiled.kernel.stored import add_stored, fill_stored
from margrave.compiled.support.lanes import PADDING
from margrave.matrices.gram.base import EPSILON, Gram
from margrave.runtime import costs
from margrave.runtime.threads import checkpoint, run_in_parts, wait_for

# Rows and columns in one call of the user's function: enough to hide the call, few enough to bound memory.
LARGEST_TILE = 1024
# The whole matrix comes in up to this many bands. More waste fewer entries on the diagonal, and take more calls.
BANDS = 8
# A band has at least about this many rows.
BAND_ROWS = 128
# A band has no more entries than this, which bounds the function's temporary arrays.
LARGEST_CALL = 1 << 24
# Columns of a band that are mirrored at a time, so that they stay in the cache.
MIRROR_TILE = 64
# The diagonal comes from square tiles of this side, the rest of which is wasted.
DIAGONAL_TILE = 32
# A negative eigenvalue under this share of the largest entry is put down to rounding, perhaps in float32.
NEGLIGIBLE = 1e-4


def call_kernel(function: Callable[[Any, Any], Any], left: Rows, right: Rows, shape: tuple[int, int]) -> Array:
    """The user's kernel on two sets of rows, checked."""
    values = function(left, right)
    values = np.ascontiguousarray(dense(values), dtype=np.float64)
    if values.shape != shape:
        raise ValueError(
            f"The kernel function returned shape {values.shape} for {shape[0]} and {shape[1]} rows. It must "
            "take two sets of rows, and return a matrix with an entry for each pair."
        )
    if not np.isfinite(values).all():
        raise ValueError("The kernel function returned NaN or infinity. Check it and its input for gaps.")
    return values


def call_diagonal(function: Callable[[Any, Any], Any], X: Rows, count: int) -> Vector:
    """K(x, x) under the user's kernel."""
    diagonal = np.empty(count)
    for start in range(0, count, DIAGONAL_TILE):
        rows = np.arange(start, min(start + DIAGONAL_TILE, count))
        tile = take(X, rows)
        diagonal[rows] = call_kernel(function, tile, tile, (len(rows), len(rows))).diagonal()
    return diagonal


def call_symmetric(function: Callable[[Any, Any], Any], X: Rows, count: int) -> Array:
    """The user's kernel among all the rows. Each band of them meets only itself and the rows after it."""
    bands = max(min(count // BAND_ROWS, BANDS), 1 + (count >= BAND_ROWS), count**2 // LARGEST_CALL)
    matrix, edges = np.empty((count, count)), np.linspace(0, count, bands + 1).astype(int).tolist()
    for top, bottom in pairwise(edges):
        checkpoint()
        band = call_kernel(
            function, take(X, slice(top, bottom)), take(X, slice(top, count)), (bottom - top, count - top)
        )
        matrix[top:bottom, top:] = band
        for left in range(bottom, count, MIRROR_TILE):
            matrix[left : left + MIRROR_TILE, top:bottom] = matrix[top:bottom, left : left + MIRROR_TILE].T
    return matrix


def copy_stored(matrix: Array, rows: Indices, columns: Indices, out: Array, threads: int) -> None:
    """`out[:] = matrix[columns][:, rows]`, passing over columns that are negative."""

    def task(start: int, stop: int) -> None:
        fill_stored(matrix, rows, columns[start:stop], out[start:stop])

    run_in_parts(task, len(columns), 1, 2 * costs.READ * len(rows) * len(columns), threads)


def apply_stored(
    matrix: Array, rows: Indices, columns: Indices, coefficients: Vector, out: Vector, threads: int
) -> None:
    """`out += coefficients @ matrix[columns][:, rows]`."""

    def task(start: int, stop: int) -> None:
        add_stored(matrix, rows[start:stop], columns, coefficients, out[start:stop])

    run_in_parts(task, len(rows), 64, costs.READ * len(rows) * len(columns), threads)


class SuppliedGram(Gram):
    """A kernel of which nothing is known but its values."""

    def is_convex(self, rows: Indices) -> bool:
        """Whether a sample of these rows has no negative eigenvalue."""
        if not len(rows):
            return True
        sample, block = rows[np.arange(PADDING) * len(rows) // PADDING], np.empty((PADDING, PADDING))
        self.block(sample, sample, block)
        try:
            np.linalg.cholesky(block + (NEGLIGIBLE * np.abs(block).max() or 1.0) * np.eye(PADDING))
        except np.linalg.LinAlgError:
            return False
        return True

    def _bound_rounding_by(self, diagonal: Vector) -> None:
        """Take the size of entries from the diagonal, as Cauchy and Schwarz allow."""
        self.norm_bounds = np.sqrt(np.abs(diagonal))
        self.rounding = EPSILON * self.norm_bounds


class StoredGram(SuppliedGram):
    """A symmetric kernel matrix in memory, or mapped to it; or a `subset` of its rows, which is not copied."""

    matrix: Array
    seconds_per_entry = costs.READ

    def __init__(self, matrix: Array, threads: int, subset: Indices | None = None) -> None:
        self.matrix, self.threads, self._subset = read_only(matrix), threads, subset
        self._bound_rounding_by(self.diagonal())

    def worth_keeping(self, count: int) -> bool:
        return 3 * count < len(self.matrix)  # Picking out a few entries drags in all their neighbours.

    def diagonal(self) -> Vector:
        return self.matrix.diagonal()[slice(None) if self._subset is None else self._subset].astype(np.float64)

    def block(self, rows: Indices, columns: Indices, out: Array) -> None:
        copy_stored(self.matrix, self._places(rows), self._places(columns), out, self.threads)

    def apply(self, rows: Indices, columns: Indices, coefficients: Vector, out: Vector) -> None:
        apply_stored(self.matrix, self._places(rows), self._places(columns), coefficients, out, self.threads)

    def _places(self, rows: Indices) -> Indices:
        return rows if self._subset is None else self._subset[rows]


class CallableGram(SuppliedGram):
    """The user's kernel function, called a tile at a time, and never from two threads at once."""

    seconds_per_entry = costs.CALLABLE_ENTRY

    def __init__(self, function: Callable[[Any, Any], Any], X: Rows, count: int, memory: int) -> None:
        self.function, self.X, self._lock = function, X, RLock()
        self._side = max(min(LARGEST_TILE, int((memory / 8) ** 0.5)), 1)
        self._diagonal = call_diagonal(function, X, count)
        self._bound_rounding_by(self._diagonal)

    def diagonal(self) -> Vector:
        return self._diagonal

    def block(self, rows: Indices, columns: Indices, out: Array) -> None:
        for down, across, tile in self._tiles(rows, columns):
            out[down, across] = tile

    def apply(self, rows: Indices, columns: Indices, coefficients: Vector, out: Vector) -> None:
        for down, across, tile in self._tiles(rows, columns):
            out[across] += np.einsum("j,ji->i", coefficients[down], tile)

    def _tiles(self, rows: Indices, columns: Indices) -> Iterator[tuple[slice, slice, Array]]:
        for top in range(0, len(columns), self._side):
            for left in range(0, len(rows), self._side):
                checkpoint()
                down, across = slice(top, top + self._side), slice(left, left + self._side)
                shape = len(columns[down]), len(rows[across])
                wait_for(self._lock)
                try:
                    tile = call_kernel(self.function, take(self.X, columns[down]), take(self.X, rows[across]), shape)
                finally:
                    self._lock.release()
                yield down, across, tile
