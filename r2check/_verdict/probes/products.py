"""Products of two or three features."""

from functools import cache, reduce
from operator import imul

import numpy as np

from r2check._inputs.arrays import Array
from r2check._verdict import policy
from r2check._verdict.probes._base import Form, Leads, Scores, TestFunction

# The features that take part, which bounds the work on wide tables.
_MOST_PAIRED, _MOST_IN_TRIPLES = 256, 12
# Standard scores are cut off here, so that one far row cannot be the whole of a product.
_CUT = 2.5
_LEAST_ROWS_FOR_TRIPLES, _ROWS_AT_ONCE = 40, 1024


def propose(scores: Scores) -> dict[str, Leads]:
    data = scores.data
    paired = data.leading(data.scored, _MOST_PAIRED)
    tripled = data.leading([j for j in data.scored if j != data.prediction], _MOST_IN_TRIPLES)
    found = {"product": _leads(scores, paired, 2)} if len(paired) > 1 else {}
    if len(tripled) > 1 and data.n >= _LEAST_ROWS_FOR_TRIPLES:
        found["triple product"] = _leads(scores, tripled, 3)
    return found


@cache
def _positions(count: int, order: int) -> tuple[Array, Array, Array]:
    """Each choice of all but the last factor, a column each. Then, for each product that is not
    a power: that choice, and the last factor."""
    last = np.arange(count)
    if order == 2:
        return last[None], *np.triu_indices(count, 1)
    first, second = heads = np.array(np.triu_indices(count, 1))
    head, last = ((last >= second[:, None]) | (last == first[:, None])).nonzero()
    return heads, head, last


def _leads(scores: Scores, features: list[int], order: int) -> Leads:
    data, (heads, head, last) = scores.data, _positions(len(features), order)
    # These sums only choose what to test, so single precision will do.
    whole = data.stacked(features, np.float32)
    terms = np.array([scores.score, scores.terms.real], np.float32)
    sums = np.zeros((3, heads.shape[1], len(features)))
    for start in range(0, data.n, _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        z = whole[:, rows].clip(-_CUT, _CUT)
        left, right = reduce(imul, (z[factor] for factor in heads)), z * terms[:, None, rows]
        sums[:2] += left @ right.mT
        sums[2] += np.square(left, out=left) @ (right[1] * z).T
    total, mass, square = sums[:, head, last]
    spread = square - mass**2 / data.n

    def build(k: int) -> TestFunction:
        factors = [features[j] for j in (*heads[:, head[k]], last[k])]
        values = data.stacked(factors).clip(-_CUT, _CUT).prod(axis=0)
        return TestFunction(Form.INTERACTION, tuple(dict.fromkeys(factors)), values)

    gains = total**2 / np.where(spread > policy.LEAST_SUPPORT, spread, np.inf)
    return Leads(gains, 1, 1 / len(gains), build)
