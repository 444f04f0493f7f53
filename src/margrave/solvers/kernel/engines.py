"""Two ways to descend on a problem roughly: rounds in one compiled call, or `Descent` over any Gram."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from math import isqrt, sqrt

import numpy as np

from margrave.arrays import Indices, Vector
from margrave.compiled.smo.rounds import RUN, Computed, Room, Source, Tabled, Variables, add_to_gradient, descend
from margrave.compiled.smo.state import FIELDS
from margrave.compiled.support.lanes import PADDING, padded
from margrave.matrices.gram.base import Gram
from margrave.matrices.gram.computed import PANEL, ComputedGram
from margrave.matrices.gram.exponents import ROUNDING, Exponents
from margrave.runtime.memory import Scratch
from margrave.runtime.threads import checkpoint
from margrave.solvers.certificate import Status
from margrave.solvers.kernel.decomposition import Settings, step_limit
from margrave.solvers.kernel.descent import Descent
from margrave.solvers.kernel.subproblem import Subproblem

# Past this many rows, shrinking and kept columns save more than compiled rounds do, unless there is a table.
MOST_ROWS = 8192
# On a few rows, entries that take more seconds than this are computed once for a whole path.
DEAR = 1e-8
# The most variables in a compiled block.
LARGEST_BLOCK = 4096
# Steps for each variable after which compiled rounds give up on a problem. The general solver then finishes a
# small one quickly, by its active-set method, and a large one slowly.
SMALL_PATIENCE, PATIENCE = 40, 500
# Kernel values added in one call, so that Ctrl-C is heard.
ADDED_AT_ONCE = 200_000_000
# Errors add up to more than their root sum of squares, as running sums of like signs are rounded too. These
# factors are above the most seen on real data: for a table, which sums four values at a time, and otherwise.
TABLE_SAFETY, SAFETY = 5.0, 20.0
# The share of the factor that remains when nearly all kernel values are close to zero.
LEAST_SAFETY = 0.15


class Engine(ABC):
    """Lowers a problem's violation. Rounding moves a kernel value (i, j) by about rounding[i] × reach[j]."""

    def __init__(self, gram: Gram, rounding: Vector, safety: float) -> None:
        self.gram, self.rounding, self.norm_bounds, self._safety = gram, rounding, gram.norm_bounds, safety
        self.typical = float(np.add.reduce(rounding)) / len(rounding)

    def error(self, rows: Indices, wander: float) -> Vector:
        """A generous estimate of the error in the gradient of `rows`, given the sum of squares of reach × change."""
        return self.rounding[rows] * (self._factor * sqrt(wander))

    @cached_property
    def _factor(self) -> float:
        spread = np.linspace(0, self.size - 1, 2 * PADDING).astype(np.intp)
        rows, columns, sample = spread[::2].copy(), spread[1::2].copy(), np.empty((PADDING, PADDING), self.gram.dtype)
        self.gram.block(rows, columns, sample)
        size = np.abs(sample).mean() / (self.norm_bounds[rows].mean() * self.norm_bounds[columns].mean() or 1.0)
        return self._safety * min(LEAST_SAFETY + sqrt(size), 1.0)

    @abstractmethod
    def add(self, problem: Subproblem, rows: Indices, weights: Vector) -> None:
        """Add to the gradient the kernel values of `rows`, so weighted."""

    @abstractmethod
    def run(self, problem: Subproblem, goal: float, steps: int) -> tuple[int, float, bool]:
        """Descend to `goal`, or to the error that its rounding has let in.

        Returns the steps, counted on from `steps`; the sum of squares of reach × change; and whether it got there.
        """


@dataclass(frozen=True)
class Engines:
    """The fastest engine, and the one to finish with where that one's rounding is too coarse. For one thread."""

    rough: Engine
    exact: Engine

    @staticmethod
    def of(gram: Gram, rows: int, table: Exponents | None, settings: Settings) -> "Engines":
        """For problems on up to so many rows."""
        exact = _computing(gram, rows, settings)
        if table is not None:
            assert isinstance(gram, ComputedGram)
            source = Tabled(table.matrix, table.places, gram.formula.kernel.gamma, np.empty(LARGEST_BLOCK, np.intp))
            return Engines(Rounds(source, gram, settings), exact)
        if settings.polish or gram.float32 is None:
            return Engines(exact, exact)
        return Engines(_computing(gram.float32, rows, settings), exact)


