"""The verdict under other losses, and the coverage of intervals."""

import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx

from benchmarks import losses
from r2check import CheckFailed, assert_coverage, diagnose

RNG = np.random.default_rng(0)
X = RNG.uniform(0, 1, 3000)


@pytest.mark.parametrize("name", losses.RIGHT)
def test_right_models_pass(name):
    assert losses.failed(name, 400, 15) == 0


@pytest.mark.parametrize("name", [name for name in losses.WRONG if "rare" not in name])
def test_wrong_models_fail(name):
    assert losses.failed(name, 1500, 3) == 3


def test_rates_are_reported_as_counts():
    exposure, region = RNG.uniform(0.5, 2, 3000), np.where(X > 0.7, "A", "B")
    rate = 1 + RNG.random(3000)
    claims = RNG.poisson(exposure * rate * np.where(region == "A", 2, 1))
    report = diagnose(
        claims / exposure, rate, X={"region": region}, sample_weight=exposure, loss="poisson"
    )
    observed, predicted = (v[region == "A"].sum() for v in (claims, rate * exposure))
    assert f"{observed:,} observed against {predicted:,.0f} predicted" in report.findings[0].message


def test_fitted_models_bring_their_loss():
    design, y = sm.add_constant(X), RNG.poisson(np.exp(2 * X))
    results = sm.GLM(y, design, sm.families.Poisson()).fit()
    report = diagnose(results)
    assert report and report.d2 == approx(1 - results.deviance / results.null_deviance)
    results = sm.QuantReg(5 * X + RNG.normal(size=3000), design).fit(q=0.9)
    report = diagnose(results)
    assert report and report.d2 == approx(results.prsquared, abs=1e-3)


def test_coverage_is_judged_along_the_features():
    y = RNG.normal(size=3000) * (1 + 2 * (X > 0.7))
    reach = np.full(3000, np.quantile(abs(y), 0.8))
    with pytest.raises(CheckFailed, match=r"x is from 0\.[67]"):
        assert_coverage(y, -reach, reach, level=0.8, X={"x": X})
    wide = assert_coverage(y, -3 * reach, 3 * reach, level=0.8, X={"x": X})
    assert wide.coverage == approx(np.mean(abs(y) <= 3 * reach)) and wide.notes


@pytest.mark.parametrize(("level", "covered", "groups"), [(0.5, 1, 5), (0.9, 11, 20)])
def test_groups_excuse_no_gross_shortfall_in_coverage(level, covered, groups):
    group = np.arange(3000) % groups
    with pytest.raises(CheckFailed) as failure:
        assert_coverage(1.0 * (group >= covered), 0 * X, 0 * X, level=level, groups=group)
    assert failure.value.report.findings[0].kind == "inconclusive"
