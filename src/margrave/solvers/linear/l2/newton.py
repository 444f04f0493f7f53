"""Newton's method on the primal, inside an augmented Lagrangian where the loss has a corner.

A squared loss is piecewise quadratic, so Newton's method with an exact line search ends at the optimum
(Keerthi and DeCoste, 2005). For the others, each round rounds off the corner, in such a way that the last
round's β is kept for a row that sits on it, and the corner sharpens from round to round (the semismooth
Newton augmented Lagrangian method of Li, Sun and Toh, 2018).
"""

from collections.abc import Callable

import numpy as np

from margrave.arrays import Vector
from margrave.compiled.linear import losses
from margrave.compiled.linear.small_newton import SEARCH_STEPS, narrowed, round_is_over, sharpened
from margrave.matrices.design.base import Design
from margrave.problems.linear import LinearProblem
from margrave.solvers.certificate import Status
from margrave.solvers.linear.l2.systems import NewtonSystem
from margrave.solvers.linear.solution import (
    FRAGILE,
    Goal,
    LinearSolution,
    Start,
    Watch,
    certify,
    judge,
    rank,
    residuals_of,
    stiffness,
)

_SOFTEST = 100.0  # The first round is made to look like a problem whose C‖x‖² is at most this.
# After a good start, the first corner is this many times as wide as its slack, but looks no stiffer than this.
_SLACKS, _STIFFEST_START = 5.0, 1e4
_SHARPEST = 1e9  # Beyond this the Newton system is mostly rounding error.


def line_search(loss: Callable[[float], tuple[float, float]], rise: float, bend: float, promised: float) -> float:
    """The step at which the objective is least, by Newton's method on its slope, which starts at −promised.

    `loss` gives the losses' slope and curvature at a step; the rest is rise·step + ½·bend·step².
    """
    low, step, high = 0.0, 1.0, np.inf
    for _ in range(SEARCH_STEPS):
        slope, curvature = loss(step)
        low, step, high = narrowed((low, step, high), slope + rise + step * bend, curvature + bend, promised)
        if low == high:
            break
    return low


class Corners:
    """How sharp the rounded corners are, from round to round."""

    def __init__(self, spread: float, stiffness: float, slack: float) -> None:
        self.sharpest = _SHARPEST / spread
        softest, stiffest = _SOFTEST / max(stiffness, _SOFTEST), _STIFFEST_START / max(stiffness, 1.0)
        self.sharpness = max(softest / spread, 1 / max(_SLACKS * slack, spread / stiffest))
        # A huge C would magnify the rounding in a row on its corner, so such rows aim just past it.
        self.clearance = 1e-11 if stiffness > FRAGILE else 0.0

    def run_round(self, step: Callable[[], tuple[float, float]], moved: Callable[[], float], watch: Watch) -> None:
        """Take steps until they promise less than moving β has gained, and then sharpen."""
        began = watch.steps
        while not watch.spent:
            watch.steps += 1
            promised, taken = step()
            if round_is_over(promised, taken, moved(), watch.objective):
                break
        self.sharpness = sharpened(self.sharpness, watch.steps - began, self.sharpest)


