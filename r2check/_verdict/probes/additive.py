"""Small effects of many features at once; and the part of the prediction that they cannot make.

A model that overfits, or jumps in one segment, leaves that in its predictions. What an additive
fit to the predictions leaves over is then a test function that costs no search.
"""

import numpy as np

from r2check._inputs.arrays import Array
from r2check._verdict.probes._base import Form, Leads, Ridge, Scores, TestFunction

_LEAST_ROWS, _MOST_FEATURES, _MOST_LEVELS, _ROWS_PER_LEVEL = 30, 48, 25, 4
# On many rows fewer features take part, which bounds the memory.
_MANY_ROWS, _MOST_OF_MANY_ROWS = 30_000, 12
# The ridge penalty is this many rows, and this share of them.
_PENALTY, _PENALTY_OF_SLOPES = (100, 0.3), 0.02
_MOST_NAMED, _NAMED_FROM = 3, 0.3


def propose(scores: Scores) -> dict[str, Leads]:
    data = scores.data
    inputs = data.leading(
        data.inputs, _MOST_FEATURES if data.n < _MANY_ROWS else _MOST_OF_MANY_ROWS
    )
    if len(set(inputs) - scores.fitted) < 2 or data.n < _LEAST_ROWS:
        return {}
    blocks = {j: _basis(scores, j) for j in inputs}
    owner = np.repeat(inputs, [len(block) for block in blocks.values()])
    functions = [row for block in blocks.values() for row in block]
    level = [] if data.prediction is None else [data.z[0].clip(-6, 6)]
    ridge = Ridge.of(functions + level, scores, _PENALTY[0] + _PENALTY[1] * data.n)

    found = {"additive": _leads(ridge, owner, scores)}
    if len(lines := [j for j in inputs if j in data.scored and j not in scores.fitted]) > 1:
        # Hardly shrunken, so that it also sees the difference between correlated features.
        slopes = Ridge.of(
            [data.normal_scores[j] for j in lines], scores, _PENALTY_OF_SLOPES * data.n
        )
        found["all slopes"] = _leads(slopes, np.array(lines), scores)
    if data.prediction is not None:
        rough = _roughness(scores, ridge.basis[:-1], ridge.gram[:-1, :-1])
        found["roughness"] = Leads(
            scores.gains_of(rough),
            1,
            1 / len(rough),
            lambda k: TestFunction(Form.ROUGHNESS, (0,), rough[k]),
        )
    return found


def _leads(ridge: Ridge, owner: Array, scores: Scores) -> Leads:
    """`owner` holds the feature of each coefficient that has one."""

    def build(_: int) -> TestFunction:
        sizes = np.bincount(owner, ridge.coef[: len(owner)] ** 2).round(12)
        order = np.argsort(-sizes, kind="stable")[:_MOST_NAMED]
        named = order[sizes[order] >= _NAMED_FROM * sizes.max()]
        return ridge.function(Form.DIFFUSE, tuple(named.tolist()), scores)

    return Leads(np.array([ridge.gain]), ridge.dof, 1.0, build)


def _basis(scores: Scores, j: int) -> list[Array]:
    data, feature = scores.data, scores.data.features[j]
    if j in data.scored:
        z = data.normal_scores[j].clip(-4, 4)
        return [z, (z * z - 1) * 0.4] if feature.size > 2 else [z]
    levels = np.flatnonzero(feature.counts[:_MOST_LEVELS] >= _ROWS_PER_LEVEL)
    size = (feature.counts[levels] / data.n) ** -0.25
    return list((feature.codes == levels[:, None]) * size[:, None].astype(np.float32))


def _roughness(scores: Scores, basis: Array, gram: Array) -> Array:
    """On the scale of the prediction, and on that of its ranks, where effects may add up better."""
    data = scores.data
    targets = np.array([data.z[0].clip(-6, 6), data.normal_scores[0]])
    moment = basis @ scores.weighted(targets).astype(np.float32).T
    coef = np.linalg.solve(gram + (3 + data.n / 1e4) * np.eye(len(gram)), moment)
    rough = targets - coef.T.astype(np.float32) @ basis
    rough[0] /= scores.scale / scores.scale.mean()
    return np.asarray(rough)
