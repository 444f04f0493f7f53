"""Block coordinate descent on a dual problem, in the precision of one `Gram`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf, sqrt

import numpy as np

from margrave.arrays import Mask
from margrave.compiled.support.lanes import PADDING
from margrave.matrices.gram.base import Gram
from margrave.matrices.gram.cached import CachedGram
from margrave.matrices.gram.on_device import DeviceGram
from margrave.matrices.gram.sharded import ShardedGram
from margrave.runtime.memory import Scratch
from margrave.runtime.threads import checkpoint
from margrave.solvers.certificate import Status
from margrave.solvers.kernel.block import solve_block
from margrave.solvers.kernel.resident import Resident
from margrave.solvers.kernel.subproblem import Subproblem
from margrave.solvers.kernel.working_set import WorkingSet

# The most bytes in a block's matrix: past the size of the last-level cache, steps slow down.
BLOCK_BYTES = 10 << 20
# The seconds that a round takes in Python alone.
ROUND = 6e-5
# A block, or a shrunken problem, is solved until its violation is this share of the whole problem's.
GAIN = 0.1
# After this many steps for each variable, loosely solved blocks are only undoing each other. Solving them
# closely drives all but a few variables to their bounds, and those few fit in one block.
STIFF, STIFF_GAIN = 120, 1e-4
# Float32 gives up after so many blocks of one size defeat SMO, and no sooner, as all that follows is slower.
ROUGH_TRIES = 3
# A whole problem that its block solver has finished keeps more than this share of its violation only by rounding.
UNMOVED = 0.95
# The most that one SMO call can lower the violation before its precision runs out.
DEEPEST = {np.float32: 1e-4, np.float64: 1e-11}
# A problem shrinks when no more than this share of its rows is part of a violating pair, and a pass over
# the rows takes so many seconds.
SHRINK_AT, WORTH_SHRINKING = 0.5, 1e-4
# A shrunken problem goes on until it has cost this many times the pass that brings the other rows up to date.
PERSISTENCE = 8.0
# From this many support vectors, their values among themselves are worth computing apart, by symmetry.
MIRRORED = 2000


class Halt(Exception):
    """Raised to leave the descent short of its goal. The gradient is up to date when it gets out."""

    def __init__(self, status: Status) -> None:
        self.status = status


@dataclass(frozen=True, slots=True)
class Leg:
    """The descent on one subproblem: what it may use, and when it ends."""

    gram: Gram
    memory: int
    goal: Callable[[Subproblem], float]
    # It may end short of the goal, at the violation `enough`, once the descent's work has reached `due`.
    enough: float = 0.0
    due: float = inf


class Descent:
    """One run of descent, with a tally of its steps and of the rounding that they may have let in."""

    def __init__(
        self, gram: Gram, rounding: float, budget: int, shrinking: bool, scratch: Scratch,
        watch: Callable[[Subproblem, float, "Descent"], None],
    ) -> None:  # fmt: skip
        self.gram, self.rounding, self.budget, self.shrinking, self.watch = gram, rounding, budget, shrinking, watch
        self.scratch, self.steps = scratch, 0
        # Sums over all moves of reach × |change|, and of its square: the worst error and the likely one.
        self.drift = self.wander = 0.0
        # In seconds by a model, not by the clock, so that results repeat.
        self.work = 0.0
        self._limit, self._stiff_at = PADDING, inf
        self._defeats: list[int] = []  # The sizes of the blocks since the last that was solved.

    @property
    def likely_error(self) -> float:
        """What rounding has likely added to the gradient."""
        return self.rounding * sqrt(self.wander)

    def load(self, problem: Subproblem) -> None:
        """Add the starting point's kernel values to the gradient."""
        columns, coefficients = problem.net(problem.beta)
        if len(columns) >= MIRRORED:
            problem.add_by_symmetry(self.gram)
        elif len(columns):
            problem.add(self.gram, columns, coefficients)
        sizes = np.abs(coefficients) * self.gram.norm_bounds[columns]
        self.drift, self.wander = float(sizes.sum()), float((sizes * sizes).sum())

    def run(self, problem: Subproblem, goal: Callable[[Subproblem], float], memory: int) -> Status:
        """Descend in place until the violation is under `goal`, or under what rounding has likely added."""
        # A block takes room for its matrix, a factor and a copy; the rest is for kept columns.
        room = min(memory // 4, BLOCK_BYTES)
        self._limit = max(int(sqrt(room / np.dtype(self.gram.dtype).itemsize)) // PADDING * PADDING, PADDING)
        self._stiff_at = STIFF * problem.count if self.gram.dtype is np.float64 else inf
        try:
            self._descend(problem, Leg(self.gram, memory - 3 * room, goal))
        except Halt as halt:
            return halt.status
        return Status.CONVERGED

    def _descend(self, problem: Subproblem, leg: Leg) -> None:
        if isinstance(leg.gram, ShardedGram) and problem.distinct_count <= leg.gram.least_block:
            leg = replace(leg, gram=leg.gram.borrowed(problem.distinct))
        remote = isinstance(leg.gram, ShardedGram)
        blocks = WorkingSet(problem, leg.gram, leg.gram.least_block if remote else self._limit)
        if not blocks.whole and leg.gram.worth_keeping(problem.distinct_count):
            leg = self._with_cache(problem, leg, blocks.size)
        active, slow = problem, problem.distinct_count * blocks.size * leg.gram.seconds_per_entry > WORTH_SHRINKING
        if isinstance(leg.gram, DeviceGram) and not blocks.whole:
            active, slow = Resident(problem, leg.gram), True
        promised = inf  # What the last round has brought the violation under, unless rounding undid its work.
        try:
            while True:
                checkpoint()
                violation, live = active.survey()
                goal = max(leg.goal(problem), self.likely_error)
                if not violation > goal or (violation <= leg.enough and self.work >= leg.due):
                    return
                if violation > promised:
                    raise Halt(Status.ROUNDING)
                self.watch(problem, violation, self)
                if self.shrinking and slow and not blocks.whole and live < SHRINK_AT * problem.distinct_count:
                    active.settle()
                    try:
                        self._shrink(problem, problem.within(problem.low, problem.high), leg, goal, GAIN * violation)
                    finally:
                        active.lift()
                    continue
                if remote:
                    self._improve_by_descent(problem, leg, blocks, max(0.9 * goal, GAIN * violation))
                    continue
                gain = DEEPEST[leg.gram.dtype] if blocks.whole else STIFF_GAIN if self.steps > self._stiff_at else GAIN
                whole = blocks.whole
                solved = self._improve(active, leg.gram, blocks, max(0.9 * goal, gain * violation))
                promised = UNMOVED * violation if whole and solved else inf
        finally:
            active.settle()

    def _shrink(self, problem: Subproblem, live: Mask, leg: Leg, goal: float, enough: float) -> None:
        """Work on the `live` variables alone, then bring the other gradients up to date in one pass."""
        inner = problem.part(inside := live.nonzero()[0])
        before, outside = inner.beta.copy(), min(problem.count - inner.count, problem.distinct_count)
        catching_up = outside * np.count_nonzero(before) * leg.gram.seconds_per_entry

        def rejoin() -> None:
            problem.add_where(~live, leg.gram, *inner.net(inner.beta - before))
            problem.gradient[inside], problem.beta[inside] = inner.gradient[: inner.count], inner.beta[: inner.count]

        due = self.work + PERSISTENCE * catching_up
        try:
            self._descend(inner, Leg(leg.gram, leg.memory, lambda _: goal, enough, due))
        except Halt:
            rejoin()
            raise
        rejoin()

    def _improve_by_descent(self, problem: Subproblem, leg: Leg, blocks: WorkingSet, stop: float) -> None:
        """`_improve` for blocks too large to hold, which repay a pass over a cluster."""
        chosen, live = blocks.choose(problem), np.zeros(len(problem.rows), bool)
        live[chosen] = True
        self._shrink(problem, live, leg, stop, 0.0)
        blocks.learn(chosen, problem.block(chosen)[0], 0)

    def _improve(self, problem: Subproblem, gram: Gram, blocks: WorkingSet, stop: float) -> bool:
        """Solve for the next block, and update the gradient. Returns whether the block reached `stop`."""
        if self.steps >= self.budget:
            raise Halt(Status.MAX_ITER)
        chosen = blocks.choose(problem)
        block, rows = problem.block(chosen)
        size = len(rows)
        result = solve_block(gram, rows, block, problem.middle, stop, self.budget - self.steps, self.scratch)
        steps, move = result.steps, problem.commit(chosen, block, rows, gram.norm_bounds)
        if blocks.whole:
            result.apply(chosen, move.places, move.change, problem.gradient)
        else:
            problem.add(gram, rows[move.places], move.change)
        entries = size * size + problem.distinct_count * len(move.places)
        self.work += ROUND + result.seconds + entries * gram.seconds_per_entry
        self.steps, self.drift, self.wander = self.steps + steps, self.drift + move.drift, self.wander + move.wander
        self._defeats = [] if result.solved else [*self._defeats, size]
        if not len(move.places) or (self._defeats.count(size) >= ROUGH_TRIES and gram.dtype is np.float32):
            raise Halt(Status.MAX_ITER if self.steps >= self.budget else Status.ROUNDING)
        if not blocks.whole:
            blocks.learn(chosen, block, steps)
        return result.solved

    def _with_cache(self, problem: Subproblem, leg: Leg, least: int) -> Leg:
        """`leg`, with room for kept columns if it can hold at least so many. Half its memory goes to those inside."""
        rows, dtype = problem.distinct, leg.gram.dtype
        capacity = min(int(0.4 * leg.memory) // (len(rows) * np.dtype(dtype).itemsize), problem.distinct_count)
        if capacity < least:
            return leg
        store = self.scratch.matrix(leg.memory, (capacity, len(rows)), dtype)  # Each depth has its own memory.
        return replace(leg, gram=CachedGram(leg.gram, rows, store), memory=leg.memory // 2)
