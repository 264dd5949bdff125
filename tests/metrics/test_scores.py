from fractions import Fraction

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from sklearn import metrics

import r2check as rc
from tests import reference

PEERS = {
    rc.r2: metrics.r2_score,
    rc.explained_variance: metrics.explained_variance_score,
    rc.rmse: metrics.root_mean_squared_error,
    rc.mae: metrics.mean_absolute_error,
}


@pytest.mark.parametrize("ours", PEERS, ids=lambda f: f.__name__)
@pytest.mark.parametrize("rows", [7, 40_000])
@pytest.mark.parametrize("multioutput", ["uniform_average", "raw_values", [1, 0, 3]], ids=str)
def test_matches_scikit_learn(ours, rows, multioutput):
    rng = np.random.default_rng(rows)
    y = rng.normal(size=(rows, 3)).cumsum(axis=0) * [1, 10, 100]
    pred = y + rng.normal(1, 20, y.shape)
    for weight in None, rng.integers(0, 4, rows):
        options = {"sample_weight": weight, "multioutput": multioutput}
        assert ours(y, pred, **options) == approx(PEERS[ours](y, pred, **options), rel=1e-11)
    assert type(ours(y[:, 0], pred[:, 0])) is float


def test_variance_weighted_outputs():
    y, pred = [[1, 10], [2, 30], [4, 20]], [[1, 12], [3, 25], [3, 20]]
    want = metrics.r2_score(y, pred, multioutput="variance_weighted")
    assert rc.r2(y, pred, multioutput="variance_weighted") == approx(want)


def test_blocks_merge_exactly_far_from_zero():
    rng = np.random.default_rng(0)
    counts, errors = np.sort(rng.integers(0, 1000, 50_000)), rng.integers(-300, 300, 50_000)
    sst = Fraction(int(counts @ counts)) - Fraction(int(counts.sum()) ** 2, len(counts))
    want = float(1 - int(errors @ errors) / sst)
    assert rc.r2(counts + 1e15, counts + errors + 1e15) == approx(want, rel=1e-13)


def test_a_light_first_row_far_from_the_rest():
    y, pred, weight = [1e12, 1, 2, 3, 4], [1e12, 1, 2, 3, 5], [1e-60, 1, 1, 1, 1]
    assert rc.r2(y, pred, sample_weight=weight) == approx(0.8, rel=1e-12)


def test_references():
    y, pred = [11, 12, 13], [10, 13, 12]
    assert rc.r2(y, pred) == -0.5
    assert rc.r2(y, pred, reference=5) == approx(1 - 3 / 149)
    assert rc.r2(y, pred, reference=[11, 12, 15]) == approx(0.25)
    both = rc.r2(np.c_[y, y], np.c_[pred, pred], reference=[5, 12], multioutput="raw_values")
    assert both == approx([1 - 3 / 149, -0.5])
    with pytest.raises(ValueError, match="reference equals y_true"):
        rc.r2(y, pred, reference=y)
    with pytest.raises(ValueError, match="reference has 2 rows"):
        rc.r2(y, pred, reference=[1, 2])


def test_through_the_origin():
    y, pred = [11, 10, 12, 11], 3.7 * np.arange(1, 5)
    parts = rc.decompose(y, pred)
    assert (rc.uncentered_r2(y, pred), parts.cross_term) == approx((0.84506, -154), abs=1e-5)
    assert not parts.holds
    assert "do not sum to zero" in str(parts) and "correlate with the predictions" in str(parts)


@pytest.mark.parametrize("change", [lambda v: v + 1e9, lambda v: v * 1e-170, np.float32])
def test_the_decomposition_holds_only_to_rounding(change):
    y, fitted = np.array([1.0, 3, 2, 5, 4]), 0.6 + 0.8 * np.arange(1, 6)
    assert rc.decompose(change(y), change(fitted)).holds
    assert not rc.decompose(change(y), change(3 + (fitted - 3) * 1.001)).holds


def test_adjusted_r2_leaves_out_rows_of_weight_zero():
    y, pred = [1, 3, 2, 5, 9, 9], 1.1 * np.arange(1, 7)
    assert rc.adjusted_r2(y, pred, n_params=2, sample_weight=[1] * 4 + [0] * 2) == approx(
        0.53714, abs=1e-5
    )
    with pytest.raises(ValueError, match="more rows than parameters"):
        rc.adjusted_r2(y, pred, n_params=6)


@reference.each("r_glm.json", "agreement")
def test_agreement_scores_match_r(record):
    data, want = (record["observed"], record["predicted"]), record["expected"]
    got = rc.concordance(*data), rc.r2(*data), rc.kge(*data), rc.squared_correlation(*data)
    assert got == approx(
        (want["ccc"], want["nse"], want["kge_2009"], want["pearson_r"] ** 2), rel=1e-9
    )


def test_undefined_scores_are_errors():
    for score in rc.squared_correlation, rc.kge:
        with pytest.raises(ValueError, match="y_pred is constant"):
            score([1, 2, 3], [0.1] * 3)
    with pytest.raises(ValueError, match="mean 0"):
        rc.kge([-0.3, 0.1, 0.2], [1, 2, 3])
    assert rc.rmse([0, 0], [0, 0]) == rc.bias([1, 3], [2, 2]) == 0


@pytest.mark.parametrize("noise", ["normal", "laplace"])
def test_the_interval_covers(noise):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(2000):
        pred = rng.normal(size=100)
        interval = rc.r2_interval(pred + getattr(rng, noise)(size=100), pred)
        covered += interval.low < (1 / 2 if noise == "normal" else 1 / 3) < interval.high
    assert 0.93 < covered / 2000 < 0.97


Y, ORIGIN = [11, 10, 12, 11], 3.7 * np.arange(1, 5)


@pytest.mark.parametrize(
    ("reported", "matches"),
    [
        (0.845, ("uncentered_r2",)),
        (-36.65, ("r2",)),
        ("0.1000", ("squared_correlation",)),
        (metrics.r2_score(ORIGIN, Y), ("r2_swapped",)),
        (metrics.explained_variance_score(Y, ORIGIN), ("explained_variance",)),
        (stats.pearsonr(Y, ORIGIN)[0] ** 2, ("squared_correlation",)),
        ("-55.4750", ("adjusted_r2",)),
        (0.846, ()),
        (0, ()),
    ],
)
def test_explain_names_the_definition_behind_a_number(reported, matches):
    assert rc.explain_r2(Y, ORIGIN, reported=reported).matches == matches


def test_explain_names_the_tools_and_the_cause():
    text = " ".join(str(rc.explain_r2(Y, ORIGIN, reported=0.845)).split())
    assert "statsmodels without an intercept" in text and "too low by 1.75" in text


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_a_constant_reference_and_the_kge_in_any_unit(unit):
    y, pred = np.array([1.0, 2, 6]), np.array([2.0, 2, 5])
    assert rc.r2(unit * y, unit * pred, reference=5 * unit) == approx(1 - 2 / 26)
    assert rc.kge(1e-12 * y, 1e-12 * pred) == approx(rc.kge(unit * y, unit * pred))


def test_a_decomposition_gives_only_the_reason_that_applies():
    (reason,) = rc.decompose([1, 2, 4, 5], [2.5, 2.5, 5.5, 5.5]).reasons
    assert "do not sum to zero" in reason


def test_the_share_that_r_once_printed_with_an_offset():
    found = rc.explain_r2([1, 2, 6], [2, 2, 5], reported=0.75).matches
    assert "mss_over_mss_plus_sse" in found  # 6/(6 + 2)
