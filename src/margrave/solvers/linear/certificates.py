"""The duality gap of a linear problem with the L2 penalty, and the feasible dual point that it needs."""

import numpy as np

from margrave.arrays import Mask, Vector
from margrave.compiled.linear.losses import loss_and_gap
from margrave.matrices.design.base import Design
from margrave.problems.linear import LinearProblem, Problem
from margrave.solvers.certificate import HUGE_COLUMN, ONE_CLASS_FLOOR, Certificate

ROUNDING_SHOWS = 1e4  # Beyond this `effective_c`, rounding in the residuals and in Σ βx can show in the objective.
_BACKWARD_ERROR = 1e-13  # The relative change in the rows for which `nearest_rmatvec` is exact.


def effective_c(design: Design, problem: Problem) -> float:
    """C‖x‖² for a typical row: the C of the same problem on rows of length 1. It says how hard the problem is."""
    return problem.mean_cost * design.typical_square


def is_huge(squares: Vector) -> Mask:
    """Which of these squared sizes are over `HUGE_COLUMN` times the lower quartile of those that are not zero."""
    filled = squares[squares > 0]
    quartile = (len(filled) - 1) // 4
    return squares > HUGE_COLUMN * (np.partition(filled, quartile)[quartile] if len(filled) else 0.0)


def ordinary_square(design: Design) -> float:
    """A typical row's squared length without the huge columns."""
    squares = design.column_squares[:-1]
    return float(squares @ ~is_huge(squares))


def residuals_of(design: Design, problem: LinearProblem, weights: Vector, out: Vector | None = None) -> Vector:
    scores = design.matvec(weights, out)
    return np.subtract(problem.targets, scores, out=scores)


def losses_and_gaps(problem: LinearProblem, residuals: Vector, beta: Vector) -> tuple[float, float]:
    """The total loss, and the rows' part of the duality gap."""
    return loss_and_gap(residuals, beta, problem.lower, problem.upper, problem.epsilon, problem.squared)


def certificate_of(
    design: Design,
    problem: LinearProblem,
    weights: Vector,
    beta: Vector,
    residuals: Vector,
    dual_weights: Vector,
    tol: float,
) -> Certificate:
    """The certificate, given the residuals and `dual_weights`, Σ βx. It is an estimate unless β is `balanced`."""
    losses, gaps = losses_and_gaps(problem, residuals, beta)
    penalised = slice(-1 if design.free else None)
    objective = weights[penalised] @ weights[penalised] / 2 + problem.total * weights[-1] + losses
    if dual_weights is not weights:
        mismatch = weights[penalised] - dual_weights[penalised]
        gaps += float(mismatch @ mismatch) / 2
    floor = ONE_CLASS_FLOOR * problem.total**2 * design.derived(ordinary_square) if problem.total else 0.0
    return Certificate.of_gap(gaps, objective, tol, floor)


def certify(
    design: Design, problem: LinearProblem, weights: Vector, beta: Vector, residuals: Vector, tol: float
) -> tuple[Vector, Certificate]:
    """A feasible β near this one, and the certificate that it gives the weights."""
    beta = balanced(problem, beta) if design.free else beta.copy()
    dual_weights, rounding_shows = design.rmatvec(beta), effective_c(design, problem) > ROUNDING_SHOWS
    if rounding_shows and not (problem.squared or problem.total):
        # A row on its margin may owe its lack of loss to rounding, which another order of sums would not repeat.
        support = np.flatnonzero(beta != 0)
        squares = design.gram_diagonal(support, np.ones(len(support))) / max(len(support), 1)
        residuals = residuals + np.finfo(float).eps * np.sqrt(weights**2 @ squares) * np.sign(beta)
    certificate = certificate_of(design, problem, weights, beta, residuals, dual_weights, tol)
    if rounding_shows or not certificate.converged:
        dual_weights = nearest_rmatvec(design, beta, dual_weights, weights)
        certificate = certificate_of(design, problem, weights, beta, residuals, dual_weights, tol)
    return beta, certificate


def nearest_rmatvec(design: Design, beta: Vector, product: Vector, wanted: Vector) -> Vector:
    """The vector nearest to `wanted` among those that the `product` Σ βx could be, given its rounding.

    On a huge column no float64 β gives the weight exactly. Each entry may therefore differ by `_BACKWARD_ERROR` of its
    column's standard deviation, which a distant mean does not enlarge. Unless a free intercept fixes Σβ, that sum is
    uncertain by the same fraction, which moves the product along the mean row.
    """
    support = np.flatnonzero(beta != 0)
    sizes = np.abs(beta[support])
    if not (total := sizes.sum()) > 0:
        return product
    mean = design.partial_rmatvec(support, sizes / total)
    variance = np.maximum(design.gram_diagonal(support, sizes / total) - mean**2, 0)
    # This bounds the squared mean magnitude, which is far smaller than the variance if a huge entry has a tiny β.
    magnitude = len(support) * design.gram_diagonal(support, (sizes / total) ** 2)
    error = _BACKWARD_ERROR * total
    leeway = error * np.sqrt(np.minimum(variance, magnitude))
    if not design.free:
        weighted = mean / (1 + leeway**2)
        product = product + mean * np.clip(weighted @ (wanted - product) / (weighted @ mean or 1.0), -error, error)
    return np.clip(wanted, product - leeway, product + leeway)


def distance_to_bounds(problem: LinearProblem, beta: Vector) -> Vector:
    """How far each β can move either way without meeting zero or a bound."""
    size = np.abs(beta)
    return size if problem.squared else np.minimum(size, np.minimum(problem.upper - beta, beta - problem.lower))


def balanced(problem: LinearProblem, beta: Vector) -> Vector:
    """A copy of β whose sum is the problem's total.

    Coefficients between their bounds take up the difference if they can, as moving them costs least.
    """
    excess = beta.sum() - problem.total
    if abs(excess) <= 1e-15 * np.abs(beta).sum():
        return beta.copy()
    room = distance_to_bounds(problem, beta)
    if abs(excess) <= (available := room.sum()):
        return beta - room * (excess / available)
    room = np.maximum(beta, 0) if excess > 0 else (problem.upper - beta if problem.total else -np.minimum(beta, 0))
    return beta - room * np.clip(excess / room.sum(), -1, 1)
