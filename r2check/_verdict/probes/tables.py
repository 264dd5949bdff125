"""An offset in one cell, or in every cell, of tables that the grids are too coarse for.

Those are a label of many levels against another feature and, given the rows, fine lattices over
two or more features. With enough rows, a lattice over few features finds any fault in them.
"""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from r2check._binning.data import BinnedData
from r2check._binning.features import GRID
from r2check._binning.regions import crossed, places_of
from r2check._inputs.arrays import Array
from r2check._verdict.probes._base import (
    Form,
    Leads,
    Scores,
    TestFunction,
    Totals,
    cell_means,
    offsets,
)

_MOST_CELLS, _ROWS_PER_LEVEL_CELL, _ROWS_PER_LATTICE_CELL = 8192, 3, 6
# How many labels are crossed, each with how many features.
_MOST_LABELS, _MOST_PARTNERS = 4, 8
# Every subset of this many features has a lattice. Of more, there is one over the leading ones.
_FEW_FEATURES, _LEAST_ROWS = 4, 1000
_MOST_NAMED = 4

# Each feature of a table, with the number of places that it gets.
Sides = dict[int, int]


def propose(scores: Scores) -> dict[str, Leads]:
    data = scores.data
    tables = [*_level_tables(data), *_lattices(data)] if data.n >= _LEAST_ROWS / 5 else []
    if not tables:
        return {}

    def one(row: int, cell: int) -> TestFunction:
        inside = crossed(data, tables[row]) == cell
        return TestFunction(Form.OFFSET, tuple(tables[row])[:_MOST_NAMED], 1.0 * inside)

    def every(row: int) -> TestFunction:
        codes = crossed(data, tables[row])
        return cell_means(Form.PATTERN, _needed(scores, tables[row]), codes, scores)

    totals = [scores.totals(crossed(data, sides)) for sides in tables]
    singly, together = offsets(totals, np.full(len(tables), 1 / len(tables)), data.n, one, every)
    return {"one cell": singly, "all cells": together}


def _level_tables(data: BinnedData) -> Iterator[Sides]:
    cells = min(data.n // _ROWS_PER_LEVEL_CELL, _MOST_CELLS)
    many = [
        j
        for j in data.inputs
        if data.features[j].has_levels and GRID < data.features[j].size <= cells // 2
    ]
    # Labels come first, since the grids already see a number's order.
    labels = data.leading([j for j in many if j not in data.numbers], _MOST_LABELS)
    labels += data.leading(
        [j for j in many if j in data.numbers], max(_MOST_LABELS // 2 - len(labels), 0)
    )
    for label in labels:
        size = data.features[label].size
        for j in data.leading(range(len(data.features)), _MOST_PARTNERS):
            if j not in labels or j > label:
                room = cells // size
                yield {label: size, j: room if data.features[j].has_levels else min(room, GRID)}


def _lattices(data: BinnedData) -> Iterator[Sides]:
    if data.n < _LEAST_ROWS:
        return
    cells = min(data.n // _ROWS_PER_LATTICE_CELL, _MOST_CELLS)
    features = [j for j in data.scored if j != data.prediction]
    subsets = [tuple(data.leading(features, cells.bit_length() - 1))]
    if len(features) <= _FEW_FEATURES:
        subsets = [c for k in range(2, len(features) + 1) for c in combinations(features, k)]
    for subset in subsets:
        size = int(cells ** (1 / len(subset)) + 1e-9)
        if len(subset) > 2 or (
            size >= 2 * GRID and max(data.features[j].size for j in subset) > GRID
        ):
            yield dict.fromkeys(subset, size)


def _needed(scores: Scores, sides: Sides) -> tuple[int, ...]:
    """The few features of a large lattice without which most of the pattern would be lost."""
    if len(sides) <= _MOST_NAMED:
        return tuple(sides)
    shape = [places_of(scores.data, j, size).item(-1) + 1 for j, size in sides.items()]
    table = scores.totals(crossed(scores.data, sides), math.prod(shape)).sums.reshape(shape)

    def signal(sums: Array) -> float:
        return float(np.subtract(*Totals(sums.ravel()).between())[0])

    whole = signal(table)
    lost = {j: round(whole - signal(table.sum(axis=k)), 5) for k, j in enumerate(sides)}
    order = sorted(sides, key=lambda j: -lost[j])[:_MOST_NAMED]
    return tuple(sorted(j for k, j in enumerate(order) if k < 2 or lost[j] > lost[order[0]] / 4))
