"""An offset over one range of an axis; or a different offset in every cell."""

from functools import cache

import numpy as np

from r2check._inputs.arrays import Array
from r2check._verdict.cells import cell_totals
from r2check._verdict.frame import Frame
from r2check._verdict.layout import Layout
from r2check._verdict.probes.base import (
    Leads,
    Probe,
    Shape,
    between_cells,
    contrast_gains,
    means_shape,
)
from r2check._verdict.probes.polynomials import numeric_axes

# Each width of window is about this much more than the last, and slides by this part of itself.
_WIDENING, _SLIDE = 1.4, 1 / 4
# Cell means are worth testing from this many rows a cell.
_ROWS_PER_CELL = 4


@cache
def spans(cells: int) -> tuple[Array, Array]:
    """Where each window starts and stops. Every step is among them."""
    found = {(0, stop) for stop in range(1, cells)}
    for width in {round(_WIDENING**k) for k in range(40) if _WIDENING**k < 0.7 * cells}:
        for start in range(1, (cells - width) // 2 + 1, max(1, int(width * _SLIDE))):
            found |= {(start, start + width), (cells - start - width, cells - start)}
    starts, stops = np.array(sorted(found)).T
    return starts, stops


def rank_sums(frame: Frame, wr: Array, axes: list[int]) -> Array:
    """The weight and the residual in each cell of each axis, without the missing values."""
    return cell_totals(frame.cell.stack(axes), frame.layout.cells + 1, frame.w, wr)[:, :, :-1]


def _windows(layout: Layout, axes: list[int], sums: Array) -> Leads:
    starts, stops = spans(layout.cells)
    # With the cells first, a window's end is one row to fetch for all the axes.
    running = np.zeros((layout.cells + 1, 2, len(axes)))
    sums.transpose(2, 0, 1).cumsum(axis=0, out=running[1:])
    weight, total = (running.take(stops, 0) - running.take(starts, 0)).transpose(1, 2, 0).copy()
    gains = contrast_gains(total, weight, weight, layout.n)
    counts = [layout.axes[j].distinct for j in axes]
    tests = [min(len(starts), k * (k - 1) / 2) for k in counts]

    def shape(view: int, _: int) -> Shape:
        best, axis = gains[view].round(9).argmax(), axes[view]
        inside = np.zeros(layout.cells + 1)
        inside[starts[best] : stops[best]] = 1
        name = "a step" if inside[0] else "a local offset"
        return Shape(name, (axis,), lambda frame: inside[frame.cell[axis]])

    return Leads(
        gains.max(axis=1)[:, None], 1, layout.shares_of(axes) / np.array(tests)[:, None], shape
    )


def _jagged(layout: Layout, axes: list[int], sums: Array) -> Leads | None:
    if layout.n < _ROWS_PER_CELL * layout.cells:
        return None
    gain, dof = between_cells(*sums)

    def shape(view: int, _: int) -> Shape:
        axis = axes[view]
        weight, total = np.concatenate([sums[:, view], np.zeros((2, 1))], axis=1)
        return means_shape("a pattern", (axis,), lambda frame: frame.cell[axis], weight, total)

    return Leads(gain[:, None], dof[:, None], layout.shares_of(axes), shape)


WINDOWS = Probe(0.16, numeric_axes, rank_sums, _windows)
JAGGED = Probe(0.02, numeric_axes, rank_sums, _jagged)
