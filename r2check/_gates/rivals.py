"""Two models' losses on the same rows, as units that can be taken to be independent."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from r2check._binning.features import ordered
from r2check._binning.sample import Census, gathered
from r2check._inputs.arrays import Array, require_same_index
from r2check._inputs.columns import Column, read_features
from r2check._inputs.pairs import Pair, output_count, read_pair
from r2check._inputs.sources import InMemory, Source, flattened, source
from r2check._inputs.tables import Table, read_table
from r2check._inputs.threads import SLICE_ROWS, Sliced
from r2check._losses import SQUARED_ERROR, Loss
from r2check._metrics.paired import Losses
from r2check._verdict import policy
from r2check._verdict.covariance import lagged_products

# On a row that dominates the old model's loss, a new loss within this factor counts as the same.
_ALIKE = 2.0
# A series of T moments is cut into at most this many times ∛T blocks, and at least so many. A
# block lasts this many times as long as the old model's errors remember.
_BLOCKS_PER_ROOT, _LEAST_BLOCKS, _MEMORIES_PER_BLOCK = 2.5, 8, 2


@dataclass(frozen=True, slots=True)
class Rivals:
    """`table` is there if anything more than the rows' losses was given. Its prediction is the new
    model's, its `fixed_part` the old one's, and its last features are the `by` columns."""

    new: Pair
    old: Pair
    table: Table | None = None
    segment_columns: int = 0

    def as_table(self) -> Table:
        plain = {"y_true": self.new.y, "y_new": self.new.pred, "sample_weight": self.new.weight}
        return (
            self.table
            if self.table is not None
            else read_table(plain | {"fixed_part": self.old.pred})
        )

    def output(self, column: int) -> "Rivals":
        table = (
            None
            if self.table is None
            else replace(
                self.table,
                pair=self.table.pair.output(column),
                fixed_part=np.asarray(self.table.fixed_part)[:, column],
            )
        )
        return Rivals(self.new.output(column), self.old.output(column), table, self.segment_columns)


def _read(arguments: dict[str, Any]) -> Rivals:
    require_same_index(arguments)
    new, old = (
        read_pair({key: arguments[key] for key in ("y_true", name, "sample_weight")})
        for name in ("y_new", "y_old")
    )
    if all(arguments[key] is None for key in ("X", "by", "groups", "time")):
        return Rivals(new, old)
    table = read_table(arguments | {"fixed_part": old.pred})
    segments = [
        column.take(table.positions) for column in read_features(arguments["by"], table.length)
    ]
    segments = [replace(column, name="by") if column.name == "X" else column for column in segments]
    return Rivals(new, old, replace(table, features=table.features + segments), len(segments))


def rivals_of(arguments: dict[str, Any]) -> list[Source[Rivals]]:
    """One source of rows for each column of the target."""
    arguments = flattened(arguments, with_coordinates=arguments["X"] is not None)
    rows = source(_read, arguments)
    count = output_count(rows.part.new.y if isinstance(rows, InMemory) else arguments["y_true"])
    return (
        [rows] if count == 1 else [rows.map(partial(Rivals.output, column=k)) for k in range(count)]
    )


def in_slices(rows: Source[Rivals]) -> Source[Rivals]:
    if isinstance(rows, InMemory) and len((whole := rows.part).new.y) > 2 * SLICE_ROWS:
        return Sliced(
            lambda part: Rivals(whole.new.take(part), whole.old.take(part)), len(whole.new.y)
        )
    return rows


@dataclass(frozen=True, slots=True)
class Scoring:
    """Losses are of values over `unit`, with weights over `weight_unit`. An old loss counts as at
    least `floor`, which rounding alone could explain."""

    loss: Loss
    unit: float
    weight_unit: float
    floor: float = 0.0

    def of(self, y: Array, new: Array, old: Array, weight: Array | None) -> tuple[Array, Array]:
        if self.unit != 1:
            y, new, old = y / self.unit, new / self.unit, old / self.unit
        a, b = self.loss.values(y, new), self.loss.values(y, old)
        if self.floor:
            a, b = np.maximum(a, self.floor), np.maximum(b, self.floor)
        return (a, b) if weight is None else (a * (share := weight / self.weight_unit), b * share)

    def by_row(self, rivals: Rivals) -> Losses:
        total = None
        for (y, new, w), (_, old, _) in zip(rivals.new.blocks(), rivals.old.blocks(), strict=True):
            losses = self.of(y, new, old, w)
            total = (
                Losses.of(*losses)
                if total is None
                else total.merge(Losses.of(*losses, total.floor))
            )
        return total or Losses.of(np.empty(0), np.empty(0))

    def of_table(self, table: Table) -> tuple[Array, Array]:
        y, new, old = (
            np.asarray(v, float) for v in (table.pair.y, table.pair.pred, table.fixed_part)
        )
        return self.of(y, new, old, table.weights() * self.weight_unit)

    def score(self, mean: float) -> float:
        """What users know a mean loss by, in their units."""
        return math.sqrt(mean) * self.unit if self.loss == SQUARED_ERROR else mean


def shared_misses(losses: Losses) -> float:
    """The smallest of a few old losses that dominate the rest and stand apart; or infinity."""
    top = np.sort(losses.old)[::-1][: max(int(policy.MOST_OUTLIERS * losses.count), 1) + 1]
    if losses.count < policy.LEAST_ROWS or top[0] <= policy.OUTLYING**2 * top[-1] / losses.count:
        return math.inf
    total, together = losses.totals[1], top[:-1].cumsum()
    apart = (top[:-1] > policy.GAP**2 * top[1:]) & (together > policy.DOMINATING * total)
    apart &= top[:-1] * (losses.count - np.arange(1, len(top))) > policy.OUTLYING**2 * (
        total - together
    )
    apart &= top[1:] > 0
    return float(top[:-1][apart].min(initial=math.inf))


def set_aside(new: Array, old: Array, least: float) -> tuple[Array, Array]:
    """Of each old loss from `least` up, keep only what the new one clearly adds or saves."""
    is_shared = old >= least
    return np.where(is_shared, new - new.clip(old / _ALIKE, old * _ALIKE), new), old * ~is_shared


def table_of(rows: Source[Rivals], scoring: Scoring, is_whole: bool) -> tuple[Table, int]:
    """All the rows if they are in memory and `is_whole`, or else perhaps a sample; and the number
    of `by` columns."""

    def sizes(table: Table) -> Array:
        y, new, old = (
            np.asarray(v, float) for v in (table.pair.y, table.pair.pred, table.fixed_part)
        )
        return np.asarray(abs(np.subtract(*scoring.of(y, new, old, table.pair.weight))))

    def census(rivals: Rivals) -> tuple[Census, int]:
        return Census.of(sizes, rivals.as_table()), rivals.segment_columns

    if isinstance(rows, InMemory) and is_whole:
        return rows.part.as_table(), rows.part.segment_columns
    found, columns = rows.reduce(census, lambda a, b: (a[0].merge(b[0]), a[1]))
    return gathered(rows.map(Rivals.as_table), found, sizes), columns


def clusterings(table: Table) -> Iterator[Array]:
    """Each row's group, and its block of time. Neither depends on the candidate."""
    if table.groups:
        yield np.asarray(table.groups.values[:])
    if table.time:
        moment = ordered(table.time, 0, 1).codes
        errors = np.subtract(table.pair.y, np.asarray(table.fixed_part), dtype=float)
        series = np.bincount(moment, errors / (abs(errors).max() or 1)) / np.bincount(moment)
        products = lagged_products(series - series.mean())
        # Geyer's initial positive sequence (1992).
        memory = (
            2 * products[: np.append(products > 0, False).argmin()].sum() / (products[0] or 1) - 1
        )
        most = min(
            _BLOCKS_PER_ROOT * len(series) ** (1 / 3),
            len(series) / _MEMORIES_PER_BLOCK / max(memory, 1),
        )
        yield moment * min(max(int(most), _LEAST_BLOCKS), len(series)) // len(series)


def by_cluster(codes: Array, new: Array, old: Array) -> Losses:
    present = np.bincount(codes) > 0
    return Losses.of(np.bincount(codes, new)[present], np.bincount(codes, old)[present])


def segment_columns(table: Table, count: int) -> list[Column]:
    return table.features[len(table.features) - count :]
