"""Estimators, statsmodels classes and plain functions, behind one interface."""

import copy
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from r2check._inputs.arrays import Array
from r2check._losses import SQUARED_ERROR, LogLoss, Quantile, Tweedie
from r2check._models.least_squares import Fit
from r2check.laws._case import Case
from r2check.laws._engine.shown import parameter
from r2check.laws._objectives.base import Objective

_WEIGHT_NAMES = "sample_weight", "weights", "weight", "w"
_RLM_EPSILON = 1.345
_STDERR_NAMES = "bse", "bse_", "stderr", "stderr_", "standard_errors_", "coef_se_"


class SubjectFault(Exception):
    """The subject raised, or gave something unusable. Any other exception is r2check's own."""

    def __init__(self, text: str, step: str = "") -> None:
        super().__init__(text)
        self.step = step


@contextmanager
def blame(doing: str) -> Iterator[None]:
    try:
        yield
    except SubjectFault:
        raise
    except Exception as error:
        step = f"{doing} raised {type(error).__name__}"
        raise SubjectFault(f"{step}: {error}".rstrip("."), step) from error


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

    @property
    def stderr(self) -> Array | None:
        """Of the slopes."""
        with blame("reading the standard errors"):
            found = next(
                (v for name in _STDERR_NAMES if (v := getattr(self.raw, name, None)) is not None),
                None,
            )
            return (
                None
                if found is None or self.coef is None
                else np.ravel(found).astype(float)[-len(self.coef) :]
            )

    @property
    def scale(self) -> float | None:
        """Of the noise, as a robust fit estimates it."""
        found = getattr(self.raw, "scale_", getattr(self.raw, "scale", None))
        return float(found) if isinstance(found, float) else None

    def predict(self, X: Array, targets: int = 1) -> Array:
        with blame("predict"):
            result = np.array(self._predict(X), float)
        rows = X.shape[0]
        if result.shape not in ((rows, targets), (rows,) * (targets == 1)):
            raise SubjectFault(f"predict gave shape {result.shape} for {rows} rows")
        if not np.isfinite(result).all():
            raise SubjectFault("predict gave NaN or infinity")
        return result.ravel() if targets == 1 else result

    def score(self, case: Case) -> float:
        weights = _weighted("sample_weight", case)
        with blame("score"):
            return float(self.raw.score(case.X, case.y, **weights))


class Subject:
    """`declared` holds the other paths that it says it has."""

    given: Any
    objective: Objective
    weight_name: str | None = None
    declared: frozenset[str] = frozenset()
    has_score = is_estimator = has_partial_fit = scores_weights = False

    def shown(self, name: str) -> Any:
        """A parameter of its objective, or None."""
        return None

    def described(self, raw: Any, columns: int) -> Model:
        is_classifier = hasattr(raw, "predict_proba") and isinstance(self.objective.loss, LogLoss)
        predict = (
            (lambda X: raw.predict_proba(X)[:, 1])
            if is_classifier
            else getattr(raw, "predict", raw)
        )
        coef, intercept = getattr(raw, "coef_", None), getattr(raw, "intercept_", None)
        if isinstance(raw, Fit):
            coef, intercept = raw.coef, raw.intercept
        if coef is None or intercept is None or np.size(coef) != columns or np.size(intercept) != 1:
            return Model(raw, predict)
        dense = coef.toarray() if hasattr(coef, "toarray") else coef
        return Model(raw, predict, np.array(dense, float).ravel(), float(np.ravel(intercept)[0]))

    def fit_in_batches(self, batches: list[Case]) -> Model | None:
        """None if `partial_fit` takes no weights, and these have some."""
        raise NotImplementedError

    def fit(self, case: Case, again: Model | None = None) -> Model:
        """Hand over these very arrays. `again` is a model to refit instead of a fresh one."""
        raise NotImplementedError

    def measure(self, case: Case, y_pred: Array | None = None) -> float:
        """`y_pred` takes the place of the case's own, in another shape."""
        raise NotImplementedError

    @property
    def name(self) -> str:
        return str(getattr(self.given, "__name__", type(self.given).__name__))


