"""The rules that turn what was seen into a pass or a failure."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtr

from r2check._losses import Loss, Quantile
from r2check._verdict import policy
from r2check._verdict.doubt import Doubt
from r2check._verdict.outliers import WildPredictions
from r2check._verdict.search import Search
from r2check._verdict.select import includes_bias
from r2check._verdict.summary import Summary


@dataclass(frozen=True)
class Limits:
    loss: Loss
    min_r2: float | None
    max_rmse: float | None
    max_missed_share: float | None
    max_detectable_share: float | None
    negligible_r2: float
    alpha: float
    accept: tuple[tuple[str, ...], ...] = ()


@dataclass(frozen=True)
class Look:
    """At one set of rows, which score `d2`. `level` is its share of alpha."""

    search: Search
    wild: WildPredictions | None
    d2: float
    level: float
    doubt: Doubt | None = None

    @property
    def wild_p_value(self) -> float:
        return (
            min(self.wild.p / (self.level * policy.FIXED_SHARES["wild predictions"]), 1.0)
            if self.wild
            else 1.0
        )

    @property
    def p_value(self) -> float:
        return harmonic_sum([self.search.p_value, self.wild_p_value])

    @property
    def share(self) -> float:
        return self.search.structure.share if self.search.structure else 0.0


def harmonic_sum(p_values: list[float]) -> float:
    """Of p-values that are each divided by their share of alpha already."""
    return 1 / max(sum(1 / max(p, 1e-300) for p in p_values if p < 1), 1.0)


def is_material(look: Look, limits: Limits) -> bool:
    """Whether significant structure is large against the error, the signal or the total."""
    found, limit = look.search.structure, limits.max_missed_share
    if found is None or limit is None or not _is_worth(found.share, look, limits):
        return False
    if found.high > limit and found.low > policy.SURELY * limit:
        return True
    against = policy.AGAINST_SIGNAL * limit
    if (
        _of_reach(found.share, look.d2) > against
        and _of_reach(found.low, look.d2) > policy.SURELY_AGAINST_SIGNAL * against
    ):
        return True
    return _total_is_off_by(look.search, limits.loss) > against


def _of_reach(share: float, d2: float) -> float:
    """What a share of the loss is worth, over the R² that is within reach."""
    worth = share * (1 - d2)
    return worth / (max(d2, 0) + worth) if worth else 0.0


def _total_is_off_by(search: Search, loss: Loss) -> float:
    """The lesser of what the rows and the confirmed structure say, for a target never below 0."""
    table, found = search.data.table, search.structure
    if not found or isinstance(loss, Quantile) or table.pair.y.min() < 0:
        return 0.0
    if not includes_bias(found.parts):
        return 0.0
    observed, predicted, corrected = (
        np.array([table.pair.y, table.pair.pred, found.corrected]) @ table.weights()
    )
    return float(
        min(abs(observed - predicted) / observed, abs(corrected - predicted) / observed, 1)
    )


def has_wild_predictions(look: Look, limits: Limits) -> bool:
    wild, limit = look.wild, limits.max_missed_share
    if wild is None or limit is None or look.wild_p_value >= limits.alpha:
        return False
    return max(wild.share, wild.squared_share) > limit and _is_worth(wild.share, look, limits)


def is_inconclusive(look: Look, limits: Limits) -> bool:
    doubt, limit = look.doubt, limits.max_missed_share
    if doubt is None or limit is None:
        return False
    return doubt.share > limit and _is_worth(doubt.share, look, limits)


def _is_worth(share: float, look: Look, limits: Limits) -> bool:
    return share * (1 - look.d2) > limits.negligible_r2


def fails(look: Look, limits: Limits) -> bool:
    return is_material(look, limits) or has_wild_predictions(look, limits)


def shows_skill(summary: Summary, distinct_rows: int, loss: Loss) -> bool:
    """Better than the best constant and, for a mean, correlated with y beyond chance."""
    m = summary.moments
    if summary.d2 <= 1e-12 or isinstance(loss, Quantile):
        return summary.d2 > 1e-12
    df, r = max(min(m.effective_rows, distinct_rows) - 2, 1e-9), m.correlation
    return bool(stdtr(df, -r * math.sqrt(df / max(1 - r * r, 1e-300))) <= policy.SKILL_ALPHA)


def detectable_share(look: Look, limits: Limits) -> float:
    """The share at which a smooth fault along one feature would probably fail."""
    search = look.search
    squares = (
        search.data.table.weights()
        * (search.residuals.scale * search.residuals.mass / search.residuals.design) ** 2
    )
    squares = squares / limits.loss.variance(search.data.table.pair.pred)
    # A fault matters most where the noise is loudest, and shows least there.
    n = min(search.data.n, math.sqrt(search.data.n * squares.sum() ** 2 / (squares @ squares)))
    n /= search.dependence.design_effect(search.residuals.values)
    power, count = float(ndtri(policy.POWER)), max(len(search.data.features), 1)
    z = -float(ndtri(limits.alpha * policy.TYPICAL_LEVEL / count / 2))
    # Student's t needs this much more than z.
    needed = policy.SHAPE_LOSS * (z * (1 + (z * z + 1) / (4 * n)) + power) ** 2
    significant = needed / (needed + max(n - policy.ROWS_LOST, 0))
    limit = max(
        limits.max_missed_share or 0.0, min(limits.negligible_r2 / max(1 - look.d2, 1e-300), 1.0)
    )
    material = (math.sqrt(limit) + power / math.sqrt(n)) ** 2
    sure = (
        math.sqrt(limit * policy.SURELY) + (power - float(ndtri(limits.alpha))) / math.sqrt(n)
    ) ** 2
    return min(max(significant, material / (1 + material - limit), sure / (1 + sure)), 1.0)
