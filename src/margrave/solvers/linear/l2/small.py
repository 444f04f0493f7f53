"""Linear problems with few rows or few columns, whose Newton steps would be mostly Python."""

import numpy as np

from margrave.compiled.linear.small_newton import minimise
from margrave.matrices.design.base import Design
from margrave.matrices.design.row_space import RowSpace
from margrave.problems.linear import LinearProblem
from margrave.solvers.certificate import Status
from margrave.solvers.linear.certificates import certify, residuals_of
from margrave.solvers.linear.l2.newton import AugmentedLagrangian
from margrave.solvers.linear.solution import Goal, LinearSolution, Start

_MAX_STEPS = 300  # A problem that takes more needs the safeguards of `newton`.


def small_newton(design: Design, problem: LinearProblem, start: Start, goal: Goal) -> LinearSolution | None:
    """`newton` in one compiled call. None unless it ends well within the tolerance."""
    space, sigmas = design.derived(RowSpace.of), (2.0, 2.0)
    beta = np.zeros(design.count) if start.beta is None else start.beta.copy()
    weights = space.to_basis(design, start.weights)
    if not problem.squared:
        lagrangian = AugmentedLagrangian.of(design, problem, problem.targets - space.rows @ weights, start)
        sigmas = lagrangian.sigma, lagrangian.max_sigma
    limits = goal.aim / 100, goal.tol / 100, min(goal.max_iter - start.iterations, _MAX_STEPS)
    penalised = design.penalised[-len(weights) :]
    steps = minimise(space.rows, space.columns, problem.terms, penalised, sigmas, limits, weights, beta)
    weights = space.from_basis(design, weights)
    beta, certificate = certify(design, problem, weights, beta, residuals_of(design, problem, weights), goal.tol)
    if not certificate.kkt_violation <= max(goal.aim, goal.tol / 100):
        return None
    return LinearSolution(weights, beta, certificate, Status.CONVERGED, start.iterations + steps)
