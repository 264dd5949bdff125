"""A slope, a bend or an S-curve in the value of one axis; or a bend in every feature at once."""

import math
from functools import reduce

import numpy as np

from r2check._inputs.arrays import Array
from r2check._verdict.frame import Frame
from r2check._verdict.layout import Layout
from r2check._verdict.probes.base import Leads, Probe, Shape, last_orthogonal, stepwise_gains

SLOPE = "a slope"
_NAMES = SLOPE, "a curve", "an S-curve"
_HANKEL = np.add.outer(np.arange(4), np.arange(4))


def numeric_axes(layout: Layout) -> list[int]:
    return layout.numeric


def power_sums(frame: Frame, wr: Array, axes: list[int]) -> tuple[Array, Array]:
    """Σwz^k for k up to 6, and Σwrz^k for k up to 3."""
    z = frame.z.stack(axes)
    square = z * z
    cube = square * z
    heavy_cube, sums = frame.weighted(cube), np.empty((11, len(axes)))
    sums[0], sums[7] = frame.weights.sum(), wr.sum()
    for k, power in enumerate((z, square, cube), 1):
        sums[k], sums[3 + k] = power.dot(frame.weights), np.vecdot(power, heavy_cube)
        sums[7 + k] = power.dot(wr)
    return sums[:7].T, sums[7:].T


def _polynomial(frame: Frame, axis: int, coef: Array) -> Array:
    """Without its constant, which every test removes anyway."""
    z = frame.z[axis]
    values: Array = coef[-1] * z
    for factor in coef[-2:0:-1].tolist():
        values += factor
        values *= z
    return values


def _each(layout: Layout, axes: list[int], sums: tuple[Array, Array]) -> Leads:
    gram = sums[0].take(_HANKEL, axis=1)

    def shape(view: int, variant: int) -> Shape:
        coef, axis = last_orthogonal(gram[view, : variant + 2, : variant + 2]), axes[view]
        return Shape(_NAMES[variant], (axis,), lambda frame: _polynomial(frame, axis, coef))

    return Leads(stepwise_gains(gram, sums[1]), 1, layout.shares_of(axes) / 3, shape)


def _bend(powers: list[float], moments: list[float]) -> tuple[float, float, float]:
    """For z² less its slope on z: that slope, its length, and the residuals' score on it."""
    s0, s1, s2, s3, s4, *_ = powers
    skew = s3 - s1 * s2 / s0
    slope = skew / max(s2 - s1 * s1 / s0, 1e-9)
    size = math.sqrt(max(s4 - s2 * s2 / s0 - slope * skew, 1e-6 * s4 + 1e-9))
    return slope, size, (moments[2] - slope * moments[1]) / size


def _pooled(layout: Layout, axes: list[int], sums: tuple[Array, Array]) -> Leads | None:
    """Each feature's own bend, added up: first all alike, then each as large as it looks."""
    views = [k for k, j in enumerate(axes) if layout.axes[j].column and layout.axes[j].distinct > 2]
    if len(views) < 2:
        return None
    powers, moments = sums[0].tolist(), sums[1].tolist()
    slope, size, score = zip(*(_bend(powers[k], moments[k]) for k in views), strict=True)

    def shape(_: int, variant: int) -> Shape:
        terms = [
            (axes[k], np.array([0, -b, 1]) * ((height if variant else 1) / length))
            for k, b, length, height in zip(views, slope, size, score, strict=True)
        ]
        return Shape(
            "curves",
            tuple(axes[views[k]] for k in np.argsort(-np.abs(score))),
            lambda frame: reduce(np.add, (_polynomial(frame, *term) for term in terms)),
            len(views) if variant else 1,
            pooled=True,
        )

    gains = np.array([[sum(score) ** 2 / len(views), math.hypot(*score) ** 2]])
    return Leads(gains, np.array([1, len(views)]), 0.5, shape)


EACH = Probe(0.20, numeric_axes, power_sums, _each)
POOLED = Probe(0.04, numeric_axes, power_sums, _pooled)
