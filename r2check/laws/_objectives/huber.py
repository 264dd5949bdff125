"""Huber regression."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from r2check import _options
from r2check._inputs.arrays import Array
from r2check.laws._case import Case
from r2check.laws._objectives.base import Objective, Reference, Terms, Trait
from r2check.laws._objectives.convex import Convex
from r2check.laws._objectives.penalty import PENALIZED, Penalty

# Huber's scale must be this share of the errors' size, or the fit is nearly one of least
# absolute error. A threshold that the subject does not show is sought between these multiples.
_LEAST_SCALE, _THRESHOLDS = 0.15, (0.1, 3.0)
_MOST_STEPS = 600


@dataclass(frozen=True)
class Huber(Convex):
    """Σw(σ + σ·H(e/σ)) + α‖β‖², where H is square up to ε and linear beyond, as in scikit-learn.

    Libraries choose σ in different ways, so a fit is held to the σ that it shows, or to any fair
    one.
    """

    epsilon: float = 1.35
    name, options, default_rtol = "huber", ("alpha", "intercept"), 0.004

    @classmethod
    def stated(cls, given: dict[str, Any], shown: Callable[[str], Any]) -> Objective:
        return cls(
            Penalty.stated(given, shown, 0.0, False),
            _options.finite(shown("epsilon") or 1.35, "epsilon", 1),
        )

    @property
    def traits(self) -> Trait:
        return Trait.REGRESSOR | Trait.DEFINED | Trait.LINEAR

    @property
    def y_factor(self) -> float:
        return -1.0

    def prepared(self, case: Case) -> Case:
        X = case.X / 2.0 ** np.round(np.log2(np.maximum(case.X.std(axis=0), 0.25)))
        y = case.y / 2.0 ** round(math.log2(max(case.y.std() / 4, 1)))
        return replace(
            case,
            X=X,
            y=y
            + np.random.default_rng(len(y)).normal(size=len(y)).round(1)
            + 12 * (np.arange(len(y)) % 9 == 2),
        )

    def _solve(self, case: Case, threshold: float | None) -> tuple[Array, Array, float] | None:
        """Reweighted least squares, at this ε·σ or else at the best σ: the fit, the slopes and
        ε·σ."""
        fitted, coef = self.penalty.solve(case, 0.0)
        edge = threshold or self.epsilon * case.norm(case.y - fitted) / math.sqrt(case.weight.sum())
        for _ in range(_MOST_STEPS):
            errors = abs(case.y - fitted)
            if not threshold:
                edge = (
                    self.epsilon
                    * case.norm(np.minimum(errors, edge))
                    / math.sqrt(case.weight.sum())
                )
            if not edge > 1e-3 * case.y.std():
                return None
            trusted = replace(case, sample_weight=case.weight * edge / np.maximum(errors, edge))
            before, (fitted, coef) = (
                fitted,
                _ridge(self.penalty, trusted, self.penalty.strength(case) * edge / self.epsilon),
            )
            if abs(fitted - before).max() < 1e-6 * edge:
                return fitted, coef, edge
        return None

    def reference(self, case: Case, terms: Terms) -> Reference | None:
        found = (
            self._solve(case, None)
            if 0.5 < case.y.std() < 50 and self._is_sharp(case, np.ones(1))
            else None
        )
        if not found:
            return None
        fitted, coef, edge = found
        errors = abs(case.y - fitted)
        has_spare = np.count_nonzero(case.weight * (errors < edge)) > case.X.shape[1] + 2
        is_fair = edge > _LEAST_SCALE * np.average(errors, weights=case.weight) and self._is_sharp(
            case, errors < edge
        )
        return (
            replace(self._reference(case, terms, fitted, coef), value=edge)
            if has_spare and is_fair
            else None
        )

    def optimum(self, case: Case, truth: Reference, fitted: Array, scale: float | None) -> Array:
        if case.norm(fitted - truth.fitted) < truth.tolerance:
            return truth.fitted
        if scale is None:
            # The threshold at which the gradient of the unpenalised loss comes nearest to 0.
            tried = truth.value * np.geomspace(*_THRESHOLDS, 2000)
            pulls = (
                (case.y - fitted).clip(-tried[:, None], tried[:, None])
                * case.weight
                @ self._design(case)
            )
            scale = tried[(np.linalg.norm(pulls, axis=1) / tried).argmin()] / self.epsilon
        low, high = (truth.value * bound for bound in _THRESHOLDS)
        return (self._solve(case, min(max(self.epsilon * scale, low), high)) or (truth.fitted,))[0]


def _ridge(penalty: Penalty, case: Case, strength: float) -> tuple[Array, Array]:
    """By the normal equations, which are quick and, on these easy cases, exact enough."""
    design = np.column_stack([np.ones(len(case.y)), case.X]) if penalty.intercept else case.X
    diagonal = np.full(design.shape[1], strength)
    diagonal[0] *= penalty.intercept in (False, PENALIZED)
    coef = np.linalg.solve(
        design.T * case.weight @ design + np.diag(diagonal), design.T @ (case.weight * case.y)
    )
    return design @ coef, coef[-case.X.shape[1] :]
