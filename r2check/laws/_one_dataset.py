"""Laws as assertions on the user's own data."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Literal

import numpy as np

from r2check import _options
from r2check._errors import LawViolated, hide_on_failure
from r2check._inputs import arrays
from r2check._inputs.arrays import EPS, Array, ArrayLike, precision, require_same_index, vector
from r2check._inputs.pairs import finite_vector
from r2check._losses import LossLike
from r2check._metrics.decomposition import Decomposition, decompose
from r2check._metrics.scores import r2, rmse
from r2check._models.least_squares import fit
from r2check._records import Record, conclude
from r2check.laws._case import Case
from r2check.laws._catalogue.optimality import statsmodels_fitted, statsmodels_wls
from r2check.laws._checks import MetricKind, RegressorKind, check_of
from r2check.laws._engine.check import Check, Laws
from r2check.laws._engine.definition import quietly
from r2check.laws._objectives import METRICS, REGRESSORS

__tracebackhide__ = hide_on_failure

# Loaded now, since inside @given a first import would overrun the deadline.
statsmodels_wls()

# What a stable solver may lose of y's spread, on designs with condition numbers up to about 1e7.
_RTOL = 1e-8
_ROUNDINGS = 32


def _conclude(law: str, holds: bool, message: str, case: Case | None = None) -> None:
    record = Record("law", holds, "pass" if holds else f"breaks {law}", message, law)
    conclude(record, None, None, LawViolated, law=law, counterexample=case)


def check_regressor_on(
    estimator: object,
    X: ArrayLike,
    y: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    kind: RegressorKind = "ols",
    laws: Laws = None,
    rtol: float | None = None,
    strict: bool = False,
    loss: LossLike | None = None,
    alpha: float | None = None,
    l1_ratio: float | None = None,
    penalty_on: Literal["mean", "sum"] | None = None,
    intercept: bool | float | Literal["penalized"] | None = None,
    fixed: Mapping[int, float] | None = None,
    bounds: Mapping[int, tuple[float | None, float | None]] | None = None,
    constraints: tuple[ArrayLike, ArrayLike | float] | None = None,
    weights: bool | None = None,
    rank_deficient: bool | None = None,
    columns: int | None = None,
    supports: Sequence[Literal["sparse", "multi_output"]] | None = None,
    assume: Callable[..., bool] | None = None,
) -> None:
    """The laws of `check_regressor` on one data set. Unlike that, it can run inside your own
    `@given`.

    >>> check_regressor_on(fit, [[1], [2], [4]], [1, 3, 2], laws=["orthogonality"])
    """
    check = check_of(estimator, REGRESSORS, locals())
    check.on(_case(check, X, y, sample_weight, ("X", "y")))


def check_metric_on(
    fn: Callable[..., object],
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    kind: MetricKind = "r2",
    laws: Laws = None,
    rtol: float | None = None,
    strict: bool = False,
    weights: bool | None = None,
    supports: Sequence[Literal["multi_output"]] | None = None,
    assume: Callable[..., bool] | None = None,
) -> None:
    """The laws of `check_metric` on one data set.

    >>> check_metric_on(r2, [1, 2, 3, 4], [1, 2, 3, 5])
    """
    check = check_of(fn, METRICS, locals())
    check.on(_case(check, y_pred, y_true, sample_weight, ("y_pred", "y_true")))


def _case(
    check: Check,
    X: ArrayLike,
    y: ArrayLike,
    sample_weight: ArrayLike | None,
    names: tuple[str, str],
) -> Case:
    require_same_index({names[0]: X, names[1]: y, "sample_weight": sample_weight})
    target = finite_vector(y, names[1])
    matrix = np.array(arrays.numbers(X, names[0]), float, order="C")
    arrays.require_length(matrix, names[0], len(target))
    arrays.require_finite(matrix, names[0])
    weight = arrays.weights(sample_weight, len(target))
    if weight is not None and not check.subject.weight_name:
        raise ValueError(f"sample_weight was given, but {check.subject.name} takes none.")
    return Case(
        matrix.reshape(len(target), -1), target, None if weight is None else weight.astype(float)
    )


def assert_decomposes(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> Decomposition:
    """Raise `LawViolated` unless SST = SSR + SSE holds to rounding. Returns the decomposition.

    It holds for least squares with a free intercept on its training rows, but proves no fit
    right: one that drops a column satisfies it too.

    >>> assert_decomposes([1, 3, 2], [1.5, 2, 2.5]).ssr
    0.5
    """
    parts = decompose(y_true, y_pred, sample_weight=sample_weight)
    _conclude("decomposition", parts.holds, str(parts))
    return parts


def assert_matches_statsmodels(
    X: ArrayLike,
    y: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    intercept: bool = True,
    rtol: float = _RTOL,
) -> None:
    """Raise `LawViolated` unless `y_pred` are the fitted values of statsmodels' OLS or WLS.

    `rtol` is a share of y's spread. Where statsmodels is itself inaccurate, as it is on raw
    timestamps, r2check's own fit decides. statsmodels is run only if it could change the result.

    >>> assert_matches_statsmodels([1, 2, 3], [1, 3, 2], [1.5, 2, 2.5])
    """
    rtol = _options.probability(rtol, "rtol")
    intercept = _options.flag(intercept, "intercept")
    require_same_index({"y": y, "y_pred": y_pred})
    ours = fit(X, y, sample_weight=sample_weight, intercept=intercept)
    case = Case(ours.X, ours.y, ours.sample_weight)
    rounding = precision(vector(y_pred, "y_pred"))
    pred = finite_vector(y_pred, "y_pred", len(case.y))

    def distance(a: Array, b: Array) -> float:
        return rmse(a, b, sample_weight=case.sample_weight)

    terms = abs(case.X) @ abs(ours.coef) + abs(ours.intercept)
    spread = distance(case.y, case.y - case.centred(case.y))
    # Each term of a prediction is rounded, and so is the stored result.
    tolerance = (
        rtol * spread
        + _ROUNDINGS * EPS * distance(terms, 0 * terms)
        + rounding * distance(pred, 0 * pred)
    )
    want, judge = ours.fitted, "the least-squares fit"
    # If y_pred is this close to our fit, it passes whichever of the two decides.
    if distance(pred, want) > tolerance / 2:
        with quietly():
            theirs = statsmodels_fitted(case, intercept)
        if np.isfinite(theirs).all() and distance(theirs, want) <= tolerance / 2:
            want, judge = theirs, "statsmodels"
        else:
            judge += " (statsmodels is inaccurate here)"
    error = distance(pred, want)
    row = int((np.sqrt(case.weight) * abs(pred - want)).argmax())
    message = (
        f"y_pred differs from {judge} by {error:.3g} (root mean square), against a tolerance of "
        f"{tolerance:.2g}.\nThe worst is row {row}: {pred[row]:.10g}, not {want[row]:.10g}."
    )
    _conclude("matches_statsmodels", error <= tolerance, message, case)


def assert_swap_symmetric(
    fit_r2: Callable[[Array, Array], float], x: ArrayLike, y: ArrayLike, *, atol: float = _RTOL
) -> None:
    """Raise `LawViolated` unless `fit_r2(x, y)` equals `fit_r2(y, x)`, as it does for simple OLS.

    `fit_r2(x, y)` takes two vectors and returns the R² of y fitted on x.

    >>> assert_swap_symmetric(lambda x, y: fit(x, y).r2, [1, 2, 4], [1, 3, 2])
    """
    atol = _options.probability(atol, "atol")
    require_same_index({"x": x, "y": y})
    a = finite_vector(x, "x")
    b = finite_vector(y, "y", len(a))
    for name, values in ("x", a), ("y", b):
        if len(values) < 2 or not np.ptp(values):
            raise ValueError(f"{name} does not vary, so R² is undefined. Use rows where it does.")
    forward, backward = float(fit_r2(a.copy(), b.copy())), float(fit_r2(b.copy(), a.copy()))
    tolerance = atol + _ROUNDINGS * EPS * max(abs(v).max() / np.ptp(v) for v in (a, b))
    message = (
        f"R² is {forward:.10g} for y on x and {backward:.10g} for x on y: a gap of "
        f"{abs(forward - backward):.3g}, against a tolerance of {tolerance:.2g}."
    )
    if not (holds := math.isfinite(forward) and bool(abs(forward - backward) <= tolerance)):
        message += (
            f"\nLeast squares with an intercept gives {fit(a, b).r2:.10g} both ways; a constrained"
            f" fit, such as the 1:1 line ({r2(b, a):.6g} and {r2(a, b):.6g}), need not."
        )
    _conclude("swap_symmetry", holds, message, Case(a[:, None], b))
