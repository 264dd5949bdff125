"""Fit out structure that is known and tolerated, so that the rest can be held to the limits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from r2check._binning.data import BinnedData
from r2check._binning.regions import crossed
from r2check._inputs.arrays import Array
from r2check._losses import Loss
from r2check._verdict.noise import Fitted, Residuals, expected_residuals, standardised

_SWEEPS, _MOST_CELLS, _ROWS_PER_CELL, _ROWS_PER_SLOPE = 3, 64, 25, 20
# What all but this share of the rows have in common belongs to no column, and is not accepted.
_EXCEPTIONS = 0.1
# A quantile's step along a fit is free, and would magnify its rounding.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Accepted:
    """`positions` are places in `Table.columns`. Their structure was `share` of the loss."""

    names: tuple[str, ...]
    positions: frozenset[int]
    share: float


def fitted_out(
    data: BinnedData, loss: Loss, fitted: Fitted, entries: Sequence[tuple[str, ...]]
) -> tuple[BinnedData, tuple[Accepted, ...]]:
    """The same rows and features, with the accepted structure added to their predictions."""
    if not entries:
        return data, ()
    table = data.table
    y, pred, weight = table.pair.y, table.pair.pred, table.weights()
    noise = standardised(data, loss, fitted)
    position_of = {column.name: k for k, column in enumerate(table.columns()) if k}
    columns = [[position_of[name] for name in names] for names in entries]
    total, shares = weight @ loss.values(y, pred), np.zeros(len(entries))
    for sweep, (k, positions) in product(range(_SWEEPS), enumerate(columns)):
        for cell, lines in _tables(data, positions):
            residuals = expected_residuals(loss, y, pred, weight)
            missed, dof = _fit(data, cell, lines, residuals, noise)
            before, pred = weight @ loss.values(y, pred), loss.corrected(y, pred, missed, weight)
            after = weight @ loss.values(y, pred)
            shares[k] += (before - after * (1 + (not sweep) * dof / max(data.n - dof, 1))) / total
    accepted = map(Accepted, entries, map(frozenset, columns), shares.clip(0, 1).tolist())
    moved = replace(
        table, pair=replace(table.pair, pred=pred), fixed_part=table.columns()[0].values[:]
    )
    return replace(data, table=moved), tuple(accepted)


def _tables(data: BinnedData, positions: list[int]) -> Iterator[tuple[Array, list[int]]]:
    """Each crossing of the columns' features, and the numbers along which its cells may slope."""
    choices = [
        [j for j in data.inputs if data.features[j].position == k] for k in dict.fromkeys(positions)
    ]
    for features in product(*filter(None, choices)):
        cells = (
            int(min(max(data.n / _ROWS_PER_CELL, 2) ** (1 / max(len(features), 1)), _MOST_CELLS))
            + 1
        )
        lines = [j for j in features if not data.features[j].has_levels]
        sides = {j: cells if j in lines else data.features[j].size for j in features}
        if sides:
            yield np.unique(crossed(data, sides), return_inverse=True)[1], lines


def _fit(
    data: BinnedData, cell: Array, lines: list[int], errors: Array, noise: Residuals
) -> tuple[Array, int]:
    """In each cell: an offset that grows with the noise, slopes along the lines, a slope along the
    prediction, and a plain offset. Also how many were fitted."""
    rows, weight, scale = np.bincount(cell), noise.mass * noise.design**2, noise.scale
    level = [] if data.prediction is None else [data.z[0] / scale]
    terms = [np.ones(data.n), *(data.z[j] for j in lines), *level, 1 / scale]
    missed, dof, left = np.zeros(data.n), 0, errors / scale
    wholes = [np.bincount(cell, weight * z * z) for z in terms]
    for k, z in enumerate(terms):
        spread = np.bincount(cell, weight * z * z)
        usable = (rows >= _ROWS_PER_SLOPE * bool(k)) & (spread > 1e-9 * wholes[k])
        if not usable.any():
            continue
        spread[~usable] = np.inf
        slopes = np.bincount(cell, weight * z * left) / spread
        left, dof = left - slopes[cell] * z, dof + int(usable.sum())
        if not 0 < k <= len(lines):
            chance = (
                np.bincount(cell, (weight * z * left) ** 2) / spread @ (rows / (rows - 1).clip(1))
            )
            slopes[usable] -= _shared(slopes[usable], spread[usable], chance, rows[usable])
        missed += slopes[cell] * z
        # Gram-Schmidt, within cells.
        for later in range(k + 1, len(terms)):
            overlap = np.bincount(cell, weight * z * terms[later]) / spread
            terms[later] = terms[later] - overlap[cell] * z
    missed *= scale
    return missed * (abs(missed) > _ROUNDING * abs(errors).max()), dof


def _shared(values: Array, spread: Array, noise: float, rows: Array) -> float:
    """What nearly all cells have in common. By chance, their weighted sum of squares would be
    `noise`, so they are first shrunk towards their mean (James and Stein, 1961)."""
    mean = np.average(values, weights=spread)
    between = spread @ (values - mean) ** 2
    real = 1 - noise / between if between > noise else 0
    ends = np.quantile(values, [_EXCEPTIONS, 1 - _EXCEPTIONS], weights=rows, method="inverted_cdf")
    low, high = mean + real * (ends - mean)
    return float(min(max(0, low), high))
