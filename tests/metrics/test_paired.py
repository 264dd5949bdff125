"""The comparison of two sets of errors, against the delta method by hand."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from r2check import compare
from r2check._metrics.paired import Losses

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


def test_one_loss_blows_up_beyond_what_a_pareto_tail_of_the_old_ones_reaches():
    old, alpha = np.linspace(1, 2, 100), 0.01
    logs = np.log(old[-10:] / old[-11]).sum()
    # Given 10 exponential excesses, the next one follows a Lomax distribution.
    reach = old[-11] * np.exp(stats.lomax.isf(alpha / 10, 10, scale=logs))
    limit = reach + stats.norm.isf(alpha) * np.sqrt(2 * 100 * old.var())
    for factor, blows_up in (0.999, False), (1.001, True):
        new = old + factor * limit * (np.arange(100) == 0)
        assert Losses.of(new, old)._blow_up(1, alpha) == blows_up
