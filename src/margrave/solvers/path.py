"""Solving a run of dual problems on the same rows, each from the solution of the one before."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

import numpy as np

from margrave.kernels.gram import Gram
from margrave.problems.dual import Dual
from margrave.solvers.decomposition import Settings, solve
from margrave.solvers.solution import Solution


@dataclass(frozen=True)
class Start:
    """A solution, and the width of the first variable's bounds in its problem."""

    solution: Solution
    width: float


class PathSolver:
    """Solves problems that differ in their bounds, sums and linear terms. `watch` may raise to stop it."""

    def __init__(self, gram: Gram, settings: Settings, watch: Callable[[], None], start: Start | None) -> None:
        self.gram, self.settings, self.watch, self.start = gram, settings, watch, start

    def solve(self, dual: Dual) -> Solution:
        guess, width = None, float(dual.upper[0] - dual.lower[0])
        if self.start is not None and self.settings.max_steps is None and max(width, self.start.width) < inf:
            by_row = np.zeros(len(self.gram.reach))
            by_row[self.start.solution.support] = self.start.solution.coefficients * (width / self.start.width)
            guess = by_row[dual.rows]
        solution = solve(self.gram, dual, self.settings, guess, lambda distance: self.watch())
        self.start = Start(solution, width) if solution.certificate.converged else None
        return solution
