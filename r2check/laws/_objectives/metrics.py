"""Functions that claim to compute a score. Each tolerance is in the score's own units."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from r2check._inputs.arrays import EPS, Array
from r2check.laws._case import Case
from r2check.laws._objectives import families
from r2check.laws._objectives.base import Objective, Reference, Terms, Trait
from r2check.laws._objectives.families import Family

# Correct code uses up to about 4 of this.
_HEADROOM = 32
# A looser tolerance could assert nothing. Single precision is only asked about offsets this small.
_MOST_RELATIVE, _MOST_OFFSET_WITH_RTOL = 1e-4, 50
# What any metric must repeat, as a share of its value.
ANY_RTOL = 1e-9


def _unit(case: Case) -> float:
    return math.ldexp(1.0, math.frexp(abs(case.y).max())[1] - 1)


@dataclass(frozen=True)
class Metric(Objective):
    families: ClassVar[tuple[Family, ...]] = families.METRIC
    formula: ClassVar[str] = ""
    # The score is multiplied by this power of the unit.
    degree: ClassVar[int] = 0


@dataclass(frozen=True)
class R2(Metric):
    name, formula, strict_families = "r2", "1 − SSE/SST", families.STRICT_METRIC

    @property
    def traits(self) -> Trait:
        return Trait.METRIC | Trait.DEFINED | Trait.SKILL | Trait.WEIGHT_SCALE_FREE

    def reference(self, case: Case, terms: Terms) -> Reference | None:
        """The tolerance admits Welford's method, and rejects Σy² − (Σy)²/n."""
        unit = _unit(case)
        y, pred = case.y / unit, case.y_pred / unit
        spread = case.norm(case.centred(y))
        if not spread or not (terms.strict or 1e-100 < unit < 1e100):
            return None  # the R² of a constant target is a convention, not a law
        unexplained = (case.norm(y - pred) / spread) ** 2
        amplification = case.norm(y) / spread
        relative = _HEADROOM * EPS * math.sqrt(len(y)) * amplification
        if relative > _MOST_RELATIVE or (
            terms.rtol and (amplification > _MOST_OFFSET_WITH_RTOL or not 1e-15 < unit < 1e15)
        ):
            return None
        tolerance = max(relative, terms.rtol or 0) * (1 + unexplained)
        return Reference(tolerance, 1 + unexplained, pred, y[:0], case.X, value=1 - unexplained)


@dataclass(frozen=True)
class _Error(Metric):
    families = families.METRIC + families.LARGE_INTEGERS

    @property
    def traits(self) -> Trait:
        return Trait.METRIC | Trait.DEFINED | Trait.ERROR | Trait.WEIGHT_SCALE_FREE

    def of(self, errors: Array, weight: Array) -> float:
        raise NotImplementedError

    def reference(self, case: Case, terms: Terms) -> Reference | None:
        """Each error may be off by the rounding of its own two values, and the sum by its own."""
        if not 1e-15 < _unit(case) < 1e15 and (terms.rtol or not 1e-100 < _unit(case) < 1e100):
            return None
        errors, weight = abs(case.y - case.y_pred), case.weight / case.weight.sum()
        value = self.of(errors, weight)
        rounding = (terms.rtol or 2 * EPS) * (abs(case.y) + abs(case.y_pred))
        tolerance = (
            self.of(errors + rounding, weight)
            - value
            + _HEADROOM * EPS * math.sqrt(len(errors)) * value
        )
        return Reference(
            tolerance,
            value or self.of(abs(case.y), weight),
            case.y_pred,
            case.y[:0],
            case.X,
            value=value,
        )


@dataclass(frozen=True)
class Mse(_Error):
    name, formula, degree = "mse", "the mean of e²", 2

    def of(self, errors: Array, weight: Array) -> float:
        return float(weight @ errors**2)


@dataclass(frozen=True)
class Rmse(_Error):
    name, formula, degree = "rmse", "the root of the mean of e²", 1

    def of(self, errors: Array, weight: Array) -> float:
        return math.sqrt(weight @ errors**2)


@dataclass(frozen=True)
class Mae(_Error):
    name, formula, degree = "mae", "the mean of |e|", 1

    def of(self, errors: Array, weight: Array) -> float:
        return float(weight @ errors)


@dataclass(frozen=True)
class AnyMetric(Metric):
    name, families = "any", families.ANY_METRIC

    @property
    def traits(self) -> Trait:
        return Trait.METRIC | Trait.UNDEFINED

    def prepared(self, case: Case) -> Case:
        """Positive values suit percentages, logarithms and deviances."""
        shift = max(1 - np.floor(min(case.y.min(), case.X.min())), 0)
        return replace(case, X=case.X + shift, y=case.y + shift)

    def reference(self, case: Case, terms: Terms) -> Reference | None:
        """Its unit is unknown, so the laws take their tolerance from its own value."""
        used = case.weight > 0
        is_fair = (
            min(case.y.min(), case.X.min()) > 0 and np.ptp(case.y[used]) and np.ptp(case.X[used])
        )
        return Reference(0.0, 0.0, case.y_pred, case.y[:0], case.X) if is_fair else None
