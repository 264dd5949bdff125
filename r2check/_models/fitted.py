"""Read observations, predictions, features and weights out of a fitted model."""

import re
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from r2check._inputs.arrays import Array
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
    """`rows` has the names of a verdict's arguments. `dropped` and `index` describe the user's."""

    rows: dict[str, Any]
    dropped: list[int] = field(default_factory=list)
    index: Any = None


def unpack(arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments of a verdict, with any model among them replaced by its rows."""
    first, second = arguments["y_true"], arguments["y_pred"]
    if second is None:
        model = _read(first)
        given = [name for name in _ROW_ARGUMENTS if arguments[name] is not None]
        return (
            arguments
            | model.rows
            | {name: _used_rows(arguments[name], name, model) for name in given}
        )
    if type(second) is np.ndarray or not callable(getattr(second, "predict", None)):
        return arguments
    if arguments["X"] is None:
        raise ValueError("y_pred is a model, so it needs rows to predict. Pass X= as well.")
    return arguments | {"y_pred": _predict(second, arguments["X"])}


def _predict(model: Any, X: Any) -> Any:
    if _is_from_statsmodels(model) and hasattr(model, "model"):
        extras = getattr(model.model, "offset", None), getattr(model.model, "exposure", None)
        if any(extra is not None for extra in extras):
            raise ValueError(
                "This model has an offset or exposure, which predict(X) would leave out. "
                "Pass results.predict(X, offset=..., exposure=...) as y_pred."
            )
    if is_lazy(X):
        from r2check._inputs.partitions import by_partition

        return by_partition(model.predict, X)
    return model.predict(X)


def _is_from_statsmodels(results: Any) -> bool:
    return type(results).__module__.startswith("statsmodels.")


def families(results: Any) -> frozenset[str]:
    """The names of the model's classes. Results themselves are usually anonymous wrappers."""
    model = getattr(results, "model", None) if _is_from_statsmodels(results) else None
    if model is None:
        return frozenset()
    if model.endog is None:
        raise ValueError("These results have had remove_data() called. Use them before that.")
    return _class_names(model.__class__)


@cache
def _class_names(kind: type) -> frozenset[str]:
    names = frozenset(cls.__name__ for cls in kind.__mro__)
    return names & _NO_MEAN or names


def _read(results: Any) -> Fitted:
    if isinstance(results, Fit):
        names = results.columns or range(len(results.coef))
        X = dict(zip(names, results.X.T, strict=True))
        return Fitted(
            {
                "y_true": results.y,
                "y_pred": results.fitted,
                "X": X,
                "sample_weight": results.sample_weight,
            }
        )
    kinds = families(results)
    if not kinds & (_FITTED_IS_MEAN | _PREDICT_IS_MEAN):
        what = type(results.model if kinds else results).__name__
        raise TypeError(
            f"y_pred is missing, and y_true ({what}) is not a supported fitted model. Pass "
            "observations and predictions; or observations, a model and X=; or a Fit or "
            "statsmodels regression results alone."
        )
    model = results.model
    rows = {
        "y_true": np.asarray(model.endog),
        "y_pred": mean_response(results),
        "X": _features(model),
        "sample_weight": prior_weights(results),
    }
    if "GEE" in kinds:
        rows["groups"] = np.asarray(model.groups)
    if "GLSAR" in kinds or np.ndim(getattr(model, "sigma", 0)) == 2:  # its errors are correlated
        rows["time"] = np.arange(len(model.endog))
    if "MixedLM" in kinds:
        # Random effects are shrunken means of these very errors, so the errors always follow them.
        rows["fixed_part"] = model.exog @ np.asarray(results.fe_params)
    dropped = list(getattr(model.data, "missing_row_idx", None) or [])
    return Fitted(rows, dropped, getattr(model.data, "row_labels", None))


def mean_response(results: Any) -> Array:
    model, kinds = results.model, families(results)
    if "MixedLM" in kinds or ("GLM" in kinds and hasattr(results, "mu")):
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
    if is_lazy(value):
        return value
    rows = len(model.rows["y_true"])
    length = value.shape[0] if hasattr(value, "shape") else len(value)
    if isinstance(value, dict):
        return {label: _used_rows(column, name, model) for label, column in value.items()}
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
