"""Where a candidate lost. The difference between two models has no noise, so it names the cause."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from r2check._binning.data import BinnedData, bin_table
from r2check._binning.regions import best_region
from r2check._gates.promotion import Segment
from r2check._gates.rivals import Scoring
from r2check._inputs.arrays import Array
from r2check._inputs.pairs import Pair
from r2check._inputs.tables import Table
from r2check._losses import SQUARED_ERROR
from r2check._verdict import policy
from r2check._verdict.explain.places import places
from r2check._verdict.noise import Fitted
from r2check._verdict.search import search

_ALPHA, _LEAST_SHARE = 0.001, 0.1


@dataclass(frozen=True)
class Difference:
    """These `features` predict `share` of the models' squared difference. Along them, the
    candidate lost most in `worst`."""

    features: tuple[int, ...]
    share: float
    p_value: float
    worst: Segment


def differences(table: Table, scoring: Scoring) -> tuple[BinnedData, list[Difference]]:
    gap = np.subtract(table.pair.pred, np.asarray(table.fixed_part), dtype=float)
    gap /= abs(gap).max() or 1
    # A constant in the prediction's place leaves only the features to explain the gap.
    data = bin_table(
        replace(
            table,
            pair=Pair(gap, 0 * gap, table.pair.weight),
            fixed_part=None,
            groups=None,
            time=None,
        )
    )
    if not gap.any() or len(table) < policy.LEAST_ROWS or not data.features:
        return data, []
    return data, list(_along_features(data, scoring.of_table(table)))


def _along_features(data: BinnedData, losses: tuple[Array, Array]) -> Iterator[Difference]:
    structure = search(
        data, SQUARED_ERROR, Fitted(np.empty((0, data.n)), frozenset(), False), _ALPHA
    ).structure
    (new, old), weight = losses, data.table.weights()
    counts = np.ones(data.n) if data.table.inclusion is None else 1 / data.table.inclusion
    for place in places(data, structure, SQUARED_ERROR) if structure else ():
        if place.features and place.share > _LEAST_SHARE:
            region, merit, _ = best_region(
                data, place.features, np.array([counts, new - old]), _loss_held
            )
            rows = region.rows(data.n)
            if merit > 0:
                total = weight[rows].sum()
                worst = Segment(
                    region,
                    round(counts[rows].sum()),
                    new[rows].sum() / total,
                    old[rows].sum() / total,
                )
                yield Difference(place.function.features, min(place.share, 1), place.p_value, worst)


def _loss_held(sums: Array) -> Array:
    """The added loss, over a root of the rows, which favours a region that holds most of it."""
    return np.asarray(sums[1] / np.maximum(sums[0], policy.LEAST_ROWS) ** 0.35)
