"""Holds BLAS to one thread while Margrave's own threads call it, and reads the limit that the user has set."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from math import inf

import scipy.linalg  # noqa: F401  (SciPy loads a BLAS of its own, which must be there to be found.)
from threadpoolctl import LibController, ThreadpoolController

from margrave.runtime.forks import after_fork, hold_during_fork

# These limit BLAS alone. People set them to leave the cores to other threads, such as ours.
_BLAS_VARIABLES = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS", "GOTO_NUM_THREADS")

# Guards every call into threadpoolctl, whose own lock must not be held when the process forks.
_lock = threading.RLock()
hold_during_fork(_lock)


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


@cache
def _libraries(per_thread: bool) -> list[LibController]:
    """The BLAS libraries in which each thread has its own limit, or else those with one for the whole process."""
    blas = _controller().select(user_api="blas")
    own = blas.select(internal_api="mkl", threading_layer="openmp").lib_controllers  # Either is enough.
    return [library for library in blas.lib_controllers if (library in own) == per_thread]


class _Limit:
    """A limit shared by overlapping fits: the first sets it and the last lifts it. Ctrl-C may interrupt either."""

    def __init__(self, per_thread: bool) -> None:
        self.per_thread = per_thread
        self.holders: set[object] = set()
        self.original: list[int] | None = None

    def counts(self) -> list[int]:
        """The thread counts that the libraries have when no fit limits them."""
        return self.original or [library.num_threads for library in _libraries(self.per_thread)]

    def acquire(self, holder: object) -> None:
        self.holders.add(holder)
        if self.original is None:
            self.original = self.counts()
            self.apply([1] * len(self.original))

    def release(self, holder: object) -> None:
        """Safe to repeat, and to call for a holder that never acquired the limit."""
        self.holders.discard(holder)
        if not self.holders and self.original is not None:
            self.apply(self.original)
            self.original = None

    def apply(self, counts: list[int]) -> None:
        for library, count in zip(_libraries(self.per_thread), counts, strict=True):
            # threadpoolctl ignores every thread but the one that it has made OpenBLAS's controller.
            release = getattr(library, "clear_controlling_thread", lambda force: None)
            release(force=True)
            library.set_num_threads(count)
            release(force=True)


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.limit = _Limit(per_thread=True)
        # What `outside_limit` was before `limit` applied. Limiting a BLAS that runs on OpenMP limits OpenMP too.
        self.outside = inf


_process, _thread = _Limit(per_thread=False), _ThisThread()


def _lift_after_fork() -> None:
    # The threads that held the limit do not exist in the child.
    _process.holders.clear()
    _process.release(None)


after_fork(_lift_after_fork)


@cache
def _openmp() -> list[LibController]:
    return list(_controller().select(user_api="openmp").lib_controllers)


@cache
def _blas_shows_limits() -> bool:
    """False if BLAS has few threads for a reason of its own: a variable, or a build without them."""
    serial = _controller().select(threading_layer=["disabled", "sequential"])
    return not (serial.lib_controllers or any(map(os.environ.get, _BLAS_VARIABLES)))


def outside_limit() -> float:
    """The threads that `threadpoolctl.threadpool_limits` or `OMP_NUM_THREADS` allows this thread."""
    with _lock:
        if _thread.limit.original:
            return _thread.outside
        # BLAS counts too, since it may be the only library that was loaded when the limit was set.
        blas = _process.counts() + _thread.limit.counts() if _blas_shows_limits() else []
        return min([inf, *blas, *(library.num_threads for library in _openmp())])


def _release(holder: object) -> None:
    with _lock:
        _thread.limit.release(holder)
        _process.release(holder)


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """BLAS's threads would compete with ours for the cores, and its sums would depend on their number."""
    holder = object()
    try:
        with _lock:
            if _libraries(True):
                _thread.outside = outside_limit()
            _process.acquire(holder)
            _thread.limit.acquire(holder)
        yield
    finally:
        try:
            _release(holder)
        except KeyboardInterrupt:
            _release(holder)
            raise
