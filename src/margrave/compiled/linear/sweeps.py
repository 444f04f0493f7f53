"""Repeated sweeps of coordinate descent, with momentum and with extra sweeps over the rows that converge slowest."""

from math import inf, isnan, sqrt
from typing import Any, NamedTuple

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import compiled_brief, compiled_sums, inner
from margrave.compiled.linear.coordinates import shuffle, sweep
from margrave.compiled.linear.losses import Terms
from margrave.compiled.support.row_access import add_row

SWEEP_ROWS = 100  # The overhead of starting a sweep, as a number of rows.
_SLOW = 0.6  # A sweep is slow if it leaves this fraction of the squared violations.
SHRINKING = 3.0  # The shrinking threshold, as a multiple of the root-mean-square violation.
_LAGGING = 8.0  # A row lags if its squared violation is `_LAGGING` times the mean.
_MOMENTUM = 0.95  # The greatest momentum. More would magnify the noise of the sweeps' random order.
_RESTART = 1.2  # The momentum restarts if the squared violations rise by this factor.
_PERSISTENT = 0.4  # The intercept's step grows if a sweep leaves this fraction of the error in Σβ.
_MAX_MULTIPLIER_STEP = 20.0

PROGRESS = np.dtype(
    [
        ("length", np.intp),  # The number of active rows.
        ("lagging", np.intp),  # The length of the extra sweep over lagging rows, or zero.
        ("at", np.intp),  # The position in the current sweep.
        ("kept", np.intp),  # The rows that the current sweep has kept active.
        ("visits", np.intp),
        ("slow", np.intp),  # The number of consecutive slow sweeps.
        ("previous_length", np.intp),  # The number of rows in `State.previous_rows`.
        ("threshold", float),  # For shrinking.
        ("violation", float),  # The sum of the last sweep's squared violations.
        ("first_violation", float),  # The same for the first sweep since the active rows were chosen.
        ("excess", float),  # Σβ less its required total, after the last sweep.
        ("multiplier_step", float),  # The factor on the intercept's last update.
    ]
)


class State(NamedTuple):
    """The iterate and its workspace.

    The momentum reads the `previous_` arrays. `previous_rows` and `previous_beta` have two rows, which are read and
    written in turn.
    """

    beta: Vector
    weights: Vector
    order: Indices
    lagging_order: Indices
    violations: Vector
    previous_rows: Indices
    previous_beta: Array
    previous_weights: Vector


@compiled_sums
def lagging_rows(order: Indices, violations: Vector, out: Indices) -> int:
    """Fill `out` with repeats of the few rows that hold much of the squared violations, and return its length.

    The length is zero if there are no such rows. Near-duplicate rows converge long after the others.
    """
    total, held, count = _total(violations), 0.0, 0
    for k in range(len(violations)):
        if violations[k] * len(violations) > _LAGGING * total:
            out[count], held, count = order[k], held + violations[k], count + 1
    length = len(violations) // count * count if held > total / 4 else 0
    for k in range(count, length):
        out[k] = out[k - count]
    return length


@inner
def _total(values: Vector) -> float:
    total = 0.0
    for value in values:
        total += value
    return total


@compiled_brief
def slow_sweeps(slow: int, before: float, violation: float) -> int:
    """The count of consecutive slow sweeps, after one took the squared violations from `before` to `violation`."""
    return slow + 1 if (0.0 if slow else _SLOW * before) <= violation < _RESTART * before else 0


@compiled_brief
def momentum(slow: int) -> float:
    """The fraction of the last sweep's move to repeat, by Nesterov's schedule."""
    return min((slow + 1) / (slow + 4), _MOMENTUM)


@inner
def _next_multiplier_step(multiplier_step: float, before: float, excess: float) -> float:
    """The factor on a free intercept's update. It grows while the error in Σβ persists, and shrinks on a change of
    sign.

    The error persists where the rows have much in common, as the weights can then undo what the intercept does.
    """
    factor = 1.5 if excess * before > _PERSISTENT * before**2 else 0.5 if excess * before < 0 else 1.0
    return min(max(factor * multiplier_step, 1.0), _MAX_MULTIPLIER_STEP)


