"""The first pass: moments, the values that each column takes, and the largest errors."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from r2check._inputs.arrays import Array, require_bounded
from r2check._inputs.columns import Column, SparseValues
from r2check._inputs.pairs import BLOCK_ROWS, Pair
from r2check._inputs.tables import Table
from r2check._inputs.threads import in_threads
from r2check._metrics.moments import EVERYTHING, PREDICTION, TARGET, Moments, summarise

# A column with more distinct values than this is described by its quantiles.
MOST_KNOTS = 4096
_QUANTILES = np.linspace(0, 1, MOST_KNOTS)
_ONES, _RANKS = np.ones(MOST_KNOTS), np.arange(1, MOST_KNOTS + 1)
# Values with this many rows each are levels. If whole they may be ids, and far more are kept.
_MOST_IDS, ROWS_PER_LEVEL = 250_000, 3
# Values closer than this share of the column's range differ only by rounding.
_NEAR_TIE = 1e-12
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
class Tally:
    """Sorted values, and how many rows are at or below each. If not `exact`, they are quantiles."""

    knots: Array
    cumulative: Array
    lowest: float
    missing: int
    distinct: int
    exact: bool

    @property
    def is_untied(self) -> bool:
        """Whether every row is a knot of its own."""
        return not len(self.knots) or self.cumulative.item(-1) == len(self.knots)

    @property
    def counts(self) -> Array:
        if self.is_untied:
            return _ONES[: len(self.knots)]
        counts = self.cumulative.astype(float)
        counts[1:] -= self.cumulative[:-1]
        return counts

    def merge(self, other: "Tally") -> "Tally":
        values, counts = np.append(self.knots, other.knots), np.append(self.counts, other.counts)
        order = values.argsort()
        merged = _tally(
            values[order],
            counts[order].cumsum(dtype=int),
            self.missing + other.missing,
            self.exact and other.exact,
        )
        merged.lowest = min(self.lowest, other.lowest)
        merged.exact &= self.exact and other.exact
        return merged


def tally(column: Array, name: str, may_be_ids: bool = False) -> Tally:
    values = np.array(column, float)
    values.sort()
    present = len(values)
    if present and math.isnan(values.item(-1)):
        present = int(values.searchsorted(np.nan))
    if present and (math.isinf(values.item(0)) or math.isinf(values.item(present - 1))):
        require_bounded(column, name)
    return _tally(values[:present], None, len(values) - present, may_be_ids)


def _tally(values: Array, cumulative: Array | None, missing: int, may_be_ids: bool) -> Tally:
    if not len(values):
        return Tally(values, np.zeros(0, int), math.inf, missing, 0, True)
    trim = len(values) // 20
    tie = _NEAR_TIE * values.item(-1 - trim) - _NEAR_TIE * values.item(trim)
    is_last = np.empty(len(values), bool)
    is_last[-1] = True
    for start in range(0, len(values), BLOCK_ROWS):
        block = values[start : start + BLOCK_ROWS + 1]
        np.greater(block[1:], block[:-1] + tie, out=is_last[start : start + len(block) - 1])
    distinct = int(np.count_nonzero(is_last))
    if cumulative is None and distinct == len(values) <= MOST_KNOTS:
        return Tally(values, _RANKS[:distinct], values.item(0), missing, distinct, True)
    rows = len(values) if cumulative is None else cumulative.item(-1)
    exact = distinct <= MOST_KNOTS or (
        may_be_ids
        and distinct <= min(_MOST_IDS, rows / ROWS_PER_LEVEL)
        and not (values[is_last] % 1).any()
    )
    if exact:
        ends = is_last.nonzero()[0]
    else:
        ranks = (_QUANTILES * (rows - 1)).astype(np.intp)
        ends = ranks if cumulative is None else cumulative.searchsorted(ranks, "right")
        tied = (~is_last[ends]).nonzero()[0]
        ends[tied] = values.searchsorted(values[ends[tied]] + tie, "right") - 1
        ends = ends[np.append(ends[:-1] < ends[1:], True)]
    below = ends + 1 if cumulative is None else cumulative[ends]
    return Tally(values[ends], below, values.item(0), missing, distinct, exact)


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


def _profile(column: Column, prediction: Array | None, is_feature: bool) -> Profile:
    if column.labels is not None:
        return Profile(column.name, label_counts(column))
    values = column.values[:] if prediction is None else np.ascontiguousarray(column.values[:])
    found = tally(values, column.name, may_be_ids=is_feature)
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


def survey(table: Table, threaded: bool) -> Survey:
    moments = summarise(EVERYTHING, table.pair)
    if not math.isfinite(moments.sse):
        table.pair.require_finite()
    count = len(table.features)
    # One feature may be the prediction over again; among many, the search needs a ranking.
    prediction = table.pair.pred if count == 1 or count > FEW_FEATURES else None
    columns = table.columns()
    spread = in_threads if threaded and len(table) >= ROWS_FOR_THREADS else map
    profiles = list(
        spread(
            lambda j: _profile(columns[j], prediction if 0 < j <= count else None, 0 < j <= count),
            range(len(columns)),
        )
    )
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
