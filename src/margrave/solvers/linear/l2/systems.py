"""Three ways to solve for a Newton step, and the choice among them."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from margrave.arrays import Array, Indices, Vector
from margrave.matrices.design.base import Design
from margrave.matrices.design.products import keeps_kernel, kernel, kernel_time
from margrave.runtime import costs
from margrave.runtime.threads import checkpoint

MAX_ORDER = 4096  # The largest matrix to factor: 134 MB, and half a second during which Ctrl-C waits.
_SCIPY_ORDER = 400  # Up to this order SciPy factors three times as fast as NumPy. It holds the GIL, so no further.
MAX_ITERATIONS = 1000  # Of conjugate gradients, for one step.
# The losses' share in the preconditioner. All of it would scatter the many eigenvalues that the penalty
# alone makes equal (Hsia, Chiang and Lin, 2018).
_DIAGONAL_SHARE = 0.01
_ACCURACY = 0.1  # The relative residual at which conjugate gradients stop.
_FEW_ITERATIONS = 12  # An exact step is worth this number of iterations of conjugate gradients.
_QUICK_FACTOR = 0.03  # Seconds within which an ill-conditioned system is always factored over the columns.
_CANCELLATION = 1e6  # A running Gram matrix is rebuilt once rows that left have shrunk its diagonal by this factor.
_ROUNDING = np.finfo(float).eps


def factor_time(order: int) -> float:
    return order**2 * (costs.FLOP * order / 2 + 16 * costs.DESIGN_DENSE_ENTRY) if order <= MAX_ORDER else np.inf


def rows_are_better(design: Design, curvature: float, by_rows: float, by_columns: float) -> bool:
    """Whether to factor over the rows, given both times. That loses more digits, so it must be much quicker."""
    if curvature * design.typical_square > 1e10 and by_columns < _QUICK_FACTOR:
        return False
    return by_rows + 10 * design.call_time < by_columns / 2


def symmetrised(lower: Array) -> Array:
    """The symmetric matrix with this lower triangle."""
    return np.where(np.tri(len(lower), dtype=bool), lower, lower.T)


def cholesky(matrix: Array) -> Array | None:
    """The factor of a lower triangle, or None if it is far from definite.

    Where rounding has hidden the smallest eigenvalues, the diagonal is raised in place, which keeps a Newton step going
    downhill.
    """
    damping = 16 * _ROUNDING
    while (factor := _factor(matrix)) is None and damping <= len(matrix):
        diagonal = np.einsum("ii->i", matrix)
        diagonal[:] = np.abs(diagonal) * (1 + damping) + np.finfo(float).tiny
        damping *= 32
    return factor


def _factor(matrix: Array) -> Array | None:
    if 0 < len(matrix) <= _SCIPY_ORDER:
        upper, failed = dpotrf(matrix.T)
        return None if failed else upper.T
    try:
        return np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return None


def solve_definite(matrix: Array, right: Array) -> Array:
    """By `cholesky`, or zero where that fails."""
    factor = cholesky(matrix)
    return np.zeros_like(right) if factor is None else dpotrs(factor.T, right)[0]


def preconditioner(design: Design, penalty: Vector, chosen: Indices, curvature: Vector) -> Callable[[Vector], Vector]:
    """An approximate inverse of penalty + Σ curvature·xxᵀ over the `chosen` rows.

    Without a free intercept the rows cannot be centred. Their mean is then inverted exactly: far from zero it holds
    nearly all of the gradient, and conjugate gradients would stop as soon as they had met that part.
    """
    squares = design.gram_diagonal(chosen, curvature)
    if design.free or not len(chosen):
        return partial(np.multiply, 1 / (penalty + _DIAGONAL_SHARE * squares))
    mean = design.partial_rmatvec(chosen, curvature) / np.sqrt(curvature.sum())
    scaling = 1 / (penalty + _DIAGONAL_SHARE * np.abs(squares - mean**2))
    along = scaling * mean / np.sqrt(1 + scaling @ mean**2)
    return lambda right: scaling * right - (along @ right) * along


def conjugate_gradients(
    product: Callable[[Array], Array], inverse: Callable[[Array], Array], right: Array, limit: float
) -> tuple[Array, int]:
    """Solve `product(x) = right` approximately, given a preconditioner. Returns x and the iterations taken."""
    solution, residual = np.zeros_like(right), right.copy()
    direction = inverse(residual)
    size = first = np.vdot(residual, direction)
    iterations = 0
    while size > _ACCURACY**2 * first and iterations < limit:
        checkpoint()
        iterations += 1
        image = product(direction)
        curvature = np.vdot(direction, image)
        if not curvature > 0:
            break
        solution += size / curvature * direction
        residual -= size / curvature * image
        scaled = inverse(residual)
        size, previous = np.vdot(residual, scaled), size
        direction *= size / previous
        direction += scaled
    return solution, iterations


class HasGram(Protocol):
    """Rows whose outer products can be summed, as a `Design`'s can."""

    @property
    def count(self) -> int: ...

    def gram(self, chosen: Indices, scales: Vector) -> Array: ...


