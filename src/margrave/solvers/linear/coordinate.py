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
SLOW = 0.6  # A sweep is slow if it leaves this share of the squared violations.
_HOT = 8.0  # A row is hot if it has this many times its share of them.
_MOMENTUM = 0.95  # What slow sweeps build up to. More would magnify the noise of their random order.
_RESTART = 1.2  # The momentum is dropped if the squared violations rise by this factor.


def stand_in_constant(design: Design, total_cost: float) -> float:
    """The constant column that stands in for a free intercept.

    A large one slows the sweeps, as it makes all rows alike. A small one slows the intercept, and most of
    all when the costs leave β little room.
    """
    return float(np.sqrt(0.05 * design.typical_square + 10 / total_cost)) if design.free else design.constant


def hot_rows(order: Indices, heat: Vector) -> Indices:
    """The few rows that hold much of the squared violations, if any do, repeated to the length of `order`.

    Rows that nearly repeat one another creep towards their answer long after the rest have settled.
    """
    total = heat.sum()
    hot = np.flatnonzero(heat * len(heat) > _HOT * total)
    return np.tile(order[hot], len(heat) // len(hot)) if heat[hot].sum() > total / 4 else order[:0]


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
        self.visits = self.slow = 0  # `slow` counts the sweeps since they turned slow.
        self.trail: tuple[Indices, Vector, Vector] | None = None  # The rows, their β and the weights a sweep ago.

    def primal(self) -> Vector:
        weights = self.weights.copy()
        weights[-1] *= self.constant if self.design.free else 1.0
        return weights

    def advance(self) -> float:
        """Sweep the rows still in play, and return the sum of their squared violations."""
        trail, self.trail = self.trail, None
        if self.slow:
            self.trail = self.order.copy(), self.beta[self.order], self.weights.copy()
            if trail:
                self._coast(*trail, min((self.slow + 1) / (self.slow + 4), _MOMENTUM))
        self.order, before = self._sweep(self.order, self.slack), self.size
        heat = self.heat[: len(self.order)]
        self.size = heat.sum()
        self.slack = _SLACK * np.sqrt(self.size / max(len(heat), 1))
        self.slow = self.slow + 1 if (0 if self.slow else SLOW * before) <= self.size < _RESTART * before else 0
        if self.size > SLOW * before and len(again := hot_rows(self.order, heat)):
            self._sweep(again, np.inf)
        if self.design.free:
            self.weights[-1] += self.constant * (self.beta.sum() - self.problem.total)
        return self.size

    def _coast(self, rows: Indices, old: Vector, old_weights: Vector, momentum: float) -> None:
        """Go on some way in the direction of the last sweep, but past no bound and not through zero."""
        now = self.beta[rows]
        wanted = now + momentum * (now - old)
        least, most = (
            (-np.inf, np.inf) if self.problem.squared else (self.problem.lower[rows], self.problem.upper[rows])
        )
        self.beta[rows] = new = np.clip(wanted, np.where(now < 0, least, 0.0), np.where(now > 0, most, 0.0))
        stopped = np.flatnonzero(new != wanted)
        correction = self.design.pull(rows[stopped], (new - wanted)[stopped])
        correction[-1] *= self.constant if self.design.free else 1.0
        self.weights += momentum * (self.weights - old_weights) + correction

    def _sweep(self, order: Indices, slack: float) -> Indices:
        design, terms, kept = self.design, self.problem.terms, 0
        rows, state = (self.constant, *design.rows[1:]), (self.beta, self.weights, self.heat)
        self.visits += len(order) + SWEEP_ROWS
        coordinates.shuffle(order, self.visits)
        for start, stop in design.stretches(len(order)):
            kept = coordinates.sweep(rows, design.squares, terms, order, (kept, start, stop), slack, *state)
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
