import models
import pytest

from r2check import LawViolated, check_regressor


def test_solver():
    check_regressor(models.solve)


@pytest.mark.xfail(raises=LawViolated, reason="it ignores how the columns correlate")
def test_buggy_solver():
    check_regressor(models.solve_each_column_alone)
