"""The solver's model of rounding error: what it allows a problem, and the repair of what it has done.

Entry (i, j) of a kernel matrix is wrong by about rounding[i] × ‖φ(xⱼ)‖. So once coefficients have made some `Moves`,
row i's gradient is wrong by at most about rounding[i] × their total, and probably by rounding[i] × the root of their
squares.
"""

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
# A few outlying rows count toward the typical norm only up to this many times the median.
OUTLYING = 100
# Where support vectors are over this share of the rows to recompute, using symmetry saves time.
SYMMETRIC_SHARE = 0.6
# Errors add up to more than their root sum of squares, as running sums of like signs are rounded too. This factor
# is above the most seen on real data.
SAFETY = 20.0
# The same for a distance table, which sums only four values at a time in float32.
TABLE_SAFETY = 5.0
# The share of either factor that remains when nearly all kernel values are close to zero.
LEAST_SAFETY = 0.15


def safety_share(gram: Gram) -> float:
    """The share of a safety factor that this matrix needs."""
    return min(LEAST_SAFETY + sqrt(gram.typical_similarity), 1.0)


def last_digits(problem: Subproblem) -> float:
    """The least difference that float64 shows between gradients at the level of the multipliers."""
    return 4 * EPSILON * max(map(abs, problem.middle.tolist()))


def shows_in_objective(gram: Gram, solution: Solution) -> bool:
    """Whether float32 may have moved the objective by a tenth of the gap, or by a millionth of itself."""
    rows, certificate = solution.support, solution.certificate
    error = (gram.float32 or gram).rounding[rows] * gram.norm_bounds[rows] @ solution.coefficients**2
    return bool(error > min(certificate.duality_gap / 10, 1e-6 * abs(certificate.objective)))


def suits_float32(dual: Dual) -> bool:
    """Whether the coefficients stay well inside float32's range."""
    return 1e-20 < dual.max_magnitude < 1e20


def may_diverge(gram: Gram, dual: Dual) -> bool:
    """Whether the objective may have no minimum: under a hard margin, or a ridge on an indefinite kernel."""
    return dual.hard or (dual.ridge is not None and not gram.is_convex(dual.rows))


def clip_bounds(gram: Gram, dual: Dual) -> Dual:
    """`dual`, with finite bounds if it may diverge, and with none that is too wide for float64.

    Past such a bound rounding swamps the gradient, so the best model to be had lies inside it.
    """
    dual = dual.boxed() if may_diverge(gram, dual) else dual
    allowance = RESOLUTION * (dual.scale or 1.0) / (EPSILON * sqrt(len(dual.rows)))
    if dual.margin is not None or dual.max_magnitude * gram.max_norm**2 <= allowance:
        return dual
    norms, widths = gram.norm_bounds[dual.rows], dual.magnitudes
    typical = float(min(norms.mean(), OUTLYING * np.median(norms) or inf)) or 1.0
    cap = allowance / (typical * np.maximum(norms, typical))
    if any(dual.sums) and (dual.copies == 1 or np.median(cap / widths) >= 1):
        return dual
    share = np.minimum(cap, widths).sum() / widths.sum()  # The sums of ν-SVR are in proportion to its C.
    lower, upper = np.maximum(dual.lower, -cap), np.minimum(dual.upper, cap)
    return replace(dual, lower=lower, upper=upper, sums=tuple(share * total for total in dual.sums))


def at_the_cap(problem: Subproblem) -> bool:
    """Whether some coefficient has gone as far from zero as it may."""
    return bool((np.abs(problem.beta) >= np.maximum(problem.upper, -problem.lower))[: problem.count].any())


def restore_bounds(dual: Dual, problem: Subproblem) -> Subproblem:
    """A solution of `clip_bounds(gram, dual)` as a feasible point of `dual`, with the same gradient."""
    beta = problem.beta[: problem.count].copy()
    if any(dual.sums):  # A row's two coefficients make up the sums together, which leaves its own as it is.
        room = np.minimum(dual.upper[::2] - beta[::2], beta[1::2] - dual.lower[1::2])
        beta += np.outer(room * ((dual.sums[0] - beta[::2].sum()) / room.sum()), [1, -1]).ravel()
    wider = Subproblem.of(dual, beta)
    wider.gradient[:] = problem.gradient
    return wider


def restore_sums(dual: Dual, problem: Subproblem) -> None:
    """Undo the creep of each group's sum over many steps, which huge kernel values would magnify."""
    beta = problem.beta[: problem.count]
    room = np.minimum(problem.upper - problem.beta, problem.beta - problem.lower)[: problem.count]
    for group, required in enumerate(dual.sums):
        members = np.arange(len(beta)) if dual.groups is None else np.flatnonzero(dual.groups == group)
        excess, freest = fsum(np.append(beta[members], -required).data), members[room[members].argmax()]
        if abs(excess) < room[freest]:
            beta[freest] -= excess


def recompute_gradient(gram: Gram, dual: Dual, problem: Subproblem, error: Vector, allowance: float = 0.0) -> None:
    """Recompute in float64 each gradient that the certificate depends on, and clear its `error`.

    Those are the support vectors', and any that its error could put at either end of a group's range.
    With an `allowance`, only the violation is wanted, and only to within that.
    """
    columns, coefficients = problem.net(problem.beta)
    while True:
        problem.kkt_violation()
        ends = np.minimum(problem.low, problem.high), np.maximum(problem.low, problem.high)
        needed = problem.within(*ends, error) if allowance else problem.within(*ends, error) | (problem.beta != 0)
        doubtful = (needed & (error > allowance)).nonzero()[0]
        if not len(doubtful):
            return
        part = problem.part(doubtful)
        part.gradient[: part.count] = dual.linear[doubtful] + (part.ridge * part.beta)[: part.count]
        if len(part.net(part.beta)[0]) == len(columns) > SYMMETRIC_SHARE * part.distinct_count:
            part.add_own(gram)
        else:
            part.add(gram, columns, coefficients)
        problem.gradient[doubtful], error[doubtful] = part.gradient[: part.count], 0.0
