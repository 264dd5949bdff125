"""The sceptical test of each shape, row by row: it must convince every one of several tests.

Rows are multiplied by √w. Each shape is made orthogonal to the base (the constant, directions
that the model already fitted, and shapes already found) and scaled to length 1, giving u. Its
statistic is b = u′r, and e is what is left of r after the base and u.

A shape that was fitted within a family of k dimensions has t² no larger than the family's Wald
statistic, so t²/k is referred to F on k degrees of freedom (Scheffé's bound).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, fdtrc

from r2check._inputs.arrays import Array
from r2check._verdict import dependence
from r2check._verdict.frame import Frame
from r2check._verdict.layout import Layout
from r2check._verdict.probes.base import Shape
from r2check._verdict.probes.bias import OFFSET

# Residuals are inflated by (1 − h)^-d, with d rising from HC3's 2 to HC4's 4 as leverage grows.
_LEVERAGE_POWERS = 2.0, 4.0
# Σa² overstates the variance of a sum of squares a threefold when the noise is normal.
_KURTOSIS = 3
# A sample's skewness understates the true one, so it counts this many times.
_SKEW_INFLATION = 1.5
# The skewness assumed of noise whose long tail may not have shown up yet, by row and by spread.
_ASSUMED_SKEW, _ASSUMED_SKEW_BY_SPREAD = 1.0, 0.6
# A hidden tail can only fool the pooled test where the noise is larger than elsewhere, and that
# shows as kurtosis. So the assumed skewness is scaled, within these limits, by the excess kurtosis
# and by the doubt that few rows leave about it.
_WARINESS, _PER_KURTOSIS, _PER_DOUBT = (0.45, 1.35), 0.12, 3.0
# A test of the mean on few rows is the most fragile of all: its assumed skew is 1 + this/n times.
_FRAGILE_ROWS = 14
# Residuals with a kurtosis under this are nearly ± one size. Any shape that matches their signs
# then fits almost exactly, so it can be no more surprising than that run of coin tosses.
_TWO_VALUED = 1.35
# What is left of a shape after the base must be this share of it, or it is only rounding.
_LEAST_NEW = 1e-9


@dataclass(frozen=True)
class Evidence:
    """For each shape: its p-value, the variance of b, and the squared error left beside it.

    `gram` holds the products of the base, the shapes and the residuals, in that order.
    """

    p: Array
    variance: Array
    left: Array
    gram: Array


def _rows(frame: Frame, shapes: list[Shape]) -> Array:
    rows = np.array([*(shape.values(frame) for shape in shapes), frame.r])
    return rows if frame.w is None else rows * frame.root_w


def gram_of(layout: Layout, shapes: list[Shape]) -> Array:
    def products(frame: Frame) -> Array:
        rows = _rows(frame, shapes)
        return np.asarray(rows.dot(rows.T))

    gram: Array = layout.total(products)
    return gram


def whitener(gram: Array) -> Array:
    """Rows of coefficients that make orthonormal functions, as many as the rank."""
    size = np.sqrt(np.maximum(gram.diagonal(), 1e-300))
    values, vectors = np.linalg.eigh(gram / size / size[:, None])
    lost = values.searchsorted(1e-11)
    rows: Array = (vectors[:, lost:] / np.sqrt(values[lost:])).T / size
    return rows


def confirm(layout: Layout, base: list[Shape], shapes: list[Shape], gram: Array) -> Evidence:
    k, n = len(base), layout.n
    whiten = whitener(gram[:k, :k])
    along = whiten @ gram[:k, k:]
    centred = np.array([shape is not OFFSET for shape in shapes])
    along[:, :-1] *= centred
    whole = gram.diagonal()[k:-1]
    new = whole - (along[:, :-1] ** 2).sum(axis=0)
    scale = 1 / np.sqrt(np.where(new > _LEAST_NEW * whole, new, np.inf))
    b = (gram[k:-1, -1] - along[:, -1] @ along[:, :-1]) * scale
    dof = np.array([shape.dof for shape in shapes])
    mean_leverage = ((len(whiten) + dof * centred) / n)[:, None]
    # Among dependent rows, a rich family would absorb the very noise that is being measured.
    removed = b * centred * ~(layout.dependent & (dof > 2))

    def sums(frame: Frame) -> list[Array]:
        rows = _rows(frame, base + shapes)
        orthonormal = whiten.dot(rows[:k])
        rest = rows[k:] - along.T.dot(orthonormal)
        u = rest[:-1]
        u *= scale[:, None]
        e = u * -removed[:, None]
        e += rest[-1]
        u2 = u * u
        h = u2 * centred[:, None]
        h += np.einsum("ij,ij->j", orthonormal, orthonormal)
        # A row that outweighs its cell is no outlier, so only the rest of h raises the power.
        power = (h / mean_leverage).clip(*_LEVERAGE_POWERS)
        for row, shape in zip(h, shapes, strict=True):
            if shape.dof > 1:
                row += shape.leverage(frame) if shape.leverage else (shape.dof - 1) / n
        fourth = np.sum((rows[-1] * rows[-1]) ** 2)
        return [_row_sums(frame, u, u2, e, h, power), fourth, *dependence.sums(frame, u, e)]

    totals, fourth, *linked = layout.total(sums)
    spare = np.maximum(n - len(whiten) - dof * centred, 1)
    p, variance = _test(layout, b, dof, spare, centred, totals, linked)
    if fourth < _TWO_VALUED * n:
        p = np.maximum(p, centred * 2.0 ** (dof - n))
    absent = np.where(centred, removed, b)  # the base has already taken out the bias
    p = np.maximum(p, chdtrc(dof, dependence.serial_deviance(layout, linked, b, absent)))
    return Evidence(p, variance, totals[0], gram)


def _row_sums(frame: Frame, u: Array, u2: Array, e: Array, h: Array, power: Array) -> Array:
    e2, ue = e * e, u * e
    term = ue * ue
    inflated = np.log((1 - h).clip(1e-6, 1.0))
    inflated *= -power
    np.exp(inflated, out=inflated)
    inflated *= term
    products = [
        (e2, e),
        (e2, e2),
        (u2, u),
        (u2, u2),
        (term, ue),
        (term, u * abs(e)),
        (inflated, inflated),
    ]
    floor = frame.weighted(_least_variance(frame) * _weight_of_other_outcome(frame))
    plain = [np.vecdot(e, e), np.vecdot(ue, ue), inflated.sum(axis=1), u2.dot(floor)]
    return np.array(plain + [np.vecdot(a, b) for a, b in products])


def _least_variance(frame: Frame) -> Array:
    """The least variance of an outcome with mean ŷ that takes only the values seen.

    It is ŷ(1 − ŷ) for 0/1 data, where a stretch without events would otherwise look noiseless.
    """
    survey = frame.layout.survey
    values = survey.target.knots
    if not survey.target.exact or not 1 < len(values) <= 0.9 * frame.layout.n:
        return np.zeros(frame.size)
    above = values.searchsorted(frame.pred).clip(1, len(values) - 1)
    unit = survey.moments.rmse
    return np.asarray(
        np.maximum(
            (frame.pred - values[above - 1]) / unit * ((values[above] - frame.pred) / unit), 0
        )
    )


def _weight_of_other_outcome(frame: Frame) -> Array | float:
    """If one of two outcomes was thinned and weighted up, a stretch without it proves less."""
    m, target = frame.layout.survey.moments, frame.layout.survey.target
    if frame.w is None or target.distinct != 2:
        return 1.0
    (low, high), (lows, highs) = target.knots.tolist(), target.counts.tolist()
    share = min(max((m.y.mean * m.unit - low) / (high - low), 1e-9), 1 - 1e-9)
    ratio = share / highs / ((1 - share) / lows)
    return np.where(frame.y > low, max(1 / ratio, 1.0), max(ratio, 1.0))


def _test(
    layout: Layout,
    b: Array,
    dof: Array,
    spare: Array,
    centred: Array,
    totals: Array,
    linked: list[Array],
) -> tuple[Array, Array]:
    e2, term, robust, floor, e3, e4, u3, u4, term3, spread3, robust2 = totals
    pooled = np.maximum(e2 / spare, 1e-24)
    df = np.minimum(np.maximum(1 / np.maximum(u4, 1e-24) - 1, 0.5), spare)
    df = np.minimum(df, _KURTOSIS * robust**2 / np.maximum(robust2, 1e-100) + 1e-3)
    variance = np.maximum(np.maximum(robust, floor), 1e-24)

    # Skewed noise whose long tail has not shown up gives a large mean and a small variance
    # together. kappa is how skewed the statistic may be against the sign of b.
    size, against = np.maximum(term, 1e-60) ** 1.5, -np.sign(b)
    noise_skew = (e3 / layout.n / np.maximum(e2 / layout.n, 1e-60) ** 1.5).clip(-2, 2)
    seen = np.maximum(np.maximum(against * term3 / size, against * u3 * noise_skew), 0)
    unseen = np.maximum(_ASSUMED_SKEW * abs(u3), _ASSUMED_SKEW_BY_SPREAD * abs(spread3) / size)
    excess = np.maximum(layout.n * e4 / np.maximum(e2 * e2, 1e-100) - 3, 0)
    wariness = _WARINESS[0] + _PER_KURTOSIS * excess + _PER_DOUBT / layout.n**0.5
    unseen *= np.minimum(wariness, _WARINESS[1])
    kappa = _SKEW_INFLATION * seen + unseen * np.where(centred, 1, 1 + _FRAGILE_ROWS / layout.n)
    if layout.dependent:
        variance, df, kappa = dependence.allow_for(layout, linked, b, pooled, variance, df, kappa)

    t = abs(b) / np.sqrt(variance)
    p_robust = fdtrc(dof, df, t * t / dof)
    p_pooled = fdtrc(dof, spare, b * b / pooled / dof)
    p_skewed = chdtrc(dof, _gamma_deviance(t, kappa))
    return np.maximum(np.maximum(p_robust, p_pooled), p_skewed), variance


def _gamma_deviance(t: Array, kappa: Array) -> Array:
    """What t² would be for a gamma-distributed statistic of skewness kappa."""
    x = np.maximum(kappa * t / 2, 1e-5)
    deviance: Array = 2 * (t / x) ** 2 * (np.log1p(x) - x / (1 + x))
    return deviance
