import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import root_mean_squared_error

from benchmarks import gates
from r2check import compare

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(0, 1, (1000, 3)), columns=["area", "age", "rooms"])
OLD = X.to_numpy() @ [9, 5, 3]
NOISE = RNG.normal(size=1000)
Y = OLD + NOISE


@pytest.mark.parametrize("name", gates.CASES)
def test_rates_of_failure(name):
    rate = gates.failed(name, draws=40)
    assert rate >= 0.9 if "worse" in name or "too large" in name else rate <= 0.1


def test_the_change_is_that_of_the_rmse():
    found = compare(Y, OLD + 1, OLD)
    new, old = (root_mean_squared_error(Y, pred) for pred in (OLD + 1, OLD))
    assert (found.rmse, found.old_rmse, found.change) == approx((new, old, new / old - 1))
    assert 0.02 < found.low < found.change < found.high and not found


def test_a_shared_miss_hides_nothing():
    y = Y + 1e4 * (np.arange(1000) == 0)
    assert not compare(y, OLD - 2 * NOISE, OLD)


def test_the_feature_that_changed_is_named():
    found = compare(Y, OLD + 5 * (0.5 - X.age), OLD, X=X)
    assert ("age",) in [finding.features for finding in found.findings]


def test_a_negative_margin_demands_a_gain():
    assert compare(Y, OLD, OLD + 1, margin=-0.1) and not compare(Y, OLD, OLD + 0.2, margin=-0.1)


def test_each_output_is_judged():
    y, old = np.column_stack([Y, Y]), np.column_stack([OLD, OLD])
    found = compare(y, old + np.array([0, 1]), old)
    assert [each.passed for each in found.outputs] == [True, False] and not found


def test_few_groups_excuse_no_doubled_error():
    new, groups = OLD + 6 * (np.arange(1000) >= 875), np.arange(1000) // 250
    assert compare(Y, new, OLD, margin=0.2, groups=groups)
    found = compare(Y, new, OLD, groups=groups)
    assert not found and 0.02 < found.low < found.change == approx(1.35, abs=0.1)
