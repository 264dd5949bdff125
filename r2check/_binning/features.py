"""A column cut into cells. A row's cell depends on its value alone, never on its place."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from r2check._binning.dates import fields_of
from r2check._inputs.arrays import Array
from r2check._inputs.columns import MISSING, Column

# Places a side when features are crossed.
GRID = 8
# Moves the edges of cells off simple fractions, where rounding would decide the side.
_OFF_ROUND = 0.99987654
# Values closer than this share of the column's range differ only by rounding.
_NEAR_TIE = 1e-12
# A number's values are also levels if they have this many rows each, on average.
_ROWS_PER_LEVEL = 2
# Standard scores are cut off here, so that their powers stay finite.
_FURTHEST = 1e4
RARE = "(rare levels)"


@dataclass(frozen=True, eq=False)
class BinnedFeature:
    """`codes` numbers each row's level or distinct value, and `counts` holds the rows of each code.

    `position` is the column's place in `Table.columns`. `grid_of` maps codes to `GRID` places.
    """

    name: str
    position: int
    codes: Array
    counts: Array
    grid_of: Array

    @property
    def size(self) -> int:
        return len(self.counts)

    @property
    def has_levels(self) -> bool:
        return True


@dataclass(frozen=True, eq=False)
class Levels(BinnedFeature):
    """`read` gives the labels of any partition's column, as a column of labels."""

    labels: list[str]
    read: Callable[[Column], Column]
    is_quoted: bool = True
    is_cyclic: bool = False


@dataclass(frozen=True, eq=False)
class Ordered(BinnedFeature):
    """`values` holds each code's value, in order. Rows without a finite one share a last code.

    For each code, `cell_of` gives one of `cells` cells of about equal counts, `rank_of` the share
    of rows below it, and `z_of` its standard score. Rows without a value get one cell more.
    """

    values: Array
    cell_of: Array
    rank_of: Array
    z_of: Array
    scale: float
    is_date: bool

    @property
    def has_levels(self) -> bool:
        return _ROWS_PER_LEVEL * self.size <= len(self.codes)


def binned(column: Column, position: int, cells: int) -> list[BinnedFeature]:
    """No feature for a constant column; several for dates, or for numbers with gaps."""
    if column.labels is not None:
        found: list[BinnedFeature] = [levels(column, position)]
    else:
        values = column.values[:]
        is_finite = np.isfinite(values)
        found = []
        if is_finite.any():
            found.append(number := ordered(column, position, cells, is_finite))
            for field in fields_of(number.values) if column.is_date else ():
                found.append(_derived(field.read, column, position, is_cyclic=True))
        if not is_finite.all():
            found.append(_derived(_presence, column, position, is_cyclic=False))
    return [f for f in found if (len(f.values) if isinstance(f, Ordered) else f.size) > 1]


def levels(column: Column, position: int) -> Levels:
    """Commonest first. Levels seen only once say nothing alone, and share the last code."""
    labels, label_of = np.unique(np.array(column.labels, object), return_inverse=True)
    codes = label_of[column.values[:]]
    counts = np.bincount(codes, minlength=len(labels))
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts > 1)]
    code_of = np.full(len(labels), len(order))
    code_of[order] = np.arange(len(order))
    counts = np.bincount(codes := code_of[codes])
    names = [*labels[order].tolist(), RARE][: len(counts)]
    grid_of = np.minimum(np.arange(len(counts)), GRID - 1)
    return Levels(column.name, position, codes, counts, grid_of, names, Column.labelled)


def _presence(column: Column) -> Column:
    values = column.values[:]
    codes = np.isnan(values) + 2 * (values == np.inf) + 3 * (values == -np.inf)
    return Column(column.name, codes, ["present", "missing", "infinite", "minus infinite"])


def _derived(
    read: Callable[[Column], Column], column: Column, position: int, is_cyclic: bool
) -> Levels:
    derived = read(column)
    counts = np.bincount(derived.values[:])
    seen = np.flatnonzero(counts)
    codes = (np.cumsum(counts > 0) - 1)[derived.values[:]]
    labels = [(derived.labels or [MISSING])[k] for k in seen]
    grid_of = np.arange(len(seen)) * min(GRID, len(seen)) // len(seen)
    return Levels(
        derived.name, position, codes, counts[seen], grid_of, labels, read, False, is_cyclic
    )


def ordered(column: Column, position: int, cells: int, is_finite: Array | None = None) -> Ordered:
    raw = column.values[:]
    rows = len(raw) if is_finite is None else int(np.count_nonzero(is_finite))
    has_gaps = is_finite is not None and rows < len(raw)
    order = (np.where(np.isfinite(raw), raw, np.nan) if has_gaps else raw).argsort()
    exact = raw[order[:rows]]
    # Measured from the middle row, whole numbers keep their last digits. Quarters cannot overflow.
    is_whole = exact.dtype.kind in "iu" and int(exact[-1]) - int(exact[0]) < 2**63
    if is_whole:
        x = (exact.astype(np.int64) - exact[rows // 2].astype(np.int64)).astype(float) / 4
    else:
        x = np.divide(exact, 4, dtype=float) - float(exact[rows // 2]) / 4
    is_first = np.ones(rows + 1, bool)
    np.greater(x[1:] - x[:-1], 0 if is_whole else _NEAR_TIE * _robust_range(x), out=is_first[1:-1])
    starts = is_first.nonzero()[0]
    counts = starts[1:] - starts[:-1]
    codes = np.full(len(raw), len(counts))
    codes[order[:rows]] = np.arange(len(counts)).repeat(counts)
    rank_of = (starts[:-1] + counts / 2) / rows
    cell_of = (rank_of * (cells * _OFF_ROUND) + (cells * (1 - _OFF_ROUND) / 2 + 1e-9)).astype(
        np.intp
    )
    grid_of = np.arange(len(counts)) if len(counts) <= GRID else cell_of * GRID // cells
    z_of, scale = _standard_scores(x[starts[:-1]], counts, x)
    if rows < len(raw):
        counts, cell_of = np.append(counts, len(raw) - rows), np.append(cell_of, cells)
        grid_of = np.append(grid_of, grid_of[len(grid_of) // 2])
        rank_of, z_of = np.append(rank_of, 0.5), np.append(z_of, 0.0)
    values = exact[starts[1:] - 1]
    return Ordered(
        column.name,
        position,
        codes,
        counts,
        grid_of,
        values,
        cell_of,
        rank_of,
        z_of,
        4 * scale,
        column.is_date,
    )


def _robust_range(x: Array) -> float:
    """The range of the middle half, so that no sentinel makes real values look tied."""
    return float(x[3 * len(x) // 4] - x[len(x) // 4])


def _standard_scores(values: Array, counts: Array, x: Array) -> tuple[Array, float]:
    """The centre and the scale leave out the extreme 0.5% of the rows at each end."""
    trim = len(x) // 200
    low, high = x.item(trim), x.item(-1 - trim)
    if low == high:
        low, high = x.item(0), x.item(-1)
    span = high - low or 1.0
    inner = values.clip(low, high) / span
    centre = float(inner.dot(counts)) / len(x)
    inner -= centre
    spread = (float(inner.dot(inner * counts)) / len(x)) ** 0.5 or 1.0
    reach = min(_FURTHEST * span, 1e308)
    return (values.clip(-reach, reach) / span - centre) / spread, spread * span
