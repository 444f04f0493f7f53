"""Whole paths of C for many small problems in one call. Each takes less time than a line of Python does."""

from math import inf

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.bookkeeping import average_free, gather, measure
from margrave.compiled.jit import compiled, inner
from margrave.compiled.lanes import BETA, GRADIENT, LOWER, PADDING, UPPER
from margrave.compiled.momentum import smo_with_momentum
from margrave.compiled.rounds import WORK_LIMIT, Computed, Room, fill
from margrave.compiled.selection import survey

# Steps for each variable after which a problem is given up.
PATIENCE = 2000
# What is told of each solution: its multiplier, violation, βᵀKβ, linearᵀβ, duality gap and steps.
FACTS = 6


@inner
def _widen(block: Array, state: Array, first: int, count: int, old: float, new: float) -> None:
    """Take the bounds from `old` times those in `state` to `new` times. Mostly bounded coefficients go with them."""
    bounded = free = 0
    for t in range(count):
        held = block[BETA, t] == block[LOWER, t] + block[UPPER, t]
        bounded, free = bounded + held, free + (block[BETA, t] != 0 and not held)
    scale = new / old if bounded > 2 * free else 1.0
    for t in range(count):
        held = scale != 1 and block[BETA, t] == block[LOWER, t] + block[UPPER, t]
        lower, upper = new * state[LOWER, first + t], new * state[UPPER, first + t]
        block[BETA, t] = lower + upper if held else min(max(scale * block[BETA, t], lower), upper)
        block[GRADIENT, t] = scale * (block[GRADIENT, t] - state[GRADIENT, first + t]) + state[GRADIENT, first + t]
        block[LOWER, t], block[UPPER, t] = lower, upper


@compiled
def solve_paths(
    source: Computed, state: Array, rows: Indices, starts: Indices, factors: Vector, stop: float,
    room: Room, ends: Array, problem: int, betas: Array, facts: Array,
) -> int:  # fmt: skip
    """Solve the problems from `problem` on, with their bounds multiplied by each of the rising `factors`.

    `state` holds them side by side, between their `starts`, at β = 0 and with a column of padding last. Each has one
    sum, of zero. `ends` is (3, 1) scratch. The results have a row for each factor. Returns the next problem to
    solve, as it pauses for Ctrl-C, or −1 if one could not be solved.
    """
    work, (low, high, middle) = 0, (ends[0], ends[1], ends[2])
    while problem < len(starts) - 1 and work < WORK_LIMIT:
        first, count = starts[problem], starts[problem + 1] - starts[problem]
        size = (count + PADDING - 1) // PADDING * PADDING
        block, last = room.block[: 5 * size].reshape(5, size), room.last[: 2 * size].reshape(2, size)
        kernel = room.kernel[: size * size].reshape(size, size)
        for t in range(count):
            room.chosen[t] = first + t
        gather(state, rows, room.chosen[:count], starts[-1], block, room.rows[:size])
        fill(source, room.rows[:size], kernel)
        for step in range(len(factors)):
            _widen(block, state, first, count, factors[max(step - 1, 0)], factors[step])
            survey(block, low, high, middle)
            taken, solved = smo_with_momentum(kernel, block, middle, stop, PATIENCE * count, 2.0**-52, room.steps, last)
            if not solved:
                return -1
            violation, _ = survey(block, low, high, middle)
            average_free(block, middle)
            told, work = facts[step, problem], work + size * (size + taken)
            told[2], told[3], told[4] = measure(block, state[GRADIENT, first : first + count], middle, inf)
            told[0], told[1], told[5] = middle[0], violation, taken
            for t in range(count):
                betas[step, first + t] = block[BETA, t]
        problem += 1
    return problem
