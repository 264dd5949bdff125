"""Pseudo-R² for generalised linear and discrete models fitted by statsmodels."""

import math
import warnings
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy.special import gammaln, xlogy

from r2check import _options
from r2check._inputs.arrays import Array
from r2check._losses import SQUARED_ERROR, Loss
from r2check._metrics.scores import r2
from r2check._models.results import families, loss_of, mean_response, prior_weights

_KINDS = "deviance", "mcfadden", "cox_snell", "nagelkerke", "tjur", "efron"
# Families whose likelihood is a probability, and so does not depend on the unit of y.
_DISCRETE = "Binomial", "Poisson", "NegativeBinomial"


@dataclass(frozen=True)
class _Model:
    """`weight` multiplies each row's deviance; `repeats` counts the row's copies."""

    family: Any
    y: Array
    mu: Array
    weight: Array
    repeats: Array
    offset: Array | None
    loss: Loss

    @cached_property
    def name(self) -> str:
        return next(c.__name__ for c in type(self.family).__mro__ if "statsmodels" in c.__module__)

    @cached_property
    def is_binary(self) -> bool:
        return self.name == "Binomial" and bool(((self.y == 0) | (self.y == 1)).all())

    @property
    def has_var_weights(self) -> bool:
        return not np.array_equal(self.weight, self.repeats)

    def deviance(self, mu: Array) -> float:
        if self.name != "NegativeBinomial":
            return float(self.weight @ self.loss.values(self.y, mu))
        return float(self.family.deviance(self.y, mu, self.weight))

    def null_deviance(self) -> float:
        """Of the model with an intercept and any offset."""
        mu = np.full(len(self.y), self.weight @ self.y / self.weight.sum())
        if self.offset is not None:
            from statsmodels.genmod.generalized_linear_model import GLM

            ones = np.ones((len(self.y), 1))
            null = GLM(self.y, ones, self.family, offset=self.offset, var_weights=self.weight)
            mu = null.fit(tol=1e-13).fittedvalues
        elif (self.y == self.y[0]).all():
            raise ValueError("The response is constant, so no pseudo-R² is defined.")
        return self.deviance(mu)

    def saturated_loglik(self) -> float:
        y = self.y
        if self.is_binary:
            return 0.0
        trials = self.weight / self.repeats
        if self.name != "Binomial":  # a rate times its exposure is the count that was observed
            counts = y * trials
            return float(self.repeats @ self.family.loglike_obs(counts, np.maximum(counts, 1e-300)))
        ways = gammaln(trials + 1) - gammaln(trials * y + 1) - gammaln(trials * (1 - y) + 1)
        return float(self.repeats @ (ways + trials * (xlogy(y, y) + xlogy(1 - y, 1 - y))))


def pseudo_r2(
    results: Any,
    *,
    kind: Literal["deviance", "mcfadden", "cox_snell", "nagelkerke", "tjur", "efron"],
) -> float:
    """A pseudo-R² of GLM, Logit, Probit, Poisson or linear results from statsmodels.

    With deviance D, log-likelihood L, n observations, and 0 marking the model that has only an
    intercept and any offset:

    - "deviance": 1 − D/D0, for any family.
    - "efron": 1 − SSE/SST on the scale of the response, for any family.
    - "mcfadden": 1 − L/L0, for binomial and count families.
    - "cox_snell": 1 − exp(2(L0 − L)/n), for binary, count and Gaussian families.
    - "nagelkerke": cox_snell / (1 − exp(2·L0/n)), for binary and count families.
    - "tjur": the mean fitted probability of the 1s less that of the 0s, for binary outcomes.

    `freq_weights` repeat a row. `var_weights` are its trials or its exposure, and leave n alone.
    A kind that does not apply raises ValueError.

    >>> from statsmodels.api import Logit, add_constant
    >>> results = Logit([0, 0, 1, 0, 1, 1], add_constant([1, 2, 3, 4, 5, 6])).fit(disp=0)
    >>> round(pseudo_r2(results, kind="mcfadden"), 3)
    0.404
    """
    _options.choice(kind, "kind", _KINDS)
    with warnings.catch_warnings():  # statsmodels changes the filters when imported
        warnings.simplefilter("ignore")
        if kind == "efron" and families(results) & {"BinaryModel", "CountModel", "GLM", "WLS"}:
            return r2(
                results.model.endog, mean_response(results), sample_weight=prior_weights(results)
            )
        return _value(_read(results), kind)


def _value(model: _Model, kind: str) -> float:
    _require_applicable(model, kind)
    deviance, null_deviance = model.deviance(model.mu), model.null_deviance()
    if kind == "tjur":
        ones, zeros = model.weight * model.y, model.weight * (1 - model.y)
        return float(np.average(model.mu, weights=ones) - np.average(model.mu, weights=zeros))
    if kind == "deviance" or model.name == "Gaussian":  # whose Cox-Snell is exactly this
        return 1 - deviance / null_deviance
    null_loglik, gain = model.saturated_loglik() - null_deviance / 2, (null_deviance - deviance) / 2
    if kind == "mcfadden":
        return -gain / null_loglik
    n = float(model.repeats.sum())
    cox_snell = -math.expm1(-2 * gain / n)
    return cox_snell if kind == "cox_snell" else cox_snell / -math.expm1(2 * null_loglik / n)


def _require_applicable(model: _Model, kind: str) -> None:
    reason, is_grouped = None, not model.is_binary or model.has_var_weights
    if kind == "deviance" or (kind, model.name) == ("cox_snell", "Gaussian"):
        return
    if kind == "tjur" and model.name != "Binomial":
        reason = f"it needs a binary outcome, and the family is {model.name}"
    elif model.name not in _DISCRETE:
        reason = f"the {model.name} likelihood depends on the unit of y or on a dispersion"
    elif model.name == "NegativeBinomial" and model.has_var_weights:
        reason = "with var_weights, this family has no likelihood"
    elif model.name == "Binomial" and is_grouped and kind != "mcfadden":
        reason = "the rows are grouped, and it is defined for one 0/1 outcome a row"
    if reason:
        raise ValueError(f'kind="{kind}" does not apply: {reason}. Use "deviance" or "efron".')


def _read(results: Any) -> _Model:
    kinds = families(results)
    from statsmodels.genmod import families as glm

    if "GLM" in kinds and "GEE" not in kinds:
        family = copy(results.model.family)
        family.n = 1  # a binomial family remembers its trials, which our weights already hold
    elif kinds & {"Logit", "Probit"}:
        family = glm.Binomial(glm.links.Probit() if "Probit" in kinds else glm.links.Logit())
    elif kinds & {"Poisson", "WLS"}:
        family = glm.Poisson() if "Poisson" in kinds else glm.Gaussian()
    else:
        raise TypeError(
            f"{type(results.model if kinds else results).__name__} is not supported. Pass fitted "
            "statsmodels results of GLM, Logit, Probit, Poisson, OLS or WLS. For a negative "
            "binomial model, fit it as a GLM with that family."
        )
    model, ones = results.model, np.ones(len(results.model.endog))
    weight = prior_weights(results)
    # statsmodels stores the exposure as its logarithm.
    shifts = [
        s for s in (getattr(model, name, None) for name in ("offset", "exposure")) if s is not None
    ]
    used = slice(None) if weight is None else weight > 0
    return _Model(
        family,
        np.asarray(model.endog, float)[used],
        mean_response(results)[used],
        (ones if weight is None else weight)[used],
        (ones * getattr(model, "freq_weights", 1))[used],
        (ones * sum(map(np.asarray, shifts)))[used] if shifts else None,
        loss_of(results) or SQUARED_ERROR,
    )
