from threadpoolctl import threadpool_info, threadpool_limits

from r2check._inputs.threads import serial_blas


def threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_overlapping_holders_leave_blas_as_it_was():
    with threadpool_limits(2, "blas"):
        before, first, second = threads(), serial_blas(), serial_blas()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert 1 in threads()
        second.__exit__(None, None, None)
        assert threads() == before
