"""Rounding excuses arithmetic, and never a real error."""

from decimal import Decimal

import numpy as np
import pytest

from r2check import CheckFailed, Quantile, Tweedie, assert_no_worse, compare, diagnose
from r2check._checks.snapshot import snapshots
from r2check._losses import read_loss

rng = np.random.default_rng(0)
Z, NOISE = rng.normal(size=(2, 3000))


def snapshot(y, pred):
    return snapshots(y, pred, None)[0]


@pytest.mark.parametrize(("level", "sd", "dtype"), [(1000, 5, "f2"), (1.7e9, 600, "f4")])
def test_a_candidates_coarse_type_hides_no_error(level, sd, dtype):
    old = level + sd * Z
    y, new = old + 0.01 * sd * NOISE, (old + 0.4 * sd).astype(dtype)
    want = np.sqrt(np.mean((y - new) ** 2) / np.mean((y - old) ** 2)) - 1
    with pytest.raises(CheckFailed) as failure:
        assert_no_worse(y, new, old)
    assert failure.value.report.change == pytest.approx(want)
    assert snapshot(y, new).change_from(snapshot(y, old).entry) == pytest.approx(want)
    assert not diagnose(y, new) and not diagnose(y.astype(dtype), new)


def test_a_shared_sentinel_makes_nothing_exact():
    y, old, new = (np.append(999_999_999, v) for v in (Z, Z + 1e-4 * NOISE, Z + 1e-3 * NOISE))
    assert not diagnose(y, np.append(999_999_999, NOISE - 15))
    with pytest.raises(CheckFailed):
        assert_no_worse(y, new, old)


@pytest.mark.parametrize(("level", "sd", "dtype"), [(300, 5, "f2"), (1.7e9, 3600, "f4")])
def test_coarser_storage_is_the_same_data_and_a_new_sample_is_not(level, sd, dtype):
    y = level + sd * Z
    fine, coarse = snapshot(y, y + 1), snapshot(y.astype(dtype), y + 1)
    assert not coarse.data_changes(fine.entry) and not fine.data_changes(coarse.entry)
    for seed in range(1, 20):
        other = np.random.default_rng(seed).normal(level, sd, len(y)).astype(dtype)
        assert snapshot(other, y).data_changes(coarse.entry)


@pytest.mark.parametrize("y", [300 + 5 * Z, 0.1 * (1 + (Z > 0) + (Z > 1))])
def test_float32_read_back_as_float64_is_the_same_data(y):
    assert not snapshot(y.astype("f4").astype("f8"), Z).data_changes(snapshot(y, Z).entry)


@pytest.mark.parametrize(
    "loss", ["poisson", "gamma", "log_loss", "absolute_error", Tweedie(1.5), Quantile(0.9)]
)
def test_under_any_loss_an_exact_model_may_round_but_not_err(loss):
    y = 0.5 + Z / 10
    old, rounded, wrong = y * (1 + 2e-16 * NOISE), y * (1 + 2e-15 * NOISE), y * (1 + 1e-5 * NOISE)
    assert compare(y, rounded, old, loss=loss).change == 0
    assert not compare(y, wrong, old, loss=loss)
    stored, same, worse = (snapshots(y, p, None, read_loss(loss))[0] for p in (old, rounded, wrong))
    assert same.change_from(stored.entry) == 0 and worse.change_from(stored.entry) > 100


@pytest.mark.parametrize("power", [-1, 1.5, 1.99, 3])
@pytest.mark.parametrize("y", [2000.001, 1e-9, 1e9])
def test_a_deviance_keeps_its_digits_near_the_prediction_and_far_from_it(power, y):
    p, a, b = map(Decimal, (power, y, 2000))
    half = a ** (2 - p) / (1 - p) / (2 - p) - a * b ** (1 - p) / (1 - p) + b ** (2 - p) / (2 - p)
    found = Tweedie(power).values(np.array([y]), np.array([2000.0]))
    assert found[0] == pytest.approx(float(2 * half), rel=1e-8, abs=0)
