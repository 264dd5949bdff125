"""The model of the noise, against known scales and refits by hand."""

import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx
from sklearn.linear_model import Ridge

from r2check._losses import SQUARED_ERROR, LogLoss, Quantile, Tweedie
from r2check._verdict import policy
from r2check._verdict.noise import _left_out, expected_residuals, fitted_directions, standardised
from tests.verdict.stages import binned, nothing_fitted

RNG = np.random.default_rng(0)
N = 4000
X, NOISE = RNG.normal(size=(N, 2)), RNG.normal(size=N)
PRED = 20 + 3 * X[:, 0]


def residuals_of(y, pred=PRED, loss=SQUARED_ERROR, **others):
    return standardised(binned(y, pred, X, **others), loss, nothing_fitted(N))


def test_each_rows_fit_leaves_that_row_out():
    basis, target, weight = RNG.normal(size=(3, 30)), NOISE[:30], RNG.uniform(0.5, 2, 30)
    ridge, want = Ridge(2.0, fit_intercept=False), []
    for others in ~np.eye(30, dtype=bool):
        ridge.fit(basis.T[others], target[others], weight[others])
        want += ridge.predict(basis.T[~others]).tolist()
    precision = basis * weight @ basis.T + 2 * np.eye(3)
    assert _left_out(basis, basis * weight, precision, target) == approx(want)


@pytest.mark.parametrize("log_scale", [0 * NOISE, 0.5 * X[:, 0], -0.4 * X[:, 1]])
@pytest.mark.parametrize("fault", [0, 4 * X[:, 0]])
def test_the_scale_is_the_noises_own_whatever_the_fault(log_scale, fault):
    found = residuals_of(PRED + fault + np.exp(log_scale) * NOISE)
    assert np.std(np.log(found.scale) - log_scale) < 0.1
    assert np.mean(found.values**2) == approx(1)
    assert found.values * found.scale == approx(fault + np.exp(log_scale) * NOISE)


def test_equal_noise_on_few_rows_keeps_nearly_one_scale():
    data = [binned((PRED + NOISE)[k::100], PRED[k::100], X[k::100]) for k in range(40)]
    scales = [standardised(each, SQUARED_ERROR, nothing_fitted(40)).scale for each in data]
    assert np.median(np.log(scales).std(axis=1)) < 0.03


@pytest.mark.parametrize("power", [0, 0.5, 1])
def test_weights_count_as_precisions_only_as_far_as_they_are(power):
    weight = RNG.lognormal(size=N)
    found = residuals_of(PRED + NOISE * weight ** (-power / 2), sample_weight=weight)
    assert found.design**2 == approx(weight**power / np.mean(weight**power))
    assert found.mass == approx(np.ones(N))


def test_weights_that_follow_the_outcome_stay_in_every_test():
    weight = np.where(NOISE > 1, 1.0, 5.0)
    found = residuals_of(PRED + NOISE, sample_weight=weight)
    assert found.mass == approx(weight / weight.mean()) and found.design == approx(np.ones(N))


def test_a_count_varies_at_least_as_much_as_its_two_nearest_values_allow():
    y, pred = 1.0 * RNG.poisson(3, N), RNG.uniform(1, 5, N)
    found = residuals_of(y, pred, Tweedie(1))
    assert found.least * found.scale**2 == approx(pred % 1 * (1 - pred % 1))
    assert not residuals_of(PRED + NOISE).least.any()


def test_a_few_ones_do_not_prove_that_the_target_is_binary():
    y, pred = 1.0 * (np.arange(N) < 5), RNG.uniform(0.01, 0.9, N)
    events = residuals_of(y, pred).events
    assert events.chance == approx(pred) and events.doubt == approx(policy.COUNT_IS_ONE**5)
    assert residuals_of(y, pred, LogLoss()).events.doubt == 0
    assert residuals_of(y, 2 * pred).events is None


def test_a_quantile_is_an_event_of_known_chance():
    found = residuals_of(PRED + NOISE, loss=Quantile(0.8))
    assert found.events.chance == approx(np.full(N, 0.2))
    assert found.least * found.scale**2 == approx(np.full(N, 0.16))


def test_ties_with_a_quantile_take_the_value_that_balances_the_rest():
    y, ones = np.array([0.0, 1, 1, 1, 2, 2]), np.ones(6)
    found = expected_residuals(Quantile(0.5), y, ones, ones)
    assert found == approx([-1 / 2, -1 / 6, -1 / 6, -1 / 6, 1 / 2, 1 / 2])


@pytest.mark.parametrize("has_constant", [True, False])
def test_the_directions_of_an_in_sample_fit_are_found(has_constant):
    design = sm.add_constant(X[:, 1]) if has_constant else X[:, 1]
    y = PRED + NOISE + X[:, 1]
    found = fitted_directions(binned(y, sm.OLS(y, design).fit().fittedvalues, X), SQUARED_ERROR)
    assert found.has_constant == has_constant and found.features == (
        {0, 2} if has_constant else set()
    )


def test_a_stretch_without_claims_is_not_noiseless():
    y, pred = (NOISE > 1.3) * RNG.exponential(size=N), RNG.uniform(0.01, 0.2, N)
    found, amount = residuals_of(y, pred), policy.LEAST_AMOUNT * np.median(y[y > 0])
    chance = pred / amount
    assert found.least * found.scale**2 == approx(chance * (1 - chance) * amount**2)
