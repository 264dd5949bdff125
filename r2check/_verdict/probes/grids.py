"""An offset in one region of two axes, or any surface over them."""

from functools import cache
from itertools import combinations

import numpy as np

from r2check._inputs.arrays import Array
from r2check._verdict.cells import cell_sums, cell_totals, packed
from r2check._verdict.coding import GRID
from r2check._verdict.frame import Frame
from r2check._verdict.layout import Layout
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
_MOST_AXES, _MOST_AXES_IF_SHORT, SHORT = 12, 32, 50_000
_LEAST_ROWS = 40
_ROWS_FOR_COUPLES, _AXES_FOR_COUPLES = 6000, 6
# Cosines a side of the smooth surfaces. After them come plain cell means.
_SIDES = np.array([2, 3, 4])
_DOFS = np.append(_SIDES**2 - 1, GRID**2)
_ROWS_PER_DOF = 4
# Adds up the gains of the terms that each smooth surface has.
_NESTED = 1.0 * (np.arange(_DOFS[-2])[:, None] < _DOFS[:-1])

_INNER = [(1, 4), (2, 5), (3, 6), (4, 7), (2, 6), (3, 5)]
_RANGES = [(0, k) for k in range(1, GRID)] + [(k, GRID) for k in range(1, GRID)] + _INNER
# A column for each range, with 1 in the cells that it covers.
RANGES = np.array([[1.0 * (low <= cell < high) for low, high in _RANGES] for cell in range(GRID)])
_REGIONS = np.kron(RANGES, RANGES)
# For each cell of a couple of axes, the cell of its first member and then that of its second.
_MEMBERS = np.hstack([np.eye(GRID).repeat(GRID, axis=0), np.tile(np.eye(GRID), (GRID, 1))])


def _surface_basis() -> Array:
    side = cosines(GRID, int(_SIDES[-1]))
    orders = sorted(np.ndindex(side.shape[1], side.shape[1]), key=max)
    return np.array([np.kron(side[:, a], side[:, b]) for a, b in orders]).T


_BASIS = _surface_basis()
_BASIS_PRODUCTS = np.einsum("ca,cb->cab", _BASIS, _BASIS).reshape(GRID**2, -1)


def crossed_axes(layout: Layout) -> list[int]:
    most = _MOST_AXES_IF_SHORT if layout.n <= SHORT else _MOST_AXES
    return layout.leading(list(range(len(layout.axes))), most)


def _pairs(layout: Layout) -> list[tuple[int, int]]:
    return list(combinations(crossed_axes(layout), 2)) if layout.n >= _LEAST_ROWS else []


def _cell(frame: Frame, pair: tuple[int, int]) -> Array:
    return np.asarray(frame.grid[pair[0]] * GRID + frame.grid[pair[1]], np.intp)


@cache
def _pair_positions(count: int, apart: int = 1) -> Array:
    return np.array(np.triu_indices(count, apart))


def _sums(frame: Frame, wr: Array, pairs: list[tuple[int, int]]) -> Array:
    grid = frame.grid.stack(crossed_axes(frame.layout))
    if frame.size >= _ROWS_FOR_COUPLES and len(grid) >= _AXES_FOR_COUPLES:
        return _sums_by_couples(grid, packed(frame.w, wr))
    first, second = grid.take(_pair_positions(len(grid)), axis=0)
    return cell_totals(first * GRID + second, GRID**2, frame.w, wr)


def _sums_by_couples(grid: Array, both: Array) -> Array:
    """The same sums in a third of the passes: a table of two couples of axes holds four pairs."""
    couples = grid[::2] * GRID
    couples[: len(grid) // 2] += grid[1::2]
    left, right = _pair_positions(len(couples), 0)
    tables = cell_sums(couples[left] * GRID**2 + couples[right], GRID**4, both)
    halves = _MEMBERS.T @ tables.view(float).reshape(-1, GRID**2, 2 * GRID**2)
    crossed = np.empty((2, len(couples), len(couples), 2, GRID, 2, GRID))
    for part in 0, 1:
        margins = halves.reshape(-1, GRID**2, 2)[:, :, part].dot(_MEMBERS)
        crossed[part, left, right] = margins.reshape(-1, 2, GRID, 2, GRID)
    first, second = _pair_positions(len(grid))
    sums = crossed[:, first // 2, second // 2, first % 2, :, second % 2]
    return sums.reshape(-1, 2, GRID**2).swapaxes(0, 1)


def _corners(layout: Layout, pairs: list[tuple[int, int]], sums: Array) -> Leads:
    strips = sums.reshape(-1, GRID).dot(RANGES).reshape(-1, GRID, len(_RANGES))
    weight, total = (RANGES.T @ strips).reshape(2, len(pairs), -1)
    gains = contrast_gains(total, weight, weight, layout.n)

    def shape(view: int, _: int) -> Shape:
        inside, pair = _REGIONS[:, gains[view].round(9).argmax()], pairs[view]
        return Shape("a local offset", pair, lambda frame: inside[_cell(frame, pair)])

    return Leads(gains.max(axis=1)[:, None], 1, 1 / gains.size, shape)


def _surfaces(layout: Layout, pairs: list[tuple[int, int]], sums: Array) -> Leads:
    size = _BASIS.shape[1]
    gram, moment = (sums[0] @ _BASIS_PRODUCTS).reshape(-1, size, size), sums[1] @ _BASIS
    rough, cells = between_cells(*sums)
    smooth = stepwise_gains(gram, moment).dot(_NESTED)
    dofs = np.minimum(_DOFS, cells[:, None])
    gains = np.concatenate([smooth, rough[:, None]], axis=1) * (dofs <= layout.n // _ROWS_PER_DOF)

    def shape(view: int, variant: int) -> Shape:
        pair = pairs[view]
        if variant == len(_SIDES):
            return means_shape("a pattern", pair, lambda frame: _cell(frame, pair), *sums[:, view])
        used = _SIDES[variant] ** 2
        surface = _BASIS[:, :used] @ best_fit(gram[view, :used, :used], moment[view, :used])
        return Shape(
            "a pattern", pair, lambda frame: surface[_cell(frame, pair)], dofs.item(view, variant)
        )

    return Leads(gains, dofs, 1 / gains.size, shape)


CORNERS = Probe(0.07, _pairs, _sums, _corners)
SURFACES = Probe(0.07, _pairs, _sums, _surfaces)
