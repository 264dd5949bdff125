"""Laws for a function that claims to compute R²."""

from dataclasses import replace

import numpy as np

from r2check.laws.case import METRIC, Case
from r2check.laws.conduct import integer_variants, strided, unchanged
from r2check.laws.definition import law
from r2check.laws.symmetry import repeated, shuffled_rows
from r2check.laws.trial import Gap, Trial, worst

_KINDS = (METRIC,)


def _scores(trial: Trial, case: Case, want: float, handed: Case | None = None) -> Gap:
    truth = trial.reference_on(case)
    got = trial.subject.measure(handed or case.copy())
    detail = f"it gave {got:.12g}, not {want:.12g}"
    if handed and {handed.X.dtype.kind, handed.y.dtype.kind} != {"f"}:
        detail += f", with y_true as {handed.y.dtype} and y_pred as {handed.X.dtype}"
    return Gap(abs(got - want), trial.tolerance + truth.tolerance, truth.size, detail)


@law(kinds=_KINDS)
def gives_a_number(trial: Trial) -> bool:
    """Valid data gives one finite number."""
    return bool(np.isfinite(trial.score))


@law(kinds=_KINDS)
def no_mutation(trial: Trial) -> Gap:
    """The caller's arrays are left as they were."""
    trial.subject.measure(case := trial.case.copy())
    gap = unchanged(trial.case, case)
    return replace(gap, detail=gap.detail.replace(" y ", " y_true ").replace(" X ", " y_pred "))


@law(kinds=_KINDS)
def repeatable(trial: Trial) -> Gap:
    """A call keeps nothing from the calls before it."""
    want = trial.score
    other = replace(trial.case, y=2 * trial.y[::-1])
    trial.reference_on(other)
    # The same buffers with new contents defeat a cache that is keyed on identity.
    trial.subject.measure(reused := other.copy())
    reused.y[:], reused.X[:] = trial.y, trial.X
    return _scores(trial, trial.case, want, reused)


@law(kinds=_KINDS)
def integer_dtype(trial: Trial) -> Gap:
    """Whole numbers score the same in integer types, however narrow."""
    cases = [integer_variants(trial.case, narrow) for narrow in (False, True)]
    if cases[0].X.dtype.kind == cases[0].y.dtype.kind == "f":
        trial.skip()
    return worst(*(_scores(trial, trial.case, trial.score, case) for case in cases))


@law(kinds=_KINDS)
def memory_layout(trial: Trial) -> Gap:
    """Strided views score the same."""
    weight = None if trial.sample_weight is None else strided(trial.sample_weight)
    return _scores(trial, trial.case, trial.score, Case(strided(trial.X), strided(trial.y), weight))


@law(kinds=_KINDS, needs="weight_name")
def weights_as_repetition(trial: Trial) -> Gap:
    """A weight of k is the same as k copies of the row."""
    return _scores(trial, repeated(trial), trial.score)


@law(kinds=_KINDS, needs="weight_name")
def weight_scale(trial: Trial) -> Gap:
    """Only the ratios of the weights matter."""
    if trial.sample_weight is None:
        trial.skip()
    case = replace(trial.case, sample_weight=trial.sample_weight * 2.0**-30)
    return _scores(trial, case, trial.score)


@law(kinds=_KINDS)
def row_order(trial: Trial) -> Gap:
    """The order of the rows does not matter."""
    return _scores(trial, trial.case.rows(shuffled_rows(len(trial.y))), trial.score)


@law(kinds=_KINDS)
def perfect_scores_one(trial: Trial) -> Gap:
    """Perfect predictions score 1."""
    return _scores(trial, replace(trial.case, X=trial.y[:, None]), 1.0)


@law(kinds=_KINDS)
def mean_scores_zero(trial: Trial) -> Gap:
    """Predicting the weighted mean scores 0."""
    return _scores(
        trial, replace(trial.case, X=(trial.y - trial.case.centred(trial.y))[:, None]), 0.0
    )


@law(kinds=_KINDS)
def unit_invariance(trial: Trial) -> Gap:
    """Shifting and scaling both vectors alike changes nothing."""
    origin = trial.y[0]
    return _scores(
        trial, replace(trial.case, X=2 * (origin - trial.X), y=2 * (origin - trial.y)), trial.score
    )


@law(kinds=_KINDS)
def definition(trial: Trial) -> Gap:
    """The score is 1 − SSE/SST, about the weighted mean of y_true."""
    truth = trial.reference
    detail = f"it gave {trial.score:.12g}, not {truth.r2:.12g}"
    return Gap(abs(trial.score - truth.r2), truth.tolerance, truth.size, detail)
