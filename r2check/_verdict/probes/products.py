"""Products of two or three features."""

from functools import cache

import numpy as np

from r2check._inputs.arrays import Array
from r2check._verdict import policy
from r2check._verdict.probes._base import Form, Leads, Scores, TestFunction

# The features that take part, which bounds the work on wide tables.
_MOST_PAIRED, _MOST_IN_TRIPLES = 256, 12
# Standard scores are cut off here, so that one far row cannot be the whole of a product.
_CUT = 2.5
_LEAST_ROWS_FOR_TRIPLES, _ROWS_AT_ONCE = 40, 2048


def propose(scores: Scores) -> dict[str, Leads]:
    data = scores.data
    paired = data.leading(data.scored, _MOST_PAIRED)
    tripled = data.leading([j for j in data.scored if j != data.prediction], _MOST_IN_TRIPLES)
    found = {"product": _pairs(scores, paired)} if len(paired) > 1 else {}
    if len(tripled) > 1 and data.n >= _LEAST_ROWS_FOR_TRIPLES:
        found["triple product"] = _triples(scores, tripled)
    return found


def _cut(scores: Scores, features: list[int]) -> Array:
    """These sums only choose what to test, so single precision will do."""
    z = np.array([scores.data.z[j] for j in features], np.float32)
    return z.clip(-_CUT, _CUT, out=z)


def _gains(total: Array, mass: Array, square: Array, n: int) -> Array:
    spread = square - mass.astype(float) ** 2 / n
    return np.asarray(
        total.astype(float) ** 2 / np.where(spread > policy.LEAST_SUPPORT, spread, np.inf)
    )


def _product(scores: Scores, factors: list[int]) -> TestFunction:
    values = scores.data.z[factors].clip(-_CUT, _CUT).prod(axis=0)
    return TestFunction(Form.INTERACTION, tuple(dict.fromkeys(factors)), values)


@cache
def _positions(count: int) -> tuple[Array, Array, Array, Array]:
    """Each pair; and each product of three that is not a cube, as a pair and a third."""
    first, second = np.triu_indices(count, 1)
    third = np.arange(min(count, _MOST_IN_TRIPLES))
    pair, third = ((third >= second[:, None]) | (third == first[:, None])).nonzero()
    return first, second, pair, third


def _pairs(scores: Scores, features: list[int]) -> Leads:
    z, (first, second, *_) = _cut(scores, features), _positions(len(features))
    square = z * z
    factors = (
        (z * scores.score.astype(np.float32), z),
        (scores.weighted(z), z),
        (scores.weighted(square), square),
    )
    total, mass, size = ((a @ b.T)[first, second] for a, b in factors)
    gains = _gains(total, mass, size, scores.data.n)
    return Leads(
        gains,
        1,
        1 / len(gains),
        lambda k: _product(scores, [features[first[k]], features[second[k]]]),
    )


def _triples(scores: Scores, features: list[int]) -> Leads:
    whole, count = _cut(scores, features), len(features)
    first, second, pair, third = _positions(count)
    weighted, scored = scores.weighted(whole), whole * scores.score.astype(np.float32)
    sums = np.zeros((3, len(first), count))
    for start in range(0, scores.data.n, _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        z = whole[:, rows]
        pairs = z[first] * z[second]
        sums[0] += pairs @ scored[:, rows].T
        sums[1] += pairs @ weighted[:, rows].T
        sums[2] += np.square(pairs, out=pairs) @ (weighted[:, rows] * z).T

    def build(k: int) -> TestFunction:
        return _product(scores, [features[j] for j in (first[pair[k]], second[pair[k]], third[k])])

    total, mass, size = sums[:, pair, third]
    return Leads(_gains(total, mass, size, scores.data.n), 1, 1 / len(pair), build)
