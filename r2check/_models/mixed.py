"""Nakagawa's R² for linear mixed models."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from r2check._models.results import families


@dataclass(frozen=True)
class MixedR2:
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
