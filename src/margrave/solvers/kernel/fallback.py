"""When to give up on an ill-conditioned descent, and start again from the answer of the interior-point method.

Nothing tells in advance how long a descent will take. The other method is tried once the descent has cost about as
much as it would, so that a wrong choice wastes no more than the time already spent.
"""

from dataclasses import dataclass
from math import inf

from margrave.arrays import Vector
from margrave.matrices.gram.base import Gram
from margrave.matrices.gram.computed import ComputedGram
from margrave.matrices.gram.held import full_seconds, held_kernel
from margrave.matrices.gram.supplied import StoredGram
from margrave.problems.dual import Dual
from margrave.runtime.blas import single_threaded_blas
from margrave.solvers.kernel.interior import interior_point

# A descent is ill-conditioned after so many steps for each variable, if its violation is still so many times its goal.
EFFORT, FAR = 12.0, 60.0
# The method's seconds besides those for its matrix: in all, and for each variable. And its usual count of steps.
BASE, VARIABLE, STEPS = 3e-3, 2e-6, 20
# If the matrix is too large for the time spent, it is looked at again after so many times as long.
RETRY = 4.0
# No step takes more seconds, so that Ctrl-C is heard.
LONGEST_STEP = 0.8
# However small the cache, the method may take so many bytes: a descent in tiny blocks needs it most.
LEAST_MEMORY = 1 << 20


class Rescued(Exception):
    """Raised to leave a descent for a `guess` at or near the optimum."""

    def __init__(self, guess: Vector) -> None:
        self.guess = guess


@dataclass
class Rescue:
    """For a problem with finite bounds. `spent` is the modelled seconds of the descents that have ended."""

    gram: Gram
    dual: Dual
    tol: float
    memory: int
    spent: float = 0.0
    # What the time spent must allow for each step of the method before it is considered.
    _due: float = 0.0

    def consider(self, seconds: float, effort: float, distance: float) -> None:
        """Raise `Rescued` if it is time, given the present descent's `seconds`, and what EFFORT and FAR bound."""
        dual, rows = self.dual, self.dual.rows[:: self.dual.copies]
        each = (self.spent + seconds - BASE - VARIABLE * len(dual.rows)) / STEPS
        if each <= self._due or effort < EFFORT or distance < FAR:
            return
        self._due = inf
        if not self._suits():
            return
        with single_threaded_blas():
            kernel = held_kernel(self.gram, rows, min(each, LONGEST_STEP), max(self.memory, LEAST_MEMORY))
            if kernel is not None and (guess := interior_point(kernel, dual, self.tol)) is not None:
                raise Rescued(guess)
        if kernel is None and each < (longest := min(full_seconds(len(rows)), LONGEST_STEP)):
            self._due = min(RETRY * each, longest)

    def _suits(self) -> bool:
        """Whether the matrix is at hand, and positive semi-definite."""
        if isinstance(self.gram, StoredGram):
            return not self.gram.shows_indefinite(self.dual.rows)
        return isinstance(self.gram, ComputedGram) and self.gram.formula.kernel.convex
