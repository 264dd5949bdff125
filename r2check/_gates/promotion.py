"""Whether a candidate is worse than the current model: overall, and in each segment."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from r2check._binning.features import Feature, Ordered, binned
from r2check._binning.regions import Condition, Region
from r2check._gates.rivals import (
    Rivals,
    Scoring,
    by_cluster,
    clusterings,
    in_slices,
    segment_columns,
    set_aside,
    shared_misses,
    table_of,
)
from r2check._inputs.arrays import Array
from r2check._inputs.sources import Source
from r2check._inputs.tables import Table
from r2check._losses import SQUARED_ERROR, Loss
from r2check._metrics.deviance import deviance, mean_loss
from r2check._metrics.moments import SQUARED, TARGET, Moments, moments
from r2check._metrics.paired import Losses
from r2check._metrics.rounding import MOST_ROUNDING, rounding_error, spread_of
from r2check._verdict import policy

# With segments, they get this part of alpha. A number with more values than this is cut into
# tenths.
_SEGMENT_SHARE, _MOST_LEVELS = 0.7, 50
# On a noisy target, even a constant is within the margin of the best model. So the candidate may
# also lose no more than this many times the margin, as a share of an R² that is clearly above 0.
_SKILL_PER_MARGIN, _CLEAR_SKILL = 25, 30
# Few groups or a short series excuse no more than this ratio of losses: twice the RMSE.
_GROSS = 4.0
_LAST_DIGITS, _BISECTIONS, _WIDEST_LOG = 1e-12, 14, 300.0


@dataclass(frozen=True)
class Evidence:
    """The same rows' losses as each kind of unit. A test must hold for every kind, unless the
    loss is `gross` times what is allowed. Then the rows alone decide."""

    units: tuple[Losses, ...]
    gross: float = math.inf

    @property
    def ratio(self) -> float:
        new, old = self.units[0].totals
        return max(new, 0) / old if old else math.inf if new > 0 else 1.0

    def exceeds(self, ratio: float, alpha: float) -> bool:
        ratio *= 1 + _LAST_DIGITS
        if self.units[0].count < policy.LEAST_ROWS:
            return self.ratio > ratio
        units = self.units[:1] if self.ratio > self.gross * ratio else self.units
        return all(each.exceed(ratio, alpha) for each in units)

    def shows_gain(self, alpha: float) -> bool:
        return all(each.swapped().exceed_steadily(1 + _LAST_DIGITS, alpha) for each in self.units)

    def bounds(self, limit: float, fails: bool, alpha: float) -> tuple[float, float]:
        """Of the ratio, each at 1 − alpha. The lower one is above `limit` just if the test
        fails."""
        enough = self.units[0].count >= policy.LEAST_ROWS
        factor = math.exp(
            min(enough * max(each.margin_of_error(alpha) for each in self.units), _WIDEST_LOG)
        )
        low, high = self.ratio / factor, self.ratio * factor
        if not fails or math.isinf(self.ratio):
            return (low if fails else min(low, limit)), high
        passing = max(self.ratio, limit)
        low = low if limit < low and self.exceeds(low, alpha) else limit
        for _ in range(_BISECTIONS):
            middle = math.sqrt(low) * math.sqrt(passing)
            low, passing = (middle, passing) if self.exceeds(middle, alpha) else (low, middle)
        return passing, max(high, passing)


@dataclass(frozen=True)
class Segment:
    region: Region
    rows: int
    new: float
    old: float


@dataclass(frozen=True)
class Contest:
    """`new` and `old` are mean losses, and `null` is the best constant's. `low` and `high` bound
    the ratio, in which `shared` rows that both models miss alike do not count."""

    moments: Moments
    scoring: Scoring
    new: float
    old: float
    null: float
    ratio: float
    low: float
    high: float
    shared: int
    is_worse: bool
    lost_skill: bool
    lacks_gain: bool
    segments: tuple[Segment, ...]

    @property
    def passed(self) -> bool:
        return not (self.is_worse or self.lost_skill or self.lacks_gain or self.segments)


def allowed_ratio(loss: Loss, margin: float) -> float:
    """Of the mean losses. Under squared error the margin is on their root, the RMSE."""
    return (1 + margin) ** (2 if loss == SQUARED_ERROR else 1)


def contest(
    rows: Source[Rivals], loss: Loss, margin: float, alpha: float, needs_table: bool
) -> Contest:
    m, scoring, null, is_exact = _scoring(in_slices(rows), loss)
    by_row = in_slices(rows).reduce(scoring.by_row, Losses.merge)
    if not math.isfinite(sum(by_row.totals)):
        rows.reduce(lambda rivals: rivals.new.require_finite(), lambda *_: None)
    new, old = (total / m.n for total in by_row.totals)
    least = shared_misses(by_row)
    shared = int(np.count_nonzero(by_row.old >= least))
    evidence = Evidence(
        (
            (
                Losses(by_row.count, by_row.sums, *set_aside(by_row.new, by_row.old, least))
                if shared
                else by_row
            ),
        )
    )
    limit = allowed_ratio(loss, margin)
    segments: tuple[Segment, ...] = ()
    if needs_table:
        table, columns = table_of(rows, scoring, is_whole=True)
        own = scoring.of_table(table)
        losses, clusters = set_aside(*own, shared_misses(Losses.of(*own))), list(clusterings(table))
        evidence = Evidence(
            (*evidence.units, *(by_cluster(codes, *losses) for codes in clusters)), _GROSS
        )
        if columns:
            segments = tuple(
                _worse_segments(
                    table, columns, own, clusters, max(limit, 1), alpha * _SEGMENT_SHARE
                )
            )
            alpha *= 1 - _SEGMENT_SHARE

    is_worse = evidence.exceeds(limit, alpha)
    skill = null / old - 1 if old else math.inf
    lost = 1 + _SKILL_PER_MARGIN * margin * skill
    lost_skill = (
        not is_worse
        and 1 < lost < limit
        and skill * m.n > _CLEAR_SKILL
        and _SKILL_PER_MARGIN * margin < 1
        and evidence.exceeds(lost, alpha)
    )
    lacks_gain = (
        margin < 0 and not is_worse and m.n >= policy.LEAST_ROWS and not evidence.shows_gain(alpha)
    )
    low, high = evidence.bounds(limit, is_worse, alpha)
    ratio = evidence.ratio
    if is_exact and is_worse:
        ratio = high = math.inf
    return Contest(
        m,
        scoring,
        new,
        old,
        null,
        ratio,
        low,
        high,
        shared,
        is_worse,
        lost_skill,
        lacks_gain,
        segments,
    )


def _scoring(rows: Source[Rivals], loss: Loss) -> tuple[Moments, Scoring, float, bool]:
    """From the old model alone: also the best constant's loss, and whether that model is exact."""
    old = rows.map(lambda rivals: rivals.old)
    m = moments(old, SQUARED | TARGET)
    weight_unit = m.weight_unit * m.weight / m.n
    spread = math.sqrt(m.y.ss / m.weight) * m.unit
    is_close = m.rmse <= MOST_ROUNDING * spread or not spread
    rounding = rounding_error(m, spread_of(old, m), m.rounding) if is_close else 0.0
    unit, is_exact = 1.0, m.rmse <= rounding
    if loss == SQUARED_ERROR:
        # Fourth powers of the errors are summed, so only a moderate unit can be left as it is.
        size = max(m.rmse, rounding) or 1.0
        unit = 1.0 if 1e-20 < size < 1e20 else size
        null = (spread / unit) ** 2
    else:
        # This refuses a prediction outside the loss's domain.
        mean_loss(rows.map(lambda rivals: rivals.new), m, loss)
        null = deviance(old, m, loss).null if m.y.ss else mean_loss(old, m, loss)
    floor = loss.of_error(m.y.mean * m.unit, is_exact * rounding / unit)
    return m, Scoring(loss, unit, weight_unit, floor), null, is_exact


