"""What rounding allows a dual problem, and the repair of what it has done."""

from dataclasses import replace
from math import fsum, inf, sqrt

import numpy as np

from margrave.arrays import Vector
from margrave.matrices.gram.base import EPSILON, Gram
from margrave.problems.dual import Dual
from margrave.solvers.kernel.solution import Solution
from margrave.solvers.kernel.subproblem import Subproblem

# Coefficients are kept small enough for float64 to resolve the gradient to this share of the linear term.
RESOLUTION = 0.01
# A few wild rows count toward the typical reach only up to so many times the median.
WILD = 100
# Where support vectors are over this share of the rows to recompute, using symmetry saves time.
MOSTLY = 0.6


def last_digits(problem: Subproblem) -> float:
    """The least difference that float64 shows between gradients at the level of the multipliers."""
    return 4 * EPSILON * max(map(abs, problem.middle.tolist()))


def blurs(gram: Gram, solution: Solution) -> bool:
    """Whether float32 may have moved the objective by a tenth of the gap, or by a millionth of itself."""
    rows, certificate = solution.support, solution.certificate
    blur = (gram.float32 or gram).rounding[rows] * gram.norm_bounds[rows] @ solution.coefficients**2
    return bool(blur > min(certificate.duality_gap / 10, 1e-6 * abs(certificate.objective)))


def drawn_in(gram: Gram, dual: Dual) -> Dual:
    """`dual`, with any bound that is too wide for float64 drawn in.

    Past such a bound rounding swamps the gradient, so the best model to be had lies inside it.
    """
    allowance = RESOLUTION * (dual.scale or 1.0) / (EPSILON * sqrt(len(dual.rows)))
    widths = dual.magnitudes
    if dual.margin is not None or np.maximum.reduce(widths) * gram.max_norm**2 <= allowance:
        return dual
    reach = gram.norm_bounds[dual.rows]
    typical = float(min(reach.mean(), WILD * np.median(reach) or inf)) or 1.0
    cap = allowance / (typical * np.maximum(reach, typical))
    if any(dual.sums) and (dual.copies == 1 or np.median(cap / widths) >= 1):
        return dual
    share = np.minimum(cap, widths).sum() / widths.sum()  # The sums of ν-SVR are in proportion to its C.
    lower, upper = np.maximum(dual.lower, -cap), np.minimum(dual.upper, cap)
    return replace(dual, lower=lower, upper=upper, sums=tuple(share * total for total in dual.sums))


def at_the_cap(problem: Subproblem) -> bool:
    """Whether some coefficient has gone as far from zero as it may."""
    return bool((np.abs(problem.beta) >= problem.upper - problem.lower)[: problem.count].any())


def let_out(dual: Dual, problem: Subproblem) -> Subproblem:
    """A solution of `drawn_in(dual)` as a feasible point of `dual`, with the same gradient."""
    beta = problem.beta[: problem.count].copy()
    if any(dual.sums):  # A row's two coefficients make up the sums together, which leaves its own as it is.
        room = np.minimum(dual.upper[::2] - beta[::2], beta[1::2] - dual.lower[1::2])
        beta += np.outer(room * ((dual.sums[0] - beta[::2].sum()) / room.sum()), [1, -1]).ravel()
    wider = Subproblem.of(dual, beta)
    wider.gradient[:] = problem.gradient
    return wider


def suits_float32(dual: Dual) -> bool:
    """Whether the coefficients stay well inside float32's range."""
    return bool(1e-20 < np.maximum.reduce(dual.magnitudes) < 1e20)


def restore_sums(dual: Dual, problem: Subproblem) -> None:
    """Undo the creep of each group's sum over many steps, which huge kernel values would magnify."""
    beta = problem.beta[: problem.count]
    room = np.minimum(problem.upper - problem.beta, problem.beta - problem.lower)[: problem.count]
    for group, required in enumerate(dual.sums):
        members = np.arange(len(beta)) if dual.groups is None else np.flatnonzero(dual.groups == group)
        excess, freest = fsum(np.append(beta[members], -required).data), members[room[members].argmax()]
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
        part.gradient[: part.count] = dual.linear[doubtful] + (part.ridge * part.beta)[: part.count]
        if len(part.net(part.beta)[0]) == len(columns) > MOSTLY * part.distinct_count:
            part.add_own(gram)
        else:
            part.add(gram, columns, coefficients)
        problem.gradient[doubtful], error[doubtful] = part.gradient[: part.count], 0.0
