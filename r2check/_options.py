"""Checks on single-valued options. The standard library is enough, so the plugin can use them."""

import math
import re
from collections.abc import Collection
from numbers import Integral, Real


def number(value: object, name: str, low: float = -math.inf, high: float = math.inf) -> float:
    """A real number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, float | Real):
        raise TypeError(f"{name}={value!r} must be a number.")
    if not low <= float(value) <= high:
        limits = {
            (True, True): f"from {low:g} to {high:g}",
            (True, False): f"{low:g} or more",
            (False, True): f"at most {high:g}",
            (False, False): "a number",
        }
        raise ValueError(f"{name}={value!r} must be {limits[low > -math.inf, high < math.inf]}.")
    return float(value)


def finite(value: object, name: str, low: float = -math.inf) -> float:
    if math.isinf(result := number(value, name, low)):
        raise ValueError(f"{name}={value!r} must be finite.")
    return result


def probability(value: object, name: str) -> float:
    if (result := number(value, name, 0, 1)) in (0, 1):
        raise ValueError(f"{name}={value!r} must lie strictly between 0 and 1.")
    return result


def count(value: object, name: str, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name}={value!r} must be a whole number.")
    return int(number(value, name, least))


def choice(value: object, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name}={value!r} is not known. Use one of: {', '.join(choices)}.")
    return value


def flag(value: object, name: str) -> bool:
    if value is not True and value is not False and type(value).__name__ != "bool":
        raise TypeError(f"{name}={value!r} must be True or False.")
    return bool(value)


_LOSSES = "squared_error", "absolute_error", "poisson", "gamma", "log_loss"


def loss_name(value: object, name: str) -> tuple[str, float | None]:
    """A loss as text: its kind, and its parameter if it has one."""
    found = (
        re.fullmatch(r"(Tweedie|Quantile)\((-?\d*\.?\d+(?:e-?\d+)?)\)", value)
        if isinstance(value, str)
        else None
    )
    if found:
        return found[1], float(found[2])
    if value not in _LOSSES:
        known = f"{', '.join(_LOSSES)}, Tweedie(power) or Quantile(q)"
        raise ValueError(f"{name}={value!r} is not known. Use one of: {known}.")
    return str(value), None
