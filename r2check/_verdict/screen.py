"""The cheap screen: every probe, scored as if the standardised noise were normal."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from r2check._binning.data import BinnedData
from r2check._inputs.arrays import Array
from r2check._verdict import policy
from r2check._verdict.noise import Residuals
from r2check._verdict.nuisance import Nuisance
from r2check._verdict.probes import PROBES
from r2check._verdict.probes._base import Leads, Scores, TestFunction

# How many test functions go on to be tested row by row: in all, and of one probe; and how many of a
# probe are considered, since some may lie in accepted columns.
_MOST, _MOST_OF_A_PROBE, _MOST_RANKED = 8, 3, 18
# Dependent noise looks like structure to the screen, so more are tested; and more can be afforded.
_MORE_IF_DEPENDENT = 3


@dataclass(frozen=True)
class Candidate:
    """`level` is the test's share of alpha, and `probe` its name in the table of shares.

    `screened` is the screen's own p-value, over that level.
    """

    function: TestFunction
    probe: str
    level: float
    screened: float


def screen(
    data: BinnedData,
    residuals: Residuals,
    nuisance: Nuisance,
    level: float,
    is_dependent: bool = False,
    accepted: tuple[frozenset[int], ...] = (),
) -> list[Candidate]:
    """The promising test functions, best first, apart from those in `accepted` columns."""
    scores = _scores(data, residuals, nuisance)
    spare = data.n - nuisance.rank - nuisance.allows_bias
    found = {
        name: leads for probe in PROBES for name, leads in probe(scores).items() if leads.gain.size
    }
    most, counts = _MORE_IF_DEPENDENT if is_dependent else 1, dict.fromkeys(found, 0)
    candidates, room = list[Candidate](), most * _MOST
    for merit, name, place, part in _ranked(found, data.n, spare, level):
        is_fixed = name in policy.FIXED_SHARES
        if counts[name] < most * _MOST_OF_A_PROBE and (room or is_fixed):
            function = found[name].build(place)
            columns = {data.features[j].position for j in function.features} - {0}
            if not any(columns and columns <= known for known in accepted):
                candidates.append(Candidate(function, name, part, math.exp(-max(merit, 0))))
                counts[name] += 1
                room -= not is_fixed
    return candidates


def _ranked(
    found: dict[str, Leads], n: int, spare: int, level: float
) -> Iterator[tuple[float, str, int, float]]:
    """The best leads: log(level/p), the probe, the place among its leads, and the level."""
    names, shares = list(found), _shares(found)
    ends = np.cumsum([0, *(leads.gain.size for leads in found.values())])
    gain, dof, levels = np.empty((3, ends[-1]))
    for name, start, stop in zip(names, ends, ends[1:], strict=False):
        leads = found[name]
        gain[start:stop] = leads.gain.ravel()
        dof[start:stop].reshape(leads.gain.shape)[:] = leads.dof
        levels[start:stop].reshape(leads.gain.shape)[:] = level * shares[name] * leads.prior
    (kept,) = ((gain > dof) & (dof <= (1 - policy.LEAST_SPARE) * spare) & (levels > 0)).nonzero()
    gain, dof, levels = gain[kept], dof[kept], levels[kept]
    # The likelihood ratio, which on few rows is much more than the score statistic.
    deviance = -np.maximum(spare - dof / 2, 1) * np.log(np.maximum(1 - gain / n, 1e-12))
    merit = (np.log(levels) - log_tail(deviance, dof)).round(3)
    # The best lead is always tested, so that a pass can name it.
    (best,) = (merit >= min(merit.max(initial=-np.inf), -np.log(policy.WORTH_TESTING))).nonzero()
    # The best few of each probe, so that none with very many leads can crowd out another.
    probe = ends.searchsorted(kept[best], "right") - 1
    best = best[np.lexsort((-merit[best], probe))]
    best = best[np.arange(len(best)) - probe.searchsorted(probe) < _MOST_RANKED]
    best = best[np.argsort(-merit[best], kind="stable")]
    probe = ends.searchsorted(kept[best], "right") - 1
    found_by = [names[k] for k in probe.tolist()]
    places = (kept[best] - ends[probe]).tolist()
    return zip(merit[best].tolist(), found_by, places, levels[best].tolist(), strict=True)


def _shares(found: dict[str, Leads]) -> dict[str, float]:
    """What the fixed shares leave, or do not use, goes to the other probes that apply."""
    fixed = {name: policy.FIXED_SHARES[name] for name in found if name in policy.FIXED_SHARES}
    used = sum(share * np.sum(found[name].prior) for name, share in fixed.items())
    others = {name: policy.PROBE_SHARES[name] for name in found if name not in fixed}
    rest = (1 - used - policy.FIXED_SHARES["wild predictions"]) / (sum(others.values()) or 1)
    return fixed | {name: share * rest for name, share in others.items()}


def _scores(data: BinnedData, residuals: Residuals, nuisance: Nuisance) -> Scores:
    values = nuisance.removed_from(residuals.values[None], False)[0]
    centred = values - (values @ nuisance.constant) * nuisance.constant
    reach = policy.SCREEN_CUT * max(data.n / 200, 1) ** 0.25 * np.sqrt(centred @ centred / data.n)
    cut = nuisance.removed_from(centred.clip(-reach, reach)[None])[0]
    unit = np.sqrt(cut @ cut / data.n) or 1.0
    design = residuals.design
    whole = design * values / (np.sqrt(values @ values / data.n) or 1.0)
    return Scores(
        data,
        design * cut / unit,
        whole if nuisance.allows_bias else None,
        design**2 if np.ptp(design) else None,
        residuals.scale,
        residuals.fitted.features,
    )


def log_tail(statistic: Array, dof: Array) -> Array:
    """About the log of χ²'s upper tail, which itself would underflow (Inglot, 2010)."""
    x = np.maximum(statistic, dof)
    exponent = x - dof - (dof - 2) * np.log(x / dof) + np.log(np.pi * dof)
    return np.asarray(np.minimum(np.log(x / (x - dof + 2)) - exponent / 2, 0) * (statistic > dof))
