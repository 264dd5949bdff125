"""The laws, ordered so that the first one broken on a case explains it best."""

from r2check import _options
from r2check.laws._catalogue import conduct, learning, metrics, optimality, paths, symmetry
from r2check.laws._engine.definition import Law
from r2check.laws._objectives import KINDS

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
    paths.pickles,
    learning.learns_each_column,
    learning.weights_matter,
    learning.zero_weight_is_ignored,
    optimality.constraints_hold,
    symmetry.extrapolation,
    symmetry.weights_as_repetition,
    symmetry.weight_scale,
    symmetry.row_order,
    optimality.residuals_sum_to_zero,
    optimality.covers_its_quantile,
    symmetry.y_equivariance,
    symmetry.x_equivariance,
    optimality.orthogonality,
    optimality.optimal_fit,
    conduct.single_precision,
    optimality.matches_statsmodels,
    symmetry.nested_models,
    symmetry.swap_symmetry,
    optimality.decomposition,
    paths.standard_errors,
    paths.sparse_equals_dense,
    paths.targets_are_independent,
    paths.partial_fit_equals_fit,
    metrics.gives_a_number,
    metrics.no_mutation,
    metrics.repeatable,
    metrics.integer_dtype,
    metrics.memory_layout,
    metrics.weights_as_repetition,
    metrics.weight_scale,
    metrics.row_order,
    metrics.perfect_scores_one,
    metrics.perfect_scores_zero,
    metrics.unit_invariance,
    metrics.definition,
    metrics.mean_scores_zero,
    metrics.outputs_are_averaged,
)


def list_laws(kind: str = "ols") -> list[Law]:
    """The usual laws of a kind of regressor or metric. "any" is that of a regressor.

    >>> list_laws("ols")[1]
    no_mutation: Fitting and predicting leave the caller's arrays as they were.
    """
    objective = KINDS[_options.choice(kind, "kind", KINDS)]()
    return [law for law in LAWS if law.is_usual_for(objective)]
