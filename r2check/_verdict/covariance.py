"""The variance of a score statistic b = u′e when rows are clustered, serial or both.

Each row of `u` is a test function of length 1, and the same row of `e` holds the residuals that
it leaves. Rows at one moment of time are a cluster too.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from r2check._binning.features import ordered
from r2check._inputs.arrays import Array
from r2check._inputs.tables import Table
from r2check._verdict import policy
from r2check._verdict.nuisance import Nuisance
from r2check._verdict.serial import serial_p_values

# More moments than this are joined with their neighbours.
_MOST_MOMENTS = 4096


@dataclass(frozen=True)
class Variance:
    """With its degrees of freedom, and the skewness of b against its own sign."""

    value: Array
    df: Array
    skewness: Array


@dataclass(frozen=True)
class ClusterSums:
    """For each test function and cluster: Σue, Σu², Σuh and Σeh, with h the design; and Σh²."""

    score: Array
    leverage: Array
    exposure: Array
    error: Array
    weight: Array

    @staticmethod
    def of(codes: Array, design: Array, u: Array, e: Array) -> "ClusterSums":
        terms = u * e, u * u, u * design, e * design
        score, leverage, exposure, error = (
            np.array([np.bincount(codes, row) for row in t]) for t in terms
        )
        return ClusterSums(score, leverage, exposure, error, np.bincount(codes, design * design))


@dataclass(frozen=True)
class Dependence:
    """Each row's group and its moment in time, numbered from 0, where those are given."""

    groups: Array | None = None
    moments: Array | None = None

    @staticmethod
    def of(table: Table) -> "Dependence":
        groups = moments = None
        if table.groups:
            groups = np.unique(table.groups.values[:], return_inverse=True)[1]
        if table.time:
            time = ordered(table.time, 0, _MOST_MOMENTS)
            joined = np.unique(time.cell_of, return_inverse=True)[1]
            moments = time.codes if time.size <= _MOST_MOMENTS else joined[time.codes]
        return Dependence(groups, moments)

    @property
    def clusterings(self) -> list[Array]:
        return [codes for codes in (self.groups, self.moments) if codes is not None]

    @property
    def few(self) -> tuple[Array, ...]:
        """The clusterings within which a test can be made."""
        return tuple(
            codes
            for codes in self.clusterings
            if codes.max() + 1 <= min(policy.FEW_GROUPS * np.sqrt(len(codes)), len(codes) / 3)
        )

    def design_effect(self, residuals: Array) -> float:
        """How many rows are worth one independent row, for a mean (Kish, 1965)."""
        centred = residuals - residuals.mean()
        effects = [
            np.sum(np.bincount(codes, centred) ** 2) / (centred @ centred + 1e-300)
            for codes in self.clusterings
        ]
        if correlation := self.serial_correlation(residuals):
            effects[-1] *= (1 + correlation) / (1 - correlation)
        return float(max([1.0, *effects]))

    def serial_correlation(self, residuals: Array) -> float:
        """Between neighbouring moments; 0 unless it is beyond chance."""
        if self.moments is None:
            return 0.0
        series = np.bincount(self.moments, residuals - residuals.mean()) / np.sqrt(
            np.bincount(self.moments)
        )
        correlation = float(series[1:] @ series[:-1] / (series @ series + 1e-300))
        return correlation if correlation > 2 / np.sqrt(len(series)) else 0.0

    def allow_for(
        self,
        independent: Variance,
        pooled: Array,
        design: Array,
        u: Array,
        e: Array,
        b: Array,
        is_within: bool,
    ) -> Variance:
        """Add what each kind of dependence shows beyond the variance of independent rows."""
        value, df, skewness = independent.value, independent.df, independent.skewness
        for codes in self.clusterings:
            sums = ClusterSums.of(codes, design, u, e)
            clustered = jackknife(sums, b, is_within)
            excess = np.maximum(clustered.value - independent.value, 0)
            value = value + excess
            if is_within:  # the shared noise is gone, so only an excess rests on the few clusters
                count = len(sums.weight)
                by_chance = (
                    chdtri(count - 1, policy.UNEQUAL_SLOPES) * count / max(count - 1, 1) ** 2
                )
                is_real = clustered.value > by_chance * independent.value
                df = np.minimum(df, _satterthwaite(value, excess * is_real, clustered.df))
            else:
                df = np.minimum(df, clustered.df)
                skewness = np.maximum(skewness, clustered.skewness)
        if self.moments is not None:
            links = [
                _serial(*each, sums.weight) for each in zip(sums.exposure, sums.error, strict=True)
            ]
            excess, stretches = np.array(links).T
            excess = excess * np.maximum(independent.value / pooled, 1)
            value = value + excess
            df = np.minimum(df, _satterthwaite(value, excess, stretches))
        return Variance(value, df, skewness)

    def beyond_memory(
        self, nuisance: Nuisance, u: Array, r: Array, dof: Array, is_centred: Array
    ) -> Array:
        """Each test function's p-value against serial noise alone. It is still in `r`."""
        if (moments := self.moments) is None:
            return np.zeros(len(u))
        root = np.sqrt(np.bincount(moments, nuisance.design**2))
        shapes, errors, fitted = (
            np.array([np.bincount(moments, row * nuisance.design) for row in rows]) / root
            for rows in (u, r, [nuisance.constant, *nuisance.basis])
        )
        p, is_seen = np.zeros(len(u)), np.vecdot(fitted, fitted) > 1e-6
        for centred in set(is_centred.tolist()):
            rows, used = is_centred == centred, is_seen & (np.arange(len(fitted)) + centred > 0)
            p[rows] = serial_p_values(shapes[rows], errors[rows], fitted[used], dof[rows])
        return p


