"""When to give up on an ill-conditioned descent, and start again from the answer of the interior-point method.

Nothing tells in advance how long a descent will take. The other method is tried once the descent has cost about as
much as it would, so that a wrong choice wastes no more than the time already spent.
"""

from dataclasses import dataclass
from math import inf

from margrave.arrays import Vector
from margrave.matrices.gram.base import Gram
from margrave.matrices.gram.held import held_kernel
from margrave.problems.dual import Dual
from margrave.runtime import costs
from margrave.runtime.blas import single_threaded_blas
from margrave.solvers.kernel.interior import interior_point

# A descent may count as ill-conditioned after this many steps for each variable.
EFFORT = 12.0
# It does if its violation is then still this many times its goal.
DISTANCE = 60.0
# The method's usual number of steps.
STEPS = 20
# If the matrix is too large for the time spent, it is looked at again after this many times as long.
RETRY = 4.0
# No step takes more seconds, so that Ctrl-C is heard.
LONGEST_STEP = 0.8
# However small the cache, the method may take this many bytes: a descent in tiny blocks needs it most.
LEAST_MEMORY = 1 << 20


class Restart(Exception):
    """Raised to leave a descent for a `guess` at or near the optimum."""

    def __init__(self, guess: Vector) -> None:
        self.guess = guess


@dataclass
class InteriorPointFallback:
    """For a problem that is not `hard`. Its methods take the modelled `seconds` that descent has spent."""

    gram: Gram
    dual: Dual
    tol: float
    memory: int
    # What the time spent must allow for each step of the method before it is considered.
    _due: float = 0.0

    def is_due(self, seconds: float, steps_per_variable: float) -> bool:
        return steps_per_variable >= EFFORT and self._step_seconds(seconds) > self._due

    def consider(self, seconds: float, distance: float) -> None:
        """Raise `Restart` if the method fits in the time and succeeds. The violation is `distance` times its goal."""
        if distance < DISTANCE:
            return
        rows, each, self._due = self.dual.rows[:: self.dual.copies], self._step_seconds(seconds), inf
        if not self.gram.is_convex(rows):
            return
        with single_threaded_blas():
            kernel = held_kernel(self.gram, rows, min(each, LONGEST_STEP), max(self.memory, LEAST_MEMORY))
            if kernel is not None and (guess := interior_point(kernel, self.dual, self.tol)) is not None:
                raise Restart(guess)
        if kernel is None and each < (longest := min(costs.cholesky_step(len(rows)), LONGEST_STEP)):
            self._due = min(RETRY * each, longest)

    def _step_seconds(self, seconds: float) -> float:
        return (seconds - costs.INTERIOR_POINT_OVERHEAD - costs.INTERIOR_POINT_VARIABLE * len(self.dual.rows)) / STEPS
