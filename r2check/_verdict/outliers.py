"""Rows that dominate the error. If y is far off, that may be a typo; if ŷ is, it is a fault."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from r2check._inputs.arrays import Array
from r2check._inputs.tables import Table
from r2check._losses import Loss
from r2check._verdict import policy

_MOST_ROWS_COMBINED = 3


@dataclass(frozen=True)
class Outliers:
    """`rows` are worst first, and hold `share` of the squared error."""

    rows: Array
    share: float
    stand_apart: bool


@dataclass(frozen=True)
class WildPredictions:
    """Cutting them off at the range of y would save `share` of the loss, and `squared_share` of the
    squared error. Some losses hardly mind a prediction that is far too high."""

    rows: Array
    share: float
    squared_share: float
    p: float


def dominating_rows(table: Table, loss: Loss) -> Outliers | None:
    y, pred, n = table.pair.y, table.pair.pred, len(table)
    shares = table.weights() * (y - pred) ** 2 / loss.variance(pred)
    shares /= shares.sum()
    most = max(int(policy.MOST_OUTLIERS * n), 1)
    if shares.max() * n <= policy.OUTLYING**2 * (1 - most * shares.max()):
        return None
    rows = np.argpartition(-shares, most)[: most + 1]
    rows = rows[np.argsort(-shares[rows], kind="stable")]
    top, together = shares[rows[:-1]], shares[rows[:-1]].cumsum()
    outlying = top * (n - np.arange(1, most + 1)) > policy.OUTLYING**2 * (1 - together)
    outlying &= together >= policy.DOMINATING
    apart = outlying & (top > policy.GAP**2 * shares[rows[1:]])
    count = int((apart if apart.any() else outlying).nonzero()[0].max(initial=-1)) + 1
    if not count:
        return None
    # In a target that is nearly always 0, the large values are the signal and not typos.
    are_few = count <= 1 + policy.MOST_EVENTS_SET_ASIDE * informative_rows(table)
    return Outliers(
        rows[:count], min(float(together[count - 1]), 1.0), bool(apart.any() and are_few)
    )


def informative_rows(table: Table) -> int:
    """Those that differ from y's commonest value. If they are few, that value is the median."""
    y = table.pair.y
    return int(np.count_nonzero(y != np.partition(y, len(y) // 2)[len(y) // 2]))


def without_outliers(
    table: Table, outliers: Outliers, loss: Loss, scale: Array
) -> tuple[Table, Array]:
    """The other rows, forgiven the bias and slope that the outliers would have given a fit; and
    which rows those are. A row is set aside only if y, and not ŷ, is the far one."""
    y, pred, weight = table.pair.y, table.pair.pred, table.weights()
    middle, is_out = np.median(y), np.zeros(len(y), bool)
    is_out[outliers.rows] = (abs(y - middle) > abs(pred - middle) / 2)[outliers.rows]
    kept = np.flatnonzero(~is_out)
    line = np.array([np.ones(len(y)), (pred - pred.mean()) / (pred.std() or 1)])
    pull = (
        np.linalg.lstsq(line * weight @ line.T, line * weight @ ((y - pred) * is_out))[0]
        @ line[:, kept]
    )
    # The quiet rows show best whether the predictions were pulled.
    trusted = pull * (weight / scale**2)[kept]
    caused = -trusted @ (y - pred)[kept] / (trusted @ pull + 1e-300)
    least, most = policy.CAUSED_BY_OUTLIERS
    rest = table.take(kept)
    if caused < least:
        return rest, kept
    forgiven = loss.corrected(y[kept], pred[kept], -min(caused, most) * pull, weight[kept])
    return (
        replace(
            rest, pair=replace(rest.pair, pred=forgiven), fixed_part=rest.columns()[0].values[:]
        ),
        kept,
    )


def wild_predictions(table: Table, loss: Loss) -> WildPredictions | None:
    """Predictions beyond every observation, of which y shows unusually little."""
    y, pred, weight = table.pair.y, table.pair.pred, table.weights()
    tame = pred.clip(y.min(), y.max())
    is_beyond = tame != pred
    if not is_beyond.any() or np.count_nonzero(~is_beyond) < policy.LEAST_ROWS_FOR_TAIL:
        return None
    errors = abs(y - pred)
    is_wild = (abs(pred - tame) > policy.BEYOND * errors) & (
        errors > policy.OUTLYING * np.sqrt(np.mean(errors[~is_beyond] ** 2))
    )
    losses = weight * loss.values(y, pred)
    if not losses[is_wild].any():
        return None
    rows = np.flatnonzero(is_wild)
    rows = rows[np.argsort(-losses[rows], kind="stable")]
    saved = losses[rows].sum() - weight[rows] @ loss.values(y[rows], tame[rows])
    squared = weight[rows] @ (errors[rows] ** 2 - (y - tame)[rows] ** 2) / (weight @ errors**2)
    sides = [
        _surprise(sign * y, sign * pred, rows[(sign * (pred - tame))[rows] > 0], ~is_beyond)
        for sign in (1, -1)
    ]
    return WildPredictions(
        rows, float(saved / losses.sum()), float(squared), min(2 * min(sides), 1.0)
    )


def _surprise(y: Array, pred: Array, wild: Array, is_ordinary: Array) -> float:
    """Fisher's combination of two things that would be rare for a right model: predictions so far
    above the others, and so small a part of that rise borne out by y."""
    rise, borne_out = pred - y.min(), y - y.min()
    others = np.flatnonzero(is_ordinary & (rise > 0) & (pred >= np.median(pred[is_ordinary])))
    if not wild.size or len(others) < 4:
        return 1.0
    chances = [_exceedance(np.log(rise[wild].min()), np.log(rise[others]))]
    chances += [
        _exceedance(-borne_out[k] / rise[k], -borne_out[others] / rise[others])
        for k in wild[:_MOST_ROWS_COMBINED]
    ]
    return float(chdtrc(2 * len(chances), -2 * np.log(np.maximum(chances, 1e-300)).sum()))


def _exceedance(value: float, others: Array) -> float:
    """The chance that a further value is this high: by rank, or by an exponential tail of unknown
    scale."""
    top = np.sort(others)[::-1][: policy.TAIL_VALUES + 1]
    if value <= top[0]:
        return float((1 + np.count_nonzero(others >= value)) / (len(others) + 1))
    scale = (top - top[-1]).sum() + 1e-300
    return float(
        min(len(top) * (scale / (scale + value - top[-1])) ** (len(top) - 1), 1) / (len(others) + 1)
    )
