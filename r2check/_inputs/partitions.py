"""Dask arrays, series and frames as a source of rows that is never collected."""

import sys
from collections.abc import Callable
from functools import reduce
from itertools import accumulate, pairwise
from math import isnan
from typing import Any

import dask
import numpy as np
import pandas as pd
from dask.diagnostics import ProgressBar

from r2check._inputs.arrays import require_length, vector
from r2check._inputs.sources import Part, Source, Summary, is_lazy

_MERGED_AT_ONCE = 8
_SECONDS_BEFORE_PROGRESS = 2


class Partitioned(Source[Part]):
    def __init__(self, parts: list[Any], read: Callable[[Any], Part]) -> None:
        self._parts, self._read = parts, read

    @staticmethod
    def of(arguments: dict[str, Any]) -> "Partitioned[dict[str, Any]]":
        given = {name: value for name, value in arguments.items() if value is not None}
        pieces = _aligned_pieces(given)

        # Only the names go to the workers with this function, and never the collections.
        absent, names = dict.fromkeys(arguments), list(pieces)

        def named(part: Any) -> dict[str, Any]:
            return absent | dict(zip(names, part, strict=True))

        return Partitioned(list(zip(*pieces.values(), strict=True)), named)

    def map(self, change: Callable[[Part], Summary]) -> Source[Summary]:
        read = self._read
        return Partitioned(self._parts, lambda part: change(read(part)))

    def reduce(
        self, summarise: Callable[[Part], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        read = self._read

        def summarise_partition(number: int, *part: Any) -> Summary:
            try:
                return summarise(read(part))
            except ValueError as error:
                raise ValueError(f"In Dask partition {number}: {error}") from error

        def merge_summaries(*summaries: Summary) -> Summary:
            return reduce(merge, summaries)

        first, then = dask.delayed(summarise_partition), dask.delayed(merge_summaries)
        level = [first(number, *part) for number, part in enumerate(self._parts)]
        while len(level) > 1:
            starts = range(0, len(level), _MERGED_AT_ONCE)
            level = [then(*level[start : start + _MERGED_AT_ONCE]) for start in starts]
        result: Summary = _compute(level[0])
        return result


def _compute(task: Any) -> Any:
    if not sys.stderr.isatty():
        return task.compute()
    client = getattr(dask.base.get_scheduler(), "__self__", None)
    if client is None:
        with ProgressBar(minimum=_SECONDS_BEFORE_PROGRESS, out=sys.stderr):
            return task.compute()
    from distributed import progress

    future = client.compute(task)
    progress(future)
    return future.result()


def _aligned_pieces(arguments: dict[str, Any]) -> dict[str, list[Any]]:
    """Cut every argument at the same rows."""
    lazy = [value for value in arguments.values() if is_lazy(value)]
    if len(lazy) == len(arguments) and not any(map(_known_lengths, lazy)):
        counts = {_partition_count(value) for value in lazy}
        if len(counts) == 1:  # the usual case, columns of one frame, needs no counting pass
            return {name: _pieces(value) for name, value in arguments.items()}
    # Arrays can be cut anywhere, so a frame decides where.
    leader = next((value for value in lazy if not hasattr(value, "chunks")), lazy[0])
    lengths = _lengths(leader)
    return {
        name: _pieces(value) if value is leader else _cut(value, name, lengths)
        for name, value in arguments.items()
    }


def _cut(value: Any, name: str, lengths: tuple[int, ...]) -> list[Any]:
    if not is_lazy(value):
        require_length(value, name, sum(lengths))
        rows = getattr(value, "iloc", value)
        spans = pairwise(accumulate(lengths, initial=0))
        return [dask.delayed(rows[start:stop], traverse=False) for start, stop in spans]
    own = _lengths(value)
    require_length(range(sum(own)), name, sum(lengths))
    if own == lengths:
        return _pieces(value)
    if not hasattr(value, "chunks"):
        raise ValueError(
            f"{name} is partitioned differently from the other Dask arguments. "
            "Take them from one frame, or repartition them alike."
        )
    sized = value if _known_lengths(value) else value.copy().compute_chunk_sizes()
    return _pieces(sized.rechunk({0: lengths}))


def _known_lengths(value: Any) -> bool:
    return hasattr(value, "chunks") and not any(map(isnan, value.chunks[0]))


def _partition_count(value: Any) -> int:
    return len(value.chunks[0]) if hasattr(value, "chunks") else int(value.npartitions)


def _lengths(value: Any) -> tuple[int, ...]:
    if _known_lengths(value):
        return tuple(value.chunks[0])
    return tuple(dask.compute(*map(dask.delayed(len), _pieces(value))))


def _pieces(value: Any) -> list[Any]:
    # Fusing each argument's tasks alone would repeat the work that the arguments share.
    if not hasattr(value, "chunks"):
        return list(value.optimize(fuse=False).to_delayed(optimize_graph=False))
    if value.ndim > 1 and value.numblocks[1] > 1:
        value = value.rechunk({1: -1})
    return list(value.to_delayed(optimize_graph=False).ravel())


def by_partition(predict: Callable[[Any], Any], X: Any) -> Any:
    """One lazy prediction for each row of X."""

    def vector_for(part: Any) -> Any:
        values = vector(predict(part), "the model's prediction") if len(part) else np.empty(0)
        return pd.Series(values, part.index, float) if hasattr(part, "index") else values

    if hasattr(X, "chunks"):
        whole_rows = X.rechunk({1: -1}) if X.ndim > 1 else X
        return whole_rows.map_blocks(vector_for, drop_axis=range(1, X.ndim), meta=np.empty(0))
    return X.map_partitions(vector_for, meta=(None, float))
