"""The memory that kernel values may take."""

import gc
import tracemalloc

import numpy as np
import psutil
import pytest

from margrave import SVC
from margrave.runtime import memory


def test_a_given_size_is_in_megabytes():
    assert memory.cache_bytes(2.5) == 2.5 * 2**20


@pytest.mark.parametrize(("text", "limit"), [("1600000\n", 1_600_000), ("max\n", psutil.virtual_memory().total)])
def test_the_default_is_a_share_of_the_container_or_else_the_machine(text, limit, tmp_path, monkeypatch):
    (tmp_path / "limit").write_text(text)
    monkeypatch.setattr(memory, "_LIMIT_FILES", (tmp_path / "absent", tmp_path / "limit"))
    monkeypatch.setattr(memory, "_memory_limit", memory._memory_limit.__wrapped__)
    assert memory.cache_bytes(None) == limit // 16


def test_each_use_has_its_own_aligned_memory_and_keeps_it():
    scratch = memory.Scratch()
    first, other = scratch.matrix(0, (10, 10), np.float32), scratch.matrix(1, (10, 10), np.float64)
    assert first.ctypes.data % 64 == other.ctypes.data % 64 == 0
    assert not np.shares_memory(first, other)
    assert np.shares_memory(first, scratch.matrix(0, (5, 5), np.float64))


@pytest.mark.parametrize("classes", [2, 3])
def test_a_fit_frees_its_kernel_values_without_waiting_for_the_collector(classes):
    X = np.random.default_rng(0).normal(size=(3000, 200))
    y = np.arange(len(X)) % classes
    SVC().fit(X, y)
    gc.disable()
    tracemalloc.start()
    try:
        SVC().fit(X, y)
        left, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert left < peak / 20
