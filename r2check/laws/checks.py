"""`check_regressor`, `check_metric` and `parametrize_with_laws`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pytest

from r2check import _options
from r2check._errors import CheckFailed, LawViolated, hide_on_failure
from r2check._inputs.arrays import numbers, require_finite, require_length, weights
from r2check._inputs.pairs import finite_vector
from r2check._records import Record, emit
from r2check.laws import terms as read_terms
from r2check.laws.case import METRIC, Case
from r2check.laws.catalogue import list_laws
from r2check.laws.definition import Law, quietly
from r2check.laws.definition import law as as_law
from r2check.laws.failure import violation
from r2check.laws.runner import Breach, Outcome, Runner, chosen_seed
from r2check.laws.terms import Options

__tracebackhide__ = hide_on_failure

Laws = Iterable[Any] | None


@dataclass(frozen=True)
class LawsReport:
    """`laws` maps each law that held to the number of cases on which it applied."""

    subject: str
    cases: int
    laws: dict[str, int]

    def __str__(self) -> str:
        count = len(self.laws)
        return f"{self.subject} obeys {count} law{'s' * (count != 1)} on {self.cases:,} cases."


class _Check:
    def __init__(
        self, given: Any, kind: str, options: Mapping[str, Any], laws: Laws, extra: Laws
    ) -> None:
        with quietly():
            self.subject, self.terms = read_terms.read(given, kind, dict(options))
        self.options = {"kind": kind, **options}
        self.known = {law.name: law for law in list_laws(kind)}
        added = list(map(self.find, extra or ()))
        self.known |= {law.name: law for law in added}
        listed = [laws] if isinstance(laws, str | Law) else laws
        self.laws = [law for law in self.known.values() if self._suits(law)]
        if listed is not None:
            self.laws = list(dict.fromkeys([*map(self.find, listed), *added]))
            for law in self.laws:
                if not self._suits(law):
                    raise ValueError(
                        f"The law {law.name} does not apply to {self.subject.name} as {kind!r}."
                    )
        if not self.laws:
            raise ValueError("laws= is empty, so nothing would be checked.")

    def find(self, law: Any) -> Law:
        if isinstance(law, Law):
            return law
        made: Law = (
            as_law(law) if callable(law) else self.known[_options.choice(law, "law", self.known)]
        )
        return made

    def _suits(self, law: Law) -> bool:
        if law.needs == "weight_name" and not self.terms.weights:
            return False
        return self.terms.kind in law.kinds and (
            not law.needs or bool(getattr(self.subject, law.needs))
        )

    def expected(self, failures: Mapping[str, str] | None) -> dict[str, str]:
        if failures and not (isinstance(failures, Mapping) and all(failures.values())):
            raise TypeError("expected_failures must map each law's name to the reason.")
        return {self.find(name).name: reason for name, reason in (failures or {}).items()}

    def run(self, laws: list[Law], seed: int | None, max_examples: int | None) -> Outcome:
        if max_examples is not None:
            _options.count(max_examples, "max_examples", 1)
        with quietly():
            return Runner(self.subject, self.terms, laws).run(chosen_seed(seed), max_examples)

    def enforce(self, laws: list[Law], seed: int | None, max_examples: int | None) -> LawsReport:
        outcome = self.run(laws, seed, max_examples)
        name = self.subject.name + (f": {laws[0].name}" if len(laws) == 1 else "")
        figures: dict[str, Any] = {"cases": outcome.cases, "laws": len(laws)}
        if outcome.breach:
            rerun: dict[str, Any] = {"seed": chosen_seed(seed)}
            rerun |= {"max_examples": max_examples} if max_examples else {}
            error = violation(self.subject, outcome.breach, self.options, rerun)
            details = _details(outcome.breach, error, self.terms.kind == METRIC)
            emit(Record("law", False, f"breaks {error.law}", str(error), name, figures, details))
            raise error
        report = LawsReport(
            self.subject.name, outcome.cases, {k: v for k, v in outcome.applied.items() if v}
        )
        if report.laws:
            emit(Record("law", True, "pass", str(report), name, figures))
        return report

    def all_of(
        self, failures: Mapping[str, str] | None, seed: int | None, max_examples: int | None
    ) -> LawsReport:
        expected = self.expected(failures)
        others = [law for law in self.laws if law.name not in expected]
        report = self.enforce(others, seed, max_examples)
        if others and not report.laws:
            raise ValueError(
                f"No law applied to {self.subject.name} on any case, so nothing was checked."
            )
        for law in self.laws:
            if law.name in expected and not self.run([law], seed, max_examples).breach:
                raise CheckFailed(
                    f"{self.subject.name} was expected to break {law.name} ({expected[law.name]}), "
                    "but obeys it. Remove it from expected_failures."
                )
        return report

    def on(self, case: Case) -> None:
        runner = Runner(self.subject, self.terms, self.laws)
        with quietly():
            if not runner.trial(case):
                raise ValueError(
                    "A correct subject could fail on this data: it is too ill-conditioned, of "
                    "doubtful rank, or has a constant target. Rescale it, or pass strict=True."
                )
            broken = runner.broken_on(case)
        if broken:
            raise violation(self.subject, Breach(case, broken), self.options, {})

    def case(self, X: Any, y: Any, sample_weight: Any, names: tuple[str, str]) -> Case:
        target, matrix = (
            finite_vector(y, names[1]),
            np.array(numbers(X, names[0]), float, order="C"),
        )
        require_length(matrix, names[0], len(target))
        require_finite(matrix, names[0])
        weight = weights(sample_weight, len(target))
        if weight is not None and not self.subject.weight_name:
            raise ValueError(f"sample_weight was given, but {self.subject.name} takes none.")
        return Case(
            matrix.reshape(len(target), -1),
            target,
            None if weight is None else weight.astype(float),
        )


def _details(breach: Breach, error: LawViolated, is_metric: bool) -> dict[str, Any]:
    case = breach.case.rows(slice(20))
    arrays = {"y_true": case.y, "y_pred": case.y_pred} if is_metric else {"X": case.X, "y": case.y}
    arrays |= {} if case.sample_weight is None else {"sample_weight": case.sample_weight}
    example = {"rows": len(breach.case.y)} | {
        name: array.tolist() for name, array in arrays.items()
    }
    return {"law": error.law, "also_broken": list(error.also_broken), "counterexample": example}


def check_regressor(
    estimator: Any,
    *,
    kind: str = "ols",
    laws: Laws = None,
    extra_laws: Laws = None,
    expected_failures: Mapping[str, str] | None = None,
    seed: int | None = None,
    max_examples: int | None = None,
    **options: Unpack[Options],
) -> LawsReport:
    """Check a regressor against the laws of its kind, on generated designs. Raises `LawViolated`.

    `estimator` has `fit` and `predict`; or is a statsmodels model class; or is a function of
    (X, y) that returns a predictor, or coefficients with the intercept first.

    `kind` is "ols", "origin", "ridge", "lasso", "nonnegative", "constrained" (state `intercept`,
    `fixed`, `bounds` or `constraints` as for `fit`) or "any". `rtol` is the error, as a share of
    y, allowed to an iterative or float32 solver. `strict` adds extreme units and timestamps.
    `weights=False`, `rank_deficient=False` and `columns=` narrow the designs.
    """
    return _Check(estimator, kind, options, laws, extra_laws).all_of(
        expected_failures, seed, max_examples
    )


def check_metric(
    fn: Any,
    *,
    laws: Laws = None,
    extra_laws: Laws = None,
    expected_failures: Mapping[str, str] | None = None,
    seed: int | None = None,
    max_examples: int | None = None,
    **options: Unpack[Options],
) -> LawsReport:
    """Check that `fn(y_true, y_pred[, sample_weight])` is R². Takes `rtol`, `strict`, `weights`."""
    return _Check(fn, METRIC, options, laws, extra_laws).all_of(
        expected_failures, seed, max_examples
    )


def check_regressor_on(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    kind: str = "ols",
    laws: Laws = None,
    **options: Unpack[Options],
) -> None:
    """The laws on one data set. Unlike `check_regressor`, this can run inside your own `@given`."""
    check = _Check(estimator, kind, options, laws, None)
    check.on(check.case(X, y, sample_weight, ("X", "y")))


def check_metric_on(
    fn: Any,
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    laws: Laws = None,
    **options: Unpack[Options],
) -> None:
    """The laws of a metric on one data set."""
    check = _Check(fn, METRIC, options, laws, None)
    check.on(check.case(y_pred, y_true, sample_weight, ("y_pred", "y_true")))


@dataclass(frozen=True)
class BoundLaw:
    """One law with its options. Call it on the estimator."""

    law: Law
    kind: str
    options: Mapping[str, Any]
    seed: int | None
    max_examples: int | None

    @property
    def name(self) -> str:
        return self.law.name

    def __repr__(self) -> str:
        return self.name

    def __call__(self, estimator: Any) -> None:
        check = _Check(estimator, self.kind, self.options, [self.law], None)
        if not check.enforce([self.law], self.seed, self.max_examples).laws:
            pytest.skip(f"{self.name} does not apply to {check.subject.name}")


def parametrize_with_laws(
    estimators: Iterable[Any],
    *,
    kind: str = "ols",
    laws: Laws = None,
    extra_laws: Laws = None,
    expected_failures: Any = None,
    seed: int | None = None,
    max_examples: int | None = None,
    **options: Unpack[Options],
) -> pytest.MarkDecorator:
    """Parametrise a test over `estimator` and `law`: one item, marked `r2check_law`, for each.

    Options are as for `check_regressor`, and `kind="r2"` checks metrics. `expected_failures` may
    also be a function that gives the mapping for an estimator.
    """
    if hasattr(estimators, "fit") or not isinstance(estimators, Iterable):
        raise TypeError("estimators must be a list. Write [estimator].")
    items, names = [], []
    for estimator in estimators:
        check = _Check(estimator, kind, options, laws, extra_laws)
        expected = check.expected(
            expected_failures(estimator) if callable(expected_failures) else expected_failures
        )
        names.append(name := check.subject.name)
        name += str(names.count(name)) if names.count(name) > 1 else ""
        for law in check.laws:
            marks = [pytest.mark.r2check_law]
            if law.name in expected:
                marks.append(
                    pytest.mark.xfail(reason=expected[law.name], raises=LawViolated, strict=True)
                )
            bound = BoundLaw(law, kind, options, seed, max_examples)
            items.append(pytest.param(estimator, bound, marks=marks, id=f"{name}-{law.name}"))
    if not items:
        raise ValueError("estimators is empty, so nothing would be checked.")
    return pytest.mark.parametrize(("estimator", "law"), items)
