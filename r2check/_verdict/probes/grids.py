"""An offset in one region of two features, or any surface over them."""

from itertools import combinations

import numpy as np

from r2check._binning.features import GRID
from r2check._binning.regions import GRID_RANGES
from r2check._inputs.arrays import Array
from r2check._verdict.probes._base import (
    Form,
    Leads,
    Scores,
    TestFunction,
    Totals,
    best_fit,
    best_of,
    cell_means,
    contrasts,
    cosines,
    stepwise_gains,
)

_MOST_FEATURES, _LEAST_ROWS, _ROWS_PER_DOF = 12, 40, 4
# Cosines a side of the smooth surfaces. After them come plain cell means.
_SIDES = np.array([2, 3, 4])
_DOFS = np.append(_SIDES**2 - 1, GRID**2)
_REGIONS = np.kron(GRID_RANGES, GRID_RANGES).astype(np.float32)
_REGION_PRIORS = np.full(_REGIONS.shape[1], 1 / _REGIONS.shape[1])


def _surface_basis() -> Array:
    side = cosines(GRID, int(_SIDES[-1]))
    orders = sorted(np.ndindex(side.shape[1], side.shape[1]), key=max)
    return np.array([np.kron(side[:, a], side[:, b]) for a, b in orders]).T


_BASIS = _surface_basis()
_BASIS_PRODUCTS = np.einsum("ca,cb->cab", _BASIS, _BASIS).reshape(GRID**2, -1)


def propose(scores: Scores) -> dict[str, Leads]:
    data = scores.data
    features = data.leading(range(len(data.features)), _MOST_FEATURES)
    pairs = list(combinations(features, 2))
    if not pairs or data.n < _LEAST_ROWS:
        return {}
    down = data.grid * GRID

    def cell(row: int) -> Array:
        return np.asarray(down[pairs[row][0]] + data.grid[pairs[row][1]], np.intp)

    totals = Totals(np.array([scores.totals(cell(row), GRID**2).sums for row in range(len(pairs))]))
    weight, score = np.array([totals.weight, totals.score], np.float32) @ _REGIONS
    best, top, prior = best_of(contrasts(weight, score, data.n), _REGION_PRIORS)

    def corner(row: int) -> TestFunction:
        return TestFunction(
            Form.OFFSET, pairs[row], _REGIONS[:, best[row]].astype(float)[cell(row)]
        )

    size = _BASIS.shape[1]
    gram, moment = (totals.weight @ _BASIS_PRODUCTS).reshape(-1, size, size), totals.score @ _BASIS
    rough, cells = totals.between()
    dof = np.minimum(_DOFS, cells)
    gains = np.column_stack([stepwise_gains(gram, moment).cumsum(axis=1)[:, _DOFS[:-1] - 1], rough])

    def surface(place: int) -> TestFunction:
        row, variant = divmod(place, len(_DOFS))
        if variant == len(_SIDES):
            return cell_means(Form.PATTERN, pairs[row], cell(row), scores)
        used = _SIDES[variant] ** 2
        heights = _BASIS[:, :used] @ best_fit(gram[row, :used, :used], moment[row, :used])
        return TestFunction(Form.PATTERN, pairs[row], heights[cell(row)], dof.item(row, variant))

    return {
        "corner": Leads(top, 1, prior / len(pairs), corner),
        "surface": Leads(gains * (dof <= data.n // _ROWS_PER_DOF), dof, 1 / gains.size, surface),
    }
