"""Dask arrays, series and frames as a source of rows that is never collected."""

import re
import sys
from collections.abc import Callable, Mapping
from functools import reduce
from itertools import accumulate, pairwise
from math import isnan
from typing import Any

import dask
import numpy as np
import pandas as pd
from dask.diagnostics import ProgressBar
from dask.utils import key_split

from r2check._inputs.arrays import require_length, row_count, take_rows, vector
from r2check._inputs.sources import Part, Source, Summary, is_lazy

_MERGED_AT_ONCE = 8
_SECONDS_BEFORE_PROGRESS = 2
# The tasks of shuffles whose order changes from run to run.
_SHUFFLED = re.compile(r".*(diskshuffle|shuffle-partition|p2p|shuffle-barrier)", re.IGNORECASE)

# An argument's name, and then a label if it is one column of a dict.
Key = tuple[Any, ...]


class Partitioned(Source[Part]):
    def __init__(self, parts: list[Any], read: Callable[[int, Any], Part]) -> None:
        self._parts, self._read = parts, read

    @staticmethod
    def of(arguments: dict[str, Any]) -> "Partitioned[dict[str, Any]]":
        columns: dict[Key, Any] = {}
        for name, value in arguments.items():
            if isinstance(value, Mapping):
                columns |= {(name, label): column for label, column in value.items()}
            elif value is not None:
                columns[name,] = value
        pieces = _aligned_pieces(columns)
        # Only the names go to the workers with this function, and never the collections.
        absent, keys = dict.fromkeys(arguments), list(pieces)

        def named(_: int, part: Any) -> dict[str, Any]:
            found: dict[str, Any] = {}
            for (name, *label), value in zip(keys, part, strict=True):
                found[name] = found.get(name, {}) | {label[0]: value} if label else value
            return absent | found

        return Partitioned(list(zip(*pieces.values(), strict=True)), named)

    def map(self, change: Callable[[Part], Summary]) -> Source[Summary]:
        read = self._read
        return Partitioned(self._parts, lambda number, part: change(read(number, part)))

    def numbered(self) -> Source[tuple[int, Part]]:
        read = self._read
        return Partitioned(self._parts, lambda number, part: (number, read(number, part)))

    def reduce(
        self, summarise: Callable[[Part], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        read = self._read

        def summarise_partition(number: int, *part: Any) -> Summary:
            try:
                return summarise(read(number, part))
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


def _aligned_pieces(columns: dict[Key, Any]) -> dict[Key, list[Any]]:
    """Cut every argument at the same rows."""
    frames = {
        key: value
        for key, value in columns.items()
        if hasattr(value, "npartitions") and not hasattr(value, "chunks")
    }
    arrays = {key: value for key, value in columns.items() if is_lazy(value) and key not in frames}
    pieces = _frame_pieces(frames) | {key: _array_pieces(value) for key, value in arrays.items()}
    _require_one_order(pieces, columns)
    # Columns of one frame, the usual case, need no counting pass.
    uncounted = len(pieces) == len(columns) and not any(map(_known_lengths, arrays.values()))
    if uncounted and len(set(map(len, pieces.values()))) == 1:
        return {key: pieces[key] for key in columns}
    # Arrays can be cut anywhere, so a frame decides where.
    leader = next(iter(pieces))
    lengths = _lengths(columns[leader], pieces[leader])
    return {
        key: pieces[key] if key in frames or key == leader else _cut(value, key[0], lengths)
        for key, value in columns.items()
    }


def _frame_pieces(frames: dict[Key, Any]) -> dict[Key, list[Any]]:
    """Frames are joined into one expression. Optimised apart, each would be shuffled anew."""
    if not frames:
        return {}
    import dask.dataframe as dd

    first, *_ = frames.values()
    for (name, *_), frame in frames.items():
        if frame.npartitions != first.npartitions:
            raise ValueError(
                f"{name} is partitioned differently from the other Dask arguments. "
                "Take them from one frame, or repartition them alike."
            )
    options = {"meta": (None, object), "enforce_metadata": False, "align_dataframes": False}
    joined = dd.map_partitions(_side_by_side, *frames.values(), **options)
    parts = joined.optimize(fuse=False).to_delayed(optimize_graph=False)
    return {key: [part[k] for part in parts] for k, key in enumerate(frames)}


def _side_by_side(*parts: Any) -> tuple[Any, ...]:
    return parts


def _require_one_order(pieces: dict[Key, list[Any]], columns: dict[Key, Any]) -> None:
    """A shuffle gives its rows in a new order each time, so all must come from the same one."""
    shuffles = {
        key: frozenset(task for task in parts[0].dask if _SHUFFLED.match(key_split(task)))
        for key, parts in pieces.items()
    }
    shuffles |= {
        k: frozenset() for k, v in columns.items() if k not in pieces and not hasattr(v, "iloc")
    }
    if len(set(shuffles.values())) > 1:
        name = next(key[0] for key, tasks in shuffles.items() if tasks)
        raise ValueError(
            f"{name} comes from a Dask merge, sort or set_index, which leaves its rows in no fixed "
            "order, so they cannot be paired by position. Pass every argument as columns of that "
            "one frame, or .persist() the frame first."
        )


def _cut(value: Any, name: str, lengths: tuple[int, ...]) -> list[Any]:
    if not is_lazy(value):
        require_length(range(row_count(value)), name, sum(lengths))
        spans = pairwise(accumulate(lengths, initial=0))
        return [dask.delayed(take_rows(value, slice(*span)), traverse=False) for span in spans]
    sized = value if _known_lengths(value) else value.copy().compute_chunk_sizes()
    require_length(range(sum(sized.chunks[0])), name, sum(lengths))
    return _array_pieces(sized.rechunk({0: lengths}))


def _known_lengths(value: Any) -> bool:
    return hasattr(value, "chunks") and not any(map(isnan, value.chunks[0]))


def _lengths(value: Any, pieces: list[Any]) -> tuple[int, ...]:
    if _known_lengths(value):
        return tuple(value.chunks[0])
    return tuple(dask.compute(*map(dask.delayed(len), pieces)))


def _array_pieces(value: Any) -> list[Any]:
    # Fusing each argument's tasks alone would repeat the work that the arguments share.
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
