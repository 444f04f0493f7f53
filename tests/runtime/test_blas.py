"""Holding BLAS to one thread."""

from threadpoolctl import threadpool_info, threadpool_limits

from margrave.runtime.blas import single_threaded_blas


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_the_limit_lasts_until_the_last_of_overlapping_holds_ends():
    with threadpool_limits(2, user_api="blas"):
        before, first, second = blas_threads(), single_threaded_blas(), single_threaded_blas()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() <= {1}
        second.__exit__(None, None, None)
        assert blas_threads() == before
