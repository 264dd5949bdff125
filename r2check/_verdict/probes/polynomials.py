"""A slope, a bend or an S-curve in the value of one feature; or a bend in every feature at once."""

import numpy as np

from r2check._inputs.arrays import Array
from r2check._verdict.probes._base import Form, Leads, Scores, TestFunction

# Features are taken a few at a time, which bounds the memory.
_VALUES_AT_ONCE = 300_000
# The prior of a slope, a bend, an S-curve, a logarithm, and a slope and a bend in the ranks.
_PRIORS = np.array([0.15, 0.3, 0.1, 0.15, 0.2, 0.1])
_FORMS = Form.SLOPE, Form.CURVE, Form.CURVE, Form.CURVE, Form.SLOPE, Form.CURVE


def propose(scores: Scores) -> dict[str, Leads]:
    data = scores.data
    features = [j for j, number in data.numbers.items() if number.size > 2]
    if not features:
        return {}
    step = max(_VALUES_AT_ONCE // data.n, 1)
    batches = [features[k : k + step] for k in range(0, len(features), step)]
    signed = np.hstack([_functions(scores, batch) @ scores.score for batch in batches]).T

    def build(place: int) -> TestFunction:
        row, kind = divmod(place, len(_FORMS))
        values = _functions(scores, [features[row]])[kind, 0]
        return TestFunction(_FORMS[kind], (features[row],), values)

    # What the model fitted, or a feature of few values cannot show, needs no alpha.
    prior = _PRIORS * (abs(signed) > 1e-6)
    prior[[j in scores.fitted for j in features]] *= [form is not Form.SLOPE for form in _FORMS]
    prior *= (scores.priors(features) / np.maximum(prior.sum(axis=1), 1e-9))[:, None]
    found = {"polynomial": Leads(signed**2, 1, prior, build)}
    bent = [k for k, j in enumerate(features) if j != data.prediction and prior[k, 1]]
    if len(bent) > 1:
        heights = np.array([np.ones(len(bent)), signed[bent, 1]])

        def bends(variant: int) -> TestFunction:
            whole = np.zeros(len(features))
            whole[bent] = heights[variant]
            values = sum(
                whole[k * step :][:step] @ _functions(scores, batch)[1]
                for k, batch in enumerate(batches)
            )
            named = tuple(
                features[bent[k]] for k in np.argsort(-abs(heights[1]).round(7), kind="stable")[:3]
            )
            return TestFunction(
                Form.DIFFUSE, named, np.asarray(values), len(bent) if variant else 1
            )

        gains = (heights @ heights[1]) ** 2 / (np.vecdot(heights, heights) + 1e-300)
        found["bends"] = Leads(gains, np.array([1, len(bent)]), 0.5, bends)
    return found


def _functions(scores: Scores, features: list[int]) -> Array:
    """Each of length 1, and orthogonal to the lower powers."""
    data = scores.data
    z, normal = data.z[features], data.normal_scores[features].astype(float)

    def orthonormal(values: Array, *lower: Array) -> Array:
        whole = np.vecdot(values, values)
        values = values - scores.weighted(values).mean(axis=1)[:, None]
        for other in lower:
            values -= np.vecdot(scores.weighted(values), other)[:, None] * other
        size = np.vecdot(scores.weighted(values), values)
        values /= np.sqrt(np.where(size > 1e-10 * whole, size, np.inf))[:, None]
        return np.asarray(values)

    slope, rank = orthonormal(z), orthonormal(normal)
    bend = orthonormal(slope * z, slope)
    logs = np.array([_logarithm(scores, j) for j in features])
    return np.array(
        [
            slope,
            bend,
            orthonormal(bend * z, slope, bend),
            orthonormal(logs, slope),
            rank,
            orthonormal(rank * normal, rank),
        ]
    )


def _logarithm(scores: Scores, j: int) -> Array:
    """Of the distance from just below the lowest value, so that no change of origin matters."""
    number = scores.data.numbers[j]
    z = number.z_of[: len(number.values)]
    logs = np.log(np.maximum(number.z_of - z[0], 0) + (z[(len(z) + 9) // 10] - z[0]) + 1e-9)
    return np.asarray(logs.take(number.codes))
