"""Model the noise's variance, so that the search works on residuals of about equal size.

Dividing by a function of the features leaves a right model right, so a poor model of the scale
costs power and never validity.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from r2check._binning.data import BinnedData
from r2check._inputs.arrays import Array
from r2check._losses import LogLoss, Loss, Quantile
from r2check._verdict import policy

_MOST_FEATURES, _MOST_FITTED = 16, 32
# Of a standard score.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Fitted:
    """A row for each direction that the model fitted on these very rows."""

    directions: Array
    features: frozenset[int]
    has_constant: bool

    def take(self, rows: Array) -> "Fitted":
        """Other rows may be binned into other features."""
        return Fitted(self.directions[:, rows], frozenset(), self.has_constant)


@dataclass(frozen=True)
class Events:
    """Under the model, each residual rises by `jump` with this `chance`.

    `doubt` is the chance that the rows are counts of which only 0s and 1s have shown up.
    """

    chance: Array
    jump: Array
    doubt: float


@dataclass(frozen=True)
class Residuals:
    """Standardised residuals. A missed function g, in units of `scale`, adds design·g to them.

    `values` are multiplied by `mass`, the part of the weights that no test may leave out. `least`
    is the lowest variance that each can have. A row that ties with its quantile may lie anywhere
    in `tie_range`. If outliers were left out, they are `trimmed`.
    """

    values: Array
    design: Array
    scale: Array
    mass: Array
    least: Array
    tie_range: tuple[Array, Array] | None
    events: Events | None
    fitted: Fitted
    trimmed: bool

    @cached_property
    def kurtosis(self) -> float:
        squares = self.values**2
        return float(len(squares) * (squares @ squares) / (squares.sum() ** 2 + 1e-300))

    def without(self, explained: Array) -> "Residuals":
        ties = self.tie_range and (self.tie_range[0] - explained, self.tie_range[1] - explained)
        return replace(self, values=self.values - explained, tie_range=ties)


def expected_residuals(loss: Loss, y: Array, pred: Array, weight: Array) -> Array:
    """One residual a row. Ties take the value that brings the mean closest to 0."""
    low, high = loss.residuals(y, pred)
    if low is high or not (room := weight @ (high - low)):
        return low
    return np.asarray(low + (high - low) * min(max(-(weight @ low) / room, 0), 1))


def fitted_directions(data: BinnedData, loss: Loss) -> Fitted:
    """The constant and the features to which the residuals are exactly orthogonal."""
    pair, weight = data.table.pair, data.table.weights()
    errors = weight * (pair.y - pair.pred)
    tolerance = policy.ORTHOGONAL * np.sqrt(errors @ errors * data.n)
    found = [j for j, z in data.z.items() if abs(z @ errors) < tolerance]
    found = data.leading(found, _MOST_FITTED)
    found = found if 2 * len(found) <= data.n else []
    constant = np.ones((int(abs(errors.sum()) < tolerance), data.n))
    return Fitted(
        np.vstack([constant, data.stacked(found)]) * loss.variance(pair.pred),
        frozenset(found),
        bool(len(constant)),
    )


def standardised(data: BinnedData, loss: Loss, fitted: Fitted, trimmed: bool = False) -> Residuals:
    table = data.table
    y, pred, weight = table.pair.y, table.pair.pred, table.weights()
    raw = expected_residuals(loss, y, pred, weight)
    is_binary = not isinstance(loss, Quantile) and not (y * (1 - y)).any()
    variance = LogLoss().variance(pred) if is_binary else loss.variance(pred)
    scale = np.sqrt(variance + policy.LEAST_VARIANCE * variance.mean())
    design, mass = _split_weights(data, raw / scale)
    has_events = is_binary or isinstance(loss, Quantile)
    if not has_events:
        # In a sample, a test's noise is that of the terms as they are weighted up.
        sampled = 1.0 if table.inclusion is None else table.inclusion
        per_error, kept = design / scale / sampled, mass * sampled
        biases = np.array([design, per_error * pred * (y.min() >= 0)])
        scale = scale * _relative_scale(data, raw * per_error, design, kept / kept.mean(), biases)
    factor = design * mass / scale
    unit = np.sqrt(np.mean(np.square(raw * factor)))
    if not np.isfinite(unit):  # or nothing would be significant, and the fit would pass
        raise ValueError("y_pred spans so many orders of magnitude that its errors overflow.")
    factor, scale = factor / (unit or 1.0), scale * (unit or 1.0)
    low, high = loss.residuals(y, pred)
    return Residuals(
        raw * factor,
        design,
        scale,
        mass,
        _least_variance(loss, y, pred, mass) * factor**2,
        None if low is high or np.array_equal(low, high) else (low * factor, high * factor),
        _events(loss, y, pred, factor) if has_events and not (trimmed or np.ptp(mass)) else None,
        replace(fitted, directions=fitted.directions * (design / scale)),
        trimmed,
    )


def _events(loss: Loss, y: Array, pred: Array, jump: Array) -> Events | None:
    if isinstance(loss, Quantile):
        return Events(np.full(len(y), 1 - loss.q), jump, 0.0)
    least = policy.LEAST_CHANCE * y.var()
    doubt = 0.0 if isinstance(loss, LogLoss) else policy.COUNT_IS_ONE ** y.sum()
    return Events(pred.clip(least, 1 - least), jump, doubt) if pred.max() <= 1 else None


def _split_weights(data: BinnedData, residuals: Array) -> tuple[Array, Array]:
    """The root of each row's precision, and the weights that every test must keep.

    Weights that follow the outcome, as after thinning one class, define the mean. Others only
    say where errors matter, and the most efficient power of them is used.
    """
    table, ones = data.table, np.ones(data.n)
    mass = ones if table.inclusion is None else 1 / table.inclusion
    if table.pair.weight is None or not np.ptp(table.pair.weight):
        return ones, mass / mass.mean()
    logs = np.log(table.pair.weight / table.pair.weight.max() + 1e-300, dtype=float)
    logs -= logs.mean()
    terms = logs * mass * (residuals - np.average(residuals, weights=mass))
    if abs(terms.sum()) > policy.WEIGHTS_FOLLOW_OUTCOME * np.sqrt(terms @ terms):
        return ones, table.weights()

    def misfit(power: float) -> float:
        spread = np.log(mass @ (np.exp(power * logs) * residuals**2) + 1e-300)
        return float(data.n / 2 * spread + policy.IMPORTANCE_EVIDENCE * (1 - power))

    precision = np.exp(min((1.0, 0.5, 0.0), key=misfit) * logs)
    return np.sqrt(precision / precision.mean()), mass / mass.mean()


def _relative_scale(
    data: BinnedData, residuals: Array, design: Array, mass: Array, biases: Array
) -> Array:
    """If the residuals plainly follow the prediction, it is of what they leave about that curve.

    Else a gross fault would pass for loud noise.
    """
    inputs = data.leading([j for j in data.scored if j != data.prediction], _MOST_FEATURES)
    curves = _curves(data) if 0 in data.numbers else np.zeros((0, data.n))
    rows = [np.ones(data.n), *curves, *(data.normal_scores[j].clip(-3, 3) for j in inputs)]
    basis = np.array(rows, np.float32)
    prior = np.array(
        [10, *policy.PREDICTION_EFFECTS[: len(curves)], *[policy.FEATURE_EFFECT] * len(inputs)]
    )
    weighted = basis * mass.astype(np.float32) if np.ptp(mass) else basis
    gram = (weighted @ basis.T).astype(float)

    def fitted_to(errors: Array) -> Array:
        """A ridge regression of log |r| on the basis, leaving each row out."""
        sizes = abs(errors)
        target = np.log(sizes + policy.QUIET * (mass @ sizes) / len(mass) + 1e-300)
        target -= mass @ target / len(mass)
        variance, moment = target.var() + 1e-12, weighted @ target.astype(np.float32)
        precision = gram + np.diag(variance / prior**2 + 1e-5 * gram.diagonal())
        fit = _left_out(basis, weighted, precision, target)
        # The fit counts by the posterior chance that the scale varies at all.
        complexity = np.linalg.slogdet(precision[1:, 1:] * prior[1:] ** 2 / variance)[1]
        explained = moment @ np.linalg.solve(precision, moment) / variance
        chance = expit((explained - complexity) / 2 - policy.SCALE_DOUBT)
        return np.asarray(np.exp(policy.SCALE_POWER * chance * fit))

    lines = basis[: 1 + len(curves)] * design
    first = fitted_to(_about_a_gross_curve(residuals, lines, mass, biases))
    # A curve may grow with the noise, or be in the units of y.
    lines, values = np.vstack([lines, lines / first]), residuals / first
    precision = lines * mass @ lines.T + np.eye(len(lines))
    curve = np.linalg.solve(precision, lines @ (mass * values)) @ lines
    if curve @ curve < policy.PLAIN_CURVE * np.mean(values**2):
        return first
    return fitted_to(first * (values - _left_out(lines, lines * mass, precision, values)))


def _about_a_gross_curve(residuals: Array, lines: Array, mass: Array, biases: Array) -> Array:
    """Or as they are, if there is none. It would make its own rows look so loud that it no longer
    stood out. It must fit better than the `biases` that an unseen long tail can cause."""
    weighted = lines * mass
    rest = residuals - _left_out(
        lines, weighted, weighted @ lines.T + np.eye(len(lines)), residuals
    )
    if rest @ rest >= (1 - policy.GROSS_SHARE) * (residuals @ residuals):
        return residuals
    slopes = biases @ residuals / (np.vecdot(biases, biases) + 1e-300)
    sizes = abs(np.vstack([rest, residuals - slopes[:, None] * biases]))
    curved, *biased = np.log(sizes + policy.QUIET * sizes[0].mean() + 1e-300).sum(axis=1)
    return np.asarray(rest if min(biased) - curved > policy.GROSS_CURVE else residuals)


def _left_out(basis: Array, weighted: Array, precision: Array, target: Array) -> Array:
    """A ridge regression's fit to each row from the others: (ŷ − hy)/(1 − h) at leverage h."""
    solved = np.linalg.inv(precision).astype(basis.dtype) @ weighted
    leverage = np.einsum("ij,ij->j", solved, basis)
    fit = (solved @ target.astype(basis.dtype)) @ basis
    return np.asarray((fit - leverage * target) / np.maximum(1 - leverage, 0.1))


