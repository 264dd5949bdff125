"""What clustered or serial rows do to the variance of a shape's statistic."""

import numpy as np

from r2check._inputs.arrays import Array
from r2check._verdict.frame import Frame
from r2check._verdict.layout import CLUSTERS, Layout

# An autocorrelation is taken this many standard errors above its estimate.
_CAUTION = 1.5
# A longer lag sets the rate of decay if it stands this many standard errors above the first's.
_LONG_MEMORY = 2.0
# Memory is taken to last at most this many times the longest lag at which it shows.
_REACH = 4
# Degrees of freedom for each independent stretch of the series.
_DF_PER_STRETCH = 1.0
# The autoregression's order is chosen by this penalty a lag, within these limits.
_LAG_PENALTY, _MOST_LAGS, _MOMENTS_PER_LAG = 2.0, 10, 10
# The likelihood ratio runs high by about this much times the autocorrelation.
_BARTLETT = 0.7
# The skewness assumed of a group's effect.
_GROUP_SKEW = 1.0


def sums(frame: Frame, u: Array, e: Array) -> list[Array]:
    """Sums for each cluster and each moment of time, where those are given."""
    layout, found = frame.layout, []

    def by(codes: Array, size: int, *terms: Array) -> Array:
        return np.array([[np.bincount(codes, row, size) for row in term] for term in terms])

    if layout.dependent:
        root = np.broadcast_to(frame.root_w, u.shape)
        terms = u * e, u * u, u * root, root * root
        if frame.clusters is not None:
            found.append(by(frame.clusters, min(len(layout.cluster_of or ()), CLUSTERS), *terms))
        if layout.time is not None:
            found.append(
                by(frame.code[layout.time], layout.axes[layout.time].size, *terms, e * root)
            )
    return found


def allow_for(
    layout: Layout,
    totals: list[Array],
    b: Array,
    pooled: Array,
    variance: Array,
    df: Array,
    kappa: Array,
) -> tuple[Array, Array, Array]:
    """The variance, its degrees of freedom and the skewness, under the dependence."""
    independent = variance
    for total in totals:  # rows at one moment are a cluster too
        clustered, cluster_df, skew = _clustered(layout, b, *total[:4])
        variance = variance + np.maximum(clustered - independent, 0)
        df, kappa = np.minimum(df, cluster_df), np.maximum(kappa, skew)
    if layout.time is not None:
        *_, exposure, weight, error = totals[-1]
        extra, stretches = np.array(list(map(_serial, exposure, weight, error))).T
        extra = extra * np.maximum(independent / pooled, 1)
        variance = variance + extra
        unsure = (extra / variance) ** 2 / (_DF_PER_STRETCH * stretches)
        df = np.minimum(df, 1 / np.maximum(unsure, 1e-12))
    return variance, df, kappa


def _clustered(
    layout: Layout, b: Array, score: Array, mass: Array, exposure: Array, weight: Array
) -> tuple[Array, Array, Array]:
    """The jackknife variance over clusters, with Satterthwaite's degrees of freedom."""
    terms = (score / np.maximum(1 - mass - weight / layout.n, 1e-3)) ** 2
    variance = terms.sum(axis=1)
    by_design = 1 / np.maximum((mass * mass).sum(axis=1), 1e-24) - 2
    df = np.minimum(by_design, 3 * variance**2 / np.maximum((terms * terms).sum(axis=1), 1e-100))
    size = np.maximum((score * score).sum(axis=1), 1e-60) ** 1.5
    seen = np.maximum(-np.sign(b) * (score**3).sum(axis=1) / size, 0)
    between = exposure / np.sqrt(np.maximum(weight, 1e-300))
    return variance, np.maximum(df, 0.5), seen + _GROUP_SKEW * abs((between**3).sum(axis=1))


