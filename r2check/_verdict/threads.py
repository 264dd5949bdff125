"""Share a pass over rows in memory between a few cores."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from r2check._inputs.sources import Summary

_THREADS = min(os.cpu_count() or 1, 4)
# Bounds the results that wait to be merged.
_AT_ONCE = 8 * _THREADS
_controller = cache(ThreadpoolController)


def in_threads(work: Callable[[Any], Summary], items: Sequence[Any]) -> Iterator[Summary]:
    """`map`, in order. BLAS is held to one thread meanwhile, or its own would fight ours."""
    with _controller().limit(limits=1, user_api="blas"), ThreadPoolExecutor(_THREADS) as pool:
        for start in range(0, len(items), _AT_ONCE):
            yield from pool.map(work, items[start : start + _AT_ONCE])
