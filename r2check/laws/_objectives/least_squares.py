"""Least squares: free, constrained or penalised. How close a correct solver must come is derived.

Fitted values are compared in the weighted 2-norm, since coefficients need not be unique. A stable
solver is within a few times eps·(√n + p)·κ·‖y‖ of them, where κ is the condition number of the
design as given. All of this depends on the arrays alone, so the reducer may edit them freely.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from r2check._inputs.arrays import EPS, Array
from r2check._models.least_squares import fit
from r2check.laws._case import Case
from r2check.laws._objectives import families
from r2check.laws._objectives.base import Objective, Reference, Terms, Trait
from r2check.laws._objectives.penalty import Penalty

# Correct solvers use up to about 4 of this.
_HEADROOM = 32
# A solver that drops aliased columns may keep a subset far worse conditioned than the whole.
_IF_DEFICIENT = 1e5
# Singular values of the balanced design between these leave the rank a matter of opinion.
_SURELY_ZERO, _SURELY_NOT = 1e-14, 1e-8
# numpy cuts singular values off near 1e-12, and scikit-learn those of the centred design at 1e-6.
_MOST_CONDITION, _MOST_CENTRED_CONDITION = 1e10, 1e5
# Beyond that, strict mode asks only that the error is not material.
_MATERIAL, _MOST_BALANCED_CONDITION = 1e-6, 1e11
# `rtol` holds as it is up to this condition number, and grows in proportion beyond.
_EASY_CONDITION = 50
# A tolerance above this share of y's spread could assert nothing.
_MOST_BLUR = 0.01
_ANY_LEAST_SQUARES = (
    Trait.REGRESSOR | Trait.DEFINED | Trait.LINEAR | Trait.BALANCED | Trait.DECOMPOSES
)


def _unit_columns(matrix: Array) -> Array:
    sizes = np.sqrt(np.einsum("ij,ij->j", matrix, matrix))
    unit: Array = matrix / np.where(sizes > 0, sizes, 1)
    return unit


def _is_minute(case: Case) -> bool:
    """Iterative solvers rightly add constants near the machine epsilon."""
    return bool(0 < abs(case.y).max() < 1e3 * EPS)


def _condition(matrix: Array, rank: int) -> float:
    if not rank:
        return 1.0
    spectrum = np.linalg.svd(matrix, compute_uv=False)
    return float(spectrum[0] / spectrum[rank - 1]) if spectrum[rank - 1] else math.inf


@dataclass(frozen=True)
class LeastSquares(Objective):
    families, strict_families = families.REGRESSION, families.STRICT

    def solution(self, case: Case) -> tuple[Array, Array]:
        """The fitted values and the coefficients."""
        model = fit(
            case.X, case.y, sample_weight=case.sample_weight, **self.fit_options(case.X.shape[1])
        )
        return model.fitted, model.coef

    def fit_options(self, columns: int) -> dict[str, Any]:
        return {"intercept": self.has_intercept}

    def ridge(self, case: Case) -> float:
        """What is added to the diagonal of X′WX, where a solver may work on that matrix."""
        return 0.0

    def size_of_terms(self, case: Case, fitted: Array, coef: Array) -> float:
        """What rounding is relative to."""
        return case.norm(case.y)

    def exact_cross_term(self, case: Case, truth: Reference) -> float:
        residual_sum = case.weight @ (case.y - truth.fitted)
        return (
            0.0
            if self.has_intercept
            else float(-2 * np.average(case.y, weights=case.weight) * residual_sum)
        )

    def reference(self, case: Case, terms: Terms) -> Reference | None:
        (n, p), k = case.X.shape, int(self.has_intercept)
        root = np.sqrt(case.weight)[:, None]
        raw = np.hstack([root[:, :k], root * case.X])
        centred = np.hstack([root, root * case.centred(case.X)]) if k else raw
        if ridge := self.ridge(case):
            penalty = math.sqrt(ridge) * np.eye(p + k)[k:]
            raw, centred = np.vstack([raw, penalty]), np.vstack([centred, penalty])
        basis = _unit_columns(centred)
        spectrum = np.linalg.svd(basis, compute_uv=False)
        rank = int((spectrum > _SURELY_NOT).sum())
        deficient = rank < p + k
        if (
            not rank
            or (spectrum[rank:] > _SURELY_ZERO).any()
            or (deficient and not terms.rank_deficient)
        ):
            return None
        if k and rank == 1 and case.X.any() and np.count_nonzero(root) > 1:
            return None  # with every column constant, centring leaves nothing but rounding to fit
        condition = _condition(raw, rank)
        relative = (terms.rtol or 0) * max(condition / _EASY_CONDITION, 1)
        if terms.rtol:
            ordinary = relative <= max(terms.rtol, _MOST_BLUR) and not _is_minute(case)
        else:
            ordinary = (
                condition <= _MOST_CONDITION
                and _condition(centred[:, k:], rank - k) <= _MOST_CENTRED_CONDITION
            )
        if not ordinary and not terms.strict:
            return None
        fitted, coef = self.solution(case)
        spread, magnitude = case.norm(case.centred(case.y)), self.size_of_terms(case, fitted, coef)
        # Cholesky on X′X + αI is an accepted way to solve ridge, and squares the condition number.
        amplification = condition ** (2 if ridge else 1) * (_IF_DEFICIENT if deficient else 1)
        tolerance = (relative or _HEADROOM * EPS * (math.sqrt(n) + p) * amplification) * magnitude
        if not ordinary or (not terms.rtol and spread and tolerance > _MOST_BLUR * spread):
            balanced = _condition(_unit_columns(raw), rank)
            if not terms.strict or deficient or balanced > _MOST_BALANCED_CONDITION:
                return None
            tolerance = max(_MATERIAL, terms.rtol or 0, _HEADROOM * EPS * balanced) * magnitude
            if tolerance > max(_MOST_BLUR, 10 * (terms.rtol or 0)) * spread:
                return None
        return Reference(
            tolerance, spread or magnitude, fitted, coef, basis[:n], deficient, condition=condition
        )


@dataclass(frozen=True)
class Ols(LeastSquares):
    name = "ols"

    @property
    def traits(self) -> Trait:
        return _ANY_LEAST_SQUARES | Trait.FREE | Trait.NESTED | Trait.WEIGHT_SCALE_FREE

    @property
    def y_factor(self) -> float:
        return -2.0

    @property
    def x_factors(self) -> tuple[float, ...]:
        return 2.0, -0.5


@dataclass(frozen=True)
class Origin(Ols):
    name = "origin"

    @property
    def has_intercept(self) -> bool:
        return False


@dataclass(frozen=True)
class NonNegative(LeastSquares):
    intercept: bool = True
    name, options = "nonnegative", ("intercept",)

    @classmethod
    def stated(cls, given: dict[str, Any], shown: Callable[[str], Any]) -> Objective:
        return cls(
            Penalty.stated(
                given, {"fit_intercept": shown("fit_intercept")}.get, 0.0, False
            ).intercept
            is True
        )

    @property
    def traits(self) -> Trait:
        return _ANY_LEAST_SQUARES | Trait.RESTRICTED | Trait.NESTED | Trait.WEIGHT_SCALE_FREE

    @property
    def has_intercept(self) -> bool:
        return self.intercept

    @property
    def y_factor(self) -> float:
        return 2.0

    @property
    def x_factors(self) -> tuple[float, ...]:
        return 2.0, 0.5

    def fit_options(self, columns: int) -> dict[str, Any]:
        return {"intercept": self.intercept, "bounds": dict.fromkeys(range(columns), (0, None))}


@dataclass(frozen=True)
class Constrained(LeastSquares):
    """`constraint` is in `fit`'s terms."""

    constraint: dict[str, Any] = field(default_factory=dict)
    name, options = "constrained", ("intercept", "fixed", "bounds", "constraints")

    @classmethod
    def stated(cls, given: dict[str, Any], shown: Callable[[str], Any]) -> Objective:
        if not (constraint := {key: given[key] for key in cls.options if key in given}):
            raise ValueError(
                'kind="constrained" needs intercept=, fixed=, bounds= or constraints=.'
            )
        return cls(constraint)

    @property
    def traits(self) -> Trait:
        return _ANY_LEAST_SQUARES | Trait.RESTRICTED | Trait.WEIGHT_SCALE_FREE

    @property
    def has_intercept(self) -> bool:
        return self.constraint.get("intercept", True) is True

    @property
    def x_factors(self) -> tuple[float, ...]:
        return ()

    def fit_options(self, columns: int) -> dict[str, Any]:
        return {"intercept": True} | self.constraint

    def size_of_terms(self, case: Case, fitted: Array, coef: Array) -> float:
        return case.norm(case.y) + case.norm(abs(case.X) @ abs(coef)) + case.norm(fitted)

    def exact_cross_term(self, case: Case, truth: Reference) -> float:
        """The multipliers times the constraints, whatever they are."""
        return self.cross_term(case, truth.fitted)


