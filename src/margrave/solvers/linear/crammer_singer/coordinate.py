"""Coordinate descent on Crammer and Singer's problem, with the shrinking and the momentum of `compiled.linear.sweeps`.

A step takes all of a row's classes at once (Keerthi, Sundararajan, Chang, Hsieh and Lin, 2008).
"""

from dataclasses import replace

import numpy as np

from margrave.arrays import Array
from margrave.compiled.linear import simplex
from margrave.compiled.linear.coordinates import shuffle
from margrave.compiled.linear.sweeps import SHRINKING, SWEEP_ROWS, momentum, slow_sweeps
from margrave.matrices.design.base import Design
from margrave.matrices.design.products import rmatmat
from margrave.matrices.design.tasks import interruptible_ranges
from margrave.problems.linear import CrammerSingerProblem
from margrave.solvers.linear.crammer_singer.objective import (
    alpha_of,
    augmented_scores,
    beta_of,
    certificate_of,
    finished,
)
from margrave.solvers.linear.l2.coordinate import intercept_constant
from margrave.solvers.linear.solution import Goal, LinearSolution, Monitor, Start

_ROUND_PASSES = 2  # The most passes between two certificates.
_ROUND_VISITS = 3000  # Small problems go on for this number of visits, as a certificate is mostly Python.
_ROUND_DROP = 1e-3  # A round also ends once the squared violations have fallen by this factor.
_MOMENTUM = 0.9  # Less than binary problems bear, as a row's step here moves several classes.


class _Sweeper:
    """α and the weights that go with it, and the sweeps that improve them."""

    def __init__(self, design: Design, problem: CrammerSingerProblem, start: Start) -> None:
        self.design, self.problem = design, problem
        self.constant = intercept_constant(design, problem.cost.sum() / problem.classes)
        self.alpha = alpha_of(problem, None if start.beta is None else start.beta.T)
        beta = beta_of(problem, self.alpha)
        self.weights, self.totals = rmatmat(design, beta), beta.sum(axis=0)
        if design.free:
            self.weights[:, -1] = start.weights[:, -1] / self.constant
        self.rows, self.state = (self.constant, *design.rows[1:]), (self.alpha, self.weights, self.totals)
        self.previous = self.alpha.copy(), self.weights.copy(), self.totals.copy()
        self.visits, self.slow, self.violation = 0, 0, np.inf
        self._set_active(np.ones(self.alpha.shape, bool))

    def primal(self) -> Array:
        weights = self.weights.copy()
        weights[:, -1] *= self.constant if self.design.free else 1.0
        return weights

    @property
    def threshold(self) -> float:
        return min(SHRINKING * float(np.sqrt(self.violation / max(len(self.order), 1))), 0.25)

    def shrink(self, scores: Array) -> None:
        """Keep active the classes whose α is positive, or whose augmented score is within the threshold of those."""
        positive = self.alpha > 0
        active = scores >= scores.min(axis=1, keepdims=True, initial=np.inf, where=positive) - self.threshold
        self._set_active(active | positive | (self.previous[0] > 0) if self.slow else active | positive)

    def _set_active(self, active: Array) -> None:
        rows, classes = divmod(np.flatnonzero(active), active.shape[1])
        sizes = np.bincount(rows)
        self.active, self.order = (np.append(0, sizes.cumsum()), classes), np.flatnonzero(sizes > 1)
        self.pairs = int(sizes[self.order].sum())

    def advance(self, visits: int) -> None:
        """Sweep until the squared violations have fallen by `_ROUND_DROP`, or the count of visits reaches `visits`."""
        first = self._step()
        while self.violation > _ROUND_DROP * first and self.visits < visits:
            self._step()

    def _step(self) -> float:
        design, problem = self.design, self.problem
        if self.slow == 1:
            for old, now in zip(self.previous, self.state, strict=True):
                old[:] = now
        elif self.slow:
            factor = min(momentum(self.slow), _MOMENTUM)
            simplex.extrapolate(self.rows, problem.cost, self.order, self.active, self.state, self.previous, factor)
        self.visits += self.pairs + SWEEP_ROWS
        shuffle(self.order, self.visits)
        violation, terms = 0.0, (problem.margins, problem.cost)
        for start, stop in interruptible_ranges(len(self.order), problem.classes * design.row_time):
            violation += simplex.sweep(
                self.rows, design.row_squares, terms, self.order[start:stop], self.active, self.state
            )
        self.slow, self.violation = slow_sweeps(self.slow, self.violation, violation), violation
        if design.free:
            self.weights[:, -1] += self.constant * self.totals
        return violation


def coordinate_descent(
    design: Design, problem: CrammerSingerProblem, start: Start, goal: Goal, budget: int
) -> LinearSolution:
    """An iteration is as many visits to a row and class as there are such pairs."""
    monitor = Monitor(goal, start.iterations, budget)
    at, each = _Sweeper(design, problem, start), design.count * problem.classes + SWEEP_ROWS
    more = max(_ROUND_PASSES, _ROUND_VISITS // each)
    while True:
        if not monitor.exhausted:
            passes = min(more, monitor.limit - monitor.steps) if at.visits else 0  # One sweep shows which pairs matter.
            at.advance(at.visits + passes * each)
            monitor.steps = min(start.iterations + max(at.visits // each, 1), monitor.limit)
        weights, beta = at.primal(), beta_of(problem, at.alpha)
        scores = augmented_scores(design, problem, weights)
        status = monitor.stop_reason(certificate_of(design, problem, weights, beta, scores, weights, goal.tol))
        if status and (solution := finished(design, problem, weights, beta, status, monitor)):
            return replace(solution, threshold=at.threshold)
        at.shrink(scores)
