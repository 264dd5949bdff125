"""Laws of conduct: what a regressor owes its caller, whatever its mathematics."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.special import expit

from r2check._inputs.arrays import Array
from r2check._losses import LogLoss, Tweedie
from r2check._metrics.deviance import d2
from r2check.laws._case import Case
from r2check.laws._engine.definition import built_in
from r2check.laws._engine.trial import Gap, Trial, worst
from r2check.laws._objectives.base import Terms, Trait
from r2check.laws._objectives.least_squares import LeastSquares
from r2check.laws._objectives.metrics import R2

_INTEGER_TYPES = np.uint8, np.int8, np.int16, np.int32
_AMPLIFIED, _SINGLE_CONDITION = 0.02, 50


@built_in(Trait.REGRESSOR)
def fits_and_predicts(trial: Trial) -> bool:
    """Valid data gives one finite prediction for each row."""
    return len(trial.fitted) == len(trial.y)


def unchanged(before: Case, after: Case, names: tuple[str, str] = ("X", "y")) -> Gap:
    named = {names[0]: (before.X, after.X), names[1]: (before.y, after.y)}
    named["sample_weight"] = before.weight, after.weight
    changed = [name for name, pair in named.items() if not np.array_equal(*pair)]
    return Gap.fault(f"the caller's {' and '.join(changed)} changed") if changed else Gap(0, 0)


@built_in(Trait.REGRESSOR)
def no_mutation(trial: Trial) -> Gap:
    """Fitting and predicting leave the caller's arrays as they were."""
    after_predict = replace(trial.case, X=trial.predicted_from)
    return worst(*(unchanged(trial.case, each) for each in (trial.handed_over, after_predict)))


@built_in(Trait.REGRESSOR, refits=True)
def repeatable(trial: Trial) -> Gap:
    """Two fits of the same data agree."""
    return trial.same_fit(trial.second_model)


def _other_data(trial: Trial) -> Case:
    case = trial.case
    weight = None if case.sample_weight is None else case.sample_weight[::-1]
    if not isinstance(trial.objective, LeastSquares):  # other kinds have narrower domains
        return Case(-case.X, case.y[::-1] * (1 + trial.has(Trait.UNDEFINED)), weight)
    return Case(2 * case.X + abs(case.X).max(), 2 * case.y[::-1] + abs(case.y).max(), weight)


@built_in(Trait.REGRESSOR, refits=True)
def instances_are_independent(trial: Trial) -> Gap:
    """Fitting another model does not change this one."""
    model = trial.second_model
    before = model.predict(trial.X.copy())
    trial.fit_on(replace(trial.case, y=_other_data(trial).y))
    return trial.close(model.predict(trial.X.copy()), before)


@built_in(Trait.REGRESSOR, needs="is_estimator", refits=True)
def refit_forgets(trial: Trial) -> Gap:
    """A second fit keeps nothing of the first."""
    other = _other_data(trial)
    if trial.subject.weight_name and trial.terms.weights and other.sample_weight is None:
        other = replace(other, sample_weight=1.0 + np.arange(len(other.y)) % 3)
    earlier = [other]
    if trial.has(Trait.DEFINED) and not trial.terms.columns and trial.X.shape[1] > 1:
        earlier.insert(0, replace(other, X=other.X[:, :1]))  # another shape may be remembered too
    model = None
    for case in earlier:
        trial.reference_on(case)
        model = trial.subject.fit(case.copy(), again=model)
        model.predict(case.X.copy())
    return trial.same_fit(trial.subject.fit(trial.case.copy(), again=model))


@built_in(Trait.REGRESSOR, refits=True)
def predicts_row_by_row(trial: Trial) -> Gap:
    """A row's prediction does not depend on the rows that come with it."""
    model, X = trial.second_model, trial.X
    together = model.predict(X.copy())
    apart = [model.predict(part.copy())[::-1] for part in (X[:1], X[:0:-1]) if len(part)]
    return trial.close(np.concatenate(apart), together)


@built_in(Trait.REGRESSOR)
def coefficients_match_predictions(trial: Trial) -> Gap:
    """predict(X) is intercept + X·coef, with the coefficients that the model reports."""
    model = trial.model
    if model.coef is None:
        trial.skip()
    links = (
        (np.positive, np.exp, expit)
        if trial.has(Trait.UNDEFINED)
        else (trial.objective.inverse_link,)
    )
    linear = model.intercept + trial.X @ model.coef
    return min(
        (trial.close(trial.fitted, link(linear)) for link in links), key=lambda gap: gap.excess
    )


