"""Add up confirmed test functions by forward selection, and measure their share of the loss."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from r2check._binning.data import BinnedData
from r2check._inputs.arrays import Array
from r2check._losses import Loss
from r2check._verdict import policy
from r2check._verdict.noise import Residuals, expected_residuals
from r2check._verdict.probes._base import Form, TestFunction
from r2check._verdict.score_test import Evidence


@dataclass(frozen=True)
class Part:
    """`gain` is what it removes of the standardised squared error, and `optimism` the noise in
    that."""

    evidence: Evidence
    gain: float
    optimism: float
    variance: float
    share: float = 0.0


@dataclass(frozen=True)
class Structure:
    """`share` of the loss is predictable, between `low` and `high` at the verdict's level.

    `cautious` is one standard error below it. `corrected` holds the predictions with the missed
    structure added.
    """

    parts: tuple[Part, ...]
    share: float
    low: float
    high: float
    cautious: float
    corrected: Array


def forward_selection(
    data: BinnedData,
    residuals: Residuals,
    evidence: Sequence[Evidence],
    before: Sequence[Part] = (),
) -> list[Part]:
    """The parts that are worth adding: whose gain is more than so wide a search finds in noise."""
    evidence = [
        e
        for e in evidence
        if e.p_value < policy.WORTH_MEASURING or (e.p < 0.01 and e.candidate.level > 0.01)
    ]
    rows = np.array(
        [
            *(part.evidence.direction for part in before),
            *(e.direction for e in evidence),
            residuals.values,
        ]
    )
    gram = rows @ rows.T
    parts: list[Part] = []
    for k in range(len(before)):
        _sweep(gram, k)
    gram = gram[len(before) :, len(before) :]
    functions = [each.candidate.function for each in evidence]
    dof, discount, is_centred = np.reshape(
        [(f.dof, f.discount, f.is_centred) for f in functions], (-1, 3)
    ).T
    statistic, own, level = np.reshape(
        [(e.statistic, e.variance, e.candidate.level) for e in evidence], (-1, 3)
    ).T
    preference = np.array([_preference(data, function) for function in functions])
    # The tail of a χ² (Laurent and Massart, 2000).
    rarity = -np.log(level)
    price = (dof / discount - 1 + 2 * np.sqrt((dof - 1) * rarity) + 2 * rarity) * is_centred
    left = np.maximum(gram[-1, -1] - statistic**2, 1e-9)
    while evidence:
        new = gram.diagonal()[:-1]
        gain = gram[:-1, -1] ** 2 / np.where(new > 1e-6, new, np.inf)
        # Each variance was measured with only its own function removed.
        variance = own * np.minimum(np.maximum(gram[-1, -1] - gain, 1e-9) / left, 1)
        merit = (preference * (gain - price * variance)).round(5)
        k = int(merit.argmax())
        part = Part(evidence[k], gain.item(k), dof.item(k) * variance.item(k), variance.item(k))
        if merit[k] <= 0 or part.gain - part.optimism < policy.LEAST_GAIN * data.n:
            break
        parts.append(part)
        _sweep(gram, k)
    return parts


def _sweep(gram: Array, k: int) -> None:
    if gram[k, k] > 1e-9:
        gram -= np.outer(gram[k], gram[k] / gram[k, k])


def _preference(data: BinnedData, function: TestFunction) -> float:
    preference = policy.PER_EXTRA_FEATURE ** min(max(len(function.features) - 1, 0), 3)
    preference *= policy.IF_FITTED if function.dof > 2 else 1
    preference *= policy.IF_VAGUE if function.form in (Form.ROUGHNESS, Form.DIFFUSE) else 1
    return preference * (policy.IF_PREDICTION if data.prediction in function.features else 1)


def explained(residuals: Residuals, parts: Sequence[Part]) -> Array:
    """Each part's fit to the standardised residuals beyond those before it, a row each."""
    directions = np.array([part.evidence.direction for part in parts])
    inverse = np.linalg.inv(np.linalg.cholesky((directions * residuals.mass) @ directions.T))
    return np.asarray((inverse @ (directions @ residuals.values))[:, None] * inverse @ directions)


def measured(
    data: BinnedData, residuals: Residuals, parts: Sequence[Part], loss: Loss, alpha: float
) -> Structure:
    """The parts were fitted with the loud rows weighted down. Their share is of the loss itself."""
    y, pred, weight = data.table.pair.y, data.table.pair.pred, data.table.weights()
    variance = loss.variance(pred)
    metric = weight / variance
    pieces = explained(residuals, parts) * (residuals.scale / residuals.design)
    if len(residuals.fitted.directions):  # a refit would move along these too
        fitted = residuals.fitted.directions * (residuals.scale / residuals.design)
        fitted = fitted / np.sqrt(fitted**2 @ metric)[:, None]
        pieces -= (
            np.linalg.lstsq(fitted * metric @ fitted.T, fitted * metric @ pieces.T, 1e-11)[0].T
            @ fitted
        )
    missed = _reshaped(pieces.sum(axis=0), residuals)
    missed *= _slope_in_own_metric(missed, expected_residuals(loss, y, pred, weight), metric)
    corrected = loss.corrected(y, pred, missed, weight)
    signal = np.array([1 - part.optimism / part.gain for part in parts])
    products = (pieces * metric) @ pieces.T
    sizes = np.maximum(2 * np.tril(products).sum(axis=1) - products.diagonal(), 0) + 1e-300
    losses = weight * loss.values(y, pred)
    fitted_share = loss.gain(y, pred, corrected, weight) / losses.sum()
    shares = min(max(fitted_share, 0), 1) * signal * sizes / sizes.sum()
    share = float(shares.sum())
    error = 1 / math.sqrt(sum((part.gain - part.optimism) / part.variance for part in parts))
    low, high, cautious = (
        min(share * max(1 + z * error, 0) ** 2, 1) for z in (ndtri(alpha), -ndtri(alpha), -1)
    )
    # Under long tails a few rows decide the share of the loss itself, however clear the test is.
    influence = (1 - fitted_share) * losses - weight * loss.values(y, corrected)
    cautious = min(
        cautious, max(share - float(np.linalg.norm(influence) / losses.sum()), share / 2)
    )
    parts = tuple(
        replace(part, share=its) for part, its in zip(parts, shares.tolist(), strict=True)
    )
    return Structure(parts, share, low, high, cautious, corrected)


def _reshaped(missed: Array, residuals: Residuals) -> Array:
    """Test functions grow with the scale of the noise. Let the fault do so only as far as it
    does."""
    root = np.sqrt(residuals.mass)
    forms = np.array([missed, missed * (residuals.scale.mean() / residuals.scale)])
    rows = forms * (root * residuals.design / residuals.scale)
    ridge = np.diag([1e-300, policy.RESHAPE_RIDGE * (rows[1] @ rows[1]) + 1e-300])
    return np.asarray(
        np.linalg.solve(rows @ rows.T + ridge, rows @ (residuals.values / root)) @ forms
    )


def _slope_in_own_metric(missed: Array, residuals: Array, metric: Array) -> float:
    """1, unless the loud rows show by more than a standard error that the fit is too large or
    small."""
    size = metric @ missed**2 + 1e-300
    slope = (metric * missed) @ residuals / size
    error = np.linalg.norm(metric * missed * (residuals - slope * missed)) / size
    return float(max(min(max(1, slope - error), slope + error), 0))
