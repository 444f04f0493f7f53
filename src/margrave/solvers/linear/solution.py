"""What a linear solver is asked for and what it returns, and the rule that stops it."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from math import isfinite

import numpy as np

from margrave.arrays import Array
from margrave.runtime.threads import checkpoint
from margrave.solvers.certificate import Certificate, Status

MAX_STEPS = 5000  # Keeps any fit from running for ever. Hard problems take a few hundred.
_STALL_STEPS = 400  # A solver has stalled if `_STALL_STEPS` neither halve the gap nor take 1% off the objective.
_PATIENCE = 12  # Rounds without progress after which float64 is taken to be exhausted.


class Route(StrEnum):
    """A method for a linear problem. `plan.choose` says which to try."""

    # Methods that give another its start.
    CLASS_BLOCKS = "coordinate descent on blocks of classes"
    SMALLER_C = "the optimum at a smaller C"

    # For the L2 penalty.
    COORDINATE_DESCENT = "dual coordinate descent"
    SMALL_NEWTON = "Newton's method in one compiled call"
    NEWTON = "Newton's method"
    PROXIMAL_POINT = "proximal rounds on huge columns"

    # For the L1 penalty.
    PROXIMAL_NEWTON = "proximal Newton steps"
    HOMOTOPY = "regularisation path"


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

    `threshold` is the shrinking threshold of coordinate descent: about how far the active rows' residuals have yet to
    move. If it is finite, the weights are Σ βx.
    """

    weights: Array
    beta: Array | None = None
    iterations: int = 0
    threshold: float = np.inf


@dataclass(frozen=True)
class LinearSolution:
    """Primal weights, and the feasible dual coefficients that bound how far they are from the best."""

    weights: Array
    beta: Array
    certificate: Certificate
    status: Status
    iterations: int
    threshold: float = np.inf
    # The methods that ran, in order.
    route: tuple[Route, ...] = ()

    @property
    def start(self) -> Start:
        """The start from which another method goes on."""
        return Start(self.weights, self.beta, self.iterations, self.threshold)


class Monitor:
    """Counts a solver's iterations, and says when it must stop."""

    def __init__(self, goal: Goal, steps: int = 0, budget: int = MAX_STEPS) -> None:
        self.goal, self.steps = goal, steps
        self.end, self.limit = steps + budget, min(goal.max_iter, steps + min(budget, _STALL_STEPS))
        # The gap and the objective at the last marked progress.
        self.last_progress = np.inf, np.inf
        self.objective, self.bound, self.gap = np.inf, -np.inf, np.inf
        # The number of consecutive certificates that showed no progress.
        self.idle = 0

    @property
    def exhausted(self) -> bool:
        """Whether no more steps are allowed. It is also the solvers' check for Ctrl-C."""
        checkpoint()
        return self.steps >= self.limit

    def stop_reason(self, now: Certificate) -> Status | None:
        """Why to stop at this certificate, or None to go on."""
        self.goal.report(now.kkt_violation / self.goal.tol)
        noise, bound = 1e-13 * abs(now.objective), now.objective - now.duality_gap
        gained = now.objective < self.objective - noise or bound > self.bound + noise
        self.idle = 0 if (gained and not now.converged) or now.duality_gap < 0.9 * self.gap else self.idle + 1
        self.objective, self.bound = min(self.objective, now.objective), max(self.bound, bound)
        self.gap = min(self.gap, now.duality_gap)
        if now.duality_gap < self.last_progress[0] / 2 or now.objective < self.last_progress[1] - 0.01 * abs(
            now.objective
        ):
            self.last_progress = self.gap, self.objective
            self.limit = min(self.goal.max_iter, self.end, self.steps + _STALL_STEPS)
        if not np.isfinite(now.duality_gap + now.objective):
            return Status.ROUNDING
        if self.exhausted:
            return Status.MAX_ITER if self.steps >= self.goal.max_iter else Status.STALLED
        if self.idle >= _PATIENCE:
            return Status.ROUNDING
        if now.kkt_violation <= self.goal.aim or (now.converged and self.idle >= 2):
            return Status.CONVERGED
        return None

    def solution(self, weights: Array, beta: Array, certificate: Certificate, status: Status) -> LinearSolution:
        status = Status.CONVERGED if certificate.converged else status
        return LinearSolution(weights, beta, certificate, status, self.steps)


def rank(certificate: Certificate) -> tuple[bool, float]:
    """A key by which lower is better: converged with the smaller gap, or else with the lower objective."""
    if certificate.converged:
        return False, certificate.duality_gap
    return True, certificate.objective if isfinite(certificate.objective + certificate.duality_gap) else np.inf
