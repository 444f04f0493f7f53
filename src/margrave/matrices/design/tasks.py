"""Cuts a pass over rows into tasks, for threads and for Ctrl-C."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import TypeVar

from margrave.runtime import costs
from margrave.runtime.threads import checkpoint, run_all

Result = TypeVar("Result")

_SHORTEST_TASK = 150e-6  # The fewest seconds of work that repay handing it to another thread.
_BETWEEN_CHECKS = 0.05  # The most seconds of work between two checks for Ctrl-C.
_MAX_TASKS = 16  # Each task of a sum needs an output of its own.


def in_tasks(
    task: Callable[[int, int], Result], count: int, row_time: float, threads: int, output: int = 0
) -> list[Result]:
    """Run `task(start, stop)` on ranges of `count` rows, each long enough to repay an array of size `output`.

    The ranges follow from the size of the work alone, so that no result depends on `threads`.
    """
    tasks = min(int(count * row_time / (_SHORTEST_TASK + 16 * costs.DESIGN_ELEMENT * output)), _MAX_TASKS)
    if tasks < 2:
        return [task(0, count)]
    tasks = 1 << (tasks.bit_length() - 1)  # A power of two shares out evenly.
    bounds = [count * k // tasks for k in range(tasks + 1)]
    return run_all(lambda ends: task(*ends), list(pairwise(bounds)), threads)


def rows_between_checks(row_time: float) -> int:
    """The most rows to visit between two checks for Ctrl-C."""
    return int(_BETWEEN_CHECKS / row_time) + 1


def interruptible_ranges(count: int, row_time: float) -> Iterator[tuple[int, int]]:
    """The ranges of a sequential pass over `count` rows, with a check for Ctrl-C before each."""
    length = rows_between_checks(row_time)
    for start in range(0, count, length):
        checkpoint()
        yield start, min(start + length, count)
