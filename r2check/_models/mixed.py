"""Nakagawa's R² for linear mixed models."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from r2check._models.results import families
from r2check._records import Result


@dataclass(frozen=True)
class MixedR2(Result):
    """The shares of variance of a mixed model, and the three variances behind them."""

    __module__ = "r2check"

    marginal: float
    conditional: float
    var_fixed: float
    var_random: float
    var_residual: float


def mixed_r2(results: Any) -> MixedR2:
    """The shares of variance due to the fixed effects (`marginal`) and to all (`conditional`).

    With total = var_fixed + var_random + var_residual, they are var_fixed/total and
    (var_fixed + var_random)/total. var_fixed is the sample variance of Xβ. var_random is the mean
    over rows of z′Σz, which covers random slopes, plus the same for variance components.

    >>> from statsmodels.api import MixedLM, add_constant
    >>> y, x = [1, 3, 2, 6, 8, 9, 3, 4, 7], add_constant([0, 1, 2] * 3)
    >>> found = mixed_r2(MixedLM(y, x, groups=[0, 0, 0, 1, 1, 1, 2, 2, 2]).fit())
    >>> round(found.marginal, 2), round(found.conditional, 2)
    (0.13, 0.91)
    """
    if "MixedLM" not in families(results):
        raise TypeError(
            "mixed_r2 needs fitted statsmodels MixedLM results. For others, use r2 or pseudo_r2."
        )
    model = results.model
    fixed = float(np.var(model.exog @ np.asarray(results.fe_params), ddof=1))
    random = 0.0
    if model.k_re:
        random += float(np.sum(model.exog_re @ np.asarray(results.cov_re) * model.exog_re))
    for variance, by_group in zip(results.vcomp, model.exog_vc.mats, strict=True):
        squares = (z.power(2) if hasattr(z, "power") else np.square(z) for z in by_group)
        random += float(variance * sum(square.sum() for square in squares))
    random /= len(model.endog)
    total = fixed + random + float(results.scale)
    return MixedR2(fixed / total, (fixed + random) / total, fixed, random, float(results.scale))
