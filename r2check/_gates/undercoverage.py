"""Find regions in which too many rows fall outside their interval.

Each region's misses get an exact binomial test, one-sided, against a little more than the stated
rate. alpha is split by Bonferroni's rule between all rows, single features and pairs.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import betainc, rel_entr, stdtr

from r2check._binning.data import BinnedData
from r2check._binning.regions import Region, best_region
from r2check._inputs.arrays import Array
from r2check._verdict import policy
from r2check._verdict.covariance import Dependence, Variance

_MOST_PAIRED = 8


@dataclass(frozen=True)
class Shortfall:
    """Both p-values are adjusted for the whole search. One ignores groups and time."""

    features: tuple[int, ...]
    region: Region
    coverage: float
    p_value: float
    p_if_independent: float
    df: float


def shortfalls(data: BinnedData, misses: Array, level: float) -> Iterator[Shortfall]:
    """The worst region overall, along each feature and over each pair."""
    weight, dependence = data.table.weights(), Dependence.of(data.table)
    allowed = min(policy.COVERAGE_SLACK * (1 - level), 1 - level / 2)
    terms = np.array([weight, weight * misses, weight * weight])

    def deviance(sums: Array) -> Array:
        total = np.maximum(sums[0], 1e-9)
        rate = (sums[1] / total).clip(allowed, 1)
        return np.asarray(
            sums[0] ** 2
            / np.maximum(sums[2], 1e-9)
            * (rel_entr(rate, allowed) + rel_entr(1 - rate, 1 - allowed))
        )

    features = range(len(data.features))
    pairs = list(combinations(data.leading(features, _MOST_PAIRED), 2))
    searches: dict[str, list[tuple[int, ...]]] = {
        "all rows": [()],
        "one feature": [(j,) for j in features],
        "two features": [*pairs],
    }
    for kind, each in searches.items():
        for chosen in each:
            region, _, tried = (
                best_region(data, chosen, terms, deviance) if chosen else (Region(()), 0, 1)
            )
            inside = region.rows(data.n)
            total, missed, squares = terms @ inside
            if missed > allowed * total:
                count, rate = total**2 / squares, missed / total
                alone = float(betainc(count * rate, count * (1 - rate) + 1, allowed))
                p, df = (
                    _allowing_for(dependence, weight * inside, misses, allowed)
                    if dependence.clusterings
                    else (0.0, count)
                )
                factor = tried * len(each) / policy.COVERAGE_SHARES[kind]
                yield Shortfall(
                    chosen,
                    region,
                    1 - rate,
                    min(factor * max(p, alone), 1),
                    min(factor * alone, 1),
                    df,
                )


def _allowing_for(
    dependence: Dependence, weight: Array, misses: Array, allowed: float
) -> tuple[float, float]:
    """A t test with the variance of dependent rows, and its degrees of freedom."""
    u, rate = weight / np.linalg.norm(weight), np.average(misses, weights=weight)
    b, e = np.array([u @ (misses - allowed)]), (misses - np.where(weight > 0, rate, misses.mean()))
    binomial = np.array([max(allowed * (1 - allowed), rate * (1 - rate))])
    independent = Variance(binomial, np.array([float(len(u))]), np.zeros(1))
    found = dependence.allow_for(independent, binomial, np.ones(len(u)), u[None], e[None], b, False)
    return float(stdtr(found.df, -b / np.sqrt(found.value))[0]), float(found.df[0])
