"""Paths of C for many small problems at once, such as the pairs of many classes with few rows each."""

from collections.abc import Callable, Sequence
from math import sqrt

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Vector
from margrave.compiled.small_paths import solve_paths
from margrave.kernels.computed import ComputedGram
from margrave.problems.dual import Dual
from margrave.solvers.decomposition import Settings
from margrave.solvers.engines import Rounds, computed_source
from margrave.solvers.path import FINE, POLISH
from margrave.solvers.subproblem import Subproblem


def solve_small_paths(
    gram: ComputedGram, duals: Sequence[Dual], factors: Vector, settings: Settings, watch: Callable[[], None]
) -> tuple[list[sparse.csc_array], Array] | None:
    """Solve soft-margin problems with their bounds multiplied by each of the rising `factors`.

    For each factor, returns the coefficients, with a row for each row of `gram` and a column for each problem,
    and the problems' multipliers. None if rounding, memory or conditioning calls for the general solver.
    """
    starts = np.cumsum([0, *(len(dual.rows) for dual in duals)])
    fields = ("rows", "linear", "lower", "upper")
    rows, linear, lower, upper = (np.concatenate([getattr(dual, name) for dual in duals]) for name in fields)
    together = Dual(rows, linear, lower, upper)
    room, largest = Rounds(source := computed_source(gram), gram, settings, watch).room, np.diff(starts).max()
    stop, widest = settings.tol * (POLISH if settings.polish else FINE), (together.upper - together.lower).max()
    noise = gram.worst_rounding * gram.longest_reach * widest * factors[-1] * sqrt(largest)
    if not noise < stop / 10 or largest > len(room.chosen) or 8 * len(factors) * starts[-1] > settings.memory // 4:
        return None
    whole = Subproblem.of(together, np.zeros(starts[-1]))
    betas, multipliers, problem = np.empty((len(factors), starts[-1])), np.empty((len(factors), len(duals))), 0
    arguments = source, whole.state, whole.rows, starts, factors, stop, room, np.empty((3, 1))
    while 0 <= problem < len(duals):
        watch()
        problem = solve_paths(*arguments, problem, betas, multipliers)
    if problem < 0:
        return None
    return [
        sparse.csc_array((beta, together.rows, starts), (len(gram.reach), len(duals))) for beta in betas
    ], multipliers
