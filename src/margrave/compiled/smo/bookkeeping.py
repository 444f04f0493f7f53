"""Moving a block in and out of a dual problem's state, and summing the state up.

In NumPy these take dozens of small calls, which would outweigh the solving of a small problem.
"""

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import compiled_brief
from margrave.compiled.smo.state import BETA, GRADIENT, GROUP, LOWER, RIDGE, UPPER
from margrave.compiled.support.lanes import pointer


@compiled_brief
def gather(state: Array, rows: Indices, chosen: Indices, filler: int, part: Array, part_rows: Indices) -> None:
    """Copy the variables `chosen` and their rows, then the variable `filler` until `part` is full."""
    source, target, size, count = pointer(state), pointer(part), state.shape[1], len(part_rows)
    for place in range(count):
        variable = pointer(chosen)[place] if place < len(chosen) else filler
        pointer(part_rows)[place] = pointer(rows)[variable]
        for field in range(len(state)):
            target[field * count + place] = source[field * size + variable]


@compiled_brief
def commit(
    state: Array, chosen: Indices, block: Array, rows: Indices, norm_bounds: Vector, moved: Indices, change: Vector
) -> tuple[int, float, float]:
    """Write a block's coefficients back, listing the places that `moved` and their `change`.

    The gradient gets the ridge's part of the change. Returns how many moved, and the sums of
    ‖φ(x)‖ × |change| and of its square.
    """
    old, new, count, total, squares = pointer(state[BETA]), pointer(block[BETA]), 0, 0.0, 0.0
    for place in range(len(chosen)):
        variable = pointer(chosen)[place]
        step = new[place] - old[variable]
        if step != 0:
            old[variable], pointer(moved)[count], pointer(change)[count] = new[place], place, step
            state[GRADIENT, variable] += state[RIDGE, variable] * step
            size = abs(step) * pointer(norm_bounds)[pointer(rows)[place]]
            count, total, squares = count + 1, total + size, squares + size * size
    return count, total, squares


@compiled_brief
def average_free(state: Array, multipliers: Vector) -> None:
    """Set each group's multiplier to the mean gradient of its variables between their bounds, if it has any."""
    cell, size = pointer(state), state.shape[1]
    for group in range(len(multipliers)):
        offset, count = 0.0, 0
        for t in range(size):
            if (
                cell[LOWER * size + t] < cell[BETA * size + t] < cell[UPPER * size + t]
                and cell[GROUP * size + t] == group
            ):
                offset, count = offset + (cell[GRADIENT * size + t] - multipliers[group]), count + 1
        multipliers[group] += offset / max(count, 1)


@compiled_brief
def measure(state: Array, linear: Vector, multipliers: Vector, limit: float) -> tuple[float, float, float]:
    """βᵀKβ, the objective's other terms, and the duality gap with no bound wider than `limit`."""
    cell, size, quadratic, separable, gap = pointer(state), state.shape[1], 0.0, 0.0, 0.0
    for t in range(len(linear)):
        beta, gradient, ridge = cell[BETA * size + t], cell[GRADIENT * size + t], cell[RIDGE * size + t]
        reduced = gradient - pointer(multipliers)[int(cell[GROUP * size + t])]
        # The variable's share of the gap is what it would gain by moving alone, if the kernel's term were linear.
        step = beta - (max(cell[LOWER * size + t], -limit) if reduced > 0 else min(cell[UPPER * size + t], limit))
        if ridge * abs(step) > abs(reduced):
            step = reduced / ridge
        quadratic += beta * (gradient - linear[t] - ridge * beta)
        separable += beta * (linear[t] + ridge * beta / 2)
        gap += step * (reduced - ridge * step / 2)
    return quadratic, separable, gap
