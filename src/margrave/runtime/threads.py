"""One pool of threads, shared by every fit and prediction in the process."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from functools import cache
from typing import Any, TypeVar

import joblib
from joblib.parallel import get_active_backend

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def _cores() -> int:
    """The cores that the process may use, given its affinity and its container's quota."""
    return int(joblib.cpu_count())


@cache
def _pool() -> ThreadPoolExecutor:
    # The calling thread always works too, so one fit fills the machine and many cannot flood it.
    return ThreadPoolExecutor(max(_cores() - 1, 1), thread_name_prefix="margrave")


def _forget_after_fork() -> None:
    _pool.cache_clear()
    _cores.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_after_fork)


class _Context(threading.local):
    # One flag for each `run_all` that this thread is working for, raised when that call has failed.
    abandoned: tuple[list[bool], ...] = ()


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


def checkpoint() -> None:
    """Unwind this thread if the work that it shares has failed elsewhere, or met Ctrl-C."""
    for flag in _context.abandoned:
        if flag[0]:
            raise CancelledError


def run_all(task: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """`[task(item) for item in items]` on up to `threads` threads, the caller's among them.

    Calls may nest: a task that finds the pool busy does its own work. Long tasks call `checkpoint`.
    """
    helpers = min(threads, len(items)) - 1
    results: list[Any] = [None] * len(items)
    queue = iter(range(len(items)))
    failures: list[BaseException] = []
    failed = [False]
    flags = (*_context.abandoned, failed)

    def work() -> None:
        outer, _context.abandoned = _context.abandoned, flags
        try:
            for position in queue:
                checkpoint()
                results[position] = task(items[position])
        except BaseException as failure:
            failures.append(failure)
            failed[0] = True
        finally:
            _context.abandoned = outer

    try:
        futures = [_pool().submit(work) for _ in range(helpers)]
        work()
        if started := [future for future in futures if not future.cancel()]:
            wait(started)
    finally:
        failed[0] = True
    if failures:
        raise failures[0]
    return results
