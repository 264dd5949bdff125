"""Choose which test functions to add up, by forward selection."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from r2check._binning.data import BinnedData
from r2check._inputs.arrays import Array
from r2check._verdict import policy
from r2check._verdict.noise import Residuals
from r2check._verdict.probes._base import Form, TestFunction
from r2check._verdict.score_test import Evidence


@dataclass(frozen=True)
class Part:
    """`gain` is what it removes of the standardised squared error, and `optimism` the noise in
    that."""

    evidence: Evidence
    gain: float
    optimism: float
    variance: float
    share: float = 0.0


def includes_bias(parts: Sequence[Part]) -> bool:
    return not all(part.evidence.candidate.function.is_centred for part in parts)


def forward_selection(
    data: BinnedData,
    residuals: Residuals,
    evidence: Sequence[Evidence],
    before: Sequence[Part] = (),
) -> list[Part]:
    """The parts that are worth adding: whose gain is more than so wide a search finds in noise."""
    evidence = [
        e
        for e in evidence
        if e.p_value < policy.WORTH_MEASURING or (e.p < 0.01 and e.candidate.level > 0.01)
    ]
    rows = np.array(
        [
            *(part.evidence.direction for part in before),
            *(e.direction for e in evidence),
            residuals.values,
        ]
    )
    gram = rows @ rows.T
    parts: list[Part] = []
    for k in range(len(before)):
        _sweep(gram, k)
    gram = gram[len(before) :, len(before) :]
    functions = [each.candidate.function for each in evidence]
    dof, discount, is_centred = np.reshape(
        [(f.dof, f.discount, f.is_centred) for f in functions], (-1, 3)
    ).T
    statistic, own, level = np.reshape(
        [(e.statistic, e.variance, e.candidate.level) for e in evidence], (-1, 3)
    ).T
    preference = np.array([_preference(data, function) for function in functions])
    # The tail of a χ² (Laurent and Massart, 2000).
    rarity = -np.log(level)
    price = (dof / discount - 1 + 2 * np.sqrt((dof - 1) * rarity) + 2 * rarity) * is_centred
    left = np.maximum(gram[-1, -1] - statistic**2, 1e-9)
    while evidence:
        new = gram.diagonal()[:-1]
        gain = gram[:-1, -1] ** 2 / np.where(new > 1e-6, new, np.inf)
        # Each variance was measured with only its own function removed.
        variance = own * np.minimum(np.maximum(gram[-1, -1] - gain, 1e-9) / left, 1)
        merit = (preference * (gain - price * variance)).round(5)
        k = int(merit.argmax())
        part = Part(evidence[k], gain.item(k), dof.item(k) * variance.item(k), variance.item(k))
        if merit[k] <= 0 or part.gain - part.optimism < policy.LEAST_GAIN * data.n:
            break
        parts.append(part)
        _sweep(gram, k)
    return parts


def _sweep(gram: Array, k: int) -> None:
    if gram[k, k] > 1e-9:
        gram -= np.outer(gram[k], gram[k] / gram[k, k])


def _preference(data: BinnedData, function: TestFunction) -> float:
    preference = policy.PER_EXTRA_FEATURE ** min(max(len(function.features) - 1, 0), 3)
    preference *= policy.IF_FITTED if function.dof > 2 else 1
    preference *= policy.IF_VAGUE if function.form in (Form.ROUGHNESS, Form.DIFFUSE) else 1
    return preference * (policy.IF_PREDICTION if data.prediction in function.features else 1)
