"""Replace a fitted model among a check's arguments by its rows."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from r2check._inputs.arrays import NamedColumns, row_count, take_rows
from r2check._inputs.sources import is_lazy
from r2check._losses import Loss, read_loss
from r2check._models import results as statsmodels
from r2check._models.predicting import is_model, predicted
from r2check._models.solved import Fit
from r2check._settings import Setting, resolve

# Families of statsmodels whose predictions are on the scale of the response.
_SUPPORTED = {"RegressionModel", "GLM", "RLM", "MixedLM", "BinaryModel", "CountModel", "BetaModel"}
_ROW_ARGUMENTS = "X", "sample_weight", "groups", "time"


class Model(Protocol):
    """A `Fit`, statsmodels results, or any other fitted model."""

    def predict(self, X: Any, /) -> Any: ...


def loss_for(given: object, model: object) -> Loss:
    """The caller's, or else the model's own, or else the project's."""
    own = statsmodels.loss_of(model) if isinstance(given, Setting) else None
    return own or read_loss(resolve("loss", given))


def unpack(arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments of a verdict. Results of a frequency table add each row's `frequency`."""
    first, second = arguments["y_true"], arguments["y_pred"]
    if is_model(second):
        y_true, y_pred = predicted(first, second, arguments.get("X"))
        return arguments | {"y_true": y_true, "y_pred": y_pred}
    if second is not None:
        return arguments
    rows = _rows_of_fit(first) if isinstance(first, Fit) else _rows_of_results(first)
    given = {name: arguments[name] for name in _ROW_ARGUMENTS if arguments.get(name) is not None}
    if not isinstance(first, Fit):
        given = {name: _used_rows(value, name, first.model) for name, value in given.items()}
    return arguments | rows | given


def unpack_pair(y_true: Any, y_pred: Any, sample_weight: Any) -> dict[str, Any]:
    """The arguments of a score, for which a frequency is just a weight."""
    rows = unpack({"y_true": y_true, "y_pred": y_pred, "sample_weight": sample_weight})
    if "frequency" in rows:
        weight = rows["sample_weight"]
        rows["sample_weight"] = rows["frequency"] * (1 if weight is None else np.asarray(weight))
    return {name: rows[name] for name in ("y_true", "y_pred", "sample_weight")}


def _rows_of_fit(fit: Fit) -> dict[str, Any]:
    X = NamedColumns(zip(fit.columns or range(len(fit.coef)), fit.X.T, strict=True))
    return {"y_true": fit.y, "y_pred": fit.fitted, "X": X, "sample_weight": fit.sample_weight}


def _rows_of_results(results: Any) -> dict[str, Any]:
    kinds = statsmodels.families(results)
    if not kinds & _SUPPORTED:
        what = type(results.model if kinds else results).__name__
        raise TypeError(
            f"y_pred is missing, and y_true ({what}) is not a supported fitted model. Pass "
            "observations and predictions; or observations, a model and X=; or a Fit or "
            "statsmodels regression results alone."
        )
    model = results.model
    rows = statsmodels.dependence(results) | {
        "y_true": np.asarray(model.endog),
        "y_pred": statsmodels.mean_response(results),
        "X": statsmodels.features(model),
        "sample_weight": statsmodels.precision_weights(results),
    }
    if (counts := statsmodels.frequencies(results)) is not None:
        whole = not (counts % 1).any()
        rows |= (
            {"frequency": counts}
            if whole
            else {"sample_weight": statsmodels.prior_weights(results)}
        )
    if "MixedLM" in kinds:
        # Random effects are shrunken means of these very errors, so the errors always follow them.
        rows["fixed_part"] = model.exog @ np.asarray(results.fe_params)
    return rows


def _used_rows(value: Any, name: str, model: Any) -> Any:
    """A per-row argument, without the rows that the model dropped as missing."""
    if is_lazy(value):
        return value
    if isinstance(value, Mapping):
        return {label: _used_rows(column, name, model) for label, column in value.items()}
    rows, length = len(model.endog), row_count(value)
    dropped, labels = statsmodels.dropped_rows(model), getattr(model.data, "row_labels", None)
    is_indexed = hasattr(value, "iloc") and labels is not None
    if dropped and length == rows + len(dropped):
        value = take_rows(value, np.delete(np.arange(length), dropped))
    elif is_indexed and length > rows:  # some models forget what they dropped
        value = value[value.index.isin(labels)]
    if not is_indexed or len(value) != rows:
        return value
    if not value.index.equals(labels):
        raise ValueError(
            f"{name} has a different pandas index from the model's rows. To pair rows by "
            f"label, reindex it; to pair them by position, pass {name}.to_numpy()."
        )
    return value.reset_index(drop=True)
