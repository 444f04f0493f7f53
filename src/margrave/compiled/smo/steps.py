"""Sequential minimal optimisation on one block, choosing pairs by Fan, Chen and Lin's second-order rule."""

from typing import Any

from margrave.arrays import Array, Vector
from margrave.compiled.jit import compiled, inner
from margrave.compiled.kernel.terms import OnDemand, add_term, finish, unpacked
from margrave.compiled.smo.state import BETA, GRADIENT, GROUP, LOWER, RIDGE, UPPER
from margrave.compiled.support.lanes import (
    aligned,
    fma,
    greatest,
    if_less,
    least,
    load,
    maximum,
    pointer,
    positions,
    store,
    width,
    zeros,
)

# Plain SMO steps for each variable, after which momentum joins in.
PLAIN_STEPS = 3
FAR = 1e30  # Added to the gradient of a variable that cannot move, to keep it from being chosen.
SNAP = 1 + 1e-13  # A step that comes this near a bound lands on it, so rounding leaves no stray support vector.


@inner
def _place_of_greatest(values: Any, places: Any) -> int:
    return int(least(if_less(values, greatest(values), FAR, places)))


@inner
def _step_and_find_first(g: Any, step: float, rose: Any, fell: Any, no_rise: Any, size: int, zero: Any) -> int:
    """Bring the gradient up to date, and find the least of it among the variables that can rise."""
    best, best_place, place = zero + 2 * FAR, zero, positions(zero)
    for at in range(0, size, width(zero)):
        gradient = fma(load(rose, at, zero) - load(fell, at, zero), step, load(g, at, zero))
        store(g, at, gradient)
        key = gradient + load(no_rise, at, zero)
        best_place, best = if_less(key, best, place, best_place), if_less(key, best, key, best)
        place = place + width(zero)
    return _place_of_greatest(zero - best, best_place)


@inner
def _find_second(
    g: Any, low: float, row: Any, own: float, diagonal: Any, no_fall: Any, flat: float, size: int, zero: Any
) -> tuple[int, float]:
    """The partner that promises the largest gain, and the violation: the widest gap to any partner."""
    best, best_place, widest, place = zero, zero, zero, positions(zero)
    for at in range(0, size, width(zero)):
        gap = maximum(load(g, at, zero) - load(no_fall, at, zero) - low, zero)
        curvature = fma(load(row, at, zero), -2.0, load(diagonal, at, zero) + own)
        gain = gap * gap / maximum(curvature, flat)
        best_place, best = if_less(best, gain, place, best_place), maximum(gain, best)
        widest = maximum(gap, widest)
        place = place + width(zero)
    return _place_of_greatest(best, best_place), greatest(widest)


@inner
def _row(kernel: Array, source: OnDemand | None, i: int) -> Any:
    """Row `i` of the kernel matrix. With a `source`, it is computed when it is first asked for."""
    if source is None:
        return pointer(kernel[i])
    slots, features, norms, size = pointer(source.slots), pointer(source.features), pointer(source.norms), len(kernel)
    if slots[i] < 0:
        slots[i], slots[size] = slots[size], slots[size] + 1
        zero, row, transform = zeros(kernel, source.pairing.registers), pointer(kernel[slots[i]]), source.transform
        for at in range(0, size, width(zero)):
            sums = zero
            for line in range(0, len(source.features), source.stride):
                sums = add_term(source.pairing, sums, features[line + i], load(features, line + at, zero))
            sums, row_terms = unpacked(source.pairing, sums), load(norms, at, zero) * transform.row_factor
            store(row, at, finish(transform.kind, transform, sums, row_terms, transform.column_factor * norms[i]))
    return pointer(kernel[slots[i]])


@inner
def _mark(state: Any, size: int, variable: int, blocked: Any) -> None:
    """Record in its group's two rows of `blocked` whether a variable can rise and fall."""
    beta, place = state[BETA * size + variable], 2 * size * int(state[GROUP * size + variable]) + variable
    blocked[place] = 0.0 if beta < state[UPPER * size + variable] else FAR
    blocked[place + size] = 0.0 if beta > state[LOWER * size + variable] else FAR


@compiled
def smo(
    kernel: Array, block: Array, centres: Vector, stop: float, budget: int, precision: float, scratch: Array,
    source: OnDemand | None = None,
) -> tuple[int, bool]:  # fmt: skip
    """Move the coefficients of `block` until its violation is under `stop`, or for `budget` steps.

    Returns the steps taken and whether it got there. Each group's gradient is held less its entry of
    `centres`, in units of `stop`, so that float32 keeps the digits that matter. `scratch` has room for
    seven rows in the kernel's type, whose relative `precision` says when a curvature counts as flat.
    With a `source`, `kernel` starts empty, and ends with the rows of the variables that moved.
    """
    zero, size, groups = zeros(kernel, (0, 0)), block.shape[1], len(centres)
    state, g, diagonal, blocked = (
        pointer(block),
        aligned(scratch),
        aligned(scratch[size:]),
        aligned(scratch[2 * size :]),
    )
    for place in range(2 * groups * size):
        blocked[place] = FAR
    for t in range(size):
        movable = state[LOWER * size + t] < state[UPPER * size + t]
        g[t] = (state[GRADIENT * size + t] - centres[int(state[GROUP * size + t])]) / stop if movable else 0.0
        diagonal[t] = (kernel[t, t] if source is None else source.diagonal[t]) + state[RIDGE * size + t]
        _mark(state, size, t, blocked)

    steps = group = settled = 0
    move, rose, fell = 0.0, diagonal, diagonal
    while settled < groups:
        no_rise = aligned(scratch[(2 + 2 * group) * size :])
        no_fall = aligned(scratch[(3 + 2 * group) * size :])
        i = _step_and_find_first(g, move / stop, rose, fell, no_rise, size, zero)
        rose = _row(kernel, source, i)
        flat = precision * abs(diagonal[i]) + 1e-30
        j, violation = _find_second(g, g[i] + no_rise[i], rose, diagonal[i], diagonal, no_fall, flat, size, zero)
        group, move = (group + 1) % groups, 0.0
        if not violation >= 1:
            settled += 1
            continue
        if steps == budget:
            break
        steps, settled, fell = steps + 1, 0, _row(kernel, source, j)
        rising, falling = state[BETA * size + i], state[BETA * size + j]
        upper, lower = state[UPPER * size + i], state[LOWER * size + j]
        curvature = max(float(diagonal[i]) + diagonal[j] - 2.0 * rose[j], flat)
        move = min(stop * (g[j] - g[i]) / curvature, upper - rising, falling - lower)
        slack = SNAP * move + (SNAP - 1) * min(abs(rising), abs(falling))
        state[BETA * size + i] = upper if upper - rising <= slack else rising + move
        state[BETA * size + j] = lower if falling - lower <= slack else falling - move
        g[i] += state[RIDGE * size + i] * move / stop
        g[j] -= state[RIDGE * size + j] * move / stop
        _mark(state, size, i, blocked)
        _mark(state, size, j, blocked)

    for t in range(size):
        state[GRADIENT * size + t] = g[t] * stop + centres[int(state[GROUP * size + t])]
    return steps, settled == groups
