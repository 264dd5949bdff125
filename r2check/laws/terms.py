"""Read a check's options, and what the subject says of itself, into `Terms`."""

from contextlib import suppress
from numbers import Integral
from typing import Any, TypedDict

import numpy as np

from r2check import _options
from r2check._models.least_squares import fit
from r2check.laws.case import METRIC, REGRESSORS, Case, Terms
from r2check.laws.subjects import Function, Subject, SubjectFault, subject_of

# scikit-learn's Lasso stops at a duality gap that leaves up to this much of y in the fit.
_LASSO_RTOL = 0.015
_CONSTRAINT_KEYS = "intercept", "fixed", "bounds", "constraints"


class Options(TypedDict, total=False):
    """What a check of a regressor takes beside `kind`."""

    rtol: float | None
    strict: bool
    alpha: float
    intercept: bool | float
    fixed: dict[int, float]
    bounds: dict[int, tuple[float | None, float | None]]
    constraints: tuple[Any, Any]
    weights: bool
    rank_deficient: bool
    columns: int


def read(given: Any, kind: str, options: dict[str, Any]) -> tuple[Subject, Terms]:
    _options.choice(kind, "kind", (*REGRESSORS, METRIC))
    known = ("rtol", "strict", "weights") if kind == METRIC else tuple(Options.__annotations__)
    for name in options.keys() - known:
        raise TypeError(f"{name}= is not an option here. Use one of: {', '.join(known)}.")
    constraint = {key: options[key] for key in _CONSTRAINT_KEYS if options.get(key) is not None}
    _require_fitting(kind, constraint, options)
    if kind == METRIC and not callable(given):
        raise TypeError(f"{given!r} is not a function of (y_true, y_pred).")
    has_intercept = kind != "origin" and constraint.get("intercept", True) is True
    subject = Function(given) if kind == METRIC else subject_of(given, has_intercept)
    example = getattr(subject, "example", None)
    if kind in ("ridge", "lasso", "nonnegative") and not constraint and _lacks_intercept(subject):
        constraint = {"intercept": False}
    alpha = (
        options.get("alpha", getattr(example, "alpha", None)) if kind in ("ridge", "lasso") else 0
    )
    if alpha is None:
        raise ValueError(
            f'kind="{kind}" needs the penalty, and the subject has no .alpha. Pass alpha=.'
        )
    if not _options.finite(alpha, "alpha", 0) and kind in ("ridge", "lasso"):
        raise ValueError(f'alpha=0 is no {kind}. Use kind="ols".')
    rtol = options.get("rtol")
    rtol = (
        _options.probability(rtol, "rtol")
        if rtol is not None
        else _LASSO_RTOL
        if kind == "lasso"
        else None
    )
    if options.get("weights") and not subject.weight_name:
        raise ValueError(f"weights=True, but {subject.name} takes no sample_weight.")
    return subject, Terms(
        kind,
        bool(options.get("strict")),
        rtol,
        float(alpha),
        constraint,
        bool(options.get("weights", subject.weight_name)),
        bool(options.get("rank_deficient", rtol is None)),
        _columns(options.get("columns"), constraint),
    )


def _require_fitting(kind: str, constraint: dict[str, Any], options: dict[str, Any]) -> None:
    if kind == "constrained" and not constraint:
        raise ValueError('kind="constrained" needs intercept=, fixed=, bounds= or constraints=.')
    no_intercept = kind in ("ridge", "lasso", "nonnegative") and list(constraint) == ["intercept"]
    if (
        constraint
        and kind != "constrained"
        and not (no_intercept and isinstance(constraint["intercept"], bool))
    ):
        raise ValueError(
            f'{next(iter(constraint))}= goes with kind="constrained", not kind="{kind}".'
        )
    if "alpha" in options and kind not in ("ridge", "lasso"):
        raise ValueError(f'alpha= is the penalty of kind="ridge" or "lasso", not kind="{kind}".')


def _lacks_intercept(subject: Subject) -> bool:
    """An estimator says so; a function shows it by returning only slopes."""
    if not isinstance(subject, Function):
        return not getattr(getattr(subject, "example", None), "fit_intercept", True)
    with suppress(SubjectFault):
        result = subject.fit(Case(np.vander(np.arange(5.0), 3)[:, :2].copy(), np.arange(5.0))).raw
        return isinstance(result, np.ndarray | list) and len(result) == 2
    return False


def _columns(given: Any, constraint: dict[str, Any]) -> int | tuple[int, int] | None:
    named = [*constraint.get("fixed", ()), *constraint.get("bounds", ())]
    if any(not isinstance(key, Integral) or int(key) < 0 for key in named):
        raise ValueError(
            "Generated designs have no column names. Give columns by position, from 0."
        )
    if given is not None:
        columns = least = _options.count(given, "columns", 1)
    elif "constraints" in constraint:
        columns = least = np.atleast_2d(constraint["constraints"][0]).shape[1]
    elif not named:
        return None
    else:
        columns, least = 0, int(max(named)) + 1
    fit(np.eye(least + 1, least), np.ones(least + 1), **constraint)  # names a bad constraint now
    return columns or (least, least + 2)
