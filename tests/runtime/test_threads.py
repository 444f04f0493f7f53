"""The shared pool of threads."""

import multiprocessing
import sys
import threading
import time
from concurrent.futures import CancelledError, ProcessPoolExecutor
from itertools import count

import joblib
import pytest
import sklearn  # noqa: F401  (It loads OpenMP.)
from threadpoolctl import threadpool_limits

from margrave.runtime.threads import (
    LONGEST_TASK,
    cancel_when,
    checkpoint,
    run_all,
    run_in_parts,
    thread_count,
    wait_for,
)
from tests.processes import PATIENCE, output_of, start

CORES = joblib.cpu_count()


@pytest.fixture(autouse=True)
def _no_limit_from_outside(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with threadpool_limits(CORES):
        yield


def test_n_jobs_counts_as_in_joblib_but_defaults_to_every_core():
    assert [thread_count(n_jobs) for n_jobs in (None, -1, 3, -2, -999)] == [CORES, CORES, 3, max(CORES - 1, 1), 1]


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_joblib_s_workers_share_the_cores(backend):
    counts = joblib.Parallel(2, backend)(joblib.delayed(thread_count)(None) for _ in range(2))
    assert max(counts) <= max(CORES // 2, 1)


def test_threadpool_limits_apply_even_if_set_before_the_first_import():
    code = """
        import numpy, threadpoolctl
        with threadpoolctl.threadpool_limits(1):
            from margrave.runtime.threads import thread_count
            print(thread_count(None), thread_count(2))
        from margrave.runtime.blas import single_threaded_blas
        with single_threaded_blas():
            print(thread_count(None))
    """
    unset = dict.fromkeys(["OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "")
    inside, asked, after = map(int, output_of(start(code, **unset)).split())
    assert asked == 2
    assert min(CORES, 2) <= after
    assert inside == 1 or sys.platform == "darwin"  # threadpoolctl cannot see Apple's BLAS.


def test_a_limit_on_openmp_applies():
    with threadpool_limits(1, "openmp"):
        assert thread_count(None) == 1
    assert thread_count(None) == CORES


@pytest.mark.skipif(sys.platform != "linux", reason="Forking is safe only on Linux.")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_pool_s_workers_share_the_cores_and_a_lone_process_takes_all():
    context = multiprocessing.get_context("fork")
    for workers in 1, 2:
        with context.Pool(workers) as pool:
            assert pool.apply(thread_count, [None]) == max(CORES // workers, 1)
        with ProcessPoolExecutor(workers, context) as executor:
            assert executor.submit(thread_count, None).result() == max(CORES // workers, 1)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:  # It has a resource tracker too.
        assert executor.submit(thread_count, None).result() == CORES
    alone = context.Process(target=lambda: sys.exit(thread_count(None) != CORES))
    alone.start()
    alone.join(PATIENCE)
    assert alone.exitcode == 0


class Overlap:
    """A task that notes the most threads that were in it at once."""

    def __init__(self):
        self.inside, self.most = set(), 0

    def __call__(self, item):
        self.inside.add(threading.get_ident())
        time.sleep(0.002)
        self.most = max(self.most, len(self.inside))
        self.inside.remove(threading.get_ident())
        return -item


@pytest.mark.parametrize("threads", [1, 2])
def test_nested_calls_keep_their_order_and_share_the_threads(threads):
    overlap = Overlap()
    results = run_all(lambda top: run_all(overlap, range(top), threads), range(6), threads)
    assert results == [[-item for item in range(top)] for top in range(6)]
    assert overlap.most <= threads


def test_at_once_limits_the_tasks_that_overlap():
    overlap = Overlap()
    run_all(overlap, range(9), 4, at_once=1)
    assert overlap.most == 1


@pytest.mark.parametrize("failure", [KeyError, KeyboardInterrupt])
def test_a_failure_unwinds_the_other_thread_and_reaches_the_caller(failure):
    both, finished = threading.Barrier(2), []

    def task(item):
        both.wait(PATIENCE)
        if item == 0:
            raise failure
        for _ in range(10_000):
            checkpoint()
            time.sleep(0.001)
        finished.append(item)

    with pytest.raises(failure):
        run_all(task, range(2), 2)
    assert not finished
    assert run_all(abs, [-1, -2], 2) == [1, 2]


@pytest.mark.parametrize("threads", [1, 3])
def test_long_work_is_cut_into_short_aligned_parts(threads):
    parts = []
    run_in_parts(lambda start, stop: parts.append(range(start, stop)), 1001, 16, 20 * LONGEST_TASK, threads)
    assert sorted(place for part in parts for place in part) == list(range(1001))
    assert all(part.start % 16 == 0 and len(part) <= 1001 / 20 + 16 for part in parts)


def test_a_thread_that_outlives_the_main_one_finishes_its_work():
    code = """
        import threading
        from margrave.runtime.threads import run_all

        def late():
            threading.main_thread().join()
            print(run_all(abs, [-1, -2, -3], 2))

        threading.Thread(target=late).start()
    """
    assert output_of(start(code)) == "[1, 2, 3]"


def test_a_task_left_queued_by_a_thread_that_could_not_start_is_waited_for(monkeypatch):
    started = threading.Event()

    class FullPool:
        """A pool at the system's limit, where an older thread comes free and takes the task."""

        def submit(self, job):
            threading.Thread(target=job.run).start()
            started.wait(PATIENCE)
            raise RuntimeError("can't start new thread")

    def task(number):
        started.set()
        time.sleep(0.2 if number == 0 else 0)
        return number

    monkeypatch.setattr("margrave.runtime.threads._pool", FullPool)
    assert run_all(task, range(2), 2) == [0, 1]


def interrupted_at(moment):
    """Share out some work, with Ctrl-C at the call or return of this number. Returns whether it came to that."""
    events = count()

    def interrupt(frame, event, _):
        if event in ("call", "c_return") and next(events) == moment:
            raise KeyboardInterrupt

    try:
        sys.setprofile(interrupt)
        run_all(time.sleep, [0.001] * 4, 2)
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    return False


def test_ctrl_c_at_any_point_leaves_the_pool_working():
    both, moment = threading.Barrier(2), 0
    run_all(lambda _: both.wait(PATIENCE), range(2), 2)
    while interrupted_at(moment):
        assert sorted(run_all(lambda _: both.wait(PATIENCE), range(2), 2)) == [0, 1]
        moment += 1
    assert moment > 20


def test_a_wait_for_a_lock_ends_when_the_work_is_cancelled():
    lock = threading.Lock()
    wait_for(lock)
    with cancel_when(lambda: True), pytest.raises(CancelledError):
        wait_for(lock)
