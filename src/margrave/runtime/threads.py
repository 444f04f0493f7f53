"""One pool of threads, shared by every fit and prediction in the process."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import cache, reduce
from math import inf
from operator import iadd
from time import perf_counter
from typing import Any, TypeVar

import joblib
from joblib.parallel import get_active_backend

Item = TypeVar("Item")
Result = TypeVar("Result")

# In seconds: shorter tasks are not worth waking a thread for, and longer ones would delay Ctrl-C.
SHORTEST_TASK, LONGEST_TASK = 2.5e-4, 0.05
# A sum is split into this many, each of which needs room for a total of its own.
SHARES = 8


@cache
def _cores() -> int:
    """The cores that the process may use, given its affinity and its container's quota."""
    return int(joblib.cpu_count())


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_cores(), thread_name_prefix="margrave")


def _forget_after_fork() -> None:
    _pool.cache_clear()
    _cores.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_after_fork)


class _Context(threading.local):
    # For each `run_all` or Dask task that this thread is working for, whether it has failed or been called off.
    abandoned: tuple[Callable[[], bool], ...] = ()
    # One item for each thread that the outermost of those calls may still put to work.
    seats: list[None] | None = None
    # When the work must end, by `perf_counter`.
    end: float = inf


_context = _Context()


def thread_count(n_jobs: int | None) -> int:
    """The threads that `n_jobs` asks for. Negative values count back from all cores, as in joblib."""
    if n_jobs is not None:
        return n_jobs if n_jobs > 0 else max(_cores() + 1 + n_jobs, 1)
    # joblib gives each worker process its share of the cores through this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    if share.isdecimal():
        return max(min(int(share), _cores()), 1)
    inside_joblib = get_active_backend()[0].nesting_level
    return 1 if inside_joblib else _cores()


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
def unless(abandoned: Callable[[], bool]) -> Iterator[None]:
    """Once `abandoned()` is true, checkpoints raise `CancelledError`, on any thread that shares this work."""
    outer = _context.abandoned
    try:
        _context.abandoned = (*outer, abandoned)
        yield
    finally:
        _context.abandoned = outer


def checkpoint() -> None:
    """Unwind this thread if the work that it shares has failed elsewhere, met Ctrl-C, or run out of time."""
    if perf_counter() > _context.end:
        raise OutOfTime
    for abandoned in _context.abandoned:
        if abandoned():
            raise CancelledError


def free_threads(threads: int) -> int:
    """How many of `threads` a call of `run_all` could use at this moment."""
    return threads if _context.seats is None else min(threads, len(_context.seats) + 1)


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

    shares = [items[first::SHARES] for first in range(min(SHARES, len(items)))]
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
    flags, outermost = (*_context.abandoned, lambda: failed[0]), _context.seats is None
    seats = [None] * (threads - 1) if _context.seats is None else _context.seats

    def work() -> None:
        outer = _context.abandoned, _context.seats, _context.end
        try:
            _context.abandoned, _context.seats, _context.end = flags, seats, end
            for position in queue:
                checkpoint()
                results[position] = task(items[position])
        except BaseException as failure:
            failures.append(failure)
            failed[0] = True
        finally:
            _context.abandoned, _context.seats, _context.end = outer

    def assist(future: Future[None]) -> None:
        if future.set_running_or_notify_cancel():
            work()
            future.set_result(None)

    # Not the pool's own futures: a `submit` that cannot start a thread returns none, yet leaves its task queued.
    futures: list[Future[None]] = []
    try:
        with suppress(IndexError, RuntimeError):  # No seat is left; or no thread can start, as when Python exits.
            for _ in range(min(threads, len(items), at_once or threads) - 1):
                seats.pop()
                futures.append(Future())
                futures[-1].add_done_callback(lambda _: seats.append(None))
                _pool().submit(copy_context().run, assist, futures[-1])
        work()
        if outermost:
            seats.append(None)  # While the caller waits, the last tasks may use its core.
        for future in futures:
            if not future.cancel():
                future.result()
    finally:
        failed[0] = True
    if failures:
        raise failures[0]
    return results
