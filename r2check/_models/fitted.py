"""Read observations, predictions, features and weights out of a fitted model."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from r2check._inputs.arrays import Array, frame_columns
from r2check._inputs.sources import is_lazy
from r2check._models.least_squares import Fit

# Families of statsmodels whose fitted values estimate the mean of the response.
_FITTED_IS_MEAN = {"RegressionModel", "GLM", "RLM", "MixedLM"}
_PREDICT_IS_MEAN = {"BinaryModel", "CountModel", "BetaModel"}
# These predict classes or their probabilities, or are not regressions.
_NO_MEAN = {"MultinomialModel", "OrderedModel"}
_ROW_ARGUMENTS = "X", "sample_weight", "groups", "time"


@dataclass
class Fitted:
    y: Any
    pred: Any
    X: Any
    weight: Any = None
    groups: Any = None
    dropped: list[int] = field(default_factory=list)
    index: Any = None


def unpack(arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments of a verdict, with any model among them replaced by its rows."""
    first, second = arguments["y_true"], arguments["y_pred"]
    if second is None:
        model = _read(first)
        given = {name: _used_rows(arguments[name], name, model) for name in _ROW_ARGUMENTS}
        own = {"X": model.X, "sample_weight": model.weight, "groups": model.groups, "time": None}
        rows = {name: own[name] if given[name] is None else given[name] for name in own}
        return {"y_true": model.y, "y_pred": model.pred} | rows
    if type(second) is np.ndarray or (
        not callable(getattr(type(second), "predict", None)) and not is_statsmodels(second)
    ):
        return arguments
    if arguments["X"] is None:
        raise ValueError("y_pred is a model, so it needs rows to predict. Pass X= as well.")
    return arguments | {"y_pred": _predict(second, arguments["X"])}


def _predict(model: Any, X: Any) -> Any:
    if is_statsmodels(model):
        extras = getattr(model.model, "offset", None), getattr(model.model, "exposure", None)
        if any(extra is not None for extra in extras):
            raise ValueError(
                "This model has an offset or exposure, which predict(X) would leave out. "
                "Pass results.predict(X, offset=..., exposure=...) as y_pred."
            )
    return model.predict(X)


def is_statsmodels(results: Any) -> bool:
    return type(results).__module__.startswith("statsmodels.") and hasattr(results, "model")


def families(results: Any) -> set[str]:
    """The names of the model's classes. Results themselves are usually anonymous wrappers."""
    if not is_statsmodels(results):
        return set()
    if results.model.endog is None:
        raise ValueError("These results have had remove_data() called. Use them before that.")
    kinds = {cls.__name__ for cls in type(results.model).__mro__}
    return kinds & _NO_MEAN or kinds


def _read(results: Any) -> Fitted:
    if isinstance(results, Fit):
        names = results.columns or range(len(results.coef))
        X = dict(zip(names, results.X.T, strict=True))
        return Fitted(results.y, results.fitted, X, results.sample_weight)
    kinds = families(results)
    if not kinds & (_FITTED_IS_MEAN | _PREDICT_IS_MEAN):
        what = type(results.model if kinds else results).__name__
        raise TypeError(
            f"y_pred is missing, and y_true ({what}) is not a supported fitted model. Pass "
            "observations and predictions; or observations, a model and X=; or a Fit or "
            "statsmodels regression results alone."
        )
    model = results.model
    return Fitted(
        np.asarray(model.endog),
        mean_response(results),
        _features(model),
        prior_weights(results),
        # Fitted random effects already take out what the rows of a group share.
        np.asarray(model.groups) if "GEE" in kinds else None,
        list(getattr(model.data, "missing_row_idx", None) or []),
        getattr(model.data, "row_labels", None),
    )


def mean_response(results: Any) -> Array:
    model, kinds = results.model, families(results)
    if "MixedLM" in kinds:
        return np.asarray(results.fittedvalues)
    # Without rows, predict uses the model's own, with their offset, and gives the mean.
    return np.asarray(model.predict(np.asarray(results.params)))


def prior_weights(results: Any) -> Array | None:
    """The weights that the user gave. A GLM's `weights` and an RLM's are working ones."""
    model, kinds, weight = results.model, families(results), None
    if "GEE" in kinds or "WLS" in kinds:
        weight = model.weights
    elif "GLM" in kinds:
        weight = model.var_weights * model.freq_weights * getattr(model, "n_trials", 1)
    elif "GLS" in kinds and getattr(model, "sigma", None) is not None:
        weight = 1 / (model.sigma if model.sigma.ndim == 1 else model.sigma.diagonal())
    if weight is None or (np.asarray(weight) == 1).all():
        return None
    return np.broadcast_to(np.asarray(weight, float), len(model.endog))


def _features(model: Any) -> dict[Any, Any]:
    """The variables of a formula under their own names, or else the columns of the design."""
    design = dict(zip(model.exog_names, np.asarray(model.exog).T, strict=False))
    frame: Any = getattr(model.data, "frame", None)
    labels = getattr(model.data, "row_labels", None)
    formula = getattr(model, "formula", None)
    if not isinstance(formula, str) or not hasattr(frame, "loc") or not frame.index.is_unique:
        return design
    terms = formula.partition("~")[2]
    used = [
        c for c in frame.columns if re.search(rf"(?<![\w.]){re.escape(str(c))}(?![\w(])", terms)
    ]
    return {c: frame.loc[labels, c].reset_index(drop=True) for c in used} or design


def _used_rows(value: Any, name: str, model: Fitted) -> Any:
    """A per-row argument, without the rows that the model dropped as missing."""
    if value is None or is_lazy(value):
        return value
    rows = len(model.y)
    length = value.shape[0] if hasattr(value, "shape") else len(value)
    columns = frame_columns(value, name)
    if isinstance(value, dict) and columns is not None:
        return {label: _used_rows(column, name, model) for label, column in columns}
    if model.dropped and length == rows + len(model.dropped):
        kept = np.delete(np.arange(length), model.dropped)
        value = (
            np.asarray(value)[kept]
            if isinstance(value, list | tuple | range)
            else getattr(value, "iloc", value)[kept]
        )
    index = getattr(value, "index", None)
    if hasattr(index, "equals") and model.index is not None and len(value) == rows:
        if not value.index.equals(model.index):
            raise ValueError(
                f"{name} has a different pandas index from the model's rows. To pair rows by "
                f"label, reindex it; to pair them by position, pass {name}.to_numpy()."
            )
        return value.reset_index(drop=True)
    return value
