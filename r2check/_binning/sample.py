"""Bring rows into memory: all of them, or of very many, a sample that keeps every large error.

Each sampled row carries its chance of inclusion, so that sums weighted by the inverse estimate
those of all the rows without bias (Horvitz and Thompson, 1952).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate

import numpy as np

from r2check._inputs.arrays import Array
from r2check._inputs.columns import Column, SparseValues
from r2check._inputs.sources import Source
from r2check._inputs.tables import Table

MOST_ROWS, _LEAST_ROWS, _MOST_VALUES = 100_000, 25_000, 10_000_000
# Of a sparse matrix with more columns than this, only the fullest are looked at.
MOST_SPARSE_COLUMNS = 2000
# This part of the sample is spread evenly, and the rest goes by size.
_EVEN = 0.5
# Stepping by the golden ratio cannot fall into step with a pattern in the rows.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)

Sizes = Callable[[Table], Array]


@dataclass(frozen=True)
class Census:
    """`lengths` holds the caller's rows in each partition, and `rows` those of positive weight."""

    lengths: tuple[int, ...]
    rows: int
    columns: int
    total_size: float

    @staticmethod
    def of(sizes: Sizes, table: Table) -> "Census":
        return Census((table.length,), len(table), len(table.features), float(sizes(table).sum()))

    def merge(self, other: "Census") -> "Census":
        total = self.total_size + other.total_size
        return Census(self.lengths + other.lengths, self.rows + other.rows, self.columns, total)


def most_rows(columns: int) -> int:
    return max(min(MOST_ROWS, _MOST_VALUES // max(columns, 1)), _LEAST_ROWS)


def gathered(rows: Source[Table], census: Census, sizes: Sizes) -> Table:
    """The sample depends on the rows' order, but not on how they are partitioned."""
    if census.rows > most_rows(census.columns):
        rows = rows.numbered().map(partial(_sampled, census, sizes))
    table = rows.reduce(lambda table: table, Table.followed_by)
    return replace(table, features=_fullest(table.features))


def _sampled(census: Census, sizes: Sizes, numbered: tuple[int, Table]) -> Table:
    number, table = numbered
    start = list(accumulate(census.lengths, initial=0))[number]
    share = _EVEN / census.rows + sizes(table) * ((1 - _EVEN) / (census.total_size or 1.0))
    inclusion = most_rows(census.columns) * share
    draws = ((table.positions + start).astype(np.uint64) * _GOLDEN >> np.uint64(11)) * 2.0**-53
    kept = np.flatnonzero(draws < inclusion)
    return replace(table.take(kept), inclusion=np.minimum(inclusion[kept], 1))


def _fullest(features: list[Column]) -> list[Column]:
    filled = [len(c.values.data) for c in features if isinstance(c.values, SparseValues)]
    if len(filled) <= MOST_SPARSE_COLUMNS:
        return features
    kept = np.argsort(np.negative(filled), kind="stable")[:MOST_SPARSE_COLUMNS]
    return [features[j] for j in sorted(kept)]
