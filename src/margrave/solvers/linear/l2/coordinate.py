"""Dual coordinate descent with shrinking (Hsieh, Chang, Lin, Keerthi and Sundararajan, 2008).

A free intercept adds the constraint Σβ = total, which an augmented Lagrangian takes care of: the sweeps see a
penalised intercept, and after each sweep the multiplier moves by the constraint's violation.
"""

from dataclasses import replace

import numpy as np

from margrave.arrays import Indices, Vector
from margrave.compiled.linear import coordinates, sweeps
from margrave.matrices.design.base import Design
from margrave.matrices.design.tasks import rows_between_checks
from margrave.problems.linear import LinearProblem
from margrave.runtime.threads import checkpoint
from margrave.solvers.certificate import Status
from margrave.solvers.linear.certificates import certificate_of, certify, residuals_of
from margrave.solvers.linear.solution import Goal, LinearSolution, Monitor, Start

# Between two certificates, sweeps take the largest of these two and a quarter of the passes so far.
_ROUND_PASSES = 4
_ROUND_VISITS = 6000
_FIRST_DROP = 0.01  # The factor by which the squared violations fall before the first certificate.


def intercept_constant(design: Design, total_cost: float, free_rows: int = 0) -> float:
    """The constant column that stands in for a free intercept.

    A large one slows the sweeps, as it makes all rows alike. A small one slows the intercept, and most of
    all when β has little room: when the costs are low, and few rows are between their bounds.
    """
    room = total_cost + free_rows / (design.typical_square or np.inf)
    return float(np.sqrt(0.05 * design.typical_square + 10 / room)) if design.free else design.constant


class _Sweeper:
    """β and the weights that go with it, and the sweeps that improve them."""

    def __init__(self, design: Design, problem: LinearProblem, start: Start) -> None:
        self.design, self.problem = design, problem
        self.constant = intercept_constant(design, problem.mean_cost * design.count)
        self.beta = np.zeros(design.count) if start.beta is None else start.beta.copy()
        if start.threshold < np.inf:
            self.weights = start.weights.copy()
        else:
            self.weights = np.zeros(design.width) if start.beta is None else design.rmatvec(self.beta)
        if design.free:
            self.weights[-1] = start.weights[-1] / self.constant
        count, self.progress = design.count, np.zeros(1, sweeps.PROGRESS)
        orders, values = np.empty((4, count), np.intp), np.empty((3, count))
        work = orders[0], orders[1], values[0], orders[2:], values[1:], np.zeros(design.width)
        self.state, self.now = sweeps.State(self.beta, self.weights, *work), self.progress[0]
        self.now["threshold"], self.now["violation"] = start.threshold, np.inf

    def primal(self) -> Vector:
        weights = self.weights.copy()
        weights[-1] *= self.constant if self.design.free else 1.0
        return weights

    def update_constant(self) -> None:
        """Fit the constant to the rows that are now between their bounds, if that changes it much."""
        problem, beta = self.problem, self.beta
        free_rows = np.count_nonzero((beta != 0) & (beta > problem.lower) & (beta < problem.upper))
        constant = intercept_constant(self.design, problem.mean_cost * len(beta), int(free_rows))
        if not 0.5 < constant / self.constant < 2:
            self.weights[-1] *= self.constant / constant
            self.constant, self.now["slow"], self.now["violation"] = constant, 0, np.inf

    def advance(self, order: Indices, drop: float, passes: int) -> int:
        """Sweep these rows until their squared violations fall by `drop`, or for `passes`. Returns the passes."""
        design, now, each = self.design, self.now, self.design.count + sweeps.SWEEP_ROWS
        self.state.order[: len(order)], now["length"], now["first_violation"] = order, len(order), 0.0
        rows, total = (self.constant, *design.rows[1:]), self.problem.total if design.free else np.nan
        arguments = rows, design.row_squares, self.problem.terms, total, self.state, self.progress
        while not sweeps.advance(*arguments, (drop, passes * each), rows_between_checks(design.row_time)):
            checkpoint()
        return max(int(now["visits"]) // each, 1)


def coordinate_descent(design: Design, problem: LinearProblem, start: Start, goal: Goal, budget: int) -> LinearSolution:
    """An iteration is as many visits as there are rows. Stalls after `budget` of them."""
    at, monitor, drop = _Sweeper(design, problem, start), Monitor(goal, start.iterations, budget), _FIRST_DROP
    order = np.arange(design.count) if start.threshold == np.inf else None  # A start that is near is certified first.
    while True:
        if order is not None and not monitor.exhausted:
            more = max(_ROUND_PASSES, _ROUND_VISITS // (design.count + sweeps.SWEEP_ROWS), monitor.steps // 4)
            passes = at.advance(order, drop, min(monitor.steps + more, monitor.limit) - start.iterations)
            monitor.steps = min(start.iterations + passes, monitor.limit)
        weights = at.primal()
        residuals = residuals_of(design, problem, weights)
        estimate = certificate_of(design, problem, weights, at.beta, residuals, weights, goal.tol)
        if status := monitor.stop_reason(estimate):
            beta, certificate = certify(design, problem, weights, at.beta, residuals, goal.tol)
            if certificate.converged or status != Status.CONVERGED:
                return replace(
                    monitor.solution(weights, beta, certificate, status), threshold=float(at.now["threshold"])
                )
        # The gap goes as the violations do, or as their squares for a squared loss.
        wanted = min(max(0.25 * goal.aim / max(estimate.kkt_violation, goal.aim), 1e-6), 0.1)
        drop = wanted if problem.squared else wanted**2
        if design.free and not problem.squared:
            at.update_constant()
        order = coordinates.active_rows(problem.terms, residuals, at.beta, at.now["threshold"])
