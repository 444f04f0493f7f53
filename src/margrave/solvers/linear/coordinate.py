"""Dual coordinate descent with shrinking (Hsieh, Chang, Lin, Keerthi and Sundararajan, 2008).

A free intercept adds the constraint Σβ = total, which an augmented Lagrangian takes care of: the sweeps see a
penalised intercept, whose resting point moves after each one by the amount that the constraint is missed.
"""

import numpy as np

from margrave.arrays import Indices, Vector
from margrave.compiled import coordinates
from margrave.kernels.design import Design
from margrave.problems.linear import LinearProblem
from margrave.solvers.certificate import Status
from margrave.solvers.linear.solution import Goal, LinearSolution, Start, Watch, certify, judge, residuals_of

_SLACK = 3.0  # Rows stay in the sweeps while within this many typical violations of moving.
_ROUND = 4  # The most passes' worth of sweeps between two looks at all the rows.
_FIRST_DROP = 0.01  # How far the squared violations fall before the first look.
SWEEP_ROWS = 100  # What starting a sweep costs, in rows.
_SLOW = 0.6  # A sweep is slow if it leaves this share of the squared violations.
_HOT = 8.0  # A row is hot if it has this many times its share of them.


def stand_in_constant(design: Design, total_cost: float) -> float:
    """The constant column that stands in for a free intercept.

    A large one slows the sweeps, as it makes all rows alike. A small one slows the intercept, and most of
    all when the costs leave β little room.
    """
    return float(np.sqrt(0.05 * design.typical_square + 10 / total_cost)) if design.free else design.constant


class _Sweeper:
    """β and the weights that go with it, and the sweeps that improve them."""

    def __init__(self, design: Design, problem: LinearProblem, start: Start) -> None:
        self.design, self.problem = design, problem
        self.constant = stand_in_constant(design, problem.mean_cost * design.count)
        self.beta = np.zeros(design.count) if start.beta is None else start.beta.copy()
        self.weights = design.pull_all(self.beta)
        if design.free:
            self.weights[-1] = start.weights[-1] / self.constant
        self.order, self.heat = np.arange(design.count), np.empty(design.count)
        self.slack = self.size = np.inf
        self.visits = 0

    def primal(self) -> Vector:
        weights = self.weights.copy()
        weights[-1] *= self.constant if self.design.free else 1.0
        return weights

    def advance(self) -> float:
        """Sweep the rows still in play, and return the sum of their squared violations."""
        self.order, before = self._sweep(self.order, self.slack), self.size
        heat = self.heat[: len(self.order)]
        self.size = heat.sum()
        typical = self.size / max(len(heat), 1)
        self.slack = _SLACK * np.sqrt(typical)
        if self.size > _SLOW * before:
            # Rows that nearly repeat one another creep towards their answer long after the rest have
            # settled. They are few, so they can have as many visits again as all the others together.
            hot = np.flatnonzero(heat > _HOT * typical)
            if heat[hot].sum() > self.size / 4:
                self._sweep(np.tile(self.order[hot], len(heat) // len(hot)), np.inf)
        if self.design.free:
            self.weights[-1] += self.constant * (self.beta.sum() - self.problem.total)
        return self.size

    def _sweep(self, order: Indices, slack: float) -> Indices:
        design, kept = self.design, 0
        rows = (self.constant, *design.rows[1:])
        self.visits += len(order) + SWEEP_ROWS
        coordinates.shuffle(order, self.visits)
        for start, stop in design.stretches(len(order)):
            kept = coordinates.sweep(
                rows,
                design.squares,
                self.problem.terms,
                order,
                (kept, start, stop),
                slack,
                self.beta,
                self.weights,
                self.heat,
            )
        return order[:kept]


def coordinate_descent(
    design: Design, problem: LinearProblem, start: Start, goal: Goal, allowance: int
) -> LinearSolution:
    """An iteration is as many visits as there are rows. Stalls after `allowance` of them."""
    at, watch, drop = _Sweeper(design, problem, start), Watch(goal, start.iterations, allowance), _FIRST_DROP
    while True:
        first, size, until = 0.0, np.inf, watch.steps + _ROUND
        while size > drop * first and watch.steps < until and not watch.spent:
            size = at.advance()
            first = first or size
            watch.steps = min(start.iterations + max(at.visits // (design.count + SWEEP_ROWS), 1), watch.limit)
        weights = at.primal()
        residuals = residuals_of(design, problem, weights)
        estimate = judge(design, problem, weights, at.beta, residuals, weights, goal.tol)
        if status := watch.verdict(estimate):
            beta, certificate = certify(design, problem, weights, at.beta, residuals, goal.tol)
            if certificate.converged or status != Status.CONVERGED:
                return watch.solution(weights, beta, certificate, status)
        # The gap goes as the violations do, or as their squares for a squared loss.
        wanted = np.clip(0.5 * goal.aim / max(estimate.kkt_violation, goal.aim), 1e-6, 0.1)
        drop = wanted if problem.squared else wanted**2
        at.order = coordinates.unsettled(problem.terms, residuals, at.beta, at.slack)
