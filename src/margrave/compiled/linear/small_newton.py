"""The method of `solvers.linear.l2.newton` in one call, for problems whose steps take less time than Python's calls."""

from math import inf, sqrt

import numpy as np

from margrave.arrays import Array, Vector
from margrave.compiled.jit import compiled_brief, compiled_sums, inner
from margrave.compiled.linear.losses import Curve, Terms, along, loss_and_gap, moved, respond, shifted
from margrave.compiled.support.cholesky import factorise, solve
from margrave.compiled.support.lanes import pointer

SEARCH_STEPS = 100


@compiled_brief
def narrowed(
    bracket: tuple[float, float, float], slope: float, curvature: float, promised: float
) -> tuple[float, float, float]:
    """One step of a line search on (low, step, high), given the derivatives at `step`. It ends when low = high."""
    low, step, high = bracket
    # A gentle upward slope alone could lie far beyond the minimum.
    if -0.01 * promised <= slope <= 0.01 * min(promised, curvature * step):
        return step, step, step
    low, high = (step, high) if slope < 0 else (low, step)
    if high - low <= 1e-9 * low:
        return low, low, low
    step = step - slope / curvature if curvature > 0 else inf
    if not low < step < high:
        step = 16 * low if high == inf else (sqrt(low * high) if low else high / 16)
    return low, step, high


@compiled_brief
def round_is_over(promised: float, taken: float, gained: float, objective: float) -> bool:
    """Whether a step promised less than moving β has `gained`."""
    return not taken or promised <= (1.0 if taken == 1 else 0.03) * abs(gained) + 1e-16 * abs(objective)


@compiled_brief
def sharpened(sharpness: float, steps: int, sharpest: float) -> float:
    """For the round after one of so many steps. Sharper corners need fewer rounds, but more steps in each."""
    return min(sharpness * (4 if steps <= 2 else 2), sharpest)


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
def _update_gram(X: Array, stiffness: Vector, seen: Vector, gram: Array) -> None:
    """Keep `gram` at Σ stiffness·xxᵀ, given the stiffness last `seen`."""
    cell, entry, width = pointer(gram), pointer(X), len(gram)
    for i in range(len(seen)):
        rise, seen[i] = stiffness[i] - seen[i], stiffness[i]
        if rise != 0:
            for j in range(width):
                scaled = rise * entry[i * width + j]
                for k in range(j + 1):
                    cell[j * width + k] += scaled * entry[i * width + k]


@compiled_sums
def _search(smooth: Vector, change: Vector, lower: Vector, upper: Vector, curve: Curve, rest: Curve) -> float:
    """As `newton.line_search`, whose last three arguments are `rest`."""
    (rise, bend, promised), bracket = rest, (0.0, 1.0, inf)
    for _ in range(SEARCH_STEPS):
        slope, curvature = along(smooth, change, bracket[1], lower, upper, curve)
        bracket = narrowed(bracket, slope + rise + bracket[1] * bend, curvature + bend, promised)
        if bracket[0] == bracket[2]:
            break
    return bracket[0]


@inner
def _fill_hessian(gram: Array, sharpness: float, penalised: Vector, flat: float, out: Array) -> None:
    """A free intercept with no curvature gets `flat`: it takes a long step, which the line search cuts short."""
    for j in range(len(gram)):
        for k in range(j + 1):
            out[j, k] = sharpness * gram[j, k]
        out[j, j] += penalised[j] + flat * (penalised[j] == 0)


@inner
def _judge(
    columns: Array, problem: Terms, penalised: Vector, weights: Vector, beta: Vector, residuals: Vector, force: Vector
) -> tuple[float, float]:
    """The objective and about the duality gap. `force` gets the negative of the gradient."""
    _, lower, upper, epsilon, squared = problem
    objective, gap = loss_and_gap(residuals, beta, lower, upper, epsilon, squared)
    for j in range(len(weights)):
        force[j] = _dot(columns[j], beta) - penalised[j] * weights[j]
        objective += penalised[j] * weights[j] ** 2 / 2
        gap += force[j] ** 2 / 2 if penalised[j] else abs(force[j] * weights[j])
    return objective, gap


@inner
def _change(columns: Array, penalised: Vector, weights: Vector, direction: Vector, out: Vector) -> tuple[float, float]:
    """Fill in what `direction` does to the scores, and return the penalty's slope and curvature along it."""
    out[:], rise, bend = 0.0, 0.0, 0.0
    for j in range(len(weights)):
        _add(out, direction[j], columns[j])
        rise += penalised[j] * weights[j] * direction[j]
        bend += penalised[j] * direction[j] ** 2
    return rise, bend


@compiled_sums
def minimise(
    X: Array, columns: Array, problem: Terms, penalised: Vector, corners: tuple[float, float],
    goal: tuple[float, float, int], weights: Vector, beta: Vector,
) -> int:  # fmt: skip
    """Improve `weights` and `beta` in place, and return the steps taken. `columns` is the transpose of `X`.

    `corners` is the first sharpness and the greatest. `goal` is the gap to aim at and the gap that is enough once
    rounds stop closing it, as shares of the objective, and then the most steps.
    """
    (targets, lower, upper, epsilon, squared), (sharpness, sharpest), (aim, enough, most) = problem, corners, goal
    (count, width), steps, least, idle = X.shape, 0, inf, 0
    residuals, smooth, anchor = np.zeros(count), np.zeros(count), np.zeros(count)
    stiffness, seen, change = np.zeros(count), np.zeros(count), np.zeros(count)
    force, direction = np.zeros(width), np.zeros(width)
    gram, factor = np.zeros((width, width)), np.zeros((width, width))
    while True:
        for i in range(count):
            residuals[i], anchor[i] = targets[i] - _dot(X[i], weights), beta[i]
        curve = (epsilon, 2.0, inf) if squared else (epsilon, sharpness, 1.0)
        shifted(residuals, anchor, lower, upper, 0.0 if squared else 1 / sharpness, smooth)
        began, promised, taken = steps, 0.0, 0.0
        while True:
            respond(smooth, lower, upper, curve, beta, stiffness)
            objective, gap = _judge(columns, problem, penalised, weights, beta, residuals, force)
            if not gap > aim * objective or steps >= most:
                return steps
            if steps > began and round_is_over(promised, taken, moved(residuals, beta, anchor, epsilon), objective):
                break
            _update_gram(X, stiffness, seen, gram)
            flat = 0.0 if stiffness.any() else 1e-4 * curve[1] * (upper[0] - lower[0])
            _fill_hessian(gram, curve[1], penalised, flat, factor)
            factorise(factor)
            direction[:] = 0.0
            _add(direction, 1.0, force)
            solve(factor, width, direction)
            steps, promised, taken = steps + 1, _dot(force, direction), 0.0
            if promised > 0:
                rise, bend = _change(columns, penalised, weights, direction, change)
                taken = _search(smooth, change, lower, upper, curve, (rise, bend, promised))
                _add(weights, taken, direction)
                _add(residuals, -taken, change)
                _add(smooth, -taken, change)
        least, idle = min(least, gap), 0 if gap < 0.9 * least else idle + 1
        if idle >= 2 and gap <= enough * objective:
            return steps
        sharpness = sharpened(sharpness, steps - began, sharpest)
