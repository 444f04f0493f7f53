"""The method of `solvers.linear.l2.newton` in one call, for problems whose steps take less time than Python's calls."""

from math import inf, sqrt

import numpy as np

from margrave.arrays import Array, Vector
from margrave.compiled.jit import compiled_brief, compiled_sums, inner
from margrave.compiled.linear.losses import (
    Smoothing,
    Terms,
    derivatives,
    dual_increase,
    line_derivatives,
    loss_and_gap,
    shift_residuals,
)
from margrave.compiled.support.cholesky import factorise, solve
from margrave.compiled.support.lanes import pointer

SEARCH_STEPS = 100


@compiled_brief
def narrow_bracket(
    bracket: tuple[float, float, float], slope: float, curvature: float, decrement: float
) -> tuple[float, float, float]:
    """One step of a line search on (low, step, high), given the derivatives at `step`. It ends when low = high."""
    low, step, high = bracket
    # A gentle upward slope alone could lie far beyond the minimum.
    if -0.01 * decrement <= slope <= 0.01 * min(decrement, curvature * step):
        return step, step, step
    low, high = (step, high) if slope < 0 else (low, step)
    if high - low <= 1e-9 * low:
        return low, low, low
    step = step - slope / curvature if curvature > 0 else inf
    if not low < step < high:
        step = 16 * low if high == inf else (sqrt(low * high) if low else high / 16)
    return low, step, high


@compiled_brief
def round_is_over(decrement: float, step_length: float, dual_gain: float, objective: float) -> bool:
    """Whether the Newton decrement is small beside the gain in the dual, so that the multipliers should be updated."""
    return not step_length or decrement <= (1.0 if step_length == 1 else 0.03) * abs(dual_gain) + 1e-16 * abs(objective)


@compiled_brief
def next_sigma(sigma: float, steps: int, max_sigma: float) -> float:
    """The penalty parameter after a round of `steps` steps. A larger one needs fewer rounds, but more steps in each."""
    return min(sigma * (4 if steps <= 2 else 2), max_sigma)


@inner
def _add(target: Vector, scale: float, source: Vector) -> None:
    to, of = pointer(target), pointer(source)
    for j in range(len(target)):
        to[j] += scale * of[j]


@compiled_sums
def _dot(first: Vector, second: Vector) -> float:
    total = 0.0
    for j in range(len(first)):
        total += first[j] * second[j]
    return total


@compiled_sums
def _update_gram(X: Array, hessian_weights: Vector, seen: Vector, gram: Array) -> None:
    """Keep `gram` equal to Σ weight·xxᵀ, given the Hessian weights that were last `seen`."""
    cell, entry, width = pointer(gram), pointer(X), len(gram)
    for i in range(len(seen)):
        difference, seen[i] = hessian_weights[i] - seen[i], hessian_weights[i]
        if difference != 0:
            for j in range(width):
                scaled = difference * entry[i * width + j]
                for k in range(j + 1):
                    cell[j * width + k] += scaled * entry[i * width + k]


@compiled_sums
def _search(
    shifted: Vector,
    change: Vector,
    lower: Vector,
    upper: Vector,
    smoothing: Smoothing,
    line: tuple[float, float, float],
) -> float:
    """As `newton.line_search`, whose last three arguments are `line`."""
    (penalty_slope, penalty_curvature, decrement), bracket = line, (0.0, 1.0, inf)
    for _ in range(SEARCH_STEPS):
        slope, curvature = line_derivatives(shifted, change, bracket[1], lower, upper, smoothing)
        bracket = narrow_bracket(
            bracket, slope + penalty_slope + bracket[1] * penalty_curvature, curvature + penalty_curvature, decrement
        )
        if bracket[0] == bracket[2]:
            break
    return bracket[0]


@inner
def _fill_hessian(gram: Array, sigma: float, penalised: Vector, intercept_curvature: float, out: Array) -> None:
    """A free intercept with no active row gets a small curvature, and the line search shortens its long step."""
    for j in range(len(gram)):
        for k in range(j + 1):
            out[j, k] = sigma * gram[j, k]
        out[j, j] += penalised[j] + intercept_curvature * (penalised[j] == 0)


