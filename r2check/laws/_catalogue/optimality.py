"""Laws of optimality: the fit is the one that its kind promises."""

import warnings
from functools import cache
from typing import Any

import numpy as np

from r2check._inputs.arrays import Array
from r2check._losses import Quantile
from r2check._models.restrictions import read_restrictions
from r2check.laws._case import Case
from r2check.laws._engine.definition import built_in
from r2check.laws._engine.trial import Gap, Trial
from r2check.laws._objectives.base import Trait
from r2check.laws._objectives.least_squares import LeastSquares


@cache
def statsmodels_wls() -> Any:
    """It takes a second to import, and installs warning filters that must not outlive that."""
    with warnings.catch_warnings():
        from statsmodels.regression.linear_model import WLS
    return WLS


@built_in(Trait.BALANCED)
def residuals_sum_to_zero(trial: Trial) -> Gap:
    """With a free intercept, the weighted residuals sum to zero."""
    if not trial.objective.has_intercept:
        trial.skip()
    weight = trial.case.weight
    mean = weight @ (trial.y - trial.fitted) / weight.sum()
    error = float(abs(mean) * np.sqrt(weight.sum()))
    return Gap(error, trial.tolerance, trial.reference.size, f"their mean is {mean:.6g}")


@built_in(Trait.RESTRICTED)
def constraints_hold(trial: Trial) -> Gap:
    """The coefficients obey the constraints."""
    coef, columns = trial.model.coef, trial.X.shape[1]
    if coef is None or not isinstance(trial.objective, LeastSquares):
        trial.skip()
    options = trial.objective.fit_options(columns)
    # Each violation is measured by how far it would move the fitted values.
    reach, violations = np.sqrt(trial.case.weight @ trial.X**2), [0.0]
    limits = read_restrictions(columns, None, *map(options.get, ("fixed", "bounds", "constraints")))
    if limits:
        violations += (abs(coef - coef.clip(limits.low, limits.high)) * reach).tolist()
        spans = abs(limits.R) @ (1 / np.maximum(reach, 1e-300))
        violations += (abs(limits.R @ coef - limits.q) / np.maximum(spans, 1e-300)).tolist()
    if not trial.objective.has_intercept:
        ones = trial.case.norm(np.ones(len(trial.y)))
        violations.append(abs(trial.model.intercept - options["intercept"]) * ones)
    detail = f"intercept {trial.model.intercept:.6g} and coef {np.array2string(coef, precision=6)}"
    return Gap(max(violations), trial.tolerance, trial.reference.size, detail)


@built_in(Trait.FREE)
def orthogonality(trial: Trial) -> Gap:
    """The weighted residuals are orthogonal to every column."""
    residuals = np.sqrt(trial.case.weight) * (trial.y - trial.fitted)
    error = float(abs(residuals @ trial.reference.basis).max())
    return Gap(error, trial.tolerance, trial.reference.size)


@built_in(Trait.REGRESSOR | Trait.DEFINED)
def optimal_fit(trial: Trial) -> Gap:
    """The fitted values are those that minimise the kind's objective."""
    got = trial.fitted
    want = trial.objective.optimum(trial.case, trial.reference, got, trial.model.scale)
    row = int((trial.case.weight * (got - want) ** 2).argmax())
    return trial.close(
        got, want, detail=f"row {row} is fitted as {got[row]:.12g}, not {want[row]:.12g}"
    )


@built_in(Trait.COVERS)
def covers_its_quantile(trial: Trial) -> Gap:
    """At most the share q of the weight lies below the fit, and at least that lies on or below
    it."""
    case, loss = trial.case, trial.objective.loss
    q = loss.q if isinstance(loss, Quantile) else trial.skip()
    errors, tie = (case.y - trial.fitted) * np.sqrt(case.weight), trial.tolerance
    below, covered = (
        float(np.average(side, weights=case.weight)) for side in (errors < -tie, errors <= tie)
    )
    return Gap(
        max(below - q, q - covered),
        1e-9,
        1.0,
        f"the shares are {below:.3g} and {covered:.3g}, for q = {q:g}",
    )


def statsmodels_fitted(case: Case, intercept: bool) -> Array:
    design = np.column_stack([np.ones(len(case.y)), case.X]) if intercept else case.X
    params = statsmodels_wls()(case.y, design, weights=case.weight, hasconst=False).fit().params
    fitted: Array = design @ params
    return fitted


@built_in(Trait.FREE, refits=True)
def matches_statsmodels(trial: Trial) -> Gap:
    """The fitted values match statsmodels, wherever statsmodels is itself accurate."""
    if len(trial.y) < 2:
        trial.skip()
    theirs = statsmodels_fitted(trial.case, trial.objective.has_intercept)
    if trial.close(theirs, trial.reference.fitted).excess > 1:
        trial.skip()
    return trial.close(trial.fitted, theirs, trial.tolerance)


@built_in(Trait.DECOMPOSES)
def decomposition(trial: Trial) -> Gap:
    """SST − SSR − SSE is 0 for OLS, and has its exact value for the other kinds."""
    case, objective, truth = trial.case, trial.objective, trial.reference
    got = objective.cross_term(case, trial.fitted)
    expected = objective.exact_cross_term(case, truth)
    reach = case.norm(case.centred(case.y) if objective.has_intercept else case.y) + case.norm(
        case.y - truth.fitted
    )
    # Under a link, an error in the fit also moves the linear predictor.
    reach *= 1 if trial.has(Trait.LINEAR) else 1 + 1 / objective.loss.variance(truth.fitted).min()
    tolerance = 4 * trial.tolerance * (reach + trial.tolerance)
    detail = f"SST − SSR − SSE is {got:.10g}, not {expected + 0.0:.10g}"
    return Gap(float(abs(got - expected)), tolerance, truth.size**2, detail)
