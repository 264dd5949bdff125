"""Quantile regression."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from r2check._losses import Loss, Quantile, read_loss
from r2check.laws._case import Case
from r2check.laws._objectives.base import Objective, Reference, Terms, Trait
from r2check.laws._objectives.convex import Convex
from r2check.laws._objectives.penalty import Penalty

# A quantile fit is unique if a nudge of this size to its objective does not move it.
_NUDGE = 2e-3


@dataclass(frozen=True)
class QuantileFit(Convex):
    """The pinball loss, plus α‖β‖₁."""

    q: float = 0.5
    name, options, default_rtol = "quantile", ("loss", "alpha", "intercept", "penalty_on"), 1e-4

    @classmethod
    def stated(cls, given: dict[str, Any], shown: Callable[[str], Any]) -> Objective:
        loss = read_loss(given.get("loss", shown("loss")) or "absolute_error")
        if not isinstance(loss, Quantile):
            raise ValueError(
                f'kind="quantile" takes loss=Quantile(q) or "absolute_error", not {loss.name}.'
            )
        return cls(Penalty.stated(given, shown, 1.0, True), loss.q)

    @property
    def loss(self) -> Loss:
        return Quantile(self.q)

    @property
    def traits(self) -> Trait:
        return self._common | Trait.LINEAR | (Trait.COVERS if self.has_intercept else Trait(0))

    @property
    def y_factor(self) -> float:
        return 2.0

    def conventions(self) -> Iterator[tuple[Objective, str]]:
        yield from super().conventions()
        if self.q != 0.5:
            yield (
                replace(self, q=1 - self.q),
                f"the opposite quantile: pass loss=Quantile({1 - self.q:g})",
            )

    def prepared(self, case: Case) -> Case:
        """In units where the penalty neither vanishes nor zeroes every slope."""
        size = 8 * self.penalty.strength(case) / case.weight.sum() / min(self.q, 1 - self.q) / 2
        return replace(case, X=case.X * 2.0 ** round(math.log2(max(size / (case.X.std() or 1), 1))))

    def reference(self, case: Case, terms: Terms) -> Reference | None:
        """By the dual linear program: the most y′d with |X′d| ≤ α and (q − 1)w ≤ d ≤ qw."""
        from scipy.optimize import linprog

        design, weight = self._design(case), case.weight
        sizes = np.sqrt(weight @ design**2 / weight.sum())
        if (
            not sizes.all()
            or not np.ptp(case.y)
            or not self._is_sharp(replace(case, X=case.X / sizes[-case.X.shape[1] :]), np.ones(1))
        ):
            return None
        room = np.full(len(sizes), self.penalty.strength(case))
        room[0] *= not self.has_intercept
        box = np.column_stack([(self.q - 1) * weight, self.q * weight])
        both = np.vstack([design.T, -design.T])
        nudge, fits = _NUDGE * weight.mean() * sizes * np.sqrt(2 + np.arange(len(sizes))) / 2, []
        for shift in nudge, -nudge:
            found = linprog(-case.y, both, np.append(room + shift, room - shift), bounds=box)
            if not found.success:
                return None
            fits.append(np.subtract(*np.split(-found.ineqlin.marginals, 2)))
        if abs(design @ (fits[0] - fits[1])).max() > 1e-9 * abs(case.y).max():
            return None
        return self._reference(case, terms, design @ fits[0], fits[0][-case.X.shape[1] :])
