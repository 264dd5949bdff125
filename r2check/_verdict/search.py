"""Find the structure that a model missed, and measure its share of the squared error."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from r2check._inputs.arrays import Array
from r2check._inputs.tables import Table
from r2check._verdict.confirm import Evidence, confirm, gram_of, whitener
from r2check._verdict.frame import Frame
from r2check._verdict.layout import Layout
from r2check._verdict.probes import polynomials, products
from r2check._verdict.probes.base import Shape
from r2check._verdict.probes.bias import OFFSET
from r2check._verdict.scan import LOOSE_ALPHA, Candidate, Scanner

# A strong fault can hide weaker ones, so the search repeats on what is left. With more rows than
# this, everything material shows the first time, and one round bounds the passes.
REPEATED_UP_TO = 50_000
_ROUNDS = 4
_ECHOES_SKIPPED_FROM = 5000
# A round that finds less than this share is the last.
_LEAST_PROGRESS = 0.01
# Residuals this nearly orthogonal to an axis were fitted on it, on these very rows.
_ORTHOGONAL = 1e-7
_MOST_FITTED = 32


@dataclass(frozen=True)
class Part:
    shape: Shape
    share: float


@dataclass
class Structure:
    """What was missed. `assured` is a lower confidence bound on `share`.

    `terms` add up to the missed shape, in units of the RMSE. `fitted` are the directions that
    the residuals are exactly orthogonal to. `promised` is the largest share that the screen saw,
    before any test, and `suspects` are the axes that it saw shapes along, likeliest first.
    """

    parts: list[Part] = field(default_factory=list)
    assured: float = 0.0
    terms: list[tuple[Shape, float]] = field(default_factory=list)
    fitted: list[Shape] = field(default_factory=list)
    promised: float = 0.0
    suspects: list[int] = field(default_factory=list)

    @property
    def share(self) -> float:
        return min(sum(part.share for part in self.parts), 1.0)


def combination(frame: Frame, terms: list[tuple[Shape, float]]) -> Array:
    return sum((size * shape.values(frame) for shape, size in terms), np.zeros(frame.size))


def corrected(layout: Layout, terms: list[tuple[Shape, float]], table: Table) -> Table:
    """The table with these terms added to its predictions."""
    unit = layout.survey.moments.rmse
    pred = layout.for_each_row(table, lambda frame: frame.pred + unit * combination(frame, terms))
    return replace(table, pair=replace(table.pair, pred=pred))


def line(axis: int) -> Shape:
    return Shape(polynomials.SLOPE, (axis,), lambda frame: frame.z[axis])


def first_sums(scanner: Scanner, frame: Frame) -> list[Any]:
    m = scanner.layout.survey.moments
    return scanner.sums(frame, frame.r - m.e.mean / math.sqrt(m.sse / m.weight))


def search(scanner: Scanner, totals: list[Any], alpha: float) -> Structure:
    """`totals` is a pass of `first_sums`."""
    layout = scanner.layout
    m = layout.survey.moments
    found = Structure(fitted=_fitted_directions(scanner, totals))
    if candidates := scanner.candidates(totals, layout.n * m.e.ss / m.sse, alpha):
        _follow(scanner, candidates, alpha, found)
        found.promised = max(candidate.gain for candidate in candidates) / layout.n
        found.suspects = [j for candidate in candidates for j in candidate.shape.axes[:3]]
    return found


def _fitted_directions(scanner: Scanner, totals: list[Any]) -> list[Shape]:
    layout = scanner.layout
    moments: dict[int, float] = {}
    if powers := scanner.total_of(polynomials.power_sums, totals):
        moments.update(zip(layout.numeric, powers[1][:, 1].tolist(), strict=True))
    if len(layout.scored) > max(len(layout.numeric), 1):
        pairs = scanner.total_of(products.PAIRS.sums, totals)
        moments.update(zip(products.paired_axes(layout), pairs[3].tolist(), strict=True))
    axes = [j for j, moment in moments.items() if abs(moment) < _ORTHOGONAL * layout.n]
    return list(map(line, layout.leading(axes, _MOST_FITTED))) if 2 * len(axes) <= layout.n else []


def _follow(scanner: Scanner, candidates: list[Candidate], alpha: float, found: Structure) -> None:
    layout = scanner.layout
    base, loose = [OFFSET, *found.fitted], max(LOOSE_ALPHA, alpha)
    candidates, evidence = _examine(layout, base, candidates, alpha)
    # Only tests on the untouched residuals can decide; the later rounds just measure.
    significant = _convinced(candidates, evidence, alpha)
    if not significant.any():
        return
    noise = float(evidence.variance[significant.argmax()])
    rounds = _ROUNDS if layout.n <= REPEATED_UP_TO else 1
    for remaining in reversed(range(rounds)):
        before = found.share
        base, left = _choose(layout, base, candidates, evidence, loose, found)
        if not remaining or found.share - before < _LEAST_PROGRESS or left < 1e-3 * layout.n:
            break
        totals = layout.total(lambda f: scanner.sums(f, f.r - combination(f, found.terms)))
        counted = [part.shape for part in found.parts]
        candidates = [c for c in scanner.candidates(totals, left, loose) if c.shape not in counted]
        if not candidates:
            break
        candidates, evidence = _examine(layout, base, candidates, loose)
    margin = -ndtri(alpha) * math.sqrt(noise / layout.n)
    found.assured = max(math.sqrt(found.share) - margin, 0.0) ** 2


def _examine(
    layout: Layout, base: list[Shape], candidates: list[Candidate], alpha: float
) -> tuple[list[Candidate], Evidence]:
    gram, k = gram_of(layout, base + [c.shape for c in candidates]), len(base)
    if layout.n >= _ECHOES_SKIPPED_FROM:
        # With this many rows a real fault usually convinces at once, and its echoes need no test.
        rest = beyond(gram, k)
        noise = rest[-1, -1] / layout.n
        picks = _forward_selection(
            layout, candidates, gram.diagonal()[k:-1], rest, lambda *_: noise
        )
        kept = sorted(
            {0, *(i for i, _ in picks), *(i for i, c in enumerate(candidates) if c.shape is OFFSET)}
        )
        used, few = [*range(k), *(k + i for i in kept), -1], [candidates[i] for i in kept]
        evidence = confirm(layout, base, [c.shape for c in few], gram[used][:, used])
        doubted = sum(
            c.gain
            for c, sure in zip(few, _convinced(few, evidence, alpha), strict=True)
            if not sure
        )
        if doubted < _LEAST_PROGRESS * layout.n or len(few) == len(candidates):
            return few, evidence
    return candidates, confirm(layout, base, [c.shape for c in candidates], gram)


def _convinced(candidates: list[Candidate], evidence: Evidence, alpha: float) -> Array:
    return np.asarray(evidence.p < alpha * np.array([c.level for c in candidates]))


def beyond(gram: Array, count: int) -> Array:
    """The products of the later functions, once the first `count` are projected out."""
    along = whitener(gram[:count, :count]) @ gram[:count, count:]
    rest: Array = gram[count:, count:] - along.T @ along
    return rest


def _forward_selection(
    layout: Layout,
    candidates: list[Candidate],
    sizes: Array,
    rest: Array,
    noise_of: Callable[[int, float], float],
) -> Iterator[tuple[int, float]]:
    """Each shape that is worth adding, with its gain less the noise in it. Updates `rest`.

    `noise_of` takes a shape's position and the error that would be left beside it.
    """
    floors = (1e-6 * sizes).tolist()
    while True:
        options, (*squares, error), products = [], rest.diagonal().tolist(), rest[-1].tolist()
        for i, (candidate, least) in enumerate(zip(candidates, floors, strict=True)):
            if squares[i] > least:
                gain = products[i] ** 2 / squares[i]
                noise = noise_of(i, max(error - gain, 0))
                options.append(
                    (candidate.merit(gain, noise), -i, gain - candidate.shape.dof * noise)
                )
        merit, place, gain = max(options, default=(0, 0, 0))
        if merit <= 0 or gain < 1e-4 * layout.n:
            return
        rest -= rest[-place, :, None] * (rest[-place] / squares[-place])
        yield -place, float(gain)


def _choose(
    layout: Layout,
    base: list[Shape],
    candidates: list[Candidate],
    evidence: Evidence,
    alpha: float,
    found: Structure,
) -> tuple[list[Shape], float]:
    """Forward selection among the confirmed shapes. Gives the new base and the error left."""
    n, k, gram = layout.n, len(base), evidence.gram
    confirmed = _convinced(candidates, evidence, alpha)
    for i, candidate in enumerate(candidates):
        if confirmed[i] and candidate.shape is OFFSET:
            gain = gram[0, -1] ** 2 / gram[0, 0]
            found.parts.append(Part(OFFSET, max(float(gain - evidence.variance[i]) / n, 0.0)))

    def noise_of(i: int, left: float) -> float:
        """It was measured with only this shape removed."""
        return float(evidence.variance.item(i) * left / max(evidence.left.item(i), 1e-24))

    rest, chosen = beyond(gram, k), []
    sizes = np.where(confirmed, gram.diagonal()[k:-1], np.inf)
    for i, gain in _forward_selection(layout, candidates, sizes, rest, noise_of):
        chosen.append(k + i)
        found.parts.append(Part(candidates[i].shape, gain / n))
    used = [*range(k), *chosen, -1]
    base = base + [candidates[i - k].shape for i in chosen]
    found.terms = regression(base, gram[used][:, used])
    return base, max(float(rest[-1, -1]), 0.0)


def regression(shapes: list[Shape], gram: Array) -> list[tuple[Shape, float]]:
    """The least-squares fit of the residuals, which come last in `gram`, on the shapes."""
    whiten = whitener(gram[:-1, :-1])
    return list(zip(shapes, (whiten.T @ (whiten @ gram[:-1, -1])).tolist(), strict=True))
