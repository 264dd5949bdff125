"""One subject on one case: all that a law may ask."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

import numpy as np

from r2check._inputs.arrays import Array
from r2check.laws._case import Case
from r2check.laws._engine.subjects import Model, Subject, SubjectFault
from r2check.laws._objectives.base import Reference, Terms, Trait

# An error under this share of the quantity's size is "imprecise"; a larger one is "wrong".
_IMPRECISE = 1e-3


class DoesNotApply(Exception):
    """The law has nothing to say about this case."""


class Crash(Exception):
    """The subject failed on plain, valid data. That breaks one law, whichever was being tried."""

    def __init__(self, case: Case) -> None:
        self.case = case


@dataclass(frozen=True)
class Gap:
    """How far a law is from holding. `size` is what the error is called large against.

    `crash` names the step and the exception, if the subject raised one.
    """

    __module__ = "r2check.laws"

    error: float
    tolerance: float
    size: float = 0.0
    detail: str = ""
    crash: str = ""

    @classmethod
    def fault(cls, detail: str, crash: str = "") -> "Gap":
        return cls(math.inf, 0.0, detail=detail, crash=crash)

    @property
    def excess(self) -> float:
        """The error over the tolerance. The law is broken above 1."""
        if self.error <= 0:
            return 0.0
        return self.error / self.tolerance if self.tolerance and self.error < math.inf else math.inf

    @property
    def is_wrong(self) -> bool:
        return not self.error <= _IMPRECISE * self.size


def worst(*gaps: Gap) -> Gap:
    return max(gaps, key=lambda gap: gap.excess)


class Trial:
    """The fit on the case itself is made once, and shared by the laws."""

    def __init__(self, subject: Subject, case: Case, terms: Terms, reference: Reference) -> None:
        self.subject, self.case, self.terms, self.reference = subject, case, terms, reference
        self.X, self.y, self.sample_weight = case.X, case.y, case.sample_weight
        self.objective, self.tolerance = terms.objective, reference.tolerance
        self.handed_over, self.predicted_from = case.copy(), case.X.copy()

    def has(self, trait: Trait) -> bool:
        return trait in self.objective.traits

    def skip(self) -> NoReturn:
        raise DoesNotApply

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> Model:
        """A fresh model, fitted on copies of the arrays."""
        return self.fit_on(Case(X, y, sample_weight))

    def fit_on(self, case: Case) -> Model:
        if self.terms.assume and not self.terms.assume(case):
            self.skip()
        try:
            return self.subject.fit(case.copy())
        except SubjectFault as fault:
            raise Crash(case) from fault

    @cached_property
    def _first_fit(self) -> tuple[Model, Array]:
        model = self.subject.fit(self.handed_over)
        return model, model.predict(self.predicted_from)

    @cached_property
    def second_model(self) -> Model:
        """Another fit of the same case, for the laws that only question a model."""
        return self.fit_on(self.case)

    def works(self) -> bool:
        """Whether the subject gives an answer on the case at all."""
        try:
            return bool(np.size(self.score if self.has(Trait.METRIC) else self.fitted))
        except SubjectFault:
            return False

    @property
    def model(self) -> Model:
        return self._first_fit[0]

    @property
    def fitted(self) -> Array:
        return self._first_fit[1]

    @cached_property
    def score(self) -> float:
        """A metric's value on the case."""
        return self.subject.measure(self.handed_over)

    def reference_on(self, case: Case) -> Reference:
        """The reference for a changed case. Out of the domain, the law does not apply."""
        return self.terms.reference(case) or self.skip()

    def close(self, got: Array, want: Array, extra: float = 0.0, detail: str = "") -> Gap:
        """Compare two vectors of predictions for the case's rows. Two fits add their tolerances."""
        return Gap(
            self.case.norm(np.subtract(got, want)),
            self.tolerance + extra,
            self.reference.size,
            detail,
        )

    def same_fit(self, model: Model, detail: str = "") -> Gap:
        return self.close(self.fitted, model.predict(self.X.copy()), self.tolerance, detail)
