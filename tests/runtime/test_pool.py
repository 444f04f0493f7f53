"""Which of the pool's threads takes a job."""

from threading import Barrier, Semaphore, current_thread

from margrave.runtime.pool import Job, Pool


def threads_that_take(pool, count):
    """The threads of this many jobs, which must all run at once."""
    barrier, ended, threads = Barrier(count, timeout=60), Semaphore(0), set()

    def work():
        threads.add(current_thread())
        barrier.wait()

    for _ in range(count):
        pool.submit(Job(work, ended.release))
    assert all(ended.acquire(timeout=60) for _ in range(count))
    return threads


def test_jobs_that_follow_one_another_stay_on_one_thread():
    pool = Pool(3)
    assert len(threads_that_take(pool, 3)) == 3
    assert len(set().union(*(threads_that_take(pool, 1) for _ in range(10)))) == 1
