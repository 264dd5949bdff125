"""What a reader should know beside the verdict. A note never fails a fit."""

import math
from collections.abc import Iterator

import numpy as np

from r2check._binning.data import BinnedData, is_target
from r2check._binning.features import RARE
from r2check._binning.sample import MOST_SPARSE_COLUMNS
from r2check._inputs.columns import MISSING, Column
from r2check._inputs.tables import Table
from r2check._losses import SQUARED_ERROR, Loss, Quantile
from r2check._metrics.moments import Moments
from r2check._text import plain
from r2check._verdict import policy
from r2check._verdict.decide import Limits
from r2check._verdict.explain import words
from r2check._verdict.explain.places import percent
from r2check._verdict.pipeline import Judgement
from r2check._verdict.search import Search

_FEW_GROUPS, _FEW_OUTLIERS, _MANY_ZEROS, _WIDE = 20, 20, 0.2, 40


def about_rows(judged: Judgement, loss: Loss) -> Iterator[str]:
    table, m, outliers = judged.table, judged.summary.moments, judged.outliers
    if outliers and (outliers.stand_apart or len(outliers.rows) <= _FEW_OUTLIERS):
        found = words.positions(table.positions[outliers.rows].tolist())
        subject = (
            f"One outlier ({found}) holds"
            if len(outliers.rows) == 1
            else f"{len(outliers.rows)} outliers ({found}) hold"
        )
        yield f"{subject} {outliers.share:.0%} of the squared error."
    if judged.copies:
        yield f"Rows repeat exactly, and each counts once: {len(table):,} are distinct."
    if table.inclusion is not None:
        yield f"The search used a sample of {len(table):,} rows, which keeps the largest errors."
    pred = table.pair.pred
    squares = (
        table.weights()
        * ((pred / m.unit * judged.unit - m.p.mean) / (math.sqrt(m.p.ss / m.weight) or 1)) ** 2
    )
    if len(table) > 4 and m.p.ss and squares.max() > policy.LEVERAGE * squares.sum():
        yield (
            "The fit rests on one leverage point: the row predicted at"
            f" {plain(pred[squares.argmax()] * judged.unit, 4)} holds most of the predictions'"
            " variance, so R² says little about the others."
        )
    if not outliers and loss == SQUARED_ERROR and _looks_swapped(m):
        yield (
            "y_true and y_pred look swapped: the errors are unrelated to y_true but follow y_pred. "
            "Pass the observations first."
        )
    if empty := [column.name for column in table.features if _is_empty(column)]:
        yield (
            f"{words.listed(empty)} {'is' if len(empty) == 1 else 'are'} empty: no row has a value."
        )
    if loss == SQUARED_ERROR and len(table) > _FEW_GROUPS:
        yield from _better_loss(table)


def _is_empty(column: Column) -> bool:
    first = column.values[:1][0]
    if column.labels is not None:
        return column.labels[first] == MISSING and not np.ptp(column.values[:])
    return bool(np.isnan(first) and np.isnan(column.values[:]).all())


def _looks_swapped(m: Moments) -> bool:
    """Errors should be unrelated to the predictions. If swapped, they are unrelated to y."""
    if not (m.p.ss and m.e.ss > 1e-9 * m.y.ss and m.correlation > 0):
        return False
    with_pred, with_y = m.pe**2 / m.p.ss / m.e.ss, (m.pe + m.e.ss) ** 2 / m.y.ss / m.e.ss
    if with_y < 1e-14 < 1e-6 < with_pred:
        return True
    n = m.effective_rows
    return (
        n * (with_pred - with_y) > policy.SWAP_EVIDENCE and n * (with_y + m.offset_ss / m.sse) < 7
    )


def _better_loss(table: Table) -> Iterator[str]:
    y, pred, weight = table.pair.y, table.pair.pred, table.pair.weight
    if y.min() < 0 or pred.min() < 0:
        return
    # Rates are counts too, once they are multiplied by their exposure.
    is_whole = any(
        abs(v - v.round()).max() < 1e-6 and v.min() < 10
        for v in (y, y if weight is None else y * weight)
    )
    if not (y * (1 - y)).any() and pred.max() <= 1:
        yield 'y_true is 0 or 1: loss="log_loss" would see more where the outcome is nearly sure.'
    elif is_whole and y.max() > 0:
        yield 'y_true looks like counts: loss="poisson" would see more where they are small.'
    elif np.mean(y == 0) > _MANY_ZEROS:
        yield (
            "y_true is often 0 and never negative: loss=Tweedie(1.5) would see more where it is"
            " small."
        )


