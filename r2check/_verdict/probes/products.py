"""Products of two or three axes; and the slopes, or the products, of all the features at once."""

from functools import cache, reduce

import numpy as np

from r2check._inputs.arrays import Array
from r2check._verdict.frame import Frame
from r2check._verdict.layout import Layout
from r2check._verdict.probes.base import Leads, Probe, Shape, best_fit, contrast_gains

# The axes that take part, which bounds the work on wide tables.
MOST_PAIRED, MOST_IN_TRIPLES = 256, 12


def paired_axes(layout: Layout) -> list[int]:
    return layout.leading(layout.scored, MOST_PAIRED) if len(layout.scored) > 1 else []


def _product(name: str, axes: list[int]) -> Shape:
    def values(frame: Frame) -> Array:
        return reduce(np.multiply, [frame.cut[j] for j in axes])

    return Shape(name, tuple(dict.fromkeys(axes)), values)


@cache
def _pairs(count: int) -> tuple[Array, Array]:
    first, second = np.triu_indices(count, 1)
    return first, second


@cache
def _above_diagonal(count: int) -> Array:
    return np.triu(np.ones((count, count)), 1)


def _pair_sums(frame: Frame, wr: Array, axes: list[int]) -> list[Array]:
    z, cut = frame.z.stack(axes), frame.cut.stack(axes)
    square = cut * cut
    factors = (cut * wr, cut), (frame.weighted(cut), cut), (frame.weighted(square), square)
    products = np.array([a.dot(b.T) for a, b in factors])
    return [products, frame.weighted(z).dot(z.T), z.dot(frame.weights), z.dot(wr)]


def _each_pair(layout: Layout, axes: list[int], sums: list[Array]) -> Leads:
    first, second = _pairs(len(axes))
    total, mass, square = sums[0][:, first, second]

    def shape(view: int, _: int) -> Shape:
        return _product("an interaction", [axes[first[view]], axes[second[view]]])

    return Leads(contrast_gains(total, mass, square, layout.n)[:, None], 1, 1 / len(first), shape)


def _pooled(layout: Layout, axes: list[int], sums: list[Array]) -> Leads | None:
    """The regression of the residuals on all the features; and all their products, added up."""
    skip = int(not layout.axes[axes[0]].column)
    features = axes[skip:]
    if len(features) < 2:
        return None
    gram, mass, moment = sums[1][skip:, skip:], sums[2][skip:], sums[3][skip:]
    slopes = best_fit(gram - mass[:, None] * (mass / layout.n), moment)
    total = sums[0][0, skip:, skip:] * _above_diagonal(len(features))
    heights = total / np.maximum(sums[0][2, skip:, skip:], 1.0)
    dofs = np.array([len(features), len(features) * (len(features) - 1) // 2])

    def lines(frame: Frame) -> Array:
        return np.asarray(slopes.dot(frame.z.stack(features)))

    def products(frame: Frame) -> Array:
        cut = frame.cut.stack(features)
        values: Array = np.einsum("ij,ij->j", heights.dot(cut), cut)
        return values

    def shape(_: int, variant: int) -> Shape:
        size = (heights + heights.T) ** 2 @ np.ones(len(features)) if variant else abs(slopes)
        involved = tuple(features[k] for k in np.argsort(-size))
        name, values = ("interactions", products) if variant else ("slopes", lines)
        return Shape(name, involved, values, dofs.item(variant), pooled=True)

    return Leads(np.array([[slopes.dot(moment), np.vdot(heights, total)]]), dofs, 0.5, shape)


def _triple_axes(layout: Layout) -> list[int]:
    features = [j for j in layout.scored if layout.axes[j].column]
    return layout.leading(features, MOST_IN_TRIPLES) if len(features) > 1 else []


@cache
def _triples(count: int) -> tuple[Array, Array]:
    """Each product of three that is not a cube, as a pair and a third axis."""
    first, second = _pairs(count)
    third = np.arange(count)
    wanted = (third >= second[:, None]) | (third == first[:, None])
    pair, third = wanted.nonzero()
    return pair, third


def _triple_sums(frame: Frame, wr: Array, axes: list[int]) -> list[Array]:
    # These sums only choose what to confirm, so single precision will do.
    cut = frame.cut.stack(axes).astype(np.float32)
    count = len(axes)
    pairs = np.empty((count * (count - 1) // 2, frame.size), np.float32)
    unfilled = pairs
    for k in range(1, count):
        np.multiply(cut[k - 1], cut[k:], out=unfilled[: count - k])
        unfilled = unfilled[count - k :]
    weighted = cut if frame.w is None else cut * frame.w.astype(np.float32)
    moments = pairs.dot(np.concatenate([cut * wr.astype(np.float32), weighted]).T)
    pairs *= pairs
    return [moments.astype(float), pairs.dot((weighted * cut).T).astype(float)]


def _each_triple(layout: Layout, axes: list[int], sums: list[Array]) -> Leads:
    (first, second), (pair, third) = _pairs(len(axes)), _triples(len(axes))
    total, mass = sums[0][pair, third], sums[0][pair, third + len(axes)]

    def shape(view: int, _: int) -> Shape:
        factors = first[pair[view]], second[pair[view]], third[view]
        return _product("an interaction", [axes[k] for k in factors])

    gains = contrast_gains(total, mass, sums[1][pair, third], layout.n)
    return Leads(gains[:, None], 1, 1 / len(pair), shape)


PAIRS = Probe(0.08, paired_axes, _pair_sums, _each_pair)
POOLED = Probe(0.05, paired_axes, _pair_sums, _pooled)
TRIPLES = Probe(0.04, _triple_axes, _triple_sums, _each_triple)
