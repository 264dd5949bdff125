"""Offsets and slopes that differ between the levels of a label, or of a number with few values."""

import numpy as np

from r2check._inputs.arrays import Array
from r2check._verdict.cells import cell_totals
from r2check._verdict.frame import Frame
from r2check._verdict.layout import Layout
from r2check._verdict.probes.base import (
    LEAST_ROWS,
    Leads,
    Probe,
    Shape,
    best_cell_leads,
    cell_means,
    every_cell_leads,
    means_shape,
)

# Slopes are compared for this many labels against this many numbers...
_SLOPE_LABELS, _SLOPE_NUMBERS = 4, 8
# ...where a level has this many rows on average.
_ROWS_PER_SLOPE = 6


def _axes(layout: Layout) -> list[int]:
    return [j for j, axis in enumerate(layout.axes) if axis.has_levels]


def _sums(frame: Frame, wr: Array, axes: list[int]) -> list[Array]:
    sizes = [frame.layout.axes[j].size for j in axes]
    return [
        cell_totals(frame.code[j][None], size, frame.w, wr)[:, 0]
        for j, size in zip(axes, sizes, strict=True)
    ]


def _one(layout: Layout, axes: list[int], sums: list[Array]) -> Leads:
    def shape(view: int, level: int) -> Shape:
        axis = axes[view]
        return Shape("an offset", (axis,), lambda frame: 1.0 * (frame.code[axis] == level))

    return best_cell_leads(layout.n, sums, shape)


def _all(layout: Layout, axes: list[int], sums: list[Array]) -> Leads:
    def shape(view: int) -> Shape:
        axis = axes[view]
        return means_shape("offsets", (axis,), lambda frame: frame.code[axis], *sums[view])

    return every_cell_leads(sums, shape)


def _slope_pairs(layout: Layout) -> list[tuple[int, int]]:
    labels = [j for j in _axes(layout) if 2 < layout.axes[j].size <= layout.n / _ROWS_PER_SLOPE]
    return [
        (label, number)
        for label in layout.leading(labels, _SLOPE_LABELS)
        for number in layout.leading(layout.scored, _SLOPE_NUMBERS)
        if layout.axes[label].column != layout.axes[number].column
    ]


def _slope_sums(frame: Frame, wr: Array, pairs: list[tuple[int, int]]) -> list[Array]:
    def sums(label: int, number: int) -> Array:
        z, code, size = frame.z[number], frame.code[label], frame.layout.axes[label].size
        wz = frame.weighted(z)
        return np.array([np.bincount(code, v, size) for v in (frame.w, wr, wz, wz * z, wr * z)])

    return [sums(*pair) for pair in pairs]


def _slopes(layout: Layout, pairs: list[tuple[int, int]], sums: list[Array]) -> Leads:
    fits = []
    for weight, total, z, zz, zr in sums:
        middle = cell_means(weight, z)
        spread = zz - middle * z
        usable = (weight > 2 * LEAST_ROWS) & (spread > 1e-9 * zz)
        inverse = cell_means(spread * usable, np.ones(len(z)))
        fits.append((middle, inverse, zr - middle * total))

    def shape(view: int, _: int) -> Shape:
        (label, number), (middle, inverse, moment) = pairs[view], fits[view]
        slope = inverse * moment

        def centred(frame: Frame) -> Array:
            centred: Array = frame.z[number] - middle[frame.code[label]]
            return centred

        return Shape(
            "slopes that differ by level",
            pairs[view],
            lambda frame: slope[frame.code[label]] * centred(frame),
            int(dofs[view, 0]),
            lambda frame: frame.weighted(inverse[frame.code[label]] * centred(frame) ** 2),
        )

    gains = np.array([[inverse @ moment**2] for _, inverse, moment in fits])
    dofs = np.array([[max(np.count_nonzero(inverse), 1)] for _, inverse, _ in fits])
    return Leads(gains, dofs, 1 / len(pairs), shape)


ONE = Probe(0.06, _axes, _sums, _one)
ALL = Probe(0.08, _axes, _sums, _all)
SLOPES = Probe(0.04, _slope_pairs, _slope_sums, _slopes)
