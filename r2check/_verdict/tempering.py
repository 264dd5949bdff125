"""Shapes that lean less on rows far out along a skewed feature.

Making a shape orthogonal to a fitted slope loads it onto the furthest rows, where no test can
tell structure from noise. Multiplying by Mallows' weights first keeps it orthogonal, and moves
its evidence to where the rows are.
"""

from dataclasses import replace

import numpy as np

from r2check._inputs.arrays import Array
from r2check._verdict.confirm import whitener
from r2check._verdict.frame import Frame
from r2check._verdict.layout import Layout
from r2check._verdict.probes.base import Shape
from r2check._verdict.scan import Candidate

# A row this many standard scores out counts half.
_HALF_AT = 2.0
# An axis has far rows if its extremes reach beyond this many.
_FAR = 3.5
# The tempered shapes' part of alpha, beside that of the plain ones.
_LEVEL = 0.3


def tempered(layout: Layout, base: list[Shape], candidates: list[Candidate]) -> list[Candidate]:
    """Empty if no axis in play has far rows."""
    candidates = [c for c in candidates if c.shape.axes and not c.shape.leverage]
    in_play = {j for shape in base + [c.shape for c in candidates] for j in shape.axes}
    axes = [j for j in layout.numeric if j in in_play and layout.number(j).reach > _FAR]
    if not axes or not candidates:
        return []

    def trust(frame: Frame) -> Array:
        return np.asarray(1 / (1 + (frame.z.stack(axes) ** 2).max(axis=0) / _HALF_AT**2))

    def base_values(frame: Frame) -> Array:
        return np.array([shape.values(frame) for shape in base])

    def products(frame: Frame) -> Array:
        fixed = base_values(frame)
        others = np.vstack([fixed, *(c.shape.values(frame) for c in candidates)])
        return np.asarray(fixed * frame.weighted(trust(frame)) @ others.T)

    gram = layout.total(products)
    whiten = whitener(gram[:, : len(base)])

    def temper(candidate: Candidate, along: Array) -> Candidate:
        def values(frame: Frame) -> Array:
            rest = candidate.shape.values(frame) - along @ base_values(frame)
            return np.asarray(trust(frame) * rest)

        shape = replace(candidate.shape, values=values)
        return replace(candidate, shape=shape, level=_LEVEL * candidate.level)

    return list(map(temper, candidates, (whiten.T @ whiten @ gram[:, len(base) :]).T))
