"""Every score, as a formula over the moments. Sums and means are weighted throughout."""

import math
from collections.abc import Callable
from typing import Any, Literal, Protocol, cast, overload

import numpy as np

from r2check import _options
from r2check._inputs.arrays import Array, ArrayLike
from r2check._inputs.pairs import finite_vector, outputs, paired
from r2check._metrics.moments import (
    ABSOLUTE,
    ERROR_SPREAD,
    PREDICTION,
    SIGNED,
    SQUARED,
    TARGET,
    Moments,
    moments,
)

NanPolicy = Literal["raise", "omit"]
Multioutput = Literal["uniform_average", "raw_values", "variance_weighted"] | ArrayLike
Formula = Callable[[Moments], float]
_AVERAGES = ("uniform_average", "raw_values", "variance_weighted")
_ARGUMENTS = """
    Sums and means are weighted by `sample_weight`. `multioutput` and `nan_policy` are as in `r2`.
    """


class Score(Protocol):
    formula: Formula

    @overload
    def __call__(  # type: ignore[overload-overlap]  # a str is Sized
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        multioutput: Literal["raw_values"],
        nan_policy: NanPolicy = "raise",
    ) -> Array: ...

    @overload
    def __call__(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        multioutput: Multioutput = "uniform_average",
        nan_policy: NanPolicy = "raise",
    ) -> float: ...


def _score(sums: int) -> Callable[[Formula], Score]:
    """Give a formula the arguments that all scores share."""

    def decorate(formula: Formula) -> Score:
        def score(
            y_true: ArrayLike,
            y_pred: ArrayLike,
            *,
            sample_weight: ArrayLike | None = None,
            multioutput: Multioutput = "uniform_average",
            nan_policy: NanPolicy = "raise",
        ) -> float | Array:
            arguments = {"y_true": y_true, "y_pred": y_pred, "sample_weight": sample_weight}
            by_variance = isinstance(multioutput, str) and multioutput == "variance_weighted"
            needed = sums | TARGET if by_variance else sums
            each = [moments(rows, needed) for rows in outputs(arguments, nan_policy)]
            return combine(list(map(formula, each)), each, multioutput)

        score.__name__ = score.__qualname__ = formula.__name__
        score.__doc__ = f"{(formula.__doc__ or '').rstrip()}\n{_ARGUMENTS}"
        score.__module__ = formula.__module__
        public = cast(Score, score)
        public.formula = formula
        return public

    return decorate


def combine(values: list[float], each: list[Moments], multioutput: Multioutput) -> float | Array:
    if not isinstance(multioutput, str):
        shares = finite_vector(multioutput, "multioutput")
        if len(shares) != len(values) or shares.min() < 0 or not shares.any():
            raise ValueError(
                f"multioutput={multioutput!r} must hold one weight of 0 or more for each of the "
                f"{len(values)} outputs, and not only zeros."
            )
    elif multioutput == "uniform_average":
        return sum(values) / len(values)
    elif _options.choice(multioutput, "multioutput", _AVERAGES) == "raw_values":
        return np.array(values)
    else:
        unit = max(m.unit for m in each)
        shares = np.array([m.sst / m.weight * (m.unit / unit) ** 2 for m in each])
    return float(np.average(values, weights=shares))


