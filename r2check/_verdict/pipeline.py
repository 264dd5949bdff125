"""The whole method: read, deduplicate, bin, search, look again without outliers, and decide.

`search` has the statistical stages: model the noise, screen, test and measure. `policy` holds
every threshold. Each stage returns a frozen value, and `explain` puts the result into words.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from r2check._binning.copies import without_copies
from r2check._binning.data import BinnedData, bin_table
from r2check._binning.sample import gathered
from r2check._inputs.pairs import Pair
from r2check._inputs.sources import InMemory, Source
from r2check._inputs.tables import Table
from r2check._losses import Loss, Quantile
from r2check._verdict import policy
from r2check._verdict.accept import Accepted, fitted_out
from r2check._verdict.decide import Limits, Look
from r2check._verdict.doubt import doubt_of
from r2check._verdict.noise import Fitted, fitted_directions
from r2check._verdict.outliers import (
    Outliers,
    dominating_rows,
    informative_rows,
    wild_predictions,
    without_outliers,
)
from r2check._verdict.search import search
from r2check._verdict.summary import Summary, error_sizes, summarised

# Beyond this, values are divided by the RMSE, so that their squares stay finite.
_PLAIN_UNITS = 1e30


@dataclass(frozen=True)
class Judgement:
    """`table` holds the distinct rows in memory, in multiples of `unit`.

    `looks` is empty if structure cannot be judged, and has a second member if the search ran
    again without the outliers.
    """

    summary: Summary
    table: Table
    unit: float
    copies: int
    outliers: Outliers | None = None
    accepted: tuple[Accepted, ...] = ()
    looks: tuple[Look, ...] = ()


def judge(rows: Source[Table], limits: Limits) -> Judgement:
    loss, summary = limits.loss, summarised(rows, limits.loss)
    whole, unit = in_memory(rows, summary, loss)
    require_columns(whole, limits.accept)
    table = without_copies(whole, summary.spread / unit)
    found = Judgement(summary, table, unit, len(whole) - len(table))
    if summary.is_exact or not can_search(table):
        return found

    data = bin_table(table)
    fitted = fitted_directions(data, loss)
    data, accepted = fitted_out(data, loss, fitted, limits.accept)
    if accepted and _d2_if_searchable(data.table, loss) is None:
        return replace(found, accepted=accepted)
    outliers = None if isinstance(loss, Quantile) else dominating_rows(data.table, loss)
    found = replace(found, outliers=outliers, accepted=accepted)

    def look(data: BinnedData, fitted: Fitted, d2: float, level: float) -> Look:
        known = tuple(each.positions for each in accepted)
        searched = search(data, loss, fitted, limits.alpha, level, known, data.n < len(table))
        doubt = doubt_of(searched, loss, limits.alpha) if searched.dependence.clusterings else None
        return Look(searched, wild_predictions(data.table, loss), d2, level, doubt)

    d2 = 1 - (1 - summary.d2) * max(1 - sum(each.share for each in accepted), 1e-9)
    if not (outliers and outliers.stand_apart):
        return replace(found, looks=(look(data, fitted, d2, 1.0),))
    looks = [look(data, fitted, d2, policy.LOOKS["all rows"])]
    rest, kept = without_outliers(data.table, outliers, loss, looks[0].search.residuals.scale)
    # If the structure is that large, the outliers are part of it.
    if (
        looks[0].share <= policy.DOMINATING
        and (d2_of_rest := _d2_if_searchable(rest, loss)) is not None
    ):
        level = policy.LOOKS["without outliers"]
        looks.append(look(bin_table(rest), fitted.take(kept), d2_of_rest, level))
    return replace(found, looks=tuple(looks))


def _d2_if_searchable(table: Table, loss: Loss) -> float | None:
    if not can_search(table):
        return None
    weighted = replace(table, pair=replace(table.pair, weight=table.weights()))
    summary = summarised(InMemory(weighted), loss)
    return None if summary.is_exact else summary.d2


def in_memory(rows: Source[Table], summary: Summary, loss: Loss) -> tuple[Table, float]:
    """As float64, in a unit that is safe to square; and that unit."""
    table, m = gathered(rows, summary.census, partial(error_sizes, loss)), summary.moments
    unit = 1.0 if summary.is_exact or 1 / _PLAIN_UNITS < m.rmse < _PLAIN_UNITS else m.rmse
    y, pred = (np.divide(values, unit, dtype=float) for values in (table.pair.y, table.pair.pred))
    pair = Pair(y, pred, None if table.pair.weight is None else table.pair.weight.astype(float))
    return replace(table, pair=pair, fixed_part=table.columns()[0].values[:]), unit


def can_search(table: Table) -> bool:
    has_events = informative_rows(table) >= policy.LEAST_INFORMATIVE_ROWS
    return len(table) >= policy.LEAST_ROWS and has_events and table.pair.y.var() > 0


def require_columns(table: Table, accept: tuple[tuple[str, ...], ...]) -> None:
    known = [column.name for column in table.columns()[1:]]
    if absent := [name for names in accept for name in names if name not in known]:
        columns = f"Use one of: {', '.join(known[:20])}." if known else "Pass X= as well."
        raise ValueError(f"accept names {absent[0]!r}, which is not a column of X. {columns}")
