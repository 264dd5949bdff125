"""`assert_agreement`: do two measurements of the same thing lie on the 1:1 line?"""

import math
from dataclasses import asdict, dataclass
from typing import Any

from r2check import _options
from r2check._checks.conclusion import conclude
from r2check._errors import hide_on_failure
from r2check._inputs.pairs import paired
from r2check._metrics.moments import Moments, moments
from r2check._metrics.scores import concordance
from r2check._records import Record

__tracebackhide__ = hide_on_failure

# With no limit given, Lin's concordance must reach this: below it agreement is usually called poor.
_DEFAULT_CONCORDANCE = 0.9


@dataclass(frozen=True)
class Agreement:
    """`bias` is mean(x − y), and `slope` that of y on x.

    `offset_share`, `scale_share` and `scatter_share` split the mean squared difference: what
    removing the bias would cure, what a slope would cure too, and the rest.
    """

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

    def __str__(self) -> str:
        return (
            f"1:1 R² is {self.r2:.4g} for y about x, and {self.r2_swapped:.4g} for x about y. "
            f"Concordance {self.concordance:.4g}, {self.n:,} rows.\n"
            f"They differ by {self.rmse:.4g} (root mean square). Of the squared difference:\n"
            f"  offset  {self.offset_share:4.0%}  x is {abs(self.bias):.4g} "
            f"{'above' if self.bias > 0 else 'below'} y on average\n"
            f"  scale   {self.scale_share:4.0%}  y rises {self.slope:.4g} for each 1 of x\n"
            f"  scatter {self.scatter_share:4.0%}  no straight line would remove it"
        )


def _measure(m: Moments) -> Agreement:
    if m.sst and not m.p.ss:
        raise ValueError(
            "x is constant, so it cannot agree or disagree with y. Use rows where it varies."
        )
    offset, scale = (m.weight * m.e.mean**2, m.pe**2 / m.p.ss)
    parts = [part / (m.sse or 1.0) for part in (offset, scale, max(m.e.ss - scale, 0.0))]
    bias = 0.0 - m.e.mean * m.unit
    return Agreement(
        m.n, m.r2, 1 - m.sse / m.p.ss, concordance.formula(m), bias, m.yp / m.p.ss, m.rmse, *parts
    )


def assert_agreement(
    x: Any,
    y: Any,
    *,
    min_r2: float | None = None,
    min_concordance: float | None = None,
    max_bias: float | None = None,
    slope: tuple[float | None, float | None] | None = None,
    sample_weight: Any = None,
) -> Agreement:
    """Raise `CheckFailed` unless x and y agree within every limit given. Returns the figures.

    `min_r2` is on `r2_1to1(x, y)`; `max_bias` on |mean(x − y)|; `slope=(low, high)` on the slope of
    y on x, which noise in x pulls below 1. With no limit, `min_concordance` is 0.9.

    >>> assert_agreement([1, 2, 3, 4], [1, 2, 3, 5], max_bias=0.5).bias
    -0.25
    """
    if all(limit is None for limit in (min_r2, min_concordance, max_bias, slope)):
        min_concordance = _DEFAULT_CONCORDANCE
    if slope is not None and not (isinstance(slope, tuple | list) and len(slope) == 2):
        raise TypeError(f"slope={slope!r} must be (low, high), with None for no limit.")
    low, high = slope or (None, None)
    found = _measure(moments(paired({"y": y, "x": x, "sample_weight": sample_weight})))
    limits = (
        ("1:1 R²", found.r2, "below", "min_r2", min_r2, -math.inf, 1.0),
        ("Concordance", found.concordance, "below", "min_concordance", min_concordance, -1.0, 1.0),
        ("The size of the bias", abs(found.bias), "above", "max_bias", max_bias, 0.0, math.inf),
        (
            "The slope",
            found.slope,
            "below",
            "slope[0]",
            low,
            -math.inf,
            math.inf if high is None else high,
        ),
        ("The slope", found.slope, "above", "slope[1]", high, -math.inf, math.inf),
    )
    breaches = []
    for what, value, side, name, limit, *allowed in limits:
        if limit is not None:
            margin = value - _options.number(limit, name, *allowed)
            if margin < 0 if side == "below" else margin > 0:
                breaches.append(f"- {what}, {value:.4g}, is {side} {name}={limit:g}.")
    message = "\n".join(
        ["x and y do not agree." if breaches else "x and y agree.", *breaches, str(found)]
    )
    word = "disagree" if breaches else "pass"
    conclude(Record("agreement", not breaches, word, message, figures=asdict(found)), found)
    return found