@dataclass(frozen=True)
class ElasticNet(LeastSquares):
    """Σw·e²/(2Σw) + α(ρ‖β‖₁ + (1 − ρ)‖β‖²/2), as in scikit-learn."""

    penalty: Penalty = Penalty(1.0, 0.5)
    name = "elastic_net"
    options: ClassVar[tuple[str, ...]] = ("alpha", "l1_ratio", "intercept", "penalty_on")
    # scikit-learn stops at a duality gap that leaves up to this much of y in the fit.
    default_rtol: ClassVar[float | None] = 0.015

    @classmethod
    def stated(cls, given: dict[str, Any], shown: Callable[[str], Any]) -> Objective:
        usual, is_open = cls().penalty, "l1_ratio" in cls.options
        for name in ("alpha", "l1_ratio")[: 1 + is_open]:
            if given.get(name, shown(name)) is None:
                raise ValueError(
                    f'kind="{cls.name}" needs the penalty, and the subject has no .{name}. Pass'
                    f" {name}=."
                )
        penalty = Penalty.stated(
            given, shown, None if is_open else usual.l1_ratio, usual.is_on_mean
        )
        if not penalty.alpha:
            raise ValueError(f'alpha=0 is no {cls.name}. Use kind="ols".')
        return cls(penalty)

    @property
    def traits(self) -> Trait:
        return _ANY_LEAST_SQUARES | (
            Trait.WEIGHT_SCALE_FREE if self.penalty.is_on_mean else Trait(0)
        )

    @property
    def has_intercept(self) -> bool:
        return self.penalty.intercept is True

    @property
    def y_factor(self) -> float:
        return -1.0 if self.penalty.l1_ratio else -2.0

    def prepared(self, case: Case) -> Case:
        """In units where the penalty neither vanishes nor zeroes every slope."""
        if not self.penalty.l1_ratio:
            return case
        return replace(
            case,
            y=case.y * 2.0 ** round(math.log2(2 * self.penalty.alpha / (case.X.std() ** 2 or 1))),
        )

    def solution(self, case: Case) -> tuple[Array, Array]:
        return self.penalty.solve(case, self.penalty.strength(case))

    def exact_cross_term(self, case: Case, truth: Reference) -> float:
        return super().exact_cross_term(case, truth) + 2 * self.penalty.pull(case, truth.coef)

    def conventions(self) -> Iterator[tuple[Objective, str]]:
        for penalty, text in self.penalty.conventions("l1_ratio" in self.options):
            yield replace(self, penalty=penalty), text


@dataclass(frozen=True)
class Lasso(ElasticNet):
    penalty: Penalty = Penalty(1.0, 1.0)
    name, options = "lasso", ("alpha", "intercept", "penalty_on")


@dataclass(frozen=True)
class Ridge(ElasticNet):
    """Σw·e² + α‖β‖²."""

    penalty: Penalty = Penalty(1.0, 0.0, is_on_mean=False)
    name, options, default_rtol = "ridge", ("alpha", "intercept", "penalty_on"), None

    def ridge(self, case: Case) -> float:
        return self.penalty.strength(case)
