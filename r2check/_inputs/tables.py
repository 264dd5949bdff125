"""Everything that a verdict looks at, row by row."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from r2check._inputs.arrays import Array, require_finite
from r2check._inputs.columns import Column, read_column, read_features, read_groups
from r2check._inputs.pairs import Pair, output_count, read_pair
from r2check._inputs.sources import InMemory, Source, source


@dataclass(frozen=True, slots=True)
class Table:
    """`positions` gives each row's place in the caller's data, once some are left out.

    `fixed_part` is the prediction without whatever was estimated from the row's own noise.
    """

    pair: Pair
    features: list[Column]
    groups: Column | None
    time: Column | None
    positions: Array | None = None
    fixed_part: Array | None = None

    def __len__(self) -> int:
        return len(self.pair.y)

    def columns(self) -> list[Column]:
        """What the residuals are compared with: the prediction, the features, and time."""
        time = [self.time] if self.time else []
        prediction = self.pair.pred if self.fixed_part is None else self.fixed_part
        return [Column("the prediction", prediction), *self.features, *time]

    def take(self, rows: Array) -> "Table":
        return Table(
            self.pair.take(rows),
            [column.take(rows) for column in self.features],
            self.groups and self.groups.take(rows),
            self.time and self.time.take(rows),
            rows if self.positions is None else self.positions[rows],
            None if self.fixed_part is None else self.fixed_part[rows],
        )

    def followed_by(self, other: "Table") -> "Table":
        a, b = self.pair, other.pair
        weight = None if a.weight is None or b.weight is None else np.append(a.weight, b.weight)
        return Table(
            Pair(np.append(a.y, b.y), np.append(a.pred, b.pred), weight),
            list(map(_joined, self.features, other.features)),
            self.groups and other.groups and _joined(self.groups, other.groups),
            self.time and other.time and _joined(self.time, other.time),
        )


def _joined(a: Column, b: Column) -> Column:
    if not len(a.values) or not len(b.values):
        return a if len(a.values) else b
    if (a.labels is None) != (b.labels is None):  # a partition with no text has no type
        a, b = a.labelled(), b.labelled()
    if a.labels is None or b.labels is None:
        return replace(a, values=np.append(a.values[:], b.values[:]))
    values = np.append(a.values[:], b.values[:] + len(a.labels))
    return replace(a, values=values, labels=a.labels + b.labels)


def _read_table(arguments: dict[str, Any]) -> Table:
    pair = read_pair(arguments)
    rows, groups, time = len(pair.y), arguments["groups"], arguments["time"]
    table = Table(
        pair,
        read_features(arguments["X"], rows),
        None if groups is None else read_groups(groups, rows),
        None if time is None else _read_time(time, rows),
        fixed_part=arguments.get("fixed_part"),
    )
    if pair.weight is None or pair.weight.all():
        return table
    pair.require_finite()
    return table.take(np.flatnonzero(pair.weight))


def _read_time(value: Any, rows: int) -> Column:
    column = read_column(value, "time", rows)
    if column.labels is not None and rows:
        raise TypeError("time holds text or labels, which have no order. Pass dates or numbers.")
    require_finite(column.values[:], "time", "Give every row a time.")
    return column


def tables(arguments: dict[str, Any]) -> list[Source[Table]]:
    """One source of rows for each column of the target."""
    rows = source(_read_table, arguments)
    count = output_count(rows.part.pair.y if isinstance(rows, InMemory) else arguments["y_true"])
    if count == 1:
        return [rows]

    def output(column: int) -> Source[Table]:
        return rows.map(lambda table: replace(table, pair=table.pair.output(column)))

    return list(map(output, range(count)))
