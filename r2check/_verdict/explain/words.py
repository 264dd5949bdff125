"""Features, values and regions in the user's names and units."""

import math
from collections.abc import Sequence

import numpy as np

from r2check._binning.features import Feature, Levels, Ordered
from r2check._binning.regions import Condition, Region
from r2check._losses import SQUARED_ERROR, Loss, Quantile
from r2check._text import plain

_DAY = 86_400


def listed(names: Sequence[str]) -> str:
    *others, last = [*names[:3], f"{len(names) - 3} more"] if len(names) > 4 else names
    return f"{', '.join(others)} and {last}" if others else last


def error_of(loss: Loss) -> str:
    if isinstance(loss, Quantile):
        return "the absolute error" if loss.name == "absolute_error" else "the pinball loss"
    return "the squared error" if loss == SQUARED_ERROR else "the deviance"


def value(number: Ordered, code: int) -> str:
    """With enough digits to tell it from its neighbours."""
    shown = number.values[code].item()
    if number.is_date:
        moment = np.datetime64(round(shown), "s")
        return str(moment.astype("M8[D]" if number.scale > 8 * _DAY else "M8[s]")).replace("T", " ")
    if isinstance(shown, int) or (shown.is_integer() and abs(shown) < 1e15):
        return f"{int(shown):,}" if 1e4 <= abs(shown) < 1e15 else str(int(shown))
    return plain(
        shown, 3 + max(0, math.ceil(math.log10(min(max(abs(shown) / 3 / number.scale, 1), 1e12))))
    )


def label(feature: Feature, code: int) -> str:
    if isinstance(feature, Ordered):
        return value(feature, code) if code < len(feature.values) else "missing"
    return feature.labels[code]


def choice(condition: Condition) -> str:
    """What follows "x is"."""
    feature, codes = condition.feature, np.flatnonzero(condition.chosen)
    if isinstance(feature, Ordered):
        present = codes[codes < len(feature.values)]
        low, high = (label(feature, code) for code in (present if present.size else codes)[[0, -1]])
        return low if low == high else f"from {low} to {high}"
    names = [label(feature, int(code)) for code in codes]
    if isinstance(feature, Levels) and not feature.is_quoted:
        return (
            f"from {names[0]} to {names[-1]}"
            if feature.is_cyclic and len(names) > 2
            else " or ".join(names)
        )
    more = f" or {len(codes) - 3:,} more levels" if len(codes) > 3 else ""
    return f"{'one of ' if len(codes) > 1 else ''}{', '.join(map(repr, names[:3]))}{more}"


def where(region: Region) -> str:
    return " and ".join(f"{c.feature.name} is {choice(c)}" for c in region.conditions) or "all rows"


def rows(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"


def positions(found: Sequence[int]) -> str:
    shown = ", ".join(map(str, found[:5])) + (", ..." if len(found) > 5 else "")
    return f"row{'s' * (len(found) > 1)} {shown}"