def serial_deviance(layout: Layout, totals: list[Array], b: Array, removed: Array) -> Array:
    """Twice the log likelihood ratio of "autoregression and the shape" to autoregression alone.

    A shape picked from serial noise takes the noise's memory with it, so the variance measured
    beside it is too small. This test lets the noise keep that memory.
    """
    deviance = np.full(len(b), np.inf)
    if layout.time is None:
        return deviance
    *_, exposure, weight, error = totals[-1]
    used = weight[0] > 0
    shapes, errors = (each[:, used] / np.sqrt(weight[0, used]) for each in (exposure, error))
    length = shapes.shape[1]
    lags = min(max(length // _MOMENTS_PER_LAG, 1), _MOST_LAGS)
    # A shape that varies within moments does not show in their means.
    between = (shapes * shapes).sum(axis=1) > 0.5
    if length > lags + 3 and between.any():
        alone = errors + removed[:, None] * shapes
        without = alone - b[:, None] * shapes
        beside = _innovations(without, lags)
        order = (length * np.log(beside) + _LAG_PENALTY * np.arange(lags)).argmin(axis=1)
        ratio = (_innovations(alone, lags) / beside)[np.arange(len(b)), order]
        memory = np.sqrt((1 - beside[:, 0] / ((without**2)[:, lags:].sum(axis=1) + 1e-100)).clip(0))
        rows = (length - lags - order - 3) / (1 + _BARTLETT * memory)
        deviance[between] = (rows * np.log(ratio.clip(1)))[between]
    return deviance.clip(0)


def _innovations(series: Array, lags: int) -> Array:
    """What an autoregression of each order from 1 to `lags` leaves of each series."""
    windows = np.lib.stride_tricks.sliding_window_view(series, lags + 1, axis=1)[:, :, ::-1]
    gram = windows.transpose(0, 2, 1) @ windows
    gram += np.eye(lags + 1) * (1e-12 * gram[:, :1, :1] + 1e-100)
    last = np.roll(np.arange(lags + 1), -1)
    factor = np.linalg.cholesky(gram[:, last][:, :, last])[:, -1]
    left: Array = (factor[:, ::-1] ** 2).cumsum(axis=1)[:, -2::-1]
    return left


def lagged_products(series: Array) -> Array:
    spectrum = np.fft.rfft(series, 2 * len(series))
    return np.fft.irfft(spectrum * spectrum.conj())[: len(series)]


def _serial(exposure: Array, weight: Array, error: Array) -> tuple[float, float]:
    """The variance that links between moments add, and the count of independent stretches."""
    used = weight > 0
    root = np.sqrt(weight[used])
    products, length = lagged_products(error[used] / root), len(root)
    if length < 3 or products[0] <= 0:
        return 0.0, float(length)
    first, decay = _geometric_decay(products / products[0])
    links = first * decay ** np.arange(length - 1) @ lagged_products(exposure[used] / root)[1:]
    stretches = length / (1 + 2 * first / (1 - decay))
    return max(2 * links * products[0] / length, 0.0), max(stretches, 1.0)


def _geometric_decay(correlation: Array) -> tuple[float, float]:
    """A cautious model ρ(k) = first·decay^(k−1), which covers AR(1) with white noise on top."""
    length, estimate = len(correlation), max(float(correlation[1]), 0.0)
    most = 1 - 1 / length
    # Fitting a mean and a shape lowers the estimate by about this much.
    shortfall = (2 + 5 * estimate) / length
    first = min(estimate + shortfall + _CAUTION * np.sqrt((1 - estimate**2) / length), most)
    decay, lag = first, 2
    while lag <= length // 8:
        error = np.sqrt((2 * (correlation[:lag] ** 2).sum() - 1) / length)
        seen = correlation[lag : 2 * lag].mean()
        if seen - estimate**lag > _LONG_MEMORY * error / np.sqrt(lag) ** 0.5:
            implied = ((seen + error) / first) ** (1 / (1.5 * lag - 1.5))
            decay = max(decay, min(implied, 1 - 1 / (_REACH * lag)))
        lag *= 2
    return first, min(decay, most)
