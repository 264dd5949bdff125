"""The identities that tie the scores together."""

import numpy as np
from hypothesis import given
from pytest import approx

import r2check as rc
from properties.common import WEIGHTS, varied_designs
from r2check.strategies import predictions

cases = predictions(weights=WEIGHTS, scale=(1e-3, 1e3), offset=(10, 20), rows=(5, 40))


def score(function, p, **options):
    return function(p.y_true, p.y_pred, sample_weight=p.sample_weight, **options)


def mean_and_sd(values, p):
    mean = np.average(values, weights=p.sample_weight)
    return mean, np.sqrt(np.average((values - mean) ** 2, weights=p.sample_weight))


@given(cases)
def test_r2_is_explained_variance_less_squared_bias(p):
    sd = mean_and_sd(p.y_true, p)[1]
    assert score(rc.r2, p) == approx(
        score(rc.explained_variance, p) - (score(rc.bias, p) / sd) ** 2
    )
    assert score(rc.r2, p) == approx(1 - (score(rc.rmse, p) / sd) ** 2)


@given(cases)
def test_each_freedom_can_only_help(p):
    """A free offset gives explained variance, and a free slope too the squared correlation."""
    assert score(rc.r2, p) <= score(rc.explained_variance, p) + 1e-9
    assert score(rc.explained_variance, p) <= score(rc.squared_correlation, p) + 1e-9
    refit = rc.fit(p.y_pred, p.y_true, sample_weight=p.sample_weight)
    assert score(rc.squared_correlation, p) == approx(refit.r2, abs=1e-9)
    assert abs(score(rc.bias, p)) * (1 - 1e-9) <= score(rc.mae, p) <= score(rc.rmse, p) * (1 + 1e-9)


@given(cases)
def test_murphys_decomposition_and_its_relatives(p):
    """With α = sd(ŷ)/sd(y) and β = bias/sd(y): R² = 2αr − α² − β² and ρc = 2αr/(1 + α² + β²)."""
    (y_mean, y_sd), (p_mean, p_sd) = mean_and_sd(p.y_true, p), mean_and_sd(p.y_pred, p)
    r = np.cov(p.y_true, p.y_pred, aweights=p.sample_weight, ddof=0)[0, 1] / y_sd / p_sd
    alpha, beta = p_sd / y_sd, (p_mean - y_mean) / y_sd
    assert score(rc.r2, p) == approx(2 * alpha * r - alpha**2 - beta**2)
    assert score(rc.concordance, p) == approx(2 * alpha * r / (1 + alpha**2 + beta**2))
    assert score(rc.kge, p) == approx(1 - np.linalg.norm([r - 1, alpha - 1, p_mean / y_mean - 1]))


@given(cases)
def test_the_reference_moves_between_definitions(p):
    assert score(rc.r2, p, reference=0) == approx(score(rc.uncentered_r2, p))
    assert score(rc.r2, p, reference=mean_and_sd(p.y_true, p)[0]) == approx(score(rc.r2, p))


@given(cases)
def test_the_cross_term_is_the_gap_between_the_two_textbook_definitions(p):
    parts = score(rc.decompose, p)
    assert score(rc.r2, p) - parts.ssr / parts.sst == approx(parts.cross_term / parts.sst, abs=1e-9)


@given(varied_designs())
def test_they_coincide_for_least_squares_with_an_intercept(d):
    model = rc.fit(d.X, d.y, sample_weight=d.sample_weight)
    values = rc.explain_r2(d.y, model.fitted, sample_weight=d.sample_weight).values
    for name in "r2", "explained_variance", "squared_correlation", "ssr_over_sst":
        assert values[name] == approx(model.r2, abs=1e-9)
    assert values["concordance"] == approx(2 * model.r2 / (1 + model.r2), abs=1e-9)