@overload
def r2(  # type: ignore[overload-overlap]
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    reference: ArrayLike | float | None = None,
    multioutput: Literal["raw_values"],
    nan_policy: NanPolicy = "raise",
) -> Array: ...
@overload
def r2(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    reference: ArrayLike | float | None = None,
    multioutput: Multioutput = "uniform_average",
    nan_policy: NanPolicy = "raise",
) -> float: ...
def r2(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    reference: ArrayLike | float | None = None,
    multioutput: Multioutput = "uniform_average",
    nan_policy: NanPolicy = "raise",
) -> float | Array:
    """1 − Σ(y − ŷ)² / Σ(y − ȳ)², also called the Nash-Sutcliffe efficiency.

    It is 1 for a perfect fit, 0 for the mean, and negative for anything worse. A constant target
    raises ValueError. `reference` takes the place of ȳ: a training mean (one for each output), or
    a benchmark's predictions. `multioutput` is as in scikit-learn. `nan_policy="omit"` skips rows
    with a missing observation, whatever their prediction. `sample_weight` weights every sum and
    mean.

    >>> r2([1, 2, 3, 4], [1, 2, 3, 5])
    0.8
    >>> round(r2([11, 12, 13], [10, 13, 12], reference=5), 5)
    0.97987
    """
    arguments = {"y_true": y_true, "y_pred": y_pred, "sample_weight": sample_weight}
    each = [moments(rows, SQUARED | TARGET) for rows in outputs(arguments, nan_policy)]
    if reference is None:
        return combine([m.r2 for m in each], each, multioutput)
    given: Any = reference
    if np.ndim(given) == 0:
        reference = np.full(len(each), _options.finite(np.asarray(given).item(), "reference"))
    elif len(each) == 1 or np.ndim(given) == 2:
        arguments = {"y_true": y_true, "reference": given, "sample_weight": sample_weight}
        rivals = [moments(rows, SQUARED).rmse for rows in outputs(arguments, nan_policy)]
        return combine(list(map(_skill, each, rivals)), each, multioutput)
    levels = finite_vector(reference, "reference")
    if len(levels) != len(each):
        raise ValueError(f"reference has {len(levels)} values for {len(each)} outputs.")
    rivals = list(map(_rmse_of_constant, each, levels.tolist()))
    return combine(list(map(_skill, each, rivals)), each, multioutput)


def _rmse_of_constant(m: Moments, level: float) -> float:
    offset = (m.y.pivot * m.unit - level) + m.y.shift * m.unit
    return math.hypot(math.sqrt(m.y.ss / m.weight) * m.unit, offset)


def _skill(m: Moments, rival_rmse: float) -> float:
    if not rival_rmse:
        raise ValueError(
            "The reference equals y_true on every row, so R² against it is undefined. "
            "Use a reference that makes some error."
        )
    ratio = m.rmse / rival_rmse
    return 1 - ratio * ratio


def r2_1to1(
    x: ArrayLike,
    y: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    nan_policy: NanPolicy = "raise",
) -> float:
    """R² of y about the line y = x: 1 − Σ(y − x)² / Σ(y − ȳ)². Swapping x and y changes it.

    >>> round(r2_1to1([1, 2, 3, 4], [1, 2, 3, 5]), 5)
    0.88571
    """
    rows = paired({"y": y, "x": x, "sample_weight": sample_weight}, nan_policy)
    return moments(rows, SQUARED | TARGET).r2


def adjusted_r2(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    n_params: int,
    sample_weight: ArrayLike | None = None,
    multioutput: Multioutput = "uniform_average",
    nan_policy: NanPolicy = "raise",
) -> float | Array:
    """1 − (1 − R²)(n − 1)/(n − n_params), where `n_params` counts the intercept.

    Rows of weight 0 do not count in n, which must exceed `n_params`.

    >>> round(adjusted_r2([1, 2, 3, 4], [1, 2, 3, 5], n_params=2), 5)
    0.7
    """
    n_params = _options.count(n_params, "n_params")
    arguments = {"y_true": y_true, "y_pred": y_pred, "sample_weight": sample_weight}
    each = [moments(rows, SQUARED | TARGET) for rows in outputs(arguments, nan_policy)]
    return combine([adjusted(m.r2, m.n, n_params) for m in each], each, multioutput)


def adjusted(r2: float, n: int, n_params: int) -> float:
    if n <= n_params:
        raise ValueError(
            f"Adjusted R² needs more rows than parameters, but n_params={n_params} and there are "
            f"{n} rows. Use more rows or a smaller model."
        )
    return 1 - (1 - r2) * (n - 1) / (n - n_params)


