"""The score test against statsmodels, scipy and exact fractions."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy import optimize, stats

from r2check._verdict import policy
from r2check._verdict.noise import Events, Fitted
from r2check._verdict.probes._base import Form
from r2check._verdict.score_test import _cut_support, _Test, combined
from tests.verdict.stages import evidence, loudness, unscaled

RNG = np.random.default_rng(0)
N = 60
X, OTHER = RNG.normal(size=(2, N))
R = 0.4 * X + RNG.normal(size=N) * (0.2 + abs(X))
U = (X - X.mean()) / np.linalg.norm(X - X.mean())


@pytest.fixture
def equal_noise(monkeypatch):
    for name in "LOUDER_ODDS", "FEW_ROWS", "HIDDEN_TAIL_CHANCE":
        monkeypatch.setattr(policy, name, 0.0)
    monkeypatch.setattr(policy, "SANDWICH_SLACK", 1e3)
    return monkeypatch


def one_test(u=U):
    return _Test(loudness(u), np.ones(1), np.ones(1), np.array([N - 2]), True)


def test_with_equal_noise_it_is_the_t_test(equal_noise):
    fitted = Fitted(OTHER[None], frozenset(), False)
    (found,) = evidence(unscaled(R, fitted=fitted), -X)
    want = sm.OLS(R, sm.add_constant(np.c_[X, OTHER])).fit()
    assert found.statistic / found.variance**0.5 == approx(want.tvalues[1])
    assert (found.p, found.df) == approx((want.pvalues[1], want.df_resid))
    assert found.p_value == approx(10 * want.pvalues[1])


def test_a_function_fitted_within_a_family_gets_its_f_test(equal_noise):
    want = sm.OLS(R, sm.add_constant(np.c_[X, X**2, OTHER])).fit()
    (found,) = evidence(unscaled(R), want.fittedvalues, dof=3)
    assert found.p == approx(want.f_pvalue)
    (shrunken,) = evidence(unscaled(R), want.fittedvalues, dof=3, discount=0.5)
    assert shrunken.p == approx(stats.f.sf(want.fvalue / 2, 3, N - 4))


def test_the_variance_is_never_far_below_hc2(equal_noise):
    equal_noise.setattr(policy, "SANDWICH_SLACK", 0.0)
    want = sm.OLS(R, sm.add_constant(U)).fit()
    assert want.HC2_se[1] > want.bse[1]
    assert evidence(unscaled(R), X)[0].variance == approx(want.HC2_se[1] ** 2)


def test_the_variance_is_never_below_what_a_discrete_outcome_allows(equal_noise):
    assert evidence(replace(unscaled(R), least=np.full(N, 50.0)), X)[0].variance == approx(50)


def test_skewness_gives_the_likelihood_ratio_of_a_gamma_mean():
    shape, t = 9.0, 4.0
    seen = 1 + t / shape**0.5  # the mean is t of the observation's own standard errors above it
    ratio = stats.gamma.logpdf(1, shape, scale=1 / shape) - stats.gamma.logpdf(
        1, shape, scale=seen / shape
    )
    found = one_test()._skewed(np.array([2 * t]), np.array([4.0]), np.array([2 / shape**0.5]))
    assert found[0] == approx(stats.chi2.sf(2 * ratio, 1))


def test_only_skewness_against_the_statistic_counts():
    test, e = one_test(np.full(N, N**-0.5)), stats.zscore(RNG.exponential(size=N))[None]
    of = [test._skewness(each, e**2, False)[0] for each in (e, -e)]
    assert of[0] == approx(policy.ASSUMED_SKEW / N**0.5)
    assert of[1] - of[0] == approx(stats.skew(e[0]) / N**0.5)
    assert test._skewness(e, e**2, True)[0] == approx(policy.MOST_SKEW / N**0.5)


@pytest.mark.parametrize("ones", [1, 12, 25])
def test_equal_events_get_the_g_test(ones):
    y, events = 1.0 * (np.arange(N) < ones), Events(np.full(N, 0.1), np.ones(N), 0.0)
    want = stats.power_divergence([ones, N - ones], [6, 54], lambda_="log-likelihood")
    (found,) = evidence(unscaled(y - 0.1, events), np.ones(N), form=Form.BIAS)
    assert want.pvalue <= found.p * 1.0001 and np.log(found.p) == approx(np.log(want.pvalue), 0.02)
    assert found.variance == approx(min(0.09, (ones - 6) ** 2 / N / want.statistic), 0.02)
    (doubted,) = evidence(unscaled(y - 0.1, replace(events, doubt=0.3)), np.ones(N), form=Form.BIAS)
    as_counts = stats.chi2.sf(stats.chi2.isf(found.p, 1) / policy.COUNT_DISPERSION, 1)
    assert doubted.p == approx(0.7 * found.p + 0.3 * as_counts)


def test_unequal_events_get_chernoffs_bound():
    chance, jump = RNG.uniform(0.02, 0.3, N), RNG.uniform(0.5, 2, N)
    r = ((X > 0.5) - chance) * jump
    best = optimize.minimize_scalar(
        lambda t: (
            np.log(1 - chance + chance * np.exp(t * U * jump)).sum()
            - t * (U * jump) @ chance
            - t * U @ r
        )
    )
    (found,) = evidence(unscaled(r, Events(chance, jump, 0.0)), X)
    assert -2 * best.fun * 0.97 < stats.chi2.isf(found.p, 1) < -2 * best.fun * 1.0001


def test_signs_that_match_are_no_more_surprising_than_coin_tosses():
    signs = np.repeat([1.0, -1.0], 5)
    (found,) = evidence(unscaled(signs + 1e-3 * X[:10]), signs)
    assert found.p == approx(stats.chi2.sf(10, 1), 1e-3)


def test_only_large_errors_that_support_the_function_are_cut():
    u, r = np.array([[0.5, 0.5, -0.5, -0.5, 0]]), np.array([[1.0, -30, -1, -88, 500]])
    assert _cut_support(u, r)[0] == approx([1, -30, -1, -30 * policy.SUPPORT_CUT, 500])


def test_p_values_join_by_their_weighted_harmonic_mean():
    a, b = evidence(unscaled(R), X, OTHER)
    tests = replace(a, p=1 / 500), replace(b, p=1 / 300)
    assert combined(tests, 5) == approx(float(1 / (Fraction(500 + 300, 10) + 5)))
    assert combined([]) == 1
