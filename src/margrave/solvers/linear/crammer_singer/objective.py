"""The dual variables and the certificate of Crammer and Singer's problem, which both of its methods need.

Arrays over the rows have a column for each class, and the weights have a row for each.
"""

import numpy as np

from margrave.arrays import Array
from margrave.matrices.design.base import Design
from margrave.matrices.design.products import matmat, rmatmat
from margrave.problems.linear import CrammerSingerProblem
from margrave.solvers.certificate import Certificate, Status
from margrave.solvers.linear.certificates import ROUNDING_SHOWS, effective_c, nearest_rmatvec
from margrave.solvers.linear.solution import LinearSolution, Monitor


def augmented_scores(design: Design, problem: CrammerSingerProblem, weights: Array) -> Array:
    """Each class's score plus its margin, less the score of the row's own class. A row's loss is its largest."""
    scores = matmat(design, weights)
    scores -= scores[problem.own][:, None]
    scores += problem.margins
    return scores


def beta_of(problem: CrammerSingerProblem, alpha: Array) -> Array:
    beta = alpha * -problem.cost[:, None]
    beta[problem.own] = 0.0
    beta[problem.own] = -np.einsum("ik->i", beta)  # Not cost × (1 − α), which a huge C would round away.
    return beta


def alpha_of(problem: CrammerSingerProblem, beta: Array | None) -> Array:
    """The inverse of `beta_of`. None stands for β = 0."""
    alpha = np.zeros((len(problem.labels), problem.classes))
    if beta is not None:
        np.divide(-beta, problem.cost[:, None], out=alpha, where=problem.cost[:, None] > 0)
    alpha[problem.own] += 1.0
    return np.maximum(alpha, 0.0)


def feasible(problem: CrammerSingerProblem, beta: Array) -> Array:
    """A β near this one whose α lies on the simplex in each row."""
    beta = np.minimum(beta, 0.0)
    beta[problem.own] = 0.0
    beta[problem.own] = totals = -beta.sum(axis=1)
    return beta * np.divide(problem.cost, totals, out=np.ones(len(beta)), where=totals > problem.cost)[:, None]


def certificate_of(
    design: Design,
    problem: CrammerSingerProblem,
    weights: Array,
    beta: Array,
    scores: Array,
    dual_weights: Array,
    tol: float,
) -> Certificate:
    """The certificate, given the augmented `scores` and `dual_weights`, Σ βx. It holds only for a balanced β."""
    losses = problem.cost @ scores.max(axis=1)
    mismatch = 0.0 if dual_weights is weights else _penalty(design, weights - dual_weights)
    gap = max(losses + np.vdot(beta, scores), 0.0) + mismatch
    return Certificate.of_gap(gap, _penalty(design, weights) + losses, tol)


def certify(
    design: Design, problem: CrammerSingerProblem, weights: Array, beta: Array, tol: float
) -> tuple[Array, Array, Certificate]:
    """The weights with intercepts that sum to zero, a feasible β near this one, and their certificate."""
    if design.free:
        weights, beta = weights.copy(), _balanced(problem, beta)
        weights[:, -1] -= weights[:, -1].mean()  # Only the differences between intercepts count.
    scores, dual_weights = augmented_scores(design, problem, weights), rmatmat(design, beta)
    certificate = certificate_of(design, problem, weights, beta, scores, dual_weights, tol)
    if effective_c(design, problem) > ROUNDING_SHOWS or not certificate.converged:
        nearest = [nearest_rmatvec(design, *one) for one in zip(beta.T, dual_weights, weights, strict=True)]
        certificate = certificate_of(design, problem, weights, beta, scores, np.array(nearest), tol)
    return weights, beta, certificate


def finished(
    design: Design, problem: CrammerSingerProblem, weights: Array, beta: Array, status: Status, monitor: Monitor
) -> LinearSolution | None:
    """The solution, unless the true certificate shows that there is more to do. Its β has a row for each class."""
    weights, beta, certificate = certify(design, problem, weights, beta, monitor.goal.tol)
    if certificate.converged or status != Status.CONVERGED:
        return monitor.solution(weights, beta.T, certificate, status)
    return None


def _penalty(design: Design, weights: Array) -> float:
    penalised = weights[:, :-1] if design.free else weights
    return float(np.vecdot(penalised, penalised).sum() / 2)


def _balanced(problem: CrammerSingerProblem, beta: Array) -> Array:
    """β with each class's rows scaled down until every column sums to zero."""
    flows = np.stack([np.bincount(problem.labels, column, problem.classes) for column in beta.T])
    if (np.abs(flows.sum(axis=1)) <= 1e-14 * flows.diagonal()).all():
        return beta
    # The scales that balance the flows form a cone; take the point of it that is nearest all ones.
    scales = np.maximum(1 - np.linalg.lstsq(flows, flows.sum(axis=1), rcond=1e-13)[0], 0.0)
    return beta * (scales / max(scales.max(), 1.0))[problem.labels, None]
