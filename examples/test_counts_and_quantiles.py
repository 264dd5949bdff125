"""Models that are not least squares are judged by the loss that they were trained for."""

import models
import numpy as np
import pytest
import statsmodels.formula.api as smf

from r2check import PoorFit, Quantile, assert_good_fit


def claim_rates(formula):
    cells = models.car_insurance()
    rates = smf.poisson(formula, cells, exposure=cells.Holders).fit(disp=0)
    assert_good_fit(
        cells.Claims / cells.Holders,
        rates.predict() / cells.Holders,
        X=cells[["District", "Group", "Age"]],
        sample_weight=cells.Holders,
        loss="poisson",
    )


def test_claim_rates():
    claim_rates("Claims ~ C(District) + Group + Age")


@pytest.mark.xfail(raises=PoorFit, reason="larger cars claim more")
def test_claim_rates_without_the_engine_size():
    claim_rates("Claims ~ C(District) + Age")


def test_upper_bound_on_food_spending():
    assert_good_fit(smf.quantreg("foodexp ~ income", models.engel()).fit(q=0.9))


@pytest.mark.xfail(raises=PoorFit, reason="the mean covers only half of the households")
def test_the_mean_is_no_upper_bound():
    households = models.engel()
    mean = np.exp(models.food_model(households).fittedvalues)
    assert_good_fit(households.foodexp, mean, X=households[["income"]], loss=Quantile(0.9))
