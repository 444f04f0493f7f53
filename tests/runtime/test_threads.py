"""The shared pool of threads."""

import threading
import time

import joblib
import pytest

from margrave.runtime.threads import LONGEST_TASK, checkpoint, run_all, run_in_parts, thread_count
from tests.processes import PATIENCE, output_of, start

CORES = joblib.cpu_count()


@pytest.fixture(autouse=True)
def _no_limit_from_outside(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


def test_n_jobs_counts_as_in_joblib_but_defaults_to_every_core():
    assert [thread_count(n_jobs) for n_jobs in (None, -1, 3, -2, -999)] == [CORES, CORES, 3, max(CORES - 1, 1), 1]


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_joblib_s_workers_share_the_cores(backend):
    counts = joblib.Parallel(2, backend)(joblib.delayed(thread_count)(None) for _ in range(2))
    assert max(counts) <= max(CORES // 2, 1)


class Crowd:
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
    crowd = Crowd()
    results = run_all(lambda top: run_all(crowd, range(top), threads), range(6), threads)
    assert results == [[-item for item in range(top)] for top in range(6)]
    assert crowd.most <= threads


def test_at_once_limits_the_tasks_that_overlap():
    crowd = Crowd()
    run_all(crowd, range(9), 4, at_once=1)
    assert crowd.most == 1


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

    class Crowded:
        """A pool at the system's limit, where an older thread comes free and takes the task."""

        def submit(self, task, *arguments):
            threading.Thread(target=task, args=arguments).start()
            started.wait(PATIENCE)
            raise RuntimeError("can't start new thread")

    def task(number):
        started.set()
        time.sleep(0.2 if number == 0 else 0)
        return number

    monkeypatch.setattr("margrave.runtime.threads._pool", Crowded)
    assert run_all(task, range(2), 2) == [0, 1]
