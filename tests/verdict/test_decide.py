"""The rules, on each side of their limits; and the rows that are set apart."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy import stats

from r2check import diagnose
from r2check._inputs.sources import InMemory
from r2check._losses import SQUARED_ERROR
from r2check._verdict import decide, outliers
from r2check._verdict.pipeline import judge
from r2check._verdict.summary import summarised
from tests.verdict.stages import table

RNG = np.random.default_rng(0)
PRED, NOISE = RNG.uniform(-10, 10, 400), RNG.normal(size=400)
LIMITS = decide.Limits(SQUARED_ERROR, None, None, 0.05, None, 0.0, 0.001)
(LOOK,) = judge(InMemory(table(PRED + NOISE + 1, PRED)), LIMITS).looks


@pytest.mark.parametrize(
    ("low", "share", "high", "d2", "negligible", "is_material"),
    [
        (0.011, 0.03, 0.051, 0.9, 0, True),
        (0.009, 0.03, 0.051, 0.9, 0, False),
        (0.011, 0.03, 0.049, 0.9, 0, False),
        (0.2, 0.3, 0.4, 0.9, 0.029, True),
        (0.2, 0.3, 0.4, 0.9, 0.031, False),
        # At an R² of 0.05, 0.00585 is a tenth of what is within reach, and 0.00277 half that.
        (0.0029, 0.0060, 0.01, 0.05, 0, True),
        (0.0029, 0.0057, 0.01, 0.05, 0, False),
        (0.0026, 0.0060, 0.01, 0.05, 0, False),
    ],
)
def test_what_is_material(low, share, high, d2, negligible, is_material):
    structure = replace(LOOK.search.structure, low=low, share=share, high=high)
    look = replace(LOOK, d2=d2, search=replace(LOOK.search, structure=structure))
    assert decide.is_material(look, replace(LIMITS, negligible_r2=negligible)) == is_material


@pytest.mark.parametrize("factor", [0.8, 1.3])
def test_how_far_a_total_is_off(factor):
    y = 20 + PRED + NOISE
    (look,) = judge(InMemory(table(y, factor * (20 + PRED))), LIMITS).looks
    assert decide._total_is_off_by(look.search, SQUARED_ERROR) == approx(abs(factor - 1), abs=0.01)
    assert decide._total_is_off_by(LOOK.search, SQUARED_ERROR) == 0  # its y can be negative


def test_wild_predictions_have_their_own_share_of_alpha():
    wild = outliers.WildPredictions(np.arange(2), 0.5, 0.5, 1e-6)
    look = replace(LOOK, wild=wild, level=0.5, d2=0.9, search=replace(LOOK.search, p_value=1e-4))
    assert (look.wild_p_value, look.p_value) == approx((1e-4, 5e-5))
    assert decide.has_wild_predictions(look, replace(LIMITS, negligible_r2=0.049))
    for looser in {"alpha": 9e-5}, {"max_missed_share": 0.51}, {"negligible_r2": 0.051}:
        assert not decide.has_wild_predictions(look, replace(LIMITS, **looser))


def test_skill_is_pearsons_one_sided_test():
    for rows in np.arange(400).reshape(40, 10):
        y = PRED[rows] + 10 * NOISE[rows]
        pred = sm.OLS(y, sm.add_constant(PRED[rows])).fit().fittedvalues
        summary = summarised(InMemory(table(y, pred)), SQUARED_ERROR)
        want = stats.pearsonr(y, pred, alternative="greater").pvalue < 0.05
        assert decide.shows_skill(summary, 10, SQUARED_ERROR) == want


@pytest.mark.parametrize("n", [60, 300, 3000])
def test_a_fault_of_the_detectable_share_is_mostly_caught(n):
    rng, caught = np.random.default_rng(n), []
    for _ in range(40):
        X, noise = rng.uniform(-1, 1, (n, 3)), rng.normal(size=n)
        pred, bend = X @ [9.0, 5, 2], stats.zscore(X[:, 2] ** 2)
        share = diagnose(pred + noise, pred, X=X).detectable_share
        faults = (bend * np.sqrt(each / (1 - each)) for each in (share, share / 3))
        caught.append([not diagnose(pred + noise + fault, pred, X=X) for fault in faults])
    at_it, far_below = np.mean(caught, axis=0)
    assert at_it >= 0.7 and far_below <= 0.35


def test_outliers_come_worst_first_with_their_share():
    errors = NOISE + np.bincount([7, 3], [90, -60], 400)
    found = outliers.dominating_rows(table(PRED + errors, PRED), SQUARED_ERROR)
    assert (found.rows.tolist(), found.stand_apart) == ([7, 3], True)
    assert found.share == approx(np.sum(errors[[3, 7]] ** 2) / np.sum(errors**2))
    assert outliers.dominating_rows(table(PRED + NOISE, PRED), SQUARED_ERROR) is None
    tail = np.append(NOISE[10:], 1.2 ** np.arange(6, 16))
    assert not outliers.dominating_rows(table(PRED + tail, PRED), SQUARED_ERROR).stand_apart


def test_only_the_pull_of_a_typo_is_forgiven():
    y, design = PRED + NOISE + 4000 * (np.arange(400) == 0), sm.add_constant(PRED)
    pulled = table(y, sm.OLS(y, design).fit().fittedvalues)
    found = outliers.dominating_rows(pulled, SQUARED_ERROR)
    rest, kept = outliers.without_outliers(pulled, found, SQUARED_ERROR, np.ones(400))
    assert kept.tolist() == list(range(1, 400))
    assert rest.pair.pred == approx(sm.OLS(y[1:], design[1:]).fit().fittedvalues, abs=0.15)
    other_way, _ = outliers.without_outliers(table(y, PRED - 5), found, SQUARED_ERROR, np.ones(400))
    assert other_way.pair.pred == approx(PRED[1:] - 5)


def test_the_chance_of_a_further_value_is_right_for_an_exponential_tail():
    assert outliers._exceedance(7.5, np.arange(10.0)) == approx(3 / 11)
    draws = RNG.exponential(size=(20_000, 11))
    chances = np.array([outliers._exceedance(row[0], row[1:]) for row in draws])
    for level in 0.004, 0.03:
        assert np.mean(chances <= level) == approx(level, 0.3)


def test_wild_predictions_save_what_cutting_them_off_would():
    y, pred = PRED + NOISE, PRED + np.bincount([5, 9], [-200, 100], 400)
    found = outliers.wild_predictions(table(y, pred), SQUARED_ERROR)
    tamed = np.where(np.isin(np.arange(400), [5, 9]), pred.clip(y.min(), y.max()), pred)
    assert found.rows.tolist() == [5, 9]
    assert found.share == approx(1 - np.sum((y - tamed) ** 2) / np.sum((y - pred) ** 2))


def test_loud_rows_do_not_make_a_pull_of_a_long_tail():
    pred = np.geomspace(1, 1000, 400)
    y = pred * np.where(pred > 300, 0.7, 1 + NOISE / 10)
    y[-1] = 30_000
    found = outliers.dominating_rows(table(y, pred), SQUARED_ERROR)
    rest, _ = outliers.without_outliers(table(y, pred), found, SQUARED_ERROR, pred)
    assert rest.pair.pred == approx(pred[:-1])


def test_a_total_is_off_by_no_more_than_the_rows_show():
    y = 20 + PRED + NOISE
    (look,) = judge(InMemory(table(y, y.mean() * 0.8 + PRED - PRED.mean())), LIMITS).looks
    overstated = replace(look.search.structure, corrected=2 * y)
    found = decide._total_is_off_by(replace(look.search, structure=overstated), SQUARED_ERROR)
    assert found == approx(0.2, abs=0.01)


def test_on_many_rows_the_detectable_share_is_the_limit_and_loud_rows_raise_it():
    pred, noise = np.random.default_rng(0).normal(size=(2, 50_000))
    report = diagnose(9 * pred + noise, 9 * pred, max_missed_share=0.3)
    assert 0.3 < report.detectable_share < 0.31
    plain, fanned = (
        diagnose(9 * pred[:500] + (scale * noise)[:500], 9 * pred[:500]).detectable_share
        for scale in (1, np.exp(pred))
    )
    assert fanned > 2.5 * plain


def test_a_row_is_set_aside_only_if_y_is_the_far_one():
    y, pred = 1000 + PRED + NOISE, 1000 + PRED
    y[0], pred[1] = 1200, 1200
    found = outliers.dominating_rows(table(y, pred), SQUARED_ERROR)
    _, kept = outliers.without_outliers(table(y, pred), found, SQUARED_ERROR, np.ones(400))
    assert set(found.rows) == {0, 1} and kept.tolist() == list(range(1, 400))


def test_how_wild_a_prediction_is_does_not_depend_on_the_unit():
    y = (11 + PRED) * np.exp(NOISE / 2)
    pred = np.append(8 * y.max(), 11 + PRED[1:])
    small, large = (
        outliers.wild_predictions(table(k * y, k * pred), SQUARED_ERROR) for k in (1e-3, 50)
    )
    assert small.p == approx(large.p) and small.p < 1e-6
