"""Mean residuals in a few bins, as the data of the message's text chart."""

from typing import Any

import numpy as np

from r2check._inputs.arrays import Array
from r2check._verdict.axes import Labels
from r2check._verdict.coding import GRID
from r2check._verdict.layout import Layout
from r2check._verdict.probes.base import cell_means

_MOST_BINS, _ROWS_PER_BIN, _MOST_LEVELS, _TABLE = 48, 2, 6, 4


def chart(layout: Layout, axes: tuple[int, ...], totals: Array) -> dict[str, Any]:
    if not axes:
        return {}
    first = layout.axes[axes[0]]
    if len(axes) > 1:
        return _table(layout, axes, totals)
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
    number = layout.number(axes[0])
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


def _table(layout: Layout, axes: tuple[int, ...], totals: Array) -> dict[str, Any]:
    """Mean residuals over two axes. Of a third, only the upper half is shown."""
    title = ""
    if len(axes) == 3:
        third = layout.axes[axes[2]]
        upper = third.grid_of >= min(GRID // 2, third.grid_of.max())
        totals = totals[..., third.grid_of[upper].min() :].sum(axis=-1)
        title = f", where {third.describe(np.flatnonzero(upper))}"
    headings = []
    for j in axes[:2]:
        axis = layout.axes[j]
        cells = np.unique(axis.grid_of)
        groups = np.array_split(cells, min(_TABLE, len(cells)))
        if isinstance(axis, Labels):  # levels cannot be merged, so show those that err most
            groups = list(cells[_worst(totals[:, cells], _TABLE), None])
        totals = np.tensordot(
            totals, np.array([np.isin(np.arange(GRID), g) for g in groups]), (1, 1)
        )
        codes = [np.flatnonzero(np.isin(axis.grid_of, group)) for group in groups]
        headings.append(
            [axis.describe(c).removeprefix(f"{axis.name} is ").removeprefix("from ") for c in codes]
        )
    means = np.where(totals[0] > 0, cell_means(*totals), np.nan)
    names = f"{layout.axes[axes[0]].name} (down) and {layout.axes[axes[1]].name} (across){title}"
    return {"kind": "table", "axis": names, "labels": headings, "means": means.tolist()}
