"""Copies of a row are one piece of evidence, and would otherwise look like noiseless structure."""

from dataclasses import replace

import numpy as np

from r2check._inputs.arrays import Array
from r2check._inputs.tables import Table

# Copies matter once fewer than this share of the rows are distinct.
_NEARLY_ALL = 0.95
# Equal rows are copies, not coincidence, if this share of distinct rows has its own y.
_OWN_TARGET = 0.8
# A target with fewer values is discrete, unless it is settled at this many distinct inputs.
_CONTINUOUS_VALUES, _MANY_INPUTS = 8, 100
# A value of y that is this much commoner than the rest is a real lump, such as zero sales.
_LUMP = 5
# Predictions for equal rows can differ in the last bits, so they are compared on this grid.
_PREDICTION_STEPS = 2.0**26
_ODD = np.uint64(0x9E3779B97F4A7C15)


def _mixed(state: Array, values: Array) -> Array:
    bits = (
        values.astype(np.uint64)
        if values.dtype.kind in "iu"
        else np.add(values, 0.0, dtype=float).view(np.uint64)
    )
    state = (state ^ bits) * _ODD
    state ^= state >> np.uint64(32)
    return np.asarray(state * _ODD)


def _count(keys: Array) -> int:
    ordered = np.sort(keys)
    return 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))


def without_copies(table: Table, spread: float) -> Table:
    """One row for each set of copies, with their total weight and their mean prediction."""
    n, y, pred = len(table), table.pair.y, np.asarray(table.pair.pred, float)
    if (targets := _count(y)) > _NEARLY_ALL * n:
        return table
    inputs = np.zeros(n, np.uint64)
    for column in [*table.columns()[1:], *([table.groups] if table.groups else [])]:
        inputs = _mixed(inputs, column.values[:])
    if (rows := _count(_mixed(inputs, y))) > _NEARLY_ALL * n:
        return table
    # Copies may have been predicted by different folds. If the inputs settle y, that is no matter.
    if _count(inputs) < _NEARLY_ALL * rows or targets < _OWN_TARGET * rows:
        inputs = _mixed(inputs, np.rint((pred - np.median(pred)) / spread * _PREDICTION_STEPS))
    keys = _mixed(inputs, y)
    rows, sites = _count(keys), _count(inputs)
    if rows > _NEARLY_ALL * n or (targets < _CONTINUOUS_VALUES and sites < _MANY_INPUTS):
        return table
    # Rows that a model gets exactly right, such as closed days, repeat because they have no noise.
    is_own = y == pred
    if sites < _NEARLY_ALL * rows:
        is_own |= _may_be_coincidence(keys, y)
    keys = np.where(is_own, np.arange(n, dtype=np.uint64), keys)
    _, first, copy_of = np.unique(keys, return_index=True, return_inverse=True)
    if len(first) > _NEARLY_ALL * n:
        return table
    kept, weight = table.take(first), table.weights()
    total = np.bincount(copy_of, weight)
    mean = pred[first] + np.bincount(copy_of, weight * (pred - pred[first][copy_of])) / total
    own = total if kept.inclusion is None else total * kept.inclusion
    return replace(kept, pair=replace(kept.pair, pred=mean, weight=own))


def _may_be_coincidence(keys: Array, y: Array) -> Array:
    """Where y varies at one input, the rows that may be equal by chance."""
    values, value_of, counts = np.unique(y, return_inverse=True, return_counts=True)
    inputs = np.bincount(value_of[np.unique(keys, return_index=True)[1]])
    lump = (counts > _LUMP * np.median(counts)) & (inputs > 1)
    gaps = np.diff(values.astype(float))
    fills_lattice = np.median(gaps) < 1.5 * gaps.min()
    if fills_lattice or np.count_nonzero(~lump) < _OWN_TARGET * inputs[~lump].sum():
        lump[:] = True
    return np.asarray(lump[value_of])
