"""A block of rows, with its axes read in the forms that probes need."""

from collections.abc import Callable
from functools import cached_property
from itertools import accumulate
from types import EllipsisType
from typing import TYPE_CHECKING

import numpy as np

from r2check._inputs.arrays import Array
from r2check._inputs.tables import Table
from r2check._verdict.axes import FURTHEST, Axis
from r2check._verdict.coding import steps_of

if TYPE_CHECKING:
    from r2check._verdict.layout import Layout

# For products, standard scores are cut off here, so that one far row cannot be the whole of one.
# On few rows a lower cut spreads the shape over more of them, which the robust test needs.
_CUT, _CUT_IF_FEW, _FEW_ROWS = 3.0, 1.5, 500
_NO_CODES = np.zeros(0, np.intp)

# One axis, or all of them.
Which = int | EllipsisType


class Rulers:
    """What converts the values of each axis, side by side, so that one call converts them all."""

    def __init__(self, axes: list[Axis]) -> None:
        lines = np.array([(a.centre, a.scale, a.steps_per_score, a.central_step) for a in axes])
        self.centre, self.scale, self.rate, self.start = lines.reshape(-1, 4).T[:, :, None]
        self.first_code = np.array([0, *accumulate(axis.size for axis in axes)])[:-1, None]
        self.cell_of = np.concatenate([_NO_CODES, *(axis.cell_of for axis in axes)])
        self.grid_of = np.concatenate([_NO_CODES, *(a.grid_of for a in axes)], dtype=np.int16)
        self.has_missing = any(axis.has_missing for axis in axes)
        self.has_far_rows = any(axis.reach > FURTHEST for axis in axes)

    def standard(self, values: Array, which: Which) -> Array:
        z: Array = values - self.centre[which]
        z /= self.scale[which]
        if self.has_missing:
            z[np.isnan(z)] = 0
        return z.clip(-FURTHEST, FURTHEST) if self.has_far_rows else z


class Partition:
    """A table, with its labels matched to those of the layout.

    If `codes` is a dict, each block leaves its codes there, under its first row.
    """

    def __init__(self, layout: "Layout", table: Table) -> None:
        self.table, self.columns = table, table.columns()
        self.prepared = [axis.prepare(self.columns[axis.column]) for axis in layout.axes]
        self.codes: dict[int, Array] | None = None
        self.clusters = None
        if layout.cluster_of is not None and table.groups:
            known = layout.cluster_of
            self.clusters = np.array([known.get(label, 0) for label in table.groups.labels or []])


class _Form(dict[Which, Array]):
    """`form[j]` is one axis, and `form[...]` all of them, a row each. Made when first asked for."""

    __slots__ = ("_count", "_make")

    def __init__(self, count: int, make: Callable[[Which], Array]) -> None:
        self._count, self._make = count, make

    def __missing__(self, which: Which) -> Array:
        self[which] = made = self[...][which] if ... in self else self._make(which)
        return made

    def stack(self, axes: list[int]) -> Array:
        """A row for each of these axes, which are in order."""
        if axes and len(axes) == self._count:
            return self[...]
        if not axes or (... not in self and 2 * len(axes) < self._count):
            return np.array([self[j] for j in axes])
        adjacent = axes[-1] - axes[0] < len(axes)
        return self[...][slice(axes[0], axes[-1] + 1) if adjacent else axes]


class Frame:
    def __init__(self, layout: "Layout", partition: Partition, part: slice) -> None:
        self.layout, self._partition, self._part = layout, partition, part
        pair, m = partition.table.pair, layout.survey.moments
        self.y, self.pred = np.asarray(pair.y[part], float), np.asarray(pair.pred[part], float)
        self.size = len(self.y)
        self.r: Array = (self.y - self.pred) / m.rmse
        self.w: Array | None = None
        if pair.weight is not None:
            self.w = np.asarray(pair.weight[part], float) / (m.weight / m.n * m.weight_unit)
        # The forms close over each other and not over the frame, so that no cycle keeps a
        # finished block alive.
        axes, rulers, count = layout.axes, layout.rulers, len(layout.axes)

        def stored(j: int) -> Array:
            raw = partition.columns[axes[j].column].values[part]
            return axes[j].values(raw, partition.prepared[j])

        def read(j: Which) -> Array:
            return np.array(list(map(stored, range(count))) if j is ... else stored(j), float)

        def code(j: Which) -> Array:
            kept = partition.codes
            if kept and part.start in kept:
                return kept[part.start][j].astype(np.intp)
            if j is not ...:
                return axes[j].codes(values[j], steps[j])
            each = zip(axes, values[j], steps[j], strict=True)
            found = np.array([axis.codes(*forms) for axis, *forms in each])
            if kept is not None:
                kept[part.start] = found.astype(np.min_scalar_type(max(a.size for a in axes)))
            return found

        cut = _CUT if layout.n > _FEW_ROWS else _CUT_IF_FEW
        self.values = values = _Form(count, read)
        self.z = z = _Form(count, lambda j: rulers.standard(values[j], j))
        self.cut = _Form(count, lambda j: z[j].clip(-cut, cut))
        self.steps = steps = _Form(count, lambda j: steps_of(z[j], rulers.rate[j], rulers.start[j]))
        self.code = codes = _Form(count, code)
        places = _Form(count, lambda j: codes[j] + rulers.first_code[j])
        self.cell = _Form(count, lambda j: rulers.cell_of.take(places[j]))
        self.grid = _Form(count, lambda j: rulers.grid_of.take(places[j]))

    def weighted(self, values: Array) -> Array:
        return values if self.w is None else values * self.w

    @cached_property
    def weights(self) -> Array:
        return np.ones(self.size) if self.w is None else self.w

    @cached_property
    def root_w(self) -> Array | float:
        return 1.0 if self.w is None else np.sqrt(self.w)

    @cached_property
    def clusters(self) -> Array | None:
        groups, clusters = self._partition.table.groups, self._partition.clusters
        return None if groups is None or clusters is None else clusters[groups.values[self._part]]