def _satterthwaite(total: Array, part: Array, df: Array) -> Array:
    """The degrees of freedom of a variance of which only one part is uncertain."""
    return np.asarray(df / np.maximum((part / total) ** 2, 1e-12))


def jackknife(sums: ClusterSums, b: Array, is_within: bool = False) -> Variance:
    """Σ(s/(1 − h))² over clusters with score s and leverage h: CR3 (Bell and McCaffrey, 2002)."""
    between = sums.exposure / np.sqrt(sums.weight)
    # A function with a constant part has that part's leverage already. Within clusters it has none.
    unused = (1 - sums.exposure.sum(axis=1) ** 2 / sums.weight.sum()) * (not is_within)
    constant = unused[:, None] * sums.weight / sums.weight.sum()
    terms = (sums.score / np.maximum(1 - sums.leverage - constant, 1e-3)) ** 2
    value = terms.sum(axis=1)
    by_design = 1 / np.maximum((sums.leverage**2).sum(axis=1), 1e-24) - 1 - constant.sum(axis=1)
    df = np.minimum(
        by_design, 3 * value**2 / np.maximum((terms * terms).sum(axis=1), 1e-100) + 1e-3
    )
    size = np.maximum((sums.score**2).sum(axis=1), 1e-60) ** 1.5
    seen = np.maximum(-np.sign(b) * (sums.score**3).sum(axis=1) / size, 0)
    return Variance(
        value, np.maximum(df, 1e-3), seen + policy.GROUP_SKEW * abs((between**3).sum(axis=1))
    )


def lagged_products(series: Array) -> Array:
    spectrum = np.fft.rfft(series, 2 * len(series))
    return np.fft.irfft(spectrum * spectrum.conj())[: len(series)]


def _serial(exposure: Array, error: Array, weight: Array) -> tuple[float, float]:
    """2Σγ(k)·Σu(t)u(t + k), the variance that links between moments add; and the count of
    independent stretches."""
    root = np.sqrt(weight)
    products, length = lagged_products(error / root), len(root)
    if length < 3 or products[0] <= 1e-20:
        return 0.0, float(length)
    first, decay = _geometric_decay(products / products[0])
    links = first * decay ** np.arange(length - 1) @ lagged_products(exposure / root)[1:]
    stretches = length / (1 + 2 * first / (1 - decay))
    return max(2 * links * products[0] / length, 0.0), max(stretches, 1.0)


def _geometric_decay(correlation: Array) -> tuple[float, float]:
    """A cautious model ρ(k) = first·decay^(k−1), which covers AR(1) with white noise on top."""
    length, estimate = len(correlation), max(float(correlation[1]), 0.0)
    most = 1 - 1 / length
    # Fitting a mean and a test function lowers the estimate by about this much (Kendall, 1954).
    shortfall = (2 + 5 * estimate) / length
    first = min(estimate + shortfall + policy.CAUTION * np.sqrt((1 - estimate**2) / length), most)
    decay, lag = first, 2
    while lag <= length // 8:
        error = np.sqrt((2 * (correlation[:lag] ** 2).sum() - 1) / length)
        seen = correlation[lag : 2 * lag].mean()
        if seen - estimate**lag > policy.LONG_MEMORY * error / np.sqrt(lag) ** 0.5:
            implied = ((seen + error) / first) ** (1 / (1.5 * lag - 1.5))
            decay = max(decay, min(implied, 1 - 1 / (policy.MEMORY_REACH * lag)))
        lag *= 2
    return first, min(decay, most)
