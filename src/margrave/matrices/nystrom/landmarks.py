"""A kernel matrix seen through a few of its rows, the landmarks, and the choice of those rows.

This is Nyström's approximation. With W such that W K(landmarks, landmarks) Wᵀ = I, a row's features are
φ(x) = W K(landmarks, x), and the kernel becomes φ(x)·φ(z). Products with the features of many rows go through the
exact `Gram` and then W, so the features need never be stored.
"""

from copy import copy
from functools import cached_property

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.support.rows import add_products
from margrave.matrices.gram.base import Gram
from margrave.matrices.rows import flat, weighted_sum
from margrave.runtime import costs
from margrave.runtime.blas import single_threaded_blas
from margrave.runtime.threads import run_all, run_in_parts

# Rows whose features are made at a time.
TILE = 512
# W is triangular. A product with it goes in bands of this many rows, each of which stops at the diagonal.
BAND = 256
# Features are held for up to this many rows for each landmark.
HELD_ROWS = 32
# They are held for more rows if this many passes over them would repay it.
PASSES = 12


class LandmarkGram(Gram):
    """`source` through the rows `landmarks`. No more than `memory` bytes of features are held for one use."""

    def __init__(self, source: Gram, landmarks: Indices, whitening: Array, memory: int) -> None:
        self.source, self.landmarks, self.whitening, self.memory = source, landmarks, whitening, memory
        self.rank, self.threads, self.most_at_once = len(landmarks), source.threads, min(source.most_at_once, 4)
        self.norm_bounds = source.norm_bounds
        self.seconds_per_entry, self.least_block = 2 * costs.FLOP * self.rank, 512
        # The features that are held, and each row's place among them.
        self._held: tuple[Array, Array] | None = None

    @cached_property
    def rounding(self) -> Vector:  # type: ignore[override]
        """The exact kernel's, as W magnifies it."""
        magnified = np.square(self.whitening * self.norm_bounds[self.landmarks]).sum() / self.rank
        return self.source.rounding * max(magnified, 1.0) ** 0.5

    @property
    def nystrom(self) -> "LandmarkGram":
        return self

    def holding(self, rows: Indices) -> "LandmarkGram":
        """The matrix among these rows, with their features held if they fit and a whole fit on them repays it."""
        saved = PASSES * (self.source.seconds_per_entry - costs.READ)
        repays = len(rows) <= HELD_ROWS * self.rank or saved > costs.FLOP * self.rank + costs.FRESH_WRITE
        if self._held is not None or not repays or 8 * len(rows) * self.rank > self.memory:
            return self
        narrow, places = copy(self), np.zeros(self.size, np.int32)
        places[rows] = np.arange(len(rows))
        narrow._held = self.features(rows), places
        return narrow

    def worth_keeping(self, count: int) -> bool:
        return count <= 3 * self.rank and 8 * count * self.rank <= self.memory

    def diagonal(self) -> Vector:
        """The exact kernel's, as a row's distance from a point in the landmarks' span is exact too."""
        return self.source.diagonal()

    @single_threaded_blas()
    def features(self, rows: Indices) -> Array:
        """A row of features for each of `rows`."""
        if self._held is not None:
            return self._held[0][self._held[1][rows]]
        out = np.empty((len(rows), self.rank))

        def fill(top: int) -> None:
            values = self.source.entries(self.landmarks, rows[top : top + TILE])
            for first in range(0, self.rank, BAND):
                last = min(first + BAND, self.rank)
                np.matmul(values[:, :last], self.whitening[first:last, :last].T, out=out[top : top + TILE, first:last])

        run_all(fill, range(0, len(rows) if self.rank else 0, TILE), self.threads)
        return out

    @single_threaded_blas()
    def expansion(self, weights: Array) -> Array:
        """The coefficients on the landmarks' kernel values that equal these weights on the features."""
        return weights @ self.whitening

    @single_threaded_blas()
    def matvec(self, rows: Indices, weights: Vector) -> Vector:
        """`features(rows) @ weights`."""
        if self._held is None:
            return self.source.product(rows, self.landmarks, self.expansion(weights))
        held, places, out = flat(self._held[0]), self._held[1][rows].astype(np.intp), np.zeros(len(rows))

        def task(start: int, stop: int) -> None:
            add_products(*held, places[start:stop], weights, out[start:stop])

        run_in_parts(task, len(rows), 1, costs.READ * len(rows) * self.rank, self.threads)
        return out

    @single_threaded_blas()
    def rmatvec(self, rows: Indices, scales: Vector) -> Vector:
        """`scales @ features(rows)`."""
        if self._held is not None:
            return weighted_sum(flat(self._held[0]), self.rank, self._held[1][rows].astype(np.intp), scales)
        return self.whitening @ self.source.product(self.landmarks, rows, scales)

    def apply(self, rows: Indices, columns: Indices, coefficients: Vector, out: Vector) -> None:
        out[: len(rows)] += self.matvec(rows, self.rmatvec(columns, coefficients))

    @single_threaded_blas()
    def block(self, rows: Indices, columns: Indices, out: Array) -> None:
        left = self.features(rows)
        if rows is columns:
            np.matmul(left, left.T, out=out)
            return
        right = self.features(columns)
        run_all(
            lambda top: np.matmul(right[top : top + BAND], left.T, out=out[top : top + BAND]),
            range(0, len(columns), BAND),
            self.threads,
        )
