"""Passes over the state of a dual problem: how far it is from optimal, and which variables to work on."""

from typing import Any

from numpy import inf

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import compiled_brief, inner
from margrave.compiled.smo.state import BETA, GRADIENT, GROUP, LOWER, UPPER
from margrave.compiled.support.lanes import (
    absolute,
    greatest,
    if_less,
    least,
    load,
    maximum,
    minimum,
    pointer,
    store,
    total,
    width,
    zeros,
)

# Halvings of the search for a threshold. Variables that are still tied after them are sampled evenly.
BISECTIONS = 14


@inner
def _sides(state: Any, size: int, at: int, group: int, zero: Any) -> tuple[Any, Any]:
    """The gradient where a variable of the group can rise, else +∞; and where it can fall, else −∞."""
    gradient, beta = load(state, GRADIENT * size + at, zero), load(state, BETA * size + at, zero)
    apart = absolute(load(state, GROUP * size + at, zero) - group)
    rising = if_less(beta, load(state, UPPER * size + at, zero), gradient, inf)
    falling = if_less(load(state, LOWER * size + at, zero), beta, gradient, -inf)
    return if_less(apart, 0.5, rising, inf), if_less(apart, 0.5, falling, -inf)


@compiled_brief
def kkt_violation(state: Array, low: Vector, high: Vector, middle: Vector) -> tuple[float, int]:
    """Fill in each group's least gradient that can rise and greatest that can fall, and the middle of the two.

    Returns the violation, which is the most by which `high` exceeds `low`, and how many variables are
    part of some violating pair.
    """
    zero, size, cell = zeros(state, (0, 0)), state.shape[1], pointer(state)
    violation, violating = 0.0, zero
    for group in range(len(low)):
        lowest, highest = zero + inf, zero - inf
        for at in range(0, size, width(zero)):
            rising, falling = _sides(cell, size, at, group, zero)
            lowest, highest = minimum(rising, lowest), maximum(falling, highest)
        bottom, top = least(lowest), greatest(highest)
        for at in range(0, size, width(zero)):
            rising, falling = _sides(cell, size, at, group, zero)
            violating = violating + if_less(top, rising, if_less(falling, bottom, 0.0, 1.0 + zero), 1.0)
        low[group], high[group] = bottom, top
        middle[group] = (
            (0.0 if top == -inf else top) if bottom == inf else bottom if top == -inf else (bottom + top) / 2
        )
        violation = max(violation, top - bottom)
    return violation, int(total(violating))


@inner
def _count_above(keys: Any, size: int, threshold: float) -> int:
    count = zero = zeros(keys, (0, 0))
    for at in range(0, size, width(zero)):
        count = if_less(threshold, load(keys, at, zero), count + 1.0, count)
    return int(total(count))


@inner
def _take_greatest(keys: Any, size: int, quota: int, chosen: Any, count: int) -> int:
    """Append up to `quota` places with the greatest positive keys, which are at most 1. Returns the new count."""
    floor, ceiling, sure, possible = 0.0, 2.0, 0, _count_above(keys, size, 0.0)
    for _ in range(BISECTIONS):
        if possible <= (quota + quota // 8 if sure else quota):  # A sample must not miss the very worst.
            break
        middle = (floor + ceiling) / 2
        above = _count_above(keys, size, middle)
        if above > quota:
            floor, possible = middle, above
        else:
            ceiling, sure = middle, above
    credit = 0
    for place in range(size):
        if keys[place] > floor:
            if keys[place] <= ceiling:
                credit += min(quota, possible) - sure
                if credit < possible - sure:
                    continue
                credit -= possible - sure
            chosen[count] = place
            count += 1
    return count


@compiled_brief
def select_violators(state: Array, low: Vector, high: Vector, chosen: Indices, count: int, keys: Array) -> int:
    """Fill up `chosen`, whose first `count` places are taken, with the worst violators. Returns the new count.

    Each group's rising and falling sides get equal shares. `keys` is float32 scratch, one for each variable.
    """
    zero, size, cell, key = zeros(state, (0, 0)), state.shape[1], pointer(state), pointer(keys)
    sides = 2 * len(low)
    for side in range(sides):
        bottom, top = low[side // 2], high[side // 2]
        if top > bottom:
            for at in range(0, size, width(zero)):
                rising, falling = _sides(cell, size, at, side // 2, zero)
                excess = top - rising if side % 2 == 0 else falling - bottom
                store(key, at, maximum(excess * (1 / (top - bottom)), zero))
            for place in range(count):
                key[chosen[place]] = 0.0
            count = _take_greatest(key, size, (len(chosen) - count) // (sides - side), pointer(chosen), count)
    return count


@compiled_brief
def list_free(state: Array, count: int, chosen: Indices) -> int:
    """How many variables are between their bounds. All but the last place of `chosen` are filled with them."""
    beta, lower, upper, free = pointer(state[BETA]), pointer(state[LOWER]), pointer(state[UPPER]), 0
    listed, last = pointer(chosen), len(chosen) - 1
    for t in range(count):
        listed[min(free, last)] = t
        free += (lower[t] < beta[t]) & (beta[t] < upper[t])
    return free
