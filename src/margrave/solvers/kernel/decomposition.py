"""The solver of every kernel SVM: descend in float32 while that works, and certify in float64."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import inf, sqrt

import numpy as np

from margrave.arrays import Vector
from margrave.matrices.gram.base import EPSILON, Gram
from margrave.problems.dual import Dual
from margrave.runtime.memory import Scratch
from margrave.solvers.certificate import Status
from margrave.solvers.kernel.descent import Descent, Halt
from margrave.solvers.kernel.fallback import Rescue, Rescued
from margrave.solvers.kernel.landmark_start import landmark_guess, needs_primal
from margrave.solvers.kernel.linear_start import linear_guess
from margrave.solvers.kernel.rounding import (
    at_the_cap,
    blurs,
    drawn_in,
    last_digits,
    let_out,
    refresh,
    restore_sums,
    suits_float32,
)
from margrave.solvers.kernel.solution import Solution, conclude, with_clearance
from margrave.solvers.kernel.start import feasible
from margrave.solvers.kernel.subproblem import Subproblem
from margrave.solvers.kernel.unscaled import Unscaled

# Up to this many rows, float32 saves less than its float64 check costs.
SMALL = 400
# A polished solution aims at this share of `tol`.
POLISH = 1e-7
# Float32 aims at this share of the tolerance, so that the float64 check seldom sends it back.
HEADROOM = 0.85
# After this many steps for each variable, a margin under this share of the coefficients' sum counts as none.
STRUGGLE, COLLAPSE = 100, 1e-8
# A threshold ρ under this share of its scale counts as that much. It is zero when the rows surround the origin.
THINNEST = 1e-3
# More huge columns than this are costly to shrink, and often part the classes with coefficients too small to need it.
FEW_COLUMNS = 64
# Runs of float64 descent that may fail to halve the violation before rounding is blamed.
STRIKES = 2
# Kernel values this coarse come of far-off sparse rows. The same error is in every check, so none would show it.
CANCELLED = 1e-8


@dataclass(frozen=True)
class Settings:
    """When the solver stops, and what it may use on the way. `memory` is in bytes."""

    tol: float
    max_steps: int | None
    shrinking: bool
    memory: int
    # Whether to go far past `tol`, so that equivalent problems agree to many digits.
    polish: bool = False
    # Whether a soft-margin problem's solution is to have its `clearance`.
    clearance: bool = False
    # If not, float64 goes only to the gradients that decide the violation and the gap, if the objective stays sharp.
    exact_objective: bool = True
    scratch: Scratch = field(default_factory=Scratch, repr=False, compare=False)


def step_limit(variables: int) -> int:
    """The steps after which a problem counts as stalled: hundreds of times what sound ones need."""
    return 20_000_000 + 2000 * variables


def solve(
    gram: Gram, dual: Dual, settings: Settings, guess: Vector | None = None,
    report: Callable[[float], None] = lambda distance: None,
) -> Solution:  # fmt: skip
    """Minimise `dual`, starting near `guess`. `report` hears the violation as a multiple of `tol`."""

    def shrunken(gram: Gram, dual: Dual, guess: Vector | None, steps: int) -> tuple[Solution, Vector]:
        resolvable = drawn_in(gram, dual) if dual.hard else dual  # Finite bounds suit the shrunken columns already.
        return _Decomposition(gram, dual, resolvable, settings, report, steps).run(guess)

    unscaled = Unscaled.of(gram, dual, settings.tol)
    if unscaled is not None and len(unscaled.columns) <= FEW_COLUMNS:
        solution = unscaled.solve(shrunken, guess)
    else:
        solution, _ = _Decomposition(gram.whole or gram, dual, drawn_in(gram, dual), settings, report, 0).run(guess)
        if unscaled is not None and solution.status not in (Status.CONVERGED, Status.MAX_ITER):
            solution = unscaled.solve(shrunken, guess)
    report(0.0)
    return solution


class _Decomposition:
    """Runs of descent on `resolvable`, each followed by a float64 check, and then the certificate for `dual`."""

    problem: Subproblem
    # A bound on the error in each variable's gradient.
    error: Vector
    # The matrix that the present run descends on: `gram`, or its float32 twin.
    working: Gram

    def __init__(
        self, gram: Gram, dual: Dual, resolvable: Dual, settings: Settings, report: Callable[[float], None], steps: int
    ) -> None:
        self.gram, self.dual, self.resolvable, self.settings = gram, dual, resolvable, settings
        self.report, self.steps = report, steps
        self.tol = settings.tol * POLISH if settings.polish else settings.tol
        self.budget = steps + step_limit(len(dual.rows)) if settings.max_steps is None else settings.max_steps
        self.rounding = gram.typical_rounding(dual.rows)
        self.noise = self.least_noise = 4 * EPSILON * dual.scale + 1e-300
        self.drift = 0.0  # What `error` has yet to count.
        self.rescue = Rescue(gram, self.resolvable, settings.tol, settings.memory)

    def run(self, guess: Vector | None) -> tuple[Solution, Vector]:
        """The solution, and the value of each variable."""
        gram, dual, settings = self.gram, self.dual, self.settings
        if needs_primal(gram, dual):
            guess = landmark_guess(gram, self.resolvable, settings.tol, self.report)
        elif guess is None and settings.max_steps is None and self.resolvable is dual:
            guess = linear_guess(gram, dual)
        exact = len(dual.rows) <= SMALL * dual.copies or settings.polish or not suits_float32(self.resolvable)
        self.problem, warm = self._start(guess), guess is not None
        del guess  # On many rows, its memory would add to the peak.
        try:
            status = self._descend(warm, gram if exact else gram.float32 or gram)
        except Rescued as rescued:
            self.problem = self._start(rescued.guess)
            status = self._descend(True, gram)
        return self._concluded(status), self.problem.beta[: self.problem.count]

    def _start(self, guess: Vector | None) -> Subproblem:
        return Subproblem.of(self.resolvable, feasible(self.resolvable, guess))

    def _descend(self, warm: bool, working: Gram) -> Status:
        """Go on until a check passes, or until runs in float64 no longer help."""
        gram, settings, problem, self.working = self.gram, self.settings, self.problem, working
        self.error, self.drift, best, strikes = np.zeros(len(problem.rows)), 0.0, inf, 0
        while True:
            rounding = self.rounding if self.working is gram else self.working.typical_rounding(self.dual.rows)
            budget = self.budget - self.steps
            descent = Descent(self.working, rounding, budget, settings.shrinking, settings.scratch, self._watch)
            if best == inf and (warm or any(self.dual.sums)):
                descent.load(problem)
            try:
                status = descent.run(problem, self._goal, settings.memory)
            finally:
                self.steps += descent.steps
                self.rescue.spent += descent.work
            violation = self._check(descent.drift)
            last, self.working = self.working, gram
            if status in (Status.MAX_ITER, Status.UNBOUNDED, Status.COLLAPSED) or not violation > self._goal(problem):
                return status
            if status is Status.ROUNDING or violation > best / 2:
                strikes += last is gram
            elif violation > 10 * self._goal(problem):
                self.working = last
            if strikes >= STRIKES:
                return status
            best = min(best, violation)

    def _goal(self, part: Subproblem) -> float:
        dual, aim = self.dual, self.tol if self.working is self.gram else HEADROOM * self.tol
        if dual.margin is not None:
            thinnest = THINNEST * min(dual.sums[0] * self.gram.max_norm**2, 1.0) if dual.encloses else 0.0
            aim *= min(max(dual.margin(part.middle), thinnest), 1.0)
        return max(aim, self.noise, last_digits(part))

    def _watch(self, part: Subproblem, violation: float, descent: Descent) -> None:
        """Report progress, and leave a descent that has no end or a better way to it."""
        dual, effort = self.dual, (self.steps + descent.steps) / len(self.dual.rows)
        if part is self.problem:
            self.report(violation / self.settings.tol)
        if dual.hard and at_the_cap(part):
            raise Halt(Status.UNBOUNDED)
        if effort > STRUGGLE and part is self.problem and dual.groups is not None and dual.margin is not None:
            least_margin = COLLAPSE * dual.sums[0] * min(self.gram.max_norm**2, 1.0)
            if abs(dual.margin(part.middle)) + violation < least_margin:
                raise Halt(Status.COLLAPSED)
        if self.settings.max_steps is None:
            self.rescue.consider(descent.work, effort, violation / self._goal(part))

    def _check(self, drift: float) -> float:
        """The violation in float64, after a run whose moves came to `drift`."""
        gram, problem, exact = self.gram, self.problem, self.working is self.gram
        columns, coefficients = problem.net(problem.beta)
        sizes = gram.norm_bounds[columns] * coefficients
        self.noise = self.least_noise + self.rounding * sqrt(np.add.reduce(sizes * sizes)) + last_digits(problem)
        self.drift += drift
        if not exact or self.drift * gram.worst_rounding > 1e-6 * self.settings.tol:
            self.error += self.working.rounding[problem.rows] * self.drift
            self.drift = 0.0
            if exact:
                restore_sums(self.resolvable, problem)
        problem.drop_residue(gram)
        if self.dual.ridge is not None and self.dual.copies == 2:
            problem.cancel_twins()
        if self.error.any():  # Also after a run in float64, which can bring in rows whose error is from before.
            refresh(gram, self.dual, problem, self.error, 0.0 if self.settings.exact_objective else self.least_noise)
        return problem.survey()[0]

    def _concluded(self, status: Status) -> Solution:
        """The certificate for the true bounds, and why it falls short if it does."""
        gram, dual, settings, problem = self.gram, self.dual, self.settings, self.problem
        if status is Status.MAX_ITER and settings.max_steps is None:
            status = Status.STALLED
        facts = settings.tol, self.noise, self.steps, status
        solution = conclude(self.resolvable, problem, *facts)
        if not settings.exact_objective and blurs(gram, solution):
            refresh(gram, dual, problem, self.error)
            solution = conclude(self.resolvable, problem, *facts)
        if self.resolvable is not dual:
            solution = replace(solution, certificate=conclude(dual, let_out(dual, problem), *facts).certificate)
        if self.noise > settings.tol and gram.worst_rounding > CANCELLED * gram.max_norm:
            violation = max(solution.certificate.kkt_violation, self.noise)
            solution = replace(
                solution, certificate=replace(solution.certificate, kkt_violation=violation, converged=False)
            )
        if status is Status.CONVERGED and not solution.certificate.converged:
            unbounded = dual.hard and at_the_cap(problem)
            solution = replace(solution, status=Status.UNBOUNDED if unbounded else Status.ROUNDING)
        return with_clearance(solution, dual, problem, self.error, gram.size) if settings.clearance else solution
