"""The solver of every kernel SVM: descend in float32 while that works, and certify in float64."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import fsum, inf, sqrt

import numpy as np

from margrave.arrays import Vector
from margrave.kernels.gram import EPSILON, Gram
from margrave.problems.dual import Dual
from margrave.runtime.memory import Scratch
from margrave.solvers.certificate import Status
from margrave.solvers.descent import Descent, Halt
from margrave.solvers.landmark_start import landmark_guess, needs_primal
from margrave.solvers.linear_start import linear_guess
from margrave.solvers.solution import Solution, conclude, with_clearance
from margrave.solvers.start import feasible
from margrave.solvers.subproblem import Subproblem

# Up to this many rows, float32 saves less than its float64 check costs.
SMALL = 400
# A polished solution aims at this share of `tol`.
POLISH = 1e-7
# Coefficients are kept small enough for float64 to resolve the gradient to this share of the linear term.
RESOLUTION = 0.01
# Float32 aims at this share of the tolerance, so that the float64 check seldom sends it back.
HEADROOM = 0.85
# After this many steps for each variable, a margin under this share of the coefficients' sum counts as none.
STRUGGLE, COLLAPSE = 100, 1e-8
# A threshold ρ under this share of its scale counts as that much. It is zero when the rows surround the origin.
THINNEST = 1e-3
# Runs of float64 descent that may fail to halve the violation before rounding is blamed.
STRIKES = 2
# Where support vectors are over this share of the rows to recompute, using symmetry saves time.
MOSTLY = 0.6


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
    count = len(dual.rows)
    scale = float(np.maximum.reduce(np.abs(dual.linear)))
    resolvable = _resolvable(gram, dual, scale or 1.0)
    if needs_primal(gram, dual):
        guess = landmark_guess(gram, resolvable, settings.tol, report)
    elif guess is None and settings.max_steps is None and resolvable is dual:
        guess = linear_guess(gram, dual)
    problem = Subproblem.of(resolvable, feasible(resolvable, guess))
    tol = settings.tol * POLISH if settings.polish else settings.tol
    budget = step_limit(count) if settings.max_steps is None else settings.max_steps
    rounding = float(np.add.reduce(gram.rounding[dual.rows])) / count
    noise = least_noise = 4 * EPSILON * scale + 1e-300
    hard, least_margin = dual.hard, COLLAPSE * dual.sums[0] * min(gram.longest_reach**2, 1.0)
    thinnest = THINNEST * min(dual.sums[0] * gram.longest_reach**2, 1.0) if dual.encloses else 0.0

    def goal(part: Subproblem) -> float:
        aim = tol if working is gram else HEADROOM * tol
        return max(aim if dual.margin is None else aim * min(max(dual.margin(part.middle), thinnest), 1.0), noise)

    def watch(part: Subproblem, violation: float, taken: int) -> None:
        if part is problem:
            report(violation / settings.tol)
        if hard and (np.abs(part.beta) >= part.upper - part.lower)[: part.count].any():
            raise Halt(Status.UNBOUNDED)
        struggling = dual.groups is not None and part is problem and steps + taken > STRUGGLE * count
        if struggling and dual.margin is not None and abs(dual.margin(part.middle)) + violation < least_margin:
            raise Halt(Status.COLLAPSED)

    exact = problem.distinct_count <= SMALL or settings.polish or not suits_float32(resolvable)
    working = gram if exact or gram.rough is None else gram.rough
    error = np.zeros(len(problem.rows))  # A bound on the error in each variable's gradient.
    steps, drift, best, strikes = 0, 0.0, inf, 0
    while True:
        typical = rounding if working is gram else float(np.add.reduce(working.rounding[dual.rows])) / count
        descent = Descent(working, typical, budget - steps, settings.shrinking, settings.scratch, watch)
        if best == inf and (guess is not None or any(dual.sums)):
            descent.load(problem)
        status = descent.run(problem, goal, settings.memory)
        steps += descent.steps

        columns, coefficients = problem.net(problem.beta)
        sizes = gram.reach[columns] * coefficients
        level = max(map(abs, problem.middle.tolist()))
        noise = least_noise + rounding * sqrt(np.add.reduce(sizes * sizes)) + 4 * EPSILON * level
        drift += descent.drift
        if working is not gram or drift * gram.worst_rounding > 1e-6 * settings.tol:
            error += working.rounding[problem.rows] * drift
            drift = 0.0
            if working is gram:
                _restore_sums(dual, problem)
        problem.drop_residue(gram)
        if error.any():  # Also after a run in float64, which can bring in rows whose error is from before.
            refresh(gram, dual, problem, error, 0.0 if settings.exact_objective else least_noise)
        violation, _ = problem.survey()
        last, working = working, gram
        if status in (Status.MAX_ITER, Status.UNBOUNDED, Status.COLLAPSED) or not violation > goal(problem):
            break
        if status is Status.ROUNDING or violation > best / 2:
            strikes += last is gram
        elif violation > 10 * goal(problem):
            working = last
        if strikes >= STRIKES:
            break
        best = min(best, violation)

    if resolvable is not dual:
        problem.lower[:count], problem.upper[:count] = dual.lower, dual.upper
    if status is Status.MAX_ITER and settings.max_steps is None:
        status = Status.STALLED
    solution = conclude(dual, problem, settings.tol, noise, steps, status)
    if not settings.exact_objective and _blurs(gram, solution):
        refresh(gram, dual, problem, error)
        solution = conclude(dual, problem, settings.tol, noise, steps, status)
    if status is Status.CONVERGED and not solution.certificate.converged:
        capped = hard and (np.abs(problem.beta[:count]) >= resolvable.upper - resolvable.lower).any()
        solution = replace(solution, status=Status.UNBOUNDED if capped else Status.ROUNDING)
    report(0.0)
    return with_clearance(solution, dual, problem, error, len(gram.reach)) if settings.clearance else solution


def _blurs(gram: Gram, solution: Solution) -> bool:
    """Whether float32 may have moved the objective by a tenth of the gap, or by a millionth of itself."""
    rows, certificate = solution.support, solution.certificate
    blur = (gram.rough or gram).rounding[rows] * gram.reach[rows] @ solution.coefficients**2
    return bool(blur > min(certificate.duality_gap / 10, 1e-6 * abs(certificate.objective)))


def _resolvable(gram: Gram, dual: Dual, scale: float) -> Dual:
    """`dual`, with any bound that is too wide for float64 drawn in.

    Past such a bound rounding swamps the gradient, so the best model to be had lies inside it.
    """
    allowance = RESOLUTION * scale / (EPSILON * sqrt(len(dual.rows)))
    if any(dual.sums) or np.maximum.reduce(dual.upper - dual.lower) * gram.longest_reach**2 <= allowance:
        return dual
    reach = gram.reach[dual.rows]
    typical = float(reach.mean()) or 1.0
    cap = allowance / (typical * np.maximum(reach, typical))
    return replace(dual, lower=np.maximum(dual.lower, -cap), upper=np.minimum(dual.upper, cap))


def suits_float32(dual: Dual) -> bool:
    """Whether the coefficients stay well inside float32's range."""
    return bool(1e-20 < np.maximum.reduce(dual.upper - dual.lower) < 1e20)


