"""Apply the rules to a judgement, and gather the findings, notes and advice of its report."""

import math
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from r2check._inputs.pairs import Pair
from r2check._inputs.sources import InMemory, Source, add
from r2check._inputs.tables import PREDICTION, Table
from r2check._losses import SQUARED_ERROR
from r2check._metrics.interval import Interval, r2_bounds, r2_influence, rmse_bounds
from r2check._metrics.moments import moments
from r2check._records import Finding, Picture
from r2check._text import plain
from r2check._verdict import decide, policy
from r2check._verdict.decide import Limits, Look
from r2check._verdict.explain import advice, charts, notes, places, words
from r2check._verdict.explain.suspects import with_suspects
from r2check._verdict.outliers import informative_rows
from r2check._verdict.pipeline import Judgement

# An exact fit on this many rows is too good to be true of measured data.
_ROWS_FOR_LEAKAGE = 100


@dataclass(frozen=True)
class Account:
    """What one rule has to say."""

    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()
    advice: tuple[str, ...] = ()
    chart: dict[str, Any] = field(default_factory=dict)
    picture: Picture = field(default_factory=dict)

    def __add__(self, other: "Account") -> "Account":
        texts = self.findings + other.findings, self.notes + other.notes, self.advice + other.advice
        return Account(*texts, self.chart or other.chart, self.picture or other.picture)


@dataclass(frozen=True)
class Verdict:
    """`summary` says what was missed, or what could have been."""

    account: Account
    interval: Interval
    reachable: float
    missed_share: float = 0.0
    detectable_share: float = 1.0
    p_value: float = 1.0
    summary: str = ""
    is_weak: bool = False


def verdict(judged: Judgement, rows: Source[Table], limits: Limits) -> Verdict:
    r2, rmse = _intervals(judged, rows)
    general = Account(
        notes=(*notes.about_rows(judged, limits.loss), *notes.about_accepted(judged, limits))
    )
    found = _searched(judged, rows, limits, r2) if judged.looks else _unsearched(judged, limits, r2)
    is_explained = bool(found.missed_share) or not judged.looks
    account = general + found.account + _limit(r2, "min_r2", limits.min_r2, is_explained)
    account += _limit(rmse, "max_rmse", limits.max_rmse, is_explained) + _skill(judged, limits)
    if not account.findings and not judged.summary.is_exact:
        account += _power(found.detectable_share, limits)
    if not account.picture:
        account += Account(picture=charts.picture(judged.table, limits.loss, judged.unit))
    return replace(found, account=account)


def _intervals(judged: Judgement, rows: Source[Table]) -> tuple[Interval, Interval]:
    """Of R² and of the RMSE. Copies of a row make them no narrower."""
    whole = m = judged.summary.moments
    pairs = rows.map(lambda table: table.pair)
    if judged.copies:
        pairs = InMemory(Pair(judged.table.pair.y, judged.table.pair.pred, judged.table.weights()))
        m = moments(pairs)
    influence, whole = pairs.reduce(partial(r2_influence, m), add), replace(whole, n=m.n)
    return r2_bounds(whole, influence), rmse_bounds(whole, influence)


def _unsearched(judged: Judgement, limits: Limits, r2: Interval) -> Verdict:
    n, found = len(judged.table), Verdict(Account(), r2, judged.summary.d2)
    if n < policy.LEAST_ROWS:
        text = f"{n} rows are too few to judge structure, which takes at least {policy.LEAST_ROWS}."
        remedy = "Check more rows, or pass max_missed_share=None with a min_r2."
        failure = Account((Finding("too_few_rows", text, rows=n),), advice=(remedy,))
        return replace(
            found, account=Account(notes=(text,)) if limits.max_missed_share is None else failure
        )
    if judged.summary.is_exact:
        leak = " If y_true was measured, suspect leakage: the model may have been given it."
        text = "The fit is exact, to rounding." + leak * (n >= _ROWS_FOR_LEAKAGE)
        return replace(found, account=Account(notes=(text,)), detectable_share=0.0)
    if judged.accepted:
        text = "Apart from the accepted structure, the fit is exact."
        return replace(found, account=Account(notes=(text,)), detectable_share=0.0)
    text = (
        f"Structure was not judged: only {informative_rows(judged.table)} rows of y_true differ "
        "from its commonest value, too few to be informative."
    )
    return replace(found, account=Account(notes=(text,)), is_weak=True)


