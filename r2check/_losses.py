"""What a model predicts and how it is scored: one small class for each loss."""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from r2check import _options
from r2check._inputs.arrays import EPS, Array, require_none

# A corrected prediction keeps this part of its distance from the edge of the domain.
_MARGIN = 0.02
# An error this far below the large ones is a solver's rounding, and its sign says nothing.
_TIE = 1e-6


@dataclass(frozen=True)
class Loss:
    """A loss whose best prediction is the mean, unless a subclass says otherwise."""

    # What the mean loss is called.
    score: ClassVar[str] = "mean deviance"
    domain: ClassVar[tuple[float, float]] = -math.inf, math.inf

    @property
    def name(self) -> str:
        """As baselines and reports store it."""
        raise NotImplementedError

    def values(self, y: Array, pred: Array) -> Array:
        """The loss of each row."""
        raise NotImplementedError

    def residuals(self, y: Array, pred: Array) -> tuple[Array, Array]:
        """The identification function, whose mean is 0 for a right model, as a range of values."""
        return (errors := y - pred), errors

    def variance(self, pred: Array) -> Array:
        """Of the residual under the model, up to a constant factor."""
        return np.ones(len(pred))

    def require_domain(self, y: Array, pred: Array, names: tuple[str, str]) -> None:
        """Refuse values at which the loss is undefined."""

    def corrected(self, y: Array, pred: Array, missed: Array, weight: Array) -> Array:
        """The predictions that would leave no residual, if `missed` is each row's expected one."""
        low, high = self.domain
        return np.asarray(np.clip(pred + missed, _towards(pred, low), _towards(pred, high)))

    def gain(self, y: Array, pred: Array, better: Array, weight: Array) -> float:
        """The loss saved if `better` is right: for a mean, its Bregman divergence from `pred`."""
        return float(weight @ self.values(better, pred))

    def of_error(self, y: float, error: float) -> float:
        """About what a very small error costs near y."""
        return error and error * (error / self.variance(np.array([abs(y)])).item())

    def _refuse(self, bad: Array, name: str, adjective: str, needs: str) -> None:
        require_none(bad, name, adjective, f"The loss {self.name} needs {needs}.")


def _towards(pred: Array, edge: float) -> Array | float:
    return edge if math.isinf(edge) else edge + _MARGIN * (pred - edge)


@dataclass(frozen=True)
class SquaredError(Loss):
    score = "RMSE"

    @property
    def name(self) -> str:
        return "squared_error"

    def values(self, y: Array, pred: Array) -> Array:
        return np.asarray(np.square(y - pred))


@dataclass(frozen=True)
class Tweedie(Loss):
    """The deviance of a mean whose variance goes as mean**power: pass it as `loss=`.

    A power of 1 is "poisson" and 2 is "gamma". Between them lie costs that are often exactly 0.
    The deviance is 2(y^(2−p)/((1−p)(2−p)) − y·ŷ^(1−p)/(1−p) + ŷ^(2−p)/(2−p)).

    >>> from r2check import d2
    >>> round(d2([0, 1, 4], [0.5, 1, 3], loss=Tweedie(1.5)), 4)
    0.5713
    """

    __module__ = "r2check"
    power: float
    domain = 0.0, math.inf

    def __post_init__(self) -> None:
        if 0 < _options.finite(self.power, "power") < 1:
            raise ValueError(
                f"power={self.power!r} has no distribution. Use 0 or less, or 1 or more."
            )

    @property
    def name(self) -> str:
        return {1.0: "poisson", 2.0: "gamma"}.get(self.power, f"Tweedie({float(self.power)!r})")

    @np.errstate(divide="ignore")
    def values(self, y: Array, pred: Array) -> Array:
        """In terms of y/ŷ, so that nothing cancels where the two are close."""
        p, ratio = self.power, y / pred
        logs = np.log(ratio.clip(1e-300 * (p == 1), np.inf))
        if p == 1:
            half = pred * (ratio * logs - (ratio - 1))
        elif p == 2:
            half = ratio - 1 - logs
        else:
            half = (np.expm1((2 - p) * logs) / (2 - p) - (ratio - 1)) * (pred ** (2 - p) / (1 - p))
        return np.asarray(2 * abs(half))

    def variance(self, pred: Array) -> Array:
        return np.asarray(pred**self.power)

    def require_domain(self, y: Array, pred: Array, names: tuple[str, str]) -> None:
        if self.power >= 2:
            self._refuse(
                y <= 0, names[0], "zero or negative", "a positive target; Tweedie(1.5) allows 0"
            )
        elif self.power >= 1:
            self._refuse(y < 0, names[0], "negative", "a target of 0 or more")
        self._refuse(pred <= 0, names[1], "zero or negative", "positive predictions")