class Estimator(Subject):
    is_estimator = True

    def __init__(self, given: Any) -> None:
        self.given = given
        self.example = self._seeded(given() if isinstance(given, type) else given)
        self._shared = self._shared_between_instances()
        last, route = self.example, ""
        while getattr(last, "steps", None):  # a pipeline hands weights to a step by its name
            name, last = last.steps[-1]
            route += f"{name}__"
        sklearn = sys.modules.get("sklearn")
        if sklearn and sklearn.get_config().get("enable_metadata_routing"):
            route = ""
        self.weight_name = (name := _weight_name(last.fit)) and route + name
        # A search scores by whatever it was told to, and a classifier by its accuracy.
        self.has_score = (
            hasattr(self.example, "score")
            and not hasattr(last, "predict_proba")
            and not getattr(self.example, "scoring", None)
        )
        self.scores_weights = self.has_score and bool(
            _weight_name(self.example.score, ("sample_weight",))
        )
        self.has_partial_fit = hasattr(self.example, "partial_fit")
        with suppress(AttributeError):
            tags = self.example.__sklearn_tags__()
            paths = {
                "sparse": tags.input_tags.sparse,
                "multi_output": tags.target_tags.multi_output,
            }
            self.declared = frozenset(path for path, is_declared in paths.items() if is_declared)

    def shown(self, name: str) -> Any:
        return parameter(self.example, name)

    @staticmethod
    def _seeded(estimator: Any) -> Any:
        """An unfitted copy, with any unset `random_state` fixed so that fits can be compared."""
        if not hasattr(estimator, "__sklearn_clone__"):
            if getattr(estimator, "random_state", 0) is None:
                estimator = copy.copy(estimator)
                estimator.random_state = 0
            return estimator
        fresh = estimator.__sklearn_clone__()
        parameters = fresh.get_params()
        for splitter in parameters.values():  # the clone has its own copy
            if hasattr(splitter, "get_n_splits") and getattr(splitter, "random_state", 0) is None:
                splitter.random_state = 0
        unset = [k for k, v in parameters.items() if k.endswith("random_state") and v is None]
        return fresh.set_params(**dict.fromkeys(unset, 0))

    def _shared_between_instances(self) -> dict[int, Any]:
        """What new instances share, such as a mutable default. Copies must share it too."""
        with suppress(Exception):
            first, second = (vars(type(self.example)()) for _ in range(2))
            return {id(value): value for name, value in first.items() if second[name] is value}
        return {}

    def fit(self, case: Case, again: Model | None = None) -> Model:
        estimator = again.raw if again else copy.deepcopy(self.example, dict(self._shared))
        with blame("fit"):
            estimator.fit(case.X, case.y, **_weighted(self.weight_name, case))
            return self.described(estimator, case.X.shape[1])

    def fit_in_batches(self, batches: list[Case]) -> Model | None:
        estimator = copy.deepcopy(self.example, dict(self._shared))
        if (
            not (name := _weight_name(estimator.partial_fit))
            and batches[0].sample_weight is not None
        ):
            return None
        with blame("partial_fit"):
            for batch in batches:
                estimator.partial_fit(batch.X, batch.y, **_weighted(name, batch))
            return self.described(estimator, batches[0].X.shape[1])


class StatsmodelsClass(Subject):
    """Gets a column of ones from us, since `add_constant` skips it beside a constant column."""

    def __init__(self, given: type) -> None:
        self.given, self.weight_name = given, _weight_name(given, ("weights", "var_weights"))

    def shown(self, name: str) -> Any:
        return {"loss": parameter(self.given, name), "epsilon": _RLM_EPSILON}.get(name)

    def _design(self, X: Array) -> Array:
        return np.column_stack([np.ones(len(X), X.dtype), X]) if self.objective.has_intercept else X

    def _options(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """For the model, and for its fit."""
        from statsmodels.genmod import families

        loss = self.objective.loss
        if isinstance(loss, Quantile):
            return {}, {"q": loss.q}
        if loss == SQUARED_ERROR or not _weight_name(self.given, ("family",)):
            return {}, {"disp": 0} if _weight_name(self.given.fit, ("disp",)) else {}
        return {
            "family": (
                families.Tweedie(families.links.Log(), loss.power)
                if isinstance(loss, Tweedie)
                else families.Binomial()
            )
        }, {}

    def fit(self, case: Case, again: Model | None = None) -> Model:
        design, (of_model, of_fit), ones = (
            self._design(case.X),
            self._options(),
            int(self.objective.has_intercept),
        )
        with blame("fit"):
            results = self.given(
                case.y, design, **of_model, **_weighted(self.weight_name, case)
            ).fit(**of_fit)
            params = np.array(results.params, float)
        return Model(
            results,
            lambda X: results.predict(self._design(X)),
            params[ones:],
            float(params[0]) if ones else 0.0,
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


def subject_of(given: Any) -> Subject:
    if isinstance(given, type) and any(
        c.__module__.startswith("statsmodels.") for c in given.__mro__
    ):
        return StatsmodelsClass(given)
    if hasattr(given, "fit") and hasattr(given, "predict"):
        return Estimator(given)
    if callable(given) and not isinstance(given, type):
        return Function(given)
    raise TypeError(
        f"{given!r} cannot be checked. Pass an estimator with fit and predict, a statsmodels model "
        "class, or a function of (X, y)."
    )
