"""Laws of symmetry: a change to the data must change the fit in a known way, or not at all."""

import math
from dataclasses import replace

import numpy as np

from r2check._inputs.arrays import Array
from r2check.laws._case import Case
from r2check.laws._engine.definition import built_in
from r2check.laws._engine.trial import Gap, Trial
from r2check.laws._objectives.base import Trait

# Repeating rows is only tried while it multiplies their number by at most this.
_MOST_REPEATS = 8


def repeated(trial: Trial) -> Case:
    weight = trial.sample_weight
    if weight is None or (weight % 1).any() or weight.mean() > _MOST_REPEATS:
        trial.skip()
    rows = np.repeat(np.arange(len(weight)), weight.astype(int))
    return replace(trial.case, sample_weight=None).rows(rows)


def shuffled_rows(rows: int) -> Array:
    return np.roll(np.arange(rows)[::-1], rows // 3)


@built_in(Trait.REGRESSOR, default=Trait.DEFINED, needs="weight_name", refits=True)
def weights_as_repetition(trial: Trial) -> Gap:
    """A weight of k is the same as k copies of the row, and a weight of 0 the same as none."""
    case = repeated(trial)
    extra = trial.reference_on(case).tolerance
    return trial.close(trial.fitted, trial.fit_on(case).predict(trial.X.copy()), extra)


@built_in(Trait.REGRESSOR, default=Trait.WEIGHT_SCALE_FREE, needs="weight_name", refits=True)
def weight_scale(trial: Trial) -> Gap:
    """Only the ratios of the weights matter."""
    if trial.sample_weight is None:
        trial.skip()
    factor = 2.0 ** (-30 if trial.X.shape[1] % 2 else 30)
    factor = 1 / 8 if trial.terms.rtol else factor
    return trial.same_fit(trial.fit(trial.X, trial.y, trial.sample_weight * factor))


@built_in(Trait.REGRESSOR, default=Trait.DEFINED, refits=True)
def row_order(trial: Trial) -> Gap:
    """The order of the rows does not matter."""
    return trial.same_fit(trial.fit_on(trial.case.rows(shuffled_rows(len(trial.y)))))


@built_in(Trait.REGRESSOR, default=Trait.DEFINED, refits=True)
def y_equivariance(trial: Trial) -> Gap:
    """Shifting and scaling y shifts and scales the fit, as far as the kind allows."""
    factor = trial.objective.y_factor
    shift = abs(trial.y).max() if trial.objective.follows_shift_of_y else 0.0
    if factor == 1 and not shift:
        trial.skip()
    case = replace(trial.case, y=factor * trial.y + shift)
    extra = trial.reference_on(case).tolerance / abs(factor)
    fitted = trial.fitted
    return trial.close((trial.fit_on(case).predict(case.X.copy()) - shift) / factor, fitted, extra)


@built_in(Trait.REGRESSOR, default=Trait.DEFINED, refits=True)
def x_equivariance(trial: Trial) -> Gap:
    """Reordering, shifting and scaling columns leaves the fit alone, as far as the kind allows."""
    objective, X = trial.objective, trial.X
    if objective.x_factors:
        X = X[:, ::-1] * np.resize(objective.x_factors, X.shape[1])
    elif not objective.has_intercept:
        trial.skip()
    case = replace(trial.case, X=X - X[0] if objective.has_intercept else X)
    extra = trial.reference_on(case).tolerance
    return trial.close(trial.fitted, trial.fit_on(case).predict(case.X.copy()), extra)


@built_in(Trait.REGRESSOR, default=Trait.LINEAR)
def extrapolation(trial: Trial) -> Gap:
    """Predictions stay linear far outside the training rows."""
    # An affine combination of training rows has one right prediction even if coef is not unique.
    reach, anchor = 8, trial.case.weight.argmax()
    far = trial.model.predict(trial.X + reach * (trial.X - trial.X[anchor]))
    want = trial.fitted + reach * (trial.fitted - trial.fitted[anchor])
    return trial.close(far, want, reach * (1 + math.sqrt(len(want))) * trial.tolerance)


@built_in(Trait.NESTED, refits=True)
def nested_models(trial: Trial) -> Gap:
    """Another column never makes the training error worse."""
    if trial.X.shape[1] < 2 or isinstance(trial.terms.columns, int):
        trial.skip()
    case = replace(trial.case, X=trial.X[:, :-1])
    extra = trial.reference_on(case).tolerance
    full = case.norm(case.y - trial.fitted)
    fewer = case.norm(case.y - trial.fit_on(case).predict(case.X.copy()))
    return Gap(full - fewer, trial.tolerance + extra, trial.reference.size)


@built_in(Trait.FREE, refits=True)
def swap_symmetry(trial: Trial) -> Gap:
    """With one feature, swapping x and y leaves R² unchanged (uncentered, through the origin)."""
    if trial.terms.columns not in (None, 1):
        trial.skip()
    x, unexplained, tolerance = trial.X[:, 0], [], 0.0
    for a, b in (x, trial.y), (trial.y, x):
        case = Case(a[:, None], b, trial.sample_weight)
        truth = trial.reference_on(case)
        spread = case.norm(case.centred(b) if trial.objective.has_intercept else b)
        if truth.deficient or not spread:
            trial.skip()
        unexplained.append((case.norm(b - trial.fit_on(case).predict(case.X.copy())) / spread) ** 2)
        tolerance += (2 + truth.tolerance / spread) * truth.tolerance / spread
    detail = f"R² is {1 - unexplained[0]:.10g} for y on x and {1 - unexplained[1]:.10g} for x on y"
    return Gap(abs(unexplained[0] - unexplained[1]), tolerance, 1.0, detail)
