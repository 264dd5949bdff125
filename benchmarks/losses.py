"""False alarms and power of the verdict under each loss, and of `assert_coverage`.

python -m benchmarks.losses
"""

import zlib

import numpy as np
from scipy import stats

from benchmarks.verdict import in_parallel
from r2check import CheckFailed, Quantile, Tweedie, assert_coverage, diagnose

RIGHT, WRONG = {}, {}


def _world(rng, n):
    """Features, and a positive level that varies about tenfold."""
    X = rng.uniform(-1, 1, (n, 3))
    return X, np.exp(X @ [0.9, 0.4, 0.0])


def _compound(rng, mean):
    return rng.gamma(2 * rng.poisson(mean**0.5) + 1e-300, mean**0.5 / 2)


def _events(rng, chance):
    return 1.0 * (rng.random(len(chance)) < chance)


# For each kind of outcome: its loss, its mean from the level, and its draws from the mean.
_MEANS = {
    "counts": ("poisson", lambda m: m, lambda rng, m: rng.poisson(m)),
    "overdispersed counts": (
        "poisson",
        lambda m: 2 * m,
        lambda rng, m: rng.poisson(m * rng.gamma(0.5, 2, len(m))),
    ),
    "zero-inflated counts": (
        "poisson",
        lambda m: m,
        lambda rng, m: rng.poisson(m / 0.4) * (rng.random(len(m)) < 0.4),
    ),
    "rare claims": ("poisson", lambda m: m / 30, lambda rng, m: rng.poisson(m)),
    "gamma costs": ("gamma", lambda m: m, lambda rng, m: m * rng.gamma(2, 0.5, len(m))),
    "lognormal costs": ("gamma", lambda m: m, lambda rng, m: m * rng.lognormal(-0.5, 1, len(m))),
    "costs with zeros": (Tweedie(1.5), lambda m: m / 4, _compound),
    "events": ("log_loss", lambda m: m / (1 + m), _events),
    "rare events": ("log_loss", lambda m: m / (40 + m), _events),
}


def _mean_model(loss, mean_of, draw, cheap=1.0):
    def passes(rng, n):
        X, level = _world(rng, n)
        y, pred = draw(rng, mean_of(level)), mean_of(level) * np.where(X[:, 0] < 0, cheap, 1)
        return not np.ptp(y) or diagnose(y, pred, X=X, loss=loss, min_r2=-np.inf).passed

    return passes


def _bound(claimed, actual, noise=stats.norm, follows_fan=True):
    def passes(rng, n):
        X, _ = _world(rng, n)
        centre, scale = 3 * X[:, 1] + 10, 3 + 2 * X[:, 0]
        errors = scale * noise.rvs(size=n, random_state=rng)
        pred = centre + (scale * noise.ppf(actual) if follows_fan else np.quantile(errors, actual))
        return diagnose(centre + errors, pred, X=X, loss=Quantile(claimed), min_r2=-np.inf).passed

    return passes


def _bound_on_counts(rng, n):
    X, level = _world(rng, n)
    bound = stats.poisson.ppf(0.9, level)
    return diagnose(rng.poisson(level), bound, X=X, loss=Quantile(0.9), min_r2=-np.inf).passed


def _bound_on_zeros(q, factor=1.0):
    """Sales of a shop that is often closed, where the bound and the outcome are both 0."""

    def passes(rng, n):
        X, level = _world(rng, n)
        chance = (0.6 + 0.6 * X[:, 0]).clip(0, 0.95) ** 2
        y = level * rng.exponential(size=n) * _events(rng, chance)
        bound = factor * level * np.log(np.maximum(chance / (1 - q), 1))
        return not np.ptp(y) or diagnose(y, bound, X=X, loss=Quantile(q), min_r2=-np.inf).passed

    return passes


def _interval(follows_fan):
    def passes(rng, n):
        X, _ = _world(rng, n)
        scale = 3 + 2 * X[:, 0]
        y = scale * rng.normal(size=n)
        reach = scale * stats.norm.ppf(0.9) if follows_fan else np.full(n, np.quantile(abs(y), 0.8))
        try:
            return assert_coverage(y, -reach, reach, level=0.8, X=X).passed
        except CheckFailed:
            return False

    return passes


for name, world in _MEANS.items():
    RIGHT[name] = _mean_model(*world)
    WRONG[f"{name}, cheap half 60% low"] = _mean_model(*world, cheap=0.4)
RIGHT |= {
    "90th percentile": _bound(0.9, 0.9),
    "99th percentile": _bound(0.99, 0.99),
    "median of skewed noise": _bound(0.5, 0.5, stats.expon),
    "90th percentile of counts": _bound_on_counts,
    "median of sales with many zeros": _bound_on_zeros(0.5),
    "80th percentile of the same": _bound_on_zeros(0.8),
    "80% interval": _interval(follows_fan=True),
}
WRONG |= {
    "80th percentile as the 90th": _bound(0.9, 0.8),
    "constant bound under a fivefold fan": _bound(0.9, 0.9, follows_fan=False),
    "median of sales with zeros, 70% low": _bound_on_zeros(0.5, 0.3),
    "constant interval under that fan": _interval(follows_fan=False),
}


def failed(name, n, draws):
    rng = np.random.default_rng([zlib.crc32(name.encode()), n])
    return sum(not (RIGHT | WRONG)[name](rng, n) for _ in range(draws))


def table(title, families, draws_by_size):
    jobs = [(name, n, draws) for name in families for n, draws in draws_by_size.items()]
    counts = np.reshape(in_parallel(failed, jobs), (len(families), -1))
    draws = np.array([*draws_by_size.values()])
    print(f"\n{title:<44}", *(f"{n:>8,}" for n in draws_by_size))
    for name, row in zip(families, counts, strict=True):
        print(f"{name:<44}", *(f"{rate:8.2f}" for rate in 100 * row / draws))
    print(f"{counts.sum()} of {draws.sum() * len(families):,}", flush=True)


if __name__ == "__main__":
    table("wrong models failed, %", WRONG, {1500: 100})
    table("right models failed, %", RIGHT, {50: 600, 300: 600, 1500: 400})
