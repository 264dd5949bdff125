"""Laws of optimality: the fit is the one that its kind promises."""

import warnings

import numpy as np

from r2check._inputs.arrays import Array
from r2check._models.restrictions import read_restrictions
from r2check.laws.case import LINEAR, Case
from r2check.laws.definition import law
from r2check.laws.symmetry import FREE
from r2check.laws.trial import Gap, Trial

# Importing statsmodels installs warning filters, which must not outlive the import.
with warnings.catch_warnings():
    from statsmodels.regression.linear_model import WLS


@law(kinds=LINEAR)
def residuals_sum_to_zero(trial: Trial) -> Gap:
    """With a free intercept, the weighted residuals sum to zero."""
    if not trial.terms.has_intercept:
        trial.skip()
    weight = trial.case.weight
    mean = weight @ (trial.y - trial.fitted) / weight.sum()
    error = float(abs(mean) * np.sqrt(weight.sum()))
    return Gap(error, trial.tolerance, trial.reference.size, f"their mean is {mean:.6g}")


@law(kinds=("nonnegative", "constrained"))
def constraints_hold(trial: Trial) -> Gap:
    """The coefficients obey the constraints."""
    coef, columns = trial.model.coef, trial.X.shape[1]
    if coef is None:
        trial.skip()
    options = trial.terms.fit_options(columns)
    # Each breach is measured by how far it would move the fitted values.
    reach, breaches = np.sqrt(trial.case.weight @ trial.X**2), [0.0]
    limits = read_restrictions(columns, None, *map(options.get, ("fixed", "bounds", "constraints")))
    if limits:
        breaches += (abs(coef - coef.clip(limits.low, limits.high)) * reach).tolist()
        spans = abs(limits.R) @ (1 / np.maximum(reach, 1e-300))
        breaches += (abs(limits.R @ coef - limits.q) / np.maximum(spans, 1e-300)).tolist()
    if not trial.terms.has_intercept:
        ones = trial.case.norm(np.ones(len(trial.y)))
        breaches.append(abs(trial.model.intercept - options["intercept"]) * ones)
    detail = f"intercept {trial.model.intercept:.6g} and coef {np.array2string(coef, precision=6)}"
    return Gap(max(breaches), trial.tolerance, trial.reference.size, detail)


@law(kinds=FREE)
def orthogonality(trial: Trial) -> Gap:
    """The weighted residuals are orthogonal to every column."""
    residuals = np.sqrt(trial.case.weight) * (trial.y - trial.fitted)
    error = float(abs(residuals @ trial.reference.basis).max())
    return Gap(error, trial.tolerance, trial.reference.size)


@law(kinds=LINEAR)
def optimal_fit(trial: Trial) -> Gap:
    """The fitted values are those that minimise the kind's objective."""
    got, want = trial.fitted, trial.reference.fitted
    row = int((trial.case.weight * (got - want) ** 2).argmax())
    return trial.close(
        got, want, detail=f"row {row} is fitted as {got[row]:.12g}, not {want[row]:.12g}"
    )


def statsmodels_fitted(case: Case, intercept: bool) -> Array:
    design = np.column_stack([np.ones(len(case.y)), case.X]) if intercept else case.X
    params = WLS(case.y, design, weights=case.weight, hasconst=False).fit().params
    fitted: Array = design @ params
    return fitted


@law(kinds=FREE, refits=True)
def matches_statsmodels(trial: Trial) -> Gap:
    """The fitted values match statsmodels, wherever statsmodels is itself accurate."""
    if len(trial.y) < 2:
        trial.skip()
    theirs = statsmodels_fitted(trial.case, trial.terms.has_intercept)
    if trial.close(theirs, trial.reference.fitted).excess > 1:
        trial.skip()
    return trial.close(trial.fitted, theirs, trial.tolerance)


@law(kinds=LINEAR)
def decomposition(trial: Trial) -> Gap:
    """SST − SSR − SSE is 0 for OLS, and has its exact value for the other kinds."""
    case, terms, truth = trial.case, trial.terms, trial.reference
    weight, centred = case.weight, case.centred(trial.y)

    def gap_of(fitted: Array) -> float:
        residuals = trial.y - fitted
        return float(2 * weight @ (residuals * (centred - residuals)))

    mean, residual_sum = np.average(trial.y, weights=weight), weight @ (trial.y - truth.fitted)
    expected = 0.0 if terms.has_intercept else -2 * mean * residual_sum
    if terms.kind == "ridge":
        expected += 2 * terms.alpha * truth.coef @ truth.coef
    elif terms.kind == "lasso":
        expected += 2 * terms.alpha * weight.sum() * abs(truth.coef).sum()
    elif terms.kind == "constrained":  # the multipliers times the constraints, whatever they are
        expected = gap_of(truth.fitted)
    got = gap_of(trial.fitted)
    reach = case.norm(centred if terms.has_intercept else trial.y) + case.norm(
        trial.y - truth.fitted
    )
    tolerance = 4 * trial.tolerance * (reach + trial.tolerance)
    detail = f"SST − SSR − SSE is {got:.10g}, not {expected + 0.0:.10g}"
    return Gap(float(abs(got - expected)), tolerance, truth.size**2, detail)
