import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

from margrave.runtime.quiet import quietly
from margrave.runtime.threads import run_all
from tests.processes import PATIENCE


def test_only_the_named_categories_are_held_back_and_only_inside():
    with quietly(UserWarning):
        with quietly(RuntimeWarning):
            warnings.warn("outer", UserWarning, 1)
            warnings.warn("inner", RuntimeWarning, 1)
        with pytest.raises(RuntimeWarning):
            warnings.warn("inner", RuntimeWarning, 1)
    with pytest.raises(UserWarning):
        warnings.warn("outer", UserWarning, 1)


def test_tasks_on_the_pool_are_as_quiet_as_their_caller():
    together = threading.Barrier(2)

    def task(number):
        together.wait(PATIENCE)
        try:
            warnings.warn("from a task", UserWarning, 1)
        except UserWarning:
            return "heard"
        return "quiet"

    with quietly():
        assert run_all(task, range(2), 2) == ["quiet"] * 2
    assert run_all(task, range(2), 2) == ["heard"] * 2


def test_threads_that_overlap_silence_no_other_thread_and_nothing_afterwards():
    entered, leave = threading.Semaphore(0), [threading.Event(), threading.Event()]

    def work(number):
        with quietly():
            entered.release()
            leave[number].wait(PATIENCE)

    with ThreadPoolExecutor(2) as pool:
        futures = [(pool.submit(work, number), entered.acquire(timeout=PATIENCE))[0] for number in range(2)]
        for event, future in zip(leave, futures, strict=True):  # The first in is the first out.
            try:
                with pytest.raises(UserWarning):
                    warnings.warn("meanwhile", UserWarning, 1)
            finally:
                event.set()
            future.result()
    with pytest.raises(UserWarning):
        warnings.warn("afterwards", UserWarning, 1)
