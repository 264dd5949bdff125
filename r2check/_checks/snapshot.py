"""What a baseline keeps of a result, and how two of them compare."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from r2check._binning.thinning import thinned
from r2check._inputs.arrays import Array, precision
from r2check._inputs.pairs import Pair, outputs
from r2check._inputs.sources import Source, add
from r2check._inputs.tables import read_table
from r2check._losses import SQUARED_ERROR, Loss
from r2check._metrics.deviance import deviance, mean_loss
from r2check._metrics.moments import Moments, moments
from r2check._metrics.rounding import (
    MOST_ROUNDING,
    merge_values,
    ordinary_spread,
    rounding_error,
    some_values,
)
from r2check._records import Picture
from r2check._verdict.explain.charts import picture

# A result has few digits, for reviewers. The data has enough to tell one row in millions.
RESULT_DIGITS, _DATA_DIGITS = 7, 12
# The data's signature is the mean of sin(frequency × standard score) and its like. It ignores row
# order and last digits, as no hash can.
_FREQUENCIES = np.array([1.0, 2.718281828, 23.14069263])
_SAME_DATA, _MANY_VALUES = 1e-9, 1000
# One-sided at 2.5%. A new result's own standard error counts up to this many times what the stored
# one leads to expect, so that a blow-up cannot widen its own allowance.
_BEYOND_CHANCE, _MOST_EXTRA_NOISE = 1.96, 3.0
# Where no standard error was stored, the new one counts up to that of errors with this kurtosis.
_MOST_KURTOSIS = 30

Entry = dict[str, Any]


def score_of(entry: Entry) -> float:
    return float(entry["mean_loss" if "mean_loss" in entry else "rmse"])


@dataclass(frozen=True)
class Snapshot:
    entry: Entry
    moments: Moments
    rows: Source[Pair]
    values: Array
    loss: Loss

    def picture(self) -> Picture:
        def some(pair: Pair) -> Array:
            rows = thinned(pair.y, pair.pred, pair.pred, len(pair.y) / self.moments.n)
            return np.array([pair.y[rows], pair.pred[rows]], float)

        y, pred = self.rows.reduce(some, lambda a, b: np.hstack([a, b]))
        shares = {"r2": self.entry.get("d2", self.entry["r2"]) or 0.0, "missed_share": 0.0}
        return picture(read_table({"y_true": y, "y_pred": pred}), self.loss, 1.0) | shares

    def data_changes(self, stored: Entry) -> list[str]:
        """How the evaluation data differs from that of a stored entry."""
        old, new, m = stored["data"], self.entry["data"], self.moments
        if old["n"] != new["n"]:
            return [f"rows: {old['n']:,} before, {new['n']:,} now"]
        size, spread = abs(new["mean"]) + new["sd"], new["sd"] or abs(new["mean"]) or 1.0
        # Storing y in a coarser type, or rounding its last digits, is no change. Each value then
        # moves by under a step, and those moves average out unless the values are few.
        step = max(old["precision"], new["precision"], 1e-14) * size
        is_discrete = len(self.values) < min(spread / (step or 1), _MANY_VALUES)
        noise = 2 * step / math.sqrt(len(self.values) if is_discrete else m.effective_rows)
        noise += 1e-14 * size
        slack = noise + step * (step / spread) / 12 + _SAME_DATA * new["sd"]
        slack += 10.0 ** (1 - _DATA_DIGITS) * size
        changes = [
            f"{label} of y_true: {old[key]:.10g} before, {new[key]:.10g} now"
            for key, label in (("mean", "mean"), ("sd", "standard deviation"))
            if abs(old[key] - new[key]) > slack
        ]
        drift = (
            _SAME_DATA + _FREQUENCIES * noise / spread + (_FREQUENCIES * step / spread) ** 2 / 12
        )
        if not changes and (abs(np.subtract(old["signature"], new["signature"])) > drift).any():
            changes.append(f"the values of y_true or sample_weight differ, among {m.n:,} rows")
        return changes

    def change_from(self, stored: Entry) -> float:
        """The relative change in the score. Errors within rounding count as equal."""
        m, spread = self.moments, ordinary_spread(self.values, self.moments)
        # The new predictions' own type is not trusted.
        own = rounding_error(m, spread, self.entry["data"]["precision"])
        floor = max(own, min(stored["rounding"], MOST_ROUNDING * spread))
        if self.loss != SQUARED_ERROR:
            floor = self.loss.of_error(m.y.mean * m.unit, floor)
        old, new = (max(score_of(entry), floor) for entry in (stored, self.entry))
        return (
            float(new / old - 1)
            if old > floor or (old and new < 2 * old)
            else math.inf
            if new
            else 0.0
        )

    def sampling_noise(self, stored: Entry) -> float:
        """The relative change that two independent samples of rows could show by chance."""
        own, fewer = self.entry["error"], math.sqrt(stored["data"]["n"] / self.moments.n)
        most = math.sqrt(_MOST_KURTOSIS / self.moments.n) / 2
        old = min(own, most) / fewer if stored["error"] is None else stored["error"]
        return math.expm1(
            _BEYOND_CHANCE * math.hypot(old, min(own, _MOST_EXTRA_NOISE * old * fewer))
        )


def snapshots(
    y_true: Any, y_pred: Any, sample_weight: Any, loss: Loss = SQUARED_ERROR
) -> list[Snapshot]:
    """One for each column of the target."""
    sources = outputs({"y_true": y_true, "y_pred": y_pred, "sample_weight": sample_weight})
    return [_snapshot(rows, loss) for rows in sources]


def _snapshot(rows: Source[Pair], loss: Loss) -> Snapshot:
    m = moments(rows)
    entry: Entry = {
        "loss": loss.name,
        "rmse": _short(m.rmse),
        "r2": _short(m.r2) if m.y.ss else None,
    }
    mean = m.sse / m.weight if loss == SQUARED_ERROR else mean_loss(rows, m, loss)
    if loss != SQUARED_ERROR:
        entry |= {
            "mean_loss": _short(mean),
            "d2": _short(deviance(rows, m, loss).d2) if m.y.ss else None,
        }

    def summarise(pair: Pair) -> tuple[Array, float, Array]:
        columns = [pair.y] if pair.weight is None else [pair.y, pair.weight]
        return (
            _sums(m, loss, mean, pair),
            precision(*map(_as_first_stored, columns)),
            some_values(pair),
        )

    sums, coarseness, values = rows.reduce(
        summarise, lambda a, b: (add(a[0], b[0]), max(a[1], b[1]), merge_values(a[2], b[2]))
    )
    *signature, variance = (sums / m.n).tolist()
    entry["error"] = _short(
        math.sqrt(variance / max(m.n - 1, 1)) / (2 if loss == SQUARED_ERROR else 1), 2
    )
    entry["rounding"] = _short(rounding_error(m, ordinary_spread(values, m), m.rounding), 2)
    entry["data"] = {
        "n": m.n,
        "mean": _short(m.y.mean * m.unit, _DATA_DIGITS),
        "sd": _short(math.sqrt(m.y.ss / m.weight) * m.unit, _DATA_DIGITS),
        "precision": _short(coarseness, 2),
        "signature": [round(value, _DATA_DIGITS) + 0.0 for value in signature],
    }
    return Snapshot(entry, m, rows, values, loss)


def _short(value: float, digits: int = RESULT_DIGITS) -> float | None:
    return float(f"{value:.{digits}g}") if math.isfinite(value) else None


def _sums(m: Moments, loss: Loss, mean: float, pair: Pair) -> Array:
    """Of the signature, and then of each row's squared influence on the log of the mean loss."""
    total, unit = np.zeros(len(_FREQUENCIES) + 1), m.unit if loss == SQUARED_ERROR else 1.0
    for y, pred, w in pair.blocks():
        z = (y / m.unit - m.y.pivot - m.y.shift) / (math.sqrt(m.y.ss / m.weight) or 1.0)
        share = 1.0 if w is None else w / m.weight_unit * (m.n / m.weight)
        influence = share * (loss.values(y / unit, pred / unit) - mean) / (mean or 1.0)
        total += *np.sin(_FREQUENCIES[:, None] * z + share).sum(axis=1), influence @ influence
    return total


@np.errstate(over="ignore")
def _as_first_stored(values: Array) -> Array:
    """Fractions that float32 holds exactly were once stored in it."""
    narrow = values.astype(np.float32)
    if values.dtype != float or (narrow != values).any():
        return values
    return narrow if (values % 1).any() or abs(values).max(initial=0) > 2**24 else values
