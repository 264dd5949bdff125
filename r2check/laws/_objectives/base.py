"""What a kind of subject is: its right answer, its designs, and the traits that choose its laws."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Flag, auto
from typing import Any, ClassVar

import numpy as np

from r2check._inputs.arrays import Array
from r2check._losses import SQUARED_ERROR, Loss
from r2check.laws._case import Case
from r2check.laws._objectives.families import Family


class Trait(Flag):
    REGRESSOR = auto()
    METRIC = auto()
    # It minimises a stated objective, or computes a stated formula.
    DEFINED = auto()
    # Nothing is known of it.
    UNDEFINED = auto()
    # Its predictions are linear in X.
    LINEAR = auto()
    # It is least squares without a penalty or a restriction on the slopes.
    FREE = auto()
    RESTRICTED = auto()
    # Another column can only lower its training error.
    NESTED = auto()
    # With a free intercept, its residuals sum to zero.
    BALANCED = auto()
    # Its sums of squares, or its deviances, add up in a known way.
    DECOMPOSES = auto()
    # A known share of the rows lies below its fit.
    COVERS = auto()
    # Only the ratios of its weights matter.
    WEIGHT_SCALE_FREE = auto()
    # As a metric: it scores 0 for the mean and 1 for a perfect fit, in any unit; or it is an error.
    SKILL = auto()
    ERROR = auto()


@dataclass(frozen=True)
class Reference:
    """`size` is what an error is called large against. `basis` has unit columns, times √w.

    A metric's right answer is `value`.
    """

    tolerance: float
    size: float
    fitted: Array
    coef: Array
    basis: Array
    deficient: bool = False
    value: float = math.nan
    condition: float = 1.0


@dataclass(frozen=True)
class Terms:
    """What the subject claims to be, and on which cases it is judged."""

    objective: "Objective"
    strict: bool = False
    rtol: float | None = None
    weights: bool = True
    rank_deficient: bool = True
    columns: int | tuple[int, int] | None = None
    supports: frozenset[str] = frozenset()
    assume: Callable[[Case], bool] | None = field(default=None, repr=False)

    def reference(self, case: Case) -> Reference | None:
        """None if the case is outside the domain in which a correct subject surely passes."""
        if not case.weight.any() or not np.isfinite(case.X).all() or not np.isfinite(case.y).all():
            return None
        return (
            self.objective.reference(case, self) if not self.assume or self.assume(case) else None
        )

    def allows_columns(self, case: Case) -> bool:
        low, high = (
            (self.columns,) * 2 if isinstance(self.columns, int) else self.columns or (0, math.inf)
        )
        return bool(low <= case.X.shape[1] <= high)


@dataclass(frozen=True)
class Objective:
    name: ClassVar[str]
    # The options that state it.
    options: ClassVar[tuple[str, ...]] = ()
    default_rtol: ClassVar[float | None] = None
    families: ClassVar[tuple[Family, ...]]
    strict_families: ClassVar[tuple[Family, ...]] = ()

    @classmethod
    def stated(cls, given: dict[str, Any], shown: Callable[[str], Any]) -> "Objective":
        """From the options that were given, and what the subject shows of itself."""
        return cls()

    @property
    def traits(self) -> Trait:
        raise NotImplementedError

    def reference(self, case: Case, terms: Terms) -> Reference | None:
        raise NotImplementedError

    def prepared(self, case: Case) -> Case:
        """A drawn design, moved into this kind's domain."""
        return case

    @property
    def has_intercept(self) -> bool:
        """A free one."""
        return True

    @property
    def loss(self) -> Loss:
        return SQUARED_ERROR

    @property
    def y_factor(self) -> float:
        """The fit follows y when it is multiplied by this."""
        return 1.0

    @property
    def follows_shift_of_y(self) -> bool:
        return self.has_intercept

    @property
    def x_factors(self) -> tuple[float, ...]:
        """The fit stays when columns are reordered and multiplied by these; none if it may not."""
        return (-1.0,)

    def inverse_link(self, linear: Array) -> Array:
        return linear

    def optimum(self, case: Case, truth: Reference, fitted: Array, scale: float | None) -> Array:
        """The fitted values that the subject should have, given the scale that it shows."""
        return truth.fitted

    def cross_term(self, case: Case, fitted: Array) -> float:
        """SST − SSR − SSE."""
        residuals = case.y - fitted
        return float(2 * case.weight @ (residuals * (case.centred(case.y) - residuals)))

    def exact_cross_term(self, case: Case, truth: Reference) -> float:
        raise NotImplementedError

    def conventions(self) -> Iterator[tuple["Objective", str]]:
        """Other objectives that a solver of this kind often has, each with how to declare it."""
        yield from ()