class _Iterate:
    """The weights, and what follows from them under the smooth loss of the current round."""

    def __init__(self, design: Design, problem: LinearProblem, weights: Vector) -> None:
        self.design, self.problem, self.weights = design, problem, weights.copy()
        self.system, self.clearance = NewtonSystem(design, problem.mean_cost), 0.0
        self.residuals = residuals_of(design, problem, weights)
        self.shifted = self.residuals if problem.squared else self.residuals.copy()  # For the smooth loss.
        self.curve = problem.squared_curve
        self.beta, self.pull = np.zeros(design.count), np.zeros(design.width)
        self.stiffness, self.scratch, self.differences = np.empty((3, design.count))
        self.changed = np.empty(design.count, np.intp)

    def round_off(self, anchor: Vector, sharpness: float) -> None:
        problem = self.problem
        losses.shifted(self.residuals, anchor, problem.lower, problem.upper, 1 / sharpness, self.shifted)
        if self.clearance:
            self.shifted += self.clearance * np.sign(problem.upper + problem.lower)
        self.curve = (problem.epsilon * (1 - self.clearance), sharpness, 1.0)
        self.anchored = anchor.copy()
        self.respond(afresh=self.clearance > 0)

    def moved(self) -> float:
        """What the dual has gained by β's leaving the anchor."""
        return abs(losses.moved(self.residuals, self.beta, self.anchored, self.problem.epsilon))

    def respond(self, afresh: bool) -> None:
        """Bring β and its pull up to date: `afresh`, or from the rows whose β has changed."""
        problem = self.problem
        if afresh:
            self.beta[:], self.pull[:] = 0.0, 0.0
        losses.respond(self.shifted, problem.lower, problem.upper, self.curve, self.scratch, self.stiffness)
        count = losses.catch_up(self.beta, self.scratch, self.changed, self.differences)
        self.pull += self.design.pull(self.changed[:count], self.differences[:count])

    def step(self) -> tuple[float, float]:
        """Take one Newton step. Returns the fall that it promised, and the share of it that was taken."""
        design, problem = self.design, self.problem
        outside = design.penalised * self.weights  # The gradient of all but the losses.
        outside[-1] += problem.total
        force = self.pull - outside
        direction = self.system.solve(self.stiffness, self.curve[1], force)
        promised = float(force @ direction)
        if not promised > 0:
            return 0.0, 0.0
        change = design.scores(direction, self.scratch)
        rise, bend = float(outside @ direction), float(design.penalised @ direction**2)
        bounds = problem.lower, problem.upper
        step = line_search(
            lambda step: losses.along(self.shifted, change, step, *bounds, self.curve), rise, bend, promised
        )
        self.weights += step * direction
        change *= step
        self.residuals -= change
        if not problem.squared:
            self.shifted -= change
        self.respond(afresh=problem.squared)
        return promised, step


def spread_of(design: Design, problem: LinearProblem, residuals: Vector) -> float:
    """A typical size of residual, which sets the width of the first rounded corner."""
    sample = np.abs(residuals[:: -(-len(residuals) // 1024)])
    typical = np.partition(sample, len(sample) // 2)[len(sample) // 2]
    if problem.total:
        typical = max(typical, 1e-2 * problem.total * design.typical_square)
    # Beside a few wild targets the usual residual can be tiny, and so it can after a close fit.
    return float(max(typical, 0.1 * sample.mean()) or np.abs(residuals).max() or 1.0)


def newton(design: Design, problem: LinearProblem, start: Start, goal: Goal) -> LinearSolution:
    """An iteration is one Newton step."""
    at, watch, best = _Iterate(design, problem, start.weights), Watch(goal, start.iterations), None
    if problem.squared:
        at.respond(afresh=True)
    else:
        corners = Corners(spread_of(design, problem, at.residuals), stiffness(design, problem), start.slack)
        at.clearance = 0.0 if problem.total else corners.clearance
        at.round_off(at.beta if start.beta is None else start.beta, corners.sharpness)
    while True:
        estimate = judge(design, problem, at.weights, at.beta, at.residuals, at.pull, goal.tol)
        if status := watch.verdict(estimate):
            weights, beta = best[1:] if best and best[0] < rank(estimate) else (at.weights, at.beta)
            residuals = residuals_of(design, problem, weights, at.scratch)
            beta, certificate = certify(design, problem, weights, beta, residuals, goal.tol)
            if certificate.converged or status != Status.CONVERGED:
                return watch.solution(weights, beta, certificate, status)
            best = None
            at.residuals[:], at.pull = residuals, design.pull_all(at.beta)  # Shed the rounding drift.
        elif (estimate.converged or watch.steps > 8) and not (best and best[0] < rank(estimate)):
            best = rank(estimate), at.weights.copy(), at.beta.copy()  # Rounding may spoil the rounds to come.
        if problem.squared:
            watch.steps += 1
            at.step()
            continue
        if watch.steps > start.iterations:
            at.round_off(at.beta, corners.sharpness)
        corners.run_round(at.step, at.moved, watch)
