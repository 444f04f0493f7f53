"""An active-set method for the blocks that are too ill-conditioned for SMO.

It keeps a Cholesky factor for a basis of variables, takes Newton steps on them, lets the worst violator in
and drops any variable that meets a bound. Its pace does not depend on the condition number.
"""

from typing import Any

import numpy as np

from margrave.arrays import Array
from margrave.compiled.jit import compiled, compiled_sums
from margrave.compiled.smo.state import BETA, GRADIENT, GROUP, LOWER, RIDGE, UPPER
from margrave.compiled.support.cholesky import drop, extend, solve
from margrave.compiled.support.lanes import pointer

# Added to the diagonal, relative to it, so that a singular basis still factors. A step then runs along the
# flat direction to a bound, as in the simplex method.
JITTER = 1e-14
# Multiplications after which a call returns, so that Ctrl-C is heard within a second.
WORK_LIMIT = 700_000_000


@compiled
def _most_violating(block: Array, anchors: Array, inside: Array) -> tuple[int, float, float]:
    """The variable outside the basis whose gradient is furthest on the wrong side of its group's anchor.

    Also returns that distance, and the same for the worst variable inside.
    """
    best, outer, inner = -1, 0.0, 0.0
    for t in range(block.shape[1]):
        anchor = anchors[int(block[GROUP, t])]
        if anchor >= 0:
            reduced = block[GRADIENT, t] - block[GRADIENT, anchor]
            if block[BETA, t] < block[UPPER, t] if reduced < 0 else block[BETA, t] > block[LOWER, t]:
                if inside[t]:
                    inner = max(inner, abs(reduced))
                elif abs(reduced) > outer:
                    best, outer = t, abs(reduced)
    return best, outer, inner


@compiled
def _append(kernel: Array, block: Array, anchors: Array, basis: Array, size: int, factor: Array) -> None:
    """Extend the factor by `basis[size]`. Each variable moves against its anchor, which keeps the sums."""
    t = basis[size]
    a, row = anchors[int(block[GROUP, t])], factor[size]
    for place in range(size + 1):
        s = basis[place]
        b = anchors[int(block[GROUP, s])]
        row[place] = (kernel[t, s] - kernel[t, b]) - (kernel[a, s] - kernel[a, b]) + block[RIDGE, a] * (a == b)
    row[size] += block[RIDGE, t]
    extend(factor, size, JITTER * (abs(kernel[t, t]) + abs(kernel[a, a])))


@compiled_sums
def _advance(kernel: Array, block: Array, moving: Any, direction: Array, change: Array) -> int:
    """Go to the best feasible point along `direction`. Returns the place that met a bound, else −1."""
    change[:] = 0.0
    total = pointer(change)
    for place in range(len(moving)):
        row, amount = pointer(kernel[moving[place]]), direction[place]
        for t in range(len(change)):
            total[t] += amount * row[t]
        total[moving[place]] += amount * block[RIDGE, moving[place]]
    slope, curvature, length, stopper = 0.0, 0.0, np.inf, -1
    for place in range(len(moving)):
        t, amount = moving[place], direction[place]
        slope += amount * (block[GRADIENT, t] - block[GRADIENT, moving[0]])
        curvature += amount * (change[t] - change[moving[0]])
        if amount != 0:
            room = (block[UPPER if amount > 0 else LOWER, t] - block[BETA, t]) / amount
            if room < length:
                length, stopper = room, place
    if not slope < 0:
        return -1
    if curvature * length > -slope:
        length, stopper = -slope / curvature, -1
    for place in range(len(moving)):
        t = moving[place]
        moved = min(max(block[BETA, t] + length * direction[place], block[LOWER, t]), block[UPPER, t])
        block[BETA, t] = block[UPPER if direction[place] > 0 else LOWER, t] if place == stopper else moved
    for t in range(len(change)):
        block[GRADIENT, t] += length * change[t]
    return stopper


@compiled
def _lowest_gradient_below_bound(block: Array, group: int) -> int:
    best = -1
    for t in range(block.shape[1]):
        rises = block[GROUP, t] == group and block[BETA, t] < block[UPPER, t]
        if rises and (best < 0 or block[GRADIENT, t] < block[GRADIENT, best]):
            best = t
    return best


@compiled
def _replace_anchor(
    kernel: Array, block: Array, group: int, anchors: Array, basis: Array, size: int, factor: Array
) -> int:
    """Promote the group's basic variable that is furthest from its bounds, and factor afresh. Returns the size."""
    successor, widest = -1, -1.0
    for place in range(size):
        t = basis[place]
        room = min(block[UPPER, t] - block[BETA, t], block[BETA, t] - block[LOWER, t])
        if block[GROUP, t] == group and room > widest:
            successor, widest = place, room
    if successor < 0:
        anchors[group] = -1
        return size
    anchors[group], basis[successor] = basis[successor], basis[size - 1]
    for place in range(size - 1):
        _append(kernel, block, anchors, basis, place, factor)
    return size - 1


@compiled
def active_set(
    kernel: Array, block: Array, groups: int, stop: float, budget: int,
    factor: Array, scratch: Array, members: Array, inside: Array,
) -> tuple[int, bool]:  # fmt: skip
    """Move the coefficients of `block` until its violation is under `stop`, or for `budget` pivots.

    Returns the pivots taken and whether it got there. `factor` is square and `scratch` has four rows.
    `members`, full of −1, will hold an anchor for each group and then the basis; `inside`, all False, marks them.
    """
    anchors, basis, direction = members[:groups], members[groups:], scratch[0]
    size, stopper, work = 0, -1, 0
    for pivots in range(budget):
        for group in range(groups):
            if anchors[group] < 0:
                anchors[group] = _lowest_gradient_below_bound(block, group)
                inside[anchors[group]] |= anchors[group] >= 0
        entering, outer, inner = _most_violating(block, anchors, inside)
        work += size * block.shape[1]
        if max(outer, inner) < stop / 2 or work > WORK_LIMIT:
            return pivots, work <= WORK_LIMIT
        if stopper < 0 and outer > inner:
            basis[size], inside[entering] = entering, True
            _append(kernel, block, anchors, basis, size, factor)
            size += 1

        for place in range(size):
            anchor = anchors[int(block[GROUP, basis[place]])]
            direction[groups + place] = block[GRADIENT, anchor] - block[GRADIENT, basis[place]]
        solve(factor, size, direction[groups:])
        direction[:groups] = 0.0
        for place in range(size):
            direction[int(block[GROUP, basis[place]])] -= direction[groups + place]
        stopper = _advance(kernel, block, members[: groups + size], direction, scratch[1])

        if stopper >= 0:
            inside[members[stopper]] = False
        if stopper >= groups:
            drop(factor, basis, size, stopper - groups, scratch[2], scratch[3])
            size -= 1
        elif stopper >= 0:
            size = _replace_anchor(kernel, block, stopper, anchors, basis, size, factor)
    return budget, False
