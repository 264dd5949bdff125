"""Serial noise, against generalised least squares and the closed forms of AR(1)."""

import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy.fft import dct
from scipy.signal import lfilter
from statsmodels.tsa.arima_process import ArmaProcess

from r2check._verdict import policy, serial
from r2check._verdict.covariance import Dependence, _geometric_decay
from tests.verdict.stages import evidence, unscaled

RNG = np.random.default_rng(0)


def autoregression(n, root):
    return lfilter([1], [1, -root], RNG.normal(size=n))


def test_it_averages_the_gls_tests_by_their_restricted_likelihoods(monkeypatch):
    n, prior = 80, np.array([0.3, 0.7])
    fitted, u = np.array([np.ones(n), RNG.normal(size=n)]), np.sin(np.arange(n) / 5) / 6
    r, transform = autoregression(n, 0.6) + 7 * u, dct(np.eye(n), norm="ortho")
    spectra = np.array(
        [1 / (1 + a * a - 2 * a * np.cos(np.pi * np.arange(n) / n)) for a in (0.5, 0.7)]
    ).T
    models = 1 / spectra, np.log(spectra).sum(axis=0), np.log(prior)
    monkeypatch.setattr(serial, "_spectra", lambda _: models)
    covariances = [transform * spectrum @ transform.T for spectrum in spectra.T]
    fits = [sm.GLS(r, np.vstack([u, fitted]).T, each).fit() for each in covariances]
    posterior = prior * [
        fit.ssr ** (-fit.df_resid / 2)
        * (np.linalg.det(fit.normalized_cov_params) / np.linalg.det(each)) ** 0.5
        for fit, each in zip(fits, covariances, strict=True)
    ]
    want = np.average([fit.pvalues[0] for fit in fits], weights=posterior)
    found = serial.serial_p_values(np.array([u, -u, u / 9]), np.array([r] * 3), fitted, np.ones(3))
    assert found == approx([want, 1, 0], 1e-5)


@pytest.mark.parametrize(
    ("ar", "ma"),
    [([1, -0.7], [1]), ([1], [1] * 7), ([1, -1.3, 0.64], [1]), ([1, -0.9], [1, -0.63])],
)
def test_common_kinds_of_noise_are_among_the_spectra(ar, ma):
    precision, log_determinant, log_prior = serial._spectra(400)
    waves = np.cos(np.pi * np.outer(np.arange(40), np.arange(0.5, 400)) / 400)
    correlations = waves @ (1 / precision) / (1 / precision).sum(axis=0)
    assert abs(correlations.T - ArmaProcess(ar, ma).acf(40)).max(axis=1).min() < 0.1
    assert np.exp(log_prior).sum() == approx(1)
    assert log_determinant == approx(-np.log(precision).sum(axis=0))


def test_a_slow_function_has_the_long_run_variance():
    n, root = 4000, 0.6
    r, dependence = autoregression(n, root), Dependence(moments=np.arange(n))
    slow, fast = evidence(unscaled(r), np.arange(n), RNG.normal(size=n), dependence=dependence)
    ratio = (1 + root) / (1 - root)
    assert 0.95 * ratio < slow.variance / r.var() < 1.25 * ratio
    assert fast.variance / r.var() == approx(1, abs=0.15)
    assert n / ratio < slow.df < 3 * n / ratio
    assert dependence.design_effect(r) == approx(ratio, 0.1)
    assert dependence.serial_correlation(r) == approx(sm.tsa.acf(r, nlags=1)[1])
    assert dependence.serial_correlation(np.resize([1.0, 1, -1, -1], n)) == 0


def test_memory_under_white_noise_decays_at_its_own_rate():
    first, decay = _geometric_decay(np.append(1, 0.4 * 0.9 ** np.arange(20_000)))
    assert 0.4 < first < 0.42 and 0.9 < decay < 0.95
    assert _geometric_decay(0.5 ** np.arange(20_000)) == approx((0.51, 0.51), abs=0.005)


def test_groups_give_statsmodels_clustered_variance():
    groups = np.arange(3000) // 10
    x, r = RNG.normal(size=(2, 300))[:, groups] + RNG.normal(size=(2, 3000))
    u = (x - x.mean()) / np.linalg.norm(x - x.mean())
    want = sm.OLS(r, sm.add_constant(u)).fit(cov_type="cluster", cov_kwds={"groups": groups})
    (found,) = evidence(unscaled(r), x, dependence=Dependence(groups))
    assert found.variance == approx(want.bse[1] ** 2, 0.03) and 50 < found.df < 300
    assert found.p == approx(want.pvalues[1], 0.1) and found.p_if_independent < found.p


def test_white_noise_takes_its_stated_share_of_the_variance():
    precision = serial._spectra(400)[0]
    waves = np.cos(np.pi * np.outer([1, 2], np.arange(0.5, 400)) / 400)
    first, second = waves @ (1 / precision) / (1 / precision).sum(axis=0)
    root = 1 - policy.MEMORY_STEP**-5
    assert np.hypot(first - root / 2, second - root**2 / 2).min() < 0.01
