"""Simple OLS has R² = Sxy²/(Sxx·Syy), which is symmetric. The 1:1 line's is not."""

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from properties.common import equals, varied_designs
from r2check import LawViolated, assert_agreement, assert_swap_symmetric, fit, r2_1to1

pairs = varied_designs(columns=1, weights=False).map(lambda d: (d.X[:, 0], d.y))


def one_to_one_gap(x, y):
    """Σ(y − x)²(1/Sxx − 1/Syy)"""
    return ((y - x) ** 2).sum() * (1 / x.var() - 1 / y.var()) / len(x)


@given(varied_designs(columns=1))
def test_simple_least_squares_is_symmetric(d):
    assert_swap_symmetric(lambda x, y: fit(x, y, sample_weight=d.sample_weight).r2, d.X, d.y)


@given(pairs)
def test_the_one_to_one_line_changes_by_exactly_this(pair):
    x, y = pair
    assert r2_1to1(x, y) - r2_1to1(y, x) == equals(one_to_one_gap(x, y), 1 - r2_1to1(x, y))


@given(pairs)
def test_a_fit_with_a_fixed_slope_is_caught(pair):
    assume(abs(one_to_one_gap(*pair)) > 1e-6)
    with pytest.raises(LawViolated, match="for y on x"):
        assert_swap_symmetric(r2_1to1, *pair)


@given(pairs, st.sampled_from([0.2, 1.0, 7.0]))
def test_swapping_inverts_demings_slope(pair, ratio):
    x, y = pair
    assume(fit(x, y).r2 > 1e-3)
    slope = assert_agreement(x, y, min_concordance=-1, error_ratio=ratio).slope
    back = assert_agreement(y, x, min_concordance=-1, error_ratio=1 / ratio).slope
    assert slope * back == pytest.approx(1)
    assert fit(x, y).coef[0] * fit(y, x).coef[0] == pytest.approx(fit(x, y).r2)
