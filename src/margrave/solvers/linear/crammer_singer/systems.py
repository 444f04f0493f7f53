"""The Newton step of Crammer and Singer's problem, in the three ways that `systems` has for the binary ones."""

from itertools import combinations

import numpy as np

from margrave.arrays import Array, Vector
from margrave.compiled.linear import simplex
from margrave.matrices.design.base import Design
from margrave.matrices.design.products import kernel, kernel_time, matmat, rmatmat
from margrave.matrices.design.tasks import interruptible_ranges
from margrave.runtime import costs
from margrave.solvers.linear.l2.systems import (
    MAX_ITERATIONS,
    conjugate_gradients,
    factor_time,
    preconditioner,
    rows_are_better,
    solve_definite,
    symmetrised,
)

_FEW_ITERATIONS = 30  # An exact step is worth this number of iterations of conjugate gradients.


class NewtonSystem:
    """The Hessian at one α. A row is active if α is positive for several classes, whose scores it couples."""

    def __init__(self, design: Design, alpha: Array, curvature: Vector) -> None:
        sizes = np.count_nonzero(alpha, axis=1)
        self.design, self.alpha, self.classes = design, alpha, alpha.shape[1]
        self.active = np.flatnonzero((sizes > 1) & (curvature > 0))
        self.positive, self.sizes, self.curvature = alpha[self.active] > 0, sizes[self.active], curvature[self.active]
        # Free intercepts can all move together at no cost, and alone if no active row has a positive α for their class.
        self.penalty = design.penalised.copy()
        self.penalty[-1] = self.penalty[-1] or 1e-6 * curvature.mean()

    def solve(self, right: Array, cg_seconds: float) -> tuple[Array, float]:
        """The step, and the seconds that conjugate gradients took when last used, which were `cg_seconds` before."""
        design, sizes, rank = self.design, self.sizes, int((self.sizes - 1).sum())
        by_columns = factor_time(right.size) + self.classes**2 / 2 * (
            costs.MULTICLASS_CALLS + costs.DESIGN_ELEMENT * design.width**2
        )
        if by_columns < np.inf:
            by_columns += sizes @ (sizes - 1) / 2 * design.gram_time
        by_rows = 2 * factor_time(rank) + kernel_time(design, len(sizes))
        iteration = 2 * sizes.sum() * design.row_time + 4 * costs.DESIGN_ELEMENT * right.size + costs.MULTICLASS_CALLS
        direct = min(by_columns, by_rows)
        if direct > max(cg_seconds, _FEW_ITERATIONS * iteration):
            step, iterations = self._iterate(right, min(MAX_ITERATIONS, 1.5 * direct / iteration))
            return step, iterations * iteration
        if rank and rows_are_better(design, self.curvature.max(), by_rows, by_columns):
            return self._by_rows(right), cg_seconds
        return (self._by_columns(right) if rank else right / self.penalty), cg_seconds

    def _by_columns(self, right: Array) -> Array:
        blocks = np.zeros(2 * right.shape)
        for k, later in combinations(range(self.classes), 2):
            if len(both := np.flatnonzero(self.positive[:, k] & self.positive[:, later])):
                gram = symmetrised(self.design.gram(self.active[both], self.curvature[both] / self.sizes[both]))
                blocks[k, :, k] += gram
                blocks[later, :, later] += gram
                blocks[later, :, k] = -gram
        hessian = blocks.reshape(right.size, -1)
        np.einsum("ii->i", hessian)[:] += np.tile(self.penalty, self.classes)
        return solve_definite(hessian, right.reshape(-1)).reshape(right.shape)

    def _by_rows(self, right: Array) -> Array:
        """By Woodbury's identity, over Helmert's contrasts of each class of positive α with the row's earlier ones."""
        design, earlier = self.design, self.positive.cumsum(axis=1) - 1
        rows, classes = divmod(np.flatnonzero(self.positive & (earlier > 0)), self.classes)
        count, columns = earlier[rows, classes, None], np.arange(self.classes)
        contrasts = (self.positive[rows] & (columns < classes[:, None])) - count * (columns == classes[:, None])
        contrasts = contrasts / np.sqrt(count * (count + 1))
        matrix = kernel(design, self.active).take(rows, axis=0).take(rows, axis=1)
        matrix += design.constant**2 / self.penalty[-1]
        matrix *= contrasts @ contrasts.T
        np.einsum("ii->i", matrix)[:] += 1 / self.curvature[rows]
        active, unconstrained = design.subset(self.active), right / self.penalty
        correction = (
            contrasts * solve_definite(matrix, np.vecdot(matmat(active, unconstrained)[rows], contrasts))[:, None]
        )
        by_row = np.add.reduceat(correction, rows.searchsorted(np.arange(active.count)))
        return unconstrained - rmatmat(active, by_row) / self.penalty

    def _iterate(self, right: Array, limit: float) -> tuple[Array, int]:
        (design, active), curvature = self.design.local(self.active), self.curvature

        def product(vectors: Array) -> Array:
            out = self.penalty * vectors
            for start, stop in interruptible_ranges(len(active), 4 * design.row_time):
                simplex.hessian_matvec(design.rows, active[start:stop], curvature[start:stop], self.alpha, vectors, out)
            return out

        inverses = [preconditioner(design, self.penalty, active[among], curvature[among]) for among in self.positive.T]

        def inverse(vectors: Array) -> Array:
            return np.stack([own(vector) for own, vector in zip(inverses, vectors, strict=True)])

        return conjugate_gradients(product, inverse, right, limit)
