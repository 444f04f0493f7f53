"""Newton's method on the primal, inside an augmented Lagrangian if the loss is a hinge.

A squared loss is piecewise quadratic, so Newton's method with an exact line search ends at the optimum (Keerthi and
DeCoste, 2005). A hinge is smoothed in each round, with the last round's β as the multipliers, and the penalty parameter
grows from round to round (the semismooth Newton augmented Lagrangian method of Li, Sun and Toh, 2018).
"""

from collections.abc import Callable

import numpy as np

from margrave.arrays import Vector
from margrave.compiled.linear import losses
from margrave.compiled.linear.small_newton import SEARCH_STEPS, narrow_bracket, next_sigma, round_is_over
from margrave.matrices.design.base import Design
from margrave.problems.linear import LinearProblem
from margrave.solvers.certificate import Status
from margrave.solvers.linear.certificates import ROUNDING_SHOWS, certificate_of, certify, effective_c, residuals_of
from margrave.solvers.linear.l2.systems import NewtonSystem
from margrave.solvers.linear.solution import Goal, LinearSolution, Monitor, Start, rank

_FIRST_C = 100.0  # The first round is smoothed until it is as easy as a problem with this C‖x‖².
_FIRST_WARM_C = 1e4  # The same after a good start.
_THRESHOLDS = 5.0  # After coordinate descent, the first smoothing spans this multiple of its shrinking threshold.
_MAX_SIGMA = 1e9  # Beyond this the Newton system is mostly rounding error.


def line_search(
    loss: Callable[[float], tuple[float, float]], slope_of_rest: float, curvature_of_rest: float, decrement: float
) -> float:
    """The step at which the objective is least, by Newton's method on its slope, which starts at −`decrement`.

    `loss` gives the losses' slope and curvature at a step. The rest of the objective is quadratic in the step.
    """
    low, step, high = 0.0, 1.0, np.inf
    for _ in range(SEARCH_STEPS):
        slope, curvature = loss(step)
        low, step, high = narrow_bracket(
            (low, step, high),
            slope + slope_of_rest + step * curvature_of_rest,
            curvature + curvature_of_rest,
            decrement,
        )
        if low == high:
            break
    return low


class AugmentedLagrangian:
    """The penalty parameter `sigma`, from round to round. The hinge is smoothed over residuals of 1 / `sigma`."""

    def __init__(self, scale: float, size: float, threshold: float) -> None:
        """`scale` is a typical residual, `size` is C‖x‖², and `threshold` is that of the `Start`."""
        self.max_sigma = _MAX_SIGMA / scale
        cold, warm = _FIRST_C / max(size, _FIRST_C), _FIRST_WARM_C / max(size, 1.0)
        self.sigma = max(cold / scale, 1 / max(_THRESHOLDS * threshold, scale / warm))
        # A huge C would magnify the rounding in a row on its margin, so such rows aim just past it.
        self.overshoot = 1e-11 if size > ROUNDING_SHOWS else 0.0

    @staticmethod
    def of(design: Design, problem: LinearProblem, residuals: Vector, start: Start) -> "AugmentedLagrangian":
        # The one-class problem is the same at every scale of the rows, since its residuals grow with ‖x‖² too.
        size = effective_c(design, problem)
        size = min(size, _FIRST_C) if problem.total else size
        return AugmentedLagrangian(_typical_residual(design, problem, residuals), size, start.threshold)

    def run_round(
        self, step: Callable[[], tuple[float, float]], dual_increase: Callable[[], float], monitor: Monitor
    ) -> None:
        """Take Newton steps until their decrement is small beside the gain in the dual, and then raise `sigma`."""
        began = monitor.steps
        while not monitor.exhausted:
            monitor.steps += 1
            decrement, step_length = step()
            if round_is_over(decrement, step_length, dual_increase(), monitor.objective):
                break
        self.sigma = next_sigma(self.sigma, monitor.steps - began, self.max_sigma)


