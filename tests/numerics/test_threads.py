from contextlib import ExitStack

from threadpoolctl import threadpool_info, threadpool_limits

from cavity.numerics.threads import serial_blas


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_callers_that_overlap_leave_blas_as_they_found_it():
    with serial_blas:
        pass
    with threadpool_limits(2), ExitStack() as first, ExitStack() as second:
        first.enter_context(serial_blas)
        second.enter_context(serial_blas)
        with serial_blas.except_for(1e12):
            assert blas_threads() == {2}
        first.close()
        assert blas_threads() == {1}
        second.close()
        assert blas_threads() == {2}
