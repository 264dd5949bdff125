"""`assert_agreement`: do two measurements of the same thing lie on the 1:1 line?"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from r2check import _options
from r2check._errors import hide_on_failure
from r2check._inputs.arrays import ArrayLike
from r2check._inputs.pairs import Pair, paired
from r2check._metrics.deming import deming, limits_of_agreement
from r2check._metrics.interval import Interval
from r2check._metrics.moments import moments
from r2check._metrics.scores import concordance
from r2check._records import Picture, Record, Result, conclude
from r2check._report import require_plotting
from r2check._report.message import paragraphs
from r2check._text import legible, plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__tracebackhide__ = hide_on_failure

# With no limit given, Lin's concordance must reach this: below it agreement is usually called poor.
_DEFAULT_CONCORDANCE = 0.9
_ROWS_KEPT = 5000
_FIGURES = "n r2 r2_swapped concordance bias slope rmse offset_share scale_share scatter_share"


@dataclass(frozen=True)
class Agreement(Result):
    """`bias` is mean(x − y), and `slope` is Deming's, of y on x. Intervals are at 95%.

    `limits` are Bland and Altman's: 95% of the differences x − y lie between them, if those are
    normal and alike at every level. `notes` say if they are not alike.

    `offset_share`, `scale_share` and `scatter_share` split the mean squared difference: what the
    bias makes, what a slope other than 1 makes, and the noise of the two instruments.
    """

    __module__ = "r2check"

    n: int
    r2: float
    r2_swapped: float
    concordance: float
    bias: float
    slope: float
    rmse: float
    offset_share: float
    scale_share: float
    scatter_share: float
    slope_interval: Interval
    limits: tuple[float, float]
    limit_intervals: tuple[Interval, Interval]
    _rows: Pair = field(repr=False, compare=False)
    _error_ratio: float = field(repr=False)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        from r2check._gates.drift import along_the_level

        return tuple(along_the_level(self._rows, self._error_ratio, self.slope))

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"notes": list(self.notes)}

    def __str__(self) -> str:
        return legible(self._text())

    def plot(self) -> "Figure":
        """y against x, and Bland and Altman's plot of the difference against the mean."""
        require_plotting()
        from r2check._report.figure import figure

        return figure({f"Agreement of x and y on {self.n:,} rows": self._picture()})

    def _text(self) -> str:
        slope, (low, high) = self.slope_interval, self.limit_intervals
        lines = [
            (
                f"1:1 R² is {self.r2:.4g} for y about x, and {self.r2_swapped:.4g} for x about y. "
                f"Concordance {self.concordance:.4g}, {self.n:,} rows."
            ),
            f"They differ by {plain(self.rmse, 4)} (root mean square). Of the squared difference:",
            (
                f"  offset  {self.offset_share:4.0%}  x is {plain(abs(self.bias), 4)}"
                f" {'above' if self.bias > 0 else 'below'} y on average"
            ),
            (
                f"  scale   {self.scale_share:4.0%}  y rises {plain(self.slope, 4)} for each 1 of x"
                f" (95% interval {plain(slope.low, 4)} to {plain(slope.high, 4)})"
            ),
            f"  scatter {self.scatter_share:4.0%}  no straight line would remove it",
        ]
        limits = (
            f"The limits of agreement of x − y are {plain(low.estimate)} and {plain(high.estimate)}"
            f" (95% intervals {plain(low.low)} to {plain(low.high)}, and {plain(high.low)} to"
            f" {plain(high.high)})."
        )
        return "\n".join(lines + paragraphs([limits]) + paragraphs(self.notes, "Note: ", "  "))

    def _picture(self) -> Picture:
        from r2check._binning.thinning import thinned

        rows = thinned(self._rows.y, self._rows.pred, self._rows.pred)
        x, y = self._rows.pred[rows], self._rows.y[rows]
        marks = dict(
            zip(
                ("lower limit", "bias", "upper limit"),
                (self.limits[0], self.bias, self.limits[1]),
                strict=True,
            )
        )
        return {
            "observed": y,
            "predicted": x,
            "first": ("y against x", "x", "y"),
            "second": ("Difference against mean", ""),
            "axis": "(x + y)/2",
            "levels": [],
            "is_date": False,
            "along": x / 2 + y / 2,
            "residual": x - y,
            "residual_label": "x − y",
            "missed": np.full(len(x), np.nan),
            "marks": {f"{name} {plain(value)}": value for name, value in marks.items()},
        }


