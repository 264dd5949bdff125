"""A model class of statsmodels."""

from typing import Any

import numpy as np

from r2check._inputs.arrays import Array
from r2check._losses import SQUARED_ERROR, Quantile, Tweedie
from r2check.laws._case import Case
from r2check.laws._engine.shown import parameter
from r2check.laws._engine.subjects import Model, Subject, argument_among, blame, weights_as

_RLM_EPSILON = 1.345


class StatsmodelsClass(Subject):
    """Gets a column of ones from us, since `add_constant` skips it beside a constant column."""

    def __init__(self, given: type) -> None:
        self.given, self.weight_name = given, argument_among(given, ("weights", "var_weights"))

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
        if loss == SQUARED_ERROR or not argument_among(self.given, ("family",)):
            return {}, {"disp": 0} if argument_among(self.given.fit, ("disp",)) else {}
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
                case.y, design, **of_model, **weights_as(self.weight_name, case)
            ).fit(**of_fit)
            params = np.array(results.params, float)
        return Model(
            results,
            lambda X: results.predict(self._design(X)),
            params[ones:],
            float(params[0]) if ones else 0.0,
        )
