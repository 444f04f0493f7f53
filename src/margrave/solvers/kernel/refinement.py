"""The one loop behind every solve: descend with the fastest engine that still helps, and check in float64."""

from collections.abc import Callable
from dataclasses import replace
from math import inf, sqrt

import numpy as np

from margrave.matrices.gram.base import EPSILON, Gram
from margrave.problems.dual import Dual
from margrave.solvers.certificate import Status
from margrave.solvers.kernel import rounding
from margrave.solvers.kernel.engines import Engine
from margrave.solvers.kernel.fallback import InteriorPointFallback, Restart
from margrave.solvers.kernel.iterate import Iterate
from margrave.solvers.kernel.plan import Plan
from margrave.solvers.kernel.progress import Halt, Progress, Run
from margrave.solvers.kernel.route import Route
from margrave.solvers.kernel.settings import Accuracy, Settings
from margrave.solvers.kernel.solution import Solution, conclude, with_screening_margins
from margrave.solvers.kernel.subproblem import Moves, Subproblem

# Float32 aims at this share of the tolerance, so that the float64 check seldom sends it back.
HEADROOM = 0.85
# For scores, a gradient is not recomputed while its error is under this share of the tolerance.
ALLOWANCE = 0.05
# A float64 run's rounding is ignored while it is under this share of the tolerance.
NEGLIGIBLE = 1e-6
# Rows far from every support vector take the intercept's sign. On a path, one that is lost in the tolerance is
# solved for to this share of it, or the start would decide all those rows.
FINE = 0.01
# After this many steps for each variable, a margin is tested for collapse.
COLLAPSE_STEPS = 100
# A margin under this share of the coefficients' sum counts as none.
COLLAPSE = 1e-8
# A threshold ρ under this share of its scale counts as that much. It is zero when the rows surround the origin.
THINNEST = 1e-3
# Runs of the last engine that may fail to halve the violation before rounding is blamed.
MOST_FAILURES = 2
# Kernel values this coarse come of far-off sparse rows. The same error is in every check, so none would show it.
CANCELLED = 1e-8
# These end a solve, whichever engine reports them.
FINAL = (Status.MAX_ITER, Status.UNBOUNDED, Status.COLLAPSED)


