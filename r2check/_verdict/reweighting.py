"""Search again with the loud and far rows weighted down.

A fault that is largest on a few such rows leaves no test enough degrees of freedom, though the
other rows show it too. The weights are a smooth function of the axes and of the old weights, so a
right model stays right under them. What is found is then measured under the old weights.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from r2check._inputs.arrays import Array
from r2check._inputs.tables import Table
from r2check._metrics.moments import Moments, moments
from r2check._verdict.confirm import gram_of, whitener
from r2check._verdict.frame import Frame
from r2check._verdict.layout import Layout
from r2check._verdict.probes.base import Shape
from r2check._verdict.probes.bias import OFFSET
from r2check._verdict.scan import Scanner
from r2check._verdict.search import (
    Part,
    Structure,
    beyond,
    combination,
    corrected,
    first_sums,
    regression,
    search,
)

# This search's part of alpha. Its tests overlap with the first search's, which leaves it over.
_LEVEL = 0.5
# The size of the errors is fitted along this many axes, from this many rows.
_MOST_AXES, _LEAST_ROWS = 4, 40
# Carried into the loud rows, a shape can get a smaller share than this by chance.
_LEAST_IMPLIED = 0.15
# Weights fall as this power of that size. 2 would be efficient, if the size were known.
_POWER = 1.5
# Weights also fall as 1/z from this many standard scores out, and as 1/z² from this many, beyond
# which a score says no more about the noise.
_FAR, _FURTHEST = 2.0, 6.0
# Errors under this part of the mean absolute error are all equally quiet.
_QUIET = 0.25
# Likewise weights under this part of the mean weight are all equally light.
_LIGHTEST = 0.1

Trust = Callable[[Frame], Array]


def reweighted(
    layout: Layout, first: Structure, mean_error: float, alpha: float
) -> Structure | None:
    suspects = dict.fromkeys([*layout.numeric[:1], *first.suspects])
    axes = [j for j in suspects if j in layout.scored][:_MOST_AXES]
    if layout.n < _LEAST_ROWS or not axes:
        return None
    trust = _trust(layout, axes, mean_error)
    other = _with_weights(layout, trust, [OFFSET, *first.fitted] if first.fitted else [])
    if other is None:
        return None
    scanner = Scanner(other)
    found = search(scanner, other.total(lambda frame: first_sums(scanner, frame)), alpha * _LEVEL)
    if not found.assured:
        return None
    return _measured(layout, first.fitted, trust, other.survey.moments, found)


def _trust(layout: Layout, axes: list[int], mean_error: float) -> Trust:
    """Weights that fall with a row's distance, and with the size of the errors around it."""

    def basis(frame: Frame) -> Array:
        z = np.array([frame.z[j] for j in axes]).clip(-_FURTHEST, _FURTHEST)
        own = [] if frame.w is None else [np.log(frame.w + _LIGHTEST)]
        return np.vstack([np.ones(frame.size), z, z * z, *own])

    def products(frame: Frame) -> Array:
        rows = basis(frame)
        loudness = np.log(abs(frame.r * frame.root_w) + _QUIET * mean_error)
        return np.asarray(rows.dot(np.vstack([rows, loudness]).T))

    gram = layout.total(products)
    whiten = whitener(gram[:, :-1])
    coef = whiten.T @ (whiten @ gram[:, -1])
    coef[0] -= gram[0, -1] / layout.n

    def trust(frame: Frame) -> Array:
        distance = np.max([frame.z[j] ** 2 for j in axes], axis=0)
        farness = np.sqrt((1 + distance / _FAR**2) * (1 + distance / _FURTHEST**2))
        return np.asarray(np.exp(-_POWER * np.maximum(coef.dot(basis(frame)), 0)) / farness)

    return trust


def _with_weights(layout: Layout, trust: Trust, fitted: list[Shape]) -> Layout | None:
    """The same axes, with the directions that the model fitted refitted under the new weights."""

    def products(frame: Frame) -> Array:
        rows = np.array([*(shape.values(frame) for shape in fitted), frame.r])
        return np.asarray((rows * frame.weighted(trust(frame))).dot(rows.T))

    terms = regression(fitted, layout.total(products)) if fitted else []

    def change(table: Table) -> Table:
        weight = layout.for_each_row(table, lambda frame: frame.weighted(trust(frame)))
        pair = replace(corrected(layout, terms, table).pair, weight=weight)
        # The old prediction stays the axis, so that a shape means the same in both layouts.
        return replace(table, pair=pair, fixed_part=table.columns()[0].values[:])

    rows = layout.rows.map(change)
    found = replace(layout.survey, moments=moments(rows.map(lambda table: table.pair)))
    return Layout(rows, found) if found.moments.sse else None


def _measured(
    layout: Layout, fitted: list[Shape], trust: Trust, m: Moments, found: Structure
) -> Structure:
    """The larger of two shares: the one that was seen, and the one that it implies."""
    unit, n = m.rmse / layout.survey.moments.rmse, layout.n
    base, terms = [OFFSET, *fitted] if fitted else [], found.terms
    whole = Shape("", (), lambda frame: unit * combination(frame, terms))
    trusted = Shape("", (), lambda frame: trust(frame) * whole.values(frame))
    gram = gram_of(layout, [*base, whole, trusted])
    rest = beyond(gram, len(base)) if base else gram
    gain = found.share * unit**2 * m.weight * m.weight_unit
    seen = gain**2 / max(rest.item(1, 1), gain**2 / n) / n
    # In the loud rows, the shape counts for the lesser of its size and the error that it removes.
    size, moment = rest.item(0, 0), max(rest.item(0, -1), 0.0)
    implied = min(size, moment**2 / max(size, 1e-24)) / n
    share = max(seen, implied if implied > _LEAST_IMPLIED else 0.0)
    parts = [Part(part.shape, part.share * share / found.share) for part in found.parts]
    drawn = regression([*base, whole, trusted], gram)
    return Structure(parts, found.assured * share / found.share, drawn, fitted)
