"""`fit` agrees with statsmodels, whose R² without a constant is the uncentered one."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given

from properties.common import equals, varied_designs, weight_of
from r2check import LawViolated, assert_matches_statsmodels, fit, uncentered_r2


def theirs(d, intercept):
    """On the rows of positive weight, since statsmodels counts the others in its n."""
    w = weight_of(d)
    design = np.column_stack([np.ones(len(w)), d.X]) if intercept else d.X
    return sm.WLS(d.y[w > 0], design[w > 0], w[w > 0], hasconst=intercept).fit()


@given(varied_designs())
def test_with_a_constant(d):
    ours, results = fit(d.X, d.y, sample_weight=d.sample_weight), theirs(d, True)
    parts, used = ours.decomposition, weight_of(d) > 0
    assert ours.intercept == equals(results.params[0], abs(d.y).max())
    assert ours.coef == equals(results.params[1:], abs(ours.coef).max())
    assert ours.fitted[used] == equals(results.fittedvalues, d.y.std())
    # statsmodels calls the regression's sum of squares ess, and the residuals' ssr.
    sums = results.centered_tss, results.ess, results.ssr
    assert (parts.sst, parts.ssr, parts.sse) == equals(sums, parts.sst)
    assert (ours.r2, ours.adjusted_r2) == equals((results.rsquared, results.rsquared_adj), 1)
    assert_matches_statsmodels(d.X, d.y, ours.fitted, sample_weight=d.sample_weight)


@given(varied_designs())
def test_without_a_constant(d):
    ours, results = fit(d.X, d.y, intercept=False, sample_weight=d.sample_weight), theirs(d, False)
    assert ours.coef == equals(results.params, abs(ours.coef).max())
    assert uncentered_r2(d.y, ours.fitted, sample_weight=d.sample_weight) == equals(
        results.rsquared, 1
    )
    assert ours.r2 == equals(1 - results.ssr / results.centered_tss, 1)
    assert_matches_statsmodels(
        d.X, d.y, ours.fitted, sample_weight=d.sample_weight, intercept=False
    )


@given(varied_designs(columns=(2, 4), noise=0.1, rows=(12, 40)))
def test_a_fit_that_drops_a_column_is_caught(d):
    wrong = fit(d.X[:, :-1], d.y, sample_weight=d.sample_weight)
    assert wrong.decomposition.holds  # which is why the decomposition alone proves nothing
    with pytest.raises(LawViolated, match="differs from statsmodels"):
        assert_matches_statsmodels(d.X, d.y, wrong.fitted, sample_weight=d.sample_weight)
