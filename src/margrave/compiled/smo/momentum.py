"""SMO with momentum between its sweeps, for blocks on which it creeps.

After each sweep the coefficients carry on in the direction that they have been going, as in Nesterov's method
with O'Donoghue and Candès's restarts. The gradient's change along that direction is already known, so only
the variables that run into a bound cost a row of the matrix.
"""

from typing import Any

from margrave.arrays import Array, Vector
from margrave.compiled.jit import compiled_sums, inner
from margrave.compiled.smo.state import BETA, GRADIENT, GROUP, LOWER, RIDGE, UPPER
from margrave.compiled.smo.steps import smo
from margrave.compiled.support.lanes import pointer

# The most of a sweep's move that is repeated. More overshoots, since a sweep is no exact step.
MOMENTUM = 0.9


@inner
def shift(kernel: Array, gradient: Any, variable: int, amount: float) -> None:
    """Add to the gradient the kernel's part of what moving one variable does."""
    row = pointer(kernel[variable])
    for t in range(len(kernel)):
        gradient[t] += amount * row[t]


@inner
def _extrapolate(kernel: Array, block: Array, groups: int, last: Array, share: float) -> None:
    """Repeat `share` of the move from `last`, which becomes the present point. Bounds and sums are kept."""
    size, beta, gradient = len(kernel), pointer(block[BETA]), pointer(block[GRADIENT])
    lower, upper, group_of = pointer(block[LOWER]), pointer(block[UPPER]), pointer(block[GROUP])
    for field in (GRADIENT, BETA):
        now, before = pointer(block[field]), pointer(last[field])
        for t in range(size):
            now[t], before[t] = now[t] + share * (now[t] - before[t]), now[t]
    for group in range(groups):
        excess = 0.0
        for t in range(size):
            if group_of[t] == group and not lower[t] <= beta[t] <= upper[t]:
                bound = lower[t] if beta[t] < lower[t] else upper[t]
                shift(kernel, gradient, t, bound - beta[t])
                gradient[t] += block[RIDGE, t] * (bound - beta[t])
                excess, beta[t] = excess + beta[t] - bound, bound
        while excess != 0:  # What was cut off goes to the variables that are furthest from their bounds.
            receiver, widest = -1, -1.0
            for t in range(size):
                room = min(upper[t] - beta[t], beta[t] - lower[t])
                if room > widest and group_of[t] == group and beta[t] != (upper[t] if excess > 0 else lower[t]):
                    receiver, widest = t, room
            if receiver < 0:
                break
            target = min(max(beta[receiver] + excess, lower[receiver]), upper[receiver])
            shift(kernel, gradient, receiver, target - beta[receiver])
            gradient[receiver] += block[RIDGE, receiver] * (target - beta[receiver])
            # An excess too small to move the receiver off its other bound is rounding, and must end the loop too.
            full = target == (upper[receiver] if excess > 0 else lower[receiver])
            excess = excess - (target - beta[receiver]) if full else 0.0
            beta[receiver] = target


@compiled_sums
def smo_with_momentum(
    kernel: Array, block: Array, centres: Vector, stop: float, budget: int, precision: float,
    scratch: Array, last: Array,
) -> tuple[int, bool]:  # fmt: skip
    """As `smo`. `last` has two rows, as long as those of `block`."""
    size, steps, streak = len(kernel), 0, -1
    beta, gradient = pointer(block[BETA]), pointer(block[GRADIENT])
    last_beta, last_gradient = pointer(last[BETA]), pointer(last[GRADIENT])
    for t in range(size):
        last_beta[t], last_gradient[t] = beta[t], gradient[t]
    while True:
        taken, solved = smo(kernel, block, centres, stop, min(size, budget - steps), precision, scratch, None)
        steps += taken
        if solved or steps == budget:
            return steps, solved
        rise = 0.0  # Twice the objective's, since the end of the sweep before.
        for t in range(size):
            centre = centres[int(block[GROUP, t])]
            rise += (beta[t] - last_beta[t]) * ((gradient[t] - centre) + (last_gradient[t] - centre))
        streak = streak + 1 if rise < 0 else 0
        _extrapolate(kernel, block, len(centres), last, min(streak / (streak + 3), MOMENTUM))