class Refinement:
    """Runs of descent on the plan's clipped problem, each followed by a check, and then the certificate for `dual`.

    `engines` gives the engine that a route names. `report` hears the violation as a multiple of `tol`.
    """

    iterate: Iterate

    def __init__(
        self, gram: Gram, dual: Dual, plan: Plan, settings: Settings, engines: Callable[[Route], Engine],
        report: Callable[[float], None], steps: int,
    ) -> None:  # fmt: skip
        self.gram, self.dual, self.plan, self.settings = gram, dual, plan, settings
        self.engines, self.report, self.route = engines, report, [plan.start]
        self.progress = Progress.of(len(dual.rows), settings.max_iter, steps)
        self.fallback = InteriorPointFallback(gram, plan.clipped, settings.tol, settings.memory)
        self._may_diverge = plan.clipped is not dual and rounding.may_diverge(gram, dual)
        # The probable float64 error in the gradient, and the part of it that does not depend on the coefficients.
        self.noise = self._least_noise = 4 * EPSILON * dual.scale + 1e-300
        self._float64_rounding = engines(Route.FLOAT64_BLOCKS).mean_rounding(dual.rows)
        # A check passes when the violation is within the tolerance by twice the error that it allows.
        self._share = 1 - 2 * ALLOWANCE if settings.accuracy is Accuracy.SCORES else 1.0
        self._uncounted = Moves()  # The moves whose rounding the iterate's error does not yet hold.

    def run(self, iterate: Iterate) -> Solution:
        """The solution. `self.iterate` ends there."""
        self.iterate = iterate
        try:
            status = self._refine(self.plan.engines)
        except Restart as restart:
            self.iterate, self._uncounted = Iterate.near(self.plan.clipped, restart.guess), Moves()
            self.route.append(Route.INTERIOR_POINT)
            status = self._refine(self.plan.engines[-1:])
        return self._concluded(status)

    def _refine(self, routes: tuple[Route, ...]) -> Status:
        """Go on until a check passes, or until the last of the engines no longer helps."""
        level, last, best, failures = 0, len(routes) - 1, inf, 0
        while True:
            if routes[level] is not self.route[-1]:
                self.route.append(routes[level])
            status, violation = self._descend(self.engines(routes[level]))
            goal = self._goal(self.iterate.problem, self._share)
            if status in FINAL or not violation > goal:
                return status if status in FINAL else Status.CONVERGED
            failed = status is not Status.CONVERGED or violation > best / 2
            # For a certificate, another float32 run would cost another float64 pass over the support vectors.
            nearly_there = violation <= 10 * goal and self.settings.accuracy is not Accuracy.SCORES
            failures += failed and level == last
            if failures >= MOST_FAILURES:
                return status
            level = last if status is Status.STALLED else min(level + (failed or nearly_there), last)
            best = min(best, violation)

    def _descend(self, engine: Engine) -> tuple[Status, float]:
        """One run and its check. Returns why the run ended, and the violation."""
        iterate, problem, status = self.iterate, self.iterate.problem, Status.CONVERGED
        share = self._share * (1.0 if engine.exact else HEADROOM)
        typical = self._float64_rounding if engine.exact else engine.mean_rounding(self.dual.rows)
        goal_moves = self.dual.margin is not None or self._goal(problem, 1.0) < self.settings.target
        run = Run(lambda part: self._goal(part, share), goal_moves, self._watch, self.progress, typical, Moves())
        run.likely, iterate.likely = iterate.likely, None
        if iterate.pending is not None:
            rows, changes = problem.net(iterate.pending)
            if len(rows):
                engine.add(problem, rows, changes)
            iterate.pending, run.moves = None, Moves.of(self.gram.norm_bounds[rows], changes)
        try:
            engine.descend(problem, run)
        except Halt as halt:
            status = halt.status
        return status, self._check(engine, run.moves)

    def _goal(self, part: Subproblem, share: float) -> float:
        """This share of the violation that `part` must reach, or the least that float64 can show."""
        dual, goal = self.dual, self.settings.target
        if dual.margin is not None:
            thinnest = THINNEST * min(dual.sums[0] * self.gram.max_norm**2, 1.0) if dual.encloses else 0.0
            goal *= min(max(dual.margin(part.middle), thinnest), 1.0)
        elif self.settings.on_path and abs(part.middle[0]) < goal:
            goal *= FINE
        return max(share * goal, self.noise, rounding.last_digits(part))

    def _watch(self, part: Subproblem, violation: float) -> None:
        """Report progress, and leave a descent that has no end or a better way to it."""
        dual, effort, whole = self.dual, self.progress.steps / len(self.dual.rows), part is self.iterate.problem
        if whole:
            self.report(violation / self.settings.tol)
        if self._may_diverge and rounding.at_the_cap(part):
            raise Halt(Status.UNBOUNDED)
        if effort > COLLAPSE_STEPS and whole and dual.groups is not None and dual.margin is not None:
            least_margin = COLLAPSE * dual.sums[0] * min(self.gram.max_norm**2, 1.0)
            if abs(dual.margin(part.middle)) + violation < least_margin:
                raise Halt(Status.COLLAPSED)
        if Route.INTERIOR_POINT in self.plan.fallbacks and self.fallback.is_due(self.progress.seconds, effort):
            self.fallback.consider(self.progress.seconds, violation / self._goal(part, 1.0))

    def _check(self, engine: Engine, moves: Moves) -> float:
        """The violation in float64, after these moves of this engine."""
        gram, dual, problem, error = self.gram, self.dual, self.iterate.problem, self.iterate.error
        columns, coefficients = problem.net(problem.beta)
        sizes = gram.norm_bounds[columns] * coefficients
        self.noise = self._least_noise + self._float64_rounding * sqrt(np.add.reduce(sizes * sizes))
        self.noise += rounding.last_digits(problem)
        self._uncounted += moves
        if not engine.exact or self._uncounted.total * gram.worst_rounding > NEGLIGIBLE * self.settings.tol:
            error += engine.gradient_error(problem.rows, self._uncounted)
            self._uncounted = Moves()
            if engine.exact:
                rounding.restore_sums(self.plan.clipped, problem)
        problem.drop_residue(gram)
        if dual.ridge is not None and dual.copies == 2:
            problem.cancel_twins()
        if np.maximum.reduce(error) > (allowance := self._allowance()):
            rounding.recompute_gradient(gram, dual, problem, error, allowance)
        return problem.kkt_violation()[0]

    def _allowance(self) -> float:
        """The error that a gradient may keep."""
        if self.settings.accuracy is Accuracy.SCORES:
            return self._goal(self.iterate.problem, ALLOWANCE)
        return self._least_noise if self.settings.accuracy is Accuracy.VIOLATION else 0.0

    def _concluded(self, status: Status) -> Solution:
        """The certificate for the true bounds, and why it falls short if it does."""
        gram, dual, settings, clipped = self.gram, self.dual, self.settings, self.plan.clipped
        problem, error = self.iterate.problem, self.iterate.error
        facts = settings.tol, self.noise, self.progress.steps, status
        solution = conclude(clipped, problem, *facts)
        if settings.accuracy is Accuracy.VIOLATION and rounding.shows_in_objective(gram, solution):
            rounding.recompute_gradient(gram, dual, problem, error)
            solution = conclude(clipped, problem, *facts)
        certificate = solution.certificate
        if clipped is not dual:
            certificate = conclude(dual, rounding.restore_bounds(dual, problem), *facts).certificate
        if self.noise > settings.tol and gram.worst_rounding > CANCELLED * gram.max_norm:
            violation = max(certificate.kkt_violation, self.noise)
            certificate = replace(certificate, kkt_violation=violation, converged=False)
        if status is Status.CONVERGED and not certificate.converged:
            status = Status.UNBOUNDED if self._may_diverge and rounding.at_the_cap(problem) else Status.ROUNDING
        solution = replace(solution, certificate=certificate, status=status, route=tuple(self.route))
        return with_screening_margins(solution, dual, problem, error, gram.size) if settings.screening else solution
