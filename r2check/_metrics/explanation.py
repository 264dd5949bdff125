"""Every definition of R² side by side, and which of them gives a number seen elsewhere."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from textwrap import fill
from typing import Any

from r2check import _options
from r2check._inputs.pairs import paired
from r2check._metrics import scores
from r2check._metrics.decomposition import decomposition, regression_ss
from r2check._metrics.moments import Moments, moments
from r2check._text import legible

# Two programs seldom agree beyond this, however many digits one of them prints.
_FINEST_MATCH = 1e-11
# Without n_params, adjusted R² is tried for models of up to this many parameters.
_MOST_GUESSED_PARAMS = 50
# ...but only against a number this precise, or some count would fit by luck.
_GUESS_NEEDS = 1e-4

# name: the formula, its value, and who calls it R²
_DEFINITIONS: dict[str, tuple[str, Callable[[Moments], float], str]] = {
    "r2": (
        "1 − SSE/SST",
        lambda m: m.r2,
        "scikit-learn r2_score and .score; R lm and statsmodels with an intercept; "
        "yardstick rsq_trad; the Nash-Sutcliffe efficiency",
    ),
    "uncentered_r2": (
        "1 − SSE/Σy²",
        scores.uncentered_r2.formula,
        "R lm and statsmodels without an intercept",
    ),
    "squared_correlation": (
        "corr(y, ŷ)²",
        scores.squared_correlation.formula,
        "yardstick rsq; the square of scipy's pearsonr or of linregress's rvalue",
    ),
    "explained_variance": (
        "1 − var(e)/var(y)",
        scores.explained_variance.formula,
        "scikit-learn explained_variance_score",
    ),
    "ssr_over_sst": (
        "SSR/SST",
        lambda m: regression_ss(m) / m.sst,
        "textbooks and hand-written code that assume SST = SSR + SSE",
    ),
    "mss_over_mss_plus_sse": (
        "MSS/(MSS + SSE)",
        lambda m: m.p.ss / (m.p.ss + m.sse),
        "R lm before 4.3 with an intercept and an offset; MSS is Σ(ŷ − mean(ŷ))²",
    ),
    "concordance": ("Lin's ρc", scores.concordance.formula, "yardstick ccc with bias = TRUE"),
}
_ASYMMETRIC = ("r2", "uncentered_r2", "explained_variance", "ssr_over_sst")
_ADJUSTED_BY = "R lm's adjusted R-squared and statsmodels' rsquared_adj, with an intercept"


@dataclass(frozen=True)
class R2Explanation:
    """`values` maps each name to its value; a definition that is undefined here is left out.

    `matches` holds the names that give the reported number. A name that ends in `_swapped` gives
    it with y_true and y_pred exchanged.
    """

    values: dict[str, float]
    reason: str
    matches: tuple[str, ...]
    _text: str

    def __str__(self) -> str:
        return legible(self._text)

    __repr__ = __str__


def explain_r2(
    y_true: Any,
    y_pred: Any,
    *,
    reported: float | str | None = None,
    n_params: int | None = None,
    sample_weight: Any = None,
) -> R2Explanation:
    """All the definitions of R² for one set of predictions, and why they differ here.

    `reported` is a number that another tool printed, matched to the digits given. Pass it as
    text to keep trailing zeros. `n_params` adds adjusted R².

    >>> explain_r2([1, 2, 3, 4], [1, 2, 3, 5], reported=0.8857).matches
    ('r2_swapped',)
    """
    m = moments(paired({"y_true": y_true, "y_pred": y_pred, "sample_weight": sample_weight}))
    reason = _why_they_differ(m)
    swapped = replace(m, y=m.p, p=m.y)
    rows: dict[str, tuple[str, float, str]] = {}
    for name, (formula, value, tools) in _DEFINITIONS.items():
        with suppress(ValueError):
            rows[name] = formula, value(m), tools
    if n_params is not None:
        adjusted = scores.adjusted(m.r2, m.n, _options.count(n_params, "n_params"))
        rows["adjusted_r2"] = f"{n_params} parameters", adjusted, _ADJUSTED_BY
    for name in _ASYMMETRIC:
        _, value, tools = _DEFINITIONS[name]
        with suppress(ValueError):
            rows[f"{name}_swapped"] = "y and ŷ swapped", value(swapped), tools
    lines = [f"{name:<27} {row[1]:>11.6g}   {row[0]}" for name, row in rows.items()]
    lines += ["", reason]
    matches: tuple[str, ...] = ()
    if reported is not None:
        target, slack = _with_slack(reported)
        matches = tuple(name for name, row in rows.items() if abs(row[1] - target) <= slack)
        # A swap is only worth naming when the right order does not give the number too.
        matches = tuple(n for n in matches if "_swapped" not in n or n[:-8] not in matches)
        found = {name: f"({rows[name][0]}), used by: {rows[name][2]}" for name in matches}
        if not found and n_params is None and (count := _implied_params(m, target, slack)):
            found = {"adjusted_r2": f"(if there are {count} parameters), used by: {_ADJUSTED_BY}"}
        matches = tuple(found)
        lines += ["", *(f"{reported} is {name} {text}." for name, text in found.items())]
        if not found:
            lines.append(_no_match(reported, target))
    values = {name: row[1] for name, row in rows.items()}
    return R2Explanation(values, reason, matches, "\n".join(fill(line, 96) for line in lines))


def _with_slack(reported: float | str) -> tuple[float, float]:
    """The number, and half a unit of its last digit."""
    if not isinstance(reported, str):
        _options.finite(reported, "reported")
    try:
        printed = Decimal(str(reported).replace("−", "-"))
    except InvalidOperation:
        raise ValueError(f'reported={reported!r} is not a number such as "0.850".') from None
    target = _options.finite(float(printed), "reported")
    exponent = int(printed.as_tuple().exponent)
    if target in (0, 1):  # printed bare, these mean "exactly", not "to the nearest whole number"
        exponent = min(exponent, -3)
    return target, 0.5 * 10.0**exponent + _FINEST_MATCH * max(1.0, abs(target))


def _implied_params(m: Moments, target: float, slack: float) -> int | None:
    if slack > _GUESS_NEEDS:
        return None
    counts = range(2, min(m.n, _MOST_GUESSED_PARAMS))
    return next((k for k in counts if abs(scores.adjusted(m.r2, m.n, k) - target) <= slack), None)


def _no_match(reported: float | str, target: float) -> str:
    if target == 0:
        return "No definition gives 0, but R and statsmodels print 0 for a fit with no free slope."
    return (
        f"No definition gives {reported}. The other tool may have used other rows or weights, "
        "a transformed target, or y less an offset."
    )


def _why_they_differ(m: Moments) -> str:
    if decomposition(m).holds and m.weight * m.e.mean**2 <= 1e-9 * m.sst:
        return (
            "The residuals sum to zero and do not correlate with the predictions, so the centered "
            "definitions agree; uncentered_r2 also takes credit for the mean of y."
        )
    offset = m.weight * m.e.mean**2 / m.sst
    scale = m.pe * m.pe / m.p.ss / m.sst if m.p.ss else 0.0
    causes = []
    if offset > 1e-9:
        causes.append(
            f"are too {'low' if m.e.mean > 0 else 'high'} by {abs(m.e.mean) * m.unit:.4g} on "
            f"average, which costs r2 {offset:.3g} and explained_variance nothing"
        )
    if m.p.ss and (scale > 1e-9 or not causes):
        causes.append(
            f"need a slope of {1 + m.pe / m.p.ss:.4g} to fit best, which costs r2 {scale:.3g} "
            "and squared_correlation nothing"
        )
    mean_size = abs(m.y.mean) / math.sqrt(m.sst / m.weight)
    return (
        f"They differ because the predictions {', and '.join(causes) or 'are constant'}; "
        f"uncentered_r2 also takes credit for the mean of y, {mean_size:.3g} sd from 0."
    )
