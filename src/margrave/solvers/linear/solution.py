"""What a linear solver is asked for and what it returns, with the duality gap that judges it."""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from margrave.arrays import Array, Vector
from margrave.compiled.linear.losses import loss_and_gap
from margrave.matrices.design.base import Design
from margrave.problems.linear import LinearProblem
from margrave.runtime.threads import checkpoint
from margrave.solvers.certificate import ONE_CLASS_FLOOR, Certificate, Status

MAX_STEPS = 5000  # Keeps any fit from running for ever. Hard problems take a few hundred.
_CRAWL = 400  # A solver has stalled if so many steps neither halve the gap nor take 1% off the objective.
FRAGILE = 1e4  # Beyond this C‖x‖², the rounding in a row on its corner can show in the objective.
# On a huge column, float64 has no β whose Σ βx is the weight. It need be so only for entries that differ by this share.
_LAST_DIGITS = 1e-13
PATIENCE = 12  # Rounds without progress after which float64 is taken to be exhausted.


@dataclass(frozen=True)
class Goal:
    """Stop at a violation of `aim`, or after `max_iter` iterations. A violation within `tol` has converged."""

    tol: float
    aim: float
    max_iter: int = sys.maxsize
    report: Callable[[float], None] = lambda distance: None


@dataclass(frozen=True)
class Start:
    """Weights to go on from, and dual coefficients within their bounds if any are known.

    `slack` is about how far the residuals of the rows in doubt have yet to move. If it is finite, the weights are
    those that β gives.
    """

    weights: Array
    beta: Array | None = None
    iterations: int = 0
    slack: float = np.inf


@dataclass(frozen=True)
class LinearSolution:
    """Primal weights, and the feasible dual coefficients that bound how far they are from the best."""

    weights: Array
    beta: Array
    certificate: Certificate
    status: Status
    iterations: int
    slack: float = np.inf

    @property
    def start(self) -> Start:
        """For another method to go on from."""
        return Start(self.weights, self.beta, self.iterations, self.slack)


class Watch:
    """Counts a solver's iterations, and says when it must stop."""

    def __init__(self, goal: Goal, steps: int = 0, allowance: int = MAX_STEPS) -> None:
        self.goal, self.steps = goal, steps
        self.end, self.limit = steps + allowance, min(goal.max_iter, steps + min(allowance, _CRAWL))
        self.milestone = np.inf, np.inf
        self.objective, self.bound, self.gap = np.inf, -np.inf, np.inf
        self.idle = 0

    @property
    def spent(self) -> bool:
        checkpoint()
        return self.steps >= self.limit

    def verdict(self, now: Certificate) -> Status | None:
        """Why to stop at this certificate, or None to go on."""
        self.goal.report(now.kkt_violation / self.goal.tol)
        noise, bound = 1e-13 * abs(now.objective), now.objective - now.duality_gap
        gained = now.objective < self.objective - noise or bound > self.bound + noise
        self.idle = 0 if (gained and not now.converged) or now.duality_gap < 0.9 * self.gap else self.idle + 1
        self.objective, self.bound = min(self.objective, now.objective), max(self.bound, bound)
        self.gap = min(self.gap, now.duality_gap)
        if now.duality_gap < self.milestone[0] / 2 or now.objective < self.milestone[1] - 0.01 * abs(now.objective):
            self.milestone = self.gap, self.objective
            self.limit = min(self.goal.max_iter, self.end, self.steps + _CRAWL)
        if not np.isfinite(now.duality_gap + now.objective):
            return Status.ROUNDING
        if self.spent:
            return Status.MAX_ITER if self.steps >= self.goal.max_iter else Status.STALLED
        if self.idle >= PATIENCE:
            return Status.ROUNDING
        if now.kkt_violation <= self.goal.aim or (now.converged and self.idle >= 2):
            return Status.CONVERGED
        return None

    def solution(self, weights: Array, beta: Array, certificate: Certificate, status: Status) -> LinearSolution:
        status = Status.CONVERGED if certificate.converged else status
        return LinearSolution(weights, beta, certificate, status, self.steps)


