"""A plain function that fits, or a metric."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from r2check._inputs.arrays import Array
from r2check.laws._case import Case
from r2check.laws._engine.subjects import (
    Model,
    Subject,
    SubjectFault,
    argument_among,
    blame,
    weights_as,
)


class Function(Subject):
    def __init__(self, given: Callable[..., Any]) -> None:
        self.given, self.weight_name = given, argument_among(given)
        parameter = self.weight_name and inspect.signature(given).parameters[self.weight_name]
        self._needs_weights = bool(parameter and parameter.default is parameter.empty)

    def _weights(self, case: Case) -> dict[str, Array]:
        if self._needs_weights:
            case = replace(case, sample_weight=case.weight)
        return weights_as(self.weight_name, case)

    def shown(self, name: str) -> Any:
        """A partial shows its keywords, and any function that it has no intercept, by returning
        only slopes."""
        if name != "fit_intercept":
            return getattr(self.given, "keywords", {}).get(name)
        X, y = np.vander(np.arange(6.0) / 2, 3)[:, :2].copy(), np.array([1.0, 0, 1, 1, 0, 1])
        with suppress(SubjectFault), blame("the function"):
            result = self.given(X, y, **self._weights(Case(X, y)))
            return not (isinstance(result, np.ndarray | list) and len(result) == 2)
        return None

    def measure(self, case: Case, y_pred: Array | None = None) -> float:
        with blame("the metric"):
            value = float(
                self.given(
                    case.y_true, case.y_pred if y_pred is None else y_pred, **self._weights(case)
                )
            )
        if not np.isfinite(value):
            raise SubjectFault(f"the metric gave {value}")
        return value

    def fit(self, case: Case, again: Model | None = None) -> Model:
        columns = case.X.shape[1]
        with blame("the function"):
            result = self.given(case.X, case.y, **self._weights(case))
        if hasattr(result, "predict") or callable(result):
            return self.described(result, columns)
        if case.y.ndim > 1:
            return Model(
                result,
                lambda X: np.column_stack(
                    [self._predicted(X, each) for each in np.transpose(result)]
                ),
            )
        intercept, coef = _coefficients(result, columns)
        # Read anew each time, so that a buffer which a later call overwrites shows.
        return Model(result, lambda X: self._predicted(X, result), coef, intercept)

    def _predicted(self, X: Array, result: Any) -> Array:
        intercept, coef = _coefficients(result, X.shape[1])
        return self.objective.inverse_link(intercept + X @ coef)


def _coefficients(result: Any, columns: int) -> tuple[float, Array]:
    with suppress(TypeError, ValueError):
        if isinstance(result, tuple) and sorted(map(np.ndim, result)) == [0, 1]:
            result = np.append(*sorted(result, key=np.ndim))
        values = np.array(result, float).ravel()
        if result is not None and len(values) in (columns, columns + 1):
            return float(values[0]) if len(values) > columns else 0.0, values[-columns:]
    raise SubjectFault(
        f"the function gave {result!r:.80} for {columns} columns. Return the intercept and then "
        "the slopes, the slopes alone, or a predictor"
    )
