"""Picks one intercept where several would do."""

from dataclasses import replace

import numpy as np

from margrave.arrays import Indices, Vector
from margrave.matrices.design.base import Design
from margrave.problems.linear import LinearProblem
from margrave.solvers.certificate import Status
from margrave.solvers.linear.certificates import certify, residuals_of
from margrave.solvers.linear.solution import LinearSolution

_AT_BOUND = 1e-9  # A β this near a bound, relative to the largest, is at it.


def with_unique_intercept(
    design: Design, problem: LinearProblem, solution: LinearSolution, tol: float
) -> LinearSolution:
    """With no free support vector, a whole range of intercepts is optimal: take its middle, as LIBSVM does.

    For one class, rows on the boundary are put just inside it, so that at most a share ν lie outside.
    """
    if problem.squared or not design.free:
        return solution
    beta, lower, upper, epsilon = solution.beta, problem.lower, problem.upper, problem.epsilon
    tolerance = _AT_BOUND * np.abs(beta).max()
    at_zero, at_upper = np.abs(beta) <= tolerance, beta >= upper - tolerance
    if (at_zero | at_upper | (beta <= lower + tolerance)).all():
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
        return candidate if (candidate := shifted(shift)).certificate.converged else solution
    rounding = 16 * np.finfo(float).eps * _largest_terms(design, solution.weights, np.flatnonzero(beta))
    if least > -np.inf and (candidate := shifted(max(shift, least + rounding))).certificate.converged:
        return candidate
    # β does not say which rows are on the boundary. The best intercept for these weights leaves out a share ν.
    order = np.argsort(-residuals)
    return shifted(residuals[order[upper[order].cumsum()[:-1].searchsorted(problem.total, "right")]] + rounding)


def _largest_terms(design: Design, weights: Vector, rows: Indices) -> float:
    """A bound on Σ |wx| over each of these rows, which the rounding of its score is proportional to."""
    by_columns = np.sqrt(design.gram_diagonal(rows, np.ones(len(rows)))[:-1]) @ np.abs(weights[:-1])
    return float(min(by_columns, np.sqrt(design.row_squares[rows].max(initial=0)) * np.linalg.norm(weights[:-1])))
