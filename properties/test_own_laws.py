"""r2check's own solver and score obey the laws that it holds others to."""

from functools import partial

import pytest

from r2check import check_metric, check_regressor, fit, r2

CONSTRAINTS = [
    {"intercept": 2.0},
    {"fixed": {0: 1.0}, "intercept": False},
    {"bounds": {0: (-1, 1), 1: (0.5, None)}},
    {"constraints": ([[1, 1, 1]], [1]), "bounds": dict.fromkeys(range(3), (0, None))},
]


def test_free_fit():
    assert check_regressor(fit, strict=True).cases > 150


def test_through_the_origin():
    assert check_regressor(partial(fit, intercept=False), kind="origin", strict=True).cases > 150


@pytest.mark.parametrize("constraint", CONSTRAINTS, ids=str)
def test_constrained_fit(constraint):
    assert check_regressor(partial(fit, **constraint), kind="constrained", **constraint).cases > 50


def test_r2():
    assert check_metric(r2, strict=True).cases > 100
