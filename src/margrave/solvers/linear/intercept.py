"""Picks one intercept where several would do."""

from dataclasses import replace

import numpy as np

from margrave.matrices.design.base import Design
from margrave.problems.linear import LinearProblem
from margrave.solvers.certificate import Status
from margrave.solvers.linear.solution import LinearSolution, certify, residuals_of

_DUST = 1e-9  # A β this near a bound, relative to the largest, is at it.


def settled_intercept(design: Design, problem: LinearProblem, solution: LinearSolution, tol: float) -> LinearSolution:
    """With no row on a corner, a whole range of intercepts is optimal: take its middle, as LIBSVM does.

    For one class, rows on the boundary are put just inside it, so that at most a share ν lie outside.
    """
    if problem.squared or not design.free:
        return solution
    beta, lower, upper, epsilon = solution.beta, problem.lower, problem.upper, problem.epsilon
    dust = _DUST * np.abs(beta).max()
    at_zero, at_upper = np.abs(beta) <= dust, beta >= upper - dust
    if (at_zero | at_upper | (beta <= lower + dust)).all():
        beta = np.select([at_zero, at_upper], [0.0, upper], lower)
    elif not problem.total:
        return solution
    weights = solution.weights.copy()
    if problem.total:  # With ν = 1 any low intercept is optimal, even one that swamps the scores.
        weights[-1] = 0.0
    residuals = residuals_of(design, problem, weights)
    can_rise = (beta < upper) & (at_zero | ~at_upper)  # An outlier may fall short of its bound by rounding.
    least = (residuals - np.where(beta >= 0, epsilon, -epsilon))[can_rise].max(initial=-np.inf)
    most = (residuals - np.where(beta > 0, epsilon, -epsilon))[beta > lower].min(initial=np.inf)
    shift = (least + most) / 2 if -np.inf < least < most < np.inf else solution.weights[-1] - weights[-1]

    def shifted(shift: float) -> LinearSolution:
        moved = np.append(weights[:-1], weights[-1] + shift)
        feasible, certificate = certify(design, problem, moved, beta, residuals - shift, tol)
        status = Status.ROUNDING if solution.certificate.converged and not certificate.converged else solution.status
        return replace(solution, weights=moved, beta=feasible, certificate=certificate, status=status)

    if not problem.total:
        return settled if (settled := shifted(shift)).certificate.converged else solution
    rounding = 16 * np.finfo(float).eps * np.sqrt(design.squares.max()) * np.linalg.norm(solution.weights[:-1])
    if least > -np.inf and (settled := shifted(max(shift, least + rounding))).certificate.converged:
        return settled
    # β does not say which rows are on the boundary. The best intercept for these weights leaves out a share ν.
    order = np.argsort(-residuals)
    return shifted(residuals[order[upper[order].cumsum()[:-1].searchsorted(problem.total, "right")]] + rounding)
