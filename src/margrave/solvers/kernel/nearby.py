"""Solving a two-class problem again after a few rows have come or gone, without visiting every row.

Most rows lie well outside the margin and stay there. They are left out of the problem, and then shown to be outside
still: from how far out they were, the few coefficients that changed, and a bound on the effect of any change in γ.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import expm1, inf, log1p, sqrt
from typing import TypeGuard

import numpy as np

from margrave.arrays import Array, Indices, Rows, Vector
from margrave.matrices.gram.base import Gram
from margrave.matrices.gram.computed import ComputedGram
from margrave.matrices.kernels.kernel import Kernel
from margrave.problems.dual import Dual
from margrave.solvers.kernel.decomposition import Settings, solve
from margrave.solvers.kernel.solution import CLEARANCE_UNIT, Solution, in_bytes

# Rows within this many margins of being support vectors are in the problem from the start. Any other that turns
# out to be one costs a second solve.
NEAR = 0.18
# With fewer rows there is too little to save.
MANY_ROWS = 4000
# Past this share of changed rows, or a bound of so many margins, too many rows need a second look.
FEW, WIDEST_SHIFT = 0.05, 4.0


@dataclass(frozen=True)
class Earlier:
    """An earlier solution, in the present numbering of the rows. The `departed` support vectors have none."""

    kernel: Kernel
    support: Indices
    coefficients: Vector
    departed: Rows
    departed_coefficients: Vector
    intercept: float
    norm: float
    # For each row, as in `Solution`. It may stop short of the new rows.
    clearance: Array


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


def suits(gram: Gram, dual: Dual, settings: Settings, earlier: Earlier) -> TypeGuard[ComputedGram]:
    """Whether so little has changed that most rows can be passed by."""
    if type(gram) is not ComputedGram or not settings.clearance or settings.max_steps is not None or dual.hard:
        return False
    changes = len(earlier.departed_coefficients) + gram.size - len(earlier.clearance)
    return changes <= FEW * gram.size and _shift(earlier, gram) < WIDEST_SHIFT


def _shift(earlier: Earlier, gram: ComputedGram) -> float:
    return kernel_shift(earlier.kernel, gram.formula.kernel, earlier.departed.shape[1]) * earlier.norm


def solve_nearby(
    gram: ComputedGram, dual: Dual, settings: Settings, earlier: Earlier, report: Callable[[float], None]
) -> Solution:
    """Minimise `dual`, a soft-margin problem. The certificate holds for all of its rows."""
    size, rows = gram.size, dual.rows
    start = dual.spread(earlier.support, earlier.coefficients, size)
    known = np.zeros(size)
    known[: len(earlier.clearance)] = earlier.clearance * CLEARANCE_UNIT
    near, steps, brief = (known[rows] < NEAR) | (start != 0), 0, replace(settings, exact_objective=False)
    while True:
        solution = solve(gram, dual.part(near), brief, start[near], report)
        steps, far = steps + solution.steps, rows[~near]
        clearance = _clearance(gram, far, -dual.linear[~near], known[far], earlier, solution, settings.tol)
        if (clearance > settings.tol).all():
            assert solution.clearance is not None
            solution.clearance[far] = in_bytes(clearance)
            return replace(solution, steps=steps)
        near[np.flatnonzero(~near)[~(clearance > max(NEAR / 2, settings.tol))]] = True
        start = dual.spread(solution.support, solution.coefficients, size)


def _clearance(
    gram: ComputedGram, rows: Indices, signs: Vector, before: Vector, earlier: Earlier, now: Solution, tol: float
) -> Vector:
    """A lower bound on how far outside the margin each of `rows` lies, which is tight where it is under `tol`."""
    change, intercept = np.zeros(gram.size), -now.multipliers[0]
    change[now.support] = now.coefficients
    change[earlier.support] -= earlier.coefficients
    moved, error = _sums(gram.float32 or gram, rows, changed := np.flatnonzero(change), change[changed])
    if len(earlier.departed_coefficients) and len(rows):
        moved -= gram.apply_from(earlier.departed, earlier.departed_coefficients, rows)
    clearance = before + signs * (moved + intercept - earlier.intercept) - error - _shift(earlier, gram)
    for source in gram.float32 or gram, gram:
        doubtful = np.flatnonzero(~(clearance > tol))
        sums, error = _sums(source, rows[doubtful], now.support, now.coefficients)
        clearance[doubtful] = signs[doubtful] * (sums + intercept) - 1 - error
    return clearance


def _sums(gram: ComputedGram, rows: Indices, columns: Indices, coefficients: Vector) -> tuple[Vector, Vector]:
    """Sums of kernel values, and the most that rounding has added to each."""
    drift = float(np.abs(coefficients * gram.norm_bounds[columns]).sum())
    return gram.product(rows, columns, coefficients), gram.rounding[rows] * drift
