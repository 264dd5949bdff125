"""One adapter for each form in which a subject can be given."""

from typing import Any

from r2check.laws._engine.adapters.estimator import Estimator
from r2check.laws._engine.adapters.function import Function
from r2check.laws._engine.adapters.statsmodels_class import StatsmodelsClass
from r2check.laws._engine.subjects import Subject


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
