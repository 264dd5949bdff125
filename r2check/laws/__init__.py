"""Laws for regressors and metrics: list them, add your own, or check them on one data set."""

from r2check.laws.case import Case
from r2check.laws.catalogue import list_laws
from r2check.laws.checks import LawsReport, check_metric_on, check_regressor_on
from r2check.laws.definition import Law, law
from r2check.laws.trial import Gap, Trial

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
