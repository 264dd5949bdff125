"""How often `compare` and a baseline on fresh rows fail, for candidates whose truth is known.

python -m benchmarks.gates
"""

import zlib

import numpy as np
from scipy.signal import lfilter

from benchmarks.verdict import in_parallel
from r2check import compare
from r2check._checks.snapshot import snapshots
from r2check.plugin.baseline import _compared

_SEGMENTS = 25


def forecasts(rng):
    """Two equally good 12-step forecasts, whose errors are sums of 12 shocks."""
    new, old = lfilter(np.ones(12), 1, rng.normal(size=(2, 212)))[:, 12:]
    y = 20 * rng.normal(size=200)
    return compare(y, y + new, y + old, time=np.arange(200)).passed


def clustered(rng, count=40):
    groups = np.arange(1000) % count
    y = 5 * rng.normal(size=1000)
    new, old = y + rng.normal(size=(2, count))[:, groups] + rng.normal(size=(2, 1000))
    return compare(y, new, old, groups=groups).passed


def _retrained(rng, damage):
    mean, segment = 3 * rng.normal(size=6000), np.arange(6000) % _SEGMENTS
    y = mean + rng.normal(size=6000)
    new, old = mean + 0.3 * rng.normal(size=(2, 6000))
    new += (segment == 0) * np.sqrt(1.09 * (damage**2 - 1)) * rng.normal(size=6000)
    return compare(y, new, old, by=segment).passed


def one_blow_up(rng):
    y = rng.lognormal(0, 0.5, 500)
    new, old = y + 0.1 * rng.normal(size=(2, 500))
    new[0] *= 30
    return compare(y, new, old).passed


def _refreshed(rng, damage):
    old, new = (
        snapshots(y := 3 * rng.normal(size=1500), y + size * rng.standard_t(6, 1500), None)[0]
        for size in (1, damage)
    )
    return _compared(new, old.entry, "baseline", 0.02, same_data=False).word != "worse"


CASES = {
    "equal 12-step forecasts, 200 rows": forecasts,
    "equal models, 40 groups": clustered,
    "equal models, 5 groups": lambda rng: clustered(rng, 5),
    "another seed, 25 segments": lambda rng: _retrained(rng, 1.0),
    "one segment of 25 is 30% worse": lambda rng: _retrained(rng, 1.3),
    "one prediction 30 times too large": one_blow_up,
    "baseline, 1,500 new rows, same model": lambda rng: _refreshed(rng, 1.0),
    "baseline, 1,500 new rows, 28% worse": lambda rng: _refreshed(rng, 1.28),
}


def failed(name, draws=1000):
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    return np.mean([not CASES[name](rng) for _ in range(draws)])


if __name__ == "__main__":
    for name, rate in zip(CASES, in_parallel(failed, [(name,) for name in CASES]), strict=True):
        print(f"{name:<44}{100 * rate:6.1f}% fail")
