"""The robust score test of each test function, row by row.

A test function is made orthogonal to the nuisance and scaled to length 1, giving u. Its statistic
is b = u′r, and e is what is left of the standardised residuals r beside it. If it was fitted within
a family of k dimensions, t² = b²/variance is at most the family's Wald statistic, so t²/k is
referred to F on k degrees of freedom (Scheffé, 1953).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc

from r2check._inputs.arrays import Array
from r2check._verdict import policy
from r2check._verdict.covariance import Dependence, Variance
from r2check._verdict.noise import Events, Residuals
from r2check._verdict.nuisance import Nuisance
from r2check._verdict.screen import Candidate

# What is left of a test function after the nuisance must be this share of it, or it is rounding.
_LEAST_NEW = 1e-9
# Rows are classed by the sign of u and by the octave of u², of which there are this many.
_OCTAVES_BELOW, _OCTAVES = 7, 12
_LOUD_ROWS, _TINY = 2, 1e-24
# Test functions are taken a few at a time, so that their arrays stay in cache.
_VALUES_AT_ONCE = 60_000
# The second is where log(1 + eˣ) is taken for x, before eˣ can overflow.
_SADDLEPOINT_STEPS, _LINEAR_FROM = 3, 40


@dataclass(frozen=True)
class Evidence:
    """`p` is the test's own p-value, and `p_if_independent` ignores groups and time.

    `direction` is u, and `variance` that of `statistic`, on `df` degrees of freedom. The test
    `is_within` groups if their effects were taken out.
    """

    candidate: Candidate
    direction: Array
    statistic: float
    variance: float
    df: float
    p: float
    p_if_independent: float
    is_within: bool

    @property
    def p_value(self) -> float:
        """Adjusted for the whole search, by weighted Bonferroni."""
        return min(self.p / self.candidate.level, 1.0)


def combined(evidence: Sequence[Evidence], others: float = 0.0) -> float:
    """1/Σ(level/p): the weighted harmonic mean p-value (Wilson, 2019), which holds at small
    levels however the tests overlap. A test that was not made adds nothing."""
    total = others + sum(each.candidate.level / max(each.p, 1e-300) for each in evidence)
    return 1 / max(total, 1.0)


def score_tests(
    candidates: Sequence[Candidate],
    residuals: Residuals,
    nuisance: Nuisance,
    dependence: Dependence,
) -> list[Evidence]:
    step, found = max(_VALUES_AT_ONCE // len(residuals.values), 1), list[Evidence]()
    for start in range(0, len(candidates), step):
        found += _tested(candidates[start : start + step], residuals, nuisance, dependence, found)
    return found


def _tested(
    candidates: Sequence[Candidate],
    residuals: Residuals,
    nuisance: Nuisance,
    dependence: Dependence,
    before: list[Evidence],
) -> list[Evidence]:
    functions = [candidate.function for candidate in candidates]
    is_centred = np.array([f.is_centred for f in functions])
    whole = np.array([f.values for f in functions]) * residuals.design
    u = nuisance.removed_from(whole, is_centred)
    new = np.vecdot(u, u)
    u /= np.sqrt(np.where(new > _LEAST_NEW * np.vecdot(whole, whole), new, np.inf))[:, None]
    u *= np.where(u @ residuals.values < 0, -1, 1)[:, None]
    n, dof = u.shape[1], np.array([f.dof for f in functions], float)
    leverage = np.array(
        [(f.dof - 1) / n + np.zeros(n) if f.leverage is None else f.leverage for f in functions]
    )
    leverage += nuisance.leverage + is_centred[:, None] * nuisance.constant**2
    spare = np.maximum(n - nuisance.rank - is_centred * nuisance.allows_bias - dof, 1)
    test = _Test(u, leverage, dof, np.array([f.discount for f in functions]), spare, is_centred)

    r = np.broadcast_to(residuals.values, u.shape)
    if residuals.tie_range:  # each tie takes the value that speaks most for the model
        r = np.where(u > 0, *residuals.tie_range)
    r = nuisance.removed_from(r, is_centred)
    b, variance, alone, p = test.run(r, residuals, nuisance, dependence)
    levels = np.array([candidate.level for candidate in candidates])
    is_open = combined(before, levels @ (1 / np.maximum(p, 1e-300))) > policy.SETTLED
    if is_open and min(candidate.screened for candidate in candidates) < policy.PROMISING:
        _, other, _, cut = test.run(_cut_support(u, r), residuals, nuisance, dependence)
        better = policy.CUT_PENALTY * cut < p
        p[better], variance.value[better] = policy.CUT_PENALTY * cut[better], other.value[better]
    return [
        Evidence(
            candidate,
            u[k],
            b.item(k),
            variance.value.item(k),
            variance.df.item(k),
            p.item(k),
            alone.item(k),
            bool(nuisance.effects),
        )
        for k, candidate in enumerate(candidates)
    ]


def _cut_support(u: Array, r: Array) -> Array:
    """Errors that err one way in one place, but unevenly, inflate their own variance. Cutting off
    the largest lowers the statistic's mean, so the one-sided test stays valid."""
    support, squares = r * np.sign(u), u * u
    cut = policy.SUPPORT_CUT * np.vecdot(squares, abs(support))[:, None]
    matters = squares > np.vecdot(squares, squares)[:, None] / 50
    return np.where(matters & (support > cut), cut * np.sign(u), r)