@inner
def _objective_and_gap(
    columns: Array,
    problem: Terms,
    penalised: Vector,
    weights: Vector,
    beta: Vector,
    residuals: Vector,
    neg_gradient: Vector,
) -> tuple[float, float]:
    """The objective and an estimate of the duality gap. It also fills in `neg_gradient`."""
    _, lower, upper, epsilon, squared = problem
    objective, gap = loss_and_gap(residuals, beta, lower, upper, epsilon, squared)
    for j in range(len(weights)):
        neg_gradient[j] = _dot(columns[j], beta) - penalised[j] * weights[j]
        objective += penalised[j] * weights[j] ** 2 / 2
        gap += neg_gradient[j] ** 2 / 2 if penalised[j] else abs(neg_gradient[j] * weights[j])
    return objective, gap


@inner
def _change(columns: Array, penalised: Vector, weights: Vector, direction: Vector, out: Vector) -> tuple[float, float]:
    """Fill in what `direction` does to the scores, and return the penalty's slope and curvature along it."""
    out[:], penalty_slope, penalty_curvature = 0.0, 0.0, 0.0
    for j in range(len(weights)):
        _add(out, direction[j], columns[j])
        penalty_slope += penalised[j] * weights[j] * direction[j]
        penalty_curvature += penalised[j] * direction[j] ** 2
    return penalty_slope, penalty_curvature


@compiled_sums
def minimise(
    X: Array, columns: Array, problem: Terms, penalised: Vector, sigmas: tuple[float, float],
    goal: tuple[float, float, int], weights: Vector, beta: Vector,
) -> int:  # fmt: skip
    """Improve `weights` and `beta` in place, and return the number of steps. `columns` is the transpose of `X`.

    `sigmas` is the first penalty parameter and the greatest. `goal` is the relative gap to aim at, the relative gap
    that is enough once rounds stop closing it, and the most steps.
    """
    (targets, lower, upper, epsilon, squared), (sigma, max_sigma), (aim, enough, max_steps) = problem, sigmas, goal
    (count, width), steps, least, idle = X.shape, 0, inf, 0
    residuals, shifted, previous_beta = np.zeros(count), np.zeros(count), np.zeros(count)
    hessian_weights, seen, change = np.zeros(count), np.zeros(count), np.zeros(count)
    neg_gradient, direction = np.zeros(width), np.zeros(width)
    gram, factor = np.zeros((width, width)), np.zeros((width, width))
    while True:
        for i in range(count):
            residuals[i], previous_beta[i] = targets[i] - _dot(X[i], weights), beta[i]
        smoothing = (epsilon, 2.0, inf) if squared else (epsilon, sigma, 1.0)
        shift_residuals(residuals, previous_beta, lower, upper, 0.0 if squared else 1 / sigma, shifted)
        began, decrement, step_length = steps, 0.0, 0.0
        while True:
            derivatives(shifted, lower, upper, smoothing, beta, hessian_weights)
            objective, gap = _objective_and_gap(columns, problem, penalised, weights, beta, residuals, neg_gradient)
            if not gap > aim * objective or steps >= max_steps:
                return steps
            if steps > began and round_is_over(
                decrement, step_length, dual_increase(residuals, beta, previous_beta, epsilon), objective
            ):
                break
            _update_gram(X, hessian_weights, seen, gram)
            intercept_curvature = 0.0 if hessian_weights.any() else 1e-4 * smoothing[1] * (upper[0] - lower[0])
            _fill_hessian(gram, smoothing[1], penalised, intercept_curvature, factor)
            factorise(factor)
            direction[:] = 0.0
            _add(direction, 1.0, neg_gradient)
            solve(factor, width, direction)
            steps, decrement, step_length = steps + 1, _dot(neg_gradient, direction), 0.0
            if decrement > 0:
                penalty_slope, penalty_curvature = _change(columns, penalised, weights, direction, change)
                step_length = _search(
                    shifted, change, lower, upper, smoothing, (penalty_slope, penalty_curvature, decrement)
                )
                _add(weights, step_length, direction)
                _add(residuals, -step_length, change)
                _add(shifted, -step_length, change)
        least, idle = min(least, gap), 0 if gap < 0.9 * least else idle + 1
        if idle >= 2 and gap <= enough * objective:
            return steps
        sigma = next_sigma(sigma, steps - began, max_sigma)
