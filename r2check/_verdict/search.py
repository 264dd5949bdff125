"""One search of one set of rows: model the noise, screen, test and measure."""

from dataclasses import dataclass

from r2check._binning.data import BinnedData
from r2check._losses import Loss
from r2check._verdict import policy
from r2check._verdict.covariance import Dependence
from r2check._verdict.noise import Fitted, Residuals, standardised
from r2check._verdict.nuisance import Nuisance
from r2check._verdict.score_test import Evidence, combined, score_tests
from r2check._verdict.screen import screen
from r2check._verdict.select import Structure, explained, forward_selection, measured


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
) -> Search:
    """`level` is this search's share of alpha."""
    residuals, dependence = standardised(data, loss, fitted), Dependence.of(data.table)
    strata = [(Nuisance.of(residuals.design, residuals.fitted), 1.0)]
    if dependence.few:
        within = Nuisance.of(residuals.design, residuals.fitted, dependence.few)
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
        # A strong fault can hide weaker ones, so the search repeats on what is left.
        left = float(residuals.values @ residuals.values)
        for _ in range(policy.MOST_ROUNDS - 1):
            removed = sum(part.gain - part.optimism for part in new)
            if removed < policy.WORTH_REPEATING * left or left - removed < 1e-3 * data.n:
                break
            left -= removed
            rest = residuals.without(residuals.mass * explained(residuals, parts).sum(axis=0))
            new = forward_selection(data, rest, tested(rest), parts)
            parts = parts + new
        structure = measured(data, residuals, parts, loss, alpha) if parts else None
    return Search(data, residuals, dependence, tuple(evidence), p_value, structure)
