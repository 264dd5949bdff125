"""SST = SSR + SSE + cross term, and why the cross term is not 0."""

import math
from dataclasses import dataclass

from r2check._inputs.arrays import ArrayLike
from r2check._inputs.pairs import paired
from r2check._metrics.moments import Moments, moments
from r2check._metrics.scores import NanPolicy
from r2check._records import Result

# A stable solver loses about cond(X)·eps of the fit. This admits condition numbers up to 1e6.
_SOLVER_ERROR = 1e-10
# Roundings of each stored prediction that are forgiven.
_ROUNDINGS = 4


@dataclass(frozen=True)
class Decomposition(Result):
    """Weighted sums of squares about the mean of y, with sst = ssr + sse + cross_term.

    `holds` says whether the cross term is 0 to rounding. If not, `reasons` says why in words.
    """

    __module__ = "r2check"

    sst: float
    ssr: float
    sse: float
    cross_term: float
    holds: bool
    reasons: tuple[str, ...]

    def __bool__(self) -> bool:
        return self.holds

    def __str__(self) -> str:
        sums = f"SST {self.sst:.6g} = SSR {self.ssr:.6g} + SSE {self.sse:.6g}"
        if self.holds:
            return f"{sums}: the decomposition holds."
        why = "".join(f"\n  - {reason}" for reason in self.reasons)
        return f"{sums} + cross term {self.cross_term:.6g}: SST = SSR + SSE does not hold.{why}"


def decompose(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    nan_policy: NanPolicy = "raise",
) -> Decomposition:
    """Split Σ(y − ȳ)² into Σ(ŷ − ȳ)², Σe² and the cross term 2e′(ŷ − ȳ), where e = y − ŷ.

    The cross term is 0 for least squares with a free intercept, on its own training rows.
    A constant target raises ValueError.

    >>> decompose([1, 2, 3, 4], [1, 2, 3, 5]).cross_term
    -5.0
    """
    arguments = {"y_true": y_true, "y_pred": y_pred, "sample_weight": sample_weight}
    return decomposition(moments(paired(arguments, nan_policy)))


def regression_ss(m: Moments) -> float:
    return m.p.ss + m.offset_ss


def decomposition(m: Moments) -> Decomposition:
    ssr = regression_ss(m)
    from_mean, from_slope = -2 * m.offset_ss, 2 * m.pe
    size = math.sqrt(m.p.ss + m.weight * m.p.mean**2)
    tolerance = _SOLVER_ERROR * m.sst + _ROUNDINGS * m.rounding * size * math.sqrt(ssr + m.sse)
    holds = abs(from_mean + from_slope) <= tolerance
    reasons = []
    if not holds and abs(from_mean) > tolerance / 2:
        reasons.append(
            f"The residuals do not sum to zero: their mean is {m.e.mean * m.unit:.4g}. "
            "A free intercept would remove that."
        )
    if not holds and abs(from_slope) > tolerance / 2:
        reasons.append(
            "The residuals correlate with the predictions: the slope of observed on predicted is "
            f"{m.slope:.6g}, not 1. Constraints, penalties and held-out rows do that."
        )
    sst, ssr, sse, cross = map(m.in_own_units, (m.sst, ssr, m.sse, from_mean + from_slope))
    return Decomposition(sst, ssr, sse, cross, holds, tuple(reasons))
