"""Say where the missed structure is, and how far off the predictions are there."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from r2check._binning.data import BinnedData
from r2check._binning.regions import Region, best_region
from r2check._inputs.arrays import Array
from r2check._inputs.sources import Source, add
from r2check._inputs.tables import Table
from r2check._losses import LogLoss, Loss, Quantile, Tweedie
from r2check._records import Finding
from r2check._text import plain
from r2check._verdict import policy
from r2check._verdict.explain import words
from r2check._verdict.measure import Structure
from r2check._verdict.noise import expected_residuals
from r2check._verdict.probes._base import Form, TestFunction
from r2check._verdict.select import Part

_MOST_FINDINGS, _MOST_SIDES = 3, 4
# From this ratio, an error reads better as "times too high".
_TIMES_FROM = 1.4
_FORMS = {
    Form.BIAS: "a constant bias",
    Form.SLOPE: "a slope in {}",
    Form.CURVE: "a curve in {}",
    Form.WAVE: "a wave of period {1} in {0}",
    Form.STEP: "a step in {}",
    Form.OFFSET: "an offset in {}",
    Form.OFFSETS: "offsets in {}",
    Form.PATTERN: "a pattern in {}",
    Form.INTERACTION: "an interaction in {}",
    Form.SLOPES_BY_LEVEL: "slopes that differ by level in {}",
    Form.ROUGHNESS: "wrongly sized detail in {}",
    Form.DIFFUSE: "effects of several features, most of all {}",
}


@dataclass(frozen=True)
class Place:
    """`features` are those that the region and the chart run along."""

    function: TestFunction
    share: float
    p_value: float
    features: tuple[int, ...]
    region: Region


@dataclass(frozen=True)
class RegionTotals:
    """A region's rows; and its weighted sums of 1, y, ŷ, and of y below or at ŷ."""

    rows: int
    weight: float
    observed: float
    predicted: float
    below: float
    covered: float

    @property
    def size(self) -> float:
        return (self.observed - self.predicted) / self.weight


def named(data: BinnedData, function: TestFunction) -> str:
    names = [data.features[j].name for j in function.features]
    number = data.numbers.get(function.features[0]) if function.features else None
    period = (
        f"{function.period / 86_400:.3g} days"
        if number and number.is_date
        else plain(function.period)
    )
    return _FORMS[function.form].format(words.listed(names or [""]), period)


