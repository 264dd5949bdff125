"""Coverage of `r2_interval`, and the false alarms and power of `assert_no_worse`.

python -m benchmarks.intervals
"""

import numpy as np

from benchmarks.scenarios import _lognormal, _t3
from benchmarks.verdict import in_parallel
from r2check import CheckFailed, assert_no_worse, r2_interval

# Each has variance 1.
NOISES = {
    "normal": lambda rng, x: rng.normal(size=len(x)),
    "laplace": lambda rng, x: rng.laplace(size=len(x)) / np.sqrt(2),
    "unequal": lambda rng, x: rng.normal(size=len(x)) * np.exp(x / 2 - 1 / 4),
    "t, 5 df": lambda rng, x: rng.standard_t(5, len(x)) * np.sqrt(3 / 5),
    "t, 3 df": lambda rng, x: _t3(rng, len(x)),
    "lognormal": lambda rng, x: _lognormal(rng, len(x)),
}
SIZES, DRAWS = (10, 30, 100, 300, 3000), 4000


def _coverage(noise, n):
    rng, rates = np.random.default_rng(n), []
    for r2 in 0.1, 0.5, 0.9:
        covered = 0
        for x in rng.normal(size=(DRAWS, n)):
            interval = r2_interval(x + np.sqrt(1 / r2 - 1) * NOISES[noise](rng, x), x)
            covered += interval.low <= r2 <= interval.high
        rates.append(100 * covered / DRAWS)
    return f"{min(rates):.1f}-{max(rates):.1f}"


def _failures(noise, n):
    """Percent failed when the candidate is equal, at the margin, and 10% worse."""
    rng, rates = np.random.default_rng(n), []
    for ratio in 1.0, 1.02, 1.1:
        failed = 0
        for x in rng.normal(size=(DRAWS, n)):
            shared, old, new = (NOISES[noise](rng, x) for _ in range(3))
            try:
                assert_no_worse(x, x + ratio * (shared + new / 2), x + shared + old / 2)
            except CheckFailed:
                failed += 1
        rates.append(f"{100 * failed / DRAWS:.1f}")
    return "/".join(rates)


if __name__ == "__main__":
    titles = {_coverage: "covered, % (R² 0.1 to 0.9)", _failures: "failed, % (0/2/10% worse)"}
    for measure, title in titles.items():
        cells = iter(in_parallel(measure, [(noise, n) for noise in NOISES for n in SIZES]))
        print(f"\n{title:<28}", *(f"{n:>15}" for n in SIZES))
        for noise in NOISES:
            print(f"{noise:<28}", *(f"{next(cells):>15}" for _ in SIZES))
