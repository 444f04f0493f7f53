"""A regularisation path: problems on the same rows, each started from the solution and gradient of the one before."""

from dataclasses import dataclass

import numpy as np

from margrave.arrays import Vector
from margrave.problems.dual import Dual
from margrave.runtime.threads import checkpoint
from margrave.solvers.kernel.iterate import Iterate
from margrave.solvers.kernel.plan import follows_path, plan_for
from margrave.solvers.kernel.settings import Accuracy
from margrave.solvers.kernel.solution import Solution, ridge_rescaling
from margrave.solvers.kernel.solve import Solver
from margrave.solvers.kernel.start import snapped

# A solution is scaled up with its bounds if it has this many coefficients at them for each free one.
MOSTLY_BOUNDED = 2


@dataclass(frozen=True)
class PathPoint:
    """A solution, its problem's C as the first variable has it, the first sum, and the coefficients at their bounds."""

    solution: Solution
    cost: float
    total: float
    bounded: int

    def scale_for(self, dual: Dual) -> float:
        """What to multiply the coefficients by to come near the solution of `dual`."""
        ratio = _cost(dual) / self.cost
        if dual.ridge is not None:
            return ridge_rescaling(self.solution.quadratic, self.solution.certificate.objective, ratio)
        if self.total:
            return min(ratio, dual.sums[0] / self.total)
        free = len(self.solution.support) - self.bounded
        return ratio if ratio < 1 or self.bounded > MOSTLY_BOUNDED * free else 1.0


class PathSolver:
    """Solves problems that differ only in their bounds, ridges, sums and linear terms, from an optional `start`."""

    def __init__(self, solver: Solver, start: PathPoint | None = None) -> None:
        self.solver, self.start = solver, start
        self._iterate: Iterate | None = None

    def solve(self, dual: Dual) -> Solution:
        checkpoint()
        solver, follows = self.solver, follows_path(dual, self.solver.settings)
        if follows and self.start is not None and self._is_still_optimal(self.start, dual):
            return self.start.solution
        start = self._warm_start(self.start, dual) if follows and self.start is not None else None
        plan = plan_for(solver.gram, dual, solver.settings, start is not None, tabled=solver.table is not None)
        solution, self._iterate = solver.follow(plan, dual, start)
        self.start = None
        if follows and solution.certificate.converged:
            beta = self._spread(solution, dual) if self._iterate is None else self._iterate.beta
            bounded = np.count_nonzero(np.abs(beta) == dual.upper - dual.lower)  # One of a variable's bounds is zero.
            self.start = PathPoint(solution, _cost(dual), dual.sums[0], int(bounded))
        return solution

    def _is_still_optimal(self, last: PathPoint, dual: Dual) -> bool:
        """Whether no bound held the last solution back, and they have only widened. Its duality gap would be stale."""
        if self.solver.settings.accuracy is not Accuracy.SCORES or self._iterate is None:
            return False
        if last.bounded or any(dual.sums) or dual.ridge is not None:
            return False
        return _cost(dual) >= last.cost and np.array_equal(dual.linear, self._iterate.dual.linear)

    def _warm_start(self, last: PathPoint, dual: Dual) -> Iterate | Vector:
        if self._iterate is None or self._iterate.problem.count != len(dual.rows):
            return snapped(self._spread(last.solution, dual) * last.scale_for(dual), dual)
        self._iterate.move_to(dual, last.scale_for(dual))
        return self._iterate

    def _spread(self, solution: Solution, dual: Dual) -> Vector:
        return dual.spread(solution.support, solution.coefficients, self.solver.gram.size)


def _cost(dual: Dual) -> float:
    return float(dual.upper[0] - dual.lower[0] if dual.ridge is None else 0.5 / dual.ridge[0])
