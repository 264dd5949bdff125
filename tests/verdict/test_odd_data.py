"""Whatever valid data comes, a verdict comes back: no crash, no warning, and sane figures."""

import numpy as np
import pandas as pd
import pytest

from r2check import diagnose
from r2check._report.page import inline_plots


def column(rng, n):
    base = rng.normal(size=n)
    return [
        base,
        base.round(),
        base > 1.5,
        np.exp(6 * base),
        np.where(rng.random(n) < 0.95, 0, base),
        np.where(rng.random(n) < 0.3, -9999, base),
        np.arange(n),
        np.arange(n) // 7 + 1.7e9,
        np.ones(n),
        1.0 * (np.arange(n) == 0),
        np.where(np.arange(n) == 1, 1e30, base),
        base * 1e-200,
    ][rng.integers(12)] * 1.0


def feature(rng, n):
    kind, values = rng.integers(8), column(rng, n)
    if kind == 0:
        return np.where(rng.random(n) < rng.choice([0.1, 0.9, 1]), np.nan, values)
    if kind == 1:
        return rng.integers(0, rng.choice([2, 5, 20, n]), n).astype(str)
    if kind == 2:
        dates = pd.to_datetime(rng.integers(0, rng.choice([3, 10**6, 10**9]), n), unit="s")
        return dates.where(rng.random(n) > rng.choice([0, 0.3]))
    return values


def odd_problem(seed):
    rng = np.random.default_rng(seed)
    n = rng.choice([2, 8, 9, 15, 40, 130, 300, 1100, 5000], p=[0.02, *[0.13] * 6, 0.15, 0.05])
    X = pd.DataFrame({f"x{j}": feature(rng, n) for j in range(rng.integers(0, 6))}, index=range(n))
    pred = column(rng, n)
    numbers = X.select_dtypes(float).fillna(3).to_numpy()
    missed = numbers[:, :2].clip(-1e6, 1e6).prod(axis=1) if rng.random() < 0.6 else np.sin(pred)
    y = pred * rng.choice([1, 1, 0, -1]) + missed * rng.choice([0, 1, 1]) + column(rng, n)
    options = {
        "sample_weight": [
            rng.integers(0, 3, n) + (np.arange(n) < 2),
            np.exp(9 * rng.normal(size=n)),
        ],
        "groups": [np.zeros(n), np.arange(n), np.arange(n) % 3, np.arange(n) // 4],
        "time": [np.zeros(n), np.arange(n), np.arange(n) % 2, np.arange(n) // 4],
    }
    chosen = {k: v[rng.integers(len(v))] for k, v in options.items() if rng.random() < 0.25}
    return y, pred, {"X": X} | chosen


@pytest.mark.parametrize("batch", range(8))
def test_a_verdict_always_comes_back(batch):
    for seed in range(60 * batch, 60 * batch + 60):
        check(seed)


def check(seed):
    y, pred, options = odd_problem(seed)
    used = np.asarray(options.get("sample_weight", np.ones(len(y)))) > 0
    if np.ptp(y[used]) <= 1e-140 * abs(pred[used]).max():
        with pytest.raises(ValueError, match="R² is undefined"):
            diagnose(y, pred, **options)
        return
    report = diagnose(y, pred, **options)
    assert 0 <= report.missed_share <= 1 and 0 <= report.detectable_share <= 1
    assert "nan" not in str(report)
    assert "nan" not in inline_plots(report._picture())


def test_a_target_that_is_flat_without_its_outliers():
    rng = np.random.default_rng(0)
    y, pred = 1e-200 * rng.normal(size=400), np.linspace(-1, 1, 400) ** 2
    y[7] = 1e6
    assert diagnose(y, pred, min_r2=-np.inf).missed_share == 0


def test_the_large_counts_of_a_rare_event_are_not_set_aside():
    y, pred = np.zeros(200), np.random.default_rng(0).uniform(0.02, 0.3, 200)
    y[:9] = 1, 1, 1, 1, 1, 4, 5, 11, 28
    assert diagnose(y, pred, min_r2=-np.inf)


def test_predictions_that_differ_only_by_rounding_are_judged():
    rng = np.random.default_rng(0)
    for _ in range(10):
        pred = np.where(rng.random(240) < 0.2, -1, (1e-16 * rng.normal(size=240)).clip(None, 0))
        assert not diagnose(pred + 3 + rng.normal(size=240), pred, min_r2=-np.inf)
