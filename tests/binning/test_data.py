import numpy as np
import pytest
from pytest import approx

from r2check import diagnose
from r2check._binning.data import bin_table
from r2check._binning.regions import best_region
from r2check._inputs.tables import read_table

RNG = np.random.default_rng(0)


def binned(**X):
    rows = len(next(iter(X.values())))
    return bin_table(read_table({"y_true": RNG.random(rows), "y_pred": RNG.random(rows), "X": X}))


def test_codes_keep_order_and_ties_and_missing_values_apart():
    x = RNG.integers(0, 30, 500) / 7
    x[:20] = np.nan
    codes = binned(x=x).features[1].codes
    assert codes[20:].tolist() == np.unique(x[20:], return_inverse=True)[1].tolist()
    assert set(codes[:20]) == {30}


def test_the_best_region_is_the_planted_one():
    x = np.arange(400.0)
    data, inside = binned(x=x), (x >= 100) & (x < 200)
    sums = np.array([np.ones(400), 1.0 * inside])
    region, merit, _ = best_region(data, (1,), sums, lambda s: s[1] ** 2 / np.maximum(s[0], 1))
    found = region.rows(400)  # its ends are those of cells
    assert (found != inside).sum() <= 10
    assert merit == approx(inside[found].sum() ** 2 / found.sum())


@pytest.mark.parametrize("rows", [300, 30_000])
def test_a_sample_of_many_rows_keeps_a_small_gross_fault(rows):
    pred = RNG.normal(size=600_000)
    is_bad = np.arange(len(pred)) < rows
    y = pred + RNG.normal(size=len(pred)) + is_bad * np.sqrt(0.25 * len(pred) / rows)
    (finding,) = diagnose(y, pred, X={"bad": is_bad}, min_r2=-np.inf).findings
    assert finding.rows == rows and 0.15 < finding.share < 0.21


def test_very_many_values_share_codes_but_keep_their_lumps_and_extremes():
    x = np.where(np.arange(30_000) < 3000, 1.0, RNG.lognormal(size=30_000))
    number, order = binned(x=x).features[1], np.argsort(x)
    assert number.size < 3000 and number.distinct == 27_001 and not number.has_levels
    assert set(np.diff(number.codes[order])) == {0, 1}
    assert number.counts[number.codes[0]] == 3000 and set(number.counts[-200:]) == {1}
    assert number.values[number.codes[order[-1]]] == x.max()
    assert np.corrcoef(number.z, x)[0, 1] == approx(1, abs=1e-12)
    assert number.z_of == approx(np.bincount(number.codes, number.z) / number.counts)
