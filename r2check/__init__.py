"""Tests for regression models and the code that fits them.

Every pytest run imports this module, so each name loads on first use. PYTEST_DONT_REWRITE
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

_HOMES = {
    "_checks.agreement": ("Agreement", "assert_agreement"),
    "_checks.comparison": ("Comparison", "assert_no_worse", "compare"),
    "_checks.coverage": ("Coverage", "assert_coverage"),
    "_checks.fit_report": ("FitReport",),
    "_checks.good_fit": ("assert_good_fit", "diagnose"),
    "_errors": ("CheckFailed", "LawViolated", "PoorFit"),
    "_losses": ("Quantile", "Tweedie"),
    "_metrics.decomposition": ("Decomposition", "decompose"),
    "_metrics.deviance": ("d2",),
    "_models.explanation": ("R2Explanation", "explain_r2"),
    "_metrics.interval": ("Interval", "r2_interval"),
    "_metrics.scores": (
        "adjusted_r2",
        "bias",
        "concordance",
        "explained_variance",
        "kge",
        "mae",
        "r2",
        "r2_1to1",
        "rmse",
        "squared_correlation",
        "uncentered_r2",
    ),
    "_models.least_squares": ("fit",),
    "_models.solved": ("Fit",),
    "_models.mixed": ("MixedR2", "mixed_r2"),
    "_models.nested": ("NestedTest",),
    "_models.pseudo": ("pseudo_r2",),
    "_records": ("Finding",),
    "laws._checks": ("check_metric", "check_regressor", "parametrize_with_laws"),
    "laws._one_dataset": (
        "assert_decomposes",
        "assert_matches_statsmodels",
        "assert_swap_symmetric",
    ),
    "plugin.baseline": ("FitBaseline",),
}

__all__ = [
    "Agreement",
    "CheckFailed",
    "Comparison",
    "Coverage",
    "Decomposition",
    "Finding",
    "Fit",
    "FitBaseline",
    "FitReport",
    "Interval",
    "LawViolated",
    "MixedR2",
    "NestedTest",
    "PoorFit",
    "Quantile",
    "R2Explanation",
    "Tweedie",
    "adjusted_r2",
    "assert_agreement",
    "assert_coverage",
    "assert_decomposes",
    "assert_good_fit",
    "assert_matches_statsmodels",
    "assert_no_worse",
    "assert_swap_symmetric",
    "bias",
    "check_metric",
    "check_regressor",
    "compare",
    "concordance",
    "d2",
    "decompose",
    "diagnose",
    "explain_r2",
    "explained_variance",
    "fit",
    "kge",
    "mae",
    "mixed_r2",
    "parametrize_with_laws",
    "pseudo_r2",
    "r2",
    "r2_1to1",
    "r2_interval",
    "rmse",
    "squared_correlation",
    "uncentered_r2",
]

if TYPE_CHECKING:
    from r2check._checks.agreement import Agreement, assert_agreement
    from r2check._checks.comparison import Comparison, assert_no_worse, compare
    from r2check._checks.coverage import Coverage, assert_coverage
    from r2check._checks.fit_report import FitReport
    from r2check._checks.good_fit import assert_good_fit, diagnose
    from r2check._errors import CheckFailed, LawViolated, PoorFit
    from r2check._losses import Quantile, Tweedie
    from r2check._metrics.decomposition import Decomposition, decompose
    from r2check._metrics.deviance import d2
    from r2check._metrics.interval import Interval, r2_interval
    from r2check._metrics.scores import (
        adjusted_r2,
        bias,
        concordance,
        explained_variance,
        kge,
        mae,
        r2,
        r2_1to1,
        rmse,
        squared_correlation,
        uncentered_r2,
    )
    from r2check._models.explanation import R2Explanation, explain_r2
    from r2check._models.least_squares import fit
    from r2check._models.mixed import MixedR2, mixed_r2
    from r2check._models.nested import NestedTest
    from r2check._models.pseudo import pseudo_r2
    from r2check._models.solved import Fit
    from r2check._records import Finding
    from r2check.laws._checks import check_metric, check_regressor, parametrize_with_laws
    from r2check.laws._one_dataset import (
        assert_decomposes,
        assert_matches_statsmodels,
        assert_swap_symmetric,
    )
    from r2check.plugin.baseline import FitBaseline
else:

    def __getattr__(name):
        if name in ("laws", "strategies"):
            return import_module(f"r2check.{name}")
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = value = getattr(import_module(f"r2check.{home}"), name)
                return value
        raise AttributeError(f"module 'r2check' has no attribute {name!r}")

    def __dir__():
        return [*__all__, "laws", "strategies"]
