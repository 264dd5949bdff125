"""Laws for a function that claims to compute a score."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from r2check._inputs.arrays import Array
from r2check.laws._case import Case
from r2check.laws._catalogue.conduct import integer_variants, strided, unchanged
from r2check.laws._catalogue.symmetry import repeated, shuffled_rows
from r2check.laws._engine.definition import built_in
from r2check.laws._engine.subjects import SubjectFault
from r2check.laws._engine.trial import Gap, Trial, worst
from r2check.laws._objectives.base import Trait
from r2check.laws._objectives.metrics import ANY_RTOL

_INTEGER_TYPES = np.uint8, np.int8, np.uint16, np.int16, np.uint32, np.int32, np.uint64


def _scores(
    trial: Trial, case: Case, want: float, handed: Case | None = None, y_pred: Array | None = None
) -> Gap:
    truth = trial.reference_on(case)
    got = trial.subject.measure(handed or case.copy(), y_pred)
    detail = f"it gave {got:.12g}, not {want:.12g}"
    if handed and {handed.X.dtype.kind, handed.y.dtype.kind} != {"f"}:
        detail += f", with y_true as {handed.y.dtype} and y_pred as {handed.X.dtype}"
    if y_pred is not None:
        detail += (
            f", with y_true of shape {(handed or case).y.shape} and y_pred of shape {y_pred.shape}"
        )
    if trial.has(Trait.UNDEFINED):  # a score near 0 may be the difference of larger terms
        return Gap(
            abs(got - want), (trial.terms.rtol or ANY_RTOL) * (abs(want) + 1e-3), abs(want), detail
        )
    return Gap(abs(got - want), trial.tolerance + truth.tolerance, truth.size, detail)


@built_in(Trait.METRIC)
def gives_a_number(trial: Trial) -> bool:
    """Valid data gives one finite number."""
    return bool(np.isfinite(trial.score))


@built_in(Trait.METRIC)
def no_mutation(trial: Trial) -> Gap:
    """The caller's arrays are left as they were."""
    trial.subject.measure(case := trial.case.copy())
    return unchanged(trial.case, case, ("y_pred", "y_true"))


@built_in(Trait.METRIC)
def repeatable(trial: Trial) -> Gap:
    """A call keeps nothing from the calls before it."""
    want = trial.score
    other = replace(trial.case, y=2 * trial.y[::-1])
    trial.reference_on(other)
    # The same buffers with new contents defeat a cache that is keyed on identity.
    trial.subject.measure(reused := other.copy())
    reused.y[:], reused.X[:] = trial.y, trial.X
    return _scores(trial, trial.case, want, reused)


@built_in(Trait.METRIC)
def integer_dtype(trial: Trial) -> Gap:
    """Whole numbers score the same in integer types, however narrow."""
    cases = [integer_variants(trial.case, narrow) for narrow in (False, True)]
    if cases[0].X.dtype.kind == cases[0].y.dtype.kind == "f":
        trial.skip()
    if cases[0].X.dtype.kind == cases[0].y.dtype.kind:
        low, high = min(trial.y.min(), trial.X.min()), max(trial.y.max(), trial.X.max())
        roomy = (
            kind
            for kind in _INTEGER_TYPES
            if np.iinfo(kind).min <= low and high <= np.iinfo(kind).max
        )
        cases += [
            replace(cases[0].copy(), X=trial.X.astype(kind), y=trial.y.astype(kind))
            for kind in roomy
        ]
    return worst(*(_scores(trial, trial.case, trial.score, case) for case in cases))


@built_in(Trait.METRIC)
def memory_layout(trial: Trial) -> Gap:
    """Strided views score the same."""
    weight = None if trial.sample_weight is None else strided(trial.sample_weight)
    return _scores(trial, trial.case, trial.score, Case(strided(trial.X), strided(trial.y), weight))


@built_in(Trait.METRIC, default=Trait.DEFINED, needs="weight_name")
def weights_as_repetition(trial: Trial) -> Gap:
    """A weight of k is the same as k copies of the row."""
    return _scores(trial, repeated(trial), trial.score)


@built_in(Trait.METRIC, default=Trait.DEFINED, needs="weight_name")
def weight_scale(trial: Trial) -> Gap:
    """Only the ratios of the weights matter."""
    if trial.sample_weight is None:
        trial.skip()
    case = replace(trial.case, sample_weight=trial.sample_weight * 2.0**-30)
    return _scores(trial, case, trial.score)


@built_in(Trait.METRIC)
def row_order(trial: Trial) -> Gap:
    """The order of the rows does not matter."""
    return _scores(trial, trial.case.rows(shuffled_rows(len(trial.y))), trial.score)


@built_in(Trait.SKILL)
def perfect_scores_one(trial: Trial) -> Gap:
    """Perfect predictions score 1."""
    return _scores(trial, replace(trial.case, X=trial.y[:, None]), 1.0)


@built_in(Trait.ERROR)
def perfect_scores_zero(trial: Trial) -> Gap:
    """Perfect predictions have no error."""
    return _scores(trial, replace(trial.case, X=trial.y[:, None]), 0.0)


@built_in(Trait.SKILL)
def mean_scores_zero(trial: Trial) -> Gap:
    """Predicting the weighted mean scores 0."""
    return _scores(
        trial, replace(trial.case, X=(trial.y - trial.case.centred(trial.y))[:, None]), 0.0
    )


@built_in(Trait.METRIC | Trait.DEFINED)
def unit_invariance(trial: Trial) -> Gap:
    """Shifting and scaling both vectors alike changes nothing, but for an error's own unit."""
    origin, factor = trial.y[0], 2 ** getattr(trial.objective, "degree", 0)
    case = replace(trial.case, X=2 * (origin - trial.X), y=2 * (origin - trial.y))
    gap = _scores(trial, case, factor * trial.score)
    return replace(gap, tolerance=gap.tolerance * factor)


@built_in(Trait.METRIC | Trait.DEFINED)
def definition(trial: Trial) -> Gap:
    """The score is its kind's formula, with weighted means."""
    truth = trial.reference
    detail = (
        f"it gave {trial.score:.12g}, not {truth.value:.12g}, which is"
        f" {getattr(trial.objective, 'formula', '')}"
    )
    return Gap(abs(trial.score - truth.value), truth.tolerance, truth.size, detail)


@built_in(Trait.METRIC, supports="multi_output")
def outputs_are_averaged(trial: Trial) -> Gap:
    """A column scores as a vector does, two copies as one, and the order of outputs is no
    matter."""
    case, y, pred = trial.case, trial.y[:, None], trial.X

    def with_shapes(y_true: Array, y_pred: Array, want: float) -> Gap:
        return _scores(trial, case, want, replace(case.copy(), y=y_true.copy()), y_pred.copy())

    gaps = [with_shapes(y.repeat(k, 1), pred.repeat(k, 1), trial.score) for k in (1, 2)]
    both = np.hstack([y, y]), np.hstack([pred, (pred + y) / 2])
    want = trial.subject.measure(replace(case.copy(), y=both[0]), both[1].copy())
    gaps.append(with_shapes(both[0], both[1][:, ::-1], want))
    with suppress(SubjectFault):  # shapes that differ may be refused, but never broadcast
        gaps.append(with_shapes(trial.y, pred, trial.score))
    return worst(*gaps)
