"""Say where the missed structure is, in the user's names and units."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from r2check._inputs.arrays import Array
from r2check._records import Finding
from r2check._verdict.axes import Axis, Numbers
from r2check._verdict.binned import chart
from r2check._verdict.cells import cell_totals
from r2check._verdict.coding import GRID
from r2check._verdict.frame import Frame
from r2check._verdict.layout import Layout
from r2check._verdict.probes.base import LEAST_ROWS, Shape, cell_means
from r2check._verdict.probes.boxes import spans
from r2check._verdict.probes.grids import RANGES
from r2check._verdict.search import Part, Structure, combination
from r2check._verdict.thinning import Points, thinned

_MOST_FINDINGS = 3
# A finding after the first must be this share of all that was missed.
_MINOR = 0.1
# A bias is only the echo of a region that holds all of it, give or take this share.
_ECHO = 0.35


Located = tuple[Part, tuple[int, ...], Array]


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
    # A bias shows along any axis, so another finding chooses where to draw.
    drawn = next(
        (view for part, view in zip(parts, views, strict=True) if part.shape.axes), views[0]
    )
    along = drawn[0] if drawn else None

    def sums(frame: Frame) -> tuple[list[Array], Points]:
        x = frame.pred if along is None else frame.values[along]
        missed = combination(frame, structure.terms) * layout.survey.moments.rmse
        points = thinned(frame.y, frame.pred, x, missed if structure.terms else None, layout.n)
        return [_totals(frame, axes) for axes in views], points

    def merge(a: Any, b: Any) -> tuple[list[Array], Points]:
        return [x + y for x, y in zip(a[0], b[0], strict=True)], a[1].merge(b[1])

    totals, points = layout.total(sums, merge)
    for total in totals:
        total[1] *= layout.survey.moments.rmse
    located = _without_echoed_bias(layout, list(zip(parts, views, totals, strict=True)))
    findings = [_finding(layout, *each) for each in located]
    axis = None if along is None else layout.axes[along]
    return Places(findings, chart(layout, *located[0][1:]), axis, points)


def _without_echoed_bias(layout: Layout, located: list[Located]) -> list[Located]:
    """An offset in one region moves the overall mean too. That is one fault, not two."""
    others = [each for each in located if each[0].shape.axes]
    if not others or len(others) == len(located):
        return located
    part, axes, totals = others[0]
    _, size, weight = _worst_region(layout, axes, totals)
    if abs(size * weight - totals[1].sum()) > _ECHO * abs(totals[1].sum()):
        return located
    bias = next(each[0].share for each in located if not each[0].shape.axes)
    return [(Part(part.shape, part.share + bias), axes, totals), *others[1:]]


def _totals(frame: Frame, axes: tuple[int, ...]) -> Array:
    """The weight and residual of each code of one axis, or each cell of a grid of several."""
    if len(axes) == 1:
        shape, codes = [frame.layout.axes[axes[0]].size], frame.code[axes[0]]
    else:
        shape, codes = [GRID] * len(axes), np.zeros(frame.size, int)
        for j in axes:
            codes = codes * GRID + frame.grid[j]
    sums = cell_totals(codes[None], math.prod(shape), frame.w, frame.weighted(frame.r))
    return sums.reshape(2, *shape)


def listed(names: Sequence[str]) -> str:
    *others, last = [*names[:3], f"{len(names) - 3} more"] if len(names) > 4 else names
    return f"{', '.join(others)} and {last}" if others else last


def _finding(layout: Layout, part: Part, axes: tuple[int, ...], totals: Array) -> Finding:
    shape = part.shape
    names = tuple(dict.fromkeys(layout.axes[j].name for j in shape.axes))
    if not shape.axes:
        where, size = "all rows", float(totals[1].sum() / totals[0].sum())
        what, place = shape.name, "on average"
    else:
        where, size, _ = _worst_region(layout, axes, totals)
        what, place = f"{shape.name} in {listed(names)}", f"where {where}"
    message = (
        f"{what[0].upper()}{what[1:]} ({min(part.share, 1):.0%} of the squared error): {place}, "
        f"predictions are too {'low' if size > 0 else 'high'} by {abs(size):.3g}."
    )
    features = dict.fromkeys(layout.survey.profiles[layout.axes[j].column].name for j in shape.axes)
    return Finding("structure", message, tuple(features), min(part.share, 1.0), where, size)


@cache
def _windows_and_tails(cells: int) -> Array:
    return np.hstack([spans(cells), [np.arange(1, cells), np.full(cells - 1, cells)]])


def _worst_region(layout: Layout, axes: tuple[int, ...], totals: Array) -> tuple[str, float, float]:
    """The region that holds the most squared error in its mean, that mean, and its weight."""
    first = layout.axes[axes[0]]
    if len(axes) > 1:
        for _ in axes:  # each turn takes the first axis, and puts its ranges last
            totals = np.moveaxis(totals, 1, -1) @ RANGES
    elif isinstance(first, Numbers):
        edges = first.cell_of.searchsorted(np.arange(layout.cells + 1))
        starts, stops = edges.take(_windows_and_tails(layout.cells))
        running = np.zeros((2, first.size + 1))
        totals.cumsum(axis=1, out=running[:, 1:])
        totals = running.take(stops, axis=1) - running.take(starts, axis=1)
    means = cell_means(*totals)
    held = totals[0] * (means / (abs(means).max() or 1.0)) ** 2 * (totals[0] > LEAST_ROWS)
    best = np.unravel_index(held.round(7).argmax(), held.shape)
    if len(axes) > 1:
        inside = [RANGES[layout.axes[j].grid_of, k] for j, k in zip(axes, best, strict=True)]
        places = [
            layout.axes[j].describe(np.flatnonzero(rows))
            for j, rows in zip(axes, inside, strict=True)
        ]
        return " and ".join(places), float(means[best]), float(totals[0][best])
    codes = (
        np.arange(int(starts[best]), int(stops[best]))
        if isinstance(first, Numbers)
        else np.array(best)
    )
    return first.describe(codes), float(means[best]), float(totals[0][best])