def rank(certificate: Certificate) -> tuple[bool, float]:
    """Lower is better: certified by the smaller gap, or else with the lower objective."""
    return not certificate.converged, certificate.duality_gap if certificate.converged else certificate.objective


def better(first: LinearSolution, second: LinearSolution) -> LinearSolution:
    """By `rank`. The first wins a tie, and against a second that has overflowed."""
    return min(first, second, key=lambda found: rank(found.certificate))


def problem_gaps(problem: LinearProblem, residuals: Vector, beta: Vector) -> tuple[float, float]:
    """The total loss, and the rows' part of the duality gap."""
    return loss_and_gap(residuals, beta, problem.lower, problem.upper, problem.epsilon, problem.squared)


def judge(
    design: Design,
    problem: LinearProblem,
    weights: Vector,
    beta: Vector,
    residuals: Vector,
    pull: Vector,
    tol: float,
) -> Certificate:
    """The certificate, given the weights' residuals and β's pull, Σ βx. It is true if β is `balanced`."""
    losses, gaps = problem_gaps(problem, residuals, beta)
    held = slice(-1 if design.free else None)
    objective = weights[held] @ weights[held] / 2 + problem.total * weights[-1] + losses
    if pull is not weights:
        mismatch = weights[held] - pull[held]
        gaps += float(mismatch @ mismatch) / 2
    floor = 0.0
    if problem.total:
        floor = ONE_CLASS_FLOOR * problem.total**2 * (problem.upper @ design.squares) / problem.upper.sum()
    return Certificate.of_gap(gaps, objective, tol, floor)


def certify(
    design: Design, problem: LinearProblem, weights: Vector, beta: Vector, residuals: Vector, tol: float
) -> tuple[Vector, Certificate]:
    """A feasible β near this one, and the certificate that it gives the weights."""
    beta = balanced(problem, beta) if design.free else beta.copy()
    support = np.flatnonzero(beta != 0)
    pull = design.pull(support, beta[support])
    if not problem.total and stiffness(design, problem) > FRAGILE:
        shares = beta[support] ** 2  # Entries are measured from their mean, so that a distant centre excuses nothing.
        spread = design.diagonal(support, shares) - design.pull(support, shares) ** 2 / (shares.sum() or 1.0)
        leeway = _LAST_DIGITS * np.sqrt(np.maximum(spread, 0))
        pull = np.clip(weights, pull - leeway, pull + leeway)
        if not problem.squared:
            # A row on its corner may owe its lack of loss to luck, which another order of sums would not repeat.
            residuals = residuals + np.finfo(float).eps * np.sqrt(weights**2 @ design.column_squares) * np.sign(beta)
    return beta, judge(design, problem, weights, beta, residuals, pull, tol)


def stiffness(design: Design, problem: LinearProblem) -> float:
    """The typical C‖x‖², which says how hard the problem is."""
    return problem.mean_cost * design.typical_square


def residuals_of(design: Design, problem: LinearProblem, weights: Vector, out: Vector | None = None) -> Vector:
    scores = design.scores(weights, out)
    return np.subtract(problem.targets, scores, out=scores)


def room_of(problem: LinearProblem, beta: Vector) -> Vector:
    """How far each β can move either way without meeting zero or a bound."""
    room = np.abs(beta)
    return room if problem.squared else np.minimum(room, np.minimum(problem.upper - beta, beta - problem.lower))


def balanced(problem: LinearProblem, beta: Vector) -> Vector:
    """A copy of β whose sum is the problem's total.

    Coefficients between their bounds take up the difference if they can, as moving them costs least.
    """
    excess = beta.sum() - problem.total
    if abs(excess) <= 1e-15 * np.abs(beta).sum():
        return beta.copy()
    room = room_of(problem, beta)
    if abs(excess) <= (available := room.sum()):
        return beta - room * (excess / available)
    room = np.maximum(beta, 0) if excess > 0 else (problem.upper - beta if problem.total else -np.minimum(beta, 0))
    return beta - room * np.clip(excess / room.sum(), -1, 1)
