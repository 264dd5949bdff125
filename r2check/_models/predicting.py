"""Ask a fitted model for its predictions of the mean, by that model's own rules."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from r2check._inputs.arrays import as_array, column_labels, one_column, vector
from r2check._inputs.sources import is_lazy
from r2check._models.results import families, formula_of, is_from_statsmodels

_QUARTILES = 0.25, 0.5, 0.75


def is_model(value: Any) -> bool:
    return type(value) is not np.ndarray and callable(getattr(value, "predict", None))


def predicted(y_true: Any, model: Any, X: Any) -> tuple[Any, Any]:
    """The observations and the predictions, on one scale."""
    if X is None:
        raise ValueError("y_pred is a model, so it needs rows to predict. Pass X= as well.")
    if is_from_statsmodels(model) and hasattr(model, "model"):
        _require_plain_scale(model, y_true)
    elif hasattr(model, "classes_"):
        y_true = _as_events(y_true, model)
    if is_lazy(X):
        from r2check._inputs.partitions import by_partition

        return y_true, by_partition(partial(_predict, model), X)
    return y_true, _predict(model, X)


def _predict(model: Any, X: Any) -> Any:
    X = _as_trained(model, X)
    return model.predict_proba(X)[:, 1] if hasattr(model, "classes_") else model.predict(X)


def _as_events(y_true: Any, model: Any) -> Any:
    classes = list(model.classes_)
    if len(classes) != 2 or not hasattr(model, "predict_proba"):
        raise ValueError(
            f"{type(model).__name__} predicts labels, not amounts. Only a classifier of two "
            "classes with predict_proba can be judged, on its probabilities."
        )
    if is_lazy(y_true):
        from r2check._inputs.partitions import by_partition

        return by_partition(lambda part: _as_events(part, model), y_true)
    labels = one_column(as_array(y_true, "y_true"), "y_true")
    events = labels == classes[1]
    if not (events | (labels == classes[0])).all():
        raise ValueError(f"y_true holds values that are neither of the model's classes, {classes}.")
    return type(y_true)(1.0 * events, y_true.index) if hasattr(y_true, "reindex") else 1.0 * events


def _require_plain_scale(results: Any, y_true: Any) -> None:
    """Refuse where `predict(X)` and y_true could mean different things."""
    model, kinds, problem = results.model, families(results), None
    if any(getattr(model, name, None) is not None for name in ("offset", "exposure")):
        problem = (
            "has an offset or exposure, which predict(X) would leave out. "
            "Pass results.predict(X, offset=..., exposure=...) as y_pred"
        )
    elif "MixedLM" in kinds:
        problem = (
            "has random effects, which predict(X) would leave out. Pass the results alone; or, "
            "for new groups, results.predict(X) as y_pred with groups="
        )
    elif kinds & {"MultinomialModel", "OrderedModel"}:
        problem = "predicts the probabilities of several classes, and not an amount"
    elif _models_a_transform(model) and not _is_on_scale_of(y_true, model):
        problem = (
            f"predicts {model.endog_names}, and y_true may be on another scale. Pass the results "
            "alone, or put both on one scale and pass the predictions as y_pred"
        )
    if problem:
        raise ValueError(f"This model {problem}.")


def _models_a_transform(model: Any) -> bool:
    response = (formula_of(model) or "").partition("~")[0].strip()
    return bool(response) and not (response.isidentifier() or response.startswith(("Q(", "`")))


def _is_on_scale_of(y_true: Any, model: Any) -> bool:
    """Whether it is the response as modelled, or is distributed far more like that than its
    sources."""
    if is_lazy(y_true):
        return False
    y = vector(y_true, "y_true")
    if np.array_equal(y, model.endog):
        return True

    def distance(values: Any) -> float:
        return float(abs(np.nanquantile(values, _QUARTILES) - np.quantile(y, _QUARTILES)).sum())

    frame, response = model.data.frame, model.formula.partition("~")[0]
    sources = [frame[name] for name in column_labels(frame) or [] if str(name) in response]
    numeric = [values for values in map(np.asarray, sources) if values.dtype.kind in "fiu"]
    within = np.mean((model.endog.min() <= y) & (y <= model.endog.max()))
    return bool(within > 0.9) and all(5 * distance(model.endog) < distance(v) for v in numeric)


def _as_trained(model: Any, X: Any) -> Any:
    """The columns that the model was trained on, by name, if both sides have names."""
    labels, names = column_labels(X), _trained_names(model)
    if is_from_statsmodels(model) and formula_of(model.model):
        return X.to_pandas() if hasattr(X, "to_pandas") else X
    if not labels or not names:
        return X
    import narwhals
    import pandas as pd

    if type(X).__name__ == "Series":
        X = X.to_frame()
    frame = narwhals.from_native(pd.DataFrame(X) if isinstance(X, Mapping | np.ndarray) else X)
    constants = {name: value for name, value in _constants(model).items() if name not in labels}
    frame = frame.with_columns(narwhals.lit(v).alias(name) for name, v in constants.items())
    # LightGBM stores names with underscores for spaces.
    known: dict[Any, Any] = {str(label).replace(" ", "_"): label for label in frame.columns}
    known |= {label: label for label in frame.columns}
    if absent := [name for name in names if name not in known]:
        raise ValueError(
            f"The model was trained on columns that X lacks: {', '.join(map(repr, absent[:5]))}. "
            "Give X those names, or pass the predictions themselves as y_pred."
        )
    return frame.select(narwhals.col([known[name] for name in names])).to_native()


def _trained_names(model: Any) -> list[Any]:
    if is_from_statsmodels(model):
        return column_labels(model.model.data.orig_exog) or []
    for attribute in (
        "feature_name_",
        "feature_name",
        "feature_names_in_",
        "feature_names_",
        "columns",
    ):
        names = getattr(model, attribute, None)
        if names is not None:
            names = list(names() if callable(names) else names)
            made_up = [f"Column_{j}" for j in range(len(names))], list(map(str, range(len(names))))
            return [] if list(map(str, names)) in made_up else names
    return []


def _constants(model: Any) -> dict[Any, float]:
    """statsmodels takes its intercept as a column, which X need not repeat."""
    if not is_from_statsmodels(model):
        return {}
    columns = zip(_trained_names(model), model.model.exog.T, strict=True)
    return {name: column[0] for name, column in columns if not np.ptp(column)}