def _restore_sums(dual: Dual, problem: Subproblem) -> None:
    """Undo the creep of each group's sum over many steps, which huge kernel values would magnify."""
    beta = problem.beta[: problem.count]
    room = np.minimum(problem.upper - problem.beta, problem.beta - problem.lower)[: problem.count]
    for group, required in enumerate(dual.sums):
        members = np.arange(len(beta)) if dual.groups is None else np.flatnonzero(dual.groups == group)
        excess, freest = fsum([*beta[members].tolist(), -required]), members[room[members].argmax()]
        if abs(excess) < room[freest]:
            beta[freest] -= excess


def refresh(gram: Gram, dual: Dual, problem: Subproblem, error: Vector, allowance: float = 0.0) -> None:
    """Recompute in float64 each gradient that the certificate depends on, and clear its `error`.

    Those are the support vectors', and any that its error could put at either end of a group's range.
    With an `allowance`, only the violation is wanted, and only to within that.
    """
    columns, coefficients = problem.net(problem.beta)
    while True:
        problem.survey()
        ends = np.minimum(problem.low, problem.high), np.maximum(problem.low, problem.high)
        needed = problem.within(*ends, error) if allowance else problem.within(*ends, error) | (problem.beta != 0)
        doubtful = (needed & (error > allowance)).nonzero()[0]
        if not len(doubtful):
            return
        part = problem.part(doubtful)
        part.gradient[: part.count] = dual.linear[doubtful]
        if len(part.net(part.beta)[0]) == len(columns) > MOSTLY * part.distinct_count:
            part.add_own(gram)
        else:
            part.add(gram, columns, coefficients)
        problem.gradient[doubtful], error[doubtful] = part.gradient[: part.count], 0.0
