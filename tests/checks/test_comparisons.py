import numpy as np
import pytest
from pytest import approx

from r2check import (
    CheckFailed,
    assert_agreement,
    assert_matches_statsmodels,
    assert_no_worse,
    assert_swap_symmetric,
)

rng = np.random.default_rng(0)
Y = rng.normal(size=500)


def test_agreement_splits_the_error():
    """y − x = −1 + (−1, 0, 1)·½ + (1, −2, 1)·½, three orthogonal parts."""
    x, y = [1, 2, 3], [0, 0, 3]
    found = assert_agreement(x, y, max_bias=1, error_ratio=np.inf)
    assert (found.offset_share, found.scale_share, found.scatter_share) == approx((0.6, 0.1, 0.3))
    assert (found.r2, found.r2_swapped, found.bias, found.slope) == approx((1 / 6, -1.5, 1, 1.5))


@pytest.mark.parametrize(
    "limit",
    [
        {},
        {"min_r2": 0.2},
        {"min_concordance": 0.6},
        {"max_bias": 0.9},
        {"slope": (0.9, 1.1)},
        {"slope": (2, None)},
    ],
    ids=str,
)
def test_each_agreement_limit_can_fail(limit):
    with pytest.raises(CheckFailed, match=next(iter(limit), "min_concordance=0.9")):
        assert_agreement([1, 2, 3], [0, 0, 3], **limit)


def test_a_small_loss_shows_through_shared_noise():
    noise = rng.normal(size=500)
    with pytest.raises(CheckFailed, match=r"\+5.00%"):
        assert_no_worse(Y, Y + 1.05 * noise, Y + noise)
    assert assert_no_worse(Y, Y + 1.05 * noise, Y + noise, margin=0.05).change == approx(0.05)


def test_an_equal_model_seldom_fails():
    failures = 0
    for _ in range(1000):
        try:
            assert_no_worse(Y[:60], *(Y[:60] + rng.laplace(size=(2, 60))), margin=0)
        except CheckFailed:
            failures += 1
    assert 10 <= failures <= 40  # alpha is 0.025


def test_one_disastrous_prediction_is_worse():
    old = Y + rng.normal(size=500)
    with pytest.raises(CheckFailed, match="worse"):
        assert_no_worse(Y, old + 1e4 * (np.arange(500) == 7), old)


def test_exact_models():
    assert assert_no_worse(Y, Y * (1 + 2e-16), Y).change == 0
    with pytest.raises(CheckFailed):
        assert_no_worse(Y, Y + 1e-6, Y)
    with pytest.raises(ValueError, match="y_old has 1 missing"):
        assert_no_worse([1, 2], [1, 2], [1, None])


def test_statsmodels_is_overruled_where_it_is_wrong():
    x, y = 1.7e9 + np.arange(5.0), [1, 3, 2, 5, 4]
    assert_matches_statsmodels(x, y, 1.4 + 0.8 * np.arange(5))
    with pytest.raises(CheckFailed, match="statsmodels is inaccurate here"):
        assert_matches_statsmodels(x, y, np.full(5, 3.0))


def test_nan_is_never_symmetric():
    with pytest.raises(CheckFailed):
        assert_swap_symmetric(lambda x, y: np.nan, [1, 2, 3], [1, 3, 2])
