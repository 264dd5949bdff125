"""Scenarios that defeat a plain test: outliers, copies, clusters, serial noise and weights.

Each gives (y_true, y_pred, X) and perhaps further arguments for `diagnose`.
"""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.basic_faults import SHARE, _add, _linear_misses, _lognormal, _ols, _scaled, _trend

__all__ = ["RIGHT", "SHARE", "WRONG"]

RIGHT, WRONG = {}, {}


def _ar(rng, n, rho):
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=n + 200))[200:]


def _serial(rng, n, noise):
    time = np.arange(n)
    X = np.column_stack([time / n, _ar(rng, n, 0.8), rng.normal(size=n)])
    y = X @ [10.0, 2.0, 1.0] + noise
    return y, _ols(X, y), X, {"time": time}


def _clustered(rng, n, size, draw):
    groups = np.arange(n) // size
    count = groups[-1] + 1
    X = np.column_stack([rng.normal(size=count)[groups], rng.normal(size=n)])
    pred = X @ [3.0, 1.0]
    return pred + draw(count)[groups] + 0.5 * rng.normal(size=n), pred, X, {"groups": groups}


@_add(RIGHT)
def every_row_three_times(rng, n):
    X = rng.normal(size=(max(n // 3, 8), 2))
    y = np.tile(X @ [3.0, 1.0] + rng.normal(size=len(X)), 3).round(3)
    X = np.tile(X, (3, 1))
    return y, _ols(X, y), X


@_add(RIGHT)
def bootstrap_sample(rng, n):
    pred = rng.normal(size=2 * n)
    rows = rng.integers(0, 2 * n, 2 * n)
    return (pred + rng.normal(size=2 * n))[rows], pred[rows], None


@_add(RIGHT)
def ar1_on_a_trend(rng, n):
    return _serial(rng, n, _ar(rng, n, 0.7))


@_add(RIGHT)
def ar1_strong(rng, n):
    return _serial(rng, n, _ar(rng, n, 0.95))


@_add(RIGHT)
def ar1_under_white_noise(rng, n):
    return _serial(rng, n, _ar(rng, n, 0.9) + rng.normal(size=n))


@_add(RIGHT)
def ar1_known_mean(rng, n):
    time = np.arange(n)
    return time / n * 9 + _ar(rng, n, 0.7), time / n * 9, None, {"time": time}


@_add(RIGHT)
def wandering_level_known_mean(rng, n):
    pred = 3 * rng.normal(size=n)
    return pred + _ar(rng, n, 0.85) + rng.normal(size=n), pred, None, {"time": np.arange(n)}


@_add(RIGHT)
def moving_average(rng, n):
    return _serial(rng, n, np.convolve(rng.normal(size=n + 6), np.ones(7), "valid"))


@_add(RIGHT)
def noise_with_a_cycle(rng, n):
    return _serial(rng, n, lfilter([1], [1, -1.3, 0.7], rng.normal(size=n + 50))[50:])


@_add(RIGHT)
def shared_daily_shocks(rng, n):
    y, pred, X, options = _clustered(rng, n, 5, lambda k: _ar(rng, k, 0.5))
    return y, pred, X, {"time": options["groups"]}


@_add(RIGHT)
def small_groups(rng, n):
    return _clustered(rng, n, 4, lambda k: rng.normal(size=k))


@_add(RIGHT)
def twelve_groups(rng, n):
    return _clustered(rng, n, -(-n // 12), lambda k: rng.normal(size=k))


@_add(RIGHT)
def counts_with_a_factor_by_group(rng, n):
    X, groups = rng.normal(size=(n, 2)), rng.integers(0, 15, n)
    pred = np.exp(1 + X @ [0.6, 0.3])
    y = rng.poisson(pred * rng.gamma(10, 0.1, 15)[groups]).astype(float)
    return y, pred, X, {"groups": groups}


@_add(RIGHT)
def prices_with_a_factor_by_group(rng, n):
    X, groups = rng.normal(size=(n, 2)), rng.integers(0, 15, n)
    pred = np.exp(4 + X @ [0.6, 0.3])
    return (
        pred * rng.gamma(8, 1 / 8, n) * rng.gamma(25, 0.04, 15)[groups],
        pred,
        X,
        {"groups": groups},
    )


@_add(RIGHT)
def skewed_groups_also_in_x(rng, n):
    y, pred, X, options = _clustered(rng, n, 8, lambda k: _lognormal(rng, k))
    return y, pred, np.column_stack([X, options["groups"]]), options


@_add(RIGHT)
def precision_weights(rng, n):
    X, w = rng.normal(size=(n, 2)), rng.lognormal(0, 1.5, n)
    pred = X @ [3.0, 1.0]
    return pred + rng.normal(size=n) / np.sqrt(w), pred, X, {"sample_weight": w}


@_add(RIGHT)
def importance_weights(rng, n):
    X = rng.normal(size=(n, 2))
    pred = X @ [3.0, 1.0]
    return pred + _lognormal(rng, n), pred, X, {"sample_weight": np.exp(1.5 * X[:, 0])}


@_add(RIGHT)
def two_events(rng, n):
    pred = rng.uniform(0, 4 / n, n)
    y = np.zeros(n)
    y[rng.choice(n, rng.integers(1, 3), replace=False, p=pred / pred.sum())] = 1.5 * rng.random()
    return y, pred, None


@_add(RIGHT)
def insurance_claims(rng, n):
    X = rng.normal(size=(n, 3))
    rate = np.exp(-2.5 + X @ [0.5, 0.3, 0.0])
    return rng.gamma(rng.poisson(rate) * 1.5 + 1e-300, 1.0), 1.5 * rate, X


@_add(RIGHT)
def mixed_frame_with_gaps(rng, n):
    level = np.minimum(rng.zipf(1.6, n), 60)
    age = np.where(rng.random(n) < 0.15, np.nan, rng.normal(40, 9, n))
    X = pd.DataFrame({"city": level.astype(str), "age": age, "new": rng.random(n) < 0.2})
    pred = 0.3 * np.nan_to_num(age, nan=40)
    return pred + (0.3 + level / 10) * _lognormal(rng, n), pred, X


@_add(WRONG, 0.99)
def wave_beside_an_outlier(rng, n):
    y, pred, _ = _trend(rng, n, 1.5, 0.3)
    y[0] += rng.choice([10, -10, 1000]) * np.sqrt(n / 50)
    return y, pred, None


@_add(WRONG, 0.5)
def curve_beside_outliers_that_tilt(rng, n):
    X = rng.uniform(-2, 2, (n, 3))
    y, _ = _linear_misses(X, X[:, 0] ** 2, rng.normal(size=n), 0.5)
    y[:2] += [300, 500]
    return y, _ols(X, y), X


@_add(WRONG, 0.3)
def drift_in_white_noise(rng, n):
    pred, time = 3 * rng.normal(size=n), np.arange(n)
    return pred + _scaled(time - n / 2, 0.3) + rng.normal(size=n), pred, None, {"time": time}


@_add(WRONG, 0.6)
def shift_in_ar1_noise(rng, n):
    pred, time = 3 * rng.normal(size=n), np.arange(n)
    return (
        pred + _scaled(1.0 * (time > 0.7 * n), 0.6) + _ar(rng, n, 0.5),
        pred,
        None,
        {"time": time},
    )


@_add(WRONG, 0.3)
def curve_in_ar1_noise(rng, n):
    X = rng.uniform(-2, 2, (n, 2))
    return *_linear_misses(X, X[:, 0] ** 2, _ar(rng, n, 0.7), 0.3), X, {"time": np.arange(n)}


@_add(WRONG, 0.35)
def curve_within_groups(rng, n):
    y, pred, X, options = _clustered(rng, n, 5, lambda k: 0.87 * rng.normal(size=k))
    return y + _scaled(np.abs(X[:, 1]) - 0.8, 0.35), pred, X, options


@_add(WRONG, 0.4)
def root_of_a_skewed_feature(rng, n):
    X = rng.lognormal(0, 1.3, (n, 2))
    return *_linear_misses(X, np.sqrt(X[:, 0]), rng.normal(size=n), 0.4), X


@_add(WRONG, 0.35)
def weighted_curve(rng, n):
    X, w = rng.uniform(-2, 2, (n, 2)), rng.uniform(0.2, 3, n)
    return *_linear_misses(X, X[:, 0] ** 2, rng.normal(size=n), 0.35), X, {"sample_weight": w}


@_add(WRONG, 0.35)
def three_way_product(rng, n):
    X = rng.uniform(-1, 1, (n, 5))
    return *_linear_misses(X, X[:, :3].prod(axis=1), rng.normal(size=n), 0.35), X


@_add(WRONG, 0.35)
def slopes_by_level(rng, n):
    x, level = rng.normal(size=n), rng.integers(0, 6, n)
    y, pred = _linear_misses(x[:, None], rng.normal(size=6)[level] * x, rng.normal(size=n), 0.35)
    return y, pred, {"x": x, "shop": np.array(list("abcdef"))[level]}
