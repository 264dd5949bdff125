"""Whether the difference between two measurements bends, or grows, with their level."""

import math
from collections.abc import Iterator

import numpy as np

from r2check._binning.data import bin_table
from r2check._inputs.arrays import Array
from r2check._inputs.pairs import Pair
from r2check._inputs.tables import read_table
from r2check._losses import SQUARED_ERROR
from r2check._text import plain
from r2check._verdict.explain import words
from r2check._verdict.explain.places import Place, places
from r2check._verdict.noise import fitted_directions
from r2check._verdict.pipeline import can_search
from r2check._verdict.search import search

# A note can afford more false alarms than a failure. It needs this share, and this much beyond
# rounding.
_ALPHA, _LEAST_SHARE, _LEAST_SCATTER = 0.01, 0.02, 1e-7


def along_the_level(rows: Pair, error_ratio: float, slope: float) -> Iterator[str]:
    """The level is the blend of x and y that their noise does not tie to the difference."""
    x, y = rows.pred, rows.y
    level = x + (y - x) / (1 + error_ratio)
    unit = float(np.ptp(level)) or 1.0
    line = np.array([np.ones(len(x)), (level - level.mean()) / unit]).T
    root = np.ones(len(x)) if rows.weight is None else np.sqrt(rows.weight / rows.weight.max())
    gap = (x - y) / unit
    gap = gap - line @ np.linalg.lstsq(line * root[:, None], gap * root)[0]
    if not gap.std() > _LEAST_SCATTER or math.isinf(slope):
        return
    if bend := _structure(gap, level, rows.weight):
        size = np.mean((x - y)[bend.region.rows(len(x))])
        yield (
            f"The difference bends with the level: where {words.where(bend.region)}, x − y is"
            f" {plain(size)} on average. No line will mend that."
        )
    elif _structure(abs(gap) * root - np.mean(abs(gap) * root), level, None):
        lower, upper = (unit * part.std() for part in np.array_split(gap[level.argsort()], 2))
        yield (
            f"The difference {'grows' if upper > lower else 'varies'} with the level: its standard"
            f" deviation is {plain(lower)} in the lower half and {plain(upper)} in the upper, so"
            " one pair of limits fits neither. Try comparing logarithms."
        )


def _structure(values: Array, level: Array, weight: Array | None) -> Place | None:
    table = read_table(
        {"y_true": values, "y_pred": 0 * values, "X": {"the level": level}, "sample_weight": weight}
    )
    if not can_search(table):
        return None
    data = bin_table(table)
    found = search(data, SQUARED_ERROR, fitted_directions(data, SQUARED_ERROR), _ALPHA).structure
    each = places(data, found, SQUARED_ERROR) if found and found.share > _LEAST_SHARE else []
    return next((place for place in each if place.features), None)
