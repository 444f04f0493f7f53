"""The progress bars of a fit and of a search."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf, log
from typing import Any

# Takes a problem's number and how far it is from its goal: the stopping measure over the tolerance.
Report = Callable[[int, float], None]


@contextmanager
def progress_bar(title: str, problems: int, shown: bool) -> Iterator[Report]:
    """Yield a function, safe from any thread, through which solvers move a bar on standard error.

    Solvers close in on the optimum at a steady rate, so the bar follows the logarithm of the distance.
    """
    if not shown:
        yield lambda problem, distance: None
        return

    first, done = [0.0] * problems, [0.0] * problems

    def report(problem: int, distance: float) -> None:
        if not distance < inf:
            return
        remaining = log(max(distance, 1.0))
        first[problem] = max(first[problem], remaining)
        gain = (1 - remaining / first[problem] if remaining else 1.0) - done[problem]
        if gain > 0:
            done[problem] += gain
            bar.advance(task, gain)

    with _bar(title) as bar:
        task = bar.add_task(title, total=problems)
        yield report
        bar.update(task, completed=problems)


@contextmanager
def counting_bar(title: str, shown: bool) -> Iterator[Callable[[int, int], None]]:
    """Yield a function that takes how many more tasks there are, and how many more are done."""
    if not shown:
        yield lambda more, done: None
        return

    def report(more: int, done: int) -> None:
        bar.update(task, total=(bar.tasks[0].total or 0) + more, advance=done)

    with _bar(title) as bar:
        task = bar.add_task(title, total=None)
        yield report


@contextmanager
def waiting_bar(title: str, shown: bool) -> Iterator[None]:
    """A bar and a clock for one step of unknown length."""
    with counting_bar(title, shown) as report:
        yield
        report(1, 1)


@contextmanager
def row_counter(title: str, shown: bool) -> Iterator[Callable[[Any], Any]]:
    """Yield a function that counts a batch's rows, whose total is unknown, and gives the batch back."""
    if not shown:
        yield lambda batch: batch
        return

    def counted(batch: Any) -> Any:
        bar.advance(task, len(batch))
        return batch

    with _bar(title, "{task.completed:,.0f} rows") as bar:
        task = bar.add_task(title, total=None)
        yield counted


def _bar(title: str, count: str | None = None) -> Any:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = (escape(title), BarColumn(), count or TaskProgressColumn(), TimeElapsedColumn())
    return Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
