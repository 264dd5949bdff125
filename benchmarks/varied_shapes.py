"""Further families, to show how the verdict generalises beyond those that it was tuned on."""

import numpy as np
from scipy.special import expit

from benchmarks.basic_faults import _add, _linear_misses, _lognormal, _ols, _scaled, _t3

RIGHT, WRONG = {}, {}


def _known_mean(rng, n, noise):
    X = rng.uniform(-2, 2, (n, 3))
    mean = X @ [2.0, -1.0, 0.5] + X[:, 0] * X[:, 1]
    return mean + noise(X), mean, X


def _right(name, noise):
    def family(rng, n):
        return _known_mean(rng, n, lambda X: noise(rng, n, X))

    family.__name__ = name
    _add(RIGHT)(family)


_right("laplace", lambda rng, n, X: rng.laplace(size=n))
_right("left_skewed", lambda rng, n, X: 1 - rng.exponential(size=n))
_right("two_humps", lambda rng, n, X: rng.choice([-2, 2], n) + 0.3 * rng.normal(size=n))
_right("contaminated", lambda rng, n, X: rng.normal(size=n) * np.where(rng.random(n) < 0.05, 15, 1))
_right("pareto", lambda rng, n, X: rng.pareto(3, n) - 0.5)
_right("bow_tie", lambda rng, n, X: X[:, 0] * X[:, 2] * rng.normal(size=n))
_right("skewed_fan", lambda rng, n, X: np.exp(0.7 * X[:, 1]) * (rng.gamma(1.0, size=n) - 1))
_right("skew_that_flips", lambda rng, n, X: np.sign(X[:, 0]) * (rng.exponential(size=n) - 1))


@_add(RIGHT)
def negative_binomial(rng, n):
    X = rng.normal(size=(n, 3))
    mean = np.exp(1 + X @ [0.5, 0.3, 0])
    return rng.negative_binomial(2, 2 / (2 + mean)).astype(float), mean, X


@_add(RIGHT)
def proportions(rng, n):
    X = rng.normal(size=(n, 2))
    mean = expit(X @ [1.2, 0.6])
    return rng.beta(4 * mean, 4 * (1 - mean)), mean, X


@_add(RIGHT)
def star_ratings(rng, n):
    X = rng.normal(size=(n, 2))
    chance = expit(1 + X @ [1.0, 0.5])
    return 1.0 + rng.binomial(4, chance), 1 + 4 * chance, X


@_add(RIGHT)
def collinear_ols_p20(rng, n):
    p = min(20, n // 3)
    X = rng.normal(size=(n, 1)) + 0.3 * rng.normal(size=(n, p))
    y = X.sum(axis=1) + _t3(rng, n)
    return y, _ols(X, y), X


@_add(RIGHT)
def rare_dummies(rng, n):
    X = np.column_stack([rng.normal(size=n), rng.random((n, 8)) < 0.04])
    mean = X @ np.linspace(2, 1, 9)
    return mean + _lognormal(rng, n), mean, X


@_add(RIGHT)
def gamma_prices(rng, n):
    X = np.column_stack([rng.lognormal(0, 0.7, n), rng.integers(1, 6, n)])
    mean = 1e5 * X[:, 0] * (1 + 0.1 * X[:, 1])
    return mean * rng.gamma(8, 1 / 8, n), mean, X


def _wrong(name, share, columns, missed, features="uniform", noise="normal", in_sample=True):
    def family(rng, n):
        X = {
            "uniform": rng.uniform(-2, 2, (n, columns)),
            "normal": rng.normal(size=(n, columns)),
            "skewed": rng.lognormal(0, 0.8, (n, columns)),
            "correlated": 0.8 * rng.normal(size=(n, 1)) + 0.6 * rng.normal(size=(n, columns)),
        }[features]
        errors = {
            "normal": rng.normal(size=n),
            "laplace": rng.laplace(size=n) / np.sqrt(2),
            "skewed": rng.exponential(size=n) - 1,
            "fan": rng.normal(size=n)
            * (0.3 + abs(X[:, -1]))
            / np.sqrt(np.mean((0.3 + abs(X[:, -1])) ** 2)),
        }[noise]
        if in_sample:
            return *_linear_misses(X, missed(*X.T), errors, share), X
        pred = X @ np.linspace(3, 1, columns)
        return pred + _scaled(missed(*X.T), share) + errors, pred, X

    family.__name__ = name
    _add(WRONG, share)(family)


_wrong("hinge", 0.3, 4, lambda a, *_: np.maximum(a - 0.7, 0))
_wrong("logarithm", 0.3, 3, lambda a, *_: np.log(a), "skewed")
_wrong("exponential", 0.35, 2, lambda a, b: np.exp(a), noise="laplace")
_wrong("sawtooth", 0.4, 2, lambda a, b: a % 1)
_wrong("square_wave", 0.35, 3, lambda a, *_: np.sign(np.sin(3 * a)), noise="skewed")
_wrong("chirp", 0.45, 1, lambda a: np.sin((a + 2) ** 2))
_wrong("damped_wave", 0.35, 2, lambda a, b: np.exp(-0.7 * a) * np.cos(4 * a))
_wrong("two_bumps", 0.35, 2, lambda a, b: np.exp(-8 * (a - 1) ** 2) - np.exp(-8 * (a + 0.5) ** 2))
_wrong("checkerboard", 0.35, 4, lambda a, b, *_: np.sign(a * b))
_wrong("ring", 0.4, 3, lambda a, b, c: np.exp(-((np.hypot(a, b) - 1.2) ** 2) * 3))
_wrong("larger_of_two", 0.3, 4, lambda a, b, *_: np.maximum(a, b), "normal")
_wrong("diagonal_wave", 0.4, 3, lambda a, b, c: np.sin(1.5 * (a + b)))
_wrong("ratio", 0.35, 3, lambda a, b, c: a / (0.5 + b), "skewed")
_wrong("square_times_other", 0.3, 4, lambda a, b, *_: a * a * b, noise="fan")
_wrong("small_difference", 0.3, 5, lambda a, b, *_: a - b, "correlated", in_sample=False)
_wrong("all_slopes_a_little", 0.3, 8, lambda *x: np.dot([1, -1] * 4, x), "normal", in_sample=False)
_wrong("several_products", 0.4, 6, lambda a, b, c, d, e, f: a * b - c * d + e * f, "normal")
_wrong("capped_predictions", 0.3, 2, lambda a, b: np.maximum(3 * a + b - 3, 0), in_sample=False)
_wrong("bend_in_correlated", 0.3, 5, lambda a, b, c, *_: abs(c), "correlated", "laplace")
_wrong("friedman", 0.4, 5, lambda a, b, c, *_: np.sin(np.pi * (a + 2) * (b + 2) / 16) + c * c / 8)
