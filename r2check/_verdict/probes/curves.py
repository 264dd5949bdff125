"""Any smooth curve in the rank of an axis, built from cosines as in Neyman's smooth test."""

from functools import cache, reduce

import numpy as np

from r2check._inputs.arrays import Array
from r2check._verdict.layout import Layout
from r2check._verdict.probes.base import Leads, Probe, Shape, best_fit, cosines, stepwise_gains
from r2check._verdict.probes.boxes import rank_sums
from r2check._verdict.probes.polynomials import numeric_axes

# Numbers of cosines, from a trend to a wiggly curve, and the rows that each cosine needs.
_ORDERS, _ROWS_PER_COSINE = (1, 2, 4, 8, 14, 28), 8
# Cosines a feature, when curves in all the features are added up.
_POOLED_ORDERS, _LEAST_ROWS_TO_POOL = np.array([2, 4]), 120


@cache
def _sum_and_difference(size: int) -> tuple[Array, Array]:
    k = np.arange(size)
    return np.add.outer(k, k), abs(np.subtract.outer(k, k))


def _normal_equations(layout: Layout, sums: Array, order: int) -> tuple[Array, Array]:
    weight, total = sums @ cosines(layout.cells, 2 * order + 1)
    plus, minus = _sum_and_difference(order + 1)
    weight /= 2  # cos a cos b = (cos(a + b) + cos(a − b))/2
    return weight.take(plus, axis=1) + weight.take(minus, axis=1), total[:, : order + 1]


def _curve(layout: Layout, gram: Array, moment: Array, order: int) -> Array:
    """The fitted value in each cell, and 0 for missing values."""
    coef = best_fit(gram[: order + 1, : order + 1], moment[: order + 1])
    curve = np.zeros(layout.cells + 1)
    cosines(layout.cells, order + 1).dot(coef, out=curve[:-1])
    return curve


def _dofs(layout: Layout, axes: list[int], orders: Array) -> Array:
    most = np.array([layout.axes[j].distinct - 1 for j in axes])
    return np.asarray(np.minimum(orders, most[:, None]))


def _each(layout: Layout, axes: list[int], sums: Array) -> Leads:
    orders = np.array([k for k in _ORDERS if k == 1 or k * _ROWS_PER_COSINE <= layout.n])
    gram, moment = _normal_equations(layout, sums, orders[-1])
    gains = stepwise_gains(gram, moment).cumsum(axis=1).take(orders - 1, axis=1)
    dofs = _dofs(layout, axes, orders)

    def shape(view: int, variant: int) -> Shape:
        curve, axis = _curve(layout, gram[view], moment[view], orders[variant]), axes[view]
        name = "a trend" if not variant else "a curve" if orders[variant] <= 4 else "a pattern"
        return Shape(name, (axis,), lambda frame: curve[frame.cell[axis]], dofs.item(view, variant))

    return Leads(gains, dofs, layout.shares_of(axes) / len(orders), shape)


def _pooled(layout: Layout, axes: list[int], sums: Array) -> Leads | None:
    views = [k for k, j in enumerate(axes) if layout.axes[j].column]
    if len(views) < 2 or layout.n < _LEAST_ROWS_TO_POOL:
        return None
    features = [axes[k] for k in views]
    # Cosines of the rank are nearly orthonormal, which is close enough for a screen.
    scores = sums[1, views] @ cosines(layout.cells, _POOLED_ORDERS[-1] + 1)[:, 1:]
    gains = (scores * scores).cumsum(axis=1)[:, _POOLED_ORDERS - 1] * (2 / layout.n)
    dofs = _dofs(layout, features, _POOLED_ORDERS).sum(axis=0)

    def shape(_: int, variant: int) -> Shape:
        order = _POOLED_ORDERS[variant]
        gram, moment = _normal_equations(layout, sums[:, views], order)
        curves = {j: _curve(layout, gram[k], moment[k], order) for k, j in enumerate(features)}
        return Shape(
            "curves",
            tuple(features[k] for k in np.argsort(-gains[:, variant])),
            lambda frame: reduce(np.add, (curve[frame.cell[j]] for j, curve in curves.items())),
            dofs.item(variant),
            pooled=True,
        )

    return Leads(gains.sum(axis=0)[None], dofs, 1 / len(dofs), shape)


EACH = Probe(0.10, numeric_axes, rank_sums, _each)
POOLED = Probe(0.04, numeric_axes, rank_sums, _pooled)
