"""The steps of the streaming solver. `solvers.linear.streaming` explains them, and `row_access` the rows."""

from typing import Any

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import compiled_sums, inner
from margrave.compiled.lanes import load, pointer, store, zeros_for
from margrave.compiled.row_access import add_rated, dots, fetch_row, reaches

# This first share of the visits has next to no weight in the average, so its blocks count as part of the next.
FORGOTTEN = 0.25


@inner
def _shrunk(weight: Any, damping: Any, penalty: float, growth: float) -> tuple[Any, Any]:
    """A column's rate, and its weight once the penalty has grown. For numbers or for lanes."""
    rate = 1.0 / (penalty + damping)
    return rate, weight * (1.0 - growth * rate)


@inner
def _begin_block(
    columns: tuple[Vector, Vector], state: tuple[Vector, Vector, Vector], penalty: float, growth: float, lanes: Any
) -> None:
    (scales, penalised), (weights, rates, damping) = columns, state
    if len(lanes) == 1:  # The columns then fill the registers.
        one = damping[0]
        for j in range(len(scales)):
            rates[j], weights[j] = _shrunk(weights[j], one * scales[j], penalty * penalised[j], growth * penalised[j])
        return
    each = load(pointer(damping), 0, zeros_for(lanes))
    for j in range(len(scales)):
        weight = load(pointer(weights), j * len(lanes), each)
        rate, weight = _shrunk(weight, each * scales[j], penalty * penalised[j], growth * penalised[j])
        store(pointer(rates), j * len(lanes), rate)
        store(pointer(weights), j * len(lanes), weight)


@compiled_sums
def learn(
    rows: Any,
    order: Indices,
    problems: tuple[Array, Array, Array, float, bool],
    columns: tuple[Vector, Vector],
    schedule: tuple[int, int, float, float, float],
    strides: tuple[float, ...],
    state: tuple[Vector, Vector, Vector, Vector],
    room: Array,
) -> None:
    """Step each of some problems on each row of `order`. They list their targets and bounds in that order.

    `columns` holds the scales and which weights are penalised. `schedule` is t, the longest block, λt and its
    rise for each visit, and the averaging power. `state` is the interleaved weights, their averages and their
    rates, and the energies. `room` has five rows of a number for each problem.
    """
    targets, lower, upper, epsilon, squared = problems
    visits, longest, penalty, rise, power = schedule
    weights, average, rates, energy = state
    damping, scores, excess, reach, slope = room[0], room[1], room[2], room[3], room[4]
    done, averaged, end = 0, visits, visits + len(order)
    while done < len(order):
        block = min(max(visits, 8, longest // 8), longest, len(order) - done)
        visits, penalty = visits + block, penalty + rise * block
        for p in range(len(strides)):
            damping[p] = energy[p] ** 0.5 / strides[p]
        _begin_block(columns, (weights, rates, damping), penalty, rise * block, strides)
        for k in range(done, done + block):
            fetch_row(rows, order[min(k + 8, len(order) - 1)])
            dots(rows, order[k], weights, scores, strides)
            moves = False
            for p in range(len(strides)):
                residual = targets[p, k] - scores[p]
                slope[p] = upper[p, k] if residual > 0 else lower[p, k]
                excess[p] = max(abs(residual) - epsilon, 0.0)
                moves |= (slope[p] != 0) & (excess[p] > 0)
            if not moves:
                continue
            reaches(rows, order[k], rates, reach, strides)
            for p in range(len(strides)):
                # The step is implicit: it uses the loss's slope where it lands, so it cannot overshoot.
                span = abs(slope[p]) * reach[p] + 1e-300
                slope[p] *= 2 * excess[p] / (1 + 2 * span) if squared else min(excess[p] / span, 1.0)
                energy[p] += slope[p] ** 2 * reach[p] * damping[p]
            add_rated(rows, order[k], slope, rates, weights, strides)
        done += block
        if visits < FORGOTTEN * end:
            continue
        share, averaged = 1 - (averaged / visits) ** power, visits
        for j in range(len(weights)):
            average[j] += share * (weights[j] - average[j])
