"""Observations paired with predictions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from operator import methodcaller
from typing import Any

import numpy as np

from r2check._inputs.arrays import (
    Array,
    column_labels,
    numbers,
    require_exact_in_float,
    require_finite,
    require_length,
    require_same_index,
    vector,
    weights,
)
from r2check._inputs.sources import InMemory, Source, flattened, source
from r2check._inputs.threads import SLICE_ROWS, Sliced

# Small enough for a block's temporaries to stay in cache, large enough to hide Python's overhead.
BLOCK_ROWS = 65_536

Block = tuple[Array, Array, Array | None]


@dataclass(slots=True)
class Pair:
    """Arrays of one shape. Their values are not yet known to be finite, nor weights positive.

    A pass that sums the values finds that out for free, and then calls `require_finite`.
    """

    y: Array
    pred: Array
    weight: Array | None = None
    names: tuple[str, str] = ("y_true", "y_pred")

    def require_finite(self) -> None:
        remedy = 'Fill or remove those rows; the scores can also skip them with nan_policy="omit".'
        require_finite(self.y, self.names[0], remedy)
        require_finite(self.pred, self.names[1], "Every row needs a prediction.")
        if self.weight is not None:
            weights(self.weight, len(self.y))

    def where_weighted(self) -> tuple[Array, Array]:
        """y and the predictions, with NaN at rows of weight 0, which no comparison flags."""
        absent = False if self.weight is None else self.weight == 0
        return np.where(absent, np.nan, self.y), np.where(absent, np.nan, self.pred)

    def output(self, column: int) -> "Pair":
        return Pair(self.y[:, column], self.pred[:, column], self.weight, self.names)

    def take(self, rows: Array | slice) -> "Pair":
        weight = None if self.weight is None else self.weight[rows]
        return Pair(self.y[rows], self.pred[rows], weight, self.names)

    def every(self, step: int) -> "Pair":
        """A float64 copy of every so many rows, without those of weight 0."""
        part = self.take(slice(None, None, step))
        part = part if part.weight is None else part.take(np.flatnonzero(part.weight))
        weight = None if part.weight is None else part.weight.astype(float)
        return Pair(part.y.astype(float), part.pred.astype(float), weight, self.names)

    def followed_by(self, other: "Pair") -> "Pair":
        y, pred = np.append(self.y, other.y), np.append(self.pred, other.pred)
        return Pair(y, pred, appended(self.weight, other.weight), self.names)

    def blocks(self) -> Iterator[Block]:
        """The rows of positive weight as float64, a block at a time."""
        for start in range(0, len(self.y), BLOCK_ROWS):
            part = (
                self if len(self.y) <= BLOCK_ROWS else self.take(slice(start, start + BLOCK_ROWS))
            )
            if part.weight is not None and not (lightest := part.weight.min()) > 0:
                if lightest or not (np.isfinite(part.y).all() and np.isfinite(part.pred).all()):
                    self.require_finite()
                part = part.take(np.flatnonzero(part.weight))
                if not len(part.y):
                    continue
            weight = None if part.weight is None else np.asarray(part.weight, float)
            yield np.asarray(part.y, float), np.asarray(part.pred, float), weight


def appended(a: Array | None, b: Array | None) -> Array | None:
    return None if a is None or b is None else np.append(a, b)


def read_pair(arguments: dict[str, Any]) -> Pair:
    """Convert arguments that begin with the observations and the predictions."""
    (y_name, y_given), (pred_name, pred_given), *_ = arguments.items()
    weight = arguments.get("sample_weight")
    if type(y_given) is not np.ndarray or type(pred_given) is not np.ndarray or len(arguments) > 3:
        require_same_index(arguments)
    y, pred = _target(y_given, y_name), _target(pred_given, pred_name)
    if y.shape != pred.shape:
        require_length(pred, pred_name, len(y))
        raise ValueError(
            f"{y_name} has shape {y.shape} but {pred_name} has shape {pred.shape}. "
            "Pass one column of predictions for each column of the target."
        )
    if y.ndim == 2:
        _require_same_order(column_labels(y_given), column_labels(pred_given), y_name, pred_name)
    weight = None if weight is None else vector(weight, "sample_weight", len(y))
    return Pair(y, pred, weight, (y_name, pred_name))


def _target(value: Any, name: str) -> Array:
    array = numbers(value, name)
    if array.dtype.kind != "f":
        require_exact_in_float(array, name)
    if array.ndim == 1:
        return array
    if array.ndim != 2 or not array.shape[1]:
        raise ValueError(f"{name} has shape {array.shape}. Pass (rows,) or (rows, outputs).")
    return array[:, 0] if array.shape[1] == 1 else array


def _require_same_order(
    left: list[Any] | None, right: list[Any] | None, y_name: str, pred_name: str
) -> None:
    if left and right and left != right and set(left) == set(right):
        raise ValueError(
            f"{y_name} and {pred_name} have the same columns in different orders. "
            f"Pass {pred_name}[{left!r}]."
        )


def _read_observed(arguments: dict[str, Any]) -> Pair:
    pair = read_pair(arguments)
    missing = np.isnan(pair.y)
    observed = np.asarray(~missing.any(axis=1) if missing.ndim == 2 else ~missing)
    # Bad values are looked for before any row goes, so that errors give the caller's row numbers.
    pred = np.where(observed if missing.ndim == 1 else observed[:, None], pair.pred, 0)
    require_finite(pred, pair.names[1], "Every observed row needs a prediction.")
    weights(None if pair.weight is None else np.where(observed, pair.weight, 0), len(pair.y))
    return pair.take(np.flatnonzero(observed))


def outputs(arguments: dict[str, Any], nan_policy: str = "raise") -> list[Source[Pair]]:
    """One source of rows for each column of the target."""
    if nan_policy not in ("raise", "omit"):
        raise ValueError(f'nan_policy={nan_policy!r} is not known. Use "raise" or "omit".')
    arguments = flattened(arguments)
    rows = source(read_pair if nan_policy == "raise" else _read_observed, arguments)
    count = output_count(
        rows.part.y if isinstance(rows, InMemory) else next(iter(arguments.values()))
    )
    if isinstance(rows, InMemory) and len(rows.part.y) > 2 * SLICE_ROWS:
        rows = Sliced(rows.part.take, len(rows.part.y))
    if count == 1:
        return [rows]
    return [rows.map(methodcaller("output", column)) for column in range(count)]


def output_count(target: Any) -> int:
    if isinstance(target, Mapping):
        return len(target)
    shape = target.shape if hasattr(target, "shape") else np.shape(target)
    return int(shape[1]) if len(shape) == 2 else 1


def paired(arguments: dict[str, Any], nan_policy: str = "raise") -> Source[Pair]:
    """The rows of a target that has one column."""
    first, *others = outputs(arguments, nan_policy)
    if others:
        name = next(iter(arguments))
        raise ValueError(f"{name} has {len(others) + 1} columns. Pass one output at a time.")
    return first


def finite_vector(value: Any, name: str, rows: int | None = None) -> Array:
    array = vector(value, name, rows)
    require_finite(array, name)
    require_exact_in_float(array, name)
    return np.asarray(array, float)
