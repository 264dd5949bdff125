"""The rules that turn what was seen into a pass or a failure."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from scipy.special import stdtr

from r2check._inputs.sources import InMemory, Source
from r2check._inputs.tables import Table
from r2check._inputs.threads import serial_blas
from r2check._metrics.interval import Interval, r2_bounds, r2_influence, rmse_bounds
from r2check._metrics.moments import Moments
from r2check._records import Finding
from r2check._verdict import look, notes
from r2check._verdict.places import Places, listed, locate
from r2check._verdict.repeats import without_copies
from r2check._verdict.search import REPEATED_UP_TO
from r2check._verdict.sensitivity import ASSURED, detectable_share
from r2check._verdict.survey import Survey, fullest_features
from r2check._verdict.thinning import Points, thinned_pair

# Without min_r2, predictions must correlate with y at this one-sided level.
_SKILL_ALPHA = 0.05


@dataclass(frozen=True)
class Limits:
    min_r2: float | None
    max_rmse: float | None
    max_missed_share: float | None
    negligible_r2: float
    alpha: float


@dataclass
class Verdict:
    """If `of_other_rows`, the missed share and reachable R² leave out the outliers."""

    moments: Moments
    interval: Interval
    points: Points
    has_features: bool
    reachable_r2: float
    missed_share: float = 0.0
    detectable_share: float = 1.0
    searched: bool = False
    of_other_rows: bool = False
    places: Places | None = None
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)


def judge(rows: Source[Table], limits: Limits) -> Verdict:
    with serial_blas(len(rows.part) if isinstance(rows, InMemory) else 0):
        return _judge(rows, limits)


def _judge(rows: Source[Table], limits: Limits) -> Verdict:
    remarks: list[str] = []
    if isinstance(rows, InMemory):
        table, kept = rows.part, fullest_features(rows.part)
        if len(kept) < len(table.features):
            rows = InMemory(replace(table, features=kept))
            remarks.append(
                f"Only the {len(kept):,} fullest columns were searched; the rest were left out."
            )
    found = look.surveyed(rows)
    m = found.moments
    if not isinstance(rows, InMemory) and m.n <= REPEATED_UP_TO:
        # Rows that fit in a few blocks get the extra rounds without the extra passes.
        return judge(InMemory(rows.reduce(lambda table: table, Table.followed_by)), limits)
    has_features = len(found.profiles) > 1 + found.has_time
    if m.sst and isinstance(rows, InMemory) and (distinct := without_copies(rows.part, found)):
        rows = InMemory(distinct)
        found = look.surveyed(rows)
        remarks.append(
            f"Rows repeat exactly, and each counts once: {len(distinct):,} are distinct."
        )
    influence, points = rows.reduce(partial(_overview, found.moments), _merge_overviews)
    verdict = Verdict(
        m, r2_bounds(found.moments, influence), points, has_features, m.r2, notes=remarks
    )
    _check_structure(rows, found, limits, verdict)
    _check_limits(found.moments, influence, limits, verdict)
    return verdict


def _overview(m: Moments, table: Table) -> tuple[Any, Points]:
    return r2_influence(m, table.pair), thinned_pair(m.n, table.pair)


def _merge_overviews(a: tuple[Any, Points], b: tuple[Any, Points]) -> tuple[Any, Points]:
    return a[0] + b[0], a[1].merge(b[1])


def _check_structure(rows: Source[Table], found: Survey, limits: Limits, verdict: Verdict) -> None:
    exact = look.is_exact(found)
    outliers = None if exact else look.dominating_rows(found)
    verdict.notes += notes.about_rows(found, outliers)
    if not look.can_search(found):
        _abstain(found, limits, verdict)
        return
    first = seen = look.look(rows, found, limits.alpha)
    if outliers and not _is_material(first, limits):
        second = look.look_again(first, outliers, limits.alpha)
        if second and _is_material(second, limits):
            seen, verdict.of_other_rows = second, True
    verdict.searched = True
    verdict.missed_share = seen.structure.share
    verdict.reachable_r2 = seen.layout.survey.moments.r2 + _worth(seen)
    least = max(
        limits.max_missed_share or 0.0,
        min(limits.negligible_r2 * found.moments.sst / found.moments.sse, 1.0),
    )
    verdict.detectable_share = detectable_share(first, limits.alpha, least)
    if seen.structure.parts:
        verdict.places = locate(seen.layout, seen.structure)
    if verdict.places and _is_material(seen, limits):
        verdict.findings += verdict.places.findings
        verdict.advice += [*notes.likely_causes(seen), *_remedies(seen, verdict)]
    else:
        if verdict.places:
            verdict.notes.append(
                f"Within the limits: {_lower_first(verdict.places.findings[0].message)}"
            )
        verdict.notes += notes.about_noise(seen)
    verdict.notes += notes.about_search(first)


def _lower_first(text: str) -> str:
    return text[0].lower() + text[1:]


def _worth(seen: look.Look) -> float:
    return seen.structure.share * (1 - seen.layout.survey.moments.r2)


def _is_material(seen: look.Look, limits: Limits) -> bool:
    limit, structure = limits.max_missed_share, seen.structure
    if limit is None or structure.share <= limit or structure.assured < ASSURED * limit:
        return False
    return _worth(seen) > limits.negligible_r2


def _abstain(found: Survey, limits: Limits, verdict: Verdict) -> None:
    n = found.moments.n
    if n < look.LEAST_ROWS:
        message = (
            f"{n} rows are too few to judge structure, which takes at least {look.LEAST_ROWS}."
        )
        if limits.max_missed_share is None:
            verdict.notes.append(message)
        else:
            verdict.findings.append(Finding("too_few_rows", message))
            verdict.advice.append("Check more rows, or pass max_missed_share=None with a min_r2.")
    elif look.is_exact(found):
        verdict.notes.append("The fit is exact, to rounding.")
    else:
        verdict.notes.append(
            f"Structure was not judged: only {look.informative_rows(found)} rows of y_true differ "
            "from its commonest value, too few to be informative."
        )


def _remedies(seen: look.Look, verdict: Verdict) -> Iterator[str]:
    first = verdict.findings[0]
    named = [name for name in first.features if name != "the prediction"]
    if named:
        yield f"Give the model a term for {listed(named)}, or check the encoding."
    elif not first.features:
        yield "Refit the intercept, or look for a shift since the model was trained."
    elif first.features and not verdict.has_features:
        yield "Pass X= to see which feature is behind this."
    elif first.features:
        yield "Try a transform of y or a more flexible model."
    if not seen.layout.dependent:
        yield "If rows are clustered or serial, say so with groups= or time=."
    share = min(math.floor(verdict.missed_share * 100) + 1, 100) / 100
    worth = _rounded_up(_worth(seen))
    yield f"To accept it, pass negligible_r2={worth:.2g} or max_missed_share={share:g}."


def _rounded_up(value: float) -> float:
    if math.isinf(value):
        return value
    step = 10.0 ** (math.floor(math.log10(value)) - 1)
    return float((math.floor(value / step) + 1) * step)


def _check_limits(m: Moments, influence: Any, limits: Limits, verdict: Verdict) -> None:
    checks = []
    if limits.min_r2 is not None:
        checks.append(("min_r2", "R²", limits.min_r2, verdict.interval, 1))
    if limits.max_rmse is not None:
        checks.append(("max_rmse", "RMSE", limits.max_rmse, rmse_bounds(m, influence), -1))
    for name, score, limit, interval, better in checks:
        if better * interval.estimate < better * limit:
            side, gap = "below" if better > 0 else "above", abs(interval.estimate - limit)
            message = f"{score} {interval.estimate:.4g} is {side} {name}={limit:g}, by {gap:.2g}."
            verdict.findings.append(Finding(name, message))
            if verdict.searched and not verdict.missed_share:
                verdict.advice.append(
                    f"No missed structure explains it: find better features, or relax {name}."
                )
        if interval.low < limit < interval.high:
            verdict.notes.append(
                f"This test is fragile: {name}={limit:g} lies within the sampling noise of {score} "
                f"({interval.low:.3g} to {interval.high:.3g}), so other rows could flip it."
            )
    if limits.min_r2 is None and (lack := _lack_of_skill(m)):
        verdict.findings.append(Finding("no_skill", f"The model shows no skill: {lack}."))
        verdict.advice.append('If no skill is expected, pass min_r2=float("-inf").')


def _lack_of_skill(m: Moments) -> str | None:
    if m.r2 <= 1e-12:
        return f"R² {m.r2 if m.r2 < -1e-12 else 0:.3g} is no better than predicting the mean"
    df, r = max(m.effective_rows - 2, 1e-9), m.correlation
    if stdtr(df, -r * math.sqrt(df / max(1 - r * r, 1e-300))) > _SKILL_ALPHA:
        return f"the predictions' correlation with y_true, {r:.2g}, could be chance"
    return None
