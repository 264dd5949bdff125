"""The first pass: moments, the values that each column takes, and the largest errors."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from r2check._inputs.arrays import Array
from r2check._inputs.columns import Column, SparseValues
from r2check._inputs.pairs import Pair
from r2check._inputs.tables import Table
from r2check._inputs.threads import in_threads
from r2check._metrics.moments import EVERYTHING, PREDICTION, TARGET, Moments, summarise
from r2check._verdict.tally import ROWS_PER_LEVEL, Tally, tally

# When merged partitions hold more labels than this, the rarest are forgotten.
_MOST_LABELS = 500_000
# How many of the largest errors are kept, as possible outliers.
_WORST_KEPT = 256
ROWS_FOR_THREADS = 150_000
# With more features than this, the search over pairs must choose among them.
FEW_FEATURES = 10
# Of a sparse matrix with more columns than this, only the fullest are looked at.
MOST_SPARSE_COLUMNS = 2000


@dataclass(slots=True)
class Profile:
    """One column. `with_prediction` is there only when the search needs the correlation."""

    name: str
    values: Tally | Counter[str]
    is_date: bool = False
    with_prediction: Moments | None = None
    is_target: bool = False

    def merge(self, other: "Profile") -> "Profile":
        a, b = self.with_prediction, other.with_prediction
        values = _merged(self.values, other.values, self.name)
        is_date, is_target = self.is_date or other.is_date, self.is_target and other.is_target
        return Profile(self.name, values, is_date, a and b and a.merge(b), is_target)

    @property
    def importance(self) -> float:
        """How closely the prediction follows this column. Labels come first, being few."""
        m = self.with_prediction
        if m is None:
            return 1.0
        return abs(m.correlation) if 0 < m.y.ss < math.inf and 0 < m.p.ss < math.inf else 0.0


def _merged(a: Tally | Counter[str], b: Tally | Counter[str], name: str) -> Tally | Counter[str]:
    if isinstance(a, Tally) and isinstance(b, Tally):
        return a.merge(b)
    if isinstance(a, Tally) or isinstance(b, Tally):
        raise ValueError(f"{name} changes type between Dask partitions. Give it one dtype.")
    both = a + b
    return Counter(dict(both.most_common(_MOST_LABELS))) if len(both) > _MOST_LABELS else both


def _profile(column: Column, prediction: Array | None, rows_per_id: float) -> Profile:
    if column.labels is not None:
        return Profile(column.name, label_counts(column))
    values = column.values[:] if prediction is None else np.ascontiguousarray(column.values[:])
    found = tally(values, column.name, rows_per_id)
    pair = None if prediction is None else Pair(values, prediction)
    if pair and found.missing:
        pair = pair.take(~np.isnan(values))
    return Profile(
        column.name, found, column.is_date, summarise(TARGET | PREDICTION, pair) if pair else None
    )


def label_counts(column: Column) -> Counter[str]:
    labels, counts = column.labels or [], Counter[str]()
    rows = np.bincount(column.values[:], minlength=len(labels)).tolist()
    for label, count in zip(labels, rows, strict=True):
        if count:
            counts[label] = counts.get(label, 0) + count
    return counts


@dataclass(slots=True)
class Survey:
    """`profiles` follows `Table.columns`. `worst` holds the largest √w·|error|, largest first."""

    moments: Moments
    target: Tally
    profiles: list[Profile]
    groups: set[str] | None
    has_time: bool
    worst: Array
    worst_rows: Array

    def merge(self, other: "Survey") -> "Survey":
        if not self.moments.n or not other.moments.n:
            return self if self.moments.n else other
        worst = np.append(self.worst, other.worst)
        rows = np.append(self.worst_rows, other.worst_rows + self.moments.n)
        order = np.argsort(-worst, kind="stable")[:_WORST_KEPT]
        return Survey(
            self.moments.merge(other.moments),
            self.target.merge(other.target),
            list(map(Profile.merge, self.profiles, other.profiles)),
            None if self.groups is None or other.groups is None else self.groups | other.groups,
            self.has_time,
            worst[order],
            rows[order],
        )


def error_sizes(pair: Pair) -> Array:
    sizes: Array = abs(np.subtract(pair.y, pair.pred, dtype=float))
    return sizes if pair.weight is None else sizes * np.sqrt(pair.weight, dtype=float)


def survey(table: Table, is_whole: bool) -> Survey:
    moments = summarise(EVERYTHING, table.pair)
    if not math.isfinite(moments.sse):
        table.pair.require_finite()
    count = len(table.features)
    # One feature may be the prediction over again; among many, the search needs a ranking.
    prediction = table.pair.pred if count == 1 or count > FEW_FEATURES else None
    columns = table.columns()
    spread = in_threads if is_whole and len(table) >= ROWS_FOR_THREADS else map
    # An id's other rows may lie in other partitions.
    rows_per_id = ROWS_PER_LEVEL if is_whole else 1

    def profile_of(j: int) -> Profile:
        if 0 < j <= count:
            return _profile(columns[j], prediction, rows_per_id)
        return _profile(columns[j], None, math.inf)

    profiles = list(spread(profile_of, range(len(columns))))
    for profile, column in zip(profiles[1:], table.features, strict=False):
        if (
            column.labels is None
            and len(table)
            and column.values[:1].item() == table.pair.y.item(0)
        ):
            profile.is_target = np.array_equal(column.values[:], table.pair.y)
    sizes = error_sizes(table.pair)
    rows = np.argpartition(sizes, -_WORST_KEPT)[-_WORST_KEPT:] if len(sizes) > _WORST_KEPT else None
    rows = sizes.argsort()[::-1] if rows is None else rows[sizes[rows].argsort()[::-1]]
    return Survey(
        moments,
        tally(table.pair.y, "y_true"),
        profiles,
        None if table.groups is None else set(label_counts(table.groups)),
        table.time is not None,
        sizes[rows],
        rows if table.positions is None else table.positions[rows],
    )


def fullest_features(table: Table) -> list[Column]:
    """All the features, unless they are a sparse matrix too wide to make dense."""
    filled = [len(c.values.data) for c in table.features if isinstance(c.values, SparseValues)]
    if len(filled) <= MOST_SPARSE_COLUMNS:
        return table.features
    kept = np.argsort(np.negative(filled), kind="stable")[:MOST_SPARSE_COLUMNS]
    return [table.features[j] for j in sorted(kept)]
