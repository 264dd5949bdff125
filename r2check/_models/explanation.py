"""Every definition of R² side by side, and which of them gives a number seen elsewhere."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from textwrap import fill
from typing import Any

import numpy as np

from r2check import _options
from r2check._inputs.arrays import ArrayLike
from r2check._inputs.pairs import Pair, paired
from r2check._inputs.sources import Source
from r2check._inputs.tables import Table, tables
from r2check._losses import SQUARED_ERROR, LossLike, read_loss
from r2check._metrics import scores
from r2check._metrics.decomposition import decomposition, regression_ss
from r2check._metrics.deviance import deviance
from r2check._metrics.moments import Moments, moments
from r2check._models.fitted import Model, unpack_pair
from r2check._models.results import loss_of
from r2check._records import Result
from r2check._text import legible

# Two programs seldom agree beyond this, however many digits one of them prints.
_FINEST_MATCH = 1e-11
# Without n_params, adjusted R² is solved for it. A count is believed up to this many, and from a
# number with three digits: else some count would fit by luck.
_MOST_PARAMS, _SOLVING_NEEDS = 100, 6e-4
# The losses that are tried on a number that nothing else gives.
_USUAL_LOSSES = "poisson", "gamma", "log_loss", "absolute_error"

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
    "multiple_r": (
        "√(1 − SSE/SST)",
        lambda m: math.sqrt(m.r2),
        "a spreadsheet's Multiple R, and SPSS's R",
    ),
    "concordance": ("Lin's ρc", scores.concordance.formula, "yardstick ccc with bias = TRUE"),
}
_ASYMMETRIC = ("r2", "uncentered_r2", "explained_variance", "ssr_over_sst")
# name: the R² that it adjusts, the rows that this loses to its own mean, and who prints it
_ADJUSTED = {
    "adjusted_r2": (
        "r2",
        1,
        "R lm's adjusted R-squared and statsmodels' rsquared_adj, with an intercept",
    ),
    "adjusted_uncentered_r2": ("uncentered_r2", 0, "the same two without an intercept"),
}
_D2_BY = "scikit-learn's d2 scores and a GLM's .score; the deviance pseudo-R²"

# A definition's formula, its value, and who calls it R².
_Rows = dict[str, tuple[str, float, str]]


@dataclass(frozen=True)
class R2Explanation(Result):
    """`values` maps each name to its value; a definition that is undefined here is left out.

    `matches` holds the names that give the reported number. A name that ends in `_swapped` gives
    it with y_true and y_pred exchanged.
    """

    __module__ = "r2check"

    values: dict[str, float]
    reason: str
    matches: tuple[str, ...]
    _text: str

    def __str__(self) -> str:
        return legible(self._text)

    __repr__ = __str__


def explain_r2(
    y_true: ArrayLike | Model,
    y_pred: ArrayLike | None = None,
    *,
    reported: float | str | None = None,
    n_params: int | None = None,
    loss: LossLike | None = None,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> R2Explanation:
    """All the definitions of R² for one set of predictions, and why they differ here.

    Pass observations and predictions, or a `Fit` or statsmodels results alone. `reported` is a
    number that another tool printed, matched to the digits given. Pass it as text, such as "0.850"
    or "31.6%", to keep trailing zeros. `n_params` adds adjusted R², and is solved for if left out.
    `loss` adds `d2`, and `groups` the within R² of a panel.

    >>> explain_r2([1, 2, 3, 4], [1, 2, 3, 5], reported=0.8857).matches
    ('r2_swapped',)
    """
    arguments = unpack_pair(y_true, y_pred, sample_weight)
    pairs = paired(arguments)
    m = moments(pairs)
    reason, rows = _why_they_differ(m), _definitions(m)
    if n_params is not None:
        rows |= _adjusted(rows, m.n, _options.count(n_params, "n_params"))
    if groups is not None:
        rows["within_r2"] = (
            "1 − SSE/SST within groups",
            _within(arguments, groups),
            "Stata's xtreg, fixest, plm and linearmodels, for a panel",
        )
    if (own := loss_of(y_true) if loss is None else read_loss(loss)) and own != SQUARED_ERROR:
        rows["d2"] = f"1 − D/D₀, {own.name}", deviance(pairs, m, own).d2, _D2_BY
    found: _Rows = {}
    if reported is not None:
        target, slack = _with_slack(reported)
        found = _matching(rows, target, slack) or _matching(_other_losses(pairs, m), target, slack)
        found = found or (_solved_for_params(rows, m.n, target, slack) if n_params is None else {})
    lines = [f"{name:<27} {row[1]:>11.6g}   {row[0]}" for name, row in (rows | found).items()]
    lines += ["", reason]
    if reported is not None:
        texts = [
            f"{reported} is {name} ({formula}), used by: {tools}."
            for name, (formula, _, tools) in found.items()
        ]
        lines += ["", *(texts or [_no_match(reported, target)])]
    values = {name: row[1] for name, row in (rows | found).items()}
    text = "\n".join(fill(line, 96) if len(line) > 96 else line for line in lines)
    return R2Explanation(values, reason, tuple(found), text)


def _definitions(m: Moments) -> _Rows:
    rows: _Rows = {}
    for name, (formula, value, tools) in _DEFINITIONS.items():
        with suppress(ValueError):
            rows[name] = formula, value(m), tools
    swapped = replace(m, y=m.p, p=m.y)
    for name in _ASYMMETRIC:
        _, value, tools = _DEFINITIONS[name]
        with suppress(ValueError):
            rows[f"{name}_swapped"] = "y and ŷ swapped", value(swapped), tools
    return rows


def _adjusted(rows: _Rows, n: int, n_params: int) -> _Rows:
    """1 − (1 − R²)(n − 1)/(n − k), or with n for n − 1 if the R² is uncentered."""
    return {
        name: (
            f"{n_params} parameter{'s' * (n_params != 1)}",
            1 - (1 - scores.adjusted(rows[of][1], n, n_params)) * (n - lost) / (n - 1),
            tools,
        )
        for name, (of, lost, tools) in _ADJUSTED.items()
        if of in rows
    }


def _solved_for_params(rows: _Rows, n: int, target: float, slack: float) -> _Rows:
    found: _Rows = {}
    for name, (of, lost, _) in _ADJUSTED.items():
        if of in rows and target < 1 and slack < _SOLVING_NEEDS:
            count = round(n - (1 - rows[of][1]) * (n - lost) / (1 - target))
            if lost < count < min(n, _MOST_PARAMS):
                formula, value, tools = _adjusted(rows, n, count)[name]
                found[name] = f"if the fit has {formula}", value, tools
    return _matching(found, target, slack)


def _other_losses(pairs: Source[Pair], m: Moments) -> _Rows:
    rows: _Rows = {}
    for name in _USUAL_LOSSES:
        with suppress(ValueError):
            rows[f"d2_{name}"] = f"1 − D/D₀, {name}", deviance(pairs, m, read_loss(name)).d2, _D2_BY
    return rows


def _matching(rows: _Rows, target: float, slack: float) -> _Rows:
    found = {name: row for name, row in rows.items() if abs(row[1] - target) <= slack}
    # A swap is only worth naming when the right order does not give the number too.
    return {
        name: row
        for name, row in found.items()
        if name.removesuffix("_swapped") not in found.keys() - {name}
    }


def _within(arguments: dict[str, Any], groups: ArrayLike) -> float:
    """R² once each group's mean is taken out of y and out of the errors."""
    (rows,) = tables(arguments | {"groups": groups})
    table = rows.reduce(lambda table: replace(table, features=[]), Table.followed_by)
    codes = table.groups.values[:] if table.groups else np.zeros(len(table), int)
    weight = table.weights()
    y, pred = (
        v - (np.bincount(codes, weight * v) / np.maximum(np.bincount(codes, weight), 1e-300))[codes]
        for v in (table.pair.y, table.pair.pred)
    )
    return scores.r2(y, pred, sample_weight=weight)


