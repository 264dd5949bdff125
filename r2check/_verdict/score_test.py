"""The robust score test of each test function, row by row.

A test function is made orthogonal to the nuisance and scaled to length 1, giving u. Its statistic
is b = u′r, and e is what is left of the standardised residuals r beside it. If it was fitted within
a family of k dimensions, t² = b²/variance is at most the family's Wald statistic, so t²/k is
referred to F on k degrees of freedom (Scheffé, 1953).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, fdtrc

from r2check._inputs.arrays import Array
from r2check._verdict import policy
from r2check._verdict.covariance import Dependence, Variance
from r2check._verdict.loudness import TINY, Loudness
from r2check._verdict.noise import Events, Residuals
from r2check._verdict.nuisance import Nuisance
from r2check._verdict.screen import Candidate

# What is left of a test function after the nuisance must be this share of it, or it is rounding.
_LEAST_NEW = 1e-9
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
    u = np.array([f.values for f in functions], float)
    if residuals.tie_range and (is_tied := np.less(*residuals.tie_range)).mean() > policy.MANY_TIES:
        u -= (np.median(u[:, is_tied], axis=1) * is_centred)[:, None]
        is_centred[:] = False
    u *= residuals.design
    whole, u = np.vecdot(u, u), nuisance.removed_from(u, is_centred)
    new, sign = np.vecdot(u, u), np.where(u @ residuals.values < 0, -1, 1)
    u *= (sign / np.sqrt(np.where(new > _LEAST_NEW * whole, new, np.inf)))[:, None]
    n, dof, squares = u.shape[1], np.array([f.dof for f in functions], float), u * u
    rooms = 1 - nuisance.leverage, 1 - nuisance.leverage - nuisance.constant**2
    free = np.empty(u.shape)
    for row, f in zip(free, functions, strict=True):
        np.subtract(rooms[f.is_centred], (f.dof - 1) / n if f.leverage is None else f.leverage, row)
    free -= squares
    loudness = Loudness(u, squares, free.clip(1e-4, 1, out=free))
    spare = np.maximum(n - nuisance.rank - is_centred * nuisance.allows_bias - dof, 1)
    test = _Test(loudness, dof, np.array([f.discount for f in functions]), spare, is_centred)

    # Each tie takes the value that speaks most for the model.
    r = np.where(u > 0, *residuals.tie_range) if residuals.tie_range else residuals.values[None]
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


@dataclass(frozen=True)
class _Test:
    """Of several test functions at once, a row each."""

    loudness: Loudness
    dof: Array
    discount: Array
    spare: Array
    is_centred: Array

    def run(
        self, r: Array, residuals: Residuals, nuisance: Nuisance, dependence: Dependence
    ) -> tuple[Array, Variance, Array, Array]:
        """The statistic, its variance, and its p-values for independent rows and for these."""
        u, n = self.loudness.u, r.shape[1]
        b = np.maximum(np.vecdot(u, r), 0)
        e = u * -b[:, None]
        e += r
        errors = e * e
        # HC2 (MacKinnon and White, 1985), and never below what a discrete outcome allows.
        least = self.loudness.squares @ residuals.least + TINY
        sandwich = np.maximum(np.vecdot(self.loudness.influence, errors), least)
        skewness = self._skewness(e, errors, residuals.trimmed)
        chance = np.where(self.is_centred, policy.HIDDEN_TAIL_CHANCE, 1)
        if residuals.events:
            p, averaged = self._of_events(b, residuals.events)
        else:
            p, averaged = self._of_any_noise(b, e, errors, sandwich, least)
            p = np.maximum(p, chance * self._skewed(b, sandwich, skewness))
        if not residuals.events and residuals.kurtosis < policy.TWO_VALUED:
            tosses = chdtrc(self.dof, self._t2(b, np.vecdot(r, r) / n + TINY))
            p = np.maximum(p, self.is_centred * tosses)
        variance = Variance(averaged, self.spare.astype(float), skewness)
        if not dependence.clusterings:
            return b, variance, p, p.copy()
        # Among dependent rows, a rich family would absorb the very noise that is being measured.
        left = np.where((self.dof > 2)[:, None], r, e)
        pooled = np.maximum(errors.sum(axis=1) / self.spare, TINY)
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
        jumps = np.multiply(self.loudness.u, events.jump, dtype=np.float32)
        chance = events.chance.astype(np.float32)
        squares, mean = jumps * jumps, jumps @ chance
        variance = (squares @ (chance * (1 - chance))).astype(float) + TINY
        # Bennett's t for Poisson jumps, and then Newton's steps. Any t gives a valid bound.
        size = (
            np.maximum((squares * jumps) @ (chance * (1 - chance) * (1 - 2 * chance)), TINY)
            / variance
        )
        t, deviance = np.log1p(size * b / variance) / size, np.zeros(len(b))
        for _ in range(_SADDLEPOINT_STEPS):
            steps = t.astype(np.float32)[:, None] * jumps
            cut = steps.clip(-np.inf, _LINEAR_FROM)
            odds = np.expm1(cut) * chance
            cumulant = (np.log1p(odds) + (steps - cut)).sum(axis=1) - t * mean
            deviance = np.maximum(deviance, 2 * (t * b - cumulant))
            tilted = (odds + chance) / (odds + 1)
            slope = np.maximum(np.vecdot(jumps, tilted) - mean, TINY)
            curvature = np.maximum(np.vecdot(squares, tilted * (1 - tilted)), TINY)
            t = (t - np.log(slope / (b + TINY)) * slope / curvature).clip(t / 4, 4 * t)
        as_events, as_counts = (
            chdtrc(self.dof, self.discount * deviance / dispersion)
            for dispersion in (1, policy.COUNT_DISPERSION)
        )
        # Too few rare events are more surprising than their variance says.
        variance = np.minimum(variance, (b * b + TINY) / (deviance + TINY))
        return (1 - events.doubt) * as_events + events.doubt * as_counts, variance

    def _t2(self, b: Array, variance: Array) -> Array:
        return np.asarray(self.discount * b * b / variance)

    def _of_any_noise(
        self, b: Array, e: Array, errors: Array, sandwich: Array, least: Array
    ) -> tuple[Array, Array]:
        """The F test's p-value, and the variance, averaged over models of unequal noise.

        Each model counts by its prior and its likelihood, as in a posterior predictive p-value
        (Meng, 1994). Few rows then leave nearly a pooled test, and many a sandwich test.
        """
        statistic, of_b, left, spread, prior = self.loudness.models(b, e, errors)
        noise = np.maximum(left / self.spare[:, None], TINY)
        misfit = spread + self.spare[:, None] * np.log(noise)
        posterior = prior * np.exp((misfit.min(axis=1)[:, None] - misfit) / 2)
        posterior /= posterior.sum(axis=1)[:, None]
        # The sandwich, less its own error, guards against what the models leave out.
        slack = np.exp(-policy.SANDWICH_SLACK * np.sqrt(2 * self.loudness.typical))
        floor = np.maximum(sandwich[:, None] * slack, least[:, None])
        variance = np.maximum(noise * of_b, floor)
        ratio = (self.discount / self.dof)[:, None] * np.maximum(statistic, 0) ** 2 / variance
        p = np.vecdot(posterior, fdtrc(self.dof[:, None], self.spare[:, None], ratio))
        return p, 1 / np.vecdot(posterior, 1 / variance)

    def _skewness(self, e: Array, errors: Array, trimmed: bool) -> Array:
        """How skewed b may be against its own sign: as seen, and as a hidden tail would make it."""
        u, squares, n = self.loudness.u, self.loudness.squares, e.shape[1]
        terms, cubes = u * e, np.vecdot(squares, u)
        local = np.vecdot(terms * terms, terms) / (np.vecdot(squares, errors) + TINY) ** 1.5
        noise = np.vecdot(errors, e) * np.sqrt(n) / (np.vecdot(e, e) + TINY) ** 1.5
        seen = np.maximum(-local, -cubes * noise.clip(-policy.MOST_SKEW, policy.MOST_SKEW))
        of_bias, over_n = policy.ASSUMED_SKEW_OF_BIAS
        assumed = np.where(self.is_centred, policy.ASSUMED_SKEW, of_bias + over_n / n)
        return np.asarray(
            np.maximum(seen, 0) + np.maximum(assumed, trimmed * policy.MOST_SKEW) * abs(cubes)
        )

    def _skewed(self, b: Array, variance: Array, skewness: Array) -> Array:
        """Skewed noise whose long tail has not shown up gives a large mean and a small variance
        together. This is the likelihood ratio test if b has a gamma distribution of that skewness.
        """
        t2 = self._t2(b, variance)
        x = np.maximum(skewness * np.sqrt(t2) / 2, 1e-5)
        return np.asarray(chdtrc(self.dof, 2 * t2 / x**2 * (np.log1p(x) - x / (1 + x))))
