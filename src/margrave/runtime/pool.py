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

    @property
    def ended(self) -> bool:
        return self._work is None

    def _end(self) -> None:
        if self._work is not None:
            self._work = None
            self._on_end()


class _Worker:
    """A daemon thread, and the last job that it was offered."""

    def __init__(self, job: Job, number: int) -> None:
        self._queue: SimpleQueue[Job] = SimpleQueue()
        self.offer(job)
        Thread(target=self._serve, name=f"margrave_{number}", daemon=True).start()

    def offer(self, job: Job) -> None:
        self.job = job
        self._queue.put(job)

    def _serve(self) -> None:
        while True:
            self._queue.get().run()


class Pool:
    """Up to `size` threads, started as they are needed.

    A job goes to the first that is idle. Were the threads to take turns, the system would often wake one on the
    caller's own core, where a short job gains nothing.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._workers: list[_Worker] = []

    def submit(self, job: Job) -> None:
        """Offer a job to a thread. Raises `RuntimeError` if a new one is needed and cannot start."""
        for worker in self._workers:
            if worker.job.ended:
                return worker.offer(job)
        if len(self._workers) < self._size:
            return self._workers.append(_Worker(job, len(self._workers)))
        return self._workers[-1].offer(job)
