"""Solving for one block of variables, whose kernel matrix is held in memory."""

from dataclasses import dataclass

import numpy as np

from margrave.arrays import Array, Indices, Vector, read_only
from margrave.compiled.kernel.stored import add_stored
from margrave.compiled.smo.active_set import active_set
from margrave.compiled.smo.state import BETA, LOWER, UPPER
from margrave.compiled.smo.steps import smo
from margrave.compiled.support.lanes import PADDING
from margrave.matrices.gram.base import Gram
from margrave.runtime.memory import Scratch

# SMO steps for each variable before a block counts as ill-conditioned. In float64 the active-set method then
# takes over, for so many pivots for each variable.
PATIENCE, PIVOTS = 15, 20
# About how long a step takes for each variable in its block: for SMO in float64, and for the active-set method
# with each variable between its bounds.
STEP_SECONDS, PIVOT_SECONDS = 5e-10, 7e-11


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
    gram: Gram, rows: Indices, block: Array, centres: Vector, stop: float, budget: int, scratch: Scratch
) -> BlockResult:
    """Bring the violation of `block` under `stop` in place, within `budget` steps. Float32 gets SMO alone."""
    size, exact = len(rows), gram.dtype is np.float64
    kernel = scratch.matrix(0, (size, size), gram.dtype)
    source = gram.source_of(rows, scratch) if gram.on_demand(size) else None
    if source is None:
        gram.block(rows, rows, kernel)
    precision, vectors = 2.0**-52 if exact else 2.0**-22, np.empty(7 * size + PADDING, gram.dtype)
    steps, solved = smo(kernel, block, centres, stop, min(budget, PATIENCE * size), precision, vectors, source)
    seconds = steps * size * STEP_SECONDS * kernel.itemsize / 8
    if solved or not exact or steps == budget:
        return BlockResult(steps, seconds, solved, kernel, None if source is None else source.slots)

    if source is not None:
        gram.block(rows, rows, kernel)
    workspace = np.empty((size, size)), np.empty((4, size)), np.full(size + 2, -1), np.zeros(size, bool)
    pivots, solved = active_set(kernel, block, len(centres), stop, min(budget - steps, PIVOTS * size), *workspace)
    free = np.count_nonzero((block[LOWER] < block[BETA]) & (block[BETA] < block[UPPER]))
    return BlockResult(steps + pivots, seconds + pivots * size * free * PIVOT_SECONDS, solved, kernel)
