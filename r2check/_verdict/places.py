"""Say where the missed structure is, in the user's names and units."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from r2check._inputs.arrays import Array
from r2check._records import Finding
from r2check._verdict.axes import Axis, Numbers
from r2check._verdict.binned import chart
from r2check._verdict.crossing import Crossing, grid_side, whole_side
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


Located = tuple[Part, Crossing, Array]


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


def _viewed(layout: Layout, shape: Shape) -> Crossing:
    axes = shape.axes or tuple(layout.numeric[:1])
    if shape.pooled:
        axes = axes[: 2 if shape.name == "interactions" else 1]
    side = grid_side if len(axes) > 1 else whole_side
    return shape.view or Crossing(tuple(side(layout, j) for j in axes), is_grid=len(axes) > 1)


def locate(layout: Layout, structure: Structure) -> Places:
    parts = _by_place(structure)
    views = [_viewed(layout, part.shape) for part in parts]
    # A bias shows along any axis, so another finding chooses where to draw.
    drawn = next(
        (view for part, view in zip(parts, views, strict=True) if part.shape.axes), views[0]
    )
    along = drawn.axes[0] if drawn.axes else None

    def sums(frame: Frame) -> tuple[list[Array], Points]:
        x = frame.pred if along is None else frame.values[along]
        missed = combination(frame, structure.terms) * layout.survey.moments.rmse
        points = thinned(frame.y, frame.pred, x, missed if structure.terms else None, layout.n)
        wr = frame.weighted(frame.r)
        return [view.totals(frame, wr).reshape(2, *view.shape) for view in views], points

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
    part, view, totals = others[0]
    _, size, weight = _worst_region(layout, view, totals)
    if abs(size * weight - totals[1].sum()) > _ECHO * abs(totals[1].sum()):
        return located
    bias = next(each[0].share for each in located if not each[0].shape.axes)
    return [(Part(part.shape, part.share + bias), view, totals), *others[1:]]


def listed(names: Sequence[str]) -> str:
    *others, last = [*names[:3], f"{len(names) - 3} more"] if len(names) > 4 else names
    return f"{', '.join(others)} and {last}" if others else last


def _finding(layout: Layout, part: Part, view: Crossing, totals: Array) -> Finding:
    shape = part.shape
    names = tuple(dict.fromkeys(layout.axes[j].name for j in shape.axes))
    if not shape.axes:
        where, size = "all rows", float(totals[1].sum() / totals[0].sum())
        what, place = shape.name, "on average"
    else:
        where, size, _ = _worst_region(layout, view, totals)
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


def _worst_region(layout: Layout, view: Crossing, totals: Array) -> tuple[str, float, float]:
    """The region that holds the most squared error in its mean, that mean, and its weight."""
    first = layout.axes[view.axes[0]]
    if len(view.sides) == 1 and isinstance(first, Numbers):
        edges = first.cell_of.searchsorted(np.arange(layout.cells + 1))
        starts, stops = edges.take(_windows_and_tails(layout.cells))
        if first.has_levels:  # a level may share its cell
            starts = np.append(starts, np.arange(first.size))
            stops = np.append(stops, np.arange(first.size) + 1)
        running = np.zeros((2, first.size + 1))
        totals.cumsum(axis=1, out=running[:, 1:])
        totals = running.take(stops, axis=1) - running.take(starts, axis=1)
        (best,), mean, weight = _fullest(totals)
        return first.describe(np.arange(starts[best], stops[best])), mean, weight
    if view.is_grid:
        for _ in view.sides:  # each turn takes the first axis, and puts its ranges last
            totals = np.moveaxis(totals, 1, -1) @ RANGES
    cell, mean, weight = _fullest(totals)
    places = [RANGES[:, k].nonzero()[0] for k in cell] if view.is_grid else cell
    each = zip(view.sides, places, strict=True)
    return " and ".join(side.describe(layout, place) for side, place in each), mean, weight


def _fullest(totals: Array) -> tuple[tuple[Any, ...], float, float]:
    means = cell_means(*totals)
    held = totals[0] * (means / (abs(means).max() or 1.0)) ** 2 * (totals[0] > LEAST_ROWS)
    best = np.unravel_index(held.round(7).argmax(), held.shape)
    return best, float(means[best]), float(totals[0][best])
