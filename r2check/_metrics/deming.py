"""Deming's line through two noisy measurements, and Bland and Altman's limits of agreement."""

import math
from dataclasses import dataclass

from scipy.special import stdtrit

from r2check._inputs.pairs import Pair
from r2check._metrics.interval import Interval
from r2check._metrics.moments import Moments

_LEVEL, _LIMIT = 0.95, 1.96
# The slope's interval is widened for unequal noise if that shows by this many standard errors.
_CLEAR = 1.5


@dataclass(frozen=True)
class Line:
    """`scatter` is the sum of squares that is put down to the noise of both instruments."""

    slope: Interval
    scatter: float


def deming(m: Moments, some: Pair, error_ratio: float) -> Line:
    """`error_ratio` λ is y's error variance over x's, and x is in the prediction's place.

    The slope is (Syy − λSxx + √((Syy − λSxx)² + 4λSxy²))/(2Sxy): the major axis of x and y/√λ. Its
    interval is Creasy's (1956), which is exact for normal errors: the slopes b at which y − bx and
    λx + by do not correlate.
    """
    xx, yy, xy, df = 1.0, m.y.ss / m.p.ss, m.yp / m.p.ss, m.effective_rows - 2
    # Sxx·Syy − Sxy², from the differences, which keep their digits when x and y are close.
    determinant = max(m.e.ss / m.p.ss - (m.pe / m.p.ss) ** 2, 0.0)
    t = float(stdtrit(df, (1 + _LEVEL) / 2)) / math.sqrt(df) if df > 1e-9 else math.inf
    if math.isinf(error_ratio):
        reach = t * math.sqrt(determinant * _inflation(m, some, xy, 0.0)) if determinant else 0.0
        return Line(Interval(xy, xy - reach, xy + reach, _LEVEL), determinant * m.p.ss)
    root = math.sqrt(error_ratio)
    yy, xy, determinant = yy / error_ratio, xy / root, determinant / error_ratio
    gap = math.hypot(xx - yy, 2 * xy)
    # Two forms of one ratio, of which this picks the one that does not cancel.
    rise, run = (2 * xy, xx - yy + gap) if xx > yy else (yy - xx + gap, 2 * xy)
    slope = rise / run if run else math.inf
    sine = math.inf
    if gap and math.isfinite(slope):
        inflation = _inflation(m, some, slope * root, slope / root)
        sine = 2 * t * math.sqrt(determinant * inflation) / gap if determinant else 0.0
    angle, turn = math.atan(slope), math.asin(sine) / 2 if sine < 1 else math.pi
    low, high = (
        root * math.tan(end) if abs(end) < math.pi / 2 else math.copysign(math.inf, end)
        for end in (angle - turn, angle + turn)
    )
    scatter = (1 + error_ratio) * 2 * determinant / (xx + yy + gap) * m.p.ss
    return Line(Interval(slope * root, low, high, _LEVEL), scatter)


def _inflation(m: Moments, some: Pair, slope: float, share_of_y: float) -> float:
    """The sandwich variance of the slope over the normal one, where noise grows with the level."""
    size = math.sqrt(m.p.ss / m.weight)
    x, y = (some.pred / m.unit - m.p.mean) / size, (some.y / m.unit - m.y.mean) / size
    across, along = (y - slope * x) ** 2, (x + share_of_y * y) ** 2
    if some.weight is not None:
        across, along = (each * (some.weight / some.weight.max()) for each in (across, along))
    n = len(x) if some.weight is None else some.weight.sum() ** 2 / (some.weight @ some.weight)
    ratio = float(n * (across @ along) / (across.sum() * along.sum() + 1e-300))
    return ratio if (ratio - 1) * math.sqrt(n) > 2 * _CLEAR else 1.0


def limits_of_agreement(m: Moments) -> tuple[Interval, Interval]:
    """mean(x − y) ± 1.96 standard deviations, each with the standard error s·√(1/n + 1.96²/(2(n −
    1))) (Bland and Altman, 1999)."""
    n = max(m.effective_rows, 1 + 1e-9)
    bias, sd = -m.e.mean * m.unit, math.sqrt(max(m.e.ss, 0) / m.weight * n / (n - 1)) * m.unit
    reach = (
        float(stdtrit(n - 1, (1 + _LEVEL) / 2)) * sd * math.sqrt(1 / n + _LIMIT**2 / (2 * (n - 1)))
    )
    low, high = (
        Interval(end, end - reach, end + reach, _LEVEL)
        for end in (bias - _LIMIT * sd, bias + _LIMIT * sd)
    )
    return low, high
