"""Offsets and slopes that differ between the levels of a label, or of a number with few values."""

import numpy as np

from r2check._binning.data import cell_sums
from r2check._inputs.arrays import Array
from r2check._verdict import policy
from r2check._verdict.probes._base import (
    Form,
    Leads,
    Scores,
    TestFunction,
    Totals,
    best_of,
    cell_means,
)

# Slopes are compared for this many labels against this many numbers, from this many rows a level.
_SLOPE_LABELS, _SLOPE_NUMBERS, _ROWS_PER_SLOPE = 3, 4, 6


def propose(scores: Scores) -> dict[str, Leads]:
    data = scores.data
    features = [j for j, feature in enumerate(data.features) if feature.has_levels]
    if not features:
        return {}
    tables, priors = [scores.by_code[j] for j in features], scores.priors(features)
    # A level gets alpha by the root of its size, so that many tiny ones do not take it all.
    roots = [np.sqrt(totals.weight) for totals in tables]
    best, top, prior = np.array(
        [best_of(t.contrasts(data.n), r / r.sum()) for t, r in zip(tables, roots, strict=True)]
    ).T
    gains, dof = np.array([totals.between() for totals in tables]).T

    def one(row: int) -> TestFunction:
        return TestFunction(
            Form.OFFSET, (features[row],), 1.0 * (data.features[features[row]].codes == best[row])
        )

    def every(row: int) -> TestFunction:
        return cell_means(
            Form.OFFSETS, (features[row],), data.features[features[row]].codes, scores
        )

    found = {
        "one level": Leads(top, 1, prior * priors, one),
        "all levels": Leads(
            gains * (dof > 1), dof, priors * (dof > 1) / max(priors @ (dof > 1), 1e-9), every
        ),
    }
    return found | _slopes(scores, features)


def _slopes(scores: Scores, features: list[int]) -> dict[str, Leads]:
    data = scores.data
    labels = [
        j
        for j in features
        if 2 < data.features[j].size <= data.n / _ROWS_PER_SLOPE and j != data.prediction
    ]
    pairs = [
        (label, number)
        for label in data.leading(labels, _SLOPE_LABELS if data.n < 50_000 else 2)
        for number in data.leading(data.scored, _SLOPE_NUMBERS + 1)
        if data.features[label].position != data.features[number].position
    ]
    if not pairs:
        return {}

    def fit(label: int, number: int) -> tuple[Array, Array, Array]:
        """Each level's mean of z, the inverse of its spread, and its product with the scores."""
        z, codes, totals = data.z[number], data.features[label].codes, scores.by_code[label]
        weighted = scores.weighted(z)
        first, second, product = (
            cell_sums(codes, 0, v) for v in (weighted, weighted * z, scores.score * z)
        )
        middle = Totals(totals.weight, first).means
        spread = second - middle * first
        usable = (totals.weight > 2 * policy.LEAST_SUPPORT) & (spread > 1e-9 * second)
        return middle, 1 / np.where(usable, spread, np.inf), product - middle * totals.score

    fits = [fit(*pair) for pair in pairs]
    gains = np.array([inverse @ product**2 for _, inverse, product in fits])
    dof = np.array([max(np.count_nonzero(inverse), 1) for _, inverse, _ in fits])

    def build(row: int) -> TestFunction:
        (label, number), (middle, inverse, product) = pairs[row], fits[row]
        codes = data.features[label].codes
        centred = data.z[number] - middle[codes]
        leverage = scores.weighted(inverse[codes] * centred**2) * (1 - 1 / dof[row])
        return TestFunction(
            Form.SLOPES_BY_LEVEL,
            pairs[row],
            (inverse * product)[codes] * centred,
            dof.item(row),
            leverage=leverage,
        )

    return {"slopes by level": Leads(gains, dof, 1 / len(pairs), build)}
