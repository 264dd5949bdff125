"""One search of one set of rows: model the noise, screen, test and measure."""

from dataclasses import dataclass

from r2check._binning.data import BinnedData
from r2check._losses import Loss
from r2check._verdict import policy
from r2check._verdict.covariance import Dependence
from r2check._verdict.measure import Structure, explained, measured
from r2check._verdict.noise import Fitted, Residuals, standardised
from r2check._verdict.nuisance import Nuisance, effects_of
from r2check._verdict.score_test import Evidence, combined, score_tests
from r2check._verdict.screen import screen
from r2check._verdict.select import Part, forward_selection


@dataclass(frozen=True)
class Search:
    """`evidence` holds the tests of the untouched residuals, which alone give `p_value`.

    `structure` is there only if that is significant.
    """

    data: BinnedData
    residuals: Residuals
    dependence: Dependence
    evidence: tuple[Evidence, ...]
    p_value: float
    structure: Structure | None


def search(
    data: BinnedData,
    loss: Loss,
    fitted: Fitted,
    alpha: float,
    level: float = 1.0,
    accepted: tuple[frozenset[int], ...] = (),
    trimmed: bool = False,
) -> Search:
    """`level` is this search's share of alpha. Rows are `trimmed` if outliers were left out."""
    residuals, dependence = standardised(data, loss, fitted, trimmed), Dependence.of(data.table)
    strata = [(Nuisance.of(residuals.design, residuals.fitted), 1.0)]
    if dependence.few:
        # What a group shares may be an offset under the loss's link, or grow with the noise.
        offset = residuals.design * loss.variance(data.table.pair.pred) / residuals.scale
        effects = effects_of(dependence.few, [offset, residuals.design])
        within = Nuisance.of(residuals.design, residuals.fitted, effects)
        strata = [
            (strata[0][0], policy.STRATA["overall"]),
            (within, policy.STRATA["within groups"]),
        ]

    def tested(rest: Residuals) -> list[Evidence]:
        found = []
        for nuisance, share in strata:
            candidates = screen(
                data, rest, nuisance, level * share, bool(dependence.clusterings), accepted
            )
            found += score_tests(candidates, rest, nuisance, dependence)
        return found

    evidence = tested(residuals)
    p_value, structure = combined(evidence), None
    if p_value < alpha:
        parts = new = forward_selection(data, residuals, evidence)
        for remaining in reversed(range(policy.MOST_ROUNDS)):
            structure = measured(data, residuals, parts, loss, alpha) if parts else None
            if not (structure and remaining and _is_worth_repeating(structure, new, data.n)):
                break
            rest = residuals.without(residuals.mass * explained(residuals, parts).sum(axis=0))
            if not (new := forward_selection(data, rest, tested(rest), parts)):
                break
            parts = parts + new
    return Search(data, residuals, dependence, tuple(evidence), p_value, structure)


def _is_worth_repeating(structure: Structure, new: list[Part], n: int) -> bool:
    """A strong fault can hide weaker ones, and a faint one may be only the tip of what was
    missed."""
    left = n - sum(part.gain for part in structure.parts)
    removed = sum(part.gain - part.optimism for part in new)
    is_strong = removed > policy.WORTH_REPEATING * (left + removed)
    return left > 1e-3 * n and (is_strong or structure.low < policy.FAINT)
