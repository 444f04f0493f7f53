"""Safe screening: solving a two-class problem again after a few rows have come or gone.

Most rows lie well outside the margin and stay there. They are left out of the problem, and then shown to be outside
still: from how far out they were, the few coefficients that changed, and a bound on the effect of any change in γ.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import expm1, inf, log1p, sqrt

import numpy as np

from margrave.arrays import Array, Indices, Rows, Vector
from margrave.matrices.gram.base import Gram
from margrave.matrices.kernels.kernel import Kernel
from margrave.problems.dual import Dual
from margrave.solvers.kernel.solution import SCREENING_UNIT, Solution, in_bytes
from margrave.solvers.kernel.subproblem import Moves

# Rows within this many margins of being support vectors are in the problem from the start. Any other that turns
# out to be one costs a second solve.
NEAR = 0.18


@dataclass(frozen=True)
class EarlierFit:
    """An earlier solution, in the present numbering of the rows. The `departed` support vectors have none."""

    kernel: Kernel
    support: Indices
    coefficients: Vector
    departed: Rows
    departed_coefficients: Vector
    intercept: float
    norm: float
    # For each row, as in `Solution`. It may stop short of the new rows.
    screening_margins: Array

    def shift(self, gram: Gram) -> float:
        """The most that the kernel of `gram`, in place of this one, moves a decision value."""
        assert gram.kernel is not None
        return kernel_shift(self.kernel, gram.kernel, self.departed.shape[1]) * self.norm


def kernel_shift(old: Kernel, new: Kernel, width: int) -> float:
    """The most that swapping the kernel moves a decision value, for each unit of ‖w‖.

    For two RBF kernels it is the distance between their functions K(x, ·) in the old one's feature space, which
    their Fourier transforms give.
    """
    if old.origin is not None or new.origin is not None or replace(old, gamma=new.gamma) != new:
        return inf
    if old.gamma == new.gamma:
        return 0.0
    change = (new.gamma - old.gamma) / (old.gamma or inf)
    if old.name != "rbf" or not 0 < width * change**2 < 1:
        return inf
    return sqrt(expm1(-width / 2 * log1p(-(change**2))))


def solve_screened(
    gram: Gram, dual: Dual, earlier: EarlierFit, solve: Callable[[Dual, Vector], Solution], tol: float
) -> Solution:
    """Minimise a soft-margin problem, by solving parts of it from a guess. The certificate holds for all its rows."""
    size, rows = gram.size, dual.rows
    start = dual.spread(earlier.support, earlier.coefficients, size)
    known = np.zeros(size)
    known[: len(earlier.screening_margins)] = earlier.screening_margins * SCREENING_UNIT
    near, steps = (known[rows] < NEAR) | (start != 0), 0
    while True:
        solution = solve(dual.part(near), start[near])
        steps, far = steps + solution.steps, rows[~near]
        margins = _margins(gram, far, -dual.linear[~near], known[far], earlier, solution, tol)
        if (margins > tol).all():
            assert solution.screening_margins is not None
            solution.screening_margins[far] = in_bytes(margins)
            return replace(solution, steps=steps)
        near[np.flatnonzero(~near)[~(margins > max(NEAR / 2, tol))]] = True
        start = dual.spread(solution.support, solution.coefficients, size)


def _margins(
    gram: Gram, rows: Indices, signs: Vector, before: Vector, earlier: EarlierFit, now: Solution, tol: float
) -> Vector:
    """A lower bound on how far outside the margin each of `rows` lies, which is tight where it is under `tol`."""
    change, intercept = np.zeros(gram.size), -now.multipliers[0]
    change[now.support] = now.coefficients
    change[earlier.support] -= earlier.coefficients
    moved, error = _sums(gram.float32 or gram, rows, changed := np.flatnonzero(change), change[changed])
    if len(earlier.departed_coefficients) and len(rows):
        moved -= gram.apply_from(earlier.departed, earlier.departed_coefficients, rows)
    margins = before + signs * (moved + intercept - earlier.intercept) - error - earlier.shift(gram)
    for source in gram.float32 or gram, gram:
        doubtful = np.flatnonzero(~(margins > tol))
        sums, error = _sums(source, rows[doubtful], now.support, now.coefficients)
        margins[doubtful] = signs[doubtful] * (sums + intercept) - 1 - error
    return margins


def _sums(gram: Gram, rows: Indices, columns: Indices, coefficients: Vector) -> tuple[Vector, Vector]:
    """Sums of kernel values, and the most that rounding has added to each."""
    moves = Moves.of(gram.norm_bounds[columns], coefficients)
    return gram.product(rows, columns, coefficients), gram.rounding[rows] * moves.total
