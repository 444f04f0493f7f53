"""Solving for one block of variables, whose kernel matrix is held whole."""

import numpy as np

from margrave.arrays import Array, Vector
from margrave.compiled.active_set import active_set
from margrave.compiled.lanes import PADDING
from margrave.compiled.smo import smo

# SMO steps for each variable before a block counts as ill-conditioned. In float64 the active-set method then
# takes over, at about the same cost again; float32 holds out longer, as giving up makes all that follows slower.
PATIENCE, ROUGH_PATIENCE = 15, 50
PIVOTS = 20
# About how long an SMO step takes for each variable in its block.
STEP_SECONDS = 4e-10


def solve_block(kernel: Array, block: Array, centres: Vector, stop: float, budget: int) -> tuple[int, bool]:
    """Bring the violation of `block` under `stop` in place, within `budget` steps.

    Returns the steps taken and whether they were enough. Float32 kernels get SMO alone.
    """
    size, exact = len(kernel), kernel.dtype == np.float64
    scratch = np.empty(7 * size + PADDING, kernel.dtype)
    precision, patience = (2.0**-52, PATIENCE) if exact else (2.0**-22, ROUGH_PATIENCE)
    steps, solved = smo(kernel, block, centres, stop, min(budget, patience * size), precision, scratch)
    if solved or not exact or steps == budget:
        return steps, solved
    workspace = np.empty((size, size)), np.empty((4, size)), np.full(size + 2, -1), np.zeros(size, bool)
    pivots, solved = active_set(kernel, block, len(centres), stop, min(budget - steps, PIVOTS * size), *workspace)
    return steps + pivots, solved