def _computing(gram: Gram, rows: int, settings: Settings) -> Engine:
    if not isinstance(gram, ComputedGram):
        return Blocks(gram, settings)
    if settings.polish and gram.seconds_per_entry > DEAR and 16 * gram.size**2 <= min(settings.memory, 1 << 24):
        return Blocks(gram.stored(), settings)
    narrow = type(gram) is ComputedGram and rows <= MOST_ROWS and not gram.worth_keeping(rows)
    return Rounds(computed_source(gram), gram, settings) if narrow or settings.polish else Blocks(gram, settings)


def computed_source(gram: ComputedGram) -> Computed:
    """`gram` as compiled code takes it, for one thread."""
    formula, counting = gram.formula, np.arange(gram.size + LARGEST_BLOCK)
    scratch = gram.scratch(gram.points, 1, gram.lanes)
    arrays = np.zeros_like(counting), counting, *scratch, np.empty((0, 0), gram.dtype)
    return Computed(formula.pairing(PANEL), formula.transform, gram.points, *arrays)


def room_for(size: int, variables: int, dtype: type[np.floating], scratch: Scratch) -> Room:
    """For blocks of up to `size`, chosen from so many variables."""
    return Room(
        chosen=np.empty(size, np.intp),
        rows=np.empty(size, np.intp),
        moved=np.empty(size, np.intp),
        change=np.empty(size),
        block=np.empty(FIELDS * size),
        last=np.empty(2 * size),
        kernel=scratch.matrix(0, (1, size * size), dtype)[0],
        steps=np.empty(7 * size + PADDING, dtype),
        keys=np.empty(variables, np.float32),
    )


class Blocks(Engine):
    def __init__(self, gram: Gram, settings: Settings) -> None:
        super().__init__(gram, gram.rounding, SAFETY)
        self.settings = settings

    def add(self, problem: Subproblem, rows: Indices, weights: Vector) -> None:
        problem.add(self.gram, rows, weights)

    def run(self, problem: Subproblem, goal: float, steps: int) -> tuple[int, float, bool]:
        budget, settings = step_limit(problem.count) - steps, self.settings
        descent = Descent(self.gram, self.typical, budget, settings.shrinking, settings.scratch, lambda *_: None)
        status = descent.run(problem, lambda _: goal, settings.memory)
        return steps + descent.steps, descent.wander, status is Status.CONVERGED


class Rounds(Engine):
    def __init__(self, source: Source, gram: Gram, settings: Settings) -> None:
        if isinstance(source, Tabled):
            super().__init__(gram, np.full(gram.size, ROUNDING), TABLE_SAFETY)
        else:
            super().__init__(gram, gram.rounding, SAFETY)
        self.source, self._patience = source, SMALL_PATIENCE if settings.polish else PATIENCE
        dtype = np.float32 if isinstance(source, Tabled) else gram.dtype
        variables, widest = padded(2 * gram.size + 1), isqrt(2 * settings.memory // 3 // np.dtype(dtype).itemsize)
        size = max(min(LARGEST_BLOCK, variables, widest // PADDING * PADDING), PADDING)
        self.room = room_for(size, variables, dtype, settings.scratch)
        self._last: Variables | None = None

    def add(self, problem: Subproblem, rows: Indices, weights: Vector) -> None:
        step = ADDED_AT_ONCE // problem.count + 1
        for at in range(0, len(rows), step):
            checkpoint()
            add_to_gradient(self.source, self._variables(problem), rows[at : at + step], weights[at : at + step])

    def run(self, problem: Subproblem, goal: float, steps: int) -> tuple[int, float, bool]:
        arguments = self.source, self._variables(problem), self.room, self.norm_bounds, goal, self.typical
        wander, done, most_steps = 0.0, False, self._patience * problem.count
        while not done and steps < most_steps:
            checkpoint()
            steps, wander, done = descend(*arguments, steps, wander, most_steps)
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