def about_accepted(judged: Judgement, limits: Limits) -> Iterator[str]:
    for each in judged.accepted:
        names = words.listed(each.names)
        size = f"{percent(each.share)} of {words.error_of(limits.loss)}"
        if (
            each.share > (limits.max_missed_share or 0) / 2
            or each.share * (1 - judged.summary.d2) > judged.summary.d2 / 20
        ):
            yield f"Accepted: structure in {names}, which is {size}."
        else:
            yield f"accept= no longer matters for {names}: its structure is only {size}."


def about_noise(search: Search, loss: Loss) -> Iterator[str]:
    data, n = search.data, search.data.n
    if isinstance(loss, Quantile):
        return
    errors = (
        search.residuals.values
        * search.residuals.scale
        / np.sqrt(loss.variance(data.table.pair.pred))
    )
    errors = (errors - errors.mean()) / (errors.std() or 1)
    sizes = abs(errors) - abs(errors).mean()
    # Glejser's test: does the size of the errors follow a feature?
    correlations = (data.normal_scores @ sizes.astype(np.float32) / n / (sizes.std() or 1)).round(4)
    if abs(correlations).max(initial=0) > max(policy.NOTABLE_SPREAD, policy.CLEAR / math.sqrt(n)):
        j = abs(correlations).argmax()
        yield (
            f"Unequal variance: the errors {'grow' if correlations[j] > 0 else 'shrink'} with"
            f" {data.features[j].name}."
        )
    if abs(skewness := (errors * errors) @ errors / n) > max(
        policy.NOTABLE_SKEW, policy.CLEAR * math.sqrt(6 / n)
    ):
        yield f"The errors are skewed (skewness {skewness:.2g})."


def about_large_errors(search: Search) -> Iterator[str]:
    """Bad rows often come from one batch or one source, even if they err both ways."""
    data, sizes = search.data, abs(search.residuals.values)
    ordinary = np.partition(sizes, data.n // 2)[data.n // 2]
    large = np.flatnonzero(sizes > policy.LARGE * ordinary)
    if len(large) < policy.LEAST_LARGE or not ordinary:
        return
    options, shares = [], sizes[large] ** 2 / (sizes[large] @ sizes[large])
    for j in data.inputs:
        if (feature := data.features[j]).has_levels:
            codes = feature.codes[large]
            code = int((by_code := np.bincount(codes, shares)).argmax())
            held, rows = by_code.item(code), feature.counts.item(code) / data.n
            if held > max(policy.SHARED, rows / policy.RARE_LEVEL):
                count = np.count_nonzero(codes == code)
                if count >= max(policy.LEAST_LARGE, len(large) / 5):
                    options.append((held * math.log(held / rows), j, code, count))
    if options:
        _, j, code, count = max(options)
        feature = data.features[j]
        if (name := words.label(feature, code)) != RARE:
            yield (
                f"The large errors share {feature.name} {name}: {count:,} of the {len(large):,}"
                f" largest are among its {words.rows(feature.counts[code])}."
            )


def about_search(search: Search, columns: int) -> Iterator[str]:
    data, dependence = search.data, search.dependence
    if dependence.groups is not None and (count := dependence.groups.max() + 1) < _FEW_GROUPS:
        yield (
            f"With only {count} groups, little that differs between them can be told from group"
            " noise."
        )
    if (
        correlation := dependence.serial_correlation(search.residuals.values)
    ) > policy.NOTABLE_SERIAL:
        yield f"The errors have serial correlation ({correlation:.2f}), which was allowed for."
    if columns > len(data.table.features):
        yield (
            f"Only the {MOST_SPARSE_COLUMNS:,} fullest columns were searched; the rest were left"
            " out."
        )
    yield from _left_out(data)


def _left_out(data: BinnedData) -> Iterator[str]:
    if len(data.inputs) > _WIDE:
        yield (
            "Every column was searched alone. Some combinations were left out, except among the "
            "columns that the prediction follows most closely."
        )
    searched = {feature.position for feature in data.features}
    unused = {k: column for k, column in enumerate(data.table.features, 1) if k not in searched}
    if targets := [column.name for k, column in unused.items() if is_target(data.table, k)]:
        yield f"Left out, because it is y_true itself: {', '.join(targets)}."
    if ids := [
        column.name for column in unused.values() if column.labels and np.ptp(column.values[:])
    ]:
        yield f"Left out, because no level has two rows: {', '.join(ids[:5])}."
