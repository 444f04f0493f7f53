"""Solving several dual problems over one kernel matrix."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import median
from time import perf_counter

from margrave.arrays import Indices, Vector
from margrave.matrices.gram.base import Gram
from margrave.problems.dual import Dual
from margrave.runtime import costs
from margrave.runtime.progress import Report
from margrave.runtime.threads import run_all
from margrave.solvers.kernel.plan import SMALL, worth_screening, worth_storing
from margrave.solvers.kernel.screening import EarlierFit
from margrave.solvers.kernel.settings import Settings
from margrave.solvers.kernel.solution import Solution
from margrave.solvers.kernel.solve import solve, solve_loosely

# Small problems that are timed to find out whether threads would help.
TRIALS = 3


@dataclass(frozen=True)
class Job:
    """A problem that is stated only when its turn comes, since all of them at once could fill memory."""

    size: int
    state: Callable[[], Dual]
    # The rows with a coefficient in an earlier solution, and those coefficients.
    guess: tuple[Indices, Vector] | None = None
    # That solution in full, if its rows were the same but for a few.
    earlier: EarlierFit | None = None


def shared_out(gram: Gram, jobs: Sequence[Job], settings: Settings) -> tuple[Settings, int]:
    """Make what the jobs share. Returns the settings with each one's memory, and how many should run at once."""
    if worth_storing(gram, [job.state for job in jobs], settings, lambda dual: solve_loosely(gram, dual, settings)):
        gram.whole = gram.stored()
    if gram.whole is not None:
        gram, settings = gram.whole, replace(settings, memory=settings.memory - 8 * gram.size**2)
    at_once = 1 if settings.on_path else max(min(len(jobs), gram.most_at_once, settings.memory >> 22), 1)
    if at_once == 1:
        return settings, 1
    largest = max(job.size for job in jobs)
    if largest > SMALL:
        gram.float32  # noqa: B018  (Made here, once, and not by every thread.)
    brief = largest**2 * gram.seconds_per_entry < costs.MOSTLY_PYTHON
    return replace(settings, memory=settings.memory // at_once), 1 if brief else at_once


def solve_all(gram: Gram, jobs: Sequence[Job], settings: Settings, threads: int, report: Report) -> list[Solution]:
    """Solve the jobs side by side, the largest first."""
    if settings.screening and not worth_screening(gram, [job.size for job in jobs]):
        settings = replace(settings, screening=False)
    settings, at_once = shared_out(gram, jobs, settings)

    def run(number: int) -> Solution:
        job = jobs[number]
        dual = job.state()
        guess = None if job.guess is None else dual.spread(*job.guess, gram.size)
        return solve(gram, dual, settings, guess, partial(report, number), job.earlier)

    if at_once == 1:
        return [run(number) for number in range(len(jobs))]
    order = sorted(range(len(jobs)), key=lambda number: -jobs[number].size)
    solved: dict[int, Solution] = {}
    if len(jobs) > 4 * TRIALS and gram.on_demand(jobs[order[0]].size):
        # Only a trial shows how many rows SMO will ask for. It decides the threads alone, so results still repeat.
        seconds = []
        for number in order[:TRIALS]:
            began, solved[number] = perf_counter(), run(number)
            seconds.append(perf_counter() - began)
        order, at_once = order[TRIALS:], 1 if median(seconds) < costs.MOSTLY_PYTHON else at_once
    solved.update(zip(order, run_all(run, order, threads, at_once), strict=True))
    return [solved[number] for number in range(len(jobs))]
