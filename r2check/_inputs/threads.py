"""Share a pass over rows in memory between a few cores."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache, reduce
from threading import current_thread, main_thread
from typing import Any

from threadpoolctl import ThreadpoolController

from r2check._inputs.sources import Part, Source, Summary

_THREADS = min(os.cpu_count() or 1, 4)
# Bounds the results that wait to be merged.
_AT_ONCE = 8 * _THREADS
# Fixed, so that the last digits of a result do not depend on the number of cores.
SLICE_ROWS = 2**19
_ROWS_THAT_WAKE_BLAS = 3000
_controller = cache(ThreadpoolController)


def serial_blas(rows: float = math.inf) -> AbstractContextManager[object]:
    """On blocks that fit in cache, BLAS's own threads only spin and take the cores from ours.

    The limit is the whole process's. Only the main thread sets it, so it is always lifted in order.
    """
    if rows < _ROWS_THAT_WAKE_BLAS or current_thread() is not main_thread():
        return nullcontext()
    limit: AbstractContextManager[object] = _controller().limit(limits=1, user_api="blas")
    return limit


def in_threads(work: Callable[[Any], Summary], items: Sequence[Any]) -> Iterator[Summary]:
    """`map`, in order."""
    with serial_blas(), ThreadPoolExecutor(_THREADS) as pool:
        for start in range(0, len(items), _AT_ONCE):
            yield from pool.map(work, items[start : start + _AT_ONCE])


class Sliced(Source[Part]):
    """Many rows in memory, summarised a slice at a time on several threads."""

    def __init__(self, take: Callable[[slice], Part], rows: int) -> None:
        self._take, self._rows = take, rows

    def map(self, change: Callable[[Part], Summary]) -> Source[Summary]:
        return Sliced(lambda rows: change(self._take(rows)), self._rows)

    def numbered(self) -> Source[tuple[int, Part]]:
        return Sliced(lambda rows: ((rows.start or 0) // SLICE_ROWS, self._take(rows)), self._rows)

    def reduce(
        self, summarise: Callable[[Part], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        slices = [slice(start, start + SLICE_ROWS) for start in range(0, self._rows, SLICE_ROWS)]
        with suppress(ValueError):
            return reduce(merge, in_threads(lambda rows: summarise(self._take(rows)), slices))
        # A slice would miscount the bad rows, so let the whole name them.
        return summarise(self._take(slice(None)))
