"""Rows that can be reduced to a summary, whether they are in memory or in Dask partitions."""

import sys
from collections.abc import Callable, Mapping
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

    def numbered(self) -> "Source[tuple[int, Part_co]]":
        """Each partition with its place among them."""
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

    def numbered(self) -> Source[tuple[int, Part]]:
        return InMemory((0, self.part))


def is_lazy(value: Any) -> bool:
    return (
        value is not None and type(value) is not np.ndarray and hasattr(type(value), "to_delayed")
    )


def flattened(arguments: dict[str, Any], with_coordinates: bool = False) -> dict[str, Any]:
    """The same arguments, with any xarray objects among them turned into rows."""
    xarray = sys.modules.get("xarray")
    if xarray and any(isinstance(value, xarray.DataArray) for value in _members(arguments)):
        from r2check._inputs.grids import as_rows

        return as_rows(arguments, with_coordinates)
    return arguments


def _members(arguments: dict[str, Any]) -> list[Any]:
    """Each argument, or its columns if it is a dict of them."""
    found: list[Any] = []
    for value in arguments.values():
        if value is not None and type(value) is not np.ndarray:
            found += value.values() if isinstance(value, Mapping) else [value]
    return found


def source(read: Callable[[dict[str, Any]], Part], arguments: dict[str, Any]) -> Source[Part]:
    """The rows of the named arguments, as `read` converts them."""
    for value in _members(arguments):
        if is_lazy(value):
            from r2check._inputs.partitions import Partitioned

            return Partitioned.of(arguments).map(read)
    return InMemory(read(arguments))


def add(left: Any, right: Any) -> Any:
    """Merge two summaries that are plain sums, or nested lists of them."""
    if isinstance(left, list | tuple):
        return [add(a, b) for a, b in zip(left, right, strict=True)]
    return left + right
