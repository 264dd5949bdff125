"""Whether the predictions can be taken at face value: their bias, their slope and their ends."""

import numpy as np

from r2check._inputs.arrays import Array
from r2check._verdict.probes._base import Form, Leads, Ridge, Scores, TestFunction

# Rows that share the highest or the lowest prediction were perhaps clipped.
_LEAST_TIED = 3


def propose(scores: Scores) -> dict[str, Leads]:
    data = scores.data
    # A bias may follow the size of the noise, or be the same everywhere.
    biases = [np.ones(data.n), 1 / scores.scale] if np.ptp(scores.scale) else [np.ones(data.n)]
    each = [
        (0.45 / len(biases), TestFunction(Form.BIAS, (), values))
        for values in biases
        if scores.uncentred is not None
    ]
    found = {}
    if number := data.numbers.get(0):
        z, normal = data.z[0], data.normal_scores[0].astype(float)
        each += [
            (0.2, TestFunction(Form.SLOPE, (0,), line))
            for line in (z / scores.scale, normal)
            if 0 not in scores.fitted
        ]
        for end, prior in (len(number.values) - 1, 0.12), (0, 0.03):
            if _LEAST_TIED <= number.counts[end] < data.n / 2:
                each.append((prior, TestFunction(Form.STEP, (0,), 1.0 * (number.codes == end))))
        found["recalibration"] = _any_curve(scores, z.clip(-6, 6), normal)
    gains = np.array([_gain(scores, function) for _, function in each])
    return found | {
        "calibration": Leads(gains, 1, np.array([prior for prior, _ in each]), lambda k: each[k][1])
    }


def _gain(scores: Scores, function: TestFunction) -> float:
    g = function.values
    if function.is_centred or scores.uncentred is None:
        return float(scores.gains_of(g))
    return float((g @ scores.uncentred) ** 2 / (scores.weighted(g) @ g + 1e-300))


def _any_curve(scores: Scores, z: Array, normal: Array) -> Leads:
    basis = [z, (normal**2 - 1) / 2, (normal**2 - 3) * normal / 5]
    ridge = Ridge.of(basis, scores, scores.data.n / 2)
    return Leads(
        np.array([ridge.gain]), ridge.dof, 1.0, lambda _: ridge.function(Form.CURVE, (0,), scores)
    )
