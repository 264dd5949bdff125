"""What the evidence says about the cause of a failure, and what to do next."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from r2check._losses import SQUARED_ERROR, Quantile
from r2check._metrics.moments import Moments
from r2check._text import plain
from r2check._verdict import decide, policy
from r2check._verdict.decide import Limits, Look
from r2check._verdict.explain import words
from r2check._verdict.explain.places import Place
from r2check._verdict.probes._base import Form
from r2check._verdict.search import Search


def causes(look: Look, limits: Limits, m: Moments | None, unit: float) -> Iterator[str]:
    """`m` holds the moments of the look's rows, if it saw them all as they are."""
    search = look.search
    yield from _clipping(search, look.share, unit)
    if isinstance(limits.loss, Quantile) or not m or not m.p.ss:
        return
    slope = m.slope - 1
    if slope * m.pe > policy.MAIN_CAUSE * look.share * m.sse and limits.loss == SQUARED_ERROR:
        yield (
            f"The predictions vary too {'little' if slope > 0 else 'much'}: y moves"
            f" {plain(m.slope)} for each 1 predicted."
        )
    if look.d2 > policy.COPIED_R2 and _copies_noise(search, slope):
        yield (
            "The predictions follow each row's own noise, as a forest does on its training rows:"
            " check held-out ones."
        )


def _clipping(search: Search, share: float, unit: float) -> Iterator[str]:
    pair = search.data.table.pair
    if not (number := search.data.numbers.get(0)) or search.data.prediction is None:
        return
    if number.distinct <= policy.CLIP_VALUES or not (pair.y * (1 - pair.y)).any():
        return
    errors = pair.y - pair.pred
    missed = share * np.sum(errors**2)
    for end, sign in (len(number.values) - 1, 1), (0, -1):
        beyond = sign * errors[number.codes == end]
        cut = beyond.clip(None, 2 * abs(beyond).mean())
        is_tied = len(cut) > policy.CLIP_TIES * number.counts[1:-1].max()
        is_main = beyond.sum() ** 2 / len(cut) > policy.CLIP_SHARE * missed
        if (
            is_tied
            and is_main
            and cut.sum() > policy.CLIP_EVIDENCE * cut.std() * math.sqrt(len(cut))
        ):
            yield (
                f"The predictions are clipped at {plain(number.values[end] * unit, 4)}:"
                f" {words.rows(len(cut))} have just that value."
            )


def _copies_noise(search: Search, slope: float) -> bool:
    """Whether what no additive fit of the predictions explains is far too small for the errors."""
    data = search.data
    spread = data.numbers[0].scale if 0 in data.numbers else 0.0
    errors = data.table.pair.y - data.table.pair.pred
    for each in search.evidence:
        if each.candidate.function.form is Form.ROUGHNESS and each.p_value < 1e-6 and slope > 0:
            rough = each.candidate.function.values
            if np.corrcoef(rough, errors)[0, 1] > policy.COPIED_CORRELATION:
                return bool(rough @ errors / (rough @ rough) / spread > policy.COPIED_SLOPE + slope)
    return False


def remedies(look: Look, found: list[Place], limits: Limits) -> Iterator[str]:
    search = look.search
    data = search.data
    columns = [
        tuple(
            dict.fromkeys(
                data.column_name(j) for j in place.function.features if j != data.prediction
            )
        )
        for place in found
    ]
    if columns[0] and search.residuals.fitted.features:
        yield f"Give the model a term for {words.listed(columns[0])}, or check the encoding."
    elif columns[0]:
        yield (
            f"Check that the model gets {words.listed(columns[0])} as it did in training, and can"
            " follow it."
        )
    elif not found[0].features:
        yield "Look for a wrong unit, or a shift since the model was trained."
    elif not data.table.features:
        yield "Pass X= to see which feature is behind this."
    elif found[0].function.form is not Form.STEP:
        yield "Recalibrate the predictions, or transform y."
    if not search.dependence.clusterings and any(columns):
        yield "If rows are clustered or serial, say so with groups= or time=."
    entries = [*limits.accept, *filter(None, columns)]
    if columns[0]:
        shown = [names[0] if len(names) == 1 else names for names in dict.fromkeys(entries)]
        yield (
            f"If this fault is known, pass accept={shown!r}, which still watches the other columns."
        )


def looser_limits(looks: Sequence[Look], limits: Limits) -> str:
    """Either of them is enough for every rule, in every look."""
    faults = [
        (f, look) for look in looks for f in (look.search.structure, look.wild, look.doubt) if f
    ]
    worth = min(max(fault.share * (1 - look.d2) for fault, look in faults), 1e300)
    step = 10.0 ** (math.floor(math.log10(worth)) - 1)

    def passes(percent: int) -> bool:
        looser = replace(limits, max_missed_share=percent / 100)
        return not any(
            decide.fails(look, looser) or decide.is_inconclusive(look, looser) for look in looks
        )

    enough = bisect_left(range(100), True, key=passes) / 100
    return (
        f"To loosen the limits, pass negligible_r2={(worth // step + 1) * step:.2g} or"
        f" max_missed_share={enough:g}."
    )
