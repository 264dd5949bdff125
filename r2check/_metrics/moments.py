"""Weighted moments of observations y, predictions p and errors e = y − p, summed in blocks."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from r2check._inputs.arrays import EPS, Array, precision
from r2check._inputs.pairs import BLOCK_ROWS, Pair
from r2check._inputs.sources import Source

# What a pass sums. A score asks for the least that it needs.
SQUARED, SIGNED, ABSOLUTE, TARGET, ERROR_SPREAD, PREDICTION, CROSS = (1 << k for k in range(7))
EVERYTHING = SQUARED | TARGET | ERROR_SPREAD | PREDICTION | CROSS

# Sums in this range can be multiplied together without overflow or underflow.
_TINY, _HUGE = 1e-140, 1e140
# Σd² − (Σd)²/n loses as many bits as Σd² exceeds it by. Past this ratio, centre again.
_MOST_CANCELLATION = 16
_ONES = np.ones(BLOCK_ROWS)


@dataclass(slots=True)
class Spread:
    """The mean and the sum of squares about it. The mean is in two parts, to survive any offset."""

    pivot: float = 0.0
    shift: float = 0.0
    ss: float = 0.0

    @property
    def mean(self) -> float:
        return self.pivot + self.shift

    def distance_to(self, other: "Spread") -> float:
        return (other.pivot - self.pivot) + (other.shift - self.shift)


_UNUSED = Spread()


@dataclass(slots=True)
class Moments:
    """Values are divided by `unit` and weights by `weight_unit`, both powers of two."""

    n: int
    weight: float
    y: Spread
    p: Spread
    e: Spread
    sse: float = 0.0
    signed: float = 0.0
    absolute: float = 0.0
    yp: float = 0.0
    pe: float = 0.0
    weight_squared: float = 0.0
    rounding: float = EPS
    unit: float = 1.0
    weight_unit: float = 1.0
    names: tuple[str, str] = ("y_true", "y_pred")

    @property
    def sst(self) -> float:
        """The total sum of squares, for use as a denominator."""
        if self.y.ss > 0:
            return self.y.ss
        cause = "has only one row" if self.n == 1 else "is constant"
        raise ValueError(
            f"{self.names[0]} {cause}, so it has no variance and R² is undefined. "
            "Use rows where it varies, or a score in its own units such as rmse."
        )

    @property
    def r2(self) -> float:
        return 1 - self.sse / self.sst

    @property
    def rmse(self) -> float:
        return math.sqrt(self.sse / self.weight) * self.unit

    @property
    def effective_rows(self) -> float:
        """Kish's count: as many equal weights would be as informative."""
        return self.weight / self.weight_squared * self.weight

    @property
    def correlation(self) -> float:
        """Of y with p. Constant predictions have none."""
        scale = math.sqrt(self.sst) * math.sqrt(self.p.ss)
        return max(-1.0, min(1.0, self.yp / scale)) if scale else 0.0

    @property
    def offset_ss(self) -> float:
        """The part of the squared error that an offset would remove."""
        return self.weight * self.e.mean**2

    @property
    def slope(self) -> float:
        """Of y on p, by least squares."""
        return 1 + self.pe / self.p.ss

    def in_own_units(self, sum_of_squares: float) -> float:
        return sum_of_squares * self.unit * self.weight_unit * self.unit

    def merge(self, other: "Moments") -> "Moments":
        if other.weight > self.weight:  # a stray light row must not supply the pivots
            return other.merge(self)
        if not other.n or not self.n:
            return self if self.n else other
        weight = self.weight + other.weight
        share = other.weight / (weight or 1.0)
        between = self.weight * share
        sides = (self.y, other.y), (self.p, other.p), (self.e, other.e)
        dy, dp, de = gaps = [a.distance_to(b) for a, b in sides]
        y, p, e = (
            Spread(a.pivot, a.shift + gap * share, a.ss + b.ss + between * gap * gap)
            for (a, b), gap in zip(sides, gaps, strict=True)
        )
        return Moments(
            self.n + other.n,
            weight,
            y,
            p,
            e,
            self.sse + other.sse,
            self.signed + other.signed,
            self.absolute + other.absolute,
            self.yp + other.yp + between * dy * dp,
            self.pe + other.pe + between * dp * de,
            self.weight_squared + other.weight_squared,
            max(self.rounding, other.rounding),
            names=self.names,
        )


