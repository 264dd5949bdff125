"""Several axes crossed into one table of cells."""

import math
from dataclasses import dataclass

import numpy as np

from r2check._inputs.arrays import Array
from r2check._verdict.axes import Labels
from r2check._verdict.cells import cell_totals
from r2check._verdict.coding import GRID
from r2check._verdict.frame import Frame
from r2check._verdict.layout import Layout


@dataclass(frozen=True, slots=True)
class Side:
    """`place_of` gives each code of the axis one of `size` places."""

    axis: int
    place_of: Array
    size: int

    def describe(self, layout: Layout, places: Array | int) -> str:
        chosen = np.zeros(self.size, bool)
        chosen[places] = True
        return layout.axes[self.axis].describe(chosen[self.place_of].nonzero()[0])


def whole_side(layout: Layout, j: int) -> Side:
    return Side(j, np.arange(layout.axes[j].size), layout.axes[j].size)


def grid_side(layout: Layout, j: int) -> Side:
    return Side(j, layout.axes[j].grid_of, GRID)


def side_of(layout: Layout, j: int, size: int) -> Side:
    """Every level if there is room; or else ranges of equal counts, or the commonest labels."""
    axis = layout.axes[j]
    if axis.has_levels and axis.size <= size:
        return whole_side(layout, j)
    if isinstance(axis, Labels):
        return Side(j, np.minimum(np.arange(axis.size), size - 1), size)
    return Side(j, axis.cell_of * size // layout.cells, size + axis.has_missing)


@dataclass(frozen=True, slots=True)
class Crossing:
    """In a grid, neighbouring places can be joined into ranges."""

    sides: tuple[Side, ...]
    is_grid: bool = False

    @property
    def axes(self) -> tuple[int, ...]:
        return tuple(side.axis for side in self.sides)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(side.size for side in self.sides)

    def cell(self, frame: Frame) -> Array:
        cell = np.zeros(frame.size, np.intp)
        for side in self.sides:
            cell *= side.size
            cell += side.place_of.take(frame.code[side.axis])
        return cell

    def totals(self, frame: Frame, values: Array) -> Array:
        """The sums of the weights and of the values, each a flat table."""
        return cell_totals(self.cell(frame)[None], math.prod(self.shape), frame.w, values)[:, 0]
