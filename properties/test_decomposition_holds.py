"""SST = SSR + SSE for OLS and WLS, whenever the constant is in the column space.

The cross term is 2e′W(ŷ − ȳ). Least squares makes e orthogonal to the column space, and both ŷ
and the constant ȳ lie in it.
"""

import pytest
from hypothesis import given

from properties.common import varied_designs
from r2check import LawViolated, assert_decomposes, fit
from r2check.laws import check_regressor_on


@given(varied_designs(rank_deficient=[False, True]))
def test_with_an_intercept(d):
    model = fit(d.X, d.y, sample_weight=d.sample_weight)
    parts = assert_decomposes(d.y, model.fitted, sample_weight=d.sample_weight)
    assert parts.ssr + parts.sse == pytest.approx(parts.sst, rel=1e-10)


@given(varied_designs(dummies=(2, 4), rank_deficient="dummies"))
def test_with_the_constant_hidden_in_full_dummies(d):
    model = fit(d.X, d.y, intercept=False, sample_weight=d.sample_weight)
    assert_decomposes(d.y, model.fitted, sample_weight=d.sample_weight)


@given(varied_designs(x_scale=1, condition=1))
def test_as_a_law(d):
    check_regressor_on(fit, d.X, d.y, sample_weight=d.sample_weight, laws=["decomposition"])


@given(varied_designs(noise=0.1))
def test_a_shrunken_fit_is_caught(d):
    fitted = fit(d.X, d.y, sample_weight=d.sample_weight).fitted
    with pytest.raises(LawViolated, match="correlate with the predictions"):
        assert_decomposes(d.y, 0.99 * fitted + 0.01 * d.y.mean(), sample_weight=d.sample_weight)


@given(varied_designs())
def test_a_biased_fit_is_caught(d):
    fitted = fit(d.X, d.y, sample_weight=d.sample_weight).fitted
    with pytest.raises(LawViolated, match="do not sum to zero"):
        assert_decomposes(d.y, fitted + 0.01 * d.y.std(), sample_weight=d.sample_weight)
