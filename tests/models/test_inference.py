"""Standard errors, nested tests, influence and named R², against statsmodels and NIST."""

import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx

from r2check import explain_r2, fit, mixed_r2, pseudo_r2
from tests import reference

RNG = np.random.default_rng(0)
X, WEIGHT = RNG.normal(size=(40, 3)), RNG.uniform(0.2, 3, 40)
Y = 1 + X @ [1, 0.5, 0.2] + RNG.normal(size=40)
DESIGN = sm.add_constant(X)
OLS = sm.OLS(Y, DESIGN).fit()


@pytest.mark.parametrize("weight", [np.ones(40), WEIGHT], ids=["plain", "weighted"])
def test_standard_errors_and_f_tests_match_statsmodels(weight):
    want, full = sm.WLS(Y, DESIGN, weight).fit(), fit(X, Y, sample_weight=weight)
    assert [full.intercept_stderr, *full.stderr] == approx(want.bse)
    restricted = fit(X, Y, sample_weight=weight, intercept=False, constraints=([[1, 1, 0]], [1]))
    got, test = restricted.against(full), want.f_test(([[1, 0, 0, 0], [0, 1, 1, 0]], [0, 1]))
    assert (got.f, got.p_value) == approx((test.fvalue, test.pvalue))
    assert got.partial_r2 == approx(2 * test.fvalue / (2 * test.fvalue + 36))


def test_fixed_and_unidentified_slopes():
    want = sm.OLS(Y - X[:, 2], DESIGN[:, :3]).fit().bse
    assert fit(X, Y, fixed={2: 1}).stderr == approx([*want[1:], 0])
    aliased = fit(np.column_stack([X, X[:, 0]]), Y).stderr
    assert np.isnan(aliased[[0, 3]]).all() and aliased[1:3] == approx(OLS.bse[2:])


def test_fits_that_are_not_nested_are_refused():
    for one, other in (fit(X[:, :1], Y), fit(X[:, 1:], Y)), (fit(X[1:, :1], Y[1:]), fit(X, Y)):
        with pytest.raises(ValueError, match=r"nested|rows"):
            one.against(other)


def test_longleys_certified_standard_errors():
    data = sm.datasets.longley.load_pandas()
    found = fit(data.exog, data.endog)
    certified = [890420.383607373, 84.9149257747669, 0.334910077722432e-01]
    assert [found.intercept_stderr, *found.stderr[:2]] == approx(certified, rel=1e-10)


@reference.needed
@pytest.mark.parametrize("name", sorted(reference.load("nist/certified.json").keys() - {"Filip"}))
def test_every_certified_standard_error(name):
    spec, X, y = reference.nist(name)
    found = fit(X, y, intercept=spec["intercept"])
    got = [found.intercept_stderr] * spec["intercept"] + list(found.stderr)
    assert got == approx(np.array(spec["coef_sd"], float), rel=1e-10, abs=1e-9)


def test_influence_matches_statsmodels():
    found, want = fit(X, Y), OLS.get_influence()
    assert found.cooks_distance == approx(want.cooks_distance[0])
    assert found.press == approx((want.resid_press**2).sum())


def test_nagelkerke_and_the_marginal_r2_match_their_formulas():
    results = sm.Logit(1.0 * (Y > 1), DESIGN).fit(disp=0)
    want = np.expm1((results.llnull - results.llf) / 20) / np.expm1(results.llnull / 20)
    assert pseudo_r2(results, kind="nagelkerke") == approx(want)
    groups = np.arange(40) % 5
    mixed = sm.MixedLM(Y + 2 * groups, DESIGN, groups).fit()
    parts = np.array([(DESIGN @ mixed.fe_params).var(ddof=1), mixed.cov_re[0, 0], mixed.scale])
    found = mixed_r2(mixed)
    assert (found.marginal, found.conditional) == approx(parts.cumsum()[:2] / parts.sum())


def test_the_numbers_that_people_bring_are_named():
    def named(number, **options):
        return " ".join(explain_r2(Y, OLS.fittedvalues, reported=number, **options).matches)

    assert "adjusted" in named(f"{OLS.rsquared_adj:.5f}")
    assert "multiple_r" in named(f"{OLS.rsquared**0.5:.4f}")
    assert "r2" in explain_r2(OLS, reported=f"{OLS.rsquared:.1%}").matches
    groups = np.arange(40) % 4
    panel = sm.OLS(Y + groups, np.column_stack([X, np.eye(4)[groups]])).fit()
    within = 1 - panel.ssr / sm.OLS(Y + groups, np.eye(4)[groups]).fit().ssr
    found = explain_r2(Y + groups, panel.fittedvalues, groups=groups, reported=f"{within:.4f}")
    assert "within_r2" in found.matches