def _searched(judged: Judgement, rows: Source[Table], limits: Limits, r2: Interval) -> Verdict:
    first = judged.looks[0]
    failing = [each for each in judged.looks if decide.fails(each, limits)]
    look = max(
        failing,
        key=lambda each: (decide.has_wild_predictions(each, limits), each.share),
        default=first,
    )
    structure, detectable = look.search.structure, decide.detectable_share(first, limits)
    share = structure.cautious if structure else 0.0
    account = _wild(judged, look, limits) + _structure(judged, look, rows, limits)
    if decide.has_wild_predictions(look, limits) and look.wild:
        share = max(share, look.wild.share)
    reachable, is_weak = 1 - (1 - share) * min(1 - look.d2, 1e300), detectable > policy.WEAK_PASS
    if account.findings:
        summary = _what_was_missed(look, share, reachable, limits, look is not first)
    else:
        account += _inconclusive(judged.looks, limits) + Account(
            notes=tuple(notes.about_noise(first.search, limits.loss))
        )
        summary = "" if account.findings else _what_could_hide(first, detectable, limits)
    if account.findings:
        account += Account(advice=(advice.looser_limits(judged.looks, limits),))
    remarks = (
        *notes.about_large_errors(first.search),
        *notes.about_search(first.search, judged.summary.census.columns),
    )
    p_value = decide.harmonic_sum([each.p_value for each in judged.looks])
    return Verdict(
        account + Account(notes=remarks),
        r2,
        reachable,
        share,
        detectable,
        p_value,
        summary,
        is_weak,
    )


def _structure(judged: Judgement, look: Look, rows: Source[Table], limits: Limits) -> Account:
    data, structure, loss = look.search.data, look.search.structure, limits.loss
    if not structure or not structure.share:
        return Account()
    found = places.places(data, structure, loss)
    is_whole = not judged.accepted and look is judged.looks[0]
    if not is_whole or judged.summary.census.columns > len(data.table.features):
        pair = data.table.pair
        rows = InMemory(
            replace(
                data.table, pair=replace(pair, y=pair.y * judged.unit, pred=pair.pred * judged.unit)
            )
        )
    totals = places.totals_of(
        [place.region for place in found], rows, judged.summary.moments.weight_unit
    )
    findings = places.findings(data, found, totals, loss, structure.cautious / structure.share)
    # A bias shows along any feature, so another place chooses where to draw.
    drawn = next((place for place in found if place.features), found[0])
    along = data.features[drawn.features[0]] if drawn.features else None
    picture = charts.picture(data.table, loss, judged.unit, along, structure.corrected)
    if not decide.is_material(look, limits):
        text = findings[0].message
        return Account(notes=(f"Within the limits: {text[0].lower()}{text[1:]}",), picture=picture)
    if not decide.has_wild_predictions(look, limits):
        findings[0] = with_suspects(findings[0], found[0].function.features, look.search, loss)
    steps = (
        *advice.causes(look, limits, judged.summary.moments if is_whole else None, judged.unit),
        *advice.remedies(look, found, limits),
    )
    return Account(
        tuple(findings), (), steps, charts.chart(data, drawn, loss, judged.unit), picture
    )


def _wild(judged: Judgement, look: Look, limits: Limits) -> Account:
    if not (look.wild and decide.has_wild_predictions(look, limits)):
        return Account()
    table, rows, unit = look.search.data.table, look.wild.rows, judged.unit
    y, pred = table.pair.y * unit, table.pair.pred * unit
    place = words.positions(table.positions[rows].tolist())
    held = f"{places.percent(look.wild.share)} of {words.error_of(limits.loss)}"
    if limits.loss != SQUARED_ERROR:
        held += f", {places.percent(look.wild.squared_share)} of the squared error"
    message = (
        f"Wild predictions ({held}):"
        f" {len(rows):,} lie{'s' * (len(rows) == 1)} far outside the range of y_true,"
        f" {plain(y.min())} to {plain(y.max())} ({place}). The worst is {plain(pred[rows[0]])},"
        f" where y_true is {plain(y[rows[0]])}."
    )
    size = float(np.mean((y - pred)[rows]))
    finding = Finding(
        "wild_predictions",
        message,
        (PREDICTION,),
        look.wild.share,
        place,
        size,
        look.wild_p_value,
        len(rows),
    )
    remedy = "Look at those rows' inputs, or bound the predictions."
    return Account((with_suspects(finding, (0,), look.search, limits.loss),), advice=(remedy,))


