"""What a search looks along, and its passes over the rows.

Weights are scaled to mean 1, and residuals r = y − ŷ to Σwr² = n. A sum of squares divided by n
is then a share of the squared error.
"""

import math
from collections.abc import Callable
from copy import copy
from functools import cached_property, reduce
from typing import Any

import numpy as np

from r2check._inputs.arrays import Array
from r2check._inputs.sources import InMemory, Source, add
from r2check._inputs.tables import Table
from r2check._inputs.threads import in_threads
from r2check._verdict.axes import Axis, Numbers, axes_of
from r2check._verdict.frame import Frame, Partition, Rulers
from r2check._verdict.survey import ROWS_FOR_THREADS, Survey

# Cells an axis, by the most rows that they serve.
_CELLS = (1000, 64), (50_000, 256), (math.inf, 512)
# Blocks stay in cache, but never get so short that Python's overhead shows.
_BLOCK_VALUES, _BLOCK_ROWS = 200_000, (2048, 32_768)
# Codes are slow to find and small to keep, unless a table is both wide and long.
_MOST_AXES_KEPT, _MOST_CODES_KEPT = 64, 30_000_000
# Groups are folded into this many clusters. A union of independent groups is still independent.
CLUSTERS = 4096


class Layout:
    def __init__(self, rows: Source[Table], found: Survey) -> None:
        self.rows, self.survey, self.n = rows, found, found.moments.n
        self.cells = next(cells for most, cells in _CELLS if self.n <= most)
        profiles = found.profiles
        repeats_feature = len(profiles) == 2 + found.has_time and profiles[1].with_prediction
        first = int(
            bool(repeats_feature)
            and profiles[1].importance > 1 - 1e-12
            and not profiles[1].is_target
        )
        clock = len(profiles) - 1 if found.has_time else None
        each = [
            axes_of(profiles[j], j, self.cells, j == clock) for j in range(first, len(profiles))
        ]
        self.axes: list[Axis] = [axis for axes in each for axis in axes]
        self.rulers = Rulers(self.axes)
        self.numeric = [j for j, axis in enumerate(self.axes) if isinstance(axis, Numbers)]
        # Two levels can be multiplied like numbers; more cannot.
        self.scored = [
            j for j, axis in enumerate(self.axes) if isinstance(axis, Numbers) or axis.size == 2
        ]
        self.time = next((j for j in self.numeric if self.axes[j].column == clock), None)
        self._shares = self._shares_of_alpha()[:, None]
        self.cluster_of = None
        if found.groups is not None:
            self.cluster_of = {label: k % CLUSTERS for k, label in enumerate(sorted(found.groups))}
        self.dependent = self.cluster_of is not None or self.time is not None
        self._block_rows = min(
            max(_BLOCK_VALUES // (len(self.axes) + 1), _BLOCK_ROWS[0]), _BLOCK_ROWS[1]
        )
        # Rows in memory keep what one pass has worked out for the next.
        self._held = Partition(self, rows.part) if isinstance(rows, InMemory) else None
        self._only: Frame | None = None
        if self._held and self.n <= self._block_rows:
            self._only = Frame(self, self._held, slice(None))
        elif self._held and len(self.axes) <= max(_MOST_AXES_KEPT, _MOST_CODES_KEPT / self.n):
            self._held.codes = {}

    def _shares_of_alpha(self) -> Array:
        """Most faults show along the prediction, so it keeps a third however many features come."""
        count = len(self.axes)
        if count <= 3 or self.axes[0].column:
            return np.array([1 / max(count, 1)] * count)
        return np.array([1 / 3] + [2 / 3 / (count - 1)] * (count - 1))

    def shares_of(self, axes: list[int]) -> Array:
        """Each axis's part of a probe's alpha, as a column."""
        return self._shares if len(axes) == len(self.axes) else self._shares[axes]

    def number(self, j: int) -> Numbers:
        axis = self.axes[j]
        if not isinstance(axis, Numbers):
            raise TypeError(f"{axis.name} has no order")
        return axis

    def leading(self, among: list[int], most: int) -> list[int]:
        """The axes that the prediction follows most closely, in their own order."""
        if len(among) <= most:
            return among
        return sorted(sorted(among, key=self._remoteness.__getitem__)[:most])

    @cached_property
    def _remoteness(self) -> list[float]:
        return [-round(self.survey.profiles[axis.column].importance, 9) for axis in self.axes]

    def total(self, sums: Callable[[Frame], Any], merge: Callable[[Any, Any], Any] = add) -> Any:
        """One pass over the rows."""
        if self._only:
            return sums(self._only)

        def merge_present(a: Any, b: Any) -> Any:
            return b if a is None else a if b is None else merge(a, b)

        rows = self.rows
        # Dask brings its own parallelism.
        spread = in_threads if isinstance(rows, InMemory) and self.n >= ROWS_FOR_THREADS else map

        def over_blocks(table: Table) -> Any:
            partition = self._held or Partition(self, table)
            each = spread(lambda block: sums(Frame(self, partition, block)), self._blocks(table))
            return reduce(merge_present, each, None)

        return rows.reduce(over_blocks, merge_present)

    def over(self, rows: Source[Table]) -> "Layout":
        """The same axes and scaling, on some of the rows."""
        other = copy(self)
        other.rows, other._held, other._only = rows, None, None
        return other

    def for_each_row(self, table: Table, values: Callable[[Frame], Array]) -> Array:
        partition = Partition(self, table)
        each = [values(Frame(self, partition, block)) for block in self._blocks(table)]
        return np.concatenate([np.zeros(0), *each])

    def _blocks(self, table: Table) -> list[slice]:
        size = self._block_rows
        return [slice(start, start + size) for start in range(0, len(table), size)]

    def __getstate__(self) -> dict[str, Any]:
        """A worker that is sent the layout has no use for the graph of all the rows."""
        return self.__dict__ | {"rows": None}
