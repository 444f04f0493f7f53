"""Whole paths of C for many small problems in one call. Each takes less time than a line of Python does."""

from math import inf

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import compiled, inner
from margrave.compiled.kernel.terms import OnDemand
from margrave.compiled.smo.bookkeeping import average_free, gather, measure
from margrave.compiled.smo.momentum import shift, smo_with_momentum
from margrave.compiled.smo.rounds import WORK_LIMIT, Computed, Workspace, fill
from margrave.compiled.smo.selection import kkt_violation
from margrave.compiled.smo.state import BETA, FIELDS, GRADIENT, LOWER, RIDGE, UPPER
from margrave.compiled.smo.steps import PLAIN_STEPS, smo
from margrave.compiled.support.lanes import PADDING, pointer

# Steps for each variable after which a problem is given up.
PATIENCE = 2000
# What is reported of each solution: its mean multiplier, violation, βᵀKβ, the objective's other terms, the duality
# gap, the steps and the margin.
STATISTICS = 7
# A margin of ν-SVC must be this many times the least violation that rounding allows.
THINNEST = 100
# A curvature under this share of the diagonal is only float64's rounding.
FLAT = 2.0**-52


@inner
def _raise_cost(block: Array, state: Array, first: int, count: int, old: float, new: float) -> None:
    """Take C from `old` times that of `state` to `new` times. Mostly bounded coefficients go with their bounds."""
    bounded = free = 0
    for t in range(count):
        held = block[BETA, t] == block[LOWER, t] + block[UPPER, t]
        bounded, free = bounded + held, free + (block[BETA, t] != 0 and not held)
    scale = new / old if bounded > 2 * free else 1.0
    for t in range(count):
        held = scale != 1 and block[BETA, t] == block[LOWER, t] + block[UPPER, t]
        lower, upper = new * state[LOWER, first + t], new * state[UPPER, first + t]
        sums = block[GRADIENT, t] - state[GRADIENT, first + t] - block[RIDGE, t] * block[BETA, t]
        block[RIDGE, t] = state[RIDGE, first + t] / new
        block[BETA, t] = lower + upper if held else min(max(scale * block[BETA, t], lower), upper)
        block[GRADIENT, t] = scale * sums + state[GRADIENT, first + t] + block[RIDGE, t] * block[BETA, t]
        block[LOWER, t], block[UPPER, t] = lower, upper


@inner
def _margin(multipliers: Vector) -> float:
    return (multipliers[0] - multipliers[1]) / 2 if len(multipliers) > 1 else 1.0


@inner
def _add_products(kernel: Array, block: Array, slots: Indices, whole: bool, out: Vector) -> None:
    """`out += Kβ`. Unless the kernel is `whole`, its rows lie at their `slots`."""
    for t in range(len(kernel)):
        if block[BETA, t] != 0:
            shift(kernel, pointer(out), t if whole else slots[t], block[BETA, t])


@inner
def _from(demand: OnDemand, first: int, size: int) -> OnDemand:
    """The source of the rows of the block that starts at `first`, none of which has been computed."""
    pairing, transform, features, stride, norms, diagonal, slots = demand
    for t in range(size + 1):
        slots[t] = -1 if t < size else 0
    return OnDemand(pairing, transform, features[first:], stride, norms[first:], diagonal[first:], slots)


@compiled
def solve_paths(
    source: Computed, demand: OnDemand, state: Array, rows: Indices, starts: Indices, factors: Vector,
    stops: tuple[float, float], workspace: Workspace, ends: Array, problem: int, betas: Array, statistics: Array,
    sums: Vector,
) -> int:  # fmt: skip
    """Solve the problems from `problem` on, with their bounds multiplied by each of the rising `factors`.

    `state` holds them side by side, between their `starts`, at a feasible β, with only the linear term in the gradient
    and a column of padding last. `stops` is the violation to reach, for each unit of margin, and the least that
    rounding allows. `ends` is scratch: three rows of a number for each group. `betas` and `statistics` have a row
    for each factor, and `sums`, unless it is empty, gets the last Kβ. Returns the next problem to solve, as it pauses
    for Ctrl-C, or −1 if one could not be solved.

    Unless `demand` is empty it holds all the `rows`, β starts at zero, and SMO computes only the rows that it needs.
    """
    work, (low, high, middle), (stop, least) = 0, (ends[0], ends[1], ends[2]), stops
    while problem < len(starts) - 1 and work < WORK_LIMIT:
        first, count = starts[problem], starts[problem + 1] - starts[problem]
        size = (count + PADDING - 1) // PADDING * PADDING
        block, last = (
            workspace.block[: FIELDS * size].reshape(FIELDS, size),
            workspace.last[: 2 * size].reshape(2, size),
        )
        kernel = workspace.kernel[: size * size].reshape(size, size)
        for t in range(count):
            workspace.chosen[t] = first + t
        gather(state, rows, workspace.chosen[:count], starts[-1], block, workspace.rows[:size])
        whole = not demand.stride
        lazy = demand if whole else _from(demand, first, size)
        if whole:
            fill(source, workspace.rows[:count], kernel)  # The padding cannot move, so any finite values serve it.
            _add_products(kernel, block, lazy.slots, whole, block[GRADIENT])
        for step in range(len(factors)):
            _raise_cost(block, state, first, count, factors[max(step - 1, 0)], factors[step])
            (violation, _), reached, goal, steps = kkt_violation(block, low, high, middle), inf, max(stop, least), 0
            while goal < reached:
                budget = PATIENCE * count - steps
                if whole:
                    taken, solved = smo_with_momentum(kernel, block, middle, goal, budget, FLAT, workspace.steps, last)
                else:
                    taken, solved = smo(kernel, block, middle, goal, PLAIN_STEPS * size, FLAT, workspace.steps, lazy)
                violation, _ = kkt_violation(block, low, high, middle)
                if not solved:
                    if whole:
                        return -1
                    whole, steps = True, steps + taken
                    fill(source, workspace.rows[:size], kernel)
                    continue
                reached, steps = min(goal, violation), steps + taken
                goal = max(stop * min(_margin(middle), 1.0), least)
            average_free(block, middle)
            if not _margin(middle) > THINNEST * least:
                return -1
            own, work = statistics[step, problem], work + size * (size + steps)
            own[2], own[3], own[4] = measure(block, state[GRADIENT, first : first + count], middle, inf)
            own[0], own[1], own[5], own[6] = (middle[0] + middle[-1]) / 2, violation, steps, _margin(middle)
            for t in range(count):
                betas[step, first + t] = block[BETA, t]
        if len(sums):
            last[0] = 0.0
            _add_products(kernel, block, lazy.slots, whole, last[0])
            for t in range(count):
                sums[first + t] = last[0, t]
        problem += 1
    return problem
