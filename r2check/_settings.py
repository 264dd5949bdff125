"""Limits that a project may set once. A call overrides a marker, which overrides the project."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from r2check import _options


@dataclass(frozen=True, repr=False)
class Setting:
    """As a default argument, it stands for the value that the project or the marker has set."""

    default: float | str | None
    check: Callable[[object, str], object]
    help: str
    is_optional: bool = False

    def __repr__(self) -> str:
        return f"<the project's setting, or {self.default!r}>"

    def read(self, value: object, name: str) -> object:
        return None if value is None and self.is_optional else self.check(value, name)


def _loss(value: object, name: str) -> object:
    """A `Tweedie` or a `Quantile` has checked itself, and importing them here would load numpy."""
    if type(value).__module__ != "r2check":
        _options.loss_name(value, name)
    return value


_share = partial(_options.number, low=0, high=1)
_size = partial(_options.number, low=0)

MIN_R2 = Setting(None, partial(_options.number, high=1), "the lowest R² that passes", True)
MAX_RMSE = Setting(None, _size, "the highest RMSE that passes", True)
MAX_MISSED_SHARE = Setting(
    0.05, _share, "the share of the error that may be missed structure", True
)
MAX_DETECTABLE_SHARE = Setting(None, _share, "fail if a fault of this share could go unseen", True)
NEGLIGIBLE_R2 = Setting(0.0, _size, "missed structure worth no more R² than this passes")
ALPHA = Setting(0.001, _options.probability, "the chance of finding structure in mere noise")
TOLERANCE = Setting(
    0.02, partial(_options.finite, low=0), "how much worse than its baseline a result may be"
)
LOSS = Setting("squared_error", _loss, "the loss by which models are judged")
SETTINGS = {
    name.lower(): value for name, value in list(globals().items()) if isinstance(value, Setting)
}

# The plugin pushes the running test's settings here.
overrides: list[dict[str, object]] = [{}]


def resolve(name: str, given: object) -> Any:
    if isinstance(given, Setting):
        return overrides[-1].get(name, given.default)
    return SETTINGS[name].read(given, name)
