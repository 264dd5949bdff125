"""The elastic-net penalty, in each of the conventions that libraries use."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from r2check import _options
from r2check._inputs.arrays import Array
from r2check._models.least_squares import fit
from r2check.laws._case import Case

PENALIZED = "penalized"


@dataclass(frozen=True)
class Penalty:
    """α(ρ‖β‖₁ + (1 − ρ)‖β‖²/2), added to the weighted mean of the loss or to its sum.

    `intercept` is True if it is free, False if there is none, or `PENALIZED`.
    """

    alpha: float = 0.0
    l1_ratio: float = 0.0
    is_on_mean: bool = True
    intercept: bool | str = True

    @staticmethod
    def stated(
        given: dict[str, Any], shown: Callable[[str], Any], l1_ratio: float | None, is_on_mean: bool
    ) -> "Penalty":
        """`l1_ratio` is None if the kind leaves it open."""
        alpha = given.get("alpha", shown("alpha"))
        if alpha is None and (inverse := shown("C")) is not None:
            alpha, is_on_mean = 1 / inverse, False
        if l1_ratio is None:
            l1_ratio = _options.number(
                given.get("l1_ratio", shown("l1_ratio") or 0), "l1_ratio", 0, 1
            )
        if "penalty_on" in given:
            is_on_mean = (
                _options.choice(given["penalty_on"], "penalty_on", ("mean", "sum")) == "mean"
            )
        intercept = given.get("intercept", shown("fit_intercept") in (None, True))
        if intercept != PENALIZED and not isinstance(intercept, bool):
            raise ValueError(
                f'intercept={intercept!r} goes with kind="constrained". Use True, False or'
                f' "{PENALIZED}".'
            )
        return Penalty(_options.finite(alpha or 0.0, "alpha", 0), l1_ratio, is_on_mean, intercept)

    def strength(self, case: Case) -> float:
        """Against the weighted sum of the loss."""
        return float(self.alpha * case.weight.sum() if self.is_on_mean else self.alpha)

    def design(self, case: Case) -> Array:
        """The columns that bear the penalty."""
        return (
            np.column_stack([np.ones(len(case.y)), case.X])
            if self.intercept == PENALIZED
            else case.X
        )

    def pull(self, case: Case, coef: Array) -> float:
        """β times the penalty's gradient, which the optimum balances with e′Xβ."""
        return self.strength(case) * float(
            self.l1_ratio * abs(coef).sum() + (1 - self.l1_ratio) * coef @ coef
        )

    def solve(self, case: Case, strength: float) -> tuple[Array, Array]:
        """The fitted values and the penalised coefficients that minimise Σw·e²/2 plus the
        penalty."""
        X, y, root = self.design(case), case.y, np.sqrt(case.weight)
        if self.intercept is True:
            X, y = case.centred(X), case.centred(y)
        ridge = (
            math.sqrt(strength * (1 - self.l1_ratio))
            * np.eye(X.shape[1])[: X.shape[1] * (self.l1_ratio < 1)]
        )
        padded = np.vstack([root[:, None] * X, ridge])
        target = np.append(root * y, np.zeros(len(ridge)))
        lasso = strength * self.l1_ratio
        coef = _lasso(padded, target, lasso) if lasso else fit(padded, target, intercept=False).coef
        return case.y - y + X @ coef, coef

    def conventions(self, may_mix: bool) -> Iterator[tuple["Penalty", str]]:
        if self.intercept is True:
            yield replace(self, intercept=False), "a fit without an intercept: pass intercept=False"
        if not self.alpha:
            return
        other = "sum" if self.is_on_mean else "mean"
        yield (
            replace(self, is_on_mean=not self.is_on_mean),
            f'a penalty on the {other} of the loss: pass penalty_on="{other}"',
        )
        if self.intercept is True:
            yield (
                replace(self, intercept=PENALIZED),
                f'a penalised intercept: pass intercept="{PENALIZED}"',
            )
        for factor, word in (2, "twice"), (0.5, "half"):
            yield (
                replace(self, alpha=self.alpha * factor),
                f"{word} the penalty: pass alpha={self.alpha * factor:g}",
            )
        if may_mix and self.l1_ratio != 0.5:
            yield (
                replace(self, l1_ratio=1 - self.l1_ratio),
                f"the two penalties exchanged: pass l1_ratio={1 - self.l1_ratio:g}",
            )


def _lasso(X: Array, y: Array, penalty: float) -> Array:
    """Exactly: the dual is a least-distance problem, which Lawson and Hanson reduce to NNLS."""
    from scipy.optimize import nnls

    size = float(np.linalg.norm(y)) or 1.0
    both = np.hstack([X, -X])
    system = np.vstack([both, (y @ both - penalty) / size])
    multipliers = nnls(system, np.eye(1, len(system), len(y))[0], maxiter=100 * both.shape[1])[0]
    up, down = np.split(multipliers * size / (1 - system[-1] @ multipliers), 2)
    coef: Array = up - down
    return coef
