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
    weight, scale = noise.mass * noise.design**2, noise.scale
    level = [] if data.prediction is None else [data.z[0] / scale]
    common = [np.ones(data.n), *level, 1 / scale]
    terms = [common[0], *(data.z[j] for j in lines), *common[1:]]
    overall = [each.slopes.item() for each in _in_turn(0 * cell, common, errors / scale, weight)]
    overall[1:1] = [0.0] * len(lines)  # a slope along the column is all its own
    missed, dof = np.zeros(data.n), 0
    for each, most in zip(_in_turn(cell, terms, errors / scale, weight), overall, strict=True):
        # What shows only within the cells is a side effect of their structure.
        shared = np.clip(each.shared(), min(most, 0), max(most, 0))
        missed += (each.slopes - shared * (each.rows > 0))[cell] * each.term * scale
        dof += int(np.count_nonzero(each.rows))
    return missed * (abs(missed) > _ROUNDING * abs(errors).max()), dof


@dataclass(frozen=True)
class _Slopes:
    """Of one term in each cell, with its sum of squares there. A cell without a slope has 0 `rows`.

    By chance alone, the slopes' weighted sum of squares would be `chance`.
    """

    term: Array
    slopes: Array
    spread: Array
    rows: Array
    chance: float

    def shared(self) -> float:
        """What nearly all have in common, once they are shrunk (James and Stein, 1961)."""
        if not self.rows.any():
            return 0.0
        mean = np.average(self.slopes, weights=self.spread)
        between = self.spread @ (self.slopes - mean) ** 2
        real = 1 - self.chance / between if between > self.chance else 0
        shares = [_EXCEPTIONS, 1 - _EXCEPTIONS]
        ends = np.quantile(self.slopes, shares, weights=self.rows, method="inverted_cdf")
        low, high = mean + real * (ends - mean)
        return float(min(max(0, low), high))


def _in_turn(cell: Array, terms: list[Array], left: Array, weight: Array) -> Iterator[_Slopes]:
    """Least squares within cells, of each term beyond those before it (Gram-Schmidt)."""
    rows, done = np.bincount(cell), list[tuple[Array, Array]]()
    for z in terms:
        whole = np.bincount(cell, weight * z * z)
        for before, inverse in done:
            z = z - (np.bincount(cell, weight * before * z) * inverse)[cell] * before
        spread = np.bincount(cell, weight * z * z)
        usable = (rows >= _ROWS_PER_SLOPE * bool(done)) & (spread > 1e-9 * whole)
        inverse = 1 / np.where(usable, spread, np.inf)
        slopes = np.bincount(cell, weight * z * left) * inverse
        left = left - slopes[cell] * z
        chance = np.bincount(cell, (weight * z * left) ** 2) * inverse @ (rows / (rows - 1).clip(1))
        done.append((z, inverse))
        yield _Slopes(z, slopes, spread * usable, rows * usable, chance)
