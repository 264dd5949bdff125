from functools import partial

import numpy as np
import pytest
from pytest import approx
from sklearn import metrics

from r2check import Quantile, Tweedie, d2

RNG = np.random.default_rng(0)
MEAN = RNG.uniform(0.5, 4, 301)
COSTS, COUNTS, WEIGHT = MEAN * RNG.gamma(2, 0.5, 301), RNG.poisson(MEAN), RNG.uniform(0.1, 3, 301)


@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("loss", "y", "pred", "peer"),
    [
        ("squared_error", COSTS, MEAN, metrics.r2_score),
        ("poisson", COUNTS, MEAN, partial(metrics.d2_tweedie_score, power=1)),
        (Tweedie(1.5), COUNTS, MEAN, partial(metrics.d2_tweedie_score, power=1.5)),
        ("gamma", COSTS, MEAN, partial(metrics.d2_tweedie_score, power=2)),
        (Tweedie(3), COSTS, MEAN, partial(metrics.d2_tweedie_score, power=3)),
        ("absolute_error", COSTS, MEAN, metrics.d2_absolute_error_score),
        (Quantile(0.9), COUNTS, 2 * MEAN, partial(metrics.d2_pinball_score, alpha=0.9)),
        ("log_loss", 1 * (COUNTS > 0), -np.expm1(-MEAN), metrics.d2_log_loss_score),
    ],
)
def test_d2_matches_scikit_learn(loss, y, pred, peer, weight):
    want = peer(y, pred, sample_weight=weight)
    assert d2(y, pred, loss=loss, sample_weight=weight) == approx(want, rel=1e-10)


def test_a_reference_replaces_the_best_constant():
    own, other = (metrics.mean_poisson_deviance(COUNTS, pred) for pred in (MEAN, 2 * MEAN))
    assert d2(COUNTS, MEAN, loss="poisson", reference=2 * MEAN) == approx(1 - own / other)


@pytest.mark.parametrize(
    ("loss", "y", "pred"),
    [
        ("poisson", [-1, 2], [1, 1]),
        ("poisson", [1, 2], [0, 1]),
        ("gamma", [0, 2], [1, 1]),
        ("log_loss", [0, 1], [0.5, 1.2]),
    ],
)
def test_values_outside_the_domain_are_refused(loss, y, pred):
    with pytest.raises(ValueError, match=r"y_true|y_pred"):
        d2(y, pred, loss=loss)


@pytest.mark.parametrize("period", [1, 2])
def test_the_best_constant_of_many_rows_is_the_exact_quantile(period):
    """With a period of 2, every other row is far higher, which misleads a strided look at them."""
    y = RNG.normal(size=400_000) + 50 * (np.arange(400_000) % period)
    want = metrics.d2_pinball_score(y, y + 1, alpha=0.7)
    assert d2(y, y + 1, loss=Quantile(0.7)) == approx(want, 1e-10)


def test_an_infinite_prediction_is_named():
    with pytest.raises(ValueError, match="y_pred"):
        d2(COSTS, np.append(MEAN[1:], np.inf), loss="absolute_error")
