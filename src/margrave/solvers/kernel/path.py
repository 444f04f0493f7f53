"""Solving a run of dual problems on the same rows, each from the solution and the gradient of the one before."""

from dataclasses import dataclass
from math import isclose, sqrt

import numpy as np

from margrave.arrays import Vector
from margrave.matrices.gram.base import Gram
from margrave.problems.dual import Dual
from margrave.runtime.threads import checkpoint
from margrave.solvers.certificate import Status
from margrave.solvers.kernel.decomposition import Settings, solve
from margrave.solvers.kernel.engines import Engine, Engines
from margrave.solvers.kernel.landmark_start import needs_primal
from margrave.solvers.kernel.rounding import refresh
from margrave.solvers.kernel.solution import Solution, conclude
from margrave.solvers.kernel.start import feasible
from margrave.solvers.kernel.subproblem import Subproblem

# As shares of the tolerance: what a descent aims at, and the error that a gradient may have without being
# recomputed in float64. A solution passes when its violation is within the tolerance by twice that error.
AIM, ALLOWANCE = 0.8, 0.05
# Descents after which a problem goes to the exact engine, and after which it goes to the general solver.
ROUGH_LEGS, LEGS = 3, 9
# Where the goal shrinks with the margin, a descent lowers the violation this much before the margin is read again.
MARGIN_GAIN = 0.03
# An engine is of use only while its error from one coefficient at its bound is under this share of the linear term.
COARSEST = 2e-3
# Rows far from every support vector take the intercept's sign. One that is lost in the tolerance is solved for
# to this share of it, or the start would decide all those rows.
FINE = 0.01
# A solution is scaled up with its bounds if it has this many coefficients at them for each free one.
MOSTLY_BOUNDED = 2
# A small problem is solved to this share of the tolerance, so that it scores as its polished fit would.
POLISH = 1e-3


@dataclass(frozen=True)
class Waypoint:
    """A solution, the size of its problem's bounds and sums, and how many coefficients are at their bounds."""

    solution: Solution
    width: float
    total: float
    bounded: int

    def scale_for(self, dual: Dual) -> float:
        """What to multiply the coefficients by to come near the solution of `dual`."""
        ratio = _width(dual) / self.width
        if dual.ridge is not None:
            return self.solution.best_multiple(ratio)
        if self.total:
            return min(ratio, dual.sums[0] / self.total)
        free = len(self.solution.support) - self.bounded
        return ratio if ratio < 1 or self.bounded > MOSTLY_BOUNDED * free else 1.0


