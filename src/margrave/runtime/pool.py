"""The threads that every fit and prediction in the process shares.

Ctrl-C can raise in the main thread between any two calls. `concurrent.futures` and `threading.Condition` take their
locks in Python code, so an interrupt can leave one held for ever. This pool uses only primitives written in C.
"""

from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from threading import RLock, Thread

# Windows delivers Ctrl-C only between waits for a lock, so no single wait lasts longer than this many seconds.
POLL_SECONDS = 0.05


class Job:
    """Work that a thread of the pool may take up. `on_end` is called when it has finished or been withdrawn."""

    def __init__(self, work: Callable[[], None], on_end: Callable[[], None]) -> None:
        self._work: Callable[[], None] | None = partial(copy_context().run, work)
        self._on_end = on_end
        self._lock = RLock()

    def run(self) -> None:
        if self._lock.acquire(blocking=False):
            try:
                if self._work is not None:
                    self._work()
            finally:
                self._end()
                self._lock.release()

    def join(self) -> None:
        """Withdraw the work if no thread has begun it, or else wait for its end. Safe to repeat after an interrupt."""
        while not self._lock.acquire(timeout=POLL_SECONDS):
            pass
        self._end()

    def _end(self) -> None:
        if self._work is not None:
            self._work = None
            self._on_end()


class Pool:
    """Up to `size` daemon threads, started as they are needed."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._started = 0
        self._queue: SimpleQueue[Job] = SimpleQueue()

    def submit(self, job: Job) -> None:
        """Offer a job to the threads. Raises `RuntimeError` if a new one cannot start, but the offer stands."""
        self._queue.put(job)
        if self._started < self._size:
            Thread(target=self._serve, name=f"margrave_{self._started}", daemon=True).start()
            self._started += 1

    def _serve(self) -> None:
        while True:
            self._queue.get().run()
