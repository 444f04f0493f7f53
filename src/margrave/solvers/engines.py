"""Two ways to descend on a problem roughly: rounds in one compiled call, or `Descent` over any Gram."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from math import isqrt

import numpy as np

from margrave.arrays import Indices, Vector
from margrave.compiled.lanes import PADDING, padded
from margrave.compiled.rounds import RUN, Computed, Room, Source, Tabled, Variables, add_rows, descend
from margrave.kernels.computed import PANEL, ComputedGram
from margrave.kernels.exponents import ROUNDING, Exponents
from margrave.kernels.gram import Gram
from margrave.solvers.certificate import Status
from margrave.solvers.decomposition import Settings, step_limit
from margrave.solvers.descent import Descent
from margrave.solvers.subproblem import Subproblem

# Past this many rows, shrinking and kept columns save more than compiled rounds do, unless there is a table.
MOST_ROWS = 8192
# The most variables in a compiled block.
LARGEST_BLOCK = 4096
# Steps for each variable after which compiled rounds give up on a problem.
PATIENCE = 500
# Kernel values added in one call, so that Ctrl-C is heard.
ADDED_AT_ONCE = 200_000_000


class Engine(ABC):
    """Lowers a problem's violation. Rounding moves a kernel value (i, j) by about rounding[i] × reach[j]."""

    rounding: Vector
    reach: Vector

    @abstractmethod
    def add(self, problem: Subproblem, rows: Indices, weights: Vector) -> None:
        """Add to the gradient the kernel values of `rows`, so weighted."""

    @abstractmethod
    def run(self, problem: Subproblem, goal: float, rounding: float, steps: int) -> tuple[int, float, bool]:
        """Descend to `goal`, or to the error that a typical `rounding` has let in.

        Returns the steps, counted on from `steps`; the sum of squares of reach × change; and whether it got there.
        """


def engine_for(gram: Gram, rows: int, table: Exponents | None, settings: Settings, watch: Callable[[], None]) -> Engine:
    """The faster engine for problems on up to so many rows. It is for one thread."""
    if table is not None:
        assert isinstance(gram, ComputedGram)
        source = Tabled(table.matrix, table.places, gram.formula.kernel.gamma, np.empty(LARGEST_BLOCK, np.intp))
        return Rounds(source, np.full(len(gram.reach), ROUNDING), gram.reach, settings, watch)
    rough = gram.rough
    if not isinstance(rough, ComputedGram) or rows > MOST_ROWS or rough.worth_keeping(rows):
        return Blocks(rough or gram, settings, watch)
    formula, counting = rough.formula, np.arange(len(rough.reach) + LARGEST_BLOCK)
    scratch = rough.scratch(rough.points, 1, rough.lanes)
    arrays = np.zeros_like(counting), counting, *scratch, np.empty((0, 0), np.float32)
    computed = Computed(formula.pairing(PANEL), formula.transform, rough.points, *arrays)
    return Rounds(computed, rough.rounding, rough.reach, settings, watch)


class Blocks(Engine):
    def __init__(self, gram: Gram, settings: Settings, watch: Callable[[], None]) -> None:
        self.gram, self.settings, self.watch, self.rounding, self.reach = (
            gram,
            settings,
            watch,
            gram.rounding,
            gram.reach,
        )

    def add(self, problem: Subproblem, rows: Indices, weights: Vector) -> None:
        problem.add(self.gram, rows, weights)

    def run(self, problem: Subproblem, goal: float, rounding: float, steps: int) -> tuple[int, float, bool]:
        budget, settings = step_limit(problem.count) - steps, self.settings
        descent = Descent(self.gram, rounding, budget, settings.shrinking, settings.scratch, lambda *_: self.watch())
        status = descent.run(problem, lambda _: goal, settings.memory)
        return steps + descent.steps, descent.wander, status is Status.CONVERGED


class Rounds(Engine):
    def __init__(
        self, source: Source, rounding: Vector, reach: Vector, settings: Settings, watch: Callable[[], None]
    ) -> None:
        self.source, self.rounding, self.reach, self.watch = source, rounding, reach, watch
        variables = padded(2 * len(reach) + 1)
        size = max(min(LARGEST_BLOCK, variables, isqrt(settings.memory // 6) // PADDING * PADDING), PADDING)
        self._room = Room(
            chosen=np.empty(size, np.intp),
            rows=np.empty(size, np.intp),
            moved=np.empty(size, np.intp),
            change=np.empty(size),
            block=np.empty(5 * size),
            last=np.empty(2 * size),
            kernel=settings.scratch.matrix(0, (1, size * size), np.float32)[0],
            steps=np.empty(7 * size + PADDING, np.float32),
            keys=np.empty(variables, np.float32),
        )
        self._last: Variables | None = None

    def add(self, problem: Subproblem, rows: Indices, weights: Vector) -> None:
        step = ADDED_AT_ONCE // problem.count + 1
        for at in range(0, len(rows), step):
            self.watch()
            add_rows(self.source, self._variables(problem), rows[at : at + step], weights[at : at + step])

    def run(self, problem: Subproblem, goal: float, rounding: float, steps: int) -> tuple[int, float, bool]:
        variables, wander, done = self._variables(problem), 0.0, False
        while not done and steps < PATIENCE * problem.count:
            self.watch()
            steps, wander, done = descend(self.source, variables, self._room, self.reach, goal, rounding, steps, wander)
        return steps, wander, done

    def _variables(self, problem: Subproblem) -> Variables:
        if self._last is None or self._last.state is not problem.state:
            if isinstance(self.source, Tabled):
                places, length = self.source.places[problem.rows], len(self.source.exponents)
                targets = np.bincount(places // RUN).nonzero()[0] * RUN
            else:
                targets, length, places = problem.distinct, len(problem.distinct), problem.places
            ends = problem.low, problem.high, problem.middle
            self._last = Variables(problem.state, problem.rows, problem.count, *ends, targets, np.empty(length), places)
        return self._last
