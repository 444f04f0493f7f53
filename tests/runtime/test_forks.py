"""Forking while another thread holds a lock that a fit needs."""

import multiprocessing
import sys
import threading
import time
from functools import cached_property

import numba
import numpy as np
import pytest

from margrave import LinearSVC
from margrave.compiled.jit import compiled
from margrave.compiled.support.internals import COMPILER_LOCKS
from margrave.matrices.design import base
from margrave.runtime import blas

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="Forking is safe only on Linux."),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]


def succeeds_in_child(task, busy):
    """Fork while another thread is inside `busy(pause)`, and run `task` in the child."""
    inside = threading.Event()
    thread = threading.Thread(target=busy, args=[lambda: (inside.set(), time.sleep(0.2))])
    thread.start()
    inside.wait()
    child = multiprocessing.get_context("fork").Process(target=task, daemon=True)
    child.start()
    child.join(60)
    child.kill()
    thread.join()
    return child.exitcode == 0


def holding(lock):
    def busy(pause):
        with lock:
            pause()

    return busy


def test_a_child_fits_though_another_thread_was_limiting_blas():
    X = np.random.default_rng(0).normal(size=(50, 3))
    LinearSVC().fit(X, X[:, 0] > 0)
    assert succeeds_in_child(lambda: LinearSVC().fit(X, X[:, 0] > 0), holding(blas._lock))


def test_a_child_computes_a_property_that_another_thread_was_computing(monkeypatch):
    class Lazy:
        def __init__(self, compute):
            self.compute = compute

        @cached_property
        def value(self):
            return self.compute()

    monkeypatch.setattr(base, "Lazy", Lazy, raising=False)
    assert succeeds_in_child(lambda: Lazy(int).value, lambda pause: Lazy(pause).value)


@pytest.mark.parametrize("lock", COMPILER_LOCKS, ids=["numba", "llvm"])
def test_a_child_compiles_though_another_thread_was_compiling(lock, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert succeeds_in_child(compiled(lambda: 0), holding(lock))
