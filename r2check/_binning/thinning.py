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
    errors = np.subtract(y, pred, dtype=float)
    even = (np.arange(count) * _GOLDEN % 1 * len(y)).astype(int)
    ends = [end(v) for v in (y, pred, np.nan_to_num(x), errors) for end in (np.argmin, np.argmax)]
    return np.unique(
        np.concatenate([even, ends, abs(errors).argpartition(-_EXTREMES)[-_EXTREMES:]])
    )
