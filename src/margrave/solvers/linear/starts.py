"""Where a linear solver starts when no earlier fit is given."""

import numpy as np

from margrave.matrices.design.base import Design
from margrave.problems.linear import LinearProblem
from margrave.solvers.linear.l1.newton import STIFF_L1, Spend, l1_stiffness, lasso
from margrave.solvers.linear.l2.newton import newton
from margrave.solvers.linear.solution import Goal, Start, stiffness

_STIFF = 3000.0  # From this C‖x‖², Newton's method is quicker by way of smaller values of C.
_SOFT = 0.05  # Below this C‖x‖², the weights add little to the intercept.
_RUNG = 3.0  # Under the L1 penalty, each of those smaller values over the last.
_SAMPLE_STRIDE = 8
_ROUGH = Goal(tol=20.0, aim=20.0, max_iter=12)  # For the easier problems that give a start.


def cold(design: Design, problem: LinearProblem) -> Start:
    """A constant model; or for one class, the mean row."""
    weights = np.zeros(design.width)
    if problem.total:
        beta = problem.upper * (problem.total / problem.upper.sum())
        weights[:-1] = design.pull_all(beta)[:-1]
        weights[-1] = -np.quantile(design.scores(weights), problem.total / problem.upper.sum())
        return Start(weights, beta)
    if design.free:
        targets = problem.targets
        highest, lowest = targets.min() + problem.epsilon, targets.max() - problem.epsilon
        # If one constant fits every row, it is the answer.
        weights[-1] = (highest + lowest) / 2 if lowest <= highest else targets.mean()
    return Start(weights)


def leaning(design: Design, problem: LinearProblem) -> Start:
    """`cold`, for coordinate descent. With a corner and a small C, the intercept has nearly all the work to do."""
    start, (lower, upper) = cold(design, problem), (problem.lower, problem.upper)
    if problem.squared or problem.total or not design.free or stiffness(design, problem) >= _SOFT:
        return start
    if not upper @ lower:  # The hinge puts the heavier class on its margin.
        start.weights[-1] = np.sign(upper.sum() + lower.sum())
    elif np.ptp(problem.targets) > 2 * problem.epsilon:
        quantile = upper.sum() / (upper.sum() - lower.sum())
        start.weights[-1] = np.quantile(problem.targets, quantile, weights=upper, method="inverted_cdf")
    return start


def warmed_up(design: Design, problem: LinearProblem) -> Start:
    """The rough solution for a sample of the rows, or else for a smaller C, each warmed up in its turn."""
    count = design.count // _SAMPLE_STRIDE
    if problem.total:
        return cold(design, problem)
    if count >= max(500, 2 * design.width):
        chosen = _SAMPLE_STRIDE * np.arange(count) + np.random.default_rng(0).integers(_SAMPLE_STRIDE, size=count)
        design, problem = design.subset(chosen), problem.subset(chosen)
    elif problem.squared and _STIFF < (stiff := stiffness(design, problem)) < np.inf:
        problem = problem.scaled(min(1 / 30, 1e7 / stiff))
    else:
        return cold(design, problem)
    return Start(newton(design, problem, warmed_up(design, problem), _ROUGH).weights)


def warmed_up_l1(design: Design, problem: LinearProblem, spend: Spend) -> Start:
    """Rough solutions for rising values of C, if C is large and the rows are so few that they may be separable."""
    start, size = cold(design, problem), l1_stiffness(design, problem)
    rung = 2 * STIFF_L1
    while design.count <= 20 * design.width and rung < min(size / 2, 1e12):
        solution = lasso(design, problem.scaled(rung / size), start, Goal(tol=0.1, aim=0.1, max_iter=50), spend)
        start, rung = Start(solution.weights), rung * _RUNG if solution.certificate.converged else np.inf
    return start
