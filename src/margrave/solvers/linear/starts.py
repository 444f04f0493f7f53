"""Where a linear solver starts when no earlier fit is given."""

import numpy as np

from margrave.matrices.design.base import Design
from margrave.problems.linear import LinearProblem
from margrave.solvers.linear.certificates import effective_c, is_huge
from margrave.solvers.linear.l1.newton import NEARLY_SEPARABLE, Budget, effective_l1_c, proximal_newton
from margrave.solvers.linear.l2.newton import newton
from margrave.solvers.linear.solution import Goal, Start

_LARGE_C = 3000.0  # From this C‖x‖², Newton's method is quicker by way of smaller values of C.
_SMALL_C = 0.05  # Below this C‖x‖², the weights add little to the intercept.
_PATH_STEP = 3.0  # Under the L1 penalty, the ratio between successive smaller values of C.
_SAMPLE_STRIDE = 8
_APPROXIMATE = Goal(tol=20.0, aim=20.0, max_iter=12)  # For the easier problems that give a start.


def cold(design: Design, problem: LinearProblem) -> Start:
    """A constant model; or for one class, the mean row."""
    weights = np.zeros(design.width)
    if problem.total:
        beta = problem.upper * (problem.total / problem.upper.sum())
        weights[:-1] = design.rmatvec(beta)[:-1]
        if is_huge(design.row_squares).any():  # A few huge rows would decide the mean, so take the lowest rows.
            lowest = np.argsort(design.matvec(weights), kind="stable")
            bounds = problem.upper[lowest]
            beta[lowest] = np.clip(problem.total - (bounds.cumsum() - bounds), 0, bounds)
            weights[:-1] = design.rmatvec(beta)[:-1]
        weights[-1] = -np.quantile(design.matvec(weights), problem.total / problem.upper.sum())
        return Start(weights, beta)
    if design.free:
        targets = problem.targets
        highest, lowest = targets.min() + problem.epsilon, targets.max() - problem.epsilon
        # If one constant fits every row, it is the answer.
        weights[-1] = (highest + lowest) / 2 if lowest <= highest else targets.mean()
    return Start(weights)


def best_intercept(design: Design, problem: LinearProblem) -> Start:
    """`cold`, for coordinate descent. With a hinge and a small C, the intercept does nearly all the work."""
    start, (lower, upper) = cold(design, problem), (problem.lower, problem.upper)
    if problem.squared or problem.total or not design.free or effective_c(design, problem) >= _SMALL_C:
        return start
    if not problem.two_sided:  # The hinge puts the heavier class on its margin.
        start.weights[-1] = np.sign(upper.sum() + lower.sum())
    elif np.ptp(problem.targets) > 2 * problem.epsilon:
        quantile = upper.sum() / (upper.sum() - lower.sum())
        start.weights[-1] = np.quantile(problem.targets, quantile, weights=upper, method="inverted_cdf")
    return start


def from_easier_problem(design: Design, problem: LinearProblem) -> Start:
    """An approximate solution for a sample of the rows, or else for a smaller C, each started in the same way."""
    count = design.count // _SAMPLE_STRIDE
    if problem.total:
        return cold(design, problem)
    if count >= max(500, 2 * design.width):
        chosen = _SAMPLE_STRIDE * np.arange(count) + np.random.default_rng(0).integers(_SAMPLE_STRIDE, size=count)
        design, problem = design.subset(chosen), problem.subset(chosen)
    elif problem.squared and _LARGE_C < (size := effective_c(design, problem)) < np.inf:
        problem = problem.scaled(min(1 / 30, 1e7 / size))
    else:
        return cold(design, problem)
    return Start(newton(design, problem, from_easier_problem(design, problem), _APPROXIMATE).weights)


def along_l1_path(design: Design, problem: LinearProblem, budget: Budget) -> Start:
    """Approximate solutions at rising C, if C is large and the rows are few enough that they may be separable."""
    start, size = cold(design, problem), effective_l1_c(design, problem)
    level = 2 * NEARLY_SEPARABLE
    while design.count <= 20 * design.width and level < min(size / 2, 1e12):
        solution = proximal_newton(
            design, problem.scaled(level / size), start, Goal(tol=0.1, aim=0.1, max_iter=50), budget
        )
        start, level = Start(solution.weights), level * _PATH_STEP if solution.certificate.converged else np.inf
    return start
