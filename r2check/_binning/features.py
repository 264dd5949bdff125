"""A column cut into cells. A row's cell depends on its value alone, never on its place."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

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
# If they are not, and are many, they share this many codes. The extremes keep their own.
_SHARED_CODES, _OWN_CODES = 2048, 256
# Standard scores are cut off here, so that their powers stay finite.
_FURTHEST = 1e4
_NORMAL_SCORES = ndtri(np.arange(0.5, 4095) / 4095)
RARE = "(rare levels)"


@dataclass(frozen=True, eq=False)
class _Binned:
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
class Levels(_Binned):
    """`read` gives the labels of any partition's column, as a column of labels."""

    labels: list[str]
    read: Callable[[Column], Column]
    is_quoted: bool = True
    is_cyclic: bool = False


@dataclass(frozen=True, eq=False)
class Ordered(_Binned):
    """A code is one value, or a few neighbours if there are very many `distinct` ones.

    `values` holds each code's highest, in order. Rows without a finite one share a last code. For
    each code, `cell_of` gives one of `cells` cells of about equal counts, `rank_of` the share of
    rows below it, and `z_of` its mean standard score. Rows without a value get one cell more. `z`
    holds each row's own standard score.
    """

    values: Array
    cell_of: Array
    rank_of: Array
    z_of: Array
    z: Array
    scale: float
    distinct: int
    is_date: bool

    @property
    def has_levels(self) -> bool:
        return _ROWS_PER_LEVEL * self.distinct <= len(self.codes)

    @cached_property
    def normal_of(self) -> Array:
        """The standardised normal score of each code's rank, which no far value can dominate."""
        score: Array = _NORMAL_SCORES.take(_cell_of(self.rank_of, len(_NORMAL_SCORES)))
        score -= score.dot(self.counts) / len(self.codes)
        score /= math.sqrt((score * score).dot(self.counts) / len(self.codes))
        return score


Feature = Levels | Ordered


def binned(column: Column, position: int, cells: int) -> list[Feature]:
    """No feature for a constant column; several for dates, or for numbers with gaps."""
    if column.labels is not None:
        found: list[Feature] = [levels(column, position)]
    else:
        column = replace(column, values=np.ascontiguousarray(column.values[:]))
        found, finite = [], np.count_nonzero(np.isfinite(column.values[:]))
        if finite:
            found.append(number := ordered(column, position, cells, may_share=True))
            for field in fields_of(number.values) if column.is_date else ():
                found.append(_derived(field.read, column, position, is_cyclic=True))
        if finite < len(column.values):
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


def ordered(column: Column, position: int, cells: int, may_share: bool = False) -> Ordered:
    raw = column.values[:]
    is_finite = np.isfinite(raw)
    rows = int(np.count_nonzero(is_finite))
    order = (np.where(is_finite, raw, np.inf) if rows < len(raw) else raw).argsort()[:rows]
    exact = raw.take(order)
    # Measured from the middle row, whole numbers keep their last digits. Quarters cannot overflow.
    is_whole = exact.dtype.kind in "iu" and int(exact[-1]) - int(exact[0]) < 2**63
    if is_whole:
        x = (exact.astype(np.int64) - exact[rows // 2].astype(np.int64)).astype(float) / 4
    else:
        x = np.divide(exact, 4, dtype=float)
        x -= x[rows // 2]
    is_first = np.ones(rows + 1, bool)
    np.greater(x[1:] - x[:-1], 0 if is_whole else _NEAR_TIE * _robust_range(x), out=is_first[1:-1])
    starts = is_first.nonzero()[0]
    distinct = len(starts) - 1
    if may_share and distinct > max(len(raw) / _ROWS_PER_LEVEL, _SHARED_CODES + 2 * _OWN_CODES):
        starts = _shared(starts)
    counts = starts[1:] - starts[:-1]
    rank_of = (starts[:-1] + counts / 2) / rows
    cell_of = _cell_of(rank_of, cells)
    grid_of = np.arange(distinct) if distinct <= GRID else cell_of * GRID // cells
    scale = _standardise(x)
    z_of = np.add.reduceat(x, starts[:-1]) / counts
    codes, z = np.full(len(raw), len(counts)), np.zeros(len(raw))
    codes[order], z[order] = np.arange(len(counts)).repeat(counts), x
    if rows < len(raw):
        counts, cell_of = np.append(counts, len(raw) - rows), np.append(cell_of, cells)
        grid_of = np.append(grid_of, grid_of[len(grid_of) // 2])
        rank_of, z_of = np.append(rank_of, 0.5), np.append(z_of, 0.0)
    base = column.name, position, codes, counts, grid_of
    values = exact[starts[1:] - 1]
    return Ordered(*base, values, cell_of, rank_of, z_of, z, 4 * scale, distinct, column.is_date)


def _shared(starts: Array) -> Array:
    """Fewer places at which a code starts. A value that many rows have stays alone."""
    rows = starts[-1]
    (lumps,) = (np.diff(starts) > 1 + rows // _SHARED_CODES).nonzero()
    is_kept = np.zeros(len(starts), bool)
    is_kept[lumps] = is_kept[lumps + 1] = True
    is_kept[starts.searchsorted(np.arange(_SHARED_CODES) * rows // _SHARED_CODES)] = True
    is_kept[: _OWN_CODES + 1] = is_kept[-_OWN_CODES - 1 :] = True
    return np.asarray(starts[is_kept])


def _cell_of(ranks: Array, cells: int) -> Array:
    return (ranks * (cells * _OFF_ROUND) + (cells * (1 - _OFF_ROUND) / 2 + 1e-9)).astype(np.intp)


def _robust_range(x: Array) -> float:
    """The range of the middle half, so that no sentinel makes real values look tied."""
    return float(x[3 * len(x) // 4] - x[len(x) // 4])


def _standardise(x: Array) -> float:
    """Sorted values, in place. The centre and the scale leave out the extreme 0.5% at each end."""
    trim = len(x) // 200
    low, high = x.item(trim), x.item(-1 - trim)
    if low == high:
        low, high = x.item(0), x.item(-1)
    span = high - low or 1.0
    reach = min(_FURTHEST * span, 1e308)
    x[: x.searchsorted(-reach)], x[x.searchsorted(reach) :] = -reach, reach
    x /= span
    inner = x.clip(low / span, high / span)
    centre = inner.sum() / len(x)
    inner -= centre
    spread = math.sqrt(inner.dot(inner) / len(x)) or 1.0
    x -= centre
    x /= spread
    return spread * span