class _Models(NamedTuple):
    """Under each model of the noise: the statistic, its variance over that of an ordinary row, the
    weighted squared error left, the log determinant of the variances, and the model's prior."""

    statistic: Array
    variance: Array
    left: Array
    spread: Array
    prior: Array


@dataclass(frozen=True)
class _Test:
    """A row for each test function. `leverage` is that of all else that was fitted."""

    u: Array
    leverage: Array
    dof: Array
    discount: Array
    spare: Array
    is_centred: Array

    def run(
        self, r: Array, residuals: Residuals, nuisance: Nuisance, dependence: Dependence
    ) -> tuple[Array, Variance, Array, Array]:
        """The statistic, its variance, and its p-values for independent rows and for these."""
        u, n = self.u, self.u.shape[1]
        b = np.maximum(np.vecdot(u, r), 0)
        e = r - b[:, None] * u
        squares, errors = u * u, e * e
        free = np.maximum(1 - self.leverage - squares, 1e-4)
        pooled = np.maximum(errors.sum(axis=1) / self.spare, _TINY)
        # HC2 (MacKinnon and White, 1985), and never below what a discrete outcome allows.
        least = squares @ residuals.least + _TINY
        sandwich = np.maximum(np.vecdot(squares, errors / free), least)
        skewness = self._skewness(e, squares, errors, residuals.trimmed)
        chance = np.where(self.is_centred, policy.HIDDEN_TAIL_CHANCE, 1)
        if residuals.events:
            p, averaged = self._of_events(b, residuals.events)
        else:
            p, averaged = self._of_any_noise(b, e, free, sandwich, least)
            p = np.maximum(p, chance * self._skewed(b, sandwich, skewness))
        if not residuals.events and residuals.kurtosis < policy.TWO_VALUED:
            tosses = chdtrc(self.dof, self._t2(b, np.vecdot(r, r) / n + _TINY))
            p = np.maximum(p, self.is_centred * tosses)
        variance = Variance(averaged, self.spare.astype(float), skewness)
        if not dependence.clusterings:
            return b, variance, p, p.copy()
        # Among dependent rows, a rich family would absorb the very noise that is being measured.
        left = np.where((self.dof > 2)[:, None], r, e)
        variance = dependence.allow_for(
            variance, pooled, residuals.design, u, left, b, bool(nuisance.effects)
        )
        tests = [
            p,
            fdtrc(self.dof, variance.df, self._t2(b, variance.value) / self.dof),
            self._skewed(b, variance.value, variance.skewness)
            * np.where(variance.skewness > skewness, 1, chance),
            dependence.beyond_memory(nuisance, u, r, self.dof, self.is_centred),
        ]
        return b, variance, p, np.max(tests, axis=0)

    def _of_events(self, b: Array, events: Events) -> tuple[Array, Array]:
        """Where each row is an event or not, the model fixes the noise. The deviance of b is then
        2·max(tb − K(t)), with K its cumulant generating function (Daniels, 1954)."""
        jumps, chance = (self.u * events.jump).astype(np.float32), events.chance.astype(np.float32)
        squares, mean = jumps * jumps, jumps @ chance
        variance = (squares @ (chance * (1 - chance))).astype(float) + _TINY
        # Bennett's t for Poisson jumps, and then Newton's steps. Any t gives a valid bound.
        size = (
            np.maximum((squares * jumps) @ (chance * (1 - chance) * (1 - 2 * chance)), _TINY)
            / variance
        )
        t, deviance = np.log1p(size * b / variance) / size, np.zeros(len(b))
        for _ in range(_SADDLEPOINT_STEPS):
            steps = t.astype(np.float32)[:, None] * jumps
            excess = np.maximum(steps - _LINEAR_FROM, 0)
            odds = np.expm1(steps - excess) * chance
            cumulant = (np.log1p(odds) + excess).sum(axis=1, dtype=float) - t * mean
            deviance = np.maximum(deviance, 2 * (t * b - cumulant))
            tilted = (odds + chance) / (odds + 1)
            slope = np.maximum(np.vecdot(jumps, tilted) - mean, _TINY)
            curvature = np.maximum(np.vecdot(squares, tilted * (1 - tilted)), _TINY)
            t = (t - np.log(slope / (b + _TINY)) * slope / curvature).clip(t / 4, 4 * t)
        as_events, as_counts = (
            chdtrc(self.dof, self.discount * deviance / dispersion)
            for dispersion in (1, policy.COUNT_DISPERSION)
        )
        return (1 - events.doubt) * as_events + events.doubt * as_counts, variance

    def _t2(self, b: Array, variance: Array) -> Array:
        return np.asarray(self.discount * b * b / variance)

    def _of_any_noise(
        self, b: Array, e: Array, free: Array, sandwich: Array, least: Array
    ) -> tuple[Array, Array]:
        """The F test's p-value, and the variance, averaged over models of unequal noise.

        The worst case for a test is that the rows on which it rests are louder than the others.
        Each model of that counts by its prior and its likelihood, as in a posterior predictive
        p-value (Meng, 1994). Few rows then leave nearly a pooled test, and many a sandwich test.
        """
        squares, n = self.u**2, self.u.shape[1]
        typical = np.maximum(np.vecdot(squares, squares), _TINY)[:, None]
        regions, rows = self._loud_regions(b, e, free, typical), self._loud_rows(b, e, free)
        statistic, of_b, left, spread, prior = (
            np.hstack(each) for each in zip(regions, rows, strict=True)
        )
        # Far and rare rows are more often loud, so the odds rise as u concentrates on them.
        prior[:, 1:] *= (policy.LOUDER_ODDS + (policy.FEW_ROWS / n) ** 2) * typical * n
        noise = np.maximum(left / self.spare[:, None], _TINY)
        misfit = spread + self.spare[:, None] * np.log(noise)
        posterior = prior * np.exp((misfit.min(axis=1)[:, None] - misfit) / 2)
        posterior /= posterior.sum(axis=1)[:, None]
        # The sandwich, less its own error, guards against what the models leave out.
        floor = np.maximum(
            sandwich[:, None] * np.exp(-policy.SANDWICH_SLACK * np.sqrt(2 * typical)),
            least[:, None],
        )
        variance = np.maximum(noise * of_b, floor)
        ratio = (self.discount / self.dof)[:, None] * np.maximum(statistic, 0) ** 2 / variance
        p = np.vecdot(posterior, fdtrc(self.dof[:, None], self.spare[:, None], ratio))
        return p, 1 / np.vecdot(posterior, 1 / variance)

    def _loud_regions(self, b: Array, e: Array, free: Array, typical: Array) -> "_Models":
        """Equal noise; and variances of 1 + c·u²/Σu⁴, on both sides of u or on one."""
        squares, count = self.u**2, len(b)
        octave = np.log2((squares * (1.86 / typical)).astype(np.float32) + np.float32(_TINY))
        classes = (octave + _OCTAVES_BELOW).clip(0, _OCTAVES - 1).astype(np.uint8)
        classes += (self.u < 0) * np.uint8(_OCTAVES)
        classes = (classes + 2 * _OCTAVES * np.arange(count)[:, None]).ravel()
        rows, mass, error, df = (
            np.bincount(classes, each, 2 * _OCTAVES * count).reshape(count, 1, -1)
            for each in (None, squares.ravel(), (e * e).ravel(), free.ravel())
        )
        leverage = mass / np.maximum(rows, 1)
        model = 1 + _LOUDNESS * leverage / typical[:, None]
        of_b = np.vecdot(model, mass)
        # Fitting u moves part of each row's noise into the others' residuals.
        of_e = ((1 - 2 * leverage) * model + leverage * of_b[..., None]) / np.maximum(
            1 - leverage, 1e-3
        )
        of_e = np.maximum(of_e, 1)
        each = np.ones(of_b.shape)
        return _Models(
            b[:, None] * each,
            of_b,
            (error / of_e).sum(axis=2),
            np.vecdot(np.log(of_e), df),
            _PRIOR * each,
        )

    def _loud_rows(self, b: Array, e: Array, free: Array) -> "_Models":
        """One of the most influential rows is loud: exactly, by the Sherman-Morrison formula."""
        influence = self.u**2 / free
        rows = np.argpartition(-influence, _LOUD_ROWS, axis=1)[:, :_LOUD_ROWS].repeat(
            len(policy.ONE_LOUDER_BY), axis=1
        )
        u, own, room = (np.take_along_axis(each, rows, axis=1) for each in (self.u, e, free))
        extra = np.tile(policy.ONE_LOUDER_BY, _LOUD_ROWS)
        pull = extra / (1 + extra * room)
        left = np.vecdot(e, e)[:, None] - pull * own**2
        prior = policy.ONE_LOUDER_PRIOR / len(extra) * (1 - room)
        return _Models(
            b[:, None] - pull * u * own, 1 + pull * u**2, left, np.log1p(extra * room), prior
        )

    def _skewness(self, e: Array, squares: Array, errors: Array, trimmed: bool) -> Array:
        """How skewed b may be against its own sign: as seen, and as a hidden tail would make it."""
        u, n = self.u, self.u.shape[1]
        terms, cubes = squares * errors, np.vecdot(squares, u)
        local = np.vecdot(terms, u * e) / (terms.sum(axis=1) + _TINY) ** 1.5
        noise = np.vecdot(errors, e) * np.sqrt(n) / (errors.sum(axis=1) + _TINY) ** 1.5
        seen = np.maximum(-local, -cubes * noise.clip(-policy.MOST_SKEW, policy.MOST_SKEW))
        of_bias, over_n = policy.ASSUMED_SKEW_OF_BIAS
        assumed = np.where(self.is_centred, policy.ASSUMED_SKEW, of_bias + over_n / n)
        return np.asarray(seen.clip(0) + assumed.clip(trimmed * policy.MOST_SKEW) * abs(cubes))

    def _skewed(self, b: Array, variance: Array, skewness: Array) -> Array:
        """Skewed noise whose long tail has not shown up gives a large mean and a small variance
        together. This is the likelihood ratio test if b has a gamma distribution of that skewness.
        """
        t2 = self._t2(b, variance)
        x = np.maximum(skewness * np.sqrt(t2) / 2, 1e-5)
        return np.asarray(chdtrc(self.dof, 2 * t2 / x**2 * (np.log1p(x) - x / (1 + x))))


def _loudness_models() -> tuple[Array, Array]:
    """The factor c of each model in each class of rows, and the model's prior."""
    sides = np.array([[1, 1], [1, 0], [0, 1]]).repeat(_OCTAVES, axis=1)
    factors = np.concatenate([0 * sides[:1], *(ratio * sides for ratio in policy.LOUDER_BY)])
    prior = (policy.LOUDER_DECAY ** np.arange(len(policy.LOUDER_BY))).repeat(len(sides))
    return factors, np.append(1, prior / prior.sum())


_LOUDNESS, _PRIOR = _loudness_models()
