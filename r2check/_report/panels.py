"""What the pictures of a fit show, apart from how they are drawn."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from r2check._records import Picture

POINT, LINE, MISSED = "#3b6ea5", "#555555", "#d1495b"
_SHARE_COLOURS = POINT, MISSED, "#b8bec7"
_CURVE_BINS, _MOST_TICKS, _NAMES_ACROSS = 120, 12, 4


@dataclass(frozen=True)
class Panel:
    """A scatter with a reference line, and perhaps the missed shape. `ticks` names places on x,
    and `marks` levels of y."""

    title: str
    x_label: str
    y_label: str
    x: Any
    y: Any
    line: tuple[list[float], list[float]]
    missed: tuple[Any, Any] | None = None
    ticks: dict[float, str] = field(default_factory=dict)
    marks: dict[str, float] = field(default_factory=dict)
    curve_label: str = "missed shape"


def panels(picture: Picture) -> list[Panel]:
    y, pred = np.array(picture["observed"]), np.array(picture["predicted"])
    ends = [float(min(y.min(), pred.min())), float(max(y.max(), pred.max()))]
    x, residual, missed = (np.array(picture[key], float) for key in ("along", "residual", "missed"))
    shown = ~np.isnan(x)
    x, residual, missed = x[shown], residual[shown], missed[shown]
    levels, ticks = picture["levels"], {}
    curve = (
        None if np.isnan(missed).any() else _averaged(x, missed, len(x) if levels else _CURVE_BINS)
    )
    if levels:
        named = range(len(levels)) if len(levels) <= _MOST_TICKS else _worst_levels(x, residual)
        ticks = {float(code): levels[code] for code in named}
        curve = curve and (np.add.outer(curve[0], [-0.5, 0.5]).ravel(), curve[1].repeat(2))
        x = x + (np.arange(len(x)) * 0.618 % 1 - 0.5) / 2
    elif picture["is_date"]:
        unit = "D" if np.ptp(x) > 5 * 86_400 else "m"
        ticks = {
            t: str(np.datetime64(int(t), "s").astype(f"M8[{unit}]"))
            for t in np.linspace(x.min(), x.max(), 3).tolist()
        }
    zero = [float(x.min()), float(x.max())], [0.0, 0.0]
    heading, across, up = picture.get(
        "first", ("Observed against predicted", "predicted", "observed")
    )
    title, curve_label = picture.get("second", ("Residuals", "missed shape"))
    second = title, picture["axis"], picture["residual_label"]
    return [
        Panel(heading, across, up, pred, y, (ends, ends)),
        Panel(*second, x, residual, zero, curve, ticks, picture.get("marks", {}), curve_label),
    ]


def _worst_levels(codes: Any, residual: Any) -> list[int]:
    """A few of many levels to name: those whose mean errs most, if their names have room."""
    codes, named = codes.astype(int), list[int]()
    held = abs(np.bincount(codes, residual)) / np.sqrt(np.maximum(np.bincount(codes), 1))
    for code in np.argsort(-held, kind="stable")[:_MOST_TICKS].tolist():
        if all(abs(code - other) > len(held) / _NAMES_ACROSS for other in named):
            named.append(code)
    return sorted(named)


def _averaged(x: Any, values: Any, bins: int) -> tuple[Any, Any]:
    """The mean at each value of x, or in bins of equal count if there are too many values."""
    distinct, place = np.unique(x, return_inverse=True)
    place = place * min(bins, len(distinct)) // len(distinct)
    counts = np.bincount(place)
    return np.bincount(place, x) / counts, np.bincount(place, values) / counts


def shares(picture: Picture) -> tuple[str, list[tuple[str, float, str]]]:
    """A title, and the name, size and colour of each part of the variance."""
    if "r2" not in picture:
        return "", []
    error, missed = 1 - picture["r2"], picture["missed_share"]
    whole = max(error, 1.0)
    sizes = max(1 - error, 0.0), error * missed / whole, error * (1 - missed) / whole
    name = picture["error"]
    whole_name = "variance of y" if name == "squared error" else f"{name} of the best constant"
    title = whole_name if error <= 1 else f"{name}: {error:.3g} times the {whole_name}"
    title = title[0].upper() + title[1:]
    return title, list(
        zip(("explained", "missed", "unexplained"), sizes, _SHARE_COLOURS, strict=True)
    )
