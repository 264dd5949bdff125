"""An offset in one region of two axes, or any surface over them."""

from functools import cache
from itertools import combinations

import numpy as np

from r2check._inputs.arrays import Array
from r2check._verdict.axes import GRID
from r2check._verdict.layout import Frame, Layout, cell_sums
from r2check._verdict.probes.base import (
    Leads,
    Probe,
    Shape,
    best_fit,
    between_cells,
    contrast_gains,
    cosines,
    means_shape,
    stepwise_gains,
)

# The axes that are crossed: more on tables short enough to afford it.
_MOST_AXES, _MOST_AXES_IF_SHORT, _SHORT = 12, 32, 50_000
_LEAST_ROWS = 40
# Cosines a side of the smooth surfaces. After them come plain cell means.
_SIDES = np.array([2, 3, 4])
_DOFS = np.append(_SIDES**2 - 1, GRID**2)
_ROWS_PER_DOF = 4

_INNER = [(1, 4), (2, 5), (3, 6), (4, 7), (2, 6), (3, 5)]
_RANGES = [(0, k) for k in range(1, GRID)] + [(k, GRID) for k in range(1, GRID)] + _INNER
# A column for each range, with 1 in the cells that it covers.
RANGES = np.array([[1.0 * (low <= cell < high) for low, high in _RANGES] for cell in range(GRID)])
_REGIONS = np.kron(RANGES, RANGES)


def _surface_basis() -> Array:
    side = cosines(GRID, int(_SIDES[-1]))
    orders = sorted(np.ndindex(side.shape[1], side.shape[1]), key=max)
    return np.array([np.kron(side[:, a], side[:, b]) for a, b in orders]).T


_BASIS = _surface_basis()
_BASIS_PRODUCTS = np.einsum("ca,cb->cab", _BASIS, _BASIS).reshape(GRID**2, -1)


def crossed_axes(layout: Layout) -> list[int]:
    most = _MOST_AXES_IF_SHORT if layout.n <= _SHORT else _MOST_AXES
    return layout.leading(list(range(len(layout.axes))), most)


def _pairs(layout: Layout) -> list[tuple[int, int]]:
    return list(combinations(crossed_axes(layout), 2)) if layout.n >= _LEAST_ROWS else []


def _cell(frame: Frame, pair: tuple[int, int]) -> Array:
    return np.asarray(frame.grid[pair[0]] * GRID + frame.grid[pair[1]])


@cache
def _pair_positions(count: int) -> Array:
    return np.array(np.triu_indices(count, 1))


def _sums(frame: Frame, wr: Array, pairs: list[tuple[int, int]]) -> Array:
    axes = crossed_axes(frame.layout)
    first, second = frame.grid.stack(axes).astype(np.uint8)[_pair_positions(len(axes))]
    return cell_sums(first * np.uint8(GRID) + second, GRID**2, frame.w, wr)


def _corners(layout: Layout, pairs: list[tuple[int, int]], sums: Array) -> Leads:
    weight, total = (sums.reshape(-1, GRID**2) @ _REGIONS).reshape(2, len(pairs), -1)
    gains = contrast_gains(total, weight, weight, layout.n)

    def shape(view: int, _: int) -> Shape:
        inside, pair = _REGIONS[:, gains[view].round(9).argmax()], pairs[view]
        return Shape("a local offset", pair, lambda frame: inside[_cell(frame, pair)])

    return Leads(gains.max(axis=1)[:, None], 1, 1 / gains.size, shape)


def _surfaces(layout: Layout, pairs: list[tuple[int, int]], sums: Array) -> Leads:
    size = _BASIS.shape[1]
    gram, moment = (sums[0] @ _BASIS_PRODUCTS).reshape(-1, size, size), sums[1] @ _BASIS
    rough, cells = between_cells(*sums)
    smooth = stepwise_gains(gram, moment).cumsum(axis=1)[:, _SIDES**2 - 2]
    dofs = np.minimum(_DOFS, cells[:, None])
    gains = np.concatenate([smooth, rough[:, None]], axis=1) * (dofs * _ROWS_PER_DOF <= layout.n)

    def shape(view: int, variant: int) -> Shape:
        pair = pairs[view]
        if variant == len(_SIDES):
            return means_shape("a pattern", pair, lambda frame: _cell(frame, pair), *sums[:, view])
        used = _SIDES[variant] ** 2
        surface = _BASIS[:, :used] @ best_fit(gram[view, :used, :used], moment[view, :used])
        return Shape(
            "a pattern", pair, lambda frame: surface[_cell(frame, pair)], dofs[view, variant]
        )

    return Leads(gains, dofs, 1 / gains.size, shape)


CORNERS = Probe(0.07, _pairs, _sums, _corners)
SURFACES = Probe(0.07, _pairs, _sums, _surfaces)
