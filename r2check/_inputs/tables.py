"""Everything that a verdict looks at, row by row."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from r2check._inputs.arrays import Array, require_finite
from r2check._inputs.columns import Column, read_column, read_features, read_groups
from r2check._inputs.pairs import Pair, appended, output_count, read_pair
from r2check._inputs.sources import InMemory, Source, flattened, source
from r2check._inputs.threads import SLICE_ROWS, Sliced

PREDICTION = "the prediction"


@dataclass(frozen=True, slots=True)
class Table:
    """`positions` gives each row's place among the caller's `length` rows.

    `fixed_part` is the prediction without whatever was estimated from the row's own noise.
    `inclusion` is each row's chance of being here, if these rows are a sample.
    """

    pair: Pair
    features: list[Column]
    groups: Column | None
    time: Column | None
    positions: Array
    length: int
    fixed_part: Array | None = None
    inclusion: Array | None = None

    def __len__(self) -> int:
        return len(self.pair.y)

    def columns(self) -> list[Column]:
        """What the residuals are compared with: the prediction, the features, and time."""
        time = [self.time] if self.time else []
        prediction = self.pair.pred if self.fixed_part is None else self.fixed_part
        return [Column(PREDICTION, prediction), *self.features, *time]

    def weights(self) -> Array:
        """How much of the whole data each row stands for, with a mean of 1."""
        weight = np.ones(len(self))
        if self.pair.weight is None and self.inclusion is None:
            return weight
        if self.pair.weight is not None:
            weight *= self.pair.weight / self.pair.weight.max()
        if self.inclusion is not None:
            weight /= self.inclusion
        return np.asarray(weight / weight.mean())

    def take(self, rows: Array) -> "Table":
        return Table(
            self.pair.take(rows),
            [column.take(rows) for column in self.features],
            self.groups and self.groups.take(rows),
            self.time and self.time.take(rows),
            self.positions[rows],
            self.length,
            None if self.fixed_part is None else self.fixed_part[rows],
            None if self.inclusion is None else self.inclusion[rows],
        )

    def followed_by(self, other: "Table") -> "Table":
        return Table(
            self.pair.followed_by(other.pair),
            list(map(_joined, self.features, other.features)),
            self.groups and other.groups and _joined(self.groups, other.groups),
            self.time and other.time and _joined(self.time, other.time),
            np.append(self.positions, other.positions + self.length),
            self.length + other.length,
            appended(self.fixed_part, other.fixed_part),
            appended(self.inclusion, other.inclusion),
        )


def _joined(a: Column, b: Column) -> Column:
    if not len(a.values) or not len(b.values):
        return a if len(a.values) else b
    if (a.labels is None) != (b.labels is None):  # a partition with no text has no type
        a, b = a.labelled(), b.labelled()
    if a.labels is None or b.labels is None:
        return replace(a, values=np.append(a.values[:], b.values[:]))
    code_of = {label: code for code, label in enumerate(dict.fromkeys(a.labels + b.labels))}
    codes = [np.array([code_of[label] for label in c.labels or []])[c.values[:]] for c in (a, b)]
    return replace(a, values=np.append(*codes), labels=list(code_of))


def read_table(arguments: dict[str, Any]) -> Table:
    """Convert arguments that begin with the observations and the predictions."""
    pair = read_pair(arguments)
    rows, groups, time = len(pair.y), arguments.get("groups"), arguments.get("time")
    features = read_features(arguments.get("X"), rows)
    known = {column.name for column in features}
    features += [
        c for c in read_features(arguments.get("coordinates"), rows) if c.name not in known
    ]
    table = Table(
        pair,
        features,
        None if groups is None else read_groups(groups, rows),
        None if time is None else _read_time(time, rows),
        np.arange(rows),
        rows,
        arguments.get("fixed_part"),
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


def _expanded(table: Table, frequency: Array) -> Source[Table]:
    """Each row as often as its frequency says, made only a slice at a time."""
    ends = np.cumsum(frequency[table.positions].astype(np.int64))
    total = int(ends[-1])

    def take(part: slice) -> Table:
        places = np.arange(*part.indices(total))
        rows = table.take(ends.searchsorted(places, "right"))
        return replace(rows, positions=np.arange(len(places)), length=len(places))

    return Sliced(take, total) if total > SLICE_ROWS else InMemory(take(slice(None)))


def tables(arguments: dict[str, Any]) -> list[Source[Table]]:
    """One source of rows for each column of the target."""
    arguments = flattened(arguments, with_coordinates=True)
    rows = source(read_table, arguments)
    if "frequency" in arguments and isinstance(rows, InMemory):
        return [_expanded(rows.part, arguments["frequency"])]
    count = output_count(rows.part.pair.y if isinstance(rows, InMemory) else arguments["y_true"])
    if count == 1:
        return [rows]

    def output(column: int) -> Source[Table]:
        return rows.map(lambda table: replace(table, pair=table.pair.output(column)))

    return list(map(output, range(count)))
