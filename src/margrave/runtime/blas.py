"""Holds BLAS to one thread while Margrave's own threads call it."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  (SciPy loads a BLAS of its own, which must be there to be found.)
from threadpoolctl import ThreadpoolController


class _Hold:
    """Counts the fits that overlap, so that the first sets the limit and the last lifts it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.limit: Any = None


_hold = _Hold()


def _release_after_fork() -> None:
    # The threads that held the limit do not exist in the child.
    global _hold
    if _hold.holders:
        _hold.limit.restore_original_limits()
    _hold = _Hold()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_release_after_fork)


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """BLAS's threads would fight ours for the cores, and its sums would depend on their number."""
    hold = _hold
    with hold.lock:
        if not hold.holders:
            hold.limit = _libraries().limit(limits=1)
        hold.holders += 1
    try:
        yield
    finally:
        with hold.lock:
            hold.holders -= 1
            if not hold.holders:
                hold.limit.restore_original_limits()
