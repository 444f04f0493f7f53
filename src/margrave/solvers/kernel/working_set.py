"""Which variables to solve for next."""

from math import inf, sqrt

import numpy as np

from margrave.arrays import Array, Indices
from margrave.compiled.smo.state import BETA, LOWER, UPPER
from margrave.compiled.support.lanes import padded
from margrave.matrices.gram.base import Gram
from margrave.solvers.kernel.subproblem import Subproblem

# A block starts at this many times the root of the problem's size, which balances its own kernel matrix
# against the pass over the rows. It grows while it takes more than so many steps for each variable.
FACTOR, CROWDED = 4.5, 1.2
LARGEST = 1024
# A whole problem becomes one block when its matrix would take fewer seconds than the rounds to come. Those are
# taken to cost a base, and for each free variable so many passes over the rows and so much time in Python.
BASE, PASSES, PYTHON = 7e-4, 3, 5e-6


class WorkingSet:
    """The run of blocks on one subproblem. No block has more than `limit` variables."""

    def __init__(self, problem: Subproblem, gram: Gram, limit: int) -> None:
        self._largest = min(max(LARGEST, gram.least_block), limit)
        self.size = min(padded(max(int(FACTOR * sqrt(problem.count)), gram.least_block)), self._largest)
        self._kept = np.empty(0, np.intp)
        column = problem.count * gram.seconds_per_entry
        shortfall = problem.count * column - BASE if problem.count <= limit else inf
        self._free_for_whole = shortfall / (PASSES * column + PYTHON)
        self.whole = (
            problem.count <= self.size or shortfall <= 0 or (problem.count <= limit and gram.on_demand(problem.count))
        )

    def choose(self, problem: Subproblem) -> Indices:
        """The worst violators by the last survey, and what carries over."""
        return np.arange(problem.count) if self.whole else problem.worst(self.size, self._kept)

    def learn(self, chosen: Indices, block: Array, steps: int) -> None:
        """Up to half of a solved block carries over: the variables between their bounds, newcomers first."""
        free = ((block[BETA] > block[LOWER]) & (block[BETA] < block[UPPER])).nonzero()[0]
        self.whole = len(free) > self._free_for_whole
        if steps > CROWDED * self.size and 2 * len(free) > self.size:
            self.size = min(padded(self.size * 3 // 2), self._largest)
        newcomers = free.searchsorted(len(self._kept))
        self._kept = chosen[np.concatenate((free[newcomers:], free[:newcomers]))[: self.size // 2]]
