"""The comparison of two sets of errors, against the delta method by hand."""

import numpy as np
import pytest
from pytest import approx

from r2check import compare

RNG = np.random.default_rng(0)
Y, OLD, OWN = RNG.normal(size=(3, 2000)) * [[9], [1], [0.5]]


@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_the_interval_is_that_of_the_delta_method(unit):
    a, b = (OLD + OWN) ** 2, OLD**2
    error = np.linalg.norm(a / a.sum() - b / b.sum()) / 2
    found = compare(unit * Y, unit * (Y + OLD + OWN), unit * (Y + OLD))
    assert np.log1p(found.high) - np.log1p(found.low) == approx(2 * 1.96 * error, 0.06)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_one_huge_error_fails_in_any_unit(unit):
    spike = 150 * (np.arange(2000) == 0)
    assert not compare(unit * Y, unit * (Y + OLD + spike), unit * (Y + OLD))
