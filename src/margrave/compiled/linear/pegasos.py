"""The steps of the streaming solver, which `solvers.linear.sgd.pegasos` explains."""

from math import gcd
from typing import Any

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import compiled, compiled_brief, compiled_sums, inner
from margrave.compiled.linear.interleaved_rows import add_rated, any_lane, dots, scaled_squares
from margrave.compiled.linear.losses import Terms
from margrave.compiled.support.lanes import (
    absolute,
    if_less,
    load,
    maximum,
    minimum,
    pointer,
    stack,
    store,
    total,
    width,
    zeros_for,
)
from margrave.compiled.support.row_access import fetch_row

# This first fraction of the visits has almost no weight in the average, which is not updated during it.
BURN_IN = 0.25
POWER = 4  # The average weighs visit t by t ** (POWER - 1), and so forgets the start.


@inner
def _random(seed: int, draw: int, below: int) -> int:
    """A random number, by the SplitMix64 generator of Steele, Lea and Flood."""
    bits = np.uint64(seed) + np.uint64(draw + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.intp((bits ^ (bits >> np.uint64(31))) % np.uint64(below))  # type: ignore[return-value]


@inner
def _even_stride(count: int, seed: int) -> int:
    """A stride near a simple fraction of the circle would linger in a few places, so this is the best of some."""
    best, evenest = 1, -1
    for draw in range(32):
        stride, place, evenness = 1 + _random(seed, draw, count), 0, count
        for turn in range(1, min(count, 64)):
            place += stride - count * (place + stride >= count)
            evenness = min(evenness, turn * min(place, count - place))
        if evenness > evenest:
            best, evenest = stride, evenness
    while gcd(best, count) != 1:
        best += 1
    return best


@compiled_brief
def fill_order(count: int, seeds: tuple[int, int], start: int, rows: Indices) -> None:
    """The rows of the visits from `start` on, in passes over `count` rows.

    A pass goes round a circle in equal strides, which takes no memory and mixes rows that are sorted.
    """
    done, seed = 0, _random(seeds[0], seeds[1], 1 << 62)
    while done < len(rows):
        number, step = divmod(start + done, count)
        own = _random(seed, number, 1 << 62)
        stride, end = _even_stride(count, own), min(done + count - step, len(rows))
        place = (_random(own, 32, count) + stride * step) % count
        for visit in range(done, end):
            rows[visit] = place
            place += stride - count * (place + stride >= count)
        done = end


@compiled
def pool_moments(sums: Array, count: int, mean: Vector, variance: Vector, earlier: int) -> None:
    """Join `count` rows to the `earlier` ones. `sums` is as `add_moments` leaves it, from the origin `mean`.

    Its last two rows become the mean and the variance of them all.
    """
    present, first, second, share = sums[0], sums[1], sums[2], 1 / (earlier + count)
    for j in range(len(mean)):
        absent = (count - present[j]) * mean[j]
        shift = share * (first[j] - absent)
        second[j] = max(share * (earlier * variance[j] + second[j] + absent * mean[j]) - shift * shift, 0.0)
        first[j] = mean[j] + shift


@compiled
def centre_entries(data: Array, indices: Array, indptr: Array, columns: Indices, centre: Vector) -> bool:
    """Take the `centre` from the entries in these `columns`, in place. Gives up at a row that lacks one."""
    for row in range(len(indptr) - 1):
        entry, stop = np.intp(indptr[row]), np.intp(indptr[row + 1])
        for column in columns:
            while entry < stop and indices[entry] != column:
                entry += 1
            if entry == stop:
                return False
            data[entry] -= centre[column]
    return True


@compiled_sums
def target_moments(problem: Terms, count: int, target_mean: float, free: bool) -> tuple[float, int, float, float]:
    """The mean cost, the count and the mean of all the targets so far, and these targets' mean absolute deviation.

    Targets with no cost do not count. For labels the deviation is one, however rare a class is.
    """
    (targets, lower, upper), rows = problem[:3], len(problem[0])
    cost, total, deviation, new, two_sided = 0.0, 0.0, 0.0, 0, False
    for i in range(rows):
        counts = upper[i] > lower[i]
        cost, total, new = cost + upper[i] - lower[i], total + counts * (targets[i] - target_mean), new + counts
        two_sided |= upper[i] * lower[i] != 0
    target_mean = target_mean + total / max(count + new, 1) if free else 0.0
    for i in range(rows):
        deviation += (upper[i] > lower[i]) * abs(targets[i] - target_mean)
    return cost / rows, count + new, target_mean, deviation / new if two_sided else 1.0


@inner
def _shrunk(weight: Any, damping: Any, penalty: float, growth: float) -> tuple[Any, Any]:
    """A column's rate, and its weight once the penalty has grown. For numbers or for lanes."""
    rate = 1.0 / (penalty + damping)
    return rate, weight * (1.0 - growth * rate)


@inner
def _begin_interval(columns: tuple[Vector, bool], weights: Vector, rates: Vector, damping: Any, penalties: Any) -> None:
    """Apply the growth of the penalty, and set the rates that `interleaved_rows` reads."""
    (scales, free), (penalty, growth), size, last = columns, penalties, width(damping), len(columns[0]) - 1
    if size == 1:  # The columns then fill the registers.
        one = total(damping)
        for j in range(last):
            rates[j], weights[j] = _shrunk(weights[j], one * scales[j], penalty, growth)
    for j in range(last if size == 1 else 0, last + 1):
        if free and j == last:
            penalty = growth = 0.0
        rate, weight = _shrunk(load(pointer(weights), j * size, damping), damping * scales[j], penalty, growth)
        store(pointer(weights), j * size, weight)
    store(pointer(rates), len(rates) - size, rate)


@inner
def _column(table: Array, k: int, like: Any) -> Any:
    """`table[:, k]` in lanes."""
    lanes = stack(like)
    for lane in range(width(like)):
        lanes[lane] = table[lane, np.uintp(k)]
    return load(lanes, 0, like)


@inner
def _clipped(value: Any, least: Any, most: Any) -> Any:
    return minimum(most, maximum(least, value))


@compiled_sums
def learn(
    rows: Any,
    order: Indices,
    problems: tuple[Array, Array, Array, float, bool],
    columns: tuple[Vector, bool],
    schedule: tuple[int, int, float, float],
    step_sizes: tuple[float, ...],
    state: tuple[Vector, Vector, Vector, Vector],
) -> None:
    """Take a step in each problem of a block on each row of `order`. The targets and bounds are in that order too.

    `columns` holds the scales and whether the intercept is free. `schedule` is t, the longest interval between updates
    of the penalty and the average, λt, and its growth for each visit. `state` is the interleaved weights, their
    averages, the rates, and the AdaGrad accumulators.
    """
    targets, lowers, uppers, epsilon, squared = problems
    visits, longest, penalty, penalty_per_visit = schedule
    weights, average, rates, accumulators = state
    done, averaged, end, zero = 0, visits, visits + len(order), zeros_for(step_sizes)
    while done < len(order):
        interval = min(max(visits, 8, longest // 8), longest, len(order) - done)
        visits, penalty, lanes = visits + interval, penalty + penalty_per_visit * interval, stack(zero)
        for lane in range(len(step_sizes)):
            lanes[lane] = accumulators[lane] ** 0.5 / step_sizes[lane]
        damping, accumulator = load(lanes, 0, zero), load(pointer(accumulators), 0, zero)
        _begin_interval(columns, weights, rates, damping, (penalty, penalty_per_visit * interval))
        for k in range(done, done + interval):
            fetch_row(rows, pointer(order)[min(k + 8, len(order) - 1)])
            row, lower, upper = pointer(order)[k], _column(lowers, k, zero), _column(uppers, k, zero)
            residual = _column(targets, k, zero) - dots(rows, row, weights, zero)
            excess = residual - _clipped(residual, -epsilon, epsilon)
            if not any_lane(_clipped(excess, lower, upper)):
                continue
            # The step is implicit: it uses the loss's slope where it lands, so it cannot overshoot.
            curvature = scaled_squares(rows, row, rates, penalty, damping, columns[0])
            if squared:
                cost = 2.0 * absolute(if_less(0.0, excess, upper, lower))
                slope = cost * excess / (1.0 + cost * curvature)
            else:  # This division need not wait for the score.
                slope = _clipped(excess * (1.0 / (curvature + 1e-150)), lower, upper)
            accumulator = accumulator + slope * slope * curvature * damping
            add_rated(rows, row, slope, rates, weights)
        store(pointer(accumulators), 0, accumulator)
        done += interval
        if visits < BURN_IN * end:
            continue
        share, averaged = 1 - (averaged / visits) ** POWER, visits
        for j in range(len(weights)):
            average[j] += share * (weights[j] - average[j])
