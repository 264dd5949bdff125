"""Large faults that a coarse search cannot see, and right models on the same kinds of table."""

import numpy as np
import pandas as pd

from benchmarks.awkward_rows import _ar
from benchmarks.basic_faults import _add, _linear_misses, _lognormal, _ols, _scaled

RIGHT, WRONG = {}, {}
_SHARE = 0.35


def _missed(rng, shape, X, **options):
    pred = 3 * rng.normal(size=len(shape))
    y = pred + _scaled(shape - shape.mean(), _SHARE) + rng.normal(size=len(shape))
    return y, pred, X, options


def _labels(rng, n, *levels):
    codes = [rng.integers(0, count, n) for count in levels]
    return *codes, {name: code.astype(str) for name, code in zip("abc", codes, strict=False)}


@_add(WRONG, 0.6)
def line_through_exponential(rng, n):
    X = rng.normal(size=(n, 3))
    y = np.exp(X @ [0.6, 0.4, 0.3] + 0.25 * rng.normal(size=n))
    return y, _ols(X, y), X


@_add(WRONG, 0.51)
def line_through_counts(rng, n):
    X = rng.normal(size=(n, 2))
    y = 1.0 * rng.poisson(np.exp(1.5 + X @ [0.7, 0.3]))
    return y, _ols(X, y), X


@_add(WRONG, _SHARE)
def square_of_an_exponential_feature(rng, n):
    X = rng.exponential(size=(n, 3))
    return *_linear_misses(X, X[:, 0] ** 2, rng.normal(size=n), _SHARE), X


@_add(WRONG, _SHARE)
def square_of_a_lognormal_feature(rng, n):
    X = rng.lognormal(0, 1, (n, 3))
    return *_linear_misses(X, X[:, 0] ** 2, rng.normal(size=n), _SHARE), X


@_add(WRONG, _SHARE)
def curve_under_wild_weights(rng, n):
    X = rng.uniform(-2, 2, (n, 4))
    return _missed(rng, X[:, 0] ** 2, X, sample_weight=rng.lognormal(0, 2, n))


@_add(WRONG, _SHARE)
def week_in_a_counter(rng, n):
    day = np.arange(n)
    return _missed(rng, np.sin(2 * np.pi * day / 7), np.c_[day, rng.normal(size=(n, 3))])


@_add(WRONG, _SHARE)
def sundays(rng, n):
    when = pd.date_range("2001-01-01", periods=n, freq="7h")
    return _missed(rng, 1.0 * (when.day_of_week == 6), None, time=when)


@_add(WRONG, _SHARE)
def late_shift(rng, n):
    time = np.arange(n)
    return _missed(rng, 1.0 * (time > 0.96 * n), None, time=time)


@_add(WRONG, _SHARE)
def two_labels_of_many_levels(rng, n):
    a, b, X = _labels(rng, n, 24, 7)
    table = rng.normal(size=(24, 7))
    return _missed(rng, (table - table.mean(axis=0) - table.mean(axis=1)[:, None])[a, b], X)


@_add(WRONG, _SHARE)
def one_pair_of_levels(rng, n):
    a, b, X = _labels(rng, n, 12, 5)
    return _missed(rng, 1.0 * (a == 3) * (b == 4), X)


@_add(WRONG, _SHARE)
def curves_by_level(rng, n):
    (a, X), x, bends = _labels(rng, n, 20), rng.uniform(-2, 2, n), rng.normal(size=20)
    return _missed(rng, (bends - bends.mean())[a] * (x * x - 4 / 3), X | {"x": x})


@_add(WRONG, _SHARE)
def integer_ids(rng, n):
    ids = rng.integers(0, n // 6, n)
    return _missed(rng, rng.normal(size=n)[ids], {"id": 100_000 + 7 * ids})


@_add(WRONG, _SHARE)
def small_levels_under_weights(rng, n):
    level, X = _labels(rng, n, n // 12)
    return _missed(rng, rng.normal(size=n)[level], X, sample_weight=rng.lognormal(0, 0.8, n))


@_add(WRONG, _SHARE)
def fine_stripes(rng, n):
    X = rng.uniform(-2, 2, (n, 3))
    return _missed(rng, np.sin(6 * (X[:, 0] + X[:, 1])), X)


@_add(WRONG, _SHARE)
def four_way_product(rng, n):
    X = rng.uniform(-2, 2, (n, 4))
    return _missed(rng, X.prod(axis=1), X)


@_add(RIGHT)
def skewed_noise_by_pair_of_levels(rng, n):
    a, b, X = _labels(rng, n, 15, 9)
    pred = a - 2.0 * b
    return pred + rng.lognormal(size=(15, 9))[a, b] * _lognormal(rng, n), pred, X


@_add(RIGHT)
def skewed_noise_by_id(rng, n):
    ids, pred = rng.integers(0, n // 4, n), 3 * rng.normal(size=n)
    return pred + rng.lognormal(size=n)[ids] * _lognormal(rng, n), pred, {"id": ids}


@_add(RIGHT)
def small_levels_skewed_and_weighted(rng, n):
    (_, X), pred = _labels(rng, n, n // 6), 3 * rng.normal(size=n)
    return pred + _lognormal(rng, n), pred, X, {"sample_weight": rng.lognormal(0, 1, n)}


@_add(RIGHT)
def hourly_serial_noise(rng, n):
    when, pred = pd.date_range("2001-01-01", periods=n, freq="h"), 3 * rng.normal(size=n)
    return pred + (1 + (when.hour > 8)) * _ar(rng, n, 0.9), pred, None, {"time": when}


@_add(RIGHT)
def exponential_mean_skewed_noise(rng, n):
    X = rng.normal(size=(n, 3))
    mean = np.exp(X @ [0.8, 0.5, 0.3])
    return mean * rng.exponential(size=n), mean, X


@_add(RIGHT)
def line_in_a_skewed_fan(rng, n):
    X = rng.normal(size=(n, 3))
    y = X.sum(axis=1) + np.exp(0.8 * X[:, 0]) * _lognormal(rng, n)
    return y, _ols(X, y), X


@_add(RIGHT)
def weights_that_follow_the_outcome(rng, n):
    """Events are kept, others are thinned to a tenth, and the weights undo that."""
    X = rng.normal(size=(8 * n, 2))
    chance = 1 / (1 + np.exp(3 - X @ [1.0, 0.5]))
    y = 1.0 * (rng.random(8 * n) < chance)
    kept = np.flatnonzero((y > 0) | (rng.random(8 * n) < 0.1))[:n]
    return y[kept], chance[kept], X[kept], {"sample_weight": 10 - 9 * y[kept]}