class _Iterate:
    """The weights, and what follows from them under the smooth loss of the current round."""

    def __init__(self, design: Design, problem: LinearProblem, weights: Vector) -> None:
        self.design, self.problem, self.weights = design, problem, weights.copy()
        self.system, self.overshoot = NewtonSystem(design, problem.mean_cost), 0.0
        self.residuals = residuals_of(design, problem, weights)
        self.shifted = self.residuals if problem.squared else self.residuals.copy()  # For the smooth loss.
        self.smoothing = problem.squared_smoothing
        self.beta, self.dual_weights = np.zeros(design.count), np.zeros(design.width)
        self.hessian_weights, self.scratch, self.differences = np.empty((3, design.count))
        self.changed = np.empty(design.count, np.intp)

    def begin_round(self, multipliers: Vector, sigma: float) -> None:
        problem = self.problem
        losses.shift_residuals(self.residuals, multipliers, problem.lower, problem.upper, 1 / sigma, self.shifted)
        if self.overshoot:
            self.shifted += self.overshoot * np.sign(problem.upper + problem.lower)
        self.smoothing = (problem.epsilon * (1 - self.overshoot), sigma, 1.0)
        self.multipliers = multipliers.copy()
        self.update_duals(from_scratch=self.overshoot > 0)

    def dual_increase(self) -> float:
        """What the dual objective has gained since the round began."""
        return abs(losses.dual_increase(self.residuals, self.beta, self.multipliers, self.problem.epsilon))

    def update_duals(self, from_scratch: bool) -> None:
        """Bring β and Σ βx up to date, either `from_scratch` or from the rows whose β has changed."""
        problem = self.problem
        if from_scratch:
            self.beta[:], self.dual_weights[:] = 0.0, 0.0
        losses.derivatives(
            self.shifted, problem.lower, problem.upper, self.smoothing, self.scratch, self.hessian_weights
        )
        count = losses.record_changes(self.beta, self.scratch, self.changed, self.differences)
        self.dual_weights += self.design.partial_rmatvec(self.changed[:count], self.differences[:count])

    def step(self) -> tuple[float, float]:
        """Take one Newton step. Returns the Newton decrement and the step length."""
        design, problem = self.design, self.problem
        penalty_gradient = design.penalised * self.weights  # The gradient of all but the losses.
        penalty_gradient[-1] += problem.total
        neg_gradient = self.dual_weights - penalty_gradient
        direction = self.system.solve(self.hessian_weights, self.smoothing[1], neg_gradient)
        decrement = float(neg_gradient @ direction)
        if not decrement > 0:
            return 0.0, 0.0
        change = design.matvec(direction, self.scratch)
        slope_of_rest, curvature_of_rest = float(penalty_gradient @ direction), float(design.penalised @ direction**2)
        bounds = problem.lower, problem.upper
        step = line_search(
            lambda step: losses.line_derivatives(self.shifted, change, step, *bounds, self.smoothing),
            slope_of_rest,
            curvature_of_rest,
            decrement,
        )
        self.weights += step * direction
        change *= step
        self.residuals -= change
        if not problem.squared:
            self.shifted -= change
        self.update_duals(from_scratch=problem.squared)
        return decrement, step


def _typical_residual(design: Design, problem: LinearProblem, residuals: Vector) -> float:
    """A typical size of residual, which sets the first round's smoothing."""
    sample = np.abs(residuals[:: -(-len(residuals) // 1024)])
    typical = np.partition(sample, len(sample) // 2)[len(sample) // 2]
    if problem.total:
        return float(max(typical, 1e-2 * problem.total * np.median(design.row_squares)) or sample.max() or 1.0)
    # Beside a few wild targets the usual residual can be tiny, and so it can after a close fit.
    return float(max(typical, 0.1 * sample.mean()) or np.abs(residuals).max() or 1.0)


def newton(design: Design, problem: LinearProblem, start: Start, goal: Goal) -> LinearSolution:
    """An iteration is one Newton step."""
    at, monitor, best = _Iterate(design, problem, start.weights), Monitor(goal, start.iterations), None
    if problem.squared:
        at.update_duals(from_scratch=True)
    else:
        lagrangian = AugmentedLagrangian.of(design, problem, at.residuals, start)
        at.overshoot = lagrangian.overshoot
        at.begin_round(at.beta if start.beta is None else start.beta, lagrangian.sigma)
    while True:
        estimate = certificate_of(design, problem, at.weights, at.beta, at.residuals, at.dual_weights, goal.tol)
        if status := monitor.stop_reason(estimate):
            weights, beta = best[1:] if best and best[0] < rank(estimate) else (at.weights, at.beta)
            residuals = residuals_of(design, problem, weights, at.scratch)
            beta, certificate = certify(design, problem, weights, beta, residuals, goal.tol)
            if certificate.converged or status != Status.CONVERGED:
                return monitor.solution(weights, beta, certificate, status)
            best = None
            at.residuals[:], at.dual_weights = residuals, design.rmatvec(at.beta)  # Drop the accumulated rounding.
        elif (estimate.converged or monitor.steps > 8) and not (best and best[0] < rank(estimate)):
            best = rank(estimate), at.weights.copy(), at.beta.copy()  # Rounding may spoil the rounds to come.
        if problem.squared:
            monitor.steps += 1
            at.step()
            continue
        if monitor.steps > start.iterations:
            at.begin_round(at.beta, lagrangian.sigma)
        lagrangian.run_round(at.step, at.dual_increase, monitor)