def _inconclusive(looks: tuple[Look, ...], limits: Limits) -> Account:
    look = next((each for each in looks if decide.is_inconclusive(each, limits)), None)
    if not (look and look.doubt):
        return Account()
    evidence, share, data = look.doubt.evidence, look.doubt.share, look.search.data
    function, table = evidence.candidate.function, data.table
    what, pieces = places.named(data, function), math.ceil(evidence.df) + 1
    lack = f"only about {pieces}" if evidence.df < policy.LITTLE_EVIDENCE else "too few"
    message = (
        f"{places.percent(share)} of {words.error_of(limits.loss)} looks like a fault, above all"
        f" {what}. But these rows hold {lack} independent pieces of evidence, so it could be noise"
        " that they share."
    )
    size = float(np.average(table.pair.y - table.pair.pred, weights=table.weights()))
    names = tuple(map(data.column_name, function.features))
    finding = Finding(
        "inconclusive", message, names, share, "all rows", size, evidence.p_value, len(table)
    )
    more = " or ".join(
        ["more groups"] * bool(table.groups) + ["a longer period"] * bool(table.time)
    )
    return Account((finding,), advice=(f"To settle it, check {more}.",))


def _what_was_missed(
    look: Look, share: float, reachable: float, limits: Limits, of_other_rows: bool
) -> str:
    score, structure = "R²" if limits.loss == SQUARED_ERROR else "D²", look.search.structure
    size = f"{math.floor(share * 100)}%" if share >= 0.01 else places.percent(share)
    text = (
        f"{'Leaving out the outliers, at' if of_other_rows else 'At'} least {size} of"
        f" {words.error_of(limits.loss)} is predictable: {score}"
        f" {plain(reachable, 3 + (reachable > 0.999) + (reachable > 0.9999))} is within reach."
    )
    limit = limits.max_missed_share or 0.0
    if share > limit or not (structure and decide.is_material(look, limits)):
        return text
    if structure.high > limit:
        return f"{text} It could be {structure.high:.0%}, and the limit is {100 * limit:g}%."
    return f"{text} That is little beside the noise, but much of what can be predicted."


def _what_could_hide(look: Look, detectable: float, limits: Limits) -> str:
    search = look.search
    size = (
        "even a large fault"
        if detectable > 0.9
        else f"a fault under about {detectable:.0%} of {words.error_of(limits.loss)}"
    )
    text = f"The error is unexplained, but {size} could have gone unseen."
    if not search.data.table.features:
        text += " Without X=, so could any that does not show along the prediction."
    if detectable > policy.WEAK_PASS and search.evidence and not search.structure:
        lead = min(search.evidence, key=lambda each: each.p / each.candidate.level)
        text += (
            " The strongest lead, which is not confirmed, is"
            f" {places.named(search.data, lead.candidate.function)} (p = {lead.p_value:.2g})."
        )
    return text


def _limit(score: Interval, name: str, limit: float | None, is_explained: bool) -> Account:
    if limit is None:
        return Account()
    label, side, better = ("R²", "below", 1) if name == "min_r2" else ("RMSE", "above", -1)
    fragile = (
        f"This test is fragile: {name}={limit:g} lies within the sampling noise of {label} "
        f"({plain(score.low)} to {plain(score.high)}), so other rows could flip it."
    )
    found = Account(notes=(fragile,) * (score.low < limit < score.high))
    if better * score.estimate >= better * limit:
        return found
    message = (
        f"{label} {plain(score.estimate, 4)} is {side} {name}={limit:g}, by"
        f" {plain(abs(score.estimate - limit), 2)}."
    )
    remedy = f"No missed structure explains it: find better features, or relax {name}."
    return found + Account((Finding(name, message),), advice=(remedy,) * (not is_explained))


def _skill(judged: Judgement, limits: Limits) -> Account:
    summary, loss = judged.summary, limits.loss
    if limits.min_r2 is not None or decide.shows_skill(summary, len(judged.table), loss):
        return Account()
    if summary.d2 > 1e-12:
        lack = (
            f"the predictions' correlation with y_true, {summary.moments.correlation:.2g}, could be"
            " chance"
        )
    else:
        score, rival = ("R²", "the mean") if loss == SQUARED_ERROR else ("D²", "the best constant")
        lack = (
            f"{score} {plain(summary.d2 if summary.d2 < -1e-12 else 0)} is no better than"
            f" predicting {rival}"
        )
    finding = Finding("no_skill", f"The model shows no skill: {lack}.")
    return Account((finding,), advice=('If no skill is expected, pass min_r2=float("-inf").',))


def _power(detectable: float, limits: Limits) -> Account:
    limit = limits.max_detectable_share
    if limit is None or detectable <= limit:
        return Account()
    message = (
        f"A fault of {detectable:.0%} of {words.error_of(limits.loss)} could go unseen, which is"
        f" above max_detectable_share={limit:g}."
    )
    return Account(
        (Finding("low_power", message, share=detectable),),
        advice=("Check more rows, or fewer columns.",),
    )
