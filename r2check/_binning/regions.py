"""Regions of the rows: ranges of numbers, levels of labels, and crossings of those."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from r2check._binning.data import BinnedData, cell_sums
from r2check._binning.features import GRID, RARE, Feature, Levels, Ordered
from r2check._inputs.arrays import Array
from r2check._inputs.tables import Table

# Each width of window is about this much more than the last, and slides by this part of itself.
_WIDENING, _SLIDE = 1.4, 1 / 4
_INNER = [(1, 4), (2, 5), (3, 6), (4, 7), (2, 6), (3, 5)]
_RANGES = [(0, k) for k in range(1, GRID)] + [(k, GRID) for k in range(1, GRID)] + _INNER
# A column for each range of a grid's side, with 1 in the places that it covers.
GRID_RANGES = np.array(
    [[1.0 * (low <= place < high) for low, high in _RANGES] for place in range(GRID)]
)
_MOST_LEVELS_CROSSED = 100


@cache
def windows(cells: int) -> Array:
    """Where each window of cells starts and stops. Both sides of every step are among them."""
    found = {(0, stop) for stop in range(1, cells)} | {(start, cells) for start in range(1, cells)}
    for width in {round(_WIDENING**k) for k in range(40) if _WIDENING**k < 0.7 * cells}:
        for start in range(1, (cells - width) // 2 + 1, max(1, int(width * _SLIDE))):
            found |= {(start, start + width), (cells - start - width, cells - start)}
    return np.array(sorted(found)).T.copy()


def places_of(data: BinnedData, j: int, size: int) -> Array:
    """For each code, its place: every level if there is room; or else ranges of equal counts, or
    the commonest labels."""
    feature = data.features[j]
    if isinstance(feature, Ordered) and feature.size > size:
        return np.asarray(feature.cell_of * size // data.cells)
    return np.minimum(np.arange(feature.size), size - 1)


def crossed(data: BinnedData, sides: Mapping[int, int]) -> Array:
    """Each row's cell in the table that gives these features so many places each."""
    cell, cells = np.zeros(data.n, np.intp), 1
    for j, size in reversed(list(sides.items())):
        places = places_of(data, j, size)
        cell += (places * cells).take(data.features[j].codes)
        cells *= places.item(-1) + 1
    return cell


@dataclass(frozen=True, eq=False)
class Condition:
    """The rows whose code of one feature is among those chosen. For a number, they form a range."""

    feature: Feature
    chosen: Array

    def holds(self, table: Table) -> Array:
        """For any rows, and not only those that were binned."""
        feature, column = self.feature, table.columns()[self.feature.position]
        if isinstance(feature, Levels):
            read, known = feature.read(column), dict(zip(feature.labels, self.chosen, strict=True))
            is_chosen = [known.get(label, known.get(RARE, False)) for label in read.labels or []]
            return np.asarray(np.array(is_chosen)[read.values[:]])
        values, knots = column.values[:], feature.values
        steps = np.flatnonzero(np.diff(self.chosen[: len(knots)]))
        inside = self.chosen[np.append(0, steps + 1)][knots[steps].searchsorted(values)]
        return np.asarray(np.where(np.isfinite(values), inside, self.chosen[-1]))


@dataclass(frozen=True, eq=False)
class Region:
    conditions: tuple[Condition, ...]

    def rows(self, n: int) -> Array:
        """Of the rows that were binned."""
        inside = np.ones(n, bool)
        for condition in self.conditions:
            inside &= condition.chosen[condition.feature.codes]
        return inside

    def holds(self, table: Table) -> Array:
        inside = np.ones(len(table), bool)
        for condition in self.conditions:
            inside &= condition.holds(table)
        return inside


# From the sums of some terms over each of many regions, with the terms first: how each one scores.
# The first term is a weight.
Merit = Callable[[Array], Array]


def best_region(
    data: BinnedData, features: Sequence[int], terms: Array, merit: Merit
) -> tuple[Region, float, int]:
    """The region of these features with the highest merit, that merit, and how many were tried."""
    if len(features) == 1 and features[0] in data.numbers:
        return _best_range(data, data.numbers[features[0]], terms, merit)
    sides = [_side(data, j, len(features)) for j in features]
    cell = np.zeros(data.n, np.intp)
    for j, (places, _) in zip(features, sides, strict=True):
        cell = cell * (places.max() + 1) + places[data.features[j].codes]
    shape = [places.max() + 1 for places, _ in sides]
    sums = np.array([cell_sums(cell, int(np.prod(shape)), term) for term in terms]).reshape(
        -1, *shape
    )
    for _, ranges in sides:  # each turn takes the first side, and puts its ranges last
        sums = np.moveaxis(sums, 1, -1) if ranges is None else np.moveaxis(sums, 1, -1) @ ranges
    place, top = _best(sums, merit)
    best = np.unravel_index(place, sums.shape[1:])
    conditions = tuple(
        Condition(data.features[j], places == k if ranges is None else ranges[places, k] > 0)
        for j, (places, ranges), k in zip(features, sides, best, strict=True)
    )
    return Region(conditions), top, sums[0].size


def _best(sums: Array, merit: Merit) -> tuple[int, float]:
    """Of the regions that hold any rows: the same one whatever the rounding, and its merit."""
    merits = np.where(sums[0] > 0, merit(sums), -np.inf)
    top = float(merits.max())
    return int((merits >= top - 1e-7 * abs(top)).argmax()), top


def _side(data: BinnedData, j: int, count: int) -> tuple[Array, Array | None]:
    """Each code's place, and the ranges of places to try. None tries each place alone."""
    feature = data.features[j]
    if isinstance(feature, Ordered) and not (
        feature.has_levels and feature.size <= 4 * GRID and count < 3
    ):
        places = np.where(np.arange(feature.size) < len(feature.values), feature.grid_of, GRID)
        return places, np.vstack([GRID_RANGES, np.zeros(GRID_RANGES.shape[1])])[: places.max() + 1]
    places = places_of(
        data, j, feature.size if count == 1 else _MOST_LEVELS_CROSSED if count == 2 else GRID
    )
    if isinstance(feature, Ordered) or (isinstance(feature, Levels) and feature.is_cyclic):
        first, last = np.triu_indices(size := places.max() + 1)
        return places, 1.0 * (
            (first <= np.arange(size)[:, None]) & (np.arange(size)[:, None] <= last)
        )[:, last - first < size - 1]
    return places, None


def _best_range(
    data: BinnedData, number: Ordered, terms: Array, merit: Merit
) -> tuple[Region, float, int]:
    count = len(number.values)
    running = np.zeros((len(terms), count + 1))
    running[:, 1:] = np.cumsum(
        [cell_sums(number.codes, number.size, term)[:count] for term in terms], axis=1
    )
    edges = number.cell_of[:count].searchsorted(np.arange(data.cells + 1))
    spans = np.hstack([edges[windows(data.cells)], [[0], [count]]])
    if number.has_levels:  # a level may share its cell
        spans = np.hstack([spans, [np.arange(count), np.arange(count) + 1]])
    keys = np.sort(spans[0] * (count + 1) + spans[1])
    tried = 1 + int(np.count_nonzero(np.diff(keys)))
    best, top = _best(running[:, spans[1]] - running[:, spans[0]], merit)
    (start, stop), codes = spans[:, best], np.arange(number.size)
    return Region((Condition(number, (start <= codes) & (codes < stop)),)), top, tried
