"""The variances of the score test, against statsmodels and by hand."""

import numpy as np
import statsmodels.api as sm
from pytest import approx
from scipy import stats

from r2check._verdict import policy
from r2check._verdict.covariance import ClusterSums, Dependence, jackknife, lagged_products
from r2check._verdict.noise import Fitted
from r2check._verdict.nuisance import Nuisance, effects_of

RNG = np.random.default_rng(0)
GROUPS = np.arange(120) % 8
R = RNG.normal(size=120) + RNG.normal(size=8)[GROUPS]
ONES = np.ones(120)


def test_the_jackknife_is_that_of_leaving_out_each_group():
    u = ONES / np.sqrt(120)
    b = u @ R
    found = jackknife(ClusterSums.of(GROUPS, ONES, u[None], (R - b * u)[None]), np.array([b]))
    without = np.array([R[group != GROUPS].mean() for group in range(8)]) * np.sqrt(120)
    assert (found.value[0], found.df[0]) == approx((((without - b) ** 2).sum(), 7))


def test_with_one_row_a_group_it_is_hc3():
    x = RNG.normal(size=120)
    u = (x - x.mean()) / np.linalg.norm(x - x.mean())
    results = sm.OLS(R, sm.add_constant(u)).fit(cov_type="HC3")
    sums = ClusterSums.of(np.arange(120), ONES, u[None], results.resid[None])
    assert jackknife(sums, results.params[1:]).value[0] == approx(results.bse[1] ** 2)


def test_lagged_products_are_the_autocovariances():
    assert lagged_products(R) / 120 == approx(sm.tsa.acovf(R, demean=False), abs=1e-12)


def test_the_design_effect_is_the_ratio_of_clustered_to_plain_variance():
    options = {"groups": GROUPS, "use_correction": False}
    clustered = sm.OLS(R, ONES).fit(cov_type="cluster", cov_kwds=options).bse[0]
    plain = sm.OLS(R, ONES).fit(cov_type="HC0").bse[0]
    assert Dependence(GROUPS).design_effect(R) == approx((clustered / plain) ** 2)


def test_removing_the_nuisance_is_a_regression_on_it():
    x = RNG.normal(size=(2, 120))
    shapes = [ONES, RNG.uniform(1, 2, 120), 2 * ONES]
    nuisance = Nuisance.of(ONES, Fitted(x, frozenset(), False), effects_of([GROUPS], shapes))
    dummies = np.eye(8)[GROUPS]
    want = sm.OLS(R, np.column_stack([*x, dummies, dummies * shapes[1][:, None]])).fit()
    assert nuisance.removed_from(R[None].copy(), np.array([True]))[0] == approx(want.resid)
    assert nuisance.leverage == approx(want.get_influence().hat_matrix_diag)
    assert nuisance.rank == 18 and not nuisance.allows_bias


def test_under_weights_the_sums_are_those_of_the_whitened_rows():
    design, u = RNG.uniform(0.5, 2, 120), RNG.normal(size=120)
    sums, dummies = ClusterSums.of(GROUPS, design, u[None], R[None]), np.eye(8)[GROUPS]
    found = sums.score[0], sums.leverage[0], sums.exposure[0], sums.error[0], sums.weight
    assert found == approx(np.array([u * R, u * u, u * design, R * design, design**2]) @ dummies)


def test_a_long_tail_of_groups_against_the_statistic_is_its_skewness():
    u, effects = ONES / np.sqrt(120), stats.zscore([0, 0, 1, 1, 2, 2, 3, -9])
    sums = ClusterSums.of(GROUPS, ONES, u[None], effects[GROUPS][None])
    against, along = (jackknife(sums, np.array([b])).skewness[0] for b in (1, -1))
    assert (against - along, along) == approx(
        np.array([-stats.skew(effects), policy.GROUP_SKEW]) / np.sqrt(8)
    )


def test_a_groups_effects_do_not_depend_on_their_units():
    shapes = np.array([ONES, RNG.uniform(1, 2, 120)])
    small, plain = (effects_of([GROUPS], unit * shapes) for unit in (1e-9, 1))
    assert np.array([e.shape for e in small]) == approx(np.array([e.shape for e in plain]))