@_score(SQUARED | TARGET)
def uncentered_r2(m: Moments) -> float:
    """1 − Σ(y − ŷ)² / Σy²: what R and statsmodels print for a fit without an intercept.

    It rises as y moves away from 0. A target that is all 0 raises ValueError.

    >>> round(uncentered_r2([1, 2, 3, 4], [1, 2, 3, 5]), 5)
    0.96667
    """
    rival = _rmse_of_constant(m, 0.0)
    if not rival:
        raise ValueError("y_true is 0 on every row, so the uncentered R² is undefined. Use rmse.")
    return _skill(m, rival)


@_score(TARGET | PREDICTION)
def squared_correlation(m: Moments) -> float:
    """corr(y, ŷ)². It cannot see a wrong offset, scale or sign.

    A constant target or constant predictions raise ValueError.

    >>> round(squared_correlation([1, 2, 3], [30, 20, 10]), 5)
    1.0
    """
    return _correlation(m) ** 2


def _correlation(m: Moments) -> float:
    if m.sst and not m.p.ss:
        raise ValueError(
            f"{m.names[1]} is constant, so its correlation with {m.names[0]} is undefined. "
            "Use r2 or rmse."
        )
    return m.correlation


@_score(TARGET | ERROR_SPREAD)
def explained_variance(m: Moments) -> float:
    """1 − var(y − ŷ) / var(y). It cannot see a constant bias. A constant target raises ValueError.

    >>> explained_variance([1, 2, 3], [11, 12, 13])
    1.0
    """
    return 1 - m.e.ss / m.sst


@_score(SQUARED)
def rmse(m: Moments) -> float:
    """√mean((y − ŷ)²), in the units of y. It needs one row and allows a constant target.

    >>> rmse([1, 2, 3, 4], [1, 2, 3, 5])
    0.5
    """
    return m.rmse


@_score(ABSOLUTE)
def mae(m: Moments) -> float:
    """mean(|y − ŷ|), in the units of y. It needs one row and allows a constant target.

    >>> mae([1, 2, 3, 4], [1, 2, 3, 5])
    0.25
    """
    return m.absolute / m.weight * m.unit


@_score(SIGNED)
def bias(m: Moments) -> float:
    """mean(ŷ − y): positive when the predictions run high. It allows a constant target.

    >>> bias([1, 2, 3, 4], [1, 2, 3, 5])
    0.25
    """
    return 0.0 - m.signed / m.weight * m.unit


@_score(TARGET | PREDICTION)
def concordance(m: Moments) -> float:
    """Lin's 2 cov(y, ŷ) / (var(y) + var(ŷ) + (ȳ − mean(ŷ))²), with moments over n.

    It is symmetric, and 1 only on the 1:1 line. A constant target raises ValueError.

    >>> round(concordance([1, 2, 3], [2, 3, 4]), 5)
    0.57143
    """
    return 2 * m.yp / (m.sst + m.p.ss + m.weight * m.y.distance_to(m.p) ** 2)


@_score(TARGET | PREDICTION)
def kge(m: Moments) -> float:
    """Kling-Gupta efficiency (2009): 1 − √((r − 1)² + (α − 1)² + (β − 1)²).

    r is the correlation, α = sd(ŷ)/sd(y) and β = mean(ŷ)/ȳ. It is unstable when ȳ is near 0. A
    mean of 0, a constant target or constant predictions raise ValueError.

    >>> round(kge([1, 2, 3], [2, 3, 4]), 5)
    0.5
    """
    correlation = _correlation(m)
    if abs(m.y.mean) <= 4 * m.rounding * math.sqrt(m.sst / m.weight):
        raise ValueError("y_true has mean 0, and the KGE divides by it. Use r2 or concordance.")
    spread, level = math.sqrt(m.p.ss / m.sst) - 1, m.y.distance_to(m.p) / m.y.mean
    return 1 - math.hypot(correlation - 1, spread, level)
