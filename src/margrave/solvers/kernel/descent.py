"""Block coordinate descent on a dual problem, in the precision of one `Gram`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf, isqrt

import numpy as np

from margrave.arrays import Mask
from margrave.compiled.support.lanes import PADDING
from margrave.matrices.gram.base import Gram
from margrave.matrices.gram.cached import CachedGram
from margrave.runtime import costs
from margrave.runtime.threads import checkpoint
from margrave.solvers.certificate import Status
from margrave.solvers.kernel.block import solve_block
from margrave.solvers.kernel.progress import Halt, Run
from margrave.solvers.kernel.resident import DeviceSubproblem
from margrave.solvers.kernel.settings import Settings
from margrave.solvers.kernel.subproblem import Subproblem
from margrave.solvers.kernel.working_set import WorkingSet

# The most bytes in an ordinary block's matrix: past the size of the last-level cache, steps slow down.
BLOCK_BYTES = 10 << 20
# The most variables in any block.
LARGEST_BLOCK = 4096
# A block, or a shrunken problem, is solved until its violation is this share of the whole problem's.
GAIN = 0.1
# After this many steps for each variable, loosely solved blocks are only undoing each other.
ILL_CONDITIONED_STEPS = 120
# The gain from then on. It drives all but a few variables to their bounds, and those few fit in one block.
ILL_CONDITIONED_GAIN = 1e-4
# Float32 gives up after this many blocks of one size defeat SMO, and no sooner, as all that follows is slower.
FLOAT32_FAILURES = 3
# A whole problem that its block solver has finished keeps more than this share of its violation only by rounding.
UNMOVED = 0.95
# The most that one SMO call can lower the violation before its precision runs out.
DEEPEST_GAIN = {np.float32: 1e-4, np.float64: 1e-11}
# A problem shrinks when no more than this share of its rows is part of a violating pair.
SHRINK_AT = 0.5
# It shrinks only if a round's pass over the rows takes this many seconds.
WORTH_SHRINKING = 1e-4
# The likely support vectors are solved for to this many times the goal, as the other rows will disturb them.
LIKELY_GOAL = 30
# A shrunken problem goes on until it has cost this many times the pass that brings the other rows up to date.
PERSISTENCE = 8.0


@dataclass(frozen=True, slots=True)
class Level:
    """The descent on the whole problem or on a shrunken one: what it may use, and when it ends."""

    gram: Gram
    memory: int
    goal: Callable[[Subproblem], float]
    # It may end short of the goal, at the violation `enough`, once the modelled seconds have reached `due`.
    enough: float = 0.0
    due: float = inf


def block_limit(memory: int, dtype: type[np.floating]) -> int:
    """The most variables in a block whose matrix takes `memory` bytes."""
    return min(max(isqrt(memory // np.dtype(dtype).itemsize) // PADDING * PADDING, PADDING), LARGEST_BLOCK)


class Descent:
    """One run of descent. It leaves by `Halt` if it cannot reach its goal."""

    def __init__(self, gram: Gram, settings: Settings, run: Run) -> None:
        self.gram, self.settings, self.run, self.progress = gram, settings, run, run.progress
        # An ordinary block takes room for its matrix, a factor and a copy; the rest is for kept columns.
        self._block_bytes = min(settings.memory // 4, BLOCK_BYTES)
        self._limits = block_limit(self._block_bytes, gram.dtype), block_limit(settings.memory // 5, gram.dtype)
        self._ill_conditioned_at = inf
        self._failures: list[int] = []  # The sizes of the blocks since the last that was solved.

    def solve(self, problem: Subproblem) -> None:
        if self.gram.dtype is np.float64:
            self._ill_conditioned_at = self.progress.steps + ILL_CONDITIONED_STEPS * problem.count
        level = Level(self.gram, self.settings.memory - 3 * self._block_bytes, self.run.goal)
        if self.run.likely is not None:
            problem.kkt_violation()
            self._shrink(problem, self.run.likely, level, LIKELY_GOAL * level.goal(problem), 0.0)
        self._descend(problem, level)

    def _descend(self, problem: Subproblem, level: Level) -> None:
        if level.gram.remote and problem.distinct_count <= level.gram.least_block:
            level = replace(level, gram=level.gram.localised(problem.distinct))
        gram = level.gram
        blocks = WorkingSet(problem, gram, *((gram.least_block, 0) if gram.remote else self._limits))
        if not blocks.whole and gram.worth_keeping(problem.distinct_count):
            level = self._with_cache(problem, level, blocks.size)
        active, slow = problem, problem.distinct_count * blocks.size * gram.seconds_per_entry > WORTH_SHRINKING
        if gram.device is not None and not blocks.whole:
            active, slow = DeviceSubproblem(problem, gram), True
        expected = inf  # What the last round has brought the violation under, unless rounding undid its work.
        try:
            while True:
                checkpoint()
                violation, violating = active.kkt_violation()
                goal = max(level.goal(problem), self.run.rms_error)
                if not violation > goal or (violation <= level.enough and self.progress.seconds >= level.due):
                    return
                if violation > expected:
                    raise Halt(Status.ROUNDING)
                self.run.watch(problem, violation)
                self.progress.check()
                few = violating < SHRINK_AT * problem.distinct_count
                if self.settings.shrinking and slow and few and not blocks.whole:
                    active.download()
                    try:
                        self._shrink(problem, problem.within(problem.low, problem.high), level, goal, GAIN * violation)
                    finally:
                        active.upload()
                elif gram.remote:
                    self._improve_by_descent(problem, level, blocks, max(0.9 * goal, GAIN * violation))
                else:
                    whole, ill_conditioned = blocks.whole, self.progress.steps > self._ill_conditioned_at
                    gain = DEEPEST_GAIN[gram.dtype] if whole else ILL_CONDITIONED_GAIN if ill_conditioned else GAIN
                    solved = self._improve(active, level.gram, blocks, max(0.9 * goal, gain * violation))
                    expected = UNMOVED * violation if whole and solved else inf
        finally:
            active.download()

    def _shrink(self, problem: Subproblem, kept: Mask, level: Level, goal: float, enough: float) -> None:
        """Work on the `kept` variables alone, then bring the other gradients up to date in one pass."""
        inner = problem.part(inside := kept.nonzero()[0])
        before, outside = inner.beta.copy(), min(problem.count - inner.count, problem.distinct_count)
        catching_up = outside * np.count_nonzero(before) * level.gram.seconds_per_entry

        def rejoin() -> None:
            problem.add_where(~kept, level.gram, *inner.net(inner.beta - before))
            problem.gradient[inside], problem.beta[inside] = inner.gradient[: inner.count], inner.beta[: inner.count]

        due = self.progress.seconds + PERSISTENCE * catching_up
        try:
            self._descend(inner, Level(level.gram, level.memory, lambda _: goal, enough, due))
        except Halt:
            rejoin()
            raise
        rejoin()

    def _improve_by_descent(self, problem: Subproblem, level: Level, blocks: WorkingSet, stop: float) -> None:
        """`_improve` for blocks too large to hold, which repay a pass over a cluster."""
        chosen, kept = blocks.choose(problem, self.progress.steps), np.zeros(len(problem.rows), bool)
        kept[chosen] = True
        self._shrink(problem, kept, level, stop, 0.0)
        blocks.learn(chosen, problem.block(chosen)[0], 0)

    def _improve(self, problem: Subproblem, gram: Gram, blocks: WorkingSet, stop: float) -> bool:
        """Solve for the next block, and update the gradient. Returns whether the block reached `stop`."""
        progress, chosen = self.progress, blocks.choose(problem, self.progress.steps)
        (block, rows), budget = problem.block(chosen), progress.max_steps - progress.steps
        result = solve_block(gram, rows, block, problem.middle, stop, budget, self.settings.scratch, blocks.whole)
        update = problem.commit(chosen, block, rows, gram.norm_bounds)
        if blocks.whole:
            result.apply(chosen, update.places, update.change, problem.gradient)
        else:
            problem.add(gram, rows[update.places], update.change)
        size, moved = len(rows), len(update.places)
        entries = size * size + problem.distinct_count * moved
        progress.seconds += costs.BLOCK_ROUND + result.seconds + entries * gram.seconds_per_entry
        progress.steps += result.steps
        self.run.moves += update.moves
        self._failures = [] if result.solved else [*self._failures, size]
        if not moved or (self._failures.count(size) >= FLOAT32_FAILURES and gram.dtype is np.float32):
            progress.check()
            raise Halt(Status.ROUNDING)
        if not blocks.whole:
            blocks.learn(chosen, block, result.steps)
        return result.solved

    def _with_cache(self, problem: Subproblem, level: Level, least: int) -> Level:
        """`level`, with room for kept columns if it can hold at least `least`. Half its memory goes to those inside."""
        rows, dtype = problem.distinct, level.gram.dtype
        capacity = min(int(0.4 * level.memory) // (len(rows) * np.dtype(dtype).itemsize), problem.distinct_count)
        if capacity < least:
            return level
        store = self.settings.scratch.matrix(level.memory, (capacity, len(rows)), dtype)  # Each depth has its own.
        return replace(level, gram=CachedGram(level.gram, rows, store), memory=level.memory // 2)
