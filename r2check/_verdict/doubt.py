"""A fault that independent rows would confirm, but that groups or time leave open.

Noise that rows share often looks like some fault. It seldom looks like a plain one that is most of
the error, so the less else speaks for a fault, the larger it must be.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from scipy.special import fdtrc

from r2check._losses import Loss
from r2check._verdict import policy
from r2check._verdict.measure import measured
from r2check._verdict.probes._base import Form
from r2check._verdict.score_test import Evidence
from r2check._verdict.search import Search
from r2check._verdict.select import forward_selection


@dataclass(frozen=True)
class Doubt:
    """The fault holds `share` of the loss. `evidence` is for its largest unconfirmed part."""

    evidence: Evidence
    share: float


def doubt_of(search: Search, loss: Loss, alpha: float) -> Doubt | None:
    data, residuals, found = search.data, search.residuals, []
    own = {id(each.candidate): each for each in search.evidence}
    for ground, least in policy.DOUBTFUL_SHARES.items():
        plain = [
            _if_independent(e, data.n) for e in search.evidence if ground in _grounds(e, alpha)
        ]
        parts = forward_selection(data, residuals, plain)[: policy.DOUBTFUL_PARTS] if plain else []
        tests = [own[id(part.evidence.candidate)] for part in parts]
        unconfirmed = [each for each in tests if each.p_value >= alpha]
        if unconfirmed and (share := measured(data, residuals, parts, loss, alpha).share) > least:
            found.append(Doubt(unconfirmed[0], share))
    return max(found, key=lambda doubt: doubt.share, default=None)


def _if_independent(evidence: Evidence, n: int) -> Evidence:
    """The standardised residuals have a mean square of 1."""
    pooled = max(1 - evidence.statistic**2 / n, 1e-9)
    return replace(evidence, p=evidence.p_if_independent, variance=pooled)


def _grounds(evidence: Evidence, alpha: float) -> Iterator[str]:
    """What speaks for it, by the names in the policy's table."""
    candidate, t2 = evidence.candidate, evidence.statistic**2 / evidence.variance
    if evidence.p_if_independent >= (level := alpha * candidate.level):
        return
    stands_out, is_calibration = t2 > policy.DOUBTFUL_T**2, candidate.probe == "calibration"
    # Only a cycle in the noise itself could explain such a wave.
    is_wave = candidate.function.form is Form.WAVE and fdtrc(2, evidence.df, t2 / 2) < level
    if is_wave or (stands_out and (is_calibration or evidence.is_within)):
        yield "likely, and stands out"
    if stands_out and candidate.probe == "polynomial":
        yield "a bend that stands out"
    if is_calibration:
        yield "miscalibration"
    if candidate.function.dof == 1:
        yield "simple"