def moments(rows: Source[Pair], sums: int = EVERYTHING) -> Moments:
    """One pass, and two more if the data are so large or small that their squares misbehave."""
    return settled(rows.reduce(partial(summarise, sums), Moments.merge), rows, sums)


def settled(first: Moments, rows: Source[Pair], sums: int = EVERYTHING) -> Moments:
    """`first` if its sums can be trusted. If not, name the bad input or sum again in new units."""
    size = first.sse + first.y.ss + first.p.ss + first.absolute + abs(first.signed)
    varied = not sums & TARGET or first.y.ss > _TINY
    if varied and _TINY < size < _HUGE and _TINY < first.weight < _HUGE:
        return first
    if not first.n:
        raise ValueError(
            f"{first.names[0]} has no rows to score: it is empty, or every sample_weight is 0. "
            "Check the filter or split that made it."
        )
    largest: Array = rows.reduce(_magnitudes, np.maximum)
    unit, weight_unit = map(power_of_two, largest)
    rescaled = partial(summarise, sums, unit=unit, weight_unit=weight_unit)
    result = rows.reduce(rescaled, Moments.merge)
    result.unit, result.weight_unit = unit, weight_unit
    return result


def power_of_two(size: float) -> float:
    """The largest one not above `size`. Dividing by it is exact."""
    return math.ldexp(0.5, math.frexp(size)[1]) if size else 1.0


def _magnitudes(pair: Pair) -> Array:
    largest = np.zeros(2)
    for y, p, w in pair.blocks():
        sizes = np.maximum(abs(y).max(), abs(p).max()), 1.0 if w is None else w.max()
        largest = np.maximum(largest, sizes)
    if not np.isfinite(largest).all():
        pair.require_finite()
    return largest


@np.errstate(all="ignore")
def summarise(sums: int, pair: Pair, unit: float = 1.0, weight_unit: float = 1.0) -> Moments:
    total = None
    for y, p, w in pair.blocks():
        if unit != 1 or weight_unit != 1:
            y, p, w = y / unit, p / unit, None if w is None else w / weight_unit
        block = _block_moments(y, p, w, sums)
        total = block if total is None else total.merge(block)
    if total is None:
        total = Moments(0, 0.0, _UNUSED, _UNUSED, _UNUSED)
    total.names = pair.names
    if pair.y.itemsize < 8 or pair.pred.itemsize < 8:
        total.rounding = precision(pair.y, pair.pred)
    return total


def _block_moments(y: Array, p: Array, w: Array | None, sums: int) -> Moments:
    ones = _ONES[: len(y)]
    weight = float(len(y) if w is None else w.dot(ones))
    summer = ones if w is None else w
    m = Moments(len(y), weight, _UNUSED, _UNUSED, _UNUSED)
    if sums & (SQUARED | SIGNED | ABSOLUTE | ERROR_SPREAD):
        e = y - p
    if sums & SQUARED:
        m.sse = float(e.dot(e if w is None else w * e))
    if sums & SIGNED:
        m.signed = float(e.dot(summer))
    if sums & ERROR_SPREAD:
        m.e, _, we = _spread(e, w, summer, weight)
    if sums & ABSOLUTE:
        m.absolute = float(np.abs(e, out=e).dot(summer))
    if sums & TARGET:
        m.y, _, wy = _spread(y, w, summer, weight)
    if sums & PREDICTION:
        m.p, dp, _ = _spread(p, w, summer, weight)
        m.yp = float(dp.dot(wy)) - weight * m.p.shift * m.y.shift
    if sums & CROSS:
        m.pe = float(dp.dot(we)) - weight * m.p.shift * m.e.shift
        m.weight_squared = float(summer.dot(summer))
    return m


def _spread(v: Array, w: Array | None, summer: Array, weight: float) -> tuple[Spread, Array, Array]:
    """The spread of v, its distances from the pivot, and those times the weights."""
    pivot = float(v[0])  # one of the values, so that a constant gives exactly 0
    for last_try in (False, True):
        d = v - pivot
        wd = d if w is None else w * d
        shift, raw = float(d.dot(summer)) / (weight or 1.0), float(d.dot(wd))
        ss = raw - weight * shift * shift
        if last_try or not raw > _MOST_CANCELLATION * ss:
            break
        pivot += shift
    return Spread(pivot, shift, ss), d, wd
