"""Fit the chosen test functions together, and measure their share of the loss."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from r2check._binning.data import BinnedData
from r2check._inputs.arrays import Array
from r2check._losses import Loss, Quantile
from r2check._verdict import policy
from r2check._verdict.noise import Residuals
from r2check._verdict.select import Part, includes_bias

_REWEIGHTINGS = 12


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
    metric = weight / loss.variance(pred)
    pieces = explained(residuals, parts) * (residuals.scale / residuals.design)
    if len(residuals.fitted.directions):  # a refit would move along these too
        fitted = residuals.fitted.directions * (residuals.scale / residuals.design)
        pieces -= _projected(pieces, fitted, metric)
    # A bias that was not confirmed must not count, for the fault or against it.
    has_bias, start = includes_bias(parts), pred
    if isinstance(loss, Quantile):
        missed = _by_quantile_regression(y - pred, _shapes(data, residuals, parts), weight, loss.q)
        if not has_bias:
            start = pred + np.quantile(y - pred, loss.q, weights=weight, method="inverted_cdf")
    else:
        missed = _reshaped(pieces.sum(axis=0), residuals, y - pred, metric, has_bias)
    corrected = loss.corrected(y, pred, missed, weight)
    signal = np.array([1 - part.optimism / part.gain for part in parts])
    products = (pieces * metric) @ pieces.T
    sizes = np.maximum(2 * np.tril(products).sum(axis=1) - products.diagonal(), 0) + 1e-300
    losses = weight * loss.values(y, pred)
    fitted_share = loss.gain(y, start, corrected, weight) / losses.sum()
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


def _projected(targets: Array, basis: Array, metric: Array) -> Array:
    """The weighted least-squares fit of each target on the rows of the basis."""
    basis = basis / np.sqrt(basis**2 @ metric + 1e-300)[:, None]
    weighted = basis * metric
    coef = np.linalg.lstsq(weighted @ basis.T, weighted @ targets.T, 1e-11)[0]
    return np.asarray(coef.T @ basis)


def _reshaped(
    missed: Array, residuals: Residuals, errors: Array, metric: Array, has_bias: bool
) -> Array:
    """Test functions grow with the scale of the noise. Let the fault do so only as far as it does.

    That fit trusts the quiet rows. It is then moved towards the fit in the loss's own metric, as
    far as the loud rows show beyond chance.
    """
    root = np.sqrt(residuals.mass)
    forms = np.array([missed, missed * (residuals.scale.mean() / residuals.scale)])
    rows = forms * (root * residuals.design / residuals.scale)
    ridge = np.diag([1e-300, policy.RESHAPE_RIDGE * (rows[1] @ rows[1]) + 1e-300])
    missed = np.linalg.solve(rows @ rows.T + ridge, rows @ (residuals.values / root)) @ forms
    left = errors - missed
    if not has_bias:
        forms, left = (v - (v @ metric / metric.sum())[..., None] for v in (forms, left))
    move = _projected(left, forms, metric)
    error = np.linalg.norm(metric * move * (left - move)) / (metric @ move**2 + 1e-300)
    return np.asarray(missed + max(1 - policy.RESHAPE_DOUBT * float(error), 0) * move)


def _shapes(data: BinnedData, residuals: Residuals, parts: Sequence[Part]) -> Array:
    """A constant; each part's function; and that times the prediction, where it is not usual."""
    shapes = np.array([part.evidence.direction for part in parts]) / residuals.design
    is_centred = [part.evidence.candidate.function.is_centred for part in parts]
    unusual = shapes - (np.median(shapes, axis=1) * is_centred)[:, None]
    growing = [] if data.prediction is None else unusual * data.z[0]
    return np.array([np.ones(data.n), *shapes, *growing])


def _by_quantile_regression(errors: Array, shapes: Array, weight: Array, q: float) -> Array:
    """Coverage says where a bound is wrong, but not by how much. This is iteratively reweighted
    least squares (Schlossmacher, 1973)."""
    fit, least = np.zeros(len(errors)), abs(errors).mean()
    for _ in range(_REWEIGHTINGS):
        left = errors - fit
        fit = _projected(
            errors, shapes, weight * abs(q - (left < 0)) / np.maximum(abs(left), least)
        )
        least /= 2
    return fit
