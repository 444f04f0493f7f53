"""The memory that kernel values may take."""

import gc
import sys
import tracemalloc

import numpy as np
import psutil
import pytest

from margrave import SVC
from margrave.runtime import memory
from tests.processes import output_of, start


def test_a_given_size_is_in_megabytes():
    assert memory.cache_bytes(2.5) == 2.5 * 2**20


CGROUPS = {
    "container": ("0::/", {"memory.max": 1_600_000}),
    "slurm": ("0::/slurm/job/step", {"slurm/memory.max": 3_200_000, "slurm/job/memory.max": 1_600_000,
                                     "slurm/job/step/memory.max": "max", "other/memory.max": 16}),
    "version 1": ("5:cpu:/a\n4:memory,hugetlb:/job/step\n0::/", {"memory/job/memory.limit_in_bytes": 1_600_000,
                                                                "memory/a/memory.limit_in_bytes": 16}),
    "mounted at its own group": ("4:memory:/docker/abc", {"memory/memory.limit_in_bytes": 1_600_000}),
    "none": ("0::/user", {"user/memory.max": "max"}),
}  # fmt: skip


@pytest.mark.parametrize("name", CGROUPS)
def test_the_default_is_a_share_of_the_tightest_control_group_or_else_the_machine(name, tmp_path, monkeypatch):
    membership, files = CGROUPS[name]
    for path, text in {"membership": membership, **files}.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_memory_limit", memory._memory_limit.__wrapped__)
    assert memory.cache_bytes(None) == (psutil.virtual_memory().total if name == "none" else 1_600_000) // 16


def test_swap_that_cannot_be_read_counts_as_none(monkeypatch):
    def swap_memory():
        raise RuntimeError("PdhAddEnglishCounterW failed. Performance counters may be disabled.")

    monkeypatch.setattr(psutil, "swap_memory", swap_memory)
    monkeypatch.setattr(memory, "_memory_limit", lambda: psutil.virtual_memory().total)
    assert 0 < memory.free_bytes() <= psutil.virtual_memory().total


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems do not enforce this cap.")
def test_a_capped_process_fits_in_the_room_that_it_has_or_is_refused_at_once():
    code = """
        import resource, sys, numpy as np, psutil, pytest
        from margrave import SVC
        from margrave.workflows.tables import columns
        X = np.random.default_rng(0).normal(size=(5000, 300)).astype(np.float32)
        y = np.arange(len(X)) % 2
        expected = SVC(n_jobs=1, cache_size=15).fit(X, y).certificate_.objective
        cap = psutil.Process().memory_info().vms + (60 << 20)
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        assert SVC(n_jobs=1).fit(X, y).certificate_.objective == pytest.approx(expected, rel=1e-5)
        assert (columns.numbers(np.array(["$1.50"] * columns.LONG, object)).values == 1.5).all()
        assert "polars" not in sys.modules
        with pytest.raises(MemoryError, match="needs at least"):
            SVC().fit(np.broadcast_to(X[0], (200_000, 300)), np.zeros(200_000))
    """
    output_of(start(code))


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
