"""An object with fit and predict, as in scikit-learn."""

import copy
import sys
from contextlib import suppress
from typing import Any

from r2check.laws._case import Case
from r2check.laws._engine.shown import parameter
from r2check.laws._engine.subjects import (
    Model,
    Subject,
    argument_among,
    blame,
    weights_as,
)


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
        self.weight_name = (name := argument_among(last.fit)) and route + name
        # A search scores by whatever it was told to, and a classifier by its accuracy.
        self.has_score = (
            hasattr(self.example, "score")
            and not hasattr(last, "predict_proba")
            and not getattr(self.example, "scoring", None)
        )
        self.scores_weights = self.has_score and bool(
            argument_among(self.example.score, ("sample_weight",))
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
            estimator.fit(case.X, case.y, **weights_as(self.weight_name, case))
            return self.described(estimator, case.X.shape[1])

    def fit_in_batches(self, batches: list[Case]) -> Model | None:
        estimator = copy.deepcopy(self.example, dict(self._shared))
        if (
            not (name := argument_among(estimator.partial_fit))
            and batches[0].sample_weight is not None
        ):
            return None
        with blame("partial_fit"):
            for batch in batches:
                estimator.partial_fit(batch.X, batch.y, **weights_as(name, batch))
            return self.described(estimator, batches[0].X.shape[1])
