"""The text of a verdict."""

import math
from collections.abc import Iterable
from textwrap import wrap
from typing import Any

from r2check._records import Finding
from r2check._report.charts import printable, text_chart
from r2check._text import plain

WIDTH = 96
_HEADLINES = {
    "structure": "the model missed structure in the data",
    "wild_predictions": "some predictions are wild",
    "inconclusive": "these rows can neither confirm nor clear a large fault",
    "low_power": "these rows could hide too large a fault",
    "min_r2": "R² is too low",
    "max_rmse": "RMSE is too high",
    "no_skill": "the model shows no skill",
    "too_few_rows": "too few rows to judge",
}


def show_r2(r2: float, beside: float | None = None) -> str:
    """Three decimals, or as many as it takes to tell the value from 1."""
    gap = 1 - (r2 if beside is None else beside)
    if gap > 1e4:
        return f"{r2:.3g}"
    return f"{r2:.{min(max(3, 1 - math.floor(math.log10(gap))), 12) if gap > 1e-12 else 3}f}"


def paragraphs(texts: Iterable[str], first: str = "", rest: str | None = None) -> list[str]:
    indent = " " * len(first) if rest is None else rest
    return [
        line
        for text in texts
        for line in wrap(
            printable(text),
            WIDTH,
            initial_indent=first,
            subsequent_indent=indent,
            break_long_words=False,
            break_on_hyphens=False,
        )
    ]


def fit_message(
    figures: dict[str, Any],
    findings: tuple[Finding, ...],
    notes: tuple[str, ...],
    *,
    summary: str,
    chart: dict[str, Any],
    advice: tuple[str, ...],
    is_weak: bool,
) -> str:
    r2 = figures["r2"]
    scores = (
        f"R² {show_r2(r2)} (95% interval {show_r2(figures['r2_low'], r2)} to"
        f" {show_r2(figures['r2_high'], r2)}), RMSE {plain(figures['rmse'], 4)}, {figures['n']:,}"
        " rows."
    )
    if figures["loss"] != "squared_error":
        scores = f"D² {show_r2(figures['d2'])} under {figures['loss']}. {scores}"
    lines = paragraphs([_heading(findings, is_weak), scores, summary])
    if findings:
        lines += ["", *paragraphs((finding.message for finding in findings), "- ")]
    if chart:
        lines += ["", *(f"  {line}" for line in text_chart(chart))]
    if advice:
        lines += ["", *paragraphs([f"What to do: {' '.join(dict.fromkeys(advice))}"], "", "  ")]
    return "\n".join(lines + paragraphs(notes, "Note: ", "  "))


def _heading(findings: tuple[Finding, ...], is_weak: bool) -> str:
    kinds = list(dict.fromkeys(finding.kind for finding in findings))
    if not kinds:
        return "No fault found, but the check was weak." if is_weak else "Good fit."
    verdict = "Inconclusive" if set(kinds) <= {"inconclusive", "low_power"} else "Poor fit"
    return f"{verdict}: {'; '.join(_HEADLINES[kind] for kind in kinds)}."
