"""The engines that lower a problem's violation, each in its own precision."""

from abc import ABC, abstractmethod
from functools import cached_property
from math import sqrt

import numpy as np

from margrave.arrays import Indices, Vector
from margrave.compiled.smo.rounds import RUN, Source, Tabled, Variables, Workspace, add_to_gradient, descend
from margrave.compiled.smo.state import FIELDS
from margrave.compiled.support.lanes import PADDING, padded
from margrave.matrices.gram.base import Gram
from margrave.matrices.gram.exponents import ROUNDING, DistanceTable
from margrave.runtime.memory import Scratch
from margrave.runtime.threads import checkpoint
from margrave.solvers.certificate import Status
from margrave.solvers.kernel.descent import LARGEST_BLOCK, Descent, block_limit
from margrave.solvers.kernel.progress import Halt, Run
from margrave.solvers.kernel.rounding import SAFETY, TABLE_SAFETY, safety_share
from margrave.solvers.kernel.route import Route
from margrave.solvers.kernel.settings import Accuracy, Settings
from margrave.solvers.kernel.subproblem import Moves, Subproblem

# Steps for each variable after which compiled rounds give up on a problem, which block descent finishes slowly.
PATIENCE = 500
# The same for a small problem, which the active-set method finishes quickly.
SMALL_PATIENCE = 40
# Where the goal follows the margin, compiled rounds lower the violation to this share before it is read again.
MARGIN_GAIN = 0.03
# Kernel values added in one call, so that Ctrl-C is heard.
ADDED_AT_ONCE = 200_000_000


class Engine(ABC):
    """Descent on values from `gram`, which it gives with this `rounding` in this `dtype`."""

    safety = SAFETY

    def __init__(self, gram: Gram, settings: Settings) -> None:
        self.gram, self.settings, self.rounding, self.dtype = gram, settings, gram.rounding, gram.dtype

    @property
    def exact(self) -> bool:
        return self.dtype is np.float64

    def mean_rounding(self, rows: Indices) -> float:
        return float(np.add.reduce(self.rounding[rows])) / len(rows)

    def gradient_error(self, rows: Indices, moves: Moves) -> Vector:
        """The error that these moves leave in the gradient of `rows`: at worst, or for scores a probable bound."""
        probable = self.settings.accuracy is Accuracy.SCORES
        return self.rounding[rows] * (self._safety * sqrt(moves.squares) if probable else moves.total)

    @cached_property
    def _safety(self) -> float:
        return self.safety * safety_share(self.gram)

    @abstractmethod
    def add(self, problem: Subproblem, rows: Indices, changes: Vector) -> None:
        """Add to the gradient the kernel values of `rows`, so weighted."""

    @abstractmethod
    def descend(self, problem: Subproblem, run: Run) -> None:
        """Lower the violation to the run's goal, or raise `Halt`."""


class Blocks(Engine):
    """`Descent`, which takes any `Gram`, shrinks, keeps columns and uses threads."""

    def add(self, problem: Subproblem, rows: Indices, changes: Vector) -> None:
        problem.add(self.gram, rows, changes)

    def descend(self, problem: Subproblem, run: Run) -> None:
        Descent(self.gram, self.settings, run).solve(problem)


class Rounds(Engine):
    """Many rounds in one compiled call, which leaves the interpreter to the other threads of a search."""

    def __init__(self, gram: Gram, settings: Settings, table: DistanceTable | None = None) -> None:
        super().__init__(gram, settings)
        self.source: Source
        if table is None:
            self.source = gram.compiled_source(LARGEST_BLOCK)
        else:
            assert gram.kernel is not None
            self.source = Tabled(table.matrix, table.places, gram.kernel.gamma, np.empty(LARGEST_BLOCK, np.intp))
            self.rounding, self.dtype, self.safety = np.full(gram.size, ROUNDING), np.float32, TABLE_SAFETY
        variables = padded(2 * gram.size + 1)
        size = min(block_limit(2 * settings.memory // 3, self.dtype), variables)
        self.workspace = workspace_for(size, variables, self.dtype, settings.scratch)
        self._last: Variables | None = None

    def add(self, problem: Subproblem, rows: Indices, changes: Vector) -> None:
        step = ADDED_AT_ONCE // problem.count + 1
        for at in range(0, len(rows), step):
            checkpoint()
            add_to_gradient(self.source, self._variables(problem), rows[at : at + step], changes[at : at + step])

    def descend(self, problem: Subproblem, run: Run) -> None:
        arrays, progress = (self.source, self._variables(problem), self.workspace, self.gram.norm_bounds), run.progress
        most_steps = (SMALL_PATIENCE if self.settings.polish else PATIENCE) * problem.count
        stop = np.inf  # What the last call has brought the violation under, if it has finished.
        while True:
            checkpoint()
            violation, goal = problem.kkt_violation()[0], run.goal(problem)
            if not violation > max(goal, run.rms_error):
                return
            if progress.steps >= most_steps or violation > max(stop, run.rms_error):
                raise Halt(Status.STALLED)
            run.watch(problem, violation)
            stop = max(goal, MARGIN_GAIN * violation) if run.goal_moves else goal
            tallies = progress.steps, run.moves.total, run.moves.squares
            progress.steps, total, squares, finished = descend(*arrays, stop, run.rounding, *tallies, most_steps)
            run.moves, stop = Moves(total, squares), stop if finished else np.inf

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


def engine_for(route: Route, gram: Gram, settings: Settings, table: DistanceTable | None) -> Engine:
    """The engine that `route` names. It is for one thread."""
    if route in (Route.FLOAT32_BLOCKS, Route.FLOAT32_ROUNDS):
        assert gram.float32 is not None
        gram = gram.float32
    if route in (Route.FLOAT32_BLOCKS, Route.FLOAT64_BLOCKS):
        return Blocks(gram, settings)
    return Rounds(gram, settings, table if route is Route.TABLE_ROUNDS else None)


def workspace_for(size: int, variables: int, dtype: type[np.floating], scratch: Scratch) -> Workspace:
    """For blocks of up to `size`, chosen from this many `variables`."""
    return Workspace(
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
