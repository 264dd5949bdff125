"""The models of unequal noise against weighted least squares."""

import numpy as np
import statsmodels.api as sm
from pytest import approx

from r2check._verdict import policy
from tests.verdict.stages import loudness

RNG = np.random.default_rng(0)
N = 60
X = RNG.normal(size=N)
R = 0.4 * X + RNG.normal(size=N) * (0.2 + abs(X))
U = (X - X.mean()) / np.linalg.norm(X - X.mean())


def test_one_loud_row_is_weighted_least_squares():
    plain = sm.OLS(R, design := sm.add_constant(U)).fit()
    models = loudness(U).rows(plain.params[1:], plain.resid[None])
    want = []
    for row in np.argsort(-(U**2))[:2]:
        for extra in policy.ONE_LOUDER_BY:
            weights = 1 / (1 + extra * (np.arange(N) == row))
            fit = sm.WLS(R, design, weights).fit()
            covariance = fit.normalized_cov_params
            spread = -np.log(weights).sum() - np.linalg.slogdet(covariance * [[N], [1]])[1]
            want.append((fit.params[1], covariance[1, 1], fit.ssr, spread))
    assert sorted(np.vstack(models[:4]).T.tolist()) == approx(np.array(sorted(want)))


def test_a_loud_region_has_the_variance_and_the_likelihood_that_its_model_states():
    u = np.repeat([3.0, -1.0], [15, 45]) / 180**0.5
    e = sm.OLS(R, sm.add_constant(u)).fit().resid
    free, typical = 1 - 1 / N - u**2, np.sum(u**4)
    models = loudness(u).regions(np.ones(1), e[None] ** 2)
    assert (models.variance[0, 0], models.left[0, 0], models.spread[0, 0]) == approx((1, e @ e, 0))
    for k, side in enumerate([True, u > 0, u < 0], 1):
        variances, rest = (
            1 + policy.LOUDER_BY[0] * side * u**2 / typical,
            np.eye(N) - np.outer(u, u),
        )
        of_e = np.maximum(np.diag(rest * variances @ rest) / np.diag(rest), 1)
        found = models.variance[0, k], models.left[0, k], models.spread[0, k]
        assert found == approx((u**2 @ variances, e**2 @ (1 / of_e), free @ np.log(of_e)))
    assert models.prior[0, 0] == 1 and models.prior[0, 1:].sum() == approx(1)
