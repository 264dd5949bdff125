"""Rows that can be reduced to a summary, whether they are in memory or in Dask partitions."""

from collections.abc import Callable
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

Part = TypeVar("Part")
Part_co = TypeVar("Part_co", covariant=True)
Summary = TypeVar("Summary")


class Source(Protocol[Part_co]):
    def reduce(
        self, summarise: Callable[[Part_co], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        """Make one pass: summarise each partition, and merge the summaries in row order."""

    def map(self, change: Callable[[Part_co], Part]) -> "Source[Part]":
        """The same rows, with each partition changed."""


class InMemory(Generic[Part]):
    __slots__ = ("part",)

    def __init__(self, part: Part) -> None:
        self.part = part

    def reduce(
        self, summarise: Callable[[Part], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        return summarise(self.part)

    def map(self, change: Callable[[Part], Summary]) -> "InMemory[Summary]":
        return InMemory(change(self.part))


def is_lazy(value: Any) -> bool:
    return hasattr(type(value), "to_delayed")


def source(read: Callable[[dict[str, Any]], Part], arguments: dict[str, Any]) -> Source[Part]:
    """The rows of the named arguments, as `read` converts them."""
    for value in arguments.values():
        if value is not None and type(value) is not np.ndarray and is_lazy(value):
            from r2check._inputs.partitions import Partitioned

            return Partitioned.of(arguments).map(read)
    return InMemory(read(arguments))


def add(left: Any, right: Any) -> Any:
    """Merge two summaries that are plain sums, or nested lists of them."""
    if isinstance(left, list | tuple):
        return [add(a, b) for a, b in zip(left, right, strict=True)]
    return left + right
