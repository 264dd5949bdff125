import numpy as np
import pytest
from pytest import approx

from r2check import CheckFailed, assert_agreement

# Peak flow in l/min by two meters, from Bland and Altman (1986), The Lancet 327, 307-310.
WRIGHT = [494, 395, 516, 434, 476, 557, 413, 442, 650, 433, 417, 656, 267, 478, 178, 423, 427]
MINI = [512, 430, 520, 428, 500, 600, 364, 380, 658, 445, 432, 626, 260, 477, 259, 350, 451]


def test_the_published_limits_of_agreement():
    found = assert_agreement(WRIGHT, MINI, max_difference=80)
    assert found.bias == approx(-2.1, abs=0.05)
    assert found.limits == approx((-2.1 - 1.96 * 38.8, -2.1 + 1.96 * 38.8), abs=0.1)
    # The paper's intervals reach 34.6 each way, with a standard error rounded up from √2.92.
    reaches = [(each.high - each.low) / 2 for each in found.limit_intervals]
    assert reaches == approx([34.6, 34.6], abs=0.2)
    with pytest.raises(CheckFailed):
        assert_agreement(WRIGHT, MINI, max_difference=75)


@pytest.mark.parametrize("ratio", [0.25, 1, 9])
def test_demings_slope_is_the_principal_axis_in_units_of_the_errors(ratio):
    axis = np.linalg.eigh(np.cov(WRIGHT, np.divide(MINI, ratio**0.5)))[1][:, -1]
    found = assert_agreement(WRIGHT, MINI, error_ratio=ratio)
    assert found.slope == approx(axis[1] / axis[0] * ratio**0.5)
    assert found.offset_share + found.scale_share + found.scatter_share == approx(1)


def test_identical_instruments_pass_and_a_gain_error_fails():
    rng = np.random.default_rng(0)
    x, y = 3.6 * rng.normal(size=5000) + rng.normal(size=(2, 5000))
    interval = assert_agreement(x, y, slope=(0.95, 1.05)).slope_interval
    assert interval.low < 1 < interval.high < interval.low + 0.025
    with pytest.raises(CheckFailed, match="slope"):
        assert_agreement(x, 1.09 * y, slope=(0.95, 1.05))


def test_a_difference_that_grows_with_the_level_is_noted():
    rng = np.random.default_rng(0)
    x, y = rng.uniform(1, 100, 500) * rng.normal(1, 0.03, (2, 500))
    assert assert_agreement(x, y).notes


def test_limits_that_are_all_none_keep_the_default():
    with pytest.raises(CheckFailed, match="oncordance"):
        assert_agreement(WRIGHT, MINI[::-1], min_r2=None, min_concordance=None)


def test_instruments_that_do_not_correlate_have_no_bound_on_their_slope():
    x, y = np.random.default_rng(0).normal(size=(2, 30))
    interval = assert_agreement(x, y, min_concordance=-1).slope_interval
    assert (interval.low, interval.high) == (-np.inf, np.inf)
