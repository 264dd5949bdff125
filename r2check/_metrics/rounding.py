"""The RMSE that arithmetic alone can explain."""

import math

import numpy as np

from r2check._inputs.arrays import EPS, Array
from r2check._inputs.pairs import Pair
from r2check._inputs.sources import Source
from r2check._metrics.moments import Moments

# Roundings of y's size in its stored precision. float64 gets more, since a solver's own error
# comes on top, where in a coarser type so many would hide real faults.
_ROUNDINGS, _ROUNDINGS_OF_FLOAT64 = 2, 32
# A solver may also lose this share of y's spread, whatever the offset.
_SOLVER_LOSS = 1e-10
# Whatever the type, an error beyond this share of the spread is real: it shows in R² at 1e-6.
MOST_ROUNDING = 1e-3
_VALUES_KEPT = 2048


def some_values(pair: Pair) -> Array:
    """Distinct values of y, from rows all through the data."""
    step = max(len(pair.y) // _VALUES_KEPT, 1)
    y = pair.y[::step] if pair.weight is None else pair.y[::step][pair.weight[::step] > 0]
    return np.unique(np.asarray(y, float))


def merge_values(left: Array, right: Array) -> Array:
    both = np.union1d(left, right)
    return both[:: max(len(both) // _VALUES_KEPT, 1)]


def ordinary_spread(values: Array, m: Moments) -> float:
    """y's standard deviation, or less if a few far values, such as a sentinel, make most of it."""
    spread = math.sqrt(m.y.ss / m.weight) * m.unit
    if len(values) < 3:
        return spread
    distances = np.sort(abs(values / 2 - values[len(values) // 2] / 2))
    return min(spread, 3 * distances.item(len(values) // 2))


def spread_of(rows: Source[Pair], m: Moments) -> float:
    return ordinary_spread(rows.reduce(some_values, merge_values), m)


def rounding_error(m: Moments, spread: float, precision: float) -> float:
    """`precision` is that of the types that are trusted, and never of a candidate's own."""
    size = math.hypot(m.y.mean, math.sqrt(m.y.ss / m.weight)) * m.unit
    error = max(
        max(_ROUNDINGS * precision, _ROUNDINGS_OF_FLOAT64 * EPS) * size, _SOLVER_LOSS * spread
    )
    return min(error, MOST_ROUNDING * spread) if spread else _ROUNDINGS_OF_FLOAT64 * EPS * size