def _with_slack(reported: float | str) -> tuple[float, float]:
    """The number, and half a unit of its last digit."""
    if not isinstance(reported, str):
        _options.finite(reported, "reported")
    try:
        text = str(reported).replace("−", "-").strip()
        printed = Decimal(text.removesuffix("%")).scaleb(-2 * text.endswith("%"))
    except InvalidOperation:
        raise ValueError(f'reported={reported!r} is not a number such as "0.850".') from None
    target = _options.finite(float(printed), "reported")
    exponent = int(printed.as_tuple().exponent)
    if target in (0, 1):  # printed bare, these mean "exactly", not "to the nearest whole number"
        exponent = min(exponent, -3)
    return target, 0.5 * 10.0**exponent + _FINEST_MATCH * max(1.0, abs(target))


def _no_match(reported: float | str, target: float) -> str:
    if target == 0:
        return "No definition gives 0, but R and statsmodels print 0 for a fit with no free slope."
    return (
        f"No definition gives {reported}. The other tool may have used other rows or weights, "
        "a transformed target, or y less an offset. For a panel, pass groups=; for a GLM, loss=."
    )


def _why_they_differ(m: Moments) -> str:
    if decomposition(m).holds and m.offset_ss <= 1e-9 * m.sst:
        return (
            "The residuals sum to zero and do not correlate with the predictions, so the centered "
            "definitions agree; uncentered_r2 also takes credit for the mean of y."
        )
    offset = m.offset_ss / m.sst
    scale = m.pe * m.pe / m.p.ss / m.sst if m.p.ss else 0.0
    causes = []
    if offset > 1e-9:
        causes.append(
            f"are too {'low' if m.e.mean > 0 else 'high'} by {abs(m.e.mean) * m.unit:.4g} on "
            f"average, which costs r2 {offset:.3g} and explained_variance nothing"
        )
    if m.p.ss and (scale > 1e-9 or not causes):
        causes.append(
            f"need a slope of {m.slope:.4g} to fit best, which costs r2 {scale:.3g} "
            "and squared_correlation nothing"
        )
    mean_size = abs(m.y.mean) / math.sqrt(m.sst / m.weight)
    return (
        f"They differ because the predictions {', and '.join(causes) or 'are constant'}; "
        f"uncentered_r2 also takes credit for the mean of y, {mean_size:.3g} sd from 0."
    )
