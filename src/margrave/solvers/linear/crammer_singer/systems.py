"""The Newton step of Crammer and Singer's problem, in the three ways that `systems` has for the binary ones."""

from itertools import combinations

import numpy as np

from margrave.arrays import Array, Vector
from margrave.compiled.linear import simplex
from margrave.matrices.design.base import FLOP, Design
from margrave.solvers.linear.l2.systems import (
    MAX_ITERATIONS,
    conjugate_gradients,
    factor_time,
    mirrored,
    preconditioner,
    rows_are_better,
    solve_definite,
)

_CALLS = 30_000  # Nanoseconds of Python for each pair of classes, and for each iteration.
_FEW_ITERATIONS = 30  # An exact step is worth this many iterations of conjugate gradients.


class JointSystem:
    """The Hessian at one blame. A row that is torn between some classes resists their scores moving apart."""

    def __init__(self, design: Design, blame: Array, curvature: Vector) -> None:
        sizes = np.count_nonzero(blame, axis=1)
        self.design, self.blame, self.classes = design, blame, blame.shape[1]
        self.torn = np.flatnonzero((sizes > 1) & (curvature > 0))
        self.blamed, self.sizes, self.curvature = blame[self.torn] > 0, sizes[self.torn], curvature[self.torn]
        # Free intercepts can all move together at no cost, and alone if no row is torn over their class.
        self.penalty = design.penalised.copy()
        self.penalty[-1] = self.penalty[-1] or 1e-6 * curvature.mean()

    def solve(self, force: Array, spent: float) -> tuple[Array, float]:
        """The step, and what conjugate gradients took when last used, which was `spent` before."""
        design, sizes, ties = self.design, self.sizes, int((self.sizes - 1).sum())
        by_columns = factor_time(force.size) + self.classes**2 / 2 * (_CALLS + design.width**2)
        if by_columns < np.inf:
            by_columns += sizes @ (sizes - 1) / 2 * design.gram_time
        by_rows = 2 * factor_time(ties) + len(sizes) ** 2 * design.row_entries * (0.1 if design.sparse else FLOP)
        iteration = 2 * sizes.sum() * design.row_time + 4 * force.size + _CALLS
        direct = min(by_columns, by_rows)
        if direct > max(spent, _FEW_ITERATIONS * iteration):
            step, iterations = self._iterate(force, min(MAX_ITERATIONS, 1.5 * direct / iteration))
            return step, iterations * iteration
        if ties and rows_are_better(design, self.curvature.max(), by_rows, by_columns):
            return self._by_rows(force), spent
        return (self._by_columns(force) if ties else force / self.penalty), spent

    def _by_columns(self, force: Array) -> Array:
        blocks = np.zeros(2 * force.shape)
        for k, later in combinations(range(self.classes), 2):
            if len(both := np.flatnonzero(self.blamed[:, k] & self.blamed[:, later])):
                gram = mirrored(self.design.gram(self.torn[both], self.curvature[both] / self.sizes[both]))
                blocks[k, :, k] += gram
                blocks[later, :, later] += gram
                blocks[later, :, k] = -gram
        hessian = blocks.reshape(force.size, -1)
        np.einsum("ii->i", hessian)[:] += np.tile(self.penalty, self.classes)
        return solve_definite(hessian, force.reshape(-1)).reshape(force.shape)

    def _by_rows(self, force: Array) -> Array:
        """By Woodbury's identity, over Helmert's contrasts of each blamed class with the row's earlier ones."""
        design, earlier = self.design, self.blamed.cumsum(axis=1) - 1
        rows, classes = divmod(np.flatnonzero(self.blamed & (earlier > 0)), self.classes)
        count, columns = earlier[rows, classes, None], np.arange(self.classes)
        contrasts = (self.blamed[rows] & (columns < classes[:, None])) - count * (columns == classes[:, None])
        contrasts = contrasts / np.sqrt(count * (count + 1))
        kernel = design.kernel(self.torn).take(rows, axis=0).take(rows, axis=1) + design.constant**2 / self.penalty[-1]
        kernel *= contrasts @ contrasts.T
        np.einsum("ii->i", kernel)[:] += 1 / self.curvature[rows]
        torn, loose = design.subset(self.torn), force / self.penalty
        resisted = contrasts * solve_definite(kernel, np.vecdot(torn.stack_scores(loose)[rows], contrasts))[:, None]
        by_row = np.add.reduceat(resisted, rows.searchsorted(np.arange(torn.count)))
        return loose - torn.stack_pull(by_row) / self.penalty

    def _iterate(self, force: Array, limit: float) -> tuple[Array, int]:
        (design, torn), curvature = self.design.borrowed(self.torn), self.curvature

        def product(vectors: Array) -> Array:
            out = self.penalty * vectors
            for start, stop in design.stretches(len(torn), 4):
                simplex.product(design.rows, torn[start:stop], curvature[start:stop], self.blame, vectors, out)
            return out

        inverses = [preconditioner(design, self.penalty, torn[among], curvature[among]) for among in self.blamed.T]

        def inverse(vectors: Array) -> Array:
            return np.stack([own(vector) for own, vector in zip(inverses, vectors, strict=True)])

        return conjugate_gradients(product, inverse, force, limit)
