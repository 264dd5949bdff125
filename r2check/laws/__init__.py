"""Laws for regressors and metrics: list them, add your own, or check them on one data set."""

from importlib import import_module
from typing import TYPE_CHECKING

from r2check.laws._case import Case
from r2check.laws._catalogue import list_laws
from r2check.laws._engine.check import LawsReport
from r2check.laws._engine.definition import Law, law
from r2check.laws._engine.trial import Gap, Trial

__all__ = [
    "Case",
    "Gap",
    "Law",
    "LawsReport",
    "Trial",
    "check_metric_on",
    "check_regressor_on",
    "law",
    "list_laws",
]

if TYPE_CHECKING:
    from r2check.laws._one_dataset import check_metric_on, check_regressor_on
else:

    def __getattr__(name):
        """These two load statsmodels at once, which is too slow for every other import."""
        if name in __all__:
            return getattr(import_module("r2check.laws._one_dataset"), name)
        raise AttributeError(f"module 'r2check.laws' has no attribute {name!r}")