def assert_agreement(
    x: ArrayLike,
    y: ArrayLike,
    *,
    min_r2: float | None = None,
    min_concordance: float | None = None,
    max_bias: float | None = None,
    max_difference: float | None = None,
    slope: tuple[float | None, float | None] | None = None,
    error_ratio: float = 1.0,
    sample_weight: ArrayLike | None = None,
) -> Agreement:
    """Raise `CheckFailed` unless x and y agree within every limit given. Returns the figures.

    - `min_r2` is on `r2_1to1(x, y)`, and `min_concordance` on `concordance`. With no limit at all,
      `min_concordance` is 0.9.
    - `max_bias` is on |mean(x − y)|.
    - `max_difference` is on the size of the limits of agreement, mean(x − y) ± 1.96 sd(x − y).
    - `slope=(low, high)` is on Deming's slope of y on x. `error_ratio` is y's error variance over
      x's: 1 if they are equally noisy, and infinity if x is exact, which gives least squares.

    >>> assert_agreement([1, 2, 3, 4], [1, 2, 3, 5], max_bias=0.5).bias
    -0.25
    """
    if slope is not None and not (isinstance(slope, tuple | list) and len(slope) == 2):
        raise TypeError(f"slope={slope!r} must be (low, high), with None for no limit.")
    if not _options.number(error_ratio, "error_ratio", 0):
        raise ValueError("error_ratio=0 says that y is exact. Swap x and y, and pass infinity.")
    low, high = slope or (None, None)
    if all(
        limit is None for limit in (min_r2, min_concordance, max_bias, max_difference, low, high)
    ):
        min_concordance = _DEFAULT_CONCORDANCE
    found, inf = _measured(x, y, sample_weight, float(error_ratio)), math.inf
    breaches = [
        *_breach("1:1 R²", found.r2, "below", "min_r2", min_r2, -inf, 1),
        *_breach(
            "Concordance", found.concordance, "below", "min_concordance", min_concordance, -1, 1
        ),
        *_breach("The size of the bias", abs(found.bias), "above", "max_bias", max_bias, 0, inf),
        *_breach(
            "The further limit of agreement",
            max(map(abs, found.limits)),
            "above",
            "max_difference",
            max_difference,
            0,
            inf,
        ),
        *_breach("The slope", found.slope, "above", "slope[1]", high, -inf, inf),
        *_breach(
            "The slope", found.slope, "below", "slope[0]", low, -inf, inf if high is None else high
        ),
    ]

    def message() -> str:
        return "\n".join(
            ["x and y do not agree." if breaches else "x and y agree.", *breaches, found._text()]
        )

    figures = {name: getattr(found, name) for name in _FIGURES.split()} | {
        "lower_limit": found.limits[0],
        "upper_limit": found.limits[1],
    }
    conclude(
        Record(
            "agreement", not breaches, "disagree" if breaches else "pass", message, figures=figures
        ),
        found,
        found._picture,
    )
    return found


def _breach(
    what: str, value: float, side: str, name: str, limit: float | None, *allowed: float
) -> Iterator[str]:
    if limit is not None:
        margin = value - _options.number(limit, name, *allowed)
        if margin < 0 if side == "below" else margin > 0:
            yield f"- {what}, {plain(value, 4)}, is {side} {name}={limit:g}."


def _measured(
    x: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, error_ratio: float
) -> Agreement:
    rows = paired({"y": y, "x": x, "sample_weight": sample_weight})
    m = moments(rows)
    if m.sst and not m.p.ss:
        raise ValueError(
            "x is constant, so it cannot agree or disagree with y. Use rows where it varies."
        )
    some = rows.reduce(partial(Pair.every, step=-(-m.n // _ROWS_KEPT) | 1), Pair.followed_by)
    line, (low, high) = deming(m, some, error_ratio), limits_of_agreement(m)
    parts = m.offset_ss, max(m.e.ss - line.scatter, 0.0), line.scatter
    offset, scale, scatter = (part / (m.sse or 1.0) for part in parts)
    scores = m.r2, 1 - m.sse / m.p.ss, concordance.formula(m), 0.0 - m.e.mean * m.unit
    return Agreement(
        m.n,
        *scores,
        line.slope.estimate,
        m.rmse,
        offset,
        scale,
        scatter,
        line.slope,
        (low.estimate, high.estimate),
        (low, high),
        some,
        error_ratio,
    )
