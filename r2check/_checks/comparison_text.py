"""A comparison in words and in a picture."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from r2check._binning.features import binned
from r2check._gates.differences import differences
from r2check._gates.promotion import Contest, Segment
from r2check._gates.rivals import Rivals, table_of
from r2check._inputs.pairs import Pair
from r2check._inputs.sources import Source
from r2check._losses import SQUARED_ERROR
from r2check._records import Finding, Picture
from r2check._report.message import paragraphs, show_r2
from r2check._text import change, plain
from r2check._verdict.explain import charts, words

_MOST_SEGMENTS = 5
# An error that falls by more than this in one step is more often a leak than a better model.
TOO_GOOD = -0.5
LEAKAGE = (
    "A gain this large is often leakage: check that the model was not given y_true or these rows."
)


def reasons(
    found: Contest,
    rows: Source[Rivals],
    figures: dict[str, float],
    margin: float,
    has_features: bool,
) -> tuple[tuple[Finding, ...], tuple[str, ...]]:
    """The findings, which are empty for a pass, and the notes."""
    findings, notes = [*_overall(found, figures, margin)], []
    worst = sorted(found.segments, key=lambda segment: (segment.old - segment.new) * segment.rows)
    for segment in worst[:_MOST_SEGMENTS]:
        text = _went(segment, found)
        names: tuple[str, ...] = (segment.region.conditions[0].feature.name,)
        findings.append(
            Finding(
                "segment",
                f"{text[0].upper()}{text[1:]}.",
                names,
                where=words.where(segment.region),
                size=_rise(segment, found),
                rows=segment.rows,
            )
        )
    if len(worst) > _MOST_SEGMENTS:
        notes.append(f"{len(worst) - _MOST_SEGMENTS:,} more segments are worse.")
    if found.shared:
        notes.append(
            f"The change leaves out {words.rows(found.shared)} on which the old model's error"
            " dwarfs the rest, as far as both models miss alike."
        )
    if figures["change"] < TOO_GOOD <= margin and found.moments.n >= 100:
        notes.append(LEAKAGE)
    if findings and has_features:
        table, columns = table_of(rows, found.scoring, is_whole=False)
        table = replace(table, features=table.features[: len(table.features) - columns])
        data, each = differences(table, found.scoring)
        for difference in each:
            names = tuple(dict.fromkeys(map(data.column_name, difference.features)))
            text = (
                f"The models differ along {words.listed(names)} ({difference.share:.0%} of their"
                f" squared difference): {_went(difference.worst, found)}."
            )
            place = words.where(difference.worst.region)
            findings.append(
                Finding(
                    "difference",
                    text,
                    names,
                    difference.share,
                    place,
                    _rise(difference.worst, found),
                    difference.p_value,
                    difference.worst.rows,
                )
            )
        searched = {feature.position for feature in data.features}
        if flat := [
            c.name
            for k, c in enumerate(table.features, 1)
            if k not in searched and len(np.unique(c.values[:])) == 1
        ]:
            notes.append(f"Every row has the same {words.listed(flat)}: is that a default?")
    return tuple(findings), tuple(notes)


def _overall(found: Contest, figures: dict[str, float], margin: float) -> Iterator[Finding]:
    rows, size = found.moments.n, figures["change"]
    if found.is_worse and margin < 0:
        yield Finding(
            "worse",
            f"It falls short of the gain of {-100 * margin:.3g}% that the margin demands.",
            size=size,
            rows=rows,
        )
    elif found.is_worse:
        offer = (
            f" To accept it, pass margin={math.ceil(figures['low'] * 100 + 1e-9) / 100:g}."
            if figures["low"] < 9
            else ""
        )
        yield Finding(
            "worse",
            f"It is worse by more than the margin of {100 * margin:.3g}%.{offer}",
            size=size,
            rows=rows,
        )
    elif found.lacks_gain:
        yield Finding(
            "no_gain",
            "The margin demands a gain, and these rows show none beyond chance.",
            size=size,
            rows=rows,
        )
    elif found.lost_skill:
        before, after = (show_r2(1 - mean / found.null) for mean in (found.old, found.new))
        name = "R²" if found.scoring.loss == SQUARED_ERROR else "D²"
        text = (
            f"Noise keeps the change within the margin, but {name} fell from {before} to {after}:"
            " much of the old model's skill is gone."
        )
        yield Finding("lost_skill", text, size=size, rows=rows)


def _rise(segment: Segment, found: Contest) -> float:
    new, old = map(found.scoring.score, (segment.new, segment.old))
    return new / old - 1 if old else math.inf


def _went(segment: Segment, found: Contest) -> str:
    new, old = (plain(found.scoring.score(mean), 4) for mean in (segment.new, segment.old))
    place = f"where {words.where(segment.region)} ({words.rows(segment.rows)})"
    return (
        f"{place}, {found.scoring.loss.score} went from {old} to {new}"
        f" ({change(_rise(segment, found), 0)})"
    )


def message(
    findings: tuple[Finding, ...],
    notes: tuple[str, ...],
    figures: dict[str, float],
    score: str,
    margin: float,
) -> str:
    if not findings:
        heading = (
            "The new model is better."
            if figures["high"] < 0
            else "The new model is not clearly worse."
        )
    else:
        heading = {"segment": "The new model is worse in a segment."}.get(
            findings[0].kind,
            (
                "The new model is not good enough."
                if margin < 0
                else "The new model is worse than the old."
            ),
        )
    interval = (
        ""
        if math.isinf(figures["high"])
        else f" (interval {change(figures['low'])} to {change(figures['high'])})"
    )
    lines = [
        heading,
        (
            f"{score[0].upper()}{score[1:]} went from {plain(figures['old_score'], 6)} to"
            f" {plain(figures['score'], 6)} on {figures['n']:,} paired rows:"
            f" {change(figures['change'])}{interval}."
        ),
    ]
    if not findings and figures["high"] > margin:
        lines.append(
            "These rows cannot rule out a loss beyond the margin."
            if margin >= 0
            else "The gain could still be less than the margin."
        )
    return "\n".join(
        paragraphs(lines)
        + paragraphs((finding.message for finding in findings), "- ")
        + paragraphs(notes, "Note: ", "  ")
    )


def picture(found: Contest, rows: Source[Rivals], findings: tuple[Finding, ...]) -> Picture:
    """The two models against each other, and who is nearer along the feature that was named
    first."""
    table, _ = table_of(rows, found.scoring, is_whole=False)
    y, new, old = (np.asarray(v, float) for v in (table.pair.y, table.pair.pred, table.fixed_part))
    name = next((finding.features[0] for finding in findings if finding.features), None)
    along = next(
        (f for column in table.features if column.name == name for f in binned(column, 0, 1)), None
    )
    further = abs(y - new) - abs(y - old)
    drawn = charts.picture(
        replace(table, pair=Pair(new, old)),
        SQUARED_ERROR,
        1.0,
        along,
        residuals=further,
    )
    return drawn | {
        "first": ("New against old", "old prediction", "new prediction"),
        "second": ("Where the new model is further off", "mean"),
        "residual_label": "|new error| − |old error|",
        "axis": drawn["axis"] if along else "the old prediction",
    }
