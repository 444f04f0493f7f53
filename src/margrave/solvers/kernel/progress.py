"""What the refinement loop asks of one run of an engine, and the tallies that the engine keeps."""

from collections.abc import Callable
from dataclasses import dataclass
from math import sqrt

from margrave.arrays import Mask
from margrave.solvers.certificate import Status
from margrave.solvers.kernel.subproblem import Moves, Subproblem


def step_limit(variables: int) -> int:
    """The steps after which a problem counts as stalled: hundreds of times what sound ones need."""
    return 20_000_000 + 2000 * variables


class Halt(Exception):
    """Raised to leave a run short of its goal. The gradient is up to date when it gets out."""

    def __init__(self, status: Status) -> None:
        self.status = status


@dataclass(slots=True)
class Progress:
    """The SMO steps on one problem so far, their time by the cost model, and their limit."""

    steps: int
    max_steps: int
    # Why the descent stops at that limit.
    limit: Status
    seconds: float = 0.0

    @staticmethod
    def of(variables: int, max_iter: int | None, done: int) -> "Progress":
        """For a problem on which earlier solves have taken `done` steps."""
        if max_iter is None:
            return Progress(done, done + step_limit(variables), Status.STALLED)
        return Progress(done, max_iter, Status.MAX_ITER)

    def check(self) -> None:
        """Raise `Halt` if the limit has been reached."""
        if self.steps >= self.max_steps:
            raise Halt(self.limit)


@dataclass(slots=True)
class Run:
    """One run of descent, which ends at its goal or at the error that rounding has probably added."""

    # The violation to reach, which follows the multipliers if `goal_moves`.
    goal: Callable[[Subproblem], float]
    goal_moves: bool
    # Hears the violation before each round, and may end the run with an exception.
    watch: Callable[[Subproblem, float], None]
    progress: Progress
    # The engine's mean rounding on the problem's rows, and the moves that it has multiplied.
    rounding: float
    moves: Moves
    # As in `Iterate`.
    likely: Mask | None = None

    @property
    def rms_error(self) -> float:
        return self.rounding * sqrt(self.moves.squares)
