"""Copies of a row are one piece of evidence, and would otherwise look like noiseless structure."""

from dataclasses import replace

import numpy as np

from r2check._inputs.arrays import Array
from r2check._inputs.tables import Table
from r2check._verdict.survey import Survey
from r2check._verdict.tally import Tally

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
    state = (state ^ np.add(values, 0.0, dtype=float).view(np.uint64)) * _ODD
    state ^= state >> np.uint64(32)
    return np.asarray(state * _ODD)


def _count(keys: Array) -> int:
    ordered = np.sort(keys)
    return 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))


def without_copies(table: Table, found: Survey) -> Table | None:
    """One row for each set of copies, carrying their total weight. None if there are none."""
    n, m = len(table), found.moments
    tallies = [found.target, *(p.values for p in found.profiles if isinstance(p.values, Tally))]
    if max(t.distinct for t in tallies[:1] + tallies[2:]) > _NEARLY_ALL * n:
        return None
    spread = np.sqrt((m.y.ss + m.p.ss) / m.weight) * m.unit
    pred = np.subtract(table.pair.pred, m.p.mean * m.unit, dtype=float)
    inputs = _mixed(np.zeros(n, np.uint64), np.rint(pred / spread * _PREDICTION_STEPS))
    if _count(_mixed(inputs, table.pair.y)) > _NEARLY_ALL * n:
        return None
    for column in [*table.columns()[1:], *([table.groups] if table.groups else [])]:
        values = column.values[:]
        if column.labels is not None:  # one label may stand at several positions
            values = np.unique(column.labels, return_inverse=True)[1][values]
        inputs = _mixed(inputs, values)
    keys = _mixed(inputs, table.pair.y)
    rows, sites, targets = _count(keys), _count(inputs), found.target.distinct
    if rows > _NEARLY_ALL * n or (targets < _CONTINUOUS_VALUES and sites < _MANY_INPUTS):
        return None
    if sites < _NEARLY_ALL * rows:
        keys = _unless_coincidence(keys, table.pair.y)
    _, first, copy_of = np.unique(keys, return_index=True, return_inverse=True)
    if len(first) > _NEARLY_ALL * n:
        return None
    kept = table.take(first)
    weight = np.bincount(copy_of, table.pair.weight).astype(float)
    return replace(kept, pair=replace(kept.pair, weight=weight))


def _unless_coincidence(keys: Array, y: Array) -> Array:
    """Where y varies at one input, give each row that may be equal by chance a key of its own."""
    values, value_of, counts = np.unique(y, return_inverse=True, return_counts=True)
    inputs = np.bincount(value_of[np.unique(keys, return_index=True)[1]])
    lump = (counts > _LUMP * np.median(counts)) & (inputs > 1)
    gaps = np.diff(values.astype(float))
    fills_lattice = np.median(gaps) < 1.5 * gaps.min()
    if fills_lattice or np.count_nonzero(~lump) < _OWN_TARGET * inputs[~lump].sum():
        lump[:] = True
    return np.where(lump[value_of], np.arange(len(y), dtype=np.uint64), keys)
