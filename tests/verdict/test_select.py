"""Forward selection and the missed share, against least squares."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy import stats
from sklearn.metrics import mean_pinball_loss

from r2check._losses import SQUARED_ERROR
from r2check._verdict import policy
from r2check._verdict.measure import _by_quantile_regression, explained, measured
from r2check._verdict.search import search
from r2check._verdict.select import forward_selection
from tests.verdict.stages import binned, evidence, nothing_fitted, unscaled

RNG = np.random.default_rng(0)
N = 1000
A, B, IDLE, NOISE, PRED = RNG.normal(size=(5, N))
R = stats.zscore(0.8 * A + 0.4 * (B := B + A / 2) + NOISE)
DATA, RESIDUALS = binned(PRED + R, PRED), unscaled(R)
FOUND = evidence(RESIDUALS, IDLE, B, A, A + 0.3 * IDLE)
PARTS = forward_selection(DATA, RESIDUALS, FOUND)
FIRST, BOTH = (sm.OLS(R, sm.add_constant(columns)).fit() for columns in (A, np.c_[A, B]))


def test_it_takes_the_true_terms_with_their_sequential_sums_of_squares():
    assert [part.evidence.candidate for part in PARTS] == [FOUND[2].candidate, FOUND[1].candidate]
    assert [part.gain for part in PARTS] == approx([FIRST.ess, BOTH.ess - FIRST.ess])
    assert [part.optimism for part in PARTS] == approx([FIRST.scale, BOTH.scale], 0.1)
    assert explained(RESIDUALS, PARTS).cumsum(axis=0) == approx(
        np.array([FIRST.fittedvalues, BOTH.fittedvalues])
    )


def test_a_later_round_adds_only_what_is_new():
    (part,) = forward_selection(DATA, RESIDUALS, FOUND, PARTS[:1])
    assert part.gain == approx(BOTH.ess - FIRST.ess)


def test_the_share_is_the_adjusted_r2_of_the_residuals():
    found = measured(DATA, RESIDUALS, PARTS, SQUARED_ERROR, 0.025)
    assert found.share == approx(BOTH.rsquared_adj, abs=2e-4)
    assert found.corrected == approx(PRED + BOTH.fittedvalues)
    assert found.parts[0].share == approx(FIRST.rsquared_adj, abs=1e-3)
    error = 1 / np.sqrt(2 * BOTH.fvalue)  # of the fault's size, as a part of it
    want = found.share * (1 + np.array([-1.96, 1.96, -1]) * error) ** 2
    assert (found.low, found.high, found.cautious) == approx(want, abs=0.008)


def test_the_search_repeats_behind_a_fault_that_hides_the_others(monkeypatch):
    def noise_left(X):
        pred = X @ [90.0, 60, 30]
        y = pred + 60 * X[:, 0] ** 2 + 2 * (X[:, 1] * X[:, 2] > 0.2) + NOISE / 5
        found = search(binned(y, pred, X), SQUARED_ERROR, nothing_fitted(N), 0.001).structure
        return np.std(y - found.corrected)

    draws = RNG.uniform(-1, 1, (8, N, 3))
    assert np.mean(list(map(noise_left, draws))) < 0.7  # the weaker fault alone has 0.86
    monkeypatch.setattr(policy, "MOST_ROUNDS", 1)
    assert min(map(noise_left, draws)) > 0.8


@pytest.mark.parametrize("q", [0.5, 0.9])
def test_reweighting_reaches_the_loss_of_statsmodels_quantile_regression(q):
    shapes, errors = np.array([np.ones(N), A, B]), 3 * A + np.exp(NOISE) * (1 + abs(B))
    want = sm.QuantReg(errors, shapes.T).fit(q).fittedvalues
    found = _by_quantile_regression(errors, shapes, np.ones(N), q)
    best, reached = (mean_pinball_loss(errors, fit, alpha=q) for fit in (want, found))
    assert reached == approx(best, 0.005)


def test_a_bias_that_was_not_confirmed_neither_adds_to_a_fault_nor_cancels_it():
    scale = np.exp(A / 2)
    for bias in -9, 0, 9:
        errors = scale * (A + NOISE) + bias
        residuals = replace(unscaled(A + NOISE), scale=scale)
        data = binned(PRED + errors, PRED)
        parts = forward_selection(data, residuals, evidence(residuals, A))
        found = measured(data, residuals, parts, SQUARED_ERROR, 0.025)
        assert found.share == approx(np.sum((scale * A) ** 2) / np.sum(errors**2), 0.2)