@built_in(Trait.REGRESSOR, needs="has_score", refits=True)
def score_is_r2(trial: Trial) -> Gap:
    """score(X, y) is 1 − SSE/SST, on training rows and on others."""
    model, gaps = trial.second_model, []
    predicted = model.predict(trial.X.copy())[:, None]
    weight = trial.sample_weight if trial.subject.scores_weights else None
    terms = Terms(R2(), rtol=trial.terms.rtol or (1e-5 if trial.has(Trait.UNDEFINED) else None))
    for y in trial.y, _other_data(trial).y:
        if truth := terms.reference(Case(predicted, y, weight)):
            got = model.score(Case(trial.X, y, weight).copy())
            scores = [truth.value, *_shares_of_deviance(trial, Case(predicted, y, weight))]
            detail = f"score gave {got:.10g} where R² is {truth.value:.10g}"
            gaps.append(
                Gap(min(abs(got - score) for score in scores), truth.tolerance, truth.size, detail)
            )
    return worst(*gaps) if gaps else trial.skip()


def _shares_of_deviance(trial: Trial, case: Case) -> Iterator[float]:
    """A generalised linear model scores by D². Of an undefined regressor, the family may be
    hidden."""
    usual = [Tweedie(power) for power in (1, 1.5, 2, 3)] * trial.has(Trait.UNDEFINED)
    for loss in {trial.objective.loss, trial.subject.shown("loss"), *usual}:
        if isinstance(loss, Tweedie | LogLoss):
            with suppress(ValueError):
                yield float(d2(case.y, case.y_pred, loss=loss, sample_weight=case.sample_weight))  # type: ignore[arg-type]


def _rounding(trial: Trial) -> float:
    """What another type or layout may add. An undefined regressor may amplify it, as by a split."""
    return _AMPLIFIED * trial.reference.size if trial.has(Trait.UNDEFINED) else trial.tolerance


def as_integers(values: Array, narrow: bool) -> Array:
    """Whole numbers as int64, or in the narrowest type that holds them. Others stay as they are."""
    if (values % 1).any() or abs(values).max() >= 2**53:
        return values.copy()
    fitting = (
        t
        for t in _INTEGER_TYPES
        if np.iinfo(t).min <= values.min() and values.max() <= np.iinfo(t).max
    )
    return values.astype(next(fitting, np.int64) if narrow else np.int64)


def integer_variants(case: Case, narrow: bool) -> Case:
    weight = None if case.sample_weight is None else as_integers(case.sample_weight, False)
    return Case(as_integers(case.X, narrow), as_integers(case.y, narrow), weight)


@built_in(Trait.REGRESSOR, refits=True)
def integer_dtype(trial: Trial) -> Gap:
    """Whole numbers give the same fit as integers and as floats."""
    case = integer_variants(trial.case, narrow=False)
    if case.X.dtype.kind == case.y.dtype.kind == "f":
        trial.skip()
    # Libraries may rightly fit types narrower than 32 bits in single precision.
    if case.X.dtype.kind == "i" and abs(case.X).max() < 2**31:
        case = replace(case, X=case.X.astype(np.int32))
    fitted, X = trial.fitted, case.X.copy()
    return trial.close(
        trial.subject.fit(case).predict(X),
        fitted,
        _rounding(trial),
        f"with X as {X.dtype} and y as {case.y.dtype}",
    )


@built_in(Trait.REGRESSOR, refits=True)
def single_precision(trial: Trial) -> Gap:
    """float32 input gives the same fit, to float32's precision."""
    single = Case(
        trial.X.astype(np.float32), trial.y.astype(np.float32), trial.case.copy().sample_weight
    )
    terms = replace(
        trial.terms, rtol=max(trial.terms.rtol or 0, 1e-4), strict=False, rank_deficient=False
    )
    truth = terms.reference(trial.case) or trial.skip()
    if truth.condition > _SINGLE_CONDITION or not all(
        1e-15 < abs(v).max() < 1e15 for v in (trial.X, trial.y)
    ):
        trial.skip()
    fitted, X = trial.fitted, single.X.copy()
    return trial.close(
        trial.subject.fit(single).predict(X),
        fitted,
        max(truth.tolerance, _rounding(trial) * trial.has(Trait.UNDEFINED)),
    )


def strided(values: Array) -> Array:
    """The same values, as a view that runs backwards through every other cell of a buffer."""
    buffer = np.full([2 * size for size in values.shape], np.nan)
    view: Array = buffer[(slice(None, None, -2),) * values.ndim]
    view[...] = values
    return view


@built_in(Trait.REGRESSOR, refits=True)
def memory_layout(trial: Trial) -> Gap:
    """Column-major arrays and strided views give the same fit, and stay as they were."""
    gaps, fitted = [], trial.fitted
    for name, arrange in ("column-major", lambda a: np.array(a, order="F")), ("strided", strided):
        weight = None if trial.sample_weight is None else arrange(trial.sample_weight)
        case = Case(arrange(trial.X), arrange(trial.y), weight)
        predicted = trial.subject.fit(case).predict(arrange(trial.X))
        gaps.append(trial.close(predicted, fitted, _rounding(trial), f"with {name} arrays"))
        if trial.handed_over.equals(trial.case):
            gaps.append(unchanged(trial.case, case))
    return worst(*gaps)