def _worse_segments(
    table: Table,
    columns: int,
    losses: tuple[Array, Array],
    clusters: list[Array],
    limit: float,
    alpha: float,
) -> Iterator[Segment]:
    regions = [
        Region((condition,))
        for k, column in enumerate(
            segment_columns(table, columns), len(table.features) - columns + 1
        )
        for feature in binned(column, k, 10)
        for condition in _levels(feature)
    ]
    weight = table.weights()
    for region in regions:
        rows = np.flatnonzero(region.rows(len(table)))
        new, old = (each[rows] for each in losses)
        kept = set_aside(new, old, shared_misses(Losses.of(new, old)))
        # Within one group, the rows are all the evidence that there is.
        units = Losses.of(*kept), *(by_cluster(codes[rows], *kept) for codes in clusters)
        if Evidence(units).exceeds(limit, alpha / len(regions)):
            count = (
                len(rows) if table.inclusion is None else round(np.sum(1 / table.inclusion[rows]))
            )
            yield Segment(
                region, count, new.sum() / weight[rows].sum(), old.sum() / weight[rows].sum()
            )


def _levels(feature: Feature) -> Iterator[Condition]:
    is_cut = isinstance(feature, Ordered) and feature.size > _MOST_LEVELS
    places = feature.cell_of if is_cut and isinstance(feature, Ordered) else np.arange(feature.size)
    for place in np.flatnonzero(np.bincount(places, feature.counts) >= policy.LEAST_ROWS):
        if not isinstance(feature, Ordered) or (places == place)[: len(feature.values)].any():
            yield Condition(feature, places == place)
