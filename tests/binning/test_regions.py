import numpy as np
import pytest

from r2check._binning.data import bin_table
from r2check._binning.regions import best_region
from r2check._inputs.tables import read_table

ROWS = np.arange(200.0)
# The lowest value fills many cells, and the two features leave most of their crossings empty.
LUMPY = np.maximum(ROWS - 150, 0)
DATA = bin_table(read_table({"y": ROWS, "pred": 0 * ROWS, "X": {"a": LUMPY, "b": -LUMPY}}))


@pytest.mark.parametrize("features", [(0,), (0, 1)])
def test_a_region_holds_rows_even_if_none_has_any_merit(features):
    region, merit, _ = best_region(DATA, features, np.ones((2, 200)), lambda sums: -sums[1])
    assert region.rows(200).sum() == -merit > 0


def test_the_best_range_is_where_the_terms_are():
    terms = np.array([np.ones(200), np.where(LUMPY > 0, 1.0, -1.0)])
    region, merit, _ = best_region(DATA, (0,), terms, lambda sums: sums[1])
    assert merit == 49 and np.array_equal(region.rows(200), LUMPY > 0)
