"""What a baseline keeps of a result, and how two of them compare."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from r2check._checks.pictures import picture
from r2check._inputs.arrays import Array, precision
from r2check._inputs.pairs import Pair, outputs
from r2check._inputs.sources import Source, add
from r2check._metrics.moments import Moments, moments
from r2check._metrics.rounding import (
    MOST_ROUNDING,
    merge_values,
    ordinary_spread,
    rounding_error,
    some_values,
)
from r2check._records import Picture
from r2check._verdict.thinning import Points, thinned_pair

# Stored figures have this many digits: enough for any tolerance, and few enough to stay still.
_DIGITS = 12
# The data's signature is the mean of sin(frequency × standard score) and its like. It ignores row
# order and last digits, as no hash can, and yet moves when one row in millions does.
_FREQUENCIES = np.array([1.0, 2.718281828, 23.14069263])
_SAME_DATA = 1e-9
_MANY_VALUES = 1000


@dataclass(frozen=True)
class Snapshot:
    entry: dict[str, Any]
    moments: Moments
    rows: Source[Pair]
    values: Array

    def picture(self) -> Picture:
        points = self.rows.reduce(partial(thinned_pair, self.moments.n), Points.merge)
        return picture(points, self.entry["r2"] or 0.0)

    def data_changes(self, stored: dict[str, Any]) -> list[str]:
        """How the evaluation data differs from that of a stored entry."""
        old, new, m = stored["data"], self.entry["data"], self.moments
        if old["n"] != new["n"]:
            return [f"rows: {old['n']:,} before, {new['n']:,} now"]
        size, spread = abs(new["mean"]) + new["sd"], new["sd"] or abs(new["mean"]) or 1.0
        # Storing y in a coarser type, or rounding its last digits, is no change. Each value then
        # moves by under a step, and those moves average out unless the values are few.
        step = max(stored["precision"], self.entry["precision"], 1e-14) * size
        is_discrete = len(self.values) < min(spread / step, _MANY_VALUES)
        noise = 2 * step / math.sqrt(len(self.values) if is_discrete else m.effective_rows)
        noise += 1e-14 * size
        slack = noise + step * (step / spread) / 12 + _SAME_DATA * new["sd"]
        slack += 10.0 ** (1 - _DIGITS) * size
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

    def change_from(self, stored: dict[str, Any]) -> float:
        """The relative change in RMSE. Errors within rounding count as equal."""
        spread = ordinary_spread(self.values, self.moments)
        own = rounding_error(self.moments, spread, self.entry["precision"])
        floor = max(own, min(stored["rounding"], MOST_ROUNDING * spread))
        old, new = max(stored["rmse"], floor), max(self.entry["rmse"], floor)
        return float(new / old - 1) if old else math.inf if new else 0.0


def snapshots(y_true: Any, y_pred: Any, sample_weight: Any) -> list[Snapshot]:
    """One for each column of the target."""
    found = []
    for rows in outputs({"y_true": y_true, "y_pred": y_pred, "sample_weight": sample_weight}):
        m = moments(rows)
        *signature, coarseness = rows.reduce(partial(_signature, m), _merge).tolist()
        values = rows.reduce(some_values, merge_values)
        data = {
            "n": m.n,
            "mean": _short(m.y.mean * m.unit),
            "sd": _short(math.sqrt(m.y.ss / m.weight) * m.unit),
            "signature": [round(value / m.n, _DIGITS) + 0.0 for value in signature],
        }
        entry = {
            "rmse": _short(m.rmse),
            "r2": _short(m.r2) if m.y.ss and math.isfinite(m.r2) else None,
            "rounding": float(f"{rounding_error(m, ordinary_spread(values, m), m.rounding):.2g}"),
            "precision": float(f"{coarseness:.2g}"),
            "data": data,
        }
        found.append(Snapshot(entry, m, rows, values))
    return found


def _short(value: float) -> float:
    return float(f"{value:.{_DIGITS}g}")


def _merge(a: Array, b: Array) -> Array:
    return np.append(add(a[:-1], b[:-1]), max(a[-1], b[-1]))


def _signature(m: Moments, pair: Pair) -> Array:
    """Sums of the signature, and then the precision in which y_true and the weights came."""
    total = np.zeros(len(_FREQUENCIES))
    for y, _, w in pair.blocks():
        z = (y / m.unit - m.y.pivot - m.y.shift) / (math.sqrt(m.y.ss / m.weight) or 1.0)
        share = 1.0 if w is None else w / m.weight_unit * (m.n / m.weight)
        total += np.sin(_FREQUENCIES[:, None] * z + share).sum(axis=1)
    columns = [pair.y] if pair.weight is None else [pair.y, pair.weight]
    return np.append(total, precision(*map(_as_first_stored, columns)))


@np.errstate(over="ignore")
def _as_first_stored(values: Array) -> Array:
    """Fractions that float32 holds exactly were once stored in it."""
    narrow = values.astype(np.float32)
    was_narrow = values.itemsize == 8 and (narrow == values).all()
    return (
        narrow
        if was_narrow and ((values % 1).any() or abs(values).max(initial=0) > 2**24)
        else values
    )
