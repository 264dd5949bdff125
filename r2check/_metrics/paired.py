"""Whether one model's losses exceed another's, unit by unit. A unit is a row or a cluster of rows.

With new losses a, old losses b and an allowed ratio k, both tests are of d = a − k·b. Neither can
weaken when some a rises, so moving a prediction away from y never turns a failure into a pass.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri, stdtrit

from r2check._inputs.arrays import Array

# The units with the largest losses are kept one by one, and the rest only as sums.
KEPT = 64
# The part of alpha that goes to the test against the old model's own errors.
_BLOW_UP_SHARE = 0.1
# That test fits a Pareto tail to this many of the old losses, and lets chance reach at most this
# many times the largest.
_TAIL, _HEAVIEST = 10, 30.0
# Cutting off raises the t test's size on few units, by about (this many / units)⁴.
_FEW_UNITS = 8


@dataclass(frozen=True)
class Losses:
    """`sums` are Σa, Σb, Σa², Σab and Σb² over the units that are not in `new` and `old`."""

    count: int
    sums: Array
    new: Array
    old: Array

    @staticmethod
    def of(new: Array, old: Array, floor: tuple[float, float] = (-math.inf, -math.inf)) -> "Losses":
        """A unit at or below `floor` in both losses is known not to be among the largest."""
        if len(new) <= 4 * KEPT:
            return Losses(len(new), np.zeros(5), new, old)
        is_kept = np.zeros(len(new), bool)
        is_kept[_largest(new, floor[0])] = is_kept[_largest(old, floor[1])] = True
        kept = is_kept.nonzero()
        a, b = new.copy(), old.copy()
        a[kept] = b[kept] = 0
        return Losses(
            len(new),
            np.array([a.sum(), b.sum(), a.dot(a), a.dot(b), b.dot(b)]),
            new[kept],
            old[kept],
        )

    def merge(self, other: "Losses") -> "Losses":
        both = Losses.of(np.append(self.new, other.new), np.append(self.old, other.old))
        return Losses(
            self.count + other.count, self.sums + other.sums + both.sums, both.new, both.old
        )

    @property
    def floor(self) -> tuple[float, float]:
        if len(self.new) < KEPT:
            return -math.inf, -math.inf
        return np.sort(self.new).item(-KEPT), np.sort(self.old).item(-KEPT)

    @cached_property
    def totals(self) -> tuple[float, float]:
        return float(self.sums[0] + self.new.sum()), float(self.sums[1] + self.old.sum())

    def swapped(self) -> "Losses":
        return Losses(self.count, self.sums[[1, 0, 4, 3, 2]], self.old, self.new)

    def exceed(self, ratio: float, alpha: float) -> bool:
        """Whether Σa is above `ratio` times Σb, beyond chance."""
        return self.exceed_steadily(ratio, alpha * (1 - _BLOW_UP_SHARE)) or self._blow_up(
            ratio, alpha * _BLOW_UP_SHARE
        )

    def exceed_steadily(self, ratio: float, alpha: float) -> bool:
        """The paired t test, on d cut off from above wherever that makes t largest.

        Cutting off only lowers the mean, so the test stays valid, and no unit can widen its own
        interval. t rises with Σd/√Σd², for which the best cut is Σd²/Σd over the units below it.
        """
        if (total := self.totals[0] - ratio * self.totals[1]) <= 0 or self.count < 2:
            return total > 0
        a, b, aa, ab, bb = self.sums.tolist()
        d = np.sort(self.new - ratio * self.old)
        below, squares = d.cumsum() - d + (a - ratio * b), (d * d).cumsum() - d * d
        squares += max(aa - 2 * ratio * ab + ratio * ratio * bb, 0)
        lower = np.maximum(np.append(d[0], d[:-1]), 0)
        cut = np.minimum(
            np.maximum(
                np.where(below > 0, squares, np.inf) / np.maximum(abs(below), 1e-300), lower
            ),
            d,
        )
        above = np.arange(len(d), 0, -1)
        best = ((below + above * cut) / np.sqrt(squares + above * cut * cut + 1e-300))[d > 0].max(
            initial=0
        )
        t = _critical(self.count, alpha / (1 + (_FEW_UNITS / self.count) ** 4))
        return bool(best**2 * (self.count - 1 + t * t) > t * t * self.count)

    def _blow_up(self, ratio: float, alpha: float) -> bool:
        """Against what chance could do to a model with the old one's errors, far tail included."""
        new, old = self.totals
        variance = max(self.sums[4] + self.old @ self.old - old * old / self.count, 0)
        excess = new - ratio * (old - float(ndtri(alpha)) * math.sqrt(2 * variance))
        if excess <= 0:
            return False
        top = np.sort(self.old)[::-1][: _TAIL + 1] + 1e-300
        logs, count = float(np.log(top / top[-1]).sum()), max(len(top) - 1, 1)
        reach = math.log(top[-1]) + logs * ((count / alpha) ** (1 / count) - 1)
        heaviest = math.log(_HEAVIEST * top[0])
        return excess > ratio * math.exp(min(reach, heaviest) if count == _TAIL else heaviest)

    def margin_of_error(self, alpha: float) -> float:
        """Of log(Σa/Σb), by the delta method."""
        new, old = self.totals
        if self.count < 2 or min(new, old) <= 0:
            return 0.0
        _, _, aa, ab, bb = self.sums.tolist()
        pull = self.new / new - self.old / old
        variance = max(aa / new**2 - 2 * ab / new / old + bb / old**2, 0) + float(pull @ pull)
        return _critical(self.count, alpha * (1 - _BLOW_UP_SHARE)) * math.sqrt(
            variance * self.count / (self.count - 1)
        )


def _largest(values: Array, floor: float) -> Array:
    above = np.flatnonzero(values > floor) if floor > -math.inf else None
    if above is None:
        return values.argpartition(-KEPT)[-KEPT:]
    return above if len(above) <= KEPT else above[values[above].argpartition(-KEPT)[-KEPT:]]


def _critical(count: int, alpha: float) -> float:
    return -float(stdtrit(count - 1, alpha))
