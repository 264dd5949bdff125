"""What a search looks along, and the blocks of rows that its passes work on.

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
from r2check._verdict.axes import Axis, Labels, Numbers, axes_of
from r2check._verdict.survey import Survey

# Cells an axis, by the most rows that they serve.
_CELLS = (1000, 64), (50_000, 256), (math.inf, 512)
# Blocks stay in cache, but never get so short that Python's overhead shows.
_BLOCK_VALUES, _BLOCK_ROWS = 200_000, (2048, 16_384)
# Groups are folded into this many clusters. A union of independent groups is still independent.
CLUSTERS = 4096
# For products, standard scores are cut off here, so that one far row cannot be the whole of one.
# On few rows a lower cut spreads the shape over more of them, which the robust test needs.
_CUT, _CUT_IF_FEW, _FEW_ROWS = 3.0, 1.5, 500
# Below this many values, one call for all the axes beats a call for each.
_FEW_VALUES = 20_000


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
        each = [axes_of(profiles[j], j, self.cells) for j in range(first, len(profiles))]
        self.axes: list[Axis] = [axis for axes in each for axis in axes]
        self.numeric = [j for j, axis in enumerate(self.axes) if isinstance(axis, Numbers)]
        # Two levels can be multiplied like numbers; more cannot.
        self.scored = [
            j for j, axis in enumerate(self.axes) if isinstance(axis, Numbers) or axis.size == 2
        ]
        timed = [j for j in self.numeric if self.axes[j].column == len(profiles) - 1]
        self.time = timed[0] if timed and found.has_time else None
        self.shares = self._shares_of_alpha()
        self.cluster_of = None
        if found.groups is not None:
            self.cluster_of = {label: k % CLUSTERS for k, label in enumerate(sorted(found.groups))}
        self.dependent = self.cluster_of is not None or self.time is not None
        self._block_rows = min(
            max(_BLOCK_VALUES // (len(self.axes) + 1), _BLOCK_ROWS[0]), _BLOCK_ROWS[1]
        )
        self._only: Frame | None = None
        if isinstance(rows, InMemory) and self.n <= self._block_rows:
            self._only = self.whole(rows.part)

    def _shares_of_alpha(self) -> Array:
        """Most faults show along the prediction, so it keeps a third however many features come."""
        count = len(self.axes)
        if count <= 3 or self.axes[0].column:
            return np.full(count, 1 / max(count, 1))
        return np.array([1 / 3] + [2 / 3 / (count - 1)] * (count - 1))

    def number(self, j: int) -> Numbers:
        axis = self.axes[j]
        if not isinstance(axis, Numbers):
            raise TypeError(f"{axis.name} has no order")
        return axis

    def leading(self, among: list[int], most: int) -> list[int]:
        """The axes that the prediction follows most closely, in their own order."""
        if len(among) <= most:
            return among
        profiles = self.survey.profiles
        ranked = sorted(among, key=lambda j: -round(profiles[self.axes[j].column].importance, 9))
        return sorted(ranked[:most])

    def total(self, sums: Callable[["Frame"], Any], merge: Callable[[Any, Any], Any] = add) -> Any:
        """One pass over the rows."""
        if self._only:
            return sums(self._only)

        def merge_present(a: Any, b: Any) -> Any:
            return b if a is None else a if b is None else merge(a, b)

        rows = self.rows
        # Dask brings its own parallelism.
        spread = in_threads if isinstance(rows, InMemory) else map

        def over_blocks(table: Table) -> Any:
            partition, size = _Partition(self, table), self._block_rows
            blocks = [slice(start, start + size) for start in range(0, len(table), size)]
            each = spread(lambda block: sums(Frame(self, partition, block)), blocks)
            return reduce(merge_present, each, None)

        return rows.reduce(over_blocks, merge_present)

    def over(self, rows: Source[Table]) -> "Layout":
        """The same axes and scaling, on some of the rows."""
        other = copy(self)
        other.rows, other._only = rows, None
        return other

    def whole(self, table: Table) -> "Frame":
        return Frame(self, _Partition(self, table), slice(None))

    def __getstate__(self) -> dict[str, Any]:
        """A worker that is sent the layout has no use for the graph of all the rows."""
        return self.__dict__ | {"rows": None}


class _Partition:
    def __init__(self, layout: Layout, table: Table) -> None:
        self.table, self.columns = table, table.columns()
        self.prepared = [axis.prepare(self.columns[axis.column]) for axis in layout.axes]
        self.clusters = None
        if layout.cluster_of is not None and table.groups:
            known = layout.cluster_of
            self.clusters = np.array([known.get(label, 0) for label in table.groups.labels or []])


class _Lazy(dict[int, Array]):
    def __init__(self, make: Callable[[int], Array]) -> None:
        self._make = make
        self._stacks: dict[tuple[int, ...], Array] = {}

    def __missing__(self, j: int) -> Array:
        self[j] = made = self._make(j)
        return made

    def stack(self, axes: list[int]) -> Array:
        if (key := tuple(axes)) not in self._stacks:
            self._stacks[key] = np.array([self[j] for j in axes])
        return self._stacks[key]


class Frame:
    """A block of rows. Each axis is read in each form only when first asked for."""

    def __init__(self, layout: Layout, partition: _Partition, part: slice) -> None:
        self.layout, self._partition, self._part = layout, partition, part
        pair, m = partition.table.pair, layout.survey.moments
        self.y, self.pred = np.asarray(pair.y[part], float), np.asarray(pair.pred[part], float)
        self.size = len(self.y)
        self.r: Array = (self.y - self.pred) / m.rmse
        self.w: Array | None = None
        if pair.weight is not None:
            self.w = np.asarray(pair.weight[part], float) / (m.weight / m.n * m.weight_unit)
        # The readers close over each other and not over the frame, so that no cycle keeps a
        # finished block alive.
        axes, number = layout.axes, layout.number

        def read(j: int) -> Array:
            raw = partition.columns[axes[j].column].values[part]
            return axes[j].values(raw, partition.prepared[j])

        def standard(j: int) -> Array:
            if isinstance(axes[j], Labels):
                return 2.0 * values[j] - 1
            return number(j).standard(values[j])

        def code(j: int) -> Array:
            return (
                values[j] if isinstance(axes[j], Labels) else number(j).codes(values[j], steps[j])
            )

        self.values = values = _Lazy(read)
        self.z = z = _Lazy(standard)
        cut = _CUT if layout.n > _FEW_ROWS else _CUT_IF_FEW
        self.cut = _Lazy(lambda j: np.minimum(np.maximum(z[j], -cut), cut))
        self.steps = steps = _Lazy(lambda j: number(j).steps(values[j]))
        self.code = codes = _Lazy(code)
        self.cell = _Lazy(lambda j: number(j).cell_of.take(codes[j]))
        self.grid = _Lazy(lambda j: axes[j].grid_of.take(codes[j]))

    def weighted(self, values: Array) -> Array:
        return values if self.w is None else values * self.w

    @cached_property
    def root_w(self) -> Array | float:
        return 1.0 if self.w is None else np.sqrt(self.w)

    @cached_property
    def clusters(self) -> Array | None:
        groups, clusters = self._partition.table.groups, self._partition.clusters
        return None if groups is None or clusters is None else clusters[groups.values[self._part]]


def cell_sums(codes: Array, size: int, *values: Array | None) -> Array:
    """For each vector of values (None counts rows) and each row of codes, the sum in each cell."""
    views = len(codes)
    if codes.size > _FEW_VALUES or views == 1:
        rows = (row.astype(np.intp, copy=False) for row in codes)
        return np.array(
            [[np.bincount(row, v, size) for v in values] for row in rows], float
        ).swapaxes(0, 1)
    flat = (codes + np.arange(0, views * size, size)[:, None]).ravel()
    tiled = [None if v is None else np.concatenate([v] * views) for v in values]
    return np.array([np.bincount(flat, v, views * size) for v in tiled], float).reshape(
        -1, views, size
    )
