"""Newton's method inside an augmented Lagrangian, as in `l2.newton`, on Crammer and Singer's problem.

Smoothing the maximum over the classes makes α a projection on the simplex.
"""

import numpy as np

from margrave.arrays import Array
from margrave.compiled.linear import simplex
from margrave.matrices.design.base import Design
from margrave.matrices.design.products import matmat, rmatmat
from margrave.problems.linear import CrammerSingerProblem
from margrave.solvers.linear.certificates import effective_c
from margrave.solvers.linear.crammer_singer.objective import (
    alpha_of,
    augmented_scores,
    beta_of,
    certificate_of,
    finished,
)
from margrave.solvers.linear.crammer_singer.systems import NewtonSystem
from margrave.solvers.linear.l2.newton import AugmentedLagrangian, line_search
from margrave.solvers.linear.solution import Goal, LinearSolution, Monitor, Start


class _Iterate:
    """The weights, and what follows from them under the smooth loss of the current round."""

    def __init__(self, design: Design, problem: CrammerSingerProblem, start: Start) -> None:
        self.design, self.problem, self.weights = design, problem, start.weights.copy()
        self.scores = augmented_scores(design, problem, self.weights)
        self.alpha = alpha_of(problem, None if start.beta is None else start.beta.T)
        self.cg_seconds = 0.0  # What conjugate gradients took when they were last used.

    def begin_round(self, lagrangian: AugmentedLagrangian) -> None:
        self.sigma, self.multipliers = lagrangian.sigma, beta_of(self.problem, self.alpha)
        self.shifted = self.scores + self.alpha / self.sigma
        self.shifted[self.problem.own] -= lagrangian.overshoot
        self.shifted -= self.shifted.max(axis=1, keepdims=True)
        self._update_duals()

    def _line_derivatives(self, change: Array, step: float) -> tuple[float, float]:
        problem = self.problem
        return simplex.line_derivatives(
            self.shifted, change, step, self.sigma, problem.cost, problem.labels, self.alpha
        )

    def _update_duals(self) -> None:
        self._line_derivatives(self.shifted, 0.0)
        self.beta = beta_of(self.problem, self.alpha)
        self.dual_weights = rmatmat(self.design, self.beta)

    def dual_increase(self) -> float:
        return float(abs(np.vdot(self.beta - self.multipliers, self.scores)))

    def step(self) -> tuple[float, float]:
        """Take one Newton step. Returns the Newton decrement and the step length."""
        design, problem = self.design, self.problem
        penalty_gradient = design.penalised * self.weights
        neg_gradient = self.dual_weights - penalty_gradient
        system = NewtonSystem(design, self.alpha, self.sigma * problem.cost)
        direction, self.cg_seconds = system.solve(neg_gradient, self.cg_seconds)
        if design.free:
            direction[:, -1] -= direction[:, -1].mean()
        decrement = float(np.vdot(neg_gradient, direction))
        if not decrement > 0:
            return 0.0, 0.0
        change = matmat(design, direction)
        slope_of_rest = float(np.vdot(penalty_gradient, direction))
        curvature_of_rest = float((design.penalised * direction**2).sum())
        step = line_search(
            lambda step: self._line_derivatives(change, step), slope_of_rest, curvature_of_rest, decrement
        )
        self.weights += step * direction
        self.shifted += step * change
        self.scores += step * (change - change[problem.own][:, None])
        self._update_duals()
        return decrement, step


def newton(design: Design, problem: CrammerSingerProblem, start: Start, goal: Goal) -> LinearSolution:
    """An iteration is one Newton step."""
    monitor = Monitor(goal, start.iterations)
    at = _Iterate(design, problem, start)
    lagrangian = AugmentedLagrangian(1.0, effective_c(design, problem), start.threshold)
    at.begin_round(lagrangian)
    while True:
        lagrangian.run_round(at.step, at.dual_increase, monitor)
        status = monitor.stop_reason(
            certificate_of(design, problem, at.weights, at.beta, at.scores, at.dual_weights, goal.tol)
        )
        if status and (solution := finished(design, problem, at.weights, at.beta, status, monitor)):
            return solution
        at.begin_round(lagrangian)