@compiled_sums
def move_intercepts(intercepts: Array, rate: float, excess: Array, last: Array) -> None:
    """Update several problems' intercepts as `advance` does one. `last` keeps each one's excess and step."""
    for k in range(len(intercepts)):
        last[k, 0], last[k, 1] = excess[k], _next_multiplier_step(last[k, 1], last[k, 0], excess[k])
        intercepts[k] += rate * last[k, 1] * excess[k]


@inner
def _extrapolate(rows: Any, problem: Terms, state: State, now: Any) -> None:
    """The momentum step. No β passes a bound or changes sign."""
    (_, lower, upper, _, squared), beta, weights = problem, state.beta, state.weights
    new, old = now.slow % 2, 1 - now.slow % 2
    factor = momentum(now.slow) if now.previous_length else 0.0
    for k in range(now.length):
        state.previous_rows[new, k], state.previous_beta[new, k] = state.order[k], beta[state.order[k]]
    for j in range(len(weights)):
        weights[j], state.previous_weights[j] = (
            weights[j] + factor * (weights[j] - state.previous_weights[j]),
            weights[j],
        )
    for k in range(now.previous_length):
        i = state.previous_rows[old, k]
        wanted = beta[i] + factor * (beta[i] - state.previous_beta[old, k])
        least, most = (-inf, inf) if squared else (lower[i], upper[i])
        beta[i] = min(max(wanted, least if beta[i] < 0 else 0.0), most if beta[i] > 0 else 0.0)
        if beta[i] != wanted:
            add_row(rows, i, beta[i] - wanted, weights)


@inner
def _finish_sweep(state: State, now: Any) -> None:
    """Update the threshold, the momentum and the lagging rows after a sweep over the active rows."""
    before, now.length = now.violation, now.kept
    now.violation = violation = _total(state.violations[: now.length])
    now.threshold = SHRINKING * sqrt(violation / max(now.length, 1))
    now.first_violation = now.first_violation or violation
    now.slow = slow_sweeps(now.slow, before, violation)
    now.lagging = (
        lagging_rows(state.order, state.violations[: now.length], state.lagging_order)
        if violation > _SLOW * before
        else 0
    )


@compiled_sums
def advance(
    rows: Any, squares: Vector, problem: Terms, total: float, state: State, progress: Array,
    goal: tuple[float, int], budget: int,
) -> bool:  # fmt: skip
    """Sweep until the squared violations have fallen by the factor `goal[0]`, or there have been `goal[1]` visits.

    With a free intercept β must sum to `total`, which is otherwise NaN. `progress` holds one `PROGRESS`. Returns False
    if it paused after `budget` rows so that Ctrl-C can be heard, and must be called again.
    """
    now, (drop, visits) = progress[0], goal
    while budget > 0:
        order = state.lagging_order[: now.lagging] if now.lagging else state.order[: now.length]
        if not now.at:
            if not now.lagging:
                if now.slow:
                    _extrapolate(rows, problem, state, now)
                now.previous_length = now.length if now.slow else 0
            now.visits, now.kept = now.visits + len(order) + SWEEP_ROWS, 0
            shuffle(order, now.visits)
        span, threshold = (now.kept, now.at, min(now.at + budget, len(order))), inf if now.lagging else now.threshold
        now.kept = sweep(rows, squares, problem, order, span, threshold, state.beta, state.weights, state.violations)
        now.at, budget = span[2] if span[2] < len(order) else 0, budget - (span[2] - span[1]) - SWEEP_ROWS
        if now.at:
            break
        if now.lagging:
            now.lagging = 0
        else:
            _finish_sweep(state, now)
        if not now.lagging:
            if not isnan(total):
                excess = _total(state.beta) - total
                now.multiplier_step, now.excess = _next_multiplier_step(now.multiplier_step, now.excess, excess), excess
                state.weights[-1] += rows[0] * now.multiplier_step * excess
            if not now.violation > drop * now.first_violation or now.visits >= visits:
                return True
    return False
