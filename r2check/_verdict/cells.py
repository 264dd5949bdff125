"""Sums within cells. `codes` has a row for each view, which holds the cell of each row of data."""

import numpy as np

from r2check._inputs.arrays import Array

# With rows this few and views this many, one call for all the views beats a call for each.
_FEW_ROWS, _MANY_VIEWS = 300, 3


def cell_sums(codes: Array, size: int, values: Array) -> Array:
    views, rows = codes.shape
    sums = np.zeros((views, size), values.dtype)
    if rows < _FEW_ROWS and views > _MANY_VIEWS:
        flat = codes + np.arange(0, views * size, size)[:, None]
        np.add.at(sums.ravel(), flat.ravel(), np.concatenate([values] * views))
    else:
        for view in range(views):
            np.add.at(sums[view], codes[view], values)
    return sums


def packed(weight: Array | None, values: Array) -> Array:
    """Weights (None counts rows) and values as complex numbers, so that one pass sums both."""
    both = np.empty(len(values), complex)
    both.real, both.imag = 1.0 if weight is None else weight, values
    return both


def cell_totals(codes: Array, size: int, weight: Array | None, values: Array) -> Array:
    """The sums of the weights, and then those of the values."""
    sums = cell_sums(codes, size, packed(weight, values))
    return np.array([sums.real, sums.imag])
