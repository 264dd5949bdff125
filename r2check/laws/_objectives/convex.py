"""What the kinds with an iterative solver share.

Their solvers iterate, so they are asked only about cases whose optimum is sharp: there, a fit that
nearly meets the optimality conditions is near the reference.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from r2check._inputs.arrays import Array
from r2check.laws._case import Case
from r2check.laws._objectives import families
from r2check.laws._objectives.base import Objective, Reference, Terms, Trait
from r2check.laws._objectives.penalty import Penalty

# The least and the most curvature of the mean objective in any direction.
_FLATTEST, _STEEPEST = 0.03, 300.0


@dataclass(frozen=True)
class Convex(Objective):
    penalty: Penalty = Penalty()
    families = families.CONVEX

    @property
    def has_intercept(self) -> bool:
        return self.penalty.intercept is True

    @property
    def _common(self) -> Trait:
        scale_free = (
            Trait.WEIGHT_SCALE_FREE
            if self.penalty.is_on_mean or not self.penalty.alpha
            else Trait(0)
        )
        return Trait.REGRESSOR | Trait.DEFINED | scale_free

    @property
    def x_factors(self) -> tuple[float, ...]:
        return (-1.0,) if self.penalty.alpha else (2.0, -0.5)

    def conventions(self) -> Iterator[tuple[Objective, str]]:
        for penalty, text in self.penalty.conventions("l1_ratio" in self.options):
            yield replace(self, penalty=penalty), text

    def _design(self, case: Case) -> Array:
        return np.column_stack([np.ones(len(case.y)), case.X]) if self.penalty.intercept else case.X

    def _is_sharp(self, case: Case, curvature: Array) -> bool:
        """Without the penalty, which could otherwise hide columns that are aliased."""
        design = self._design(case)
        spectrum = np.linalg.eigvalsh(
            design.T * (curvature * case.weight / case.weight.sum()) @ design
        )
        return bool(spectrum[0] > _FLATTEST and spectrum[-1] < _STEEPEST)

    def _reference(self, case: Case, terms: Terms, fitted: Array, coef: Array) -> Reference:
        size = case.norm(case.y)
        return Reference(
            (terms.rtol or 0) * size, case.norm(case.centred(case.y)) or size, fitted, coef, case.X
        )
