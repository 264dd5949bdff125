"""Read `fixed`, `bounds` and `constraints` into one statement of what the slopes may be."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from r2check import _options
from r2check._inputs.arrays import Array, column_labels, numbers, require_finite


@dataclass(frozen=True)
class Restrictions:
    """R·coef = q and low ≤ coef ≤ high. A fixed slope has low = high."""

    R: Array
    q: Array
    low: Array
    high: Array

    def scaled(self, factors: Array) -> "Restrictions":
        """The same restrictions on coef × factors."""
        return Restrictions(self.R / factors, self.q, self.low * factors, self.high * factors)


def read_restrictions(
    columns: int, labels: list[Any] | None, fixed: Any, bounds: Any, constraints: Any
) -> Restrictions | None:
    if fixed is None and bounds is None and constraints is None:
        return None
    low, high = np.full(columns, -np.inf), np.full(columns, np.inf)
    for key, position, limits in _by_position(bounds, "bounds", columns, labels):
        low[position], high[position] = _limits(limits, f"bounds[{key!r}]")
    for key, position, given in _by_position(fixed, "fixed", columns, labels):
        value = _options.finite(given, f"fixed[{key!r}]")
        if not low[position] <= value <= high[position]:
            raise ValueError(
                f"fixed[{key!r}]={value:g} contradicts its bounds, {low[position]:g} to "
                f"{high[position]:g}. Drop one of them."
            )
        low[position] = high[position] = value
    return Restrictions(*_equations(constraints, columns, labels), low, high)


def _by_position(
    given: Any, name: str, columns: int, labels: list[Any] | None
) -> list[tuple[Any, int, Any]]:
    if given is None:
        return []
    if not isinstance(given, Mapping):
        raise TypeError(f"{name}={given!r} must be a dict whose keys are columns of X.")
    found = [(key, _position(key, name, columns, labels), value) for key, value in given.items()]
    if len({position for _, position, _ in found}) < len(found):
        raise ValueError(f"{name} names one column twice. Keep one entry for each column.")
    return found


def _position(key: Any, name: str, columns: int, labels: list[Any] | None) -> int:
    positional = isinstance(key, Integral) and -columns <= int(key) < columns
    if labels is not None and key in labels:
        position = labels.index(key)
        if labels.count(key) > 1 or (positional and position != key):
            raise ValueError(
                f"{name}[{key!r}] could mean more than one column of X. "
                "Give the columns distinct text names."
            )
        return position
    if positional:
        return int(key) % columns
    known = f", or one of {labels!r}" if labels else ""
    raise ValueError(
        f"{name} names column {key!r}, which X does not have. "
        f"Use a position from 0 to {columns - 1}{known}."
    )


def _limits(limits: Any, name: str) -> tuple[float, float]:
    if not hasattr(limits, "__len__") or len(limits) != 2:
        raise TypeError(f"{name}={limits!r} must be (low, high), with None for no limit.")
    low = -np.inf if limits[0] is None else _options.number(limits[0], name)
    high = np.inf if limits[1] is None else _options.number(limits[1], name)
    if low > high or low == np.inf or high == -np.inf:
        raise ValueError(f"{name}={limits!r} is infeasible: no value lies from low to high.")
    return low, high


def _equations(constraints: Any, columns: int, labels: list[Any] | None) -> tuple[Array, Array]:
    if constraints is None:
        return np.empty((0, columns)), np.empty(0)
    if not isinstance(constraints, tuple | list) or len(constraints) != 2:
        raise TypeError("constraints must be a pair (R, q), meaning R·coef = q.")
    R = np.atleast_2d(numbers(constraints[0], "constraints R")).astype(float)
    q = constraints[1] if np.ndim(constraints[1]) else [constraints[1]]
    q = numbers(q, "constraints q").astype(float).ravel()
    if R.shape != (len(q), columns):
        raise ValueError(
            f"constraints has R of shape {R.shape} and {len(q)} values of q. R needs a row for "
            f"each value and {columns} columns, one for each slope and none for the intercept."
        )
    own = column_labels(constraints[0])
    if own and labels and own != labels and set(own) == set(labels):
        raise ValueError(f"constraints R has the columns of X in another order. Use {labels!r}.")
    require_finite(R, "constraints R")
    require_finite(q, "constraints q")
    return R, q
