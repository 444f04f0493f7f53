"""Paths of C for many small problems at once, such as the pairs of many classes with few rows each."""

from math import log10, sqrt

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.smo.small_paths import FACTS, solve_paths
from margrave.compiled.support.lanes import padded
from margrave.matrices.gram.computed import ComputedGram
from margrave.problems.dual import Dual
from margrave.runtime.threads import checkpoint
from margrave.solvers.kernel.decomposition import Settings
from margrave.solvers.kernel.engines import computed_source, room_for
from margrave.solvers.kernel.subproblem import Subproblem

# The most rounding, as a share of `tol`, for which the gradient needs no second look.
NOISIEST = 1e-4


def solve_small_paths(
    gram: ComputedGram, together: Dual, starts: Indices, factors: Vector, aim: float, settings: Settings,
    start: Vector | None = None, sums: Vector | None = None,
) -> tuple[Array, Array] | None:  # fmt: skip
    """Solve soft-margin problems with their bounds multiplied by each of the rising `factors`.

    They lie side by side in `together`, between their `starts`. For each factor, returns all the coefficients, and
    each problem's `FACTS`. The violation is `aim` times `tol`, or as near that as rounding allows. None if rounding,
    memory or conditioning calls for the general solver.

    ν-SVC problems have one factor, and need a feasible `start`. `sums` gets Kβ at the last factor.
    """
    count, size = len(starts) - 1, padded(int((starts[1:] - starts[:-1]).max()))
    widest = float(together.magnitudes.max())
    noise = gram.worst_rounding * gram.max_norm * widest * factors[-1] * sqrt(size)
    if not noise < NOISIEST * settings.tol or 8 * (size**2 + len(factors) * starts[-1]) > settings.memory // 2:
        return None
    # A round figure, so that the same rows stop at the same step whether they are dense or sparse.
    stops = aim * settings.tol, 10.0 ** round(log10(10 * noise + 1e-300))
    sums = np.empty(0) if sums is None else sums
    whole = Subproblem.of(together, np.zeros(starts[-1]) if start is None else start)
    betas, facts, problem = np.empty((len(factors), starts[-1])), np.empty((len(factors), count, FACTS)), 0
    room, ends = room_for(size, 0, gram.dtype, settings.scratch), np.empty((3, len(together.sums)))
    room.kernel[: size**2] = 0.0
    arguments = computed_source(gram), whole.state, whole.rows, starts, factors, stops, room, ends
    while 0 <= problem < count:
        checkpoint()
        problem = solve_paths(*arguments, problem, betas, facts, sums)
    return None if problem < 0 else (betas, facts)
