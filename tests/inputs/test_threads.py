from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from r2check import diagnose
from r2check._inputs.threads import serial_blas


def threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_concurrent_verdicts_leave_blas_as_it_was():
    X = np.random.default_rng(0).normal(size=(8000, 3))

    def verdict(_):
        return diagnose(X[:, 0] + X[:, 1], X[:, 0], X=X[:, 2])

    with threadpool_limits(2, "blas"), ThreadPoolExecutor(2) as pool:
        before, running = threads(), pool.map(verdict, range(8))
        assert verdict(0) and all(running) and threads() == before
        with serial_blas():
            assert 1 in threads()
