"""Cut a column's sorted values into cells, and find the code of each row quickly."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from r2check._inputs.arrays import Array

# Cells a side when two axes are crossed.
GRID = 8
# Equal steps of the value, for waves and for finding a code without a binary search.
STEPS = 16_384
# Moves the edges of cells off simple fractions, where rounding would decide the side.
OFF_ROUND = 0.99987654


@dataclass
class Cut:
    """`firsts` holds the first knot of each code, and then the number of knots."""

    firsts: Array
    cell_of: Array
    grid_of: Array

    @cached_property
    def code_of_knot(self) -> Array:
        return np.arange(len(self.cell_of)).repeat(np.diff(self.firsts))


def cut_by_rank(middles: Array, rows: int, cells: int, merged: bool) -> Cut:
    """Put each knot in a cell by its middle rank. If `merged`, a cell's knots share a code."""
    place = middles * (cells * OFF_ROUND / rows) + (cells * (1 - OFF_ROUND) / 2 + 1e-9)
    cell_of = place.astype(np.intp)
    is_first = np.ones(len(place) + 1, bool)
    if merged:
        is_first[1:-1] = cell_of[1:] > cell_of[:-1]
    firsts = is_first.nonzero()[0]
    cell_of = cell_of[firsts[:-1]]
    return Cut(firsts, cell_of, cell_of // (cells // GRID))


@lru_cache(maxsize=16)
def even_cut(knots: int, cells: int, merged: bool) -> Cut:
    return cut_by_rank(np.arange(0.5, knots), knots, cells, merged)


def steps_of(z: Array, per_score: Array | float, central: Array | float) -> Array:
    place = z * per_score
    place += central
    return np.asarray(place.clip(0.0, STEPS - 1.0, out=place).astype(np.intp))


class Coder:
    """`highs` holds the largest value of each code.

    A binary search is slow, so it is avoided if the steps of the highs are given; or if the code
    of each rank is, and a block holds every row.
    """

    def __init__(self, highs: Array, high_steps: Array | None, code_of_rank: Array | None) -> None:
        self._edges, self._code_of_rank, self._lowest_in_step = highs.copy(), code_of_rank, None
        self._edges[-1] = np.inf
        if high_steps is not None:
            bounds = np.concatenate([[-1], high_steps[:-1], [STEPS - 1]])
            codes = np.arange(len(highs), dtype=np.min_scalar_type(len(highs)))
            self._lowest_in_step = codes.repeat(bounds[1:] - bounds[:-1])

    def __call__(self, values: Array, steps: Array) -> Array:
        edges = self._edges
        if self._code_of_rank is not None and len(values) == len(self._code_of_rank):
            codes = np.empty(len(values), np.intp)
            codes[values.argsort()] = self._code_of_rank
            return codes
        if self._lowest_in_step is None:
            return edges.searchsorted(values)
        codes = self._lowest_in_step.take(steps).astype(np.intp)
        # Few steps hold an edge, and far fewer hold two.
        beyond = (values > edges.take(codes)).nonzero()[0]
        codes[beyond] = following = codes[beyond] + 1
        beyond = beyond[values[beyond] > edges[following]]
        codes[beyond] = edges.searchsorted(values[beyond])
        return codes