class PathSolver:
    """Solves problems that differ only in their bounds, sums and linear terms.

    Each ends within the tolerance. Its objective and gap are good to float64 only if `certified`.
    What the `engines` cannot finish goes to the general solver.
    """

    def __init__(
        self, gram: Gram, settings: Settings, engines: Engines, start: Waypoint | None, certified: bool
    ) -> None:
        self.gram, self.settings, self.engines = gram, settings, engines
        self.start, self.certified = start, certified
        # The last problem, its state, and the estimated error in each variable's gradient.
        self._carried: tuple[Dual, Subproblem, Vector] | None = None
        self._tol = POLISH * settings.tol if settings.polish else settings.tol
        self._scale = 0.0  # The size of the first problem's linear term.

    def solve(self, dual: Dual) -> Solution:
        checkpoint()
        # A start would change the answer, or the error; or there is a better one.
        if dual.hard or self.settings.max_steps is not None or needs_primal(self.gram, dual):
            self.start = self._carried = None
            return solve(self.gram, dual, self.settings)
        if self._carried is not None and len(self._carried[0].rows) != len(dual.rows):
            self._carried = None
        if self._stands(dual):
            assert self.start is not None
            return self.start.solution
        solution, beta = None, None
        if (engine := self._engine_for(dual)) is not None:
            problem, error = self._begin(engine, dual)
            solution, beta = self._descend(engine, dual, problem, error), problem.beta[: problem.count]
            self._carried = dual, problem, error
        if solution is None:
            guess = self._guess(dual) if beta is None else beta
            solution, self._carried = solve(self.gram, dual, self.settings, guess), None
            beta = self._spread(solution, dual)
        bounded = int(np.count_nonzero(np.abs(beta) == dual.upper - dual.lower))  # One of a variable's bounds is zero.
        self.start = Waypoint(solution, _width(dual), dual.sums[0], bounded) if solution.certificate.converged else None
        return solution

    def _stands(self, dual: Dual) -> bool:
        """Whether the last solution is this problem's too: no bound held it back, and they have only widened."""
        if self.certified or self.start is None or self.start.bounded or self._carried is None or any(dual.sums):
            return False
        return (
            dual.ridge is None
            and _width(dual) >= self.start.width
            and bool((dual.linear == self._carried[0].linear).all())
        )

    def _engine_for(self, dual: Dual) -> Engine | None:
        """The fastest engine whose rounding and range leave it of use on this problem."""
        self._scale, width = self._scale or dual.scale or 1.0, _width(dual)
        for engine in (self.engines.rough, self.engines.exact) if 1e-20 < width < 1e20 else ():
            if engine.typical * width * self.gram.max_norm < COARSEST * self._scale:
                return engine
        return None

    def _spread(self, solution: Solution, dual: Dual) -> Vector:
        return dual.spread(solution.support, solution.coefficients, self.gram.size)

    def _guess(self, dual: Dual) -> Vector | None:
        if self.start is None:
            return None
        return _snapped(self._spread(self.start.solution, dual) * self.start.scale_for(dual), dual)

    def _begin(self, engine: Engine, dual: Dual) -> tuple[Subproblem, Vector]:
        """A feasible point with its gradient, and the estimated error in that."""
        count = len(dual.rows)
        if self._carried is None or self.start is None:
            problem = Subproblem.of(dual, feasible(dual, self._guess(dual)))
            error, change = np.zeros(len(problem.rows)), problem.beta
        else:
            (last, problem, error), scale = self._carried, self.start.scale_for(dual)
            problem.gradient -= problem.ridge * problem.beta
            problem.gradient[:count] = scale * (problem.gradient[:count] - last.linear) + dual.linear
            problem.lower[:count], problem.upper[:count] = dual.lower, dual.upper
            problem.beta[:count] = _snapped(scale * problem.beta[:count], dual)
            problem.ridge[:count] = 0.0 if dual.ridge is None else dual.ridge
            problem.gradient += problem.ridge * problem.beta
            error *= scale
            if isclose(scale * last.sums[0], dual.sums[0], rel_tol=1e-13):
                return problem, error
            change = -problem.beta
            problem.beta[:count] = feasible(dual, problem.beta[:count])
            change += problem.beta
        rows, weights = problem.net(change)
        if len(rows):
            engine.add(problem, rows, weights)
            error += engine.error(problem.rows, np.square(weights * engine.norm_bounds[rows]).sum())
        return problem, error

    def _descend(self, engine: Engine, dual: Dual, problem: Subproblem, error: Vector) -> Solution | None:
        """Alternate rough descent with float64 repairs of the gradient. None if that does not reach the tolerance."""
        steps, tol, violation = 0, self._tol, 0.0 if dual.margin is None else problem.survey()[0]
        for leg in range(LEGS):
            engine = engine if leg < ROUGH_LEGS else self.engines.exact
            goal = AIM * tol if dual.margin is None else max(AIM * tol, MARGIN_GAIN * violation)
            steps, wander, arrived = engine.run(problem, goal, steps)
            if not arrived:
                return None
            if wander:
                error += engine.error(problem.rows, wander)
            allowance = 0.0 if self.certified else ALLOWANCE * max(tol, goal)
            if np.maximum.reduce(error) > allowance:
                refresh(self.gram, dual, problem, error, allowance)
            violation, tol = problem.survey()[0], self._tolerance(dual, problem)
            if not tol > 0 and not violation > self._tol:  # A margin that vanishes is for the general solver to name.
                return None
            if violation + 2 * allowance <= tol:
                noise = self.gram.worst_rounding * self.gram.max_norm * _width(dual) * sqrt(problem.count)
                return conclude(dual, problem, self.settings.tol, noise, steps, Status.CONVERGED)
        return None

    def _tolerance(self, dual: Dual, problem: Subproblem) -> float:
        if dual.margin is not None:
            return self._tol * max(min(dual.margin(problem.middle), 1.0), 0.0)
        return FINE * self._tol if abs(problem.middle[0]) < self._tol else self._tol


def _width(dual: Dual) -> float:
    return float(dual.upper[0] - dual.lower[0] if dual.ridge is None else dual.magnitudes[0])


def _snapped(beta: Vector, dual: Dual) -> Vector:
    """`beta` within its bounds, and on any that it misses only by the rounding of a rescaling."""
    nudged = beta * (1 + 1e-14)
    return np.where(nudged >= dual.upper, dual.upper, np.where(nudged <= dual.lower, dual.lower, beta))
