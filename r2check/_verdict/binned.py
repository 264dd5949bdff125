"""Mean residuals in a few bins, as the data of the message's text chart."""

from typing import Any

import numpy as np

from r2check._inputs.arrays import Array
from r2check._verdict.axes import Labels
from r2check._verdict.coding import GRID
from r2check._verdict.crossing import Crossing
from r2check._verdict.layout import Layout
from r2check._verdict.probes.base import cell_means

_MOST_BINS, _ROWS_PER_BIN, _MOST_LEVELS, _TABLE = 48, 2, 6, 4


def chart(layout: Layout, view: Crossing, totals: Array) -> dict[str, Any]:
    if len(view.sides) != 1:
        return _table(layout, view, totals) if view.sides else {}
    first = layout.axes[view.axes[0]]
    if isinstance(first, Labels) or first.size <= _MOST_LEVELS:
        means = cell_means(*totals)
        shown = _worst(totals, _MOST_LEVELS)
        labels = [first.label(code) for code in shown]
        return {
            "kind": "levels",
            "axis": first.name,
            "labels": labels,
            "means": means[shown].tolist(),
        }
    number = layout.number(view.axes[0])
    weight, total = totals[:, : len(number.highs)]
    bins = max(min(_MOST_BINS, layout.n // _ROWS_PER_BIN), min(len(weight), 16))
    place = (weight.cumsum() - weight / 2) / weight.sum() * 0.9999 * bins
    place = np.arange(len(weight)) if len(weight) <= bins else place.astype(int)
    _, starts, bin_of = np.unique(place, return_index=True, return_inverse=True)
    means = cell_means(np.bincount(bin_of, weight), np.bincount(bin_of, total))
    ticks = number.lows[0], number.highs[starts[len(starts) // 2]], number.highs[-1]
    labels = list(map(number.show, ticks))
    return {"kind": "curve", "axis": first.name, "labels": labels, "means": means.tolist()}


def _worst(totals: Array, most: int) -> Array:
    """The rows of a table of sums whose means hold the most error, in their own order."""
    held = (abs(cell_means(*totals)) * np.sqrt(totals[0])).reshape(totals.shape[1], -1).max(axis=1)
    return np.sort(np.argsort(-held, kind="stable")[:most])


def _table(layout: Layout, view: Crossing, totals: Array) -> dict[str, Any]:
    """Mean residuals over two axes. Of any other, one part is shown: in a grid, the upper half."""
    conditions = []
    for side in view.sides[2:]:
        totals = np.moveaxis(totals, 3, 1)
        upper = np.arange(min(GRID // 2, side.place_of.max()), GRID)
        places = upper if view.is_grid else _worst(totals, 1)
        totals = totals[:, places].sum(axis=1)
        conditions.append(side.describe(layout, places))
    headings = []
    for side in view.sides[:2]:
        axis, places = layout.axes[side.axis], np.flatnonzero(np.bincount(side.place_of))
        if view.is_grid and not isinstance(axis, Labels):
            groups = np.array_split(places, min(_TABLE, len(places)))
        else:  # these places cannot be merged, so show those that err most
            groups = list(places[_worst(totals[:, places], _TABLE), None])
        totals = np.stack([totals[:, group].sum(axis=1) for group in groups], axis=-1)
        described = (side.describe(layout, group) for group in groups)
        headings.append(
            [d.removeprefix(f"{axis.name} is ").removeprefix("from ") for d in described]
        )
    means = np.where(totals[0] > 0, cell_means(*totals), np.nan)
    down, across = (layout.axes[j].name for j in view.axes[:2])
    names = f"{down} (down) and {across} (across)"
    names += f", where {' and '.join(conditions)}" if conditions else ""
    return {"kind": "table", "axis": names, "labels": headings, "means": means.tolist()}
