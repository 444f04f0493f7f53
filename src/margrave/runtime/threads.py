"""Spreading work over the shared threads, and stopping it on Ctrl-C, on a failure or at a deadline."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import cache, lru_cache, reduce
from math import inf
from operator import iadd
from time import perf_counter
from typing import Any, TypeVar

import joblib
import psutil
from joblib.parallel import get_active_backend

from margrave.runtime.blas import outside_limit
from margrave.runtime.forks import after_fork
from margrave.runtime.pool import POLL_SECONDS, Job, Pool

Item = TypeVar("Item")
Result = TypeVar("Result")

# A task of fewer seconds is not worth waking a thread for.
SHORTEST_TASK = 2.5e-4
# A task of more seconds would delay Ctrl-C.
LONGEST_TASK = 0.05
# The partial sums of `add_all`, each of which needs room for a total of its own.
PARTIAL_SUMS = 8


@cache
def _cores() -> int:
    """The cores that the process may use, given its affinity and its container's quota."""
    return int(joblib.cpu_count())


@cache
def _pool() -> Pool:
    return Pool(_cores())


after_fork(_pool.cache_clear)
after_fork(_cores.cache_clear)


class _Context(threading.local):
    # For each `run_all` or Dask task that this thread is working for, whether it has failed or been cancelled.
    cancelled: tuple[Callable[[], bool], ...] = ()
    # A semaphore: one item for each thread that the outermost of those calls may still put to work.
    permits: list[None] | None = None
    # When the work must end, by `perf_counter`.
    end: float = inf


_context = _Context()


def thread_count(n_jobs: int | None) -> int:
    """The threads that `n_jobs` asks for. Negative values count back from all cores, as in joblib.

    None is every core that no outer layer of parallelism has claimed.
    """
    if n_jobs is not None:
        return n_jobs if n_jobs > 0 else max(_cores() + 1 + n_jobs, 1)
    # joblib gives each worker process its share of the cores through this variable.
    if (named := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        share = int(named)
    elif get_active_backend()[0].nesting_level:
        return 1
    else:
        share = _cores() // _pool_workers(int(perf_counter())) if _in_process_pool() else _cores()
    return max(int(min(_cores(), share, outside_limit())), 1)


def _in_process_pool() -> bool:
    """Whether this is a worker of a `multiprocessing.Pool` or a `ProcessPoolExecutor`, rather than a lone process."""
    target = getattr(multiprocessing.current_process(), "_target", None)
    return getattr(target, "__module__", None) in ("multiprocessing.pool", "concurrent.futures.process")


@lru_cache(1)
def _pool_workers(second: int) -> int:
    """The workers beside this one, itself included. A pool may grow, so they are counted anew in each `second`.

    However they were started, they have one parent, and their command lines end alike.
    """
    try:
        ending, siblings = psutil.Process().cmdline()[-1:], psutil.Process(os.getppid()).children()
        return max(sum(sibling.cmdline()[-1:] == ending for sibling in siblings), 1)
    except psutil.Error:  # One has just ended, or may not be looked at.
        return _cores()


after_fork(_pool_workers.cache_clear)


class OutOfTime(BaseException):
    """Unwinds work that has passed its `deadline`. It is no `Exception`, as it is no failure of a fit."""


@contextmanager
def deadline(end: float) -> Iterator[None]:
    """From the time `end` by `perf_counter`, checkpoints raise `OutOfTime`, on any thread that shares this work."""
    outer = _context.end
    try:
        _context.end = min(outer, end)
        yield
    finally:
        _context.end = outer


@contextmanager
def cancel_when(cancelled: Callable[[], bool]) -> Iterator[None]:
    """Once `cancelled()` is true, checkpoints raise `CancelledError`, on any thread that shares this work."""
    outer = _context.cancelled
    try:
        _context.cancelled = (*outer, cancelled)
        yield
    finally:
        _context.cancelled = outer


def checkpoint() -> None:
    """Unwind this thread if the work that it shares has failed elsewhere, met Ctrl-C, or run out of time."""
    if perf_counter() > _context.end:
        raise OutOfTime
    for cancelled in _context.cancelled:
        if cancelled():
            raise CancelledError


def wait_for(lock: Any) -> None:
    """Acquire a lock that another task may hold for long. The wait passes checkpoints, and hears Ctrl-C on Windows."""
    while not lock.acquire(timeout=POLL_SECONDS):
        checkpoint()


def free_threads(threads: int) -> int:
    """How many of `threads` a call of `run_all` could use at this moment."""
    return threads if _context.permits is None else min(threads, len(_context.permits) + 1)


def run_in_parts(task: Callable[[int, int], None], length: int, multiple: int, seconds: float, threads: int) -> None:
    """Call `task(start, stop)` on parts of `range(length)`, given about how long the whole takes one thread."""
    threads = free_threads(threads)
    parts = int(max(min(seconds / SHORTEST_TASK, 3 * threads - 2), seconds / LONGEST_TASK))
    if parts < 2:
        task(0, length)
        return
    step = -(-length // (parts * multiple)) * multiple
    run_all(lambda start: task(start, min(start + step, length)), range(0, length, step), threads)


def add_all(task: Callable[[Item], Sequence[Any]], items: Sequence[Item], threads: int) -> list[Any]:
    """The totals of the arrays that `task` gives for some items. Few are alive at once, and their order is fixed."""

    def total(parts: Iterable[Sequence[Any]]) -> list[Any]:
        return list(reduce(lambda sums, more: list(map(iadd, sums, more)), parts))

    shares = [items[first::PARTIAL_SUMS] for first in range(min(PARTIAL_SUMS, len(items)))]
    return total(run_all(lambda share: total(map(task, share)), shares, threads))


def run_all(
    task: Callable[[Item], Result], items: Sequence[Item], threads: int, at_once: int | None = None
) -> list[Result]:
    """`[task(item) for item in items]` on up to `threads` threads, the caller's among them.

    Calls may nest: inner ones use the threads that the outermost leaves idle. Long tasks call `checkpoint`.
    No more than `at_once` of the tasks overlap.
    """
    results: list[Any] = [None] * len(items)
    queue = iter(range(len(items)))
    failures: list[BaseException] = []
    failed, end = [False], _context.end
    flags, outermost = (*_context.cancelled, lambda: failed[0]), _context.permits is None
    permits = [None] * (threads - 1) if _context.permits is None else _context.permits

    def work() -> None:
        outer = _context.cancelled, _context.permits, _context.end
        try:
            _context.cancelled, _context.permits, _context.end = flags, permits, end
            for position in queue:
                checkpoint()
                results[position] = task(items[position])
        except BaseException as failure:
            failures.append(failure)
            failed[0] = True
        finally:
            _context.cancelled, _context.permits, _context.end = outer

    jobs: list[Job] = []
    try:
        with suppress(IndexError, RuntimeError):  # No permit is left; or no thread can start, as when Python exits.
            for _ in range(min(threads, len(items), at_once or threads) - 1):
                permits.pop()
                jobs.append(Job(work, lambda: permits.append(None)))
                _pool().submit(jobs[-1])
        work()
        if outermost:
            permits.append(None)  # While the caller waits, the last tasks may use its core.
        for job in jobs:
            job.join()
    except BaseException:  # Ctrl-C came outside a task. The other threads stop at their next checkpoints.
        failed[0] = True
        for job in jobs:
            job.join()
        raise
    if failures:
        raise failures[0]
    return results
