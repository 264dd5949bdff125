"""Rows in memory with their binned features, in the forms that a search reads."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from r2check._binning.features import GRID, Feature, Ordered, binned
from r2check._inputs.arrays import Array
from r2check._inputs.tables import Table
from r2check._inputs.threads import in_threads

# Cells a feature, by the most rows that they serve.
_CELLS = (1000, 64), (20_000, 128), (math.inf, 512)
_ROWS_FOR_THREADS = 50_000


@dataclass(frozen=True, eq=False)
class BinnedData:
    """Each matrix has a row for each feature, and a column for each row of the table."""

    table: Table
    features: tuple[Feature, ...]
    cells: int

    @cached_property
    def n(self) -> int:
        return len(self.table)

    @cached_property
    def prediction(self) -> int | None:
        """The feature that is the prediction, unless that is constant or repeats another."""
        return 0 if self.features and not self.features[0].position else None

    @cached_property
    def inputs(self) -> list[int]:
        """Every feature but the prediction."""
        return [j for j, feature in enumerate(self.features) if feature.position]

    @cached_property
    def numbers(self) -> dict[int, Ordered]:
        return {j: f for j, f in enumerate(self.features) if isinstance(f, Ordered)}

    @cached_property
    def scored(self) -> list[int]:
        """Two levels can be multiplied like numbers; more cannot."""
        return list(self.z)

    @cached_property
    def z(self) -> dict[int, Array]:
        """The standard scores of each feature that has them."""
        found = {}
        for j, feature in enumerate(self.features):
            if isinstance(feature, Ordered):
                found[j] = feature.z
            elif feature.size == 2:
                share = feature.counts[1] / self.n
                found[j] = (feature.codes - share) / math.sqrt(share * (1 - share))
        return found

    @cached_property
    def normal_scores(self) -> Array:
        """Those of the ranks. Two levels have their standard scores, and more have 0."""
        scores = np.zeros((len(self.features), self.n), np.float32)
        for j, z in self.z.items():
            number = self.numbers.get(j)
            scores[j] = number.normal_of.take(number.codes) if number else z
        return scores

    def stacked(self, features: Sequence[int], dtype: type = float) -> Array:
        """Their standard scores, as a new matrix."""
        return np.array([self.z[j] for j in features], dtype).reshape(-1, self.n)

    def cell_of_rows(self, j: int) -> Array:
        return self.numbers[j].cell_of.take(self.numbers[j].codes)

    @cached_property
    def grid(self) -> Array:
        return np.array([f.grid_of.astype(np.uint8).take(f.codes) for f in self.features])

    def leading(self, among: Sequence[int], most: int) -> list[int]:
        """The features that the prediction follows most closely, in their own order."""
        if len(among) <= most:
            return list(among)
        return sorted(sorted(among, key=lambda j: -self._closeness[j])[:most])

    @cached_property
    def _closeness(self) -> list[float]:
        if self.prediction is None:
            return [0.0] * len(self.features)
        rank = self.normal_scores[0].astype(float)
        sums = [cell_sums(grid, GRID, rank) for grid in self.grid]
        counts = [np.bincount(f.grid_of, f.counts, GRID) for f in self.features]
        return list((np.square(sums) / np.maximum(counts, 1) / self.n).sum(axis=1).round(5))

    def column_name(self, j: int) -> str:
        """A date's weekday is a feature of its own, but belongs to the date's column."""
        return self._names[self.features[j].position]

    @cached_property
    def _names(self) -> list[str]:
        return [column.name for column in self.table.columns()]


def bin_table(table: Table) -> BinnedData:
    cells = next(cells for most, cells in _CELLS if len(table) <= most)
    columns = table.columns()

    def features_of(position: int) -> list[Feature]:
        return (
            []
            if position and is_target(table, position)
            else binned(columns[position], position, cells)
        )

    spread = in_threads if len(table) >= _ROWS_FOR_THREADS else map
    features = [f for each in spread(features_of, range(len(columns))) for f in each]
    if len(features) == 2 and _are_one_line(*features):
        del features[0]
    return BinnedData(table, tuple(features), cells)


def is_target(table: Table, position: int) -> bool:
    if not 0 < position <= len(table.features):
        return False
    column, y = table.features[position - 1], table.pair.y
    return (
        column.labels is None
        and column.values[:1][0] == y[0]
        and np.array_equal(column.values[:], y)
    )


def _are_one_line(prediction: Feature, feature: Feature) -> bool:
    """The prediction of a line in one feature is that feature over again."""
    if (
        prediction.position
        or not isinstance(prediction, Ordered)
        or not isinstance(feature, Ordered)
    ):
        return False
    a, b = prediction.z, feature.z
    return bool(abs(a @ b) > (1 - 1e-12) * math.sqrt((a @ a) * (b @ b)))


def cell_sums(codes: Array, size: int, values: Array | None) -> Array:
    """The sum of the values in each cell. None counts the rows."""
    return np.asarray(np.bincount(codes, values, size), float)
