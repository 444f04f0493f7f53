"""Solving for one block of variables, whose kernel matrix is held in memory."""

from dataclasses import dataclass

import numpy as np

from margrave.arrays import Array, Indices, Vector, read_only
from margrave.compiled.kernel.stored import add_stored
from margrave.compiled.smo.active_set import active_set
from margrave.compiled.smo.momentum import smo_with_momentum
from margrave.compiled.smo.state import BETA, LOWER, UPPER
from margrave.compiled.smo.steps import PLAIN_STEPS, smo
from margrave.compiled.support.lanes import PADDING
from margrave.matrices.gram.base import Gram
from margrave.runtime import costs
from margrave.runtime.memory import Scratch

# SMO steps for each variable after which a small block counts as ill-conditioned.
PATIENCE = 15
# A larger block gets size / VARIABLES_PER_STEP of them instead, as the active-set method's cost is cubic.
VARIABLES_PER_STEP = 16
# Steps times variables in one call, so that Ctrl-C is heard.
MOST_WORK = 600_000_000
# The active-set method's pivots for each variable.
PIVOTS = 20
# The most variables that the active-set method takes.
LARGEST_ACTIVE_SET = 1152
# A whole problem needs only some rows of its matrix. A block of violators needs most, and all the threads could share
# those, so it computes them on demand only if they are this many times narrower.
NARROWER = 4


@dataclass(frozen=True, slots=True)
class BlockResult:
    """The steps, their modelled time, whether they were enough, and the kernel rows of the variables that moved."""

    steps: int
    seconds: float
    solved: bool
    kernel: Array
    slots: Indices | None = None

    def apply(self, places: Indices, moved: Indices, change: Vector, out: Vector) -> None:
        """`out += K[places][:, moved] @ change`, by places in the block."""
        add_stored(read_only(self.kernel), places, moved if self.slots is None else self.slots[moved], change, out)


def solve_block(
    gram: Gram, rows: Indices, block: Array, centres: Vector, stop: float, budget: int, scratch: Scratch, whole: bool
) -> BlockResult:
    """Bring the violation of `block` under `stop` in place, within `budget` steps.

    Plain SMO goes first, then SMO with momentum, and then in float64 the active-set method.
    """
    size, exact = len(rows), gram.dtype is np.float64
    kernel = scratch.matrix(0, (size, size), gram.dtype)
    source = gram.source_of(rows, scratch) if gram.on_demand(size if whole else NARROWER * size) else None
    if source is None:
        gram.block(rows, rows, kernel)
    precision, vectors = 2.0**-52 if exact else 2.0**-22, np.empty(7 * size + PADDING, gram.dtype)
    step_seconds = size * costs.SMO_STEP * kernel.itemsize / 8
    steps, solved = smo(kernel, block, centres, stop, min(budget, PLAIN_STEPS * size), precision, vectors, source)
    if solved or steps == budget:
        return BlockResult(steps, steps * step_seconds, solved, kernel, None if source is None else source.slots)

    if source is not None:
        gram.block(rows, rows, kernel)
    most = min(budget, max(PATIENCE, size // VARIABLES_PER_STEP) * size, MOST_WORK // size)
    more, solved = smo_with_momentum(
        kernel, block, centres, stop, most - steps, precision, vectors, np.empty((2, size))
    )
    steps += more
    if solved or steps == budget or not exact or size > LARGEST_ACTIVE_SET:
        return BlockResult(steps, steps * step_seconds, solved, kernel)

    workspace = np.empty((size, size)), np.empty((4, size)), np.full(size + 2, -1), np.zeros(size, bool)
    pivots, solved = active_set(kernel, block, len(centres), stop, min(budget - steps, PIVOTS * size), *workspace)
    free = np.count_nonzero((block[LOWER] < block[BETA]) & (block[BETA] < block[UPPER]))
    seconds = steps * step_seconds + pivots * size * free * costs.ACTIVE_SET_PIVOT
    return BlockResult(steps + pivots, seconds, solved, kernel)
