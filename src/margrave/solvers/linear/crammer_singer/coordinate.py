"""Coordinate descent on Crammer and Singer's problem, with the shrinking and the momentum of `compiled.linear.sweeps`.

A step takes all of a row's classes at once (Keerthi, Sundararajan, Chang, Hsieh and Lin, 2008).
"""

from dataclasses import replace

import numpy as np

from margrave.arrays import Array
from margrave.compiled.linear import simplex
from margrave.compiled.linear.coordinates import shuffle
from margrave.compiled.linear.sweeps import SLACK, SWEEP_ROWS, momentum, slow_sweeps
from margrave.matrices.design.base import Design
from margrave.problems.linear import JointProblem
from margrave.solvers.linear.crammer_singer.objective import Joint
from margrave.solvers.linear.l2.coordinate import stand_in_constant
from margrave.solvers.linear.solution import Goal, LinearSolution, Start, Watch

# Between two looks at every class of every row: the most passes' worth of sweeps, and the fall in squared violations.
_ROUND, _ROUND_DROP = 2, 1e-3
_ROUND_VISITS = 3000  # Small problems go on for so many visits, as a look is mostly Python.
_MOMENTUM = 0.9  # Less than binary problems bear, as a row's step here moves several classes.


class _JointSweeper:
    """The blame and the weights that go with it, and the sweeps that improve them."""

    def __init__(self, joint: Joint, start: Start) -> None:
        self.joint, design, problem = joint, joint.design, joint.problem
        self.constant = stand_in_constant(design, problem.cost.sum() / problem.classes)
        self.blame = joint.blame(start.beta)
        beta = joint.beta(self.blame)
        self.weights, self.totals = design.stack_pull(beta), beta.sum(axis=0)
        if design.free:
            self.weights[:, -1] = start.weights[:, -1] / self.constant
        self.rows, self.state = (self.constant, *design.rows[1:]), (self.blame, self.weights, self.totals)
        self.trail = self.blame.copy(), self.weights.copy(), self.totals.copy()
        self.visits, self.slow, self.size = 0, 0, np.inf
        self._play(np.ones(self.blame.shape, bool))

    def primal(self) -> Array:
        weights = self.weights.copy()
        weights[:, -1] *= self.constant if self.joint.design.free else 1.0
        return weights

    @property
    def slack(self) -> float:
        return min(SLACK * float(np.sqrt(self.size / max(len(self.order), 1))), 0.25)

    def narrow(self, claims: Array) -> None:
        """Leave in play the classes that each row blames, or is near to blaming."""
        blamed = self.blame > 0
        live = claims >= claims.min(axis=1, keepdims=True, initial=np.inf, where=blamed) - self.slack
        self._play(live | blamed | (self.trail[0] > 0) if self.slow else live | blamed)

    def _play(self, live: Array) -> None:
        rows, classes = divmod(np.flatnonzero(live), live.shape[1])
        sizes = np.bincount(rows)
        self.live, self.order = (np.append(0, sizes.cumsum()), classes), np.flatnonzero(sizes > 1)
        self.pairs = int(sizes[self.order].sum())

    def advance(self, visits: int) -> None:
        """Sweep until the squared violations have dropped well, or there have been so many visits in all."""
        first = self._step()
        while self.size > _ROUND_DROP * first and self.visits < visits:
            self._step()

    def _step(self) -> float:
        design, problem = self.joint.design, self.joint.problem
        if self.slow == 1:
            for old, now in zip(self.trail, self.state, strict=True):
                old[:] = now
        elif self.slow:
            share = min(momentum(self.slow), _MOMENTUM)
            simplex.coast(self.rows, problem.cost, self.order, self.live, self.state, self.trail, share)
        self.visits += self.pairs + SWEEP_ROWS
        shuffle(self.order, self.visits)
        size, terms = 0.0, (problem.labels, problem.cost)
        for start, stop in design.stretches(len(self.order), problem.classes):
            size += simplex.sweep(self.rows, design.squares, terms, self.order[start:stop], self.live, self.state)
        self.slow, self.size = slow_sweeps(self.slow, self.size, size), size
        if design.free:
            self.weights[:, -1] += self.constant * self.totals
        return size


def joint_descent(design: Design, problem: JointProblem, start: Start, goal: Goal, allowance: int) -> LinearSolution:
    """An iteration is as many visits to a row and class as there are such pairs."""
    joint, watch = Joint(design, problem), Watch(goal, start.iterations, allowance)
    at, each = _JointSweeper(joint, start), design.count * problem.classes + SWEEP_ROWS
    more = max(_ROUND, _ROUND_VISITS // each)
    while True:
        if not watch.spent:
            passes = min(more, watch.limit - watch.steps) if at.visits else 0  # One sweep shows which pairs matter.
            at.advance(at.visits + passes * each)
            watch.steps = min(start.iterations + max(at.visits // each, 1), watch.limit)
        weights, beta = at.primal(), joint.beta(at.blame)
        claims = joint.claims(weights)
        status = watch.verdict(joint.judge(weights, beta, claims, weights, goal.tol))
        if status and (solution := joint.finished(weights, beta, status, watch)):
            return replace(solution, slack=at.slack)
        at.narrow(claims)
