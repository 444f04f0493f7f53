"""The kernel matrix of some rows, held in a form that can be factored: in full, or as F Fᵀ if its rank is low.

The second form serves an interior-point method as in Ferris and Munson (2000), and Fine and Scheinberg (2001).
"""

from bisect import bisect
from collections.abc import Callable

import numpy as np
from scipy.linalg import cho_factor
from scipy.linalg.lapack import dpotrs

from margrave.arrays import Array, Indices, Vector, dense
from margrave.matrices.gram.base import Gram
from margrave.matrices.nystrom.pivots import landmark_gram
from margrave.runtime import costs

# Added to the diagonal, relative to it, so that rounding leaves the matrix definite.
JITTER = 1e-13
# The same for Woodbury's identity, which needs more.
FACTORED_JITTER = 1e-11
# Features serve if they are fewer than this share of the rows.
LOW_RANK = 0.25
# Features are looked for only among this many rows or more.
MANY_ROWS = 500
# They are looked for only if there is time for this many.
LEAST_RANK = 16


class Full:
    """K itself."""

    def __init__(self, gram: Gram, rows: Indices) -> None:
        self._matrix, self._factor = gram.entries(rows, rows), np.empty((len(rows), len(rows)))

    def times(self, vector: Vector) -> Vector:
        return self._matrix @ vector

    def inverse(self, diagonal: Vector) -> Callable[[Vector], Vector]:
        """The product with the inverse of K + diag(diagonal). It serves until the next call."""
        self._factor[:] = self._matrix
        np.fill_diagonal(self._factor, (1 + JITTER) * self._matrix.diagonal() + diagonal)
        return _inverse(self._factor)


class Factored:
    """K as the products of each row's `features`."""

    def __init__(self, features: Array) -> None:
        self._features, self._scaled = features, np.empty_like(features)
        self._jitter = FACTORED_JITTER * np.einsum("ij,ij->i", features, features)

    def times(self, vector: Vector) -> Vector:
        return self._features @ (vector @ self._features)

    def inverse(self, diagonal: Vector) -> Callable[[Vector], Vector]:
        """The same as `Full.inverse`, by Woodbury's identity."""
        features, inverse_diagonal = self._features, 1 / (diagonal + self._jitter)
        scaled = np.multiply(features, np.sqrt(inverse_diagonal)[:, None], out=self._scaled)
        small = scaled.T @ scaled
        np.fill_diagonal(small, small.diagonal() + 1)
        inner = _inverse(small)
        return lambda vector: inverse_diagonal * (vector - features @ inner((inverse_diagonal * vector) @ features))


HeldKernel = Full | Factored


def held_kernel(gram: Gram, rows: Indices, seconds: float, memory: int) -> HeldKernel | None:
    """A form whose `inverse` takes no more than `seconds`, within `memory` bytes, if there is one."""
    count, rows = len(rows), np.ascontiguousarray(rows)
    affordable = bisect(range(count), seconds, key=lambda rank: costs.woodbury_step(count, rank)) - 1
    most = min(affordable, int(LOW_RANK * count), memory // (16 * count))
    if gram.linear:
        if gram.width <= most:
            return Factored(dense(gram.features(rows)).astype(np.float64))
    elif count >= MANY_ROWS and most >= LEAST_RANK and gram.diagonal()[rows].max() > 0:
        spanned = landmark_gram(gram, np.bincount(rows, minlength=gram.size).astype(np.float64), most, 0)
        if spanned.rank < most:
            return Factored(spanned.features(rows))
    return Full(gram, rows) if costs.cholesky_step(count) <= seconds and 16 * count**2 <= memory else None


def _inverse(matrix: Array) -> Callable[[Vector], Vector]:
    factor, _ = cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    return lambda vector: dpotrs(factor, vector, lower=True)[0]
