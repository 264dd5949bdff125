"""Generalised linear models, quantile regression and Huber regression.

Their solvers iterate, so they are asked only about cases whose optimum is sharp: there, a fit that
nearly meets the optimality conditions is near the reference.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from r2check import _options
from r2check._inputs.arrays import Array
from r2check._losses import SQUARED_ERROR, LogLoss, Loss, Quantile, Tweedie, read_loss
from r2check.laws._case import Case
from r2check.laws._objectives import families
from r2check.laws._objectives.base import Objective, Reference, Terms, Trait
from r2check.laws._objectives.penalty import PENALIZED, Penalty

# The least and the most curvature of the mean objective in any direction.
_FLATTEST, _STEEPEST = 0.03, 300.0
_MOST_STEPS, _SETTLED, _FURTHEST_LINEAR = 60, 1e-9, 8.0
# A quantile fit is unique if a nudge of this size to its objective does not move it.
_NUDGE = 2e-3
# Huber's scale must be this share of the errors' size, or the fit is nearly one of least
# absolute error. A threshold that the subject does not show is sought between these multiples.
_LEAST_SCALE, _THRESHOLDS = 0.15, (0.1, 3.0)


@dataclass(frozen=True)
class _Convex(Objective):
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


@dataclass(frozen=True)
class Glm(_Convex):
    """Half the deviance, with a log link; a logit for "log_loss", and none for "squared_error"."""

    family: Loss = Tweedie(1)
    name, options, default_rtol = (
        "glm",
        ("loss", "alpha", "l1_ratio", "intercept", "penalty_on"),
        0.004,
    )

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

    def inverse_link(self, linear: Array) -> Array:
        return np.asarray(
            np.exp(linear)
            if isinstance(self.family, Tweedie)
            else expit(linear)
            if isinstance(self.family, LogLoss)
            else linear
        )

    def _link(self, mean: Array) -> Array:
        return np.asarray(
            np.log(mean)
            if isinstance(self.family, Tweedie)
            else logit(mean)
            if isinstance(self.family, LogLoss)
            else mean
        )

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


@dataclass(frozen=True)
class QuantileFit(_Convex):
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
        box, both = (
            np.column_stack([(self.q - 1) * weight, self.q * weight]),
            np.vstack([design.T, -design.T]),
        )
        nudge, fits = _NUDGE * weight.mean() * sizes * np.sqrt(2 + np.arange(len(sizes))) / 2, []
        for shift in nudge, -nudge:
            found = linprog(-case.y, both, np.append(room + shift, room - shift), bounds=box)
            if not found.success:
                return None
            fits.append(np.subtract(*np.split(-found.ineqlin.marginals, 2)))
        if abs(design @ (fits[0] - fits[1])).max() > 1e-9 * abs(case.y).max():
            return None
        return self._reference(case, terms, design @ fits[0], fits[0][-case.X.shape[1] :])


@dataclass(frozen=True)
class Huber(_Convex):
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
        for _ in range(10 * _MOST_STEPS):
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
