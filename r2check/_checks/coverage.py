"""`assert_coverage`: do prediction intervals hold as many rows as they claim, everywhere?"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from r2check import _options, _settings
from r2check._binning.copies import without_copies
from r2check._binning.data import BinnedData, bin_table
from r2check._binning.sample import Census, gathered
from r2check._errors import hide_on_failure
from r2check._gates.undercoverage import Shortfall, shortfalls
from r2check._inputs.arrays import (
    Array,
    ArrayLike,
    require_finite,
    require_none,
    require_same_index,
    vector,
)
from r2check._inputs.columns import Column
from r2check._inputs.pairs import Pair
from r2check._inputs.sources import Source, add, flattened, source
from r2check._inputs.tables import Table, read_table
from r2check._losses import SQUARED_ERROR
from r2check._records import Finding, Picture, Record, Result, conclude
from r2check._report.message import paragraphs
from r2check._settings import Setting, resolve
from r2check._text import legible
from r2check._verdict import policy
from r2check._verdict.explain import charts, words
from r2check._verdict.explain.places import totals_of

__tracebackhide__ = hide_on_failure

_WIDTH, _MIDDLE, _MOST_FINDINGS = "the width", "the interval's middle", 3
# Intervals are wasteful if they miss under this part of their share, by this many standard errors.
_WASTEFUL, _CLEAR = 0.6, 3.0
# A shortfall that is not confirmed is inconclusive from these ratios of the odds of a miss: on
# little independent evidence, and on any.
_LARGE, _GROSS = 2.25, 5.0


@dataclass(frozen=True)
class Coverage(Result):
    """`coverage` is the weighted share of rows inside their interval, ends included.

    `p_value` is adjusted for the whole search. A finding's `size` is its coverage less `level`.
    """

    __module__ = "r2check"

    passed: bool
    n: int
    level: float
    coverage: float
    p_value: float
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]
    _message: str = field(repr=False)

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return legible(self._message)


def assert_coverage(
    y_true: ArrayLike,
    low: ArrayLike,
    high: ArrayLike,
    *,
    level: float,
    X: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    time: ArrayLike | None = None,
    alpha: float | Setting = _settings.ALPHA,
) -> Coverage:
    """Raise `CheckFailed` unless the intervals from `low` to `high` cover `level` of the rows.

    They must do so overall, and along each column of `X`, their width and their middle. A region
    fails if it misses more than 1.1 times its share, 1 − level, beyond chance (`alpha`). Covering
    more passes. An end may be infinite. The other arguments are as in `diagnose`.

    >>> y = list(range(50))
    >>> assert_coverage(y, [v - 1 for v in y], [v + 1 for v in y], level=0.9).coverage
    1.0
    """
    level, alpha = _options.probability(level, "level"), resolve("alpha", alpha)
    given = {"y_true": y_true, "low": low, "high": high, "X": X, "sample_weight": sample_weight}
    rows = source(_read, flattened(given | {"groups": groups, "time": time}, with_coordinates=True))
    census = rows.reduce(partial(Census.of, _misses), Census.merge)
    if not census.rows:
        raise ValueError("y_true has no rows to check: it is empty, or every sample_weight is 0.")
    covered, total, crossed = rows.reduce(_totals, add).tolist()
    if 2 * crossed > census.rows:
        raise ValueError(f"low is above high on {crossed:,.0f} rows. Pass the lower end first.")
    table = without_copies(gathered(rows, census, _misses), 1.0)
    data = bin_table(table)
    found = sorted(
        shortfalls(data, _misses(table), level),
        key=lambda each: (each.p_value, each.p_if_independent),
    )
    findings = tuple(_findings(data, rows, found, level, float(alpha)))
    notes = tuple(_notes(covered / total, level, len(table), int(crossed)))
    heading = (
        "The intervals cover too few rows." if findings else "The intervals cover their level."
    )
    lines = paragraphs(
        [
            heading,
            f"The {100 * level:g}% intervals cover {covered / total:.1%} "
            f"of {words.rows(census.rows)}.",
        ]
    )
    message = "\n".join(
        lines + paragraphs((f.message for f in findings), "- ") + paragraphs(notes, "Note: ", "  ")
    )
    p_value = min((each.p_value for each in found), default=1.0)
    result = Coverage(
        not findings, census.rows, level, covered / total, p_value, findings, notes, message
    )
    figures = {name: getattr(result, name) for name in ("n", "level", "coverage", "p_value")}
    word = findings[0].kind.replace("_", " ") if findings else "pass"
    details = {"findings": [finding.to_dict() for finding in findings], "notes": list(notes)}
    conclude(
        Record("coverage", not findings, word, message, "", figures, details),
        result,
        partial(_picture, data, found, level),
    )
    return result


@np.errstate(invalid="ignore")
def _read(arguments: dict[str, Any]) -> Table:
    """As its prediction, a row has y itself if it is covered, and else the end that it passed."""
    require_same_index(arguments)
    y = vector(arguments["y_true"], "y_true")
    table = read_table(
        {"y_true": y, "y_pred": y} | {k: v for k, v in arguments.items() if k != "y_true"}
    )
    require_finite(y, "y_true")
    ends = {name: vector(arguments[name], name, len(y)).astype(float) for name in ("low", "high")}
    for name, values in ends.items():
        require_none(np.isnan(values), name, "missing", "Every row needs an interval.")
    y, low, high = (values[table.positions] for values in (y, *ends.values()))
    if table.pair.weight is not None:
        Pair(y, y, table.pair.weight).require_finite()
    nearest = np.nan_to_num(np.where(y < low, low, np.minimum(y, high)))
    middle = np.where(np.isinf(low), high, np.where(np.isinf(high), low, low / 2 + high / 2))
    features = [
        *table.features,
        Column(_MIDDLE, middle),
        Column(_WIDTH, _without_rounding(high - low)),
    ]
    return replace(
        table,
        pair=Pair(y.astype(float), nearest, table.pair.weight),
        features=features,
        fixed_part=np.zeros(len(y)),
    )


@np.errstate(over="ignore")
def _without_rounding(width: Array) -> Array:
    """Or intervals of one width would seem to differ."""
    mantissa, exponent = np.frexp(width)
    return np.asarray(np.ldexp(mantissa.round(6), exponent))


def _misses(table: Table) -> Array:
    return np.asarray(1.0 * (table.pair.y != table.pair.pred))


def _totals(table: Table) -> Array:
    weight = np.ones(len(table)) if table.pair.weight is None else table.pair.weight
    return np.array(
        [
            weight @ (1 - _misses(table)),
            weight.sum(),
            np.count_nonzero(table.features[-1].values[:] < 0),
        ]
    )


def _findings(
    data: BinnedData, rows: Source[Table], found: list[Shortfall], level: float, alpha: float
) -> Iterator[Finding]:
    if data.n < policy.LEAST_ROWS:
        yield Finding(
            "too_few_rows",
            f"{words.rows(data.n)} cannot show coverage, which takes at least {policy.LEAST_ROWS}.",
            rows=data.n,
        )
        return
    shown: list[Shortfall] = []
    told = np.zeros(data.n, bool)
    # A pair is worth naming only if no single feature shows it.
    for each in sorted(
        (each for each in found if each.p_value < alpha), key=lambda each: len(each.features) > 1
    ):
        inside = each.region.rows(data.n)
        if (
            len(shown) < _MOST_FINDINGS
            and told[inside].mean() < 0.3 + 0.2 * bool(each.features)
            and (len(each.features) < 2 or not shown)
        ):
            shown.append(each)
            told |= inside
    kind, doubt = "undercoverage", ""
    if not shown:
        shown = [
            each
            for each in found
            if not each.features
            and each.p_if_independent < alpha
            and (1 - each.coverage) * level
            > (_LARGE if each.df < policy.LITTLE_EVIDENCE else _GROSS) * each.coverage * (1 - level)
        ]
        kind = "inconclusive"
        doubt = (
            " There are too few groups, or too short a series, to tell that from noise that the"
            " rows share."
        )
    for each, total in zip(
        shown, totals_of([each.region for each in shown], rows) if shown else (), strict=True
    ):
        place, coverage = words.where(each.region), (total.covered - total.below) / total.weight
        above, below = 1 - total.covered / total.weight, total.below / total.weight
        text = (
            f"{f'Where {place}' if each.features else 'Overall'} ({words.rows(total.rows)}), they"
            f" cover {coverage:.0%}: {above:.0%} lie above and {below:.0%} below.{doubt}"
        )
        names = tuple(dict.fromkeys(map(data.column_name, each.features)))
        yield Finding(
            kind,
            text,
            names,
            where=place,
            size=coverage - level,
            p_value=each.p_value,
            rows=total.rows,
        )


def _notes(coverage: float, level: float, rows: int, crossed: int) -> Iterator[str]:
    if 1 - coverage < _WASTEFUL * (1 - level) and (
        coverage - level
    ) ** 2 * rows > _CLEAR**2 * level * (1 - level):
        yield "The intervals are wasteful: they cover more than they claim, and could be narrower."
    if crossed:
        yield f"low is above high on {words.rows(crossed)}, which count as misses."


def _picture(data: BinnedData, found: list[Shortfall], level: float) -> Picture:
    table = data.table
    along = next((data.features[each.features[0]] for each in found if each.features), None)
    middle = np.where(
        np.isfinite(table.features[-2].values[:]), table.features[-2].values[:], table.pair.y
    )
    drawn = charts.picture(
        replace(table, pair=Pair(table.pair.y, middle)),
        SQUARED_ERROR,
        1.0,
        along,
        residuals=1 - _misses(table),
    )
    return drawn | {
        "first": ("Observed against the interval's middle", "middle", "observed"),
        "second": ("Coverage", "mean"),
        "residual_label": "1 if covered",
        "marks": {f"{100 * level:g}%": level},
    }
