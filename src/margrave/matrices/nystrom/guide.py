"""Choosing landmarks for what they add to a least-squares fit of some targets, on a sample of the rows."""

import numpy as np
from scipy.linalg import cho_solve, solve_triangular

from margrave.arrays import Array, Indices, Vector
from margrave.matrices.gram.base import Gram
from margrave.runtime.threads import add_all, run_all

# Refits after each batch of landmarks, in which a one-sided target that the fit has passed moves out to meet it.
REFITS = 2
# Rows of the sample in a task.
TILE = 1024


class Guide:
    """A ridge regression of `targets` on a constant and the landmarks so far, which chooses up to `most` of them.

    `targets` has a column for each output. If `one_sided` they are ±1, and passing one is no error.
    """

    def __init__(
        self, source: Gram, rows: Indices, targets: Array, weights: Vector, most: int, ridge: float, one_sided: bool
    ) -> None:
        self.source, self.rows, self.most, self.ridge, self.one_sided = source, rows, most, ridge, one_sided
        self._roots = np.sqrt(weights / weights.mean())
        self._targets = self._working_targets = targets * self._roots[:, None]
        # The weighted features of the sample, a row for each and the constant first; and their inner products.
        self._features, self._inner = np.empty((most + 1, len(rows))), np.zeros((most + 1, most + 1))
        self._features[0], self._inner[0, 0], self._count = self._roots, len(rows), 1

    def best(self, pool: Indices, features: Array, unexplained: Vector, count: int) -> Indices:
        """The places in `pool` of the rows that most lower the error, one after another.

        `features` are the pool's, and `unexplained` is what they leave of each K(x, x).
        """
        known, scale = self._features[: self._count], 1 / np.sqrt(unexplained)[:, None]
        factor = np.linalg.cholesky(self._inner[: self._count, : self._count])
        residuals = self._residuals(known, factor)

        def sums(tile: slice) -> tuple[Array, Array, Array]:
            new = (self._values(pool, tile) - features @ known[1:, tile]) * scale
            return new @ new.T, known[:, tile] @ new.T, new @ residuals[tile]

        inner, shared, correlations = add_all(sums, self._tiles, self.source.threads)
        shared = solve_triangular(factor, shared, lower=True)
        return _forward_selection(
            inner - shared.T @ shared + self.ridge * np.eye(len(pool)), correlations, count, self.ridge
        )

    def learn(self, landmarks: Indices, features: Array, whitening: Array) -> None:
        """Take in new landmarks, given their old `features` and the W of what those leave of their kernel."""
        old, self._count = self._count, self._count + len(landmarks)
        known, new = self._features[: self._count], slice(old, self._count)

        def fill(tile: slice) -> Array:
            known[new, tile] = whitening @ (self._values(landmarks, tile) - features @ known[1:old, tile])
            return known[new, tile] @ known[:, tile].T

        self._inner[new, : self._count] = sum(run_all(fill, self._tiles, self.source.threads))
        self._inner[new, new] += self.ridge * np.eye(len(landmarks))

    @property
    def _tiles(self) -> list[slice]:
        return [slice(top, top + TILE) for top in range(0, len(self.rows), TILE)]

    def _values(self, columns: Indices, tile: slice) -> Array:
        return self.source.entries(self.rows[tile], columns) * self._roots[tile]

    def _residuals(self, known: Array, factor: Array) -> Array:
        for _ in range(REFITS if self.one_sided else 1):
            fit = known.T @ cho_solve((factor, True), known @ self._working_targets)
            residuals = self._working_targets - fit
            if self.one_sided:
                self._working_targets = np.where((fit - self._targets) * self._targets > 0, fit, self._targets)
        return residuals


def _forward_selection(inner: Array, correlations: Array, count: int, least: float) -> Indices:
    """Greedy least squares, given the candidates' inner products with each other and with the residuals."""
    count, sizes = min(count, len(inner)), inner.diagonal().copy()
    chosen, factor = np.empty(count, np.intp), np.empty((count, len(inner)))
    for turn in range(count):
        np.maximum(sizes, least, out=sizes)
        gains = np.einsum("ij,ij->i", correlations, correlations) / sizes
        gains[chosen[:turn]] = -1.0
        chosen[turn] = best = gains.argmax()
        root = np.sqrt(sizes[best])
        factor[turn] = (inner[best] - factor[:turn, best] @ factor[:turn]) / root
        correlations = correlations - np.outer(factor[turn], correlations[best] / root)
        sizes -= factor[turn] ** 2
    return chosen