@dataclass(frozen=True)
class LogLoss(Loss):
    """The binomial deviance, which for outcomes of 0 and 1 is twice the log loss."""

    domain = 0.0, 1.0

    @property
    def name(self) -> str:
        return "log_loss"

    def values(self, y: Array, pred: Array) -> Array:
        pred = pred.clip(EPS, 1 - EPS)  # as in scikit-learn
        if not (y * (1 - y)).any():  # one logarithm a row, where proportions take two
            return np.asarray(-2 * np.log(abs(1 - y - pred)))
        events = y * np.log1p(np.maximum((y - pred) / pred, EPS - 1))
        others = (1 - y) * np.log1p(np.maximum((pred - y) / (1 - pred), EPS - 1))
        return np.asarray(2 * abs(events + others))

    def variance(self, pred: Array) -> Array:
        return np.asarray(np.maximum(pred * (1 - pred), EPS))

    def require_domain(self, y: Array, pred: Array, names: tuple[str, str]) -> None:
        for values, name in zip((y, pred), names, strict=True):
            self._refuse((values < 0) | (values > 1), name, "out-of-range", "values from 0 to 1")


@dataclass(frozen=True)
class Quantile(Loss):
    """The pinball loss of a bound that should cover the share `q` of rows: pass it as `loss=`.

    It is q·(y − ŷ) for a row above the bound, and (1 − q)·(ŷ − y) for one below.

    >>> from r2check import d2
    >>> round(d2([1, 2, 3, 4], [2, 3, 4, 5], loss=Quantile(0.9)), 4)
    0.3333
    """

    __module__ = "r2check"
    q: float
    score = "pinball loss"

    def __post_init__(self) -> None:
        _options.probability(self.q, "q")

    @property
    def name(self) -> str:
        return f"Quantile({float(self.q)!r})"

    def values(self, y: Array, pred: Array) -> Array:
        errors = y - pred
        return np.asarray(self.q * errors - np.minimum(errors, 0))

    def residuals(self, y: Array, pred: Array) -> tuple[Array, Array]:
        """A row that ties with its bound may count as covered or as not."""
        large = np.partition(abs(y - pred), k := 9 * (len(y) - 1) // 10)[k]
        tie = _TIE * large + 4 * EPS * abs(y)
        return self.q - (y <= pred + tie), self.q - (y < pred - tie)

    def corrected(self, y: Array, pred: Array, missed: Array, weight: Array) -> Array:
        """Coverage gives the direction. The best step along it is a weighted quantile."""
        moved = missed != 0
        if not moved.any():
            return pred
        steps, pull = (y - pred)[moved] / missed[moved], (weight * missed)[moved]
        level = abs(pull) @ np.where(pull > 0, self.q, 1 - self.q) / abs(pull).sum()
        step = np.quantile(steps, level, weights=abs(pull), method="inverted_cdf")
        return np.asarray(pred + max(step, 0) * missed)

    def gain(self, y: Array, pred: Array, better: Array, weight: Array) -> float:
        return float(weight @ (self.values(y, pred) - self.values(y, better)))

    def of_error(self, y: float, error: float) -> float:
        return error


@dataclass(frozen=True)
class AbsoluteError(Quantile):
    q: float = 0.5
    score = "MAE"

    @property
    def name(self) -> str:
        return "absolute_error"

    def values(self, y: Array, pred: Array) -> Array:
        return np.asarray(abs(y - pred))


SQUARED_ERROR = SquaredError()
_NAMED = {
    loss.name: loss for loss in (SQUARED_ERROR, AbsoluteError(), Tweedie(1), Tweedie(2), LogLoss())
}
LossLike = (
    Literal["squared_error", "absolute_error", "poisson", "gamma", "log_loss"] | Tweedie | Quantile
)


def read_loss(loss: object) -> Loss:
    """A loss, from itself or from its name. Settings and baselines hold "Quantile(0.9)" as text."""
    if isinstance(loss, Loss):
        return SQUARED_ERROR if isinstance(loss, Tweedie) and not loss.power else loss
    kind, parameter = _options.loss_name(loss, "loss")
    return (
        _NAMED[kind]
        if parameter is None
        else read_loss({"Tweedie": Tweedie, "Quantile": Quantile}[kind](parameter))
    )
