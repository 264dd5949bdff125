"""Look at one set of rows: the passes in order, and a second look without gross outliers."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from r2check._inputs.arrays import Array
from r2check._inputs.sources import InMemory, Source, add
from r2check._inputs.tables import Table
from r2check._metrics.moments import settled
from r2check._metrics.rounding import ordinary_spread, rounding_error
from r2check._verdict import noise
from r2check._verdict.confirm import gram_of
from r2check._verdict.frame import Frame
from r2check._verdict.layout import Layout
from r2check._verdict.probes.base import Shape
from r2check._verdict.probes.bias import OFFSET
from r2check._verdict.reweighting import reweighted
from r2check._verdict.scan import Scanner
from r2check._verdict.search import (
    Part,
    Structure,
    corrected,
    first_sums,
    line,
    regression,
    search,
)
from r2check._verdict.smoothness import smooth_curve
from r2check._verdict.survey import Survey, error_sizes, survey

LEAST_ROWS = 8
# A target that differs from its commonest value on fewer rows than this cannot show structure.
LEAST_INFORMATIVE = 4
# Residuals below this share of y's spread are a solver's rounding.
_EXACT_SPREAD = 3e-5
# If the screen promised this share, and under this part of it is assured, reweight and try again.
_WORTH_A_RETRY, _SETTLED = 0.08, 0.25
# Outliers are this many RMSEs of the other rows out, and at most this share of the rows...
_OUTLYING, _MOST_OUTLIERS = 5, 0.05
# ...and dominate if they hold this share of the squared error.
_DOMINATING = 0.25
# Errors this many times the next are faulty rows. Without such a gap they may be the noise's own
# long tail, and cutting that off leaves a bias where the noise is large...
_GAP = 2.0
# ...so structure must then be this share of what is left.
_SHARE_UNDER_A_TAIL = 0.4
# The second look has this part of alpha. The probes' own tests overlap enough to leave it over.
_SECOND_LOOK = 0.1


@dataclass(frozen=True)
class Look:
    layout: Layout
    structure: Structure
    noise: noise.Noise


@dataclass(frozen=True)
class Outliers:
    """`least` is the smallest of their errors. They `stand_apart` if a gap lies below it."""

    rows: tuple[int, ...]
    share: float
    least: float
    stand_apart: bool


def surveyed(rows: Source[Table]) -> Survey:
    found = rows.reduce(partial(survey, is_whole=isinstance(rows, InMemory)), Survey.merge)
    found.moments = settled(found.moments, rows.map(lambda table: table.pair))
    return found


def is_exact(found: Survey) -> bool:
    m = found.moments
    spread = ordinary_spread(found.target.knots, m)
    return m.rmse <= max(_EXACT_SPREAD * spread, rounding_error(m, spread, m.rounding))


def informative_rows(found: Survey) -> int:
    return found.moments.n - int(found.target.counts.max())


def can_search(found: Survey) -> bool:
    enough = found.moments.n >= LEAST_ROWS and informative_rows(found) >= LEAST_INFORMATIVE
    return enough and not is_exact(found)


def look(rows: Source[Table], found: Survey, alpha: float) -> Look:
    layout = Layout(rows, found)
    scanner = Scanner(layout)

    def sums(frame: Frame) -> list[Any]:
        return [first_sums(scanner, frame), noise.sums(frame)]

    totals, noise_totals = layout.total(sums, add)
    structure, scatter = search(scanner, totals, alpha), noise.Noise(layout, noise_totals)
    if structure.promised > _WORTH_A_RETRY and structure.assured < _SETTLED * structure.promised:
        retry = reweighted(layout, structure, scatter.mean_error, alpha) or structure
        assured = max(structure.assured, retry.assured)
        structure = replace(max(structure, retry, key=lambda each: each.share), assured=assured)
    curve = smooth_curve(layout, alpha)
    if curve and structure.assured < curve.share / 2:
        shape = Shape("a smooth curve", (curve.axis,), lambda frame: frame.r)
        if curve.share > structure.share:
            structure.parts = [Part(shape, curve.share)]
        structure.assured = curve.share / 2
    return Look(layout, structure, scatter)


def dominating_rows(found: Survey) -> Outliers | None:
    m = found.moments
    if not m.sse:
        return None
    most = min(max(int(_MOST_OUTLIERS * m.n), 1), len(found.worst) - 1)
    largest = (float(found.worst[0]) / m.unit / math.sqrt(m.weight_unit)) ** 2 / m.sse
    if largest * m.n <= _OUTLYING**2 * (1 - most * largest):
        return None
    shares: Array = (found.worst[:most] / m.unit / math.sqrt(m.weight_unit)) ** 2 / m.sse
    together = shares.cumsum()
    outlying = shares * (m.n - np.arange(1, most + 1)) > _OUTLYING**2 * (1 - together)
    outlying &= together >= _DOMINATING
    apart = outlying & (found.worst[:most] > _GAP * found.worst[1 : most + 1])
    count = int((apart if apart.any() else outlying).nonzero()[0].max(initial=-1)) + 1
    if not count:
        return None
    rows = tuple(found.worst_rows[:count].tolist())
    share = min(float(together[count - 1]), 1.0)
    return Outliers(rows, share, float(found.worst[count - 1]), bool(apart.any()))


def look_again(first: Look, outliers: Outliers, alpha: float) -> Look | None:
    """Without the outliers, and forgiving the bias and tilt that they may have given the fit."""
    axes = first.layout.axes
    lines = [line(j) for j in first.layout.numeric[:1] if not axes[j].column or len(axes) == 1]
    shapes, layout = [OFFSET, *lines, *first.structure.fitted], first.layout

    def others(table: Table) -> Table:
        return table.take(np.flatnonzero(error_sizes(table.pair) < outliers.least))

    rest = layout.rows.map(others)
    terms = regression(shapes, gram_of(layout.over(rest), shapes))
    rest = rest.map(partial(corrected, layout, terms))
    found = surveyed(rest)
    found.moments.rounding = layout.survey.moments.rounding
    if not can_search(found) or not found.moments.y.ss:
        return None
    second = look(rest, found, alpha * _SECOND_LOOK)
    return (
        second if outliers.stand_apart or second.structure.assured > _SHARE_UNDER_A_TAIL else None
    )
