"""The steps of the streaming solver. `solvers.linear.streaming` explains them, and `row_access` the rows."""

from typing import Any

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import compiled_sums
from margrave.compiled.row_access import add_rated, dot_row, fetch_row, row_square


@compiled_sums
def learn(
    rows: Any,
    order: Indices,
    problem: tuple[Vector, Vector, Vector, float, bool],
    scales: Vector,
    penalised: Vector,
    schedule: tuple[int, int, float, float, float, float],
    energy: float,
    planes: Array,
    rates: Vector,
) -> float:
    """Step on each row of `order`, whose targets and bounds `problem` lists in that order.

    `schedule` is t, the longest block, λt and its rise for each visit, the stride and the averaging power.
    `planes` holds the weights and their average; `rates` is room to work in. Returns the new energy.
    """
    targets, lower, upper, epsilon, squared = problem
    visits, longest, penalty, rise, stride, power = schedule
    weights, average = planes[0], planes[1]
    done = 0
    while done < len(order):
        block = min(max(visits, 8, longest // 32), longest, len(order) - done)
        visits, penalty = visits + block, penalty + rise * block
        damping = energy**0.5 / stride
        for j in range(len(weights)):
            rates[j] = 1 / (penalty * penalised[j] + damping * scales[j])
            weights[j] *= 1 - rise * block * penalised[j] * rates[j]
        for k in range(done, done + block):
            fetch_row(rows, order[min(k + 8, len(order) - 1)])
            residual = targets[k] - dot_row(rows, order[k], weights)
            bound, excess = upper[k] if residual > 0 else lower[k], abs(residual) - epsilon
            if bound and excess > 0:
                reach = row_square(rows, order[k], rates) + rates[-1] * rows[0] ** 2 + 1e-300
                # The step is implicit: it uses the loss's slope where it lands, so it cannot overshoot.
                if squared:
                    slope = 2 * bound * excess / (1 + 2 * abs(bound) * reach)
                else:
                    slope = bound * min(excess / (reach * abs(bound)), 1.0)
                add_rated(rows, order[k], slope, rates, weights)
                energy += slope**2 * reach * damping
        done += block
        share = 1 - (1 - block / visits) ** power
        for j in range(len(weights)):
            average[j] += share * (weights[j] - average[j])
    return energy