class RunningGram:
    """Σ weight·xxᵀ, updated as rows enter and leave."""

    def __init__(self, design: HasGram) -> None:
        self.design = design
        self.seen = np.zeros(design.count)
        self.matrix: Array | None = None
        self.peak: Vector  # The largest diagonal since the matrix was last built afresh.

    def rows_to_read(self, hessian_weights: Vector, active: Indices) -> int:
        return min(len(active), int(np.count_nonzero(hessian_weights != self.seen)))

    def at(self, hessian_weights: Vector, active: Indices) -> Array:
        changed = np.flatnonzero(hessian_weights != self.seen)
        if self.matrix is not None and len(changed) < len(active):
            # In a quantile regression a row can also go from one side's weight to the other's.
            difference = hessian_weights[changed] - self.seen[changed]
            if (up := difference > 0).any():
                self.matrix += self.design.gram(changed[up], difference[up])
            self.peak = np.maximum(self.peak, self.matrix.diagonal())
            if not up.all():
                self.matrix -= self.design.gram(changed[~up], -difference[~up])
            if (self.peak > _CANCELLATION * np.maximum(self.matrix.diagonal(), 1.0)).any():
                self.matrix = None
        else:
            self.matrix = None
        if self.matrix is None:
            self.matrix = self.design.gram(active, hessian_weights[active])
            self.peak = self.matrix.diagonal().copy()
        self.seen[changed] = hessian_weights[changed]
        return self.matrix


class NewtonSystem:
    """Solves (penalty + sigma·Σ weight·xxᵀ) step = right, for one set of Hessian weights after another.

    Conjugate gradients serve until they have cost as much as a factorisation would. After that the system
    is factored over the columns or over the active rows, whichever is quicker.
    """

    def __init__(self, design: Design, cost: float) -> None:
        self.design, self.cost = design, cost  # A typical row's.
        self.gram = RunningGram(design)
        self.cg_seconds = 0.0

    def solve(self, hessian_weights: Vector, sigma: float, right: Vector) -> Vector:
        design = self.design
        active = np.flatnonzero(hessian_weights != 0)
        count = len(active)
        if not count:
            # A free intercept has no curvature. It takes a long step, which the line search cuts short.
            return np.append(right[:-1], right[-1] / (design.penalised[-1] or 1e-4 * sigma * self.cost))
        by_columns = factor_time(design.width)
        if by_columns < np.inf:
            by_columns += self.gram.rows_to_read(hessian_weights, active) * design.gram_time
        by_rows = factor_time(count)
        if not keeps_kernel(design):
            by_rows += kernel_time(design, count)
        iteration = count * design.row_time + 12 * costs.DESIGN_DENSE_ENTRY * design.width + design.call_time
        direct = min(by_columns, by_rows)
        if direct > self.cg_seconds + _FEW_ITERATIONS * iteration:
            limit = min((direct - self.cg_seconds) / iteration, MAX_ITERATIONS)
            step, iterations = self._iterate(active, sigma * hessian_weights[active], right, limit)
            self.cg_seconds += iterations * iteration
            return step
        if rows_are_better(design, sigma * self.cost, by_rows, by_columns):
            return self._by_rows(active, sigma * hessian_weights[active], right)
        hessian = sigma * self.gram.at(hessian_weights, active)
        np.einsum("ii->i", hessian)[:] += design.penalised
        return solve_definite(hessian, right)

    def _by_rows(self, active: Indices, curvature: Vector, right: Vector) -> Vector:
        """By Woodbury's identity, with the intercept eliminated last."""
        design = self.design
        matrix = kernel(design, active)
        np.einsum("ii->i", matrix)[:] += 1 / curvature
        scores = design.matvec(np.append(right[:-1], 0.0))[active]
        column = np.full(len(active), design.constant)
        for_right, for_column = solve_definite(matrix, np.stack([scores, column], axis=1)).T
        last = (right[-1] - column @ for_right) / (design.penalised[-1] + column @ for_column)
        step = right - design.partial_rmatvec(active, for_right + last * for_column)
        step[-1] = last
        return step

    def _iterate(self, active: Indices, curvature: Vector, right: Vector, limit: float) -> tuple[Vector, int]:
        design = self.design

        def product(vector: Vector) -> Vector:
            return design.gram_matvec(active, curvature, vector) + design.penalised * vector

        return conjugate_gradients(product, preconditioner(design, design.penalised, active, curvature), right, limit)
