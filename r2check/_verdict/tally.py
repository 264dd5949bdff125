"""The values that a numeric column takes, in a form that merges across partitions."""

import math
from dataclasses import dataclass

import numpy as np

from r2check._inputs.arrays import Array, require_bounded
from r2check._inputs.pairs import BLOCK_ROWS

# A column with more distinct values than this is described by its quantiles.
MOST_KNOTS = 4096
_QUANTILES = np.linspace(0, 1, MOST_KNOTS)
_ONES, _RANKS = np.ones(MOST_KNOTS), np.arange(1, MOST_KNOTS + 1)
# Values with this many rows each are levels. If whole they may be ids, and far more are kept.
_MOST_IDS, ROWS_PER_LEVEL = 250_000, 3
# Values closer than this share of the column's range differ only by rounding.
_NEAR_TIE = 1e-12


@dataclass(slots=True)
class Tally:
    """Sorted values, and how many rows are at or below each. If not `exact`, they are quantiles.

    Whole numbers stay exact for longer if they have `rows_per_id` rows each.
    """

    knots: Array
    cumulative: Array
    lowest: float
    missing: int
    distinct: int
    exact: bool
    rows_per_id: float

    @property
    def is_untied(self) -> bool:
        """Whether the rows are few, and each is a knot of its own."""
        return not len(self.knots) or self.cumulative.item(-1) == len(self.knots) <= MOST_KNOTS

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
            self.rows_per_id if self.exact and other.exact else math.inf,
        )
        merged.lowest = min(self.lowest, other.lowest)
        merged.exact &= self.exact and other.exact
        return merged


def tally(column: Array, name: str, rows_per_id: float = math.inf) -> Tally:
    values = np.array(column, float)
    values.sort()
    present = len(values)
    if present and math.isnan(values.item(-1)):
        present = int(values.searchsorted(np.nan))
    if present and (math.isinf(values.item(0)) or math.isinf(values.item(present - 1))):
        require_bounded(column, name)
    return _tally(values[:present], None, len(values) - present, rows_per_id)


def _tally(values: Array, cumulative: Array | None, missing: int, rows_per_id: float) -> Tally:
    if not len(values):
        return Tally(values, np.zeros(0, int), math.inf, missing, 0, True, rows_per_id)
    trim = len(values) // 20
    tie = _NEAR_TIE * values.item(-1 - trim) - _NEAR_TIE * values.item(trim)
    is_last = np.empty(len(values), bool)
    is_last[-1] = True
    for start in range(0, len(values), BLOCK_ROWS):
        block = values[start : start + BLOCK_ROWS + 1]
        np.greater(block[1:], block[:-1] + tie, out=is_last[start : start + len(block) - 1])
    distinct = int(np.count_nonzero(is_last))
    if cumulative is None and distinct == len(values) <= MOST_KNOTS:
        return Tally(
            values, _RANKS[:distinct], values.item(0), missing, distinct, True, rows_per_id
        )
    rows = len(values) if cumulative is None else cumulative.item(-1)
    exact = distinct <= MOST_KNOTS or (
        distinct <= min(_MOST_IDS, rows / rows_per_id) and not (values[is_last] % 1).any()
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
    return Tally(values[ends], below, values.item(0), missing, distinct, exact, rows_per_id)
