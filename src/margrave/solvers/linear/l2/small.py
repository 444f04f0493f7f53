"""Linear problems with few rows or few columns, whose Newton steps would be mostly Python."""

import numpy as np

from margrave.compiled.linear.small_newton import minimise
from margrave.matrices.design.base import Design
from margrave.problems.linear import LinearProblem
from margrave.solvers.certificate import Status
from margrave.solvers.linear.l2.newton import Corners, spread_of
from margrave.solvers.linear.solution import Goal, LinearSolution, Start, certify, residuals_of, stiffness

# Up to these sizes, plain loops beat calls to BLAS.
FEW_ROWS = 128  # For any number of columns.
_ROWS, _COLUMNS = 8000, 104
_SQUARED, _CORNER = 1e7, 4e7  # Products in the Hessian, which count for less among the many steps that a corner takes.
_STEPS = 300  # A problem that takes more needs the safeguards of `newton`.


def is_brief(design: Design, problem: LinearProblem) -> bool:
    narrow = design.width <= _COLUMNS and design.count <= _ROWS
    light = design.width**2 * design.count <= (_SQUARED if problem.squared else _CORNER)
    return ((narrow and light) or design.count <= FEW_ROWS) and design.at_hand and not problem.total


def small_newton(design: Design, problem: LinearProblem, start: Start, goal: Goal) -> LinearSolution | None:
    """`newton` in one compiled call. None unless it ends well within the tolerance."""
    span, sharpness = design.span, (2.0, 2.0)
    beta = np.zeros(design.count) if start.beta is None else start.beta.copy()
    weights = span.inside(design, start.weights)
    if not problem.squared:
        spread = spread_of(design, problem, problem.targets - span.rows @ weights)
        corners = Corners(spread, stiffness(design, problem), start.slack)
        sharpness = corners.sharpness, corners.sharpest
    limits = goal.aim / 100, goal.tol / 100, min(goal.max_iter - start.iterations, _STEPS)
    penalised = design.penalised[-len(weights) :]
    steps = minimise(span.rows, span.columns, problem.terms, penalised, sharpness, limits, weights, beta)
    weights = span.outside(design, weights)
    beta, certificate = certify(design, problem, weights, beta, residuals_of(design, problem, weights), goal.tol)
    if not certificate.kkt_violation <= max(goal.aim, goal.tol / 100):
        return None
    return LinearSolution(weights, beta, certificate, Status.CONVERGED, start.iterations + steps)
