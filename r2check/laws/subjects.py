"""Estimators, statsmodels classes and plain functions, behind one interface."""

import copy
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from r2check._inputs.arrays import Array
from r2check.laws.case import Case

_WEIGHT_NAMES = "sample_weight", "weights", "weight", "w"


class SubjectFault(Exception):
    """The subject raised, or gave something unusable. Any other exception is r2check's own."""


@contextmanager
def _blame(doing: str) -> Iterator[None]:
    try:
        yield
    except SubjectFault:
        raise
    except Exception as error:
        raise SubjectFault(f"{doing} raised {type(error).__name__}: {error}".rstrip(".")) from error


def _weight_name(function: Any, names: tuple[str, ...] = _WEIGHT_NAMES) -> str | None:
    with suppress(TypeError, ValueError):
        parameters = inspect.signature(function).parameters
        return next((name for name in names if name in parameters), None)
    return None


def _weighted(name: str | None, case: Case) -> dict[str, Array]:
    return {} if name is None or case.sample_weight is None else {name: case.sample_weight}


@dataclass
class Model:
    """A fitted subject. `raw` is its own object; `coef` and `intercept` are there if it tells."""

    raw: Any
    _predict: Callable[[Array], Any]
    coef: Array | None = None
    intercept: float = 0.0

    def predict(self, X: Array) -> Array:
        with _blame("predict"):
            result = np.array(self._predict(X), float)
        if result.shape not in ((len(X),), (len(X), 1)):
            raise SubjectFault(f"predict gave shape {result.shape} for {len(X)} rows")
        if not np.isfinite(result).all():
            raise SubjectFault("predict gave NaN or infinity")
        return result.ravel()

    def score(self, case: Case) -> float:
        weights = _weighted("sample_weight", case)
        with _blame("score"):
            return float(self.raw.score(case.X, case.y, **weights))


class Subject:
    given: Any
    weight_name: str | None = None
    has_score = can_refit = scores_weights = False

    def fit(self, case: Case, again: Model | None = None) -> Model:
        """Hand over these very arrays. `again` is a model to refit instead of a fresh one."""
        raise NotImplementedError

    def measure(self, case: Case) -> float:
        raise NotImplementedError

    @property
    def name(self) -> str:
        return str(getattr(self.given, "__name__", type(self.given).__name__))


class Estimator(Subject):
    can_refit = True

    def __init__(self, given: Any) -> None:
        self.given = given
        self.example = self._seeded(given() if isinstance(given, type) else given)
        self._shared = self._shared_between_instances()
        last, route = self.example, ""
        while getattr(last, "steps", None):  # a pipeline hands weights to a step by its name
            name, last = last.steps[-1]
            route += f"{name}__"
        self.weight_name = (name := _weight_name(last.fit)) and route + name
        # A GLM's score is its share of the deviance, and says so.
        self.has_score = hasattr(self.example, "score") and "deviance" not in (
            getattr(last, "score", len).__doc__ or ""
        )
        self.scores_weights = self.has_score and bool(
            _weight_name(self.example.score, ("sample_weight",))
        )

    @staticmethod
    def _seeded(estimator: Any) -> Any:
        """An unfitted copy, with any unset `random_state` fixed so that fits can be compared."""
        if not hasattr(estimator, "__sklearn_clone__"):
            if getattr(estimator, "random_state", 0) is None:
                estimator = copy.copy(estimator)
                estimator.random_state = 0
            return estimator
        fresh = estimator.__sklearn_clone__()
        unset = [
            k for k, v in fresh.get_params().items() if k.endswith("random_state") and v is None
        ]
        return fresh.set_params(**dict.fromkeys(unset, 0))

    def _shared_between_instances(self) -> dict[int, Any]:
        """What new instances share, such as a mutable default. Copies must share it too."""
        with suppress(Exception):
            first, second = (vars(type(self.example)()) for _ in range(2))
            return {id(value): value for name, value in first.items() if second[name] is value}
        return {}

    def fit(self, case: Case, again: Model | None = None) -> Model:
        estimator = again.raw if again else copy.deepcopy(self.example, dict(self._shared))
        with _blame("fit"):
            estimator.fit(case.X, case.y, **_weighted(self.weight_name, case))
            return _described(estimator, estimator.predict, case.X.shape[1])


def _described(raw: Any, predict: Callable[[Array], Any], columns: int) -> Model:
    coef, intercept = getattr(raw, "coef_", None), getattr(raw, "intercept_", None)
    if coef is None or intercept is None or np.size(coef) != columns or np.size(intercept) != 1:
        return Model(raw, predict)
    return Model(raw, predict, np.array(coef, float).ravel(), float(np.ravel(intercept)[0]))


class StatsmodelsClass(Subject):
    """Gets a column of ones from us, since `add_constant` skips it beside a constant column."""

    def __init__(self, given: type, intercept: bool) -> None:
        self.given, self._ones = given, int(intercept)
        self.weight_name = _weight_name(given, ("weights", "var_weights"))

    def _design(self, X: Array) -> Array:
        return np.column_stack([np.ones(len(X), X.dtype), X]) if self._ones else X

    def fit(self, case: Case, again: Model | None = None) -> Model:
        design = self._design(case.X)
        with _blame("fit"):
            results = self.given(case.y, design, **_weighted(self.weight_name, case)).fit()
            params = np.array(results.params, float)
        intercept = float(params[0]) if self._ones else 0.0
        return Model(
            results, lambda X: results.predict(self._design(X)), params[self._ones :], intercept
        )


class Function(Subject):
    def __init__(self, given: Callable[..., Any]) -> None:
        self.given, self.weight_name = given, _weight_name(given)
        parameter = self.weight_name and inspect.signature(given).parameters[self.weight_name]
        self._needs_weights = bool(parameter and parameter.default is parameter.empty)

    def _weights(self, case: Case) -> dict[str, Array]:
        if self._needs_weights:
            case = replace(case, sample_weight=case.weight)
        return _weighted(self.weight_name, case)

    def measure(self, case: Case) -> float:
        with _blame("the metric"):
            value = float(self.given(case.y_true, case.y_pred, **self._weights(case)))
        if not np.isfinite(value):
            raise SubjectFault(f"the metric gave {value}")
        return value

    def fit(self, case: Case, again: Model | None = None) -> Model:
        columns = case.X.shape[1]
        with _blame("the function"):
            result = self.given(case.X, case.y, **self._weights(case))
        if hasattr(result, "predict") or callable(result):
            return _described(result, getattr(result, "predict", result), columns)
        intercept, coef = _coefficients(result, columns)
        # Read anew each time, so that a buffer which a later call overwrites shows.
        return Model(result, lambda X: _linear(X, *_coefficients(result, columns)), coef, intercept)


def _linear(X: Array, intercept: float, coef: Array) -> Array:
    return np.asarray(intercept + X @ coef)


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


def subject_of(given: Any, intercept: bool) -> Subject:
    if isinstance(given, type) and any(
        c.__module__.startswith("statsmodels.") for c in given.__mro__
    ):
        return StatsmodelsClass(given, intercept)
    if hasattr(given, "fit") and hasattr(given, "predict"):
        return Estimator(given)
    if callable(given) and not isinstance(given, type):
        return Function(given)
    raise TypeError(
        f"{given!r} cannot be checked. Pass an estimator with fit and predict, a statsmodels model "
        "class, or a function of (X, y)."
    )
