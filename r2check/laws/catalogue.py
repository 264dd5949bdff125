"""The laws, ordered so that the first one broken on a case explains it best."""

from r2check import _options
from r2check.laws import conduct, metrics, optimality, symmetry
from r2check.laws.case import METRIC, REGRESSORS
from r2check.laws.definition import Law

LAWS: tuple[Law, ...] = (
    conduct.fits_and_predicts,
    conduct.no_mutation,
    conduct.repeatable,
    conduct.instances_are_independent,
    conduct.refit_forgets,
    conduct.predicts_row_by_row,
    conduct.coefficients_match_predictions,
    conduct.score_is_r2,
    conduct.integer_dtype,
    conduct.memory_layout,
    optimality.constraints_hold,
    symmetry.extrapolation,
    symmetry.weights_as_repetition,
    symmetry.weight_scale,
    symmetry.row_order,
    optimality.residuals_sum_to_zero,
    symmetry.y_equivariance,
    symmetry.x_equivariance,
    optimality.orthogonality,
    optimality.optimal_fit,
    conduct.single_precision,
    optimality.matches_statsmodels,
    symmetry.nested_models,
    symmetry.swap_symmetry,
    optimality.decomposition,
    metrics.gives_a_number,
    metrics.no_mutation,
    metrics.repeatable,
    metrics.integer_dtype,
    metrics.memory_layout,
    metrics.weights_as_repetition,
    metrics.weight_scale,
    metrics.row_order,
    metrics.perfect_scores_one,
    metrics.unit_invariance,
    metrics.definition,
    metrics.mean_scores_zero,
)


def list_laws(kind: str = "ols") -> list[Law]:
    """The laws of a kind of regressor, or with `kind="r2"` those of a metric."""
    _options.choice(kind, "kind", (*REGRESSORS, METRIC))
    return [law for law in LAWS if kind in law.kinds]
