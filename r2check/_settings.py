"""Limits that a project may set once. A call overrides a marker, which overrides the project."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from r2check import _options


class Setting(NamedTuple):
    default: float | None
    check: Callable[[Any, str], float]
    help: str
    optional: bool = False

    def read(self, value: Any, name: str) -> float | None:
        return None if value is None and self.optional else self.check(value, name)


_share = partial(_options.number, low=0, high=1)
SETTINGS = {
    "min_r2": Setting(None, partial(_options.number, high=1), "the lowest R² that passes", True),
    "max_rmse": Setting(
        None, partial(_options.number, low=0), "the highest RMSE that passes", True
    ),
    "max_missed_share": Setting(
        0.05, _share, "the share of the squared error that may be missed structure", True
    ),
    "negligible_r2": Setting(
        0.0, partial(_options.number, low=0), "missed structure worth no more R² than this passes"
    ),
    "alpha": Setting(0.001, _options.probability, "the chance of finding structure in mere noise"),
    "tolerance": Setting(
        0.02, partial(_options.finite, low=0), "how much worse than its baseline an RMSE may be"
    ),
}

# The plugin pushes the running test's settings here.
overrides: list[dict[str, float | None]] = [{}]


class Unset(float):
    """An argument that the caller left out. In a signature it reads as the built-in default."""

    @classmethod
    def of(cls, name: str) -> "Unset":
        default = SETTINGS[name].default
        return cls(math.nan if default is None else default)

    def __repr__(self) -> str:
        return "None" if math.isnan(self) else repr(float(self))


def resolve(name: str, given: Any) -> Any:
    if isinstance(given, Unset):
        return overrides[-1].get(name, SETTINGS[name].default)
    return SETTINGS[name].read(given, name)