def _curves(data: BinnedData) -> Array:
    """Of the first feature: its rank, its distance from the middle, and a power of its value."""
    rank, number = data.normal_scores[0], data.numbers[0]
    z = number.z_of
    last = len(number.values) - 1
    middle = z[number.rank_of[:last].searchsorted(0.5)]
    reach = min(middle - z[0], z[last] - middle)
    power = np.log1p(abs(z - middle) / (reach if reach > _ROUNDING else 1.0)).take(number.codes)
    return np.array([rank, rank.clip(-2, 2) ** 2 / 1.4, power - power.mean()])


def _least_variance(loss: Loss, y: Array, pred: Array, mass: Array) -> Array:
    """That of an outcome with mean ŷ which takes only the values seen.

    It is ŷ(1 − ŷ) for 0/1 data, where a stretch without events would otherwise look noiseless.
    """
    if isinstance(loss, Quantile):
        return np.full(len(y), loss.q * (1 - loss.q))
    values = np.sort(y)
    values = values[np.append(True, values[1:] > values[:-1])]
    if not 1 < len(values) <= 0.9 * len(y):
        return np.zeros(len(y))
    above = values.searchsorted(pred).clip(1, len(values) - 1)
    least = np.maximum((pred - values[above - 1]) * (values[above] - pred), 0)
    if not values[0] and 2 * np.count_nonzero(y) < len(y):  # rare amounts, such as claims
        least = np.maximum(least, pred * (policy.LEAST_AMOUNT * np.median(y[y > 0]) - pred))
    if len(values) == 2:  # if one outcome was thinned and weighted up, its absence proves less
        ratio = mass[y == values[1]].mean() / mass[y == values[0]].mean()
        least *= np.maximum(np.where(y == values[1], 1 / ratio, ratio), 1)
    return np.asarray(least)
