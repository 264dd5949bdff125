import models
import pytest

from r2check import PoorFit, assert_good_fit, assert_no_worse


def test_food_spending(fit_baseline):
    results = models.food_model(models.engel())
    assert_good_fit(results, min_r2=0.8)
    fit_baseline.check(results)


@pytest.mark.xfail(raises=PoorFit, reason="a high R², but no seasons")
def test_co2_trend_alone():
    weeks = models.co2()
    assert_good_fit(weeks.co2, models.co2_model(weeks, harmonics=0), time=weeks.index)


def test_co2_with_seasons(fit_baseline):
    weeks = models.co2()
    predicted = models.co2_model(weeks, harmonics=3)
    assert_good_fit(weeks.co2, predicted, time=weeks.index)
    assert_no_worse(weeks.co2, predicted, models.co2_model(weeks, harmonics=1))
    fit_baseline.check(weeks.co2, predicted)
