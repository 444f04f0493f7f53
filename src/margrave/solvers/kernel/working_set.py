"""Which variables to solve for next."""

from math import inf, sqrt

import numpy as np

from margrave.arrays import Array, Indices
from margrave.compiled.smo.rounds import BLOCK, STEPS_PER_FREE
from margrave.compiled.smo.state import BETA, LOWER, UPPER
from margrave.compiled.support.lanes import padded
from margrave.matrices.gram.base import Gram
from margrave.runtime import costs
from margrave.solvers.kernel.subproblem import Subproblem

# A block starts at this many times the root of the problem's size, which balances its own kernel matrix
# against the pass over the rows.
SIZE_FACTOR = 6
# It grows while it takes more than this many steps for each variable.
CROWDED = 1.2
# It grows no further than this, unless it is to hold all the free variables.
LARGEST = 1024
# The passes over the rows that the rounds to come will take for each free variable.
PASSES = 3


class WorkingSet:
    """The run of blocks on one subproblem.

    A block has at most `limit` variables, or `grown_limit` if that lets it hold all the free ones. The whole problem
    becomes one block when its matrix would take less time than the rounds to come.
    """

    def __init__(self, problem: Subproblem, gram: Gram, limit: int, grown_limit: int) -> None:
        self._largest, self._grown_limit = min(max(LARGEST, gram.least_block), limit), grown_limit
        self.size = min(padded(max(int(SIZE_FACTOR * sqrt(problem.count)), gram.least_block)), self._largest)
        self._kept, self._mostly_free = np.empty(0, np.intp), False
        column = problem.count * gram.seconds_per_entry
        shortfall = problem.count * column - costs.DESCENT_OVERHEAD if problem.count <= limit else inf
        self._free_for_whole = shortfall / (PASSES * column + costs.FREE_VARIABLE_OVERHEAD)
        self.whole = (
            problem.count <= self.size or shortfall <= 0 or (problem.count <= limit and gram.on_demand(problem.count))
        )

    def choose(self, problem: Subproblem, steps: int) -> Indices:
        """The worst violators, and what carries over. `steps` have been taken on the problem so far."""
        if self.whole:
            return np.arange(problem.count)
        if self._mostly_free and self._grown_limit > self.size + BLOCK:
            free = problem.free(min(steps // STEPS_PER_FREE, self._grown_limit - BLOCK))
            if free is not None and 4 * len(free) > 3 * self.size:  # Smaller blocks would only undo each other.
                size = min(padded(len(free) + max(BLOCK, len(free) // 8)), self._grown_limit)
                return problem.worst_violators(size, free)
        return problem.worst_violators(self.size, self._kept)

    def learn(self, chosen: Indices, block: Array, steps: int) -> None:
        """Up to half of a solved block carries over: the variables between their bounds, newcomers first."""
        free = ((block[BETA] > block[LOWER]) & (block[BETA] < block[UPPER])).nonzero()[0]
        self.whole, self._mostly_free = len(free) > self._free_for_whole, 2 * len(free) > self.size
        if steps > CROWDED * self.size and self._mostly_free:
            self.size = min(padded(self.size * 3 // 2), self._largest)
        newcomers = free.searchsorted(len(self._kept))
        self._kept = chosen[np.concatenate((free[newcomers:], free[:newcomers]))[: self.size // 2]]
