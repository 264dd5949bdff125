"""A few of the rows, for pictures: evenly spaced, plus the extremes, and the same every time."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from r2check._inputs.arrays import Array
from r2check._inputs.pairs import Pair

_EVEN, _EXTREMES = 1000, 20
# Stepping by the golden ratio cannot fall into step with a pattern in the rows.
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Points:
    """Each array has four rows: y, the prediction, a place on an axis, and the missed shape."""

    even: Array
    extremes: Array

    def merge(self, other: "Points") -> "Points":
        both = np.hstack([self.extremes, other.extremes])
        return Points(np.hstack([self.even, other.even]), both[:, _extreme_rows(*both[:3])])

    def rows(self) -> Array:
        return np.hstack([self.even, self.extremes])


def thinned(y: Array, pred: Array, x: Array, missed: Array | None, total_rows: int) -> Points:
    """This block's part of the picture of `total_rows` rows."""

    def pick(rows: Array | slice) -> Array:
        shape = np.full(len(y[rows]), np.nan) if missed is None else missed[rows]
        return np.array([y[rows], pred[rows], x[rows], shape], float)

    if total_rows <= _EVEN or not len(y):
        return Points(pick(slice(None)), np.empty((4, 0)))
    count = -(-_EVEN * len(y) // total_rows)
    return Points(pick(_even_rows(count, len(y))), pick(_extreme_rows(y, pred, x)))


@lru_cache(maxsize=8)
def _even_rows(count: int, rows: int) -> Array:
    return np.unique((np.arange(count) * _GOLDEN % 1 * rows).astype(int))


def thinned_pair(total_rows: int, pair: Pair) -> Points:
    return thinned(pair.y, pair.pred, pair.pred, None, total_rows)


def _extreme_rows(y: Array, pred: Array, x: Array) -> Array:
    if len(y) <= _EXTREMES:
        return np.arange(len(y))
    sizes = np.subtract(y, pred, dtype=float)
    rows = {sizes.argmin(), sizes.argmax()}
    rows.update(np.abs(sizes, out=sizes).argpartition(-_EXTREMES)[-_EXTREMES:].tolist())
    for values in y, pred, np.nan_to_num(x) if np.isnan(x[x.argmin()]) else x:
        rows |= {values.argmin(), values.argmax()}
    return np.array(sorted(rows))
