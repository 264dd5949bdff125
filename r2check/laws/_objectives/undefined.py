"""A regressor of which nothing is known."""

from dataclasses import dataclass, replace

from r2check.laws._case import Case
from r2check.laws._objectives import families
from r2check.laws._objectives.base import Objective, Reference, Terms, Trait

# What any regressor must repeat, allowing for single precision inside it.
_RTOL = 1e-5


@dataclass(frozen=True)
class AnyRegressor(Objective):
    name, families = "any", families.ANY

    @property
    def traits(self) -> Trait:
        return Trait.REGRESSOR | Trait.UNDEFINED

    def prepared(self, case: Case) -> Case:
        """A positive target suits every loss. Sixty-fourths are exact in single precision."""
        y = case.y - case.y.min() + case.y.std().round() + 1
        return replace(case, X=(64 * case.X).round() / 64, y=(64 * y).round() / 64)

    def reference(self, case: Case, terms: Terms) -> Reference | None:
        size = case.norm(case.y)
        if case.y.min() <= 0:
            return None
        return Reference((terms.rtol or _RTOL) * size, size, case.y, case.y[:0], case.X)
