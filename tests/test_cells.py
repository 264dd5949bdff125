"""The quick ways of coding rows and summing cells, against the plain ones."""

import numpy as np
import pytest

from r2check._inputs.tables import tables
from r2check._verdict.cells import cell_totals, packed
from r2check._verdict.layout import Layout
from r2check._verdict.look import surveyed
from r2check._verdict.probes.grids import _sums_by_couples

COLUMNS = {
    "even": lambda rng, n: rng.uniform(size=n),
    "heavy tail": lambda rng, n: np.exp(8 * rng.normal(size=n)),
    "lump": lambda rng, n: rng.exponential(size=n) * (rng.uniform(size=n) < 0.3),
    "ties": lambda rng, n: rng.integers(0, n // 2, n) / 7,
    "timestamps": lambda rng, n: 1.7e9 + rng.uniform(size=n),
    "gaps": lambda rng, n: np.where(rng.uniform(size=n) < 0.2, np.nan, rng.normal(size=n)),
}


@pytest.mark.parametrize("n", [50, 800, 3000, 40_000])
@pytest.mark.parametrize("kind", COLUMNS)
def test_every_row_gets_the_code_that_a_binary_search_gives(kind, n):
    rng = np.random.default_rng(n)
    y, pred, x = *rng.normal(size=(2, n)), COLUMNS[kind](rng, n)
    given = {"y_true": y, "y_pred": pred, "X": x, "groups": None, "time": None}
    (rows,) = tables(given)
    layout = Layout(rows, surveyed(rows))
    expected = layout.number(1).highs.searchsorted(x)  # NaN sorts last, as its code does
    for read in lambda f: f.code[1], lambda f: f.code[...][1], lambda f: f.code[1]:
        np.testing.assert_array_equal(layout.total(read, np.append), expected)


@pytest.mark.parametrize(("views", "rows"), [(1, 20), (9, 20), (9, 900)])
def test_cell_totals_are_those_of_bincount(views, rows):
    rng = np.random.default_rng(rows)
    codes, (weight, values) = rng.integers(0, 7, (views, rows)), rng.uniform(size=(2, rows))
    for w in None, weight:
        expected = [[np.bincount(row, v, 7) for row in codes] for v in (w, values)]
        np.testing.assert_allclose(cell_totals(codes, 7, w, values), expected, rtol=1e-13)


@pytest.mark.parametrize("axes", [6, 7, 12])
def test_couples_of_axes_give_the_table_of_every_pair(axes):
    rng = np.random.default_rng(axes)
    grid = rng.integers(0, 8, (axes, 500), dtype=np.int16)
    weight, values = rng.uniform(size=(2, 500))
    cells = [8 * grid[a] + grid[b] for a in range(axes) for b in range(a + 1, axes)]
    expected = [[np.bincount(cell, v, 64) for cell in cells] for v in (weight, values)]
    np.testing.assert_allclose(_sums_by_couples(grid, packed(weight, values)), expected, rtol=1e-13)
