"""The solver of every kernel SVM. It makes a plan for a problem, and carries it out."""

from collections.abc import Callable
from dataclasses import replace

from margrave.arrays import Vector
from margrave.matrices.gram.base import Gram
from margrave.matrices.gram.exponents import DistanceTable
from margrave.problems.dual import Dual
from margrave.solvers.certificate import Status
from margrave.solvers.kernel.coarse_start import coarse_start
from margrave.solvers.kernel.engines import Engine, engine_for
from margrave.solvers.kernel.iterate import Iterate
from margrave.solvers.kernel.landmark_start import landmark_guess
from margrave.solvers.kernel.least_squares import least_squares_guess
from margrave.solvers.kernel.linear_start import linear_guess
from margrave.solvers.kernel.plan import Plan, plan_for
from margrave.solvers.kernel.refinement import Refinement
from margrave.solvers.kernel.route import Route
from margrave.solvers.kernel.sample import best_within
from margrave.solvers.kernel.screening import EarlierFit, solve_screened
from margrave.solvers.kernel.settings import Accuracy, Settings
from margrave.solvers.kernel.solution import Solution

# The tolerance of a loose solution.
LOOSE_TOL = 0.1
# The most steps for each variable of a loose solution.
LOOSE_STEPS = 20

# Hears the violation as a multiple of `tol`.
Report = Callable[[float], None]


def _silent(distance: float) -> None:
    pass


def solve(
    gram: Gram, dual: Dual, settings: Settings, guess: Vector | None = None, report: Report = _silent,
    earlier: EarlierFit | None = None,
) -> Solution:  # fmt: skip
    """Minimise `dual`, starting near `guess`, or from an `earlier` fit on nearly the same rows."""
    plan = plan_for(gram, dual, settings, guess is not None, earlier)
    solution, _ = Solver(gram, settings, None, report).follow(plan, dual, guess, earlier)
    report(0.0)
    return solution


def solve_loosely(gram: Gram, dual: Dual, settings: Settings) -> Solution:
    """A solution that shows which rows are support vectors, and little more."""
    limit = LOOSE_STEPS * len(dual.rows)
    loose = replace(settings, tol=LOOSE_TOL, max_iter=limit, polish=False, screening=False, accuracy=Accuracy.SCORES)
    return Solver(gram, loose).follow(replace(plan_for(gram, dual, loose), fallbacks=()), dual)[0]


class Solver:
    """Solves problems over one kernel matrix, on one thread. It keeps its engines from one problem to the next."""

    def __init__(
        self, gram: Gram, settings: Settings, table: DistanceTable | None = None, report: Report = _silent
    ) -> None:
        self.gram, self.settings, self.table, self.report = gram, settings, table, report
        self._engines: dict[Route, Engine] = {}

    def follow(
        self, plan: Plan, dual: Dual, start: Iterate | Vector | None = None, earlier: EarlierFit | None = None
    ) -> tuple[Solution, Iterate | None]:
        """The solution by this plan. With it comes its iterate, if another problem can start from that."""
        guess = start.beta if isinstance(start, Iterate) else start
        if plan.reduction is Route.SCREENING:
            assert earlier is not None
            return _led_by(
                Route.SCREENING, solve_screened(self.gram, dual, earlier, self._part, self.settings.tol)
            ), None
        if plan.reduction is Route.PROXIMAL:
            return self._by_proximal_rounds(plan, guess), None
        solution, iterate = self._refined(plan, dual, start)
        if Route.PROXIMAL in plan.fallbacks and solution.status not in (Status.CONVERGED, Status.MAX_ITER):
            return self._by_proximal_rounds(plan, guess), None
        if Route.SAMPLE in plan.fallbacks and solution.status is Status.MAX_ITER and plan.clipped is dual:
            better = best_within(self.gram, dual, solution, iterate.beta, self._within_steps, self.settings.tol)
            return replace(better, route=(*solution.route, Route.SAMPLE)), None
        solution = solution if self.gram.whole is None else _led_by(Route.STORED, solution)
        return solution, iterate if plan.clipped is dual else None

    def _refined(
        self, plan: Plan, dual: Dual, start: Iterate | Vector | None, steps: int = 0
    ) -> tuple[Solution, Iterate]:
        refinement = Refinement(
            self.gram.whole or self.gram, dual, plan, self.settings, self._engine, self.report, steps
        )
        return refinement.run(self._first_iterate(plan, start)), refinement.iterate

    def _first_iterate(self, plan: Plan, start: Iterate | Vector | None) -> Iterate:
        dual = plan.clipped
        if plan.start is Route.LANDMARK_START:
            assert self.gram.nystrom is not None
            return Iterate.near(dual, landmark_guess(self.gram.nystrom, dual, self.settings.tol, self.report))
        if plan.start is Route.COARSE_START:
            return coarse_start(self.gram, dual, lambda sample: solve_loosely(self.gram, sample, self.settings))
        if plan.start is Route.LINEAR_START:
            return Iterate.near(dual, linear_guess(self.gram, dual))
        if plan.start is Route.CONJUGATE_GRADIENTS:
            gram, guess = self.gram.whole or self.gram, start.beta if isinstance(start, Iterate) else start
            found = least_squares_guess(gram, dual, self.settings.target, guess, self.settings.memory, self.report)
            return Iterate.near(dual, found)
        if isinstance(start, Iterate):
            return start if start.dual is dual else Iterate.near(dual, start.beta)
        return Iterate.near(dual, start)

    def _engine(self, route: Route) -> Engine:
        if route not in self._engines:
            self._engines[route] = engine_for(route, self.gram.whole or self.gram, self.settings, self.table)
        return self._engines[route]

    def _part(self, dual: Dual, guess: Vector) -> Solution:
        """Solve for the rows that screening has kept."""
        return solve(self.gram, dual, replace(self.settings, accuracy=Accuracy.VIOLATION), guess, self.report)

    def _within_steps(self, dual: Dual, guess: Vector | None, steps: int) -> tuple[Solution, Vector]:
        settings = replace(self.settings, max_iter=steps, screening=False)
        plan = plan_for(self.gram, dual, settings, guess is not None)
        solution, iterate = Solver(self.gram, settings)._refined(plan, dual, guess)
        return solution, iterate.beta

    def _by_proximal_rounds(self, plan: Plan, guess: Vector | None) -> Solution:
        settings, route = replace(self.settings, accuracy=Accuracy.CERTIFICATE, on_path=False), {Route.PROXIMAL: None}

        def one_round(gram: Gram, dual: Dual, guess: Vector | None, steps: int) -> tuple[Solution, Vector]:
            own = plan_for(gram, dual, settings, guess is not None, shrunken=True)
            solution, iterate = Solver(gram, settings, None, self.report)._refined(own, dual, guess, steps)
            route.update(dict.fromkeys(solution.route))
            return solution, iterate.beta

        assert plan.unscaled is not None
        return replace(plan.unscaled.solve(one_round, guess), route=tuple(route))


def _led_by(route: Route, solution: Solution) -> Solution:
    return replace(solution, route=(route, *solution.route))
