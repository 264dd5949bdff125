import models
import pytest

from r2check import LawViolated, check_regressor


def test_solver():
    check_regressor(models.solve)


@pytest.mark.xfail(raises=LawViolated, reason="it ignores how the columns correlate")
def test_buggy_solver():
    check_regressor(models.solve_each_column_alone)


@pytest.mark.xfail(raises=LawViolated, strict=False, reason="true of 1.9.1, and may be fixed later")
def test_scikit_learn_in_extreme_units():
    """It silently drops a column when the columns' scales differ by more than 1e6."""
    linear_model = pytest.importorskip("sklearn.linear_model")
    check_regressor(linear_model.LinearRegression(), strict=True)
