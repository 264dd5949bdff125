"""Laws for the other ways into a solver, where bugs are most often found."""

import copy
import math
import pickle
from dataclasses import replace

import numpy as np

from r2check._inputs.arrays import Array
from r2check.laws._case import Case
from r2check.laws._engine.definition import built_in
from r2check.laws._engine.subjects import blame
from r2check.laws._engine.trial import Gap, Trial, worst
from r2check.laws._objectives.base import Trait

# Sparse solvers iterate, so they are held to this share of y; and, unless `strict`, only on designs
# as easy as this. An undefined regressor may take another path altogether.
_SPARSE_RTOL, _SPARSE_CONDITION, _SPARSE_UNITS, _UNDEFINED_SPARSE_RTOL = 0.01, 20, 1e3, 0.25


@built_in(Trait.REGRESSOR, needs="is_estimator", refits=True)
def pickles(trial: Trial) -> Gap:
    """A model that was pickled and loaded predicts the same."""
    model = trial.fit_on(trial.case)
    before = model.predict(trial.X.copy())
    try:
        saved = pickle.dumps(model.raw)
    except (pickle.PicklingError, AttributeError, TypeError):
        saved = None  # a local class cannot be named, but a copy goes through the same methods
    with blame("loading the model"):
        loaded = copy.deepcopy(model.raw) if saved is None else pickle.loads(saved)
    return trial.close(
        trial.subject.described(loaded, trial.X.shape[1]).predict(trial.X.copy()), before
    )


@built_in(Trait.REGRESSOR, supports="sparse", refits=True)
def sparse_equals_dense(trial: Trial) -> Gap:
    """Sparse matrices give the same fit as dense arrays."""
    from scipy.sparse import csc_matrix, csr_matrix

    truth, size = trial.reference, trial.case.norm(trial.y)
    is_plain = all(
        1 / _SPARSE_UNITS < abs(values).max() < _SPARSE_UNITS for values in (trial.X, trial.y)
    )
    if truth.deficient or not (
        trial.terms.strict or (is_plain and truth.condition < _SPARSE_CONDITION)
    ):
        trial.skip()
    extra = (
        _UNDEFINED_SPARSE_RTOL if trial.has(Trait.UNDEFINED) else _SPARSE_RTOL
    ) * size + trial.tolerance
    gaps = []
    for make in csr_matrix, csc_matrix:
        model = trial.subject.fit(replace(trial.case.copy(), X=make(trial.X)))
        gaps.append(
            trial.close(
                model.predict(make(trial.X)), trial.fitted, extra, f"with a {make.__name__}"
            )
        )
    return worst(*gaps)


@built_in(Trait.REGRESSOR, supports="multi_output", refits=True)
def targets_are_independent(trial: Trial) -> Gap:
    """Several targets at once give the same fits as one at a time."""
    other = replace(trial.case, y=np.roll(trial.y, 1))
    extra = trial.tolerance + trial.reference_on(other).tolerance
    alone = trial.fitted, trial.fit_on(other).predict(trial.X.copy())
    together = trial.subject.fit(replace(trial.case.copy(), y=np.column_stack([trial.y, other.y])))
    each = zip(together.predict(trial.X.copy(), targets=2).T, alone, strict=True)
    return worst(
        *(trial.close(got, want, extra, f"for target {k}") for k, (got, want) in enumerate(each))
    )


@built_in(Trait.REGRESSOR, default=Trait.DEFINED, needs="has_partial_fit", refits=True)
def partial_fit_equals_fit(trial: Trial) -> Gap:
    """For an exact solver, partial_fit on two batches gives the fit of all the rows."""
    middle = max((len(trial.y) + 1) // 2, trial.X.shape[1] + 1)
    batches = [trial.case.rows(part).copy() for part in (slice(middle), slice(middle, None))]
    if trial.terms.rtol or not batches[1].weight.any() or trial.reference_on(batches[0]).deficient:
        trial.skip()
    # Updating a solution costs about as many digits again as finding it.
    extra = max(trial.tolerance, trial.reference_on(batches[0]).tolerance) * max(
        trial.reference.condition, 1
    )
    model = trial.subject.fit_in_batches(batches) or trial.skip()
    return trial.close(model.predict(trial.X.copy()), trial.fitted, extra)


@built_in(Trait.FREE)
def standard_errors(trial: Trial) -> Gap:
    """The slopes' standard errors are σ·√diag (X′WX)⁻¹, with σ² = SSE/(n − p)."""
    case, truth, got = trial.case, trial.reference, trial.model.stderr
    spare = len(case.y) - case.X.shape[1] - trial.objective.has_intercept
    error = case.norm(case.y - truth.fitted)
    # Libraries differ on whether a row of weight 0 counts in n.
    if (
        got is None
        or truth.deficient
        or spare < 1
        or not case.weight.all()
        or error <= 1e3 * trial.tolerance
    ):
        trial.skip()
    want = error / math.sqrt(spare) * _unscaled_errors(case, trial.objective.has_intercept)
    j = int(abs(got / want - 1).argmax())
    detail = f"slope {j} has a standard error of {got[j]:.10g}, not {want[j]:.10g}"
    # An error that is computed from the inverse of X′X loses the condition number once more.
    return Gap(
        abs(got[j] / want[j] - 1), trial.tolerance / error * max(truth.condition, 4), 1.0, detail
    )


def _unscaled_errors(case: Case, has_intercept: bool) -> Array:
    X = np.sqrt(case.weight)[:, None] * (case.centred(case.X) if has_intercept else case.X)
    sizes = np.linalg.norm(X, axis=0)
    return np.asarray(
        np.linalg.norm(np.linalg.inv(np.linalg.qr(X / sizes, mode="r")), axis=1) / sizes
    )
