"""Block coordinate descent on a dual problem, in the precision of one `Gram`."""

from collections.abc import Callable
from math import sqrt

import numpy as np

from margrave.arrays import Indices, Vector, aligned_empty
from margrave.compiled.lanes import BETA, LOWER, PADDING, UPPER
from margrave.kernels.gram import Gram
from margrave.runtime.threads import checkpoint
from margrave.solvers.block import solve_block
from margrave.solvers.certificate import Status
from margrave.solvers.subproblem import Subproblem, pad

# Variables in a block. Larger blocks mean fewer passes over the rows, and slower steps.
BLOCK = 512
# A block, or a shrunken problem, is solved until its violation is this share of the whole problem's.
BLOCK_GAIN, SHRUNK_GAIN = 0.1, 0.1
# The problem shrinks when no more than this share of its rows is part of a violating pair.
SHRINK_AT = 0.5


class Halt(Exception):
    """Raised to leave the descent short of its goal. The gradient is up to date when it gets out."""

    def __init__(self, status: Status) -> None:
        self.status = status


class Descent:
    """One run of descent, with a tally of its steps and of the rounding that they may have let in."""

    def __init__(
        self, gram: Gram, goal: Callable[[Subproblem], float], rounding: float, budget: int, memory: int,
        shrinking: bool, watch: Callable[[Subproblem, float], None],
    ) -> None:  # fmt: skip
        self.gram, self.goal, self.rounding, self.budget = gram, goal, rounding, budget
        self.shrinking, self.watch = shrinking, watch
        self.steps = 0
        # Sums over all moves of reach × |change|, and of its square: the worst error and the likely one.
        self.drift = self._wander = 0.0
        self._largest = max(min(BLOCK, int(sqrt(memory / 16)) // PADDING * PADDING), PADDING)
        self._buffer = np.empty(0, gram.dtype)

    def noise(self) -> float:
        """The error that rounding has likely put in a gradient. No smaller violation means anything."""
        return self.rounding * sqrt(self._wander)

    def tally(self, columns: Indices, change: Vector) -> None:
        sizes = np.abs(change) * self.gram.reach[columns]
        self.drift += np.add.reduce(sizes)
        self._wander += np.add.reduce(sizes * sizes)

    def run(self, problem: Subproblem, enough: float = 0.0) -> None:
        """Descend in place until the violation is under the goal, the noise or `enough`."""
        kept = np.empty(0, np.intp)
        while True:
            checkpoint()
            violation, live = problem.survey()
            goal = max(self.goal(problem), self.noise(), enough)
            if not violation > goal:
                return
            self.watch(problem, violation)
            if problem.count <= self._largest:
                self._improve(problem, np.arange(problem.count), max(0.9 * goal, 1e-4 * violation))
            elif self.shrinking and live < SHRINK_AT * problem.distinct_count:
                self._shrink(problem, max(goal, SHRUNK_GAIN * violation))
                kept = kept[:0]
            else:
                chosen = problem.worst(self._largest, kept)
                free = self._improve(problem, chosen, max(0.9 * goal, BLOCK_GAIN * violation))
                kept = free[::-1][: self._largest // 2]

    def _shrink(self, problem: Subproblem, enough: float) -> None:
        """Work on the violators alone, then bring the other gradients up to date in one pass."""
        live = problem.within(problem.low, problem.high)
        inside, outside = live.nonzero()[0], (~live[: problem.count]).nonzero()[0]
        inner, outer = problem.part(inside), problem.part(outside)
        before = inner.beta.copy()
        halt = None
        try:
            self.run(inner, enough)
        except Halt as raised:
            halt = raised
        outer.add(self.gram, *inner.net(inner.beta - before))
        problem.gradient[outside] = outer.gradient[: outer.count]
        problem.gradient[inside], problem.beta[inside] = (
            inner.gradient[: inner.count],
            inner.beta[: inner.count],
        )
        if halt is not None:
            raise halt

    def _improve(self, problem: Subproblem, chosen: Indices, stop: float) -> Indices:
        """Solve for the variables `chosen`. Returns those of them that end between their bounds."""
        if self.steps >= self.budget:
            raise Halt(Status.MAX_ITER)
        chosen = pad(chosen, problem.count)
        size, rows, block = len(chosen), problem.rows[chosen], problem.state.take(chosen, axis=1)
        if len(self._buffer) < size * size:
            self._buffer = aligned_empty(size * size, self.gram.dtype)
        kernel = self._buffer[: size * size].reshape(size, size)
        self.gram.block(rows, rows, kernel)
        steps, solved = solve_block(kernel, block, problem.multipliers(), stop, self.budget - self.steps)
        self.steps += steps

        beta = block[BETA]
        change = beta - problem.beta[chosen]
        moved = change.nonzero()[0]
        columns, change = rows[moved], change[moved]
        problem.beta[chosen] = beta
        problem.add(self.gram, columns, change)
        self.tally(columns, change)
        if not len(moved) or (not solved and self.gram.dtype is np.float32):
            raise Halt(Status.MAX_ITER if self.steps >= self.budget else Status.ROUNDING)
        return chosen[(beta > block[LOWER]) & (beta < block[UPPER])]
