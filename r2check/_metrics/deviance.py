"""The mean loss of predictions and of the best constant, under any loss, and `d2`."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from r2check import _options
from r2check._inputs.arrays import Array, ArrayLike
from r2check._inputs.pairs import Pair, outputs
from r2check._inputs.sources import Source, add
from r2check._losses import SQUARED_ERROR, Loss, LossLike, Quantile, read_loss
from r2check._metrics.moments import TARGET, Moments, moments
from r2check._metrics.scores import Multioutput, NanPolicy, combine, r2

# A quantile is bracketed on about this many rows of each partition, to this many standard errors.
_ROWS_TO_BRACKET, _BRACKET = 16_384, 5


@dataclass(frozen=True)
class Deviance:
    """Weighted means of the loss: the predictions', and the best constant's."""

    mean: float
    null: float

    @property
    def d2(self) -> float:
        return 1 - self.mean / self.null


def d2(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    loss: LossLike = "squared_error",
    sample_weight: ArrayLike | None = None,
    reference: ArrayLike | float | None = None,
    multioutput: Multioutput = "uniform_average",
    nan_policy: NanPolicy = "raise",
) -> float | Array:
    """R² under any loss: 1 − loss / loss of the best constant, or of `reference`.

    `loss` is "squared_error", which gives `r2`; "absolute_error", "poisson", "gamma" or
    "log_loss"; or `Tweedie(power)` or `Quantile(q)`. The best constant is the mean of y_true, or
    its median or quantile. `reference` is a number or a benchmark's predictions. For rates, pass
    the exposure as `sample_weight`. The other arguments are as in `r2`. A constant target, or a
    value outside the loss's domain, raises ValueError.

    >>> round(d2([0, 1, 2, 5], [0.5, 1, 2, 4], loss="poisson"), 4)
    0.8416
    """
    chosen = read_loss(loss)
    if chosen == SQUARED_ERROR:
        return r2(
            y_true,
            y_pred,
            sample_weight=sample_weight,
            reference=reference,
            multioutput=multioutput,
            nan_policy=nan_policy,
        )
    arguments = {"y_true": y_true, "y_pred": y_pred, "sample_weight": sample_weight}
    sources = outputs(arguments, nan_policy)
    each = [moments(rows, TARGET) for rows in sources]
    if reference is None:
        found = [deviance(rows, m, chosen) for rows, m in zip(sources, each, strict=True)]
        return combine([one.d2 for one in found], each, multioutput)
    given: Any = reference
    if np.ndim(given):
        arguments = {"y_true": y_true, "reference": given, "sample_weight": sample_weight}
        rivals = outputs(arguments, nan_policy)
    else:
        level = _options.finite(np.asarray(reference).item(), "reference")
        rivals = [rows.map(partial(_with_constant, level)) for rows in sources]
    scores = []
    for rows, rival, m in zip(sources, rivals, each, strict=True):
        if not (null := mean_loss(rival, m, chosen)):
            raise ValueError("The reference equals y_true on every row, so D² is undefined.")
        scores.append(1 - mean_loss(rows, m, chosen) / null)
    return combine(scores, each, multioutput)


def _with_constant(level: float, pair: Pair) -> Pair:
    return Pair(pair.y, np.full(len(pair.y), level), pair.weight, (pair.names[0], "reference"))


def mean_loss(rows: Source[Pair], m: Moments, loss: Loss) -> float:
    return float(rows.reduce(partial(_totals, loss, m.weight_unit, None), add)[0] / m.weight)


def deviance(rows: Source[Pair], m: Moments, loss: Loss) -> Deviance:
    m.sst  # noqa: B018  (refuses a constant target)
    best = weighted_quantile(rows, loss.q) if isinstance(loss, Quantile) else m.y.mean * m.unit
    return Deviance(
        *(rows.reduce(partial(_totals, loss, m.weight_unit, best), add) / m.weight).tolist()
    )


@np.errstate(all="ignore")
def _totals(loss: Loss, weight_unit: float, constant: float | None, pair: Pair) -> Array:
    totals = np.zeros(2)
    for y, pred, w in pair.blocks():
        try:
            loss.require_domain(y, pred, pair.names)
        except ValueError:  # a block would miscount the bad rows
            loss.require_domain(*pair.where_weighted(), pair.names)
        for k, guess in enumerate([pred] if constant is None else [pred, np.array([constant])]):
            values = loss.values(y, guess)
            totals[k] += values.sum() if w is None else values.dot(w) / weight_unit
    if not np.isfinite(totals).all():
        pair.require_finite()
    return totals


def weighted_quantile(rows: Source[Pair], q: float) -> float:
    """The exact one. A few rows bracket it, and only the rows inside the bracket are sorted."""
    y, weight, skipped = rows.reduce(_some_rows, lambda a, b: np.hstack([a, b]))
    if skipped.max() == 1:
        return _quantile(y, weight, q)
    weight = weight * skipped / (weight @ skipped)
    reach = _BRACKET * np.sqrt(q * (1 - q) * (weight @ weight))
    bracket = _quantile(y, weight, max(q - reach, 0)), _quantile(y, weight, min(q + reach, 1))
    while True:
        sums, (y, weight) = rows.reduce(partial(_bracketed, *bracket), _merge_bracketed)
        below, total = sums
        if below < q * total <= below + weight.sum() or np.isinf(bracket[0]):
            return _quantile(y, weight, min((q * total - below) / weight.sum(), 1))
        bracket = -np.inf, np.inf


def _quantile(y: Array, weight: Array, q: float) -> float:
    order = y.argsort()
    running = weight[order].cumsum()
    return float(y[order[min(running.searchsorted(q * running[-1]), len(y) - 1)]])


def _some_rows(pair: Pair) -> Array:
    step = max(len(pair.y) // _ROWS_TO_BRACKET, 1)
    y = pair.y[::step]
    weight = np.ones(len(y)) if pair.weight is None else pair.weight[::step]
    return np.array([y, weight + 1e-300, np.full(len(y), step)], float)


def _bracketed(low: float, high: float, pair: Pair) -> tuple[Array, Array]:
    sums, kept = np.zeros(2), [np.empty((2, 0))]
    for y, _, w in pair.blocks():
        below = y < low
        inside = np.flatnonzero(~below & (y <= high))
        sums += np.array([below.sum(), len(y)] if w is None else [w.dot(below), w.sum()])
        kept.append(np.array([y[inside], np.ones(len(inside)) if w is None else w[inside]]))
    return sums, np.hstack(kept)


def _merge_bracketed(a: tuple[Array, Array], b: tuple[Array, Array]) -> tuple[Array, Array]:
    return a[0] + b[0], np.hstack([a[1], b[1]])
