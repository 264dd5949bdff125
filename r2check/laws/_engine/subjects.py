"""The one interface through which the laws use a subject."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from r2check._inputs.arrays import Array
from r2check._losses import LogLoss
from r2check._models.solved import Fit
from r2check.laws._case import Case
from r2check.laws._objectives.base import Objective

_WEIGHT_NAMES = "sample_weight", "weights", "weight", "w"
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


def argument_among(function: Any, names: tuple[str, ...] = _WEIGHT_NAMES) -> str | None:
    with suppress(TypeError, ValueError):
        parameters = inspect.signature(function).parameters
        return next((name for name in names if name in parameters), None)
    return None


def weights_as(name: str | None, case: Case) -> dict[str, Array]:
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
        weights = weights_as("sample_weight", case)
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
