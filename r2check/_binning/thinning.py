"""A few of the rows, for pictures: evenly spread, plus the extremes, and the same every time."""

import numpy as np

from r2check._inputs.arrays import Array

_EVEN, _EXTREMES = 1000, 20
# Stepping by the golden ratio cannot fall into step with a pattern in the rows.
_GOLDEN = (5**0.5 - 1) / 2


def thinned(y: Array, pred: Array, x: Array, share: float = 1.0) -> Array:
    """The positions to draw, if these rows are that share of all."""
    count = int(np.ceil(_EVEN * share))
    if len(y) <= max(count, _EXTREMES):
        return np.arange(len(y))
    errors, is_drawn = np.subtract(y, pred, dtype=float), np.zeros(len(y), bool)
    is_drawn[(np.arange(count) * (_GOLDEN * len(y))).astype(int) % len(y)] = True
    x = np.where(np.isnan(x), 0, x)
    is_drawn[[end for v in (y, pred, x, errors) for end in (v.argmin(), v.argmax())]] = True
    is_drawn[abs(errors).argpartition(-_EXTREMES)[-_EXTREMES:]] = True
    return np.flatnonzero(is_drawn)
