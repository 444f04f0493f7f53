"""Sweep after sweep of `coordinates`, with momentum, and extra sweeps over the rows that lag."""

from math import inf, isnan, sqrt
from typing import Any, NamedTuple

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import compiled_brief, compiled_sums, inner
from margrave.compiled.linear.coordinates import shuffle, sweep
from margrave.compiled.linear.losses import Terms
from margrave.compiled.support.row_access import add_row

SWEEP_ROWS = 100  # What starting a sweep costs, in rows.
_SLOW = 0.6  # A sweep is slow if it leaves this share of the squared violations.
SLACK = 3.0  # Rows stay in the sweeps while within this many typical violations of moving.
_HOT = 8.0  # A row is hot if it has this many times its share of them.
_MOMENTUM = 0.95  # What slow sweeps build up to. More would magnify the noise of their random order.
_LINGERING, _HASTIEST = 0.4, 20.0  # An excess of Σβ lingers if a sweep leaves this share; the most haste.
_RESTART = 1.2  # The momentum is dropped if the squared violations rise by this factor.

# Where the sweeps stand: the rows in play; those of a sweep over hot rows; how far the present sweep is, and the rows
# that it has kept; the visits so far; the sweeps since they turned slow; and the rows in the trail.
_COUNTS = "length", "hot", "at", "kept", "visits", "slow", "trailed"
# Then the slack; the sum of squared violations of the last sweep, and of the first since the rows were chosen; and the
# last excess of Σβ over its total, with the haste that met it.
_SIZES = "slack", "size", "first", "excess", "haste"
PROGRESS = np.dtype([*((name, np.intp) for name in _COUNTS), *((name, float) for name in _SIZES)])


class State(NamedTuple):
    """The trail is the rows, their β and the weights a sweep ago. The first two have a row to read and one to write."""

    beta: Vector
    weights: Vector
    order: Indices
    hot_order: Indices
    heat: Vector
    trail_rows: Indices
    trail_beta: Array
    trail_weights: Vector


@compiled_sums
def hot_rows(order: Indices, heat: Vector, out: Indices) -> int:
    """Find the few rows that hold much of the squared violations, if any do, and repeat them about to fill `order`.

    Returns how many entries of `out` that takes. Rows that nearly repeat one another creep towards their answer long
    after the rest have settled.
    """
    total, held, count = _total(heat), 0.0, 0
    for k in range(len(heat)):
        if heat[k] * len(heat) > _HOT * total:
            out[count], held, count = order[k], held + heat[k], count + 1
    length = len(heat) // count * count if held > total / 4 else 0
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
def slow_sweeps(slow: int, before: float, size: float) -> int:
    """The sweeps since they turned slow, after one more has taken the squared violations from `before` to `size`."""
    return slow + 1 if (0.0 if slow else _SLOW * before) <= size < _RESTART * before else 0


@compiled_brief
def momentum(slow: int) -> float:
    """The share of a sweep's move to repeat, by Nesterov's schedule."""
    return min((slow + 1) / (slow + 4), _MOMENTUM)


@inner
def _hastened(haste: float, before: float, excess: float) -> float:
    """The factor on a free intercept's move, which grows while the excess lingers and shrinks when it changes sign.

    It lingers where the rows have much in common, as the weights can then undo what the intercept does.
    """
    factor = 1.5 if excess * before > _LINGERING * before**2 else 0.5 if excess * before < 0 else 1.0
    return min(max(factor * haste, 1.0), _HASTIEST)


@compiled_sums
def move_intercepts(intercepts: Array, rate: float, excess: Array, last: Array) -> None:
    """Answer the `excess` of several problems, as `advance` does for one. `last` keeps each one's excess and haste."""
    for k in range(len(intercepts)):
        last[k, 0], last[k, 1] = excess[k], _hastened(last[k, 1], last[k, 0], excess[k])
        intercepts[k] += rate * last[k, 1] * excess[k]


@inner
def _coast(rows: Any, problem: Terms, state: State, now: Any) -> None:
    """Go on some way in the direction of the last sweep, but past no bound and not through zero."""
    (_, lower, upper, _, squared), beta, weights = problem, state.beta, state.weights
    new, old = now.slow % 2, 1 - now.slow % 2
    share = momentum(now.slow) if now.trailed else 0.0
    for k in range(now.length):
        state.trail_rows[new, k], state.trail_beta[new, k] = state.order[k], beta[state.order[k]]
    for j in range(len(weights)):
        weights[j], state.trail_weights[j] = weights[j] + share * (weights[j] - state.trail_weights[j]), weights[j]
    for k in range(now.trailed):
        i = state.trail_rows[old, k]
        wanted = beta[i] + share * (beta[i] - state.trail_beta[old, k])
        least, most = (-inf, inf) if squared else (lower[i], upper[i])
        beta[i] = min(max(wanted, least if beta[i] < 0 else 0.0), most if beta[i] > 0 else 0.0)
        if beta[i] != wanted:
            add_row(rows, i, beta[i] - wanted, weights)


@inner
def _take_stock(state: State, now: Any) -> None:
    """After a sweep over the rows in play."""
    before, now.length = now.size, now.kept
    now.size = size = _total(state.heat[: now.length])
    now.slack, now.first = SLACK * sqrt(size / max(now.length, 1)), now.first or size
    now.slow = slow_sweeps(now.slow, before, size)
    now.hot = hot_rows(state.order, state.heat[: now.length], state.hot_order) if size > _SLOW * before else 0


@compiled_sums
def advance(
    rows: Any, squares: Vector, problem: Terms, total: float, state: State, progress: Array,
    goal: tuple[float, int], room: int,
) -> bool:  # fmt: skip
    """Sweep until the squared violations have fallen by the factor, or the visits reach the number, in `goal`.

    A free intercept wants β to sum to `total`, which is NaN otherwise. `progress` holds one `PROGRESS`. Returns False
    if it paused for Ctrl-C after `room` rows, to be called again.
    """
    now, (drop, visits) = progress[0], goal
    while room > 0:
        order = state.hot_order[: now.hot] if now.hot else state.order[: now.length]
        if not now.at:
            if not now.hot:
                if now.slow:
                    _coast(rows, problem, state, now)
                now.trailed = now.length if now.slow else 0
            now.visits, now.kept = now.visits + len(order) + SWEEP_ROWS, 0
            shuffle(order, now.visits)
        span, slack = (now.kept, now.at, min(now.at + room, len(order))), inf if now.hot else now.slack
        now.kept = sweep(rows, squares, problem, order, span, slack, state.beta, state.weights, state.heat)
        now.at, room = span[2] if span[2] < len(order) else 0, room - (span[2] - span[1]) - SWEEP_ROWS
        if now.at:
            break
        if now.hot:
            now.hot = 0
        else:
            _take_stock(state, now)
        if not now.hot:
            if not isnan(total):
                excess = _total(state.beta) - total
                now.haste, now.excess = _hastened(now.haste, now.excess, excess), excess
                state.weights[-1] += rows[0] * now.haste * excess
            if not now.size > drop * now.first or now.visits >= visits:
                return True
    return False
