"""Dual coordinate descent with shrinking (Hsieh, Chang, Lin, Keerthi and Sundararajan, 2008).

A free intercept adds the constraint Σβ = total, which an augmented Lagrangian takes care of: the sweeps see a
penalised intercept, whose resting point moves after each one by the amount that the constraint is missed.
"""

from dataclasses import replace

import numpy as np

from margrave.arrays import Indices, Vector
from margrave.compiled.linear import coordinates, sweeps
from margrave.matrices.design.base import Design
from margrave.problems.linear import LinearProblem
from margrave.runtime.threads import checkpoint
from margrave.solvers.certificate import Status
from margrave.solvers.linear.solution import Goal, LinearSolution, Start, Watch, certify, judge, residuals_of

# Between two looks at all the rows, sweeps may take so many passes, or so many visits, or a quarter of those so far.
_ROUND, _ROUND_VISITS = 4, 6000
_FIRST_DROP = 0.01  # How far the squared violations fall before the first look.


def stand_in_constant(design: Design, total_cost: float, free_rows: int = 0) -> float:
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
        self.constant = stand_in_constant(design, problem.mean_cost * design.count)
        self.beta = np.zeros(design.count) if start.beta is None else start.beta.copy()
        if start.slack < np.inf:
            self.weights = start.weights.copy()
        else:
            self.weights = np.zeros(design.width) if start.beta is None else design.pull_all(self.beta)
        if design.free:
            self.weights[-1] = start.weights[-1] / self.constant
        count, self.progress = design.count, np.zeros(1, sweeps.PROGRESS)
        orders, values = np.empty((4, count), np.intp), np.empty((3, count))
        room = orders[0], orders[1], values[0], orders[2:], values[1:], np.zeros(design.width)
        self.state, self.now = sweeps.State(self.beta, self.weights, *room), self.progress[0]
        self.now["slack"], self.now["size"] = start.slack, np.inf

    def primal(self) -> Vector:
        weights = self.weights.copy()
        weights[-1] *= self.constant if self.design.free else 1.0
        return weights

    def retune(self) -> None:
        """Fit the constant to the rows that are now on a corner, if that changes it much."""
        problem, beta = self.problem, self.beta
        free_rows = np.count_nonzero((beta != 0) & (beta > problem.lower) & (beta < problem.upper))
        constant = stand_in_constant(self.design, problem.mean_cost * len(beta), int(free_rows))
        if not 0.5 < constant / self.constant < 2:
            self.weights[-1] *= self.constant / constant
            self.constant, self.now["slow"], self.now["size"] = constant, 0, np.inf

    def advance(self, order: Indices, drop: float, passes: int) -> int:
        """Sweep these rows until their squared violations `drop`, or there have been `passes`. Returns how many."""
        design, now, each = self.design, self.now, self.design.count + sweeps.SWEEP_ROWS
        self.state.order[: len(order)], now["length"], now["first"] = order, len(order), 0.0
        rows, total = (self.constant, *design.rows[1:]), self.problem.total if design.free else np.nan
        arguments = rows, design.squares, self.problem.terms, total, self.state, self.progress
        while not sweeps.advance(*arguments, (drop, passes * each), design.stretch()):
            checkpoint()
        return max(int(now["visits"]) // each, 1)


def coordinate_descent(
    design: Design, problem: LinearProblem, start: Start, goal: Goal, allowance: int
) -> LinearSolution:
    """An iteration is as many visits as there are rows. Stalls after `allowance` of them."""
    at, watch, drop = _Sweeper(design, problem, start), Watch(goal, start.iterations, allowance), _FIRST_DROP
    order = np.arange(design.count) if start.slack == np.inf else None  # A start that is near is judged first.
    while True:
        if order is not None and not watch.spent:
            more = max(_ROUND, _ROUND_VISITS // (design.count + sweeps.SWEEP_ROWS), watch.steps // 4)
            passes = at.advance(order, drop, min(watch.steps + more, watch.limit) - start.iterations)
            watch.steps = min(start.iterations + passes, watch.limit)
        weights = at.primal()
        residuals = residuals_of(design, problem, weights)
        estimate = judge(design, problem, weights, at.beta, residuals, weights, goal.tol)
        if status := watch.verdict(estimate):
            beta, certificate = certify(design, problem, weights, at.beta, residuals, goal.tol)
            if certificate.converged or status != Status.CONVERGED:
                return replace(watch.solution(weights, beta, certificate, status), slack=float(at.now["slack"]))
        # The gap goes as the violations do, or as their squares for a squared loss.
        wanted = min(max(0.25 * goal.aim / max(estimate.kkt_violation, goal.aim), 1e-6), 0.1)
        drop = wanted if problem.squared else wanted**2
        if design.free and not problem.squared:
            at.retune()
        order = coordinates.unsettled(problem.terms, residuals, at.beta, at.now["slack"])
