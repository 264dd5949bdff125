"""Three laws as assertions on the user's own data."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from r2check import _options
from r2check._errors import LawViolated, hide_on_failure
from r2check._inputs.arrays import EPS, precision, require_same_index, vector
from r2check._inputs.pairs import finite_vector
from r2check._metrics.decomposition import Decomposition, decompose
from r2check._metrics.scores import r2, rmse
from r2check._models.least_squares import fit
from r2check._records import Record, emit
from r2check.laws.case import Case
from r2check.laws.definition import quietly
from r2check.laws.optimality import statsmodels_fitted

__tracebackhide__ = hide_on_failure

# What a stable solver may lose of y's spread, on designs with condition numbers up to about 1e7.
_RTOL = 1e-8
_ROUNDINGS = 32


def _conclude(law: str, holds: bool, message: str, case: Case | None = None) -> None:
    emit(Record("law", holds, "pass" if holds else f"breaks {law}", message, law))
    if not holds:
        error = LawViolated(message)
        error.law, error.counterexample = law, case
        raise error


def assert_decomposes(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> Decomposition:
    """Raise `LawViolated` unless SST = SSR + SSE holds to rounding. Returns the decomposition.

    It holds for least squares with a free intercept on its training rows, but proves no fit
    right: one that drops a column satisfies it too.
    """
    parts = decompose(y_true, y_pred, sample_weight=sample_weight)
    _conclude("decomposition", parts.holds, str(parts))
    return parts


def assert_matches_statsmodels(
    X: Any,
    y: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    intercept: bool = True,
    rtol: float = _RTOL,
) -> None:
    """Raise `LawViolated` unless `y_pred` are the fitted values of statsmodels' OLS or WLS.

    `rtol` is a share of y's spread. Where statsmodels is itself inaccurate, as it is on raw
    timestamps, r2check's own fit decides.
    """
    rtol = _options.probability(rtol, "rtol")
    if not isinstance(intercept, bool):
        raise TypeError(f"intercept={intercept!r} must be True or False.")
    require_same_index({"y": y, "y_pred": y_pred})
    ours = fit(X, y, sample_weight=sample_weight, intercept=intercept)
    case = Case(ours.X, ours.y, ours.sample_weight)
    rounding = precision(vector(y_pred, "y_pred"))
    pred = finite_vector(y_pred, "y_pred", len(case.y))

    def distance(a: Any, b: Any) -> float:
        return rmse(a, b, sample_weight=case.sample_weight)

    terms = abs(case.X) @ abs(ours.coef) + abs(ours.intercept)
    spread = distance(case.y, case.y - case.centred(case.y))
    # Each term of a prediction is rounded, and so is the stored result.
    tolerance = (
        rtol * spread
        + _ROUNDINGS * EPS * distance(terms, 0 * terms)
        + rounding * distance(pred, 0 * pred)
    )
    with quietly():
        want, judge = statsmodels_fitted(case, intercept), "statsmodels"
    if not np.isfinite(want).all() or distance(want, ours.fitted) > tolerance / 2:
        want, judge = ours.fitted, "the least-squares fit (statsmodels is inaccurate here)"
    error = distance(pred, want)
    row = int((np.sqrt(case.weight) * abs(pred - want)).argmax())
    message = (
        f"y_pred differs from {judge} by {error:.3g} (root mean square), against a tolerance of "
        f"{tolerance:.2g}.\nThe worst is row {row}: {pred[row]:.10g}, not {want[row]:.10g}."
    )
    _conclude("matches_statsmodels", error <= tolerance, message, case)


def assert_swap_symmetric(
    fit_r2: Callable[[Any, Any], float], x: Any, y: Any, *, atol: float = _RTOL
) -> None:
    """Raise `LawViolated` unless `fit_r2(x, y)` equals `fit_r2(y, x)`, as it does for simple OLS.

    `fit_r2(x, y)` takes two vectors and returns the R² of y fitted on x.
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
        f"{abs(forward - backward):.3g}, against a tolerance of {tolerance:.2g}.\n"
        f"Least squares with an intercept gives {fit(a, b).r2:.10g} both ways; a constrained fit, "
        f"such as the 1:1 line ({r2(b, a):.6g} and {r2(a, b):.6g}), need not."
    )
    holds = math.isfinite(forward) and bool(abs(forward - backward) <= tolerance)
    _conclude("swap_symmetry", holds, message, Case(a[:, None], b))
