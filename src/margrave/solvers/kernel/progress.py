"""What the refinement loop asks of one run of an engine, and the tallies that the engine keeps."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, sqrt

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
    """The work on one problem so far, and its limits.

    An iteration is what one of LIBSVM's costs: a pair of coefficients whose kernel columns are added to the whole
    gradient. The many SMO steps inside a block touch only the block, so `max_iterations` does not count them.
    """

    max_steps: int
    max_iterations: float = inf
    steps: int = 0
    iterations: int = 0
    # By the cost model.
    seconds: float = 0.0

    @staticmethod
    def of(variables: int, max_iter: int | None, done: int) -> "Progress":
        """For a problem on which earlier solves have reported `done` steps."""
        limit = max(done + step_limit(variables), max_iter or 0)
        return Progress(limit, inf if max_iter is None else max_iter, done, done)

    @property
    def reported(self) -> int:
        """The count that users see: the one that they have limited, or else the steps."""
        return self.steps if self.max_iterations == inf else self.iterations

    def check(self) -> None:
        """Raise `Halt` if a limit has been reached."""
        if self.iterations >= self.max_iterations:
            raise Halt(Status.MAX_ITER)
        if self.steps >= self.max_steps:
            raise Halt(Status.STALLED)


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

    @property
    def rms_error(self) -> float:
        return self.rounding * sqrt(self.moves.squares)
