"""The text of a verdict."""

import math
from collections.abc import Iterable
from textwrap import wrap
from typing import Any

from r2check._records import Finding
from r2check._report.charts import printable, text_chart

WIDTH = 96
_HEADLINES = {
    "structure": "the model missed structure in the data",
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
    chart: dict[str, Any],
    advice: list[str],
    searched: bool,
    has_features: bool,
    of_other_rows: bool,
) -> str:
    r2, missed = figures["r2"], figures["missed_share"]
    is_wrong = any(finding.kind == "structure" for finding in findings)
    reasons = "; ".join(dict.fromkeys(_HEADLINES[finding.kind] for finding in findings))
    lines = [
        f"Poor fit: {reasons}." if findings else "Good fit.",
        f"R² {show_r2(r2)} (95% interval {show_r2(figures['r2_low'], r2)} to "
        f"{show_r2(figures['r2_high'], r2)}), RMSE {figures['rmse']:.4g}, {figures['n']:,} rows.",
    ]
    if is_wrong:
        rows = "Leaving out the outliers, at" if of_other_rows else "At"
        reach = show_r2(figures["reachable_r2"], r2)
        lines += paragraphs(
            [
                f"{rows} least {math.floor(missed * 100)}% of the squared error is predictable: "
                f"R² {reach} is within reach."
            ]
        )
    elif searched:
        lines += paragraphs([_unseen(figures["detectable_share"], has_features)])
    if findings:
        lines += ["", *paragraphs(map(str, findings), "- ")]
    if is_wrong and chart:
        lines += ["", *(f"  {line}" for line in text_chart(chart))]
    if advice:
        lines += ["", *paragraphs([f"What to do: {' '.join(dict.fromkeys(advice))}"], "", "  ")]
    return "\n".join(lines + paragraphs(notes, "Note: ", "  "))


def _unseen(detectable: float, has_features: bool) -> str:
    size = (
        "even a large fault"
        if detectable > 0.9
        else f"a fault under about {detectable:.0%} of the squared error"
    )
    blind = (
        "" if has_features else " Without X=, so could any that does not show along the prediction."
    )
    return f"The error is unexplained, but {size} could have gone unseen.{blind}"
