"""Rows that can be reduced to a summary, whether they are in memory or in Dask partitions."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np

Part = TypeVar("Part")
Part_co = TypeVar("Part_co", covariant=True)
Summary = TypeVar("Summary")


class Source(Generic[Part_co]):
    __slots__ = ()

    def reduce(
        self, summarise: Callable[[Part_co], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        """Make one pass: summarise each partition, and merge the summaries in row order."""
        raise NotImplementedError

    def map(self, change: Callable[[Part_co], Summary]) -> "Source[Summary]":
        """The same rows, with each partition changed."""
        raise NotImplementedError


class InMemory(Source[Part]):
    __slots__ = ("part",)

    def __init__(self, part: Part) -> None:
        self.part = part

    def reduce(
        self, summarise: Callable[[Part], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        return summarise(self.part)

    def map(self, change: Callable[[Part], Summary]) -> Source[Summary]:
        return InMemory(change(self.part))


def is_lazy(value: Any) -> bool:
    return (
        value is not None and type(value) is not np.ndarray and hasattr(type(value), "to_delayed")
    )


def source(read: Callable[[dict[str, Any]], Part], arguments: dict[str, Any]) -> Source[Part]:
    """The rows of the named arguments, as `read` converts them."""
    for value in arguments.values():
        if is_lazy(value):
            from r2check._inputs.partitions import Partitioned

            return Partitioned.of(arguments).map(read)
    return InMemory(read(arguments))


def add(left: Any, right: Any) -> Any:
    """Merge two summaries that are plain sums, or nested lists of them."""
    if isinstance(left, list | tuple):
        return [add(a, b) for a, b in zip(left, right, strict=True)]
    return left + right
