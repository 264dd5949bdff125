"""Confidence intervals for a ratio of two sums of squares over the same rows."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import stdtrit

from r2check import _options
from r2check._inputs.arrays import Array, ArrayLike
from r2check._inputs.pairs import Pair, paired
from r2check._inputs.sources import Source, add
from r2check._metrics.moments import SQUARED, TARGET, Moments, moments
from r2check._metrics.scores import NanPolicy
from r2check._records import Result

# Keeps exp() finite when two or three rows give an absurdly wide interval.
_WIDEST_LOG = 300.0


@dataclass(frozen=True)
class Interval(Result):
    """An estimate, and the ends of its confidence interval at `level`."""

    __module__ = "r2check"

    estimate: float
    low: float
    high: float
    level: float

    def __str__(self) -> str:
        return f"{self.estimate:.4g} ({self.level:.4g} interval {self.low:.4g} to {self.high:.4g})"


def r2_interval(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    level: float = 0.95,
    sample_weight: ArrayLike | None = None,
    nan_policy: NanPolicy = "raise",
) -> Interval:
    """An interval for the R² that this fixed model would score on endless new rows.

    It is the delta method on log(SSE/SST), so it does not assume normal or equal noise. It does
    assume independent rows, and on training rows it shares the optimism of R² itself.

    >>> interval = r2_interval([1, 2, 3, 4, 5, 6], [1, 2, 3, 5, 5, 7])
    >>> interval.low < interval.estimate < interval.high
    True
    """
    level = _options.probability(level, "level")
    arguments = {"y_true": y_true, "y_pred": y_pred, "sample_weight": sample_weight}
    rows = paired(arguments, nan_policy)
    return interval_of(rows, moments(rows, SQUARED | TARGET), level)


def interval_of(rows: Source[Pair], m: Moments, level: float = 0.95) -> Interval:
    return r2_bounds(m, rows.reduce(partial(r2_influence, m), add), level)


def r2_bounds(m: Moments, influence: Array, level: float = 0.95) -> Interval:
    factor = ratio_margin(influence[:2], m.n, (1 + level) / 2)
    unexplained = m.sse / m.sst
    return Interval(m.r2, 1 - unexplained * factor, 1 - unexplained / factor, level)


def rmse_bounds(m: Moments, influence: Array, level: float = 0.95) -> Interval:
    factor = math.sqrt(ratio_margin(influence[2:], m.n, (1 + level) / 2))
    return Interval(m.rmse, m.rmse / factor, m.rmse * factor, level)


def r2_influence(m: Moments, pair: Pair) -> Array:
    """The rows' influence on log(SSE/SST), and then on the log of the mean squared error."""
    total = np.zeros(4)
    if not m.sse or not m.sst:
        return total
    for y, p, w in pair.blocks():
        if m.unit != 1:
            y, p = y / m.unit, p / m.unit
        weight = None if w is None else w / m.weight_unit
        error = squares(y - p, math.sqrt(m.sse))
        spread = y - m.y.pivot
        spread -= m.y.shift
        spread = squares(spread, math.sqrt(m.sst))
        spread -= error
        error -= 1 / m.weight
        total += [*influence_sums(spread, weight), *influence_sums(error, weight)]
    return total


def squares(values: Array, unit: float) -> Array:
    """(values/unit)², in place."""
    values /= unit
    values *= values
    return values


def influence_sums(influence: Array, weight: Array | None) -> tuple[float, float]:
    """Σu² and Σu⁴, where u is a row's weighted share of one sum less its share of the other.

    It overwrites `influence`.
    """
    if weight is not None:
        influence *= weight
    second = float(influence.dot(influence))
    influence *= influence
    return second, float(influence.dot(influence))


def ratio_margin(influence: Array, n: int, quantile: float) -> float:
    """The factor by which the ratio may be off.

    The standard error is itself noisy when a few rows dominate it, so Student's t takes
    Satterthwaite's degrees of freedom.
    """
    second, fourth = influence.tolist()
    if not fourth:
        return 1.0
    df = max(min(n - 1.0, 2 * second * second / fourth), 1.0)
    error = math.sqrt(second * n / max(n - 2, 1))
    return math.exp(min(float(stdtrit(df, quantile)) * error, _WIDEST_LOG))
