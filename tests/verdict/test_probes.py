"""Each probe finds its own shape, and its sums are those of a regression on the rows."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy import stats

from r2check._verdict import policy
from r2check._verdict.probes import PROBES
from r2check._verdict.probes._base import Form, Ridge, Scores, best_of
from r2check._verdict.screen import _shares, log_tail
from tests.verdict.stages import binned

RNG = np.random.default_rng(0)
N = 3000
A, B, C = RNG.uniform(-1, 1, (3, N))
SHOP, ITEM, JITTER = RNG.integers(0, 20, N), RNG.integers(0, 12, N), RNG.normal(size=N)
PRED = (9 * A + 3 * B + 3 * JITTER).clip(None, 10)
X = pd.DataFrame({"a": A, "b": B, "c": C, "shop": SHOP.astype(str), "item": ITEM.astype(str)})
DATA = binned(PRED + 1, PRED, X, time=np.arange(N))
EFFECTS, WEIGHTS = RNG.normal(size=(20, 12)), RNG.uniform(0.3, 1.7, N)
SHAPES = [
    ("calibration", PRED, Form.SLOPE, {0}),
    ("calibration", PRED == 10, Form.STEP, {0}),
    ("recalibration", stats.norm.ppf(stats.rankdata(PRED) / (N + 1)) ** 2, Form.CURVE, {0}),
    ("roughness", JITTER, Form.ROUGHNESS, {0}),
    ("additive", 0.5 * C + EFFECTS[SHOP, 0], Form.DIFFUSE, {4}),
    ("all slopes", B - C, Form.DIFFUSE, {2, 3}),
    ("polynomial", C, Form.SLOPE, {3}),
    ("polynomial", C**2, Form.CURVE, {3}),
    ("polynomial", 5 * C**3 - 3 * C, Form.CURVE, {3}),
    ("bends", A**2 - B**2 + C**2, Form.DIFFUSE, {1, 2, 3}),
    ("curve", np.cos(7 * np.pi * (C + 1) / 2), Form.PATTERN, {3}),
    ("range", C > 0.4, Form.STEP, {3}),
    ("range", abs(C - 0.2) < 0.15, Form.OFFSET, {3}),
    ("drift", np.arange(N) > 2000, Form.STEP, {6}),
    ("drift", np.arange(N), Form.SLOPE, {6}),
    ("wave", np.sin(60 * C + 1), Form.WAVE, {3}),
    ("one level", SHOP == 7, Form.OFFSET, {4}),
    ("all levels", EFFECTS[0, ITEM], Form.OFFSETS, {5}),
    ("slopes by level", EFFECTS[SHOP, 0] * C, Form.SLOPES_BY_LEVEL, {3, 4}),
    ("product", B * C, Form.INTERACTION, {2, 3}),
    ("triple product", A * B * C, Form.INTERACTION, {1, 2, 3}),
    ("corner", (B > 0.5) & (C < 0), Form.OFFSET, {2, 3}),
    ("surface", np.cos(np.pi * B) * np.cos(np.pi * C), Form.PATTERN, {2, 3}),
    ("one cell", (SHOP == 3) & (ITEM == 5), Form.OFFSET, {4, 5}),
    ("all cells", EFFECTS[SHOP, ITEM], Form.PATTERN, {4, 5}),
]
# These report a statistic that is not simply that of the function which they build.
APPROXIMATE = {"recalibration", "additive", "all slopes", "bends", "wave", "slopes by level"}


def scores_of(residuals, weight=None, data=DATA):
    w = np.ones(data.n) if weight is None else weight / weight.mean()
    centred = residuals - np.average(residuals, weights=w)
    score = w * centred / np.sqrt(np.mean(w * centred**2))
    return Scores(data, score, score, None if weight is None else w, np.ones(data.n), frozenset())


def proposed(scores):
    return {name: leads for probe in PROBES for name, leads in probe(scores).items()}


def test_every_share_of_alpha_has_a_shape_here():
    assert {each[0] for each in SHAPES} | {"wild predictions"} == {
        *policy.FIXED_SHARES,
        *policy.PROBE_SHARES,
    }


@pytest.mark.parametrize("weight", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(("name", "shape", "form", "features"), SHAPES, ids=[s[0] for s in SHAPES])
def test_a_probe_finds_its_shape_and_scores_it_as_a_regression(name, shape, form, features, weight):
    residuals = stats.zscore(1.0 * shape) + 0.5 * np.random.default_rng(1).normal(size=N)
    leads = proposed(scores_of(residuals, weight))[name]
    gain, dof, prior = (v.ravel() for v in np.broadcast_arrays(leads.gain, leads.dof, leads.prior))
    best = int(np.argmin(log_tail(1.0 * gain, 1.0 * dof) * (prior > 0)))
    function = leads.build(best)
    assert (function.form, set(function.features)) == (form, features)
    assert function.dof == approx(dof[best])
    assert abs(np.corrcoef(function.values, shape)[0, 1]) > 0.87
    fit = sm.WLS(residuals, sm.add_constant(function.values), 1 if weight is None else weight).fit()
    tolerance = 0.1 if name in APPROXIMATE else 1e-3
    assert gain[best] == approx(N * fit.rsquared * function.discount, tolerance)


def test_in_noise_a_gain_is_about_its_degrees_of_freedom_and_alpha_is_spent_once():
    rng = np.random.default_rng(2)
    draws = [proposed(scores_of(rng.normal(size=N))) for _ in range(30)]
    maxima = {"range", "corner", "wave", "drift"}
    for name in draws[0].keys() - maxima - {"calibration"}:
        ratios = [np.sum(d[name].gain / d[name].dof * d[name].prior) for d in draws]
        assert np.mean(ratios) == approx(1, abs=0.45), name
    spent = {}
    for name, share in _shares(draws[0]).items():
        priors = [np.broadcast_to(d[name].prior, d[name].gain.shape).sum() for d in draws]
        assert 0 < min(priors) <= max(priors) <= 1 + 1e-6, name
        spent[name] = share * (1 if name in maxima else priors[0])
    assert sum(spent.values()) + policy.FIXED_SHARES["wild predictions"] == approx(1)


def test_a_wave_has_the_period_that_was_planted():
    leads = proposed(scores_of(np.sin(2 * np.pi * C / 0.13)))["wave"]
    assert leads.build(int(leads.gain.argmax())).period == approx(0.13, 1e-3)


def test_an_unshrunken_ridge_is_the_regression():
    residuals, basis = B + JITTER, np.array([A, B, C])
    found = Ridge.of(basis, scores_of(residuals), 1e-9)
    want = sm.OLS(residuals, sm.add_constant(basis.T)).fit().rsquared
    assert (found.gain, found.dof) == approx((N * want, 3))


def test_the_best_of_overlapping_tests_inherits_by_the_ratio_of_their_p_values():
    best, top, prior = best_of(np.array([[10.0, 12, 0]]), np.array([0.5, 0.2, 0.3]))
    assert (best[0], top[0], prior[0]) == approx((1, 12, 0.2 + 0.5 / np.e + 0.3 / np.e**6))


@pytest.mark.parametrize("dof", [1, 4, 60])
def test_the_log_tail_is_that_of_chi_squared(dof):
    statistic = stats.chi2.isf([1e-3, 1e-10, 1e-200], dof)
    found = log_tail(np.append(statistic, dof / 2), np.array(1.0 * dof))
    assert found == approx([*np.log([1e-3, 1e-10, 1e-200]), 0], abs=0.16)


@pytest.mark.parametrize("count", [2, 5, 7])
def test_the_prediction_keeps_its_part_of_the_priors(count):
    priors = scores_of(JITTER).priors(range(count))
    assert priors.sum() == approx(1) and priors[0] == approx(max(1 / count, 0.2))


def test_a_product_of_correlated_features_is_centred():
    data, product = binned(PRED + 1, PRED, np.c_[B, B + C / 3]), B * (B + C / 3)
    leads = proposed(scores_of(product + JITTER, data=data))["product"]
    assert leads.gain.max() == approx(N * np.corrcoef(product, product + JITTER)[0, 1] ** 2, 0.02)


def test_a_wave_leaves_out_missing_values_and_a_sentinel():
    x = np.where(A > 0.5, np.nan, C)
    x[0] = 1e4
    wave = np.nan_to_num(np.sin(40 * x))
    leads = proposed(scores_of(wave, data=binned(PRED + 1, PRED, x)))["wave"]
    function = leads.build(int(leads.gain.argmax()))
    assert np.corrcoef(function.values, wave)[0, 1] > 0.98
    assert leads.gain.max() > 0.9 * N


def test_a_label_of_many_levels_is_crossed_with_a_number():
    shape = EFFECTS[SHOP, (4 * (C + 1)).astype(int)]
    leads = proposed(scores_of(shape))["all cells"]
    assert set(leads.build(int(leads.gain.argmax())).features) == {3, 4}
