"""An offset in one cell, or in every cell, of tables that the grids are too coarse for.

Those are a label of many levels against another axis, and, given the rows, fine lattices over
two or more features. With enough rows, a lattice over few features finds any fault in them.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from r2check._inputs.arrays import Array
from r2check._verdict.coding import GRID
from r2check._verdict.crossing import Crossing, side_of, whole_side
from r2check._verdict.frame import Frame
from r2check._verdict.layout import Layout
from r2check._verdict.probes.base import (
    Leads,
    Probe,
    Shape,
    best_cell_leads,
    between_cells,
    every_cell_leads,
    means_shape,
)
from r2check._verdict.probes.grids import SHORT

_MOST_CELLS, _ROWS_PER_LEVEL_CELL, _ROWS_PER_LATTICE_CELL = 8192, 3, 6
# How many labels are crossed, each with how many axes: more on tables short enough to afford it.
_BOUNDS, _BOUNDS_IF_SHORT = (4, 12), (8, 24)
# Every subset of this many features has a lattice. Of more, there is one over the leading ones.
_FEW_FEATURES, _LEAST_ROWS_FOR_LATTICE = 4, 1000
# An axis is named if the pattern needs it this much, beside the axis that it needs most.
_NEEDED, _MOST_NAMED = 0.25, 4


def many_levelled(layout: Layout) -> list[int]:
    most = min(layout.n // _ROWS_PER_LEVEL_CELL, _MOST_CELLS) // 2
    return [j for j, axis in enumerate(layout.axes) if axis.has_levels and GRID < axis.size <= most]


def bounds(layout: Layout) -> tuple[int, int]:
    return _BOUNDS_IF_SHORT if layout.n <= SHORT else _BOUNDS


def _level_tables(layout: Layout) -> Iterator[Crossing]:
    labels = layout.leading(many_levelled(layout), bounds(layout)[0])
    cells = min(layout.n // _ROWS_PER_LEVEL_CELL, _MOST_CELLS)
    for label in labels:
        room = cells // layout.axes[label].size
        for j in layout.leading(list(range(len(layout.axes))), bounds(layout)[1]):
            if j not in labels or j > label:
                other = side_of(layout, j, room if layout.axes[j].has_levels else min(room, GRID))
                yield Crossing((whole_side(layout, label), other))


def _lattices(layout: Layout) -> Iterator[Crossing]:
    if layout.n < _LEAST_ROWS_FOR_LATTICE:
        return
    cells = min(layout.n // _ROWS_PER_LATTICE_CELL, _MOST_CELLS)
    features = [j for j in layout.scored if layout.axes[j].column]
    subsets = [tuple(layout.leading(features, cells.bit_length() - 1))]
    if len(features) <= _FEW_FEATURES:
        subsets = [c for k in range(2, len(features) + 1) for c in combinations(features, k)]
    for axes in subsets:
        size = int(cells ** (1 / len(axes)) + 1e-9)
        if len(axes) > 2 or (size >= 2 * GRID and max(layout.axes[j].size for j in axes) > GRID):
            yield Crossing(tuple(side_of(layout, j, size) for j in axes))


def _crossings(layout: Layout) -> list[Crossing]:
    return [*_level_tables(layout), *_lattices(layout)]


def _sums(frame: Frame, wr: Array, crossings: list[Crossing]) -> list[Array]:
    return [crossing.totals(frame, wr) for crossing in crossings]


def _one(layout: Layout, crossings: list[Crossing], sums: list[Array]) -> Leads:
    def shape(view: int, cell: int) -> Shape:
        crossing = crossings[view]

        def inside(frame: Frame) -> Array:
            return np.asarray(1.0 * (crossing.cell(frame) == cell))

        return Shape("a local offset", crossing.axes, inside, view=crossing)

    return best_cell_leads(layout.n, sums, shape)


def _all(layout: Layout, crossings: list[Crossing], sums: list[Array]) -> Leads:
    def shape(view: int) -> Shape:
        named = _involved(crossings[view], sums[view])
        found = means_shape("a pattern", named.axes, crossings[view].cell, *sums[view])
        found.view = named
        return found

    return every_cell_leads(sums, shape)


def _involved(crossing: Crossing, sums: Array) -> Crossing:
    """The few sides of a large lattice without which most of the pattern would be lost."""
    if len(crossing.sides) <= _MOST_NAMED:
        return crossing
    table = sums.reshape(2, *crossing.shape)
    without = [table.sum(axis=k).reshape(2, -1) for k in range(1, table.ndim)]
    whole, *rest = (np.subtract(*between_cells(*each)) for each in [sums, *without])
    lost = (whole - np.array(rest)).round(6)
    order = np.argsort(-lost, kind="stable")[:_MOST_NAMED]
    kept = order[: max(np.count_nonzero(lost[order] > _NEEDED * lost.max()), 2)]
    return Crossing(tuple(crossing.sides[k] for k in sorted(kept)))


ONE = Probe(0.02, _crossings, _sums, _one)
ALL = Probe(0.03, _crossings, _sums, _all)
