"""Say where the missed structure is, in the user's names and units."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from r2check._inputs.arrays import Array
from r2check._records import Finding
from r2check._verdict.axes import GRID, Axis, Labels, Numbers
from r2check._verdict.layout import Frame, Layout, cell_sums
from r2check._verdict.probes.base import LEAST_ROWS, Shape, cell_means
from r2check._verdict.probes.boxes import spans
from r2check._verdict.probes.grids import RANGES
from r2check._verdict.search import Part, Structure, combination
from r2check._verdict.thinning import Points, thinned

_MOST_FINDINGS = 3
# A finding after the first must be this share of all that was missed.
_MINOR = 0.1
_MOST_BINS, _ROWS_PER_BIN, _MOST_LEVELS, _TABLE = 48, 2, 6, 4


@dataclass(frozen=True)
class Places:
    """`chart` holds the binned residuals of the first finding; `points` its thinned rows."""

    findings: list[Finding]
    chart: dict[str, Any]
    axis: Axis | None
    points: Points


def _by_place(structure: Structure) -> list[Part]:
    """Shapes on the same axes are one finding, named after the first."""
    merged: dict[frozenset[int], Part] = {}
    for part in structure.parts:
        first = merged.get(key := frozenset(part.shape.axes))
        merged[key] = Part(first.shape, first.share + part.share) if first else part
    first, *others = sorted(merged.values(), key=lambda part: -part.share)
    return [first, *(p for p in others if p.share > _MINOR * structure.share)][:_MOST_FINDINGS]


def _viewed(layout: Layout, shape: Shape) -> tuple[int, ...]:
    if not shape.axes:
        return tuple(layout.numeric[:1])
    if shape.pooled:
        return shape.axes[: 2 if shape.name == "interactions" else 1]
    return shape.axes


def locate(layout: Layout, structure: Structure) -> Places:
    parts = _by_place(structure)
    views = [_viewed(layout, part.shape) for part in parts]
    along = views[0][0] if views[0] else None

    def sums(frame: Frame) -> tuple[list[Array], Points]:
        x = frame.pred if along is None else frame.values[along]
        missed = combination(frame, structure.terms) * layout.survey.moments.rmse
        points = thinned(frame.y, frame.pred, x, missed if structure.terms else None, layout.n)
        return [_cell_totals(frame, axes) for axes in views], points

    def merge(a: Any, b: Any) -> tuple[list[Array], Points]:
        return [x + y for x, y in zip(a[0], b[0], strict=True)], a[1].merge(b[1])

    totals, points = layout.total(sums, merge)
    for total in totals:
        total[1] *= layout.survey.moments.rmse
    findings = [_finding(layout, *each) for each in zip(parts, views, totals, strict=True)]
    axis = None if along is None else layout.axes[along]
    return Places(findings, _chart(layout, views[0], totals[0]), axis, points)


def _cell_totals(frame: Frame, axes: tuple[int, ...]) -> Array:
    """The weight and residual of each code of one axis, or each cell of a grid of several."""
    if len(axes) == 1:
        shape, codes = [frame.layout.axes[axes[0]].size], frame.code[axes[0]]
    else:
        shape, codes = [GRID] * len(axes), np.zeros(frame.size, int)
        for j in axes:
            codes = codes * GRID + frame.grid[j]
    sums = cell_sums(codes[None], int(np.prod(shape)), frame.w, frame.weighted(frame.r))
    return sums.reshape(2, *shape)


def _finding(layout: Layout, part: Part, axes: tuple[int, ...], totals: Array) -> Finding:
    shape = part.shape
    names = tuple(dict.fromkeys(layout.axes[j].name for j in shape.axes))
    if not shape.axes:
        where, size = "all rows", float(totals[1].sum() / totals[0].sum())
        what, place = shape.name, "on average"
    else:
        where, size = _worst_region(layout, axes, totals)
        listed = [*names[:3], f"{len(names) - 3} more"] if len(names) > 4 else list(names)
        joined = " and ".join(filter(None, [", ".join(listed[:-1]), listed[-1]]))
        what, place = f"{shape.name} in {joined}", f"where {where}"
    message = (
        f"{what[0].upper()}{what[1:]} ({min(part.share, 1):.0%} of the squared error): {place}, "
        f"predictions are too {'low' if size > 0 else 'high'} by {abs(size):.3g}."
    )
    return Finding("structure", message, names, min(part.share, 1.0), where, size)


def _worst_region(layout: Layout, axes: tuple[int, ...], totals: Array) -> tuple[str, float]:
    """The region that holds the most squared error in its mean, and that mean."""
    first = layout.axes[axes[0]]
    if len(axes) > 1:
        for _ in axes:
            totals = np.tensordot(totals, RANGES, axes=(1, 0))
    elif isinstance(first, Numbers):
        starts, stops = spans(layout.cells)
        starts = np.append(starts, np.arange(1, layout.cells))
        stops = np.append(stops, np.full(layout.cells - 1, layout.cells))
        starts, stops = first.cell_of.searchsorted(starts), first.cell_of.searchsorted(stops)
        running = np.pad(totals.cumsum(axis=1), ((0, 0), (1, 0)))
        totals = running[:, stops] - running[:, starts]
    means = cell_means(*totals)
    held = totals[0] * (means / (abs(means).max() or 1.0)) ** 2 * (totals[0] > LEAST_ROWS)
    best = np.unravel_index(held.round(7).argmax(), held.shape)
    if len(axes) > 1:
        inside = [RANGES[layout.axes[j].grid_of, k] for j, k in zip(axes, best, strict=True)]
        places = [
            layout.axes[j].describe(np.flatnonzero(rows))
            for j, rows in zip(axes, inside, strict=True)
        ]
        return " and ".join(places), float(means[best])
    codes = (
        np.arange(int(starts[best]), int(stops[best]))
        if isinstance(first, Numbers)
        else np.array(best)
    )
    return first.describe(codes), float(means[best])


def _chart(layout: Layout, axes: tuple[int, ...], totals: Array) -> dict[str, Any]:
    if not axes:
        return {}
    first = layout.axes[axes[0]]
    if len(axes) > 1:
        return _table(layout, axes, totals)
    if isinstance(first, Labels) or first.size <= _MOST_LEVELS:
        means = cell_means(*totals)
        shown = np.sort(np.argsort(-abs(means) * np.sqrt(totals[0]), kind="stable")[:_MOST_LEVELS])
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
        if isinstance(axis, Labels):
            groups = list(cells[:_TABLE, None])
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