def places(data: BinnedData, structure: Structure, loss: Loss) -> list[Place]:
    """Largest first. Parts along the same features are one place, named after the first."""
    groups: dict[frozenset[int], list[Part]] = {}
    for part in structure.parts:
        groups.setdefault(frozenset(part.evidence.candidate.function.features), []).append(part)
    y, pred, weight = data.table.pair.y, data.table.pair.pred, data.table.weights()
    metric, residuals = weight / loss.variance(pred), expected_residuals(loss, y, pred, weight)
    if not isinstance(loss, Quantile):  # so that no outlier chooses the region
        noise = (y - structure.corrected) * np.sqrt(metric)
        reach = 3 * np.partition(abs(noise), k := 9 * (data.n - 1) // 10)[k] or np.inf
        residuals = structure.corrected - pred + noise.clip(-reach, reach) / np.sqrt(metric)
    bias, terms = groups.pop(frozenset(), []), np.array([metric, metric * residuals])
    others = sorted(groups.values(), key=_share, reverse=True)
    least = policy.MINOR * sum(map(_share, others))
    others = others[:1] + [parts for parts in others[1:_MOST_FINDINGS] if _share(parts) >= least]
    found = [_place(data, parts, terms) for parts in others]
    if bias and found and _holds_the_bias(found[0].region.rows(data.n), terms):
        found[0] = replace(found[0], share=found[0].share + _share(bias))
    elif bias:  # the other places are then where it is worse than on average
        mean = terms[1].sum() / metric.sum()
        terms[1] -= mean * metric
        found = [_place(data, parts, terms, mean) for parts in (bias, *others)]
    first, *rest = sorted(found, key=lambda place: -place.share)[:_MOST_FINDINGS]
    return [first, *(place for place in rest if place.share > policy.NEGLIGIBLE * first.share)]


def _share(parts: list[Part]) -> float:
    return sum(part.share for part in parts)


def _holds_the_bias(inside: Array, terms: Array) -> bool:
    (weight, error), (all_weight, all_error) = terms @ inside, terms.sum(axis=1)
    return bool(abs(all_error - error) < policy.ECHO * abs(all_error) and 2 * weight < all_weight)


def _place(data: BinnedData, parts: list[Part], terms: Array, side: float = 0.0) -> Place:
    """`terms` are the weights and the weighted errors."""
    function, doubt = parts[0].evidence.candidate.function, policy.DOUBTED_ROWS * terms[0].mean()
    features = function.features[: 1 if function.form is Form.DIFFUSE else _MOST_SIDES]
    merit = partial(held_error, doubt=doubt, side=side)
    region = best_region(data, features, terms, merit)[0] if features else Region(())
    p_value = min(part.evidence.p_value for part in parts)
    return Place(function, _share(parts), p_value, features, region)


def held_error(sums: Array, doubt: float = 0.0, side: float = 0.0) -> Array:
    """The squared error that a region's mean holds, with `doubt` added to its weight. It is 0 if
    the mean and `side` differ in sign."""
    weight = np.where(sums[0] > 1e-9 * sums[0].max(), sums[0] + doubt, np.inf)
    return np.asarray(sums[1] ** 2 / weight * (sums[1] * side >= 0))


def totals_of(
    regions: Sequence[Region], rows: Source[Table], weight_unit: float = 1.0
) -> list[RegionTotals]:
    each = rows.reduce(partial(_sums, regions, weight_unit), add)
    return [RegionTotals(round(count), *sums) for count, *sums in each.tolist()]


def _sums(regions: Sequence[Region], weight_unit: float, table: Table) -> Array:
    found = np.zeros((len(regions), 6))
    for sums, region in zip(found, regions, strict=True):
        pair = table.pair.take(rows := np.flatnonzero(region.holds(table) if len(table) else []))
        counts = np.ones(len(rows)) if table.inclusion is None else 1 / table.inclusion[rows]
        weight = counts if pair.weight is None else counts * pair.weight / weight_unit
        sums[:] = (
            counts.sum(),
            weight.sum(),
            *(weight @ v for v in (pair.y, pair.pred, pair.y < pair.pred, pair.y <= pair.pred)),
        )
    return found


def findings(
    data: BinnedData, found: list[Place], totals: list[RegionTotals], loss: Loss, scale: float
) -> list[Finding]:
    """Each place's share is multiplied by `scale`."""
    is_positive = data.table.pair.y.min() >= 0
    results = []
    for place, total in zip(found, totals, strict=True):
        what, share = named(data, place.function), min(place.share * scale, 1.0)
        spot = f"where {words.where(place.region)}" if place.features else "on average"
        message = (
            f"{what[0].upper()}{what[1:]} ({percent(share)} of {words.error_of(loss)}): {spot} "
            f"({words.rows(total.rows)}), {how_far_off(total, loss, is_positive)}."
        )
        names = tuple(dict.fromkeys(map(data.column_name, place.function.features)))
        results.append(
            Finding(
                "structure",
                message,
                names,
                share,
                words.where(place.region),
                total.size,
                place.p_value,
                total.rows,
            )
        )
    return results


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.0095 else f"{plain(100 * share, 1)}%"


def how_far_off(total: RegionTotals, loss: Loss, is_positive: bool) -> str:
    if isinstance(loss, Quantile):
        # Ties count in whichever way speaks for the model.
        covered = min(max(loss.q, total.below / total.weight), total.covered / total.weight)
        bound = "the median" if loss.q == 0.5 else f"the {100 * loss.q:g}% bound"
        return f"{bound} covers {covered:.0%}"
    if isinstance(loss, LogLoss) or loss == Tweedie(1):
        observed, predicted = (
            f"{v:,.0f}" if 100 < v < 1e15 else plain(v) for v in (total.observed, total.predicted)
        )
        return f"{observed} observed against {predicted} predicted"
    side, size = "low" if total.size > 0 else "high", plain(abs(total.size))
    if not (is_positive and min(total.observed, total.predicted) > 0):
        return f"predictions are too {side} by {size}"
    ratio = max(total.predicted / total.observed, total.observed / total.predicted)
    if ratio >= _TIMES_FROM:
        return f"predictions are {plain(ratio, 2)} times too {side}, by {size}"
    return (
        f"predictions are too {side} by {size}"
        f" ({percent(abs(total.predicted / total.observed - 1))})"
    )
