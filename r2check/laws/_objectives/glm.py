"""Generalised linear models, with a penalty, on counts and rates."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from r2check._inputs.arrays import Array
from r2check._losses import SQUARED_ERROR, LogLoss, Loss, Quantile, Tweedie, read_loss
from r2check.laws._case import Case
from r2check.laws._objectives.base import Objective, Reference, Terms, Trait
from r2check.laws._objectives.convex import Convex
from r2check.laws._objectives.penalty import Penalty

_MOST_STEPS, _SETTLED, _FURTHEST_LINEAR = 60, 1e-9, 8.0

Link = Callable[[Array], Array]


@dataclass(frozen=True)
class Glm(Convex):
    """Half the deviance, with a log link; a logit for "log_loss", and none for "squared_error"."""

    family: Loss = Tweedie(1)
    name = "glm"
    options = ("loss", "alpha", "l1_ratio", "intercept", "penalty_on")
    default_rtol = 0.004

    @classmethod
    def stated(cls, given: dict[str, Any], shown: Callable[[str], Any]) -> Objective:
        if (loss := given.get("loss", shown("loss"))) is None:
            raise ValueError(
                'kind="glm" needs the family, and the subject does not show it. Pass loss=.'
            )
        if isinstance(family := read_loss(loss), Quantile) or (
            isinstance(family, Tweedie) and family.power < 0
        ):
            raise ValueError(f'loss={family.name} does not go with kind="glm".')
        usual = (
            "identity"
            if family == SQUARED_ERROR
            else "logit"
            if isinstance(family, LogLoss)
            else "log"
        )
        if isinstance(link := shown("link"), str) and link not in ("auto", usual):
            raise ValueError(
                f'kind="glm" takes the {usual} link for this loss, not {link!r}. Use kind="any".'
            )
        return cls(Penalty.stated(given, shown, None, True), family)

    @property
    def loss(self) -> Loss:
        return self.family

    @property
    def traits(self) -> Trait:
        is_canonical = self.family in (SQUARED_ERROR, Tweedie(1), LogLoss()) and self.has_intercept
        return self._common | (Trait.BALANCED | Trait.DECOMPOSES if is_canonical else Trait(0))

    @property
    def y_factor(self) -> float:
        """The intercept takes up a factor, but the loss grows against the penalty unless it is
        gamma's."""
        is_scale_free = self.family == Tweedie(2) or not self.penalty.alpha
        return (
            2.0
            if isinstance(self.family, Tweedie) and self.has_intercept and is_scale_free
            else 1.0
        )

    @property
    def follows_shift_of_y(self) -> bool:
        return self.has_intercept and self.family == SQUARED_ERROR

    @property
    def _links(self) -> tuple[Link, Link]:
        """The link and its inverse."""
        if isinstance(self.family, Tweedie):
            return np.log, np.exp
        return (logit, expit) if isinstance(self.family, LogLoss) else (np.asarray, np.asarray)

    def inverse_link(self, linear: Array) -> Array:
        return np.asarray(self._links[1](linear))

    def _link(self, mean: Array) -> Array:
        return np.asarray(self._links[0](mean))

    def prepared(self, case: Case) -> Case:
        X = case.X / 2.0 ** np.round(np.log2(np.maximum(case.X.std(axis=0), 0.25)))
        z = (case.y - case.y.mean()) / (case.y.std() or 1)
        noise = np.random.default_rng(len(z)).normal(size=len(z))
        if isinstance(self.family, LogLoss):
            return replace(case, X=X, y=1.0 * (z + 1.5 * noise > 0))
        if not isinstance(self.family, Tweedie):
            return replace(case, X=X, y=np.round(2 * z + noise + 1, 1))
        y = np.floor(2 * np.exp(0.6 * z + 0.4 * noise)) + (self.family.power >= 2)
        # With real weights, the counts become rates over those exposures.
        return replace(case, X=X, y=y / case.weight.clip(0.5, 4) if (case.weight % 1).any() else y)

    def reference(self, case: Case, terms: Terms) -> Reference | None:
        """Newton's method: each step is a penalised least-squares fit."""
        y, used, (low, high) = case.y, case.y[case.weight > 0], self.family.domain
        is_binary = not isinstance(self.family, LogLoss) or np.isin(y, (0, 1)).all()
        if (
            y.min() < low
            or y.max() > high
            or not np.ptp(used)
            or not is_binary
            or (y.min() <= 0 and self.family.variance(np.array([2.0]))[0] >= 4)
        ):
            return None
        linear = self._link(np.full(len(y), np.average(y, weights=case.weight)))
        for _ in range(_MOST_STEPS):
            mean = self.inverse_link(linear)
            slope = mean if isinstance(self.family, Tweedie) else self.family.variance(mean)
            expected = slope**2 / self.family.variance(mean)
            # For powers from 1 to 2 the observed information is positive, and converges faster.
            power = min(getattr(self.family, "power", 1), 2)
            curvature = expected * (2 - power + (power - 1) * y / mean) if power > 1 else expected
            working = Case(
                case.X, linear + (y - mean) * expected / slope / curvature, case.weight * curvature
            )
            target, coef = self.penalty.solve(working, self.penalty.strength(case))
            step = abs(target - linear).max()
            linear = linear + (target - linear) / max(step, 1)
            if not abs(linear).max() < _FURTHEST_LINEAR:
                return None
            if step < _SETTLED:
                return (
                    self._reference(case, terms, self.inverse_link(linear), coef)
                    if self._is_sharp(case, curvature)
                    else None
                )
        return None

    def cross_term(self, case: Case, fitted: Array) -> float:
        """D(y, ȳ) − D(ŷ, ȳ) − D(y, ŷ), which for a canonical link is 2Σw(y − ŷ)(η − η̄) (Hastie,
        1987)."""
        centre = self._link(np.array([np.average(case.y, weights=case.weight)]))
        return float(2 * case.weight @ ((case.y - fitted) * (self._link(fitted) - centre)))

    def exact_cross_term(self, case: Case, truth: Reference) -> float:
        return 2 * self.penalty.pull(case, truth.coef)
