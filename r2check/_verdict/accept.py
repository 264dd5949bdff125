"""Fit out structure that is known and tolerated, so that the rest can be held to the limits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from r2check._binning.data import BinnedData, cell_sums
from r2check._binning.regions import crossed
from r2check._inputs.arrays import Array
from r2check._losses import Loss
from r2check._verdict.noise import expected_residuals

_SWEEPS, _MOST_CELLS, _ROWS_PER_CELL, _ROWS_PER_SLOPE = 3, 64, 25, 20
# What all but this share of the rows have in common belongs to no column, and is not accepted.
_EXCEPTIONS = 0.1


@dataclass(frozen=True)
class Accepted:
    """`positions` are places in `Table.columns`. Their structure was `share` of the loss."""

    names: tuple[str, ...]
    positions: frozenset[int]
    share: float


def fitted_out(
    data: BinnedData, loss: Loss, entries: Sequence[tuple[str, ...]]
) -> tuple[BinnedData, tuple[Accepted, ...]]:
    """The same rows and features, with the accepted structure added to their predictions."""
    if not entries:
        return data, ()
    table = data.table
    y, pred, weight = table.pair.y, table.pair.pred, table.weights()
    position_of = {column.name: k for k, column in enumerate(table.columns()) if k}
    columns = [[position_of[name] for name in names] for names in entries]
    total, shares = weight @ loss.values(y, pred), np.zeros(len(entries))
    for sweep, (k, positions) in product(range(_SWEEPS), enumerate(columns)):
        for cell, lines in _tables(data, positions):
            residuals = expected_residuals(loss, y, pred, weight)
            missed, dof = _fit(data, cell, lines, residuals, weight / loss.variance(pred))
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
    data: BinnedData, cell: Array, lines: list[int], residuals: Array, metric: Array
) -> tuple[Array, int]:
    """An offset and slopes in each cell, and how many were fitted."""
    rows, weight = np.bincount(cell), cell_sums(cell, 0, metric)
    offsets = cell_sums(cell, 0, metric * residuals) / weight
    missed, dof = (offsets - _shared(offsets, rows))[cell], len(rows)
    left = residuals - offsets[cell]
    for j in [*lines, *([] if data.prediction is None else [data.prediction])]:
        z = data.z[j] - (cell_sums(cell, 0, metric * data.z[j]) / weight)[cell]
        spread = cell_sums(cell, 0, metric * z * z)
        usable = (rows >= _ROWS_PER_SLOPE) & (spread > 1e-9 * weight)
        slopes = cell_sums(cell, 0, metric * z * left) / np.where(usable, spread, np.inf)
        left = left - slopes[cell] * z
        missed += (
            slopes - usable * (j == data.prediction) * _shared(slopes, rows * usable + 1e-9)
        )[cell] * z
        dof += int(usable.sum())
    return missed, dof


def _shared(values: Array, rows: Array) -> float:
    low, high = np.quantile(
        values, [_EXCEPTIONS, 1 - _EXCEPTIONS], weights=rows, method="inverted_cdf"
    )
    return float(min(max(0, low), high))
