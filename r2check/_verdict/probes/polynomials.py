"""A slope, a bend or an S-curve in the value of one feature; or a bend in every feature at once."""

import numpy as np

from r2check._binning.features import Ordered
from r2check._inputs.arrays import Array
from r2check._verdict.probes._base import Form, Leads, Scores, TestFunction

# The prior of a slope, a bend, an S-curve, a logarithm, and a slope and a bend in the ranks.
_PRIORS = np.array([0.15, 0.3, 0.1, 0.15, 0.2, 0.1])
_FORMS = Form.SLOPE, Form.CURVE, Form.CURVE, Form.CURVE, Form.SLOPE, Form.CURVE
# Each of those is a row of `_basis`, made orthogonal to the rows before it in one of these chains.
_CHAINS = np.array([[0, 1, 2, 3], [0, 1, 4, 2], [0, 5, 6, 1]])
_CHAIN, _LINK = np.array([(0, 1), (0, 2), (0, 3), (1, 2), (2, 1), (2, 2)]).T
# A function must keep this share of its square, or it is rounding.
_LEAST_NEW = 1e-9


def propose(scores: Scores) -> dict[str, Leads]:
    data = scores.data
    features = [j for j, number in data.numbers.items() if number.size > 2]
    if not features:
        return {}
    gram, moment = map(np.array, zip(*(_sums(scores, j) for j in features), strict=True))
    coef = _orthonormal(gram)
    signed = np.vecdot(coef, moment[:, None])

    def values(row: int, kind: int) -> Array:
        number = data.numbers[features[row]]
        return np.asarray((coef[row, kind] @ _basis(number)).take(number.codes))

    def build(place: int) -> TestFunction:
        row, kind = divmod(place, len(_FORMS))
        return TestFunction(_FORMS[kind], (features[row],), values(row, kind))

    # What the model fitted, or a feature of few values cannot show, needs no alpha.
    prior = _PRIORS * (abs(signed) > 1e-6)
    prior[[j in scores.fitted for j in features]] *= [form is not Form.SLOPE for form in _FORMS]
    prior *= (scores.priors(features) / np.maximum(prior.sum(axis=1), 1e-9))[:, None]
    found = {"polynomial": Leads(signed**2, 1, prior, build)}
    bent = [k for k, j in enumerate(features) if j != data.prediction and prior[k, 1]]
    if len(bent) > 1:
        heights = np.array([np.ones(len(bent)), signed[bent, 1]])

        def bends(variant: int) -> TestFunction:
            total = sum(h * values(k, 1) for h, k in zip(heights[variant], bent, strict=True))
            order = np.argsort(-abs(heights[1]).round(7), kind="stable")[:3]
            named = tuple(features[bent[k]] for k in order)
            return TestFunction(Form.DIFFUSE, named, np.asarray(total), len(bent) if variant else 1)

        gains = (heights @ heights[1]) ** 2 / (np.vecdot(heights, heights) + 1e-300)
        found["bends"] = Leads(gains, np.array([1, len(bent)]), 0.5, bends)
    return found


def _basis(number: Ordered) -> Array:
    """At each code: 1, z, z², z³, a logarithm, and the rank's normal score and its square."""
    z, normal, basis = number.z_of, number.normal_of, np.empty((7, number.size))
    basis[0], basis[1], basis[5] = 1, z, normal
    np.multiply(np.multiply(z, z, out=basis[2]), z, out=basis[3])
    # Of the distance from just below the lowest value, so that no change of origin matters.
    start = z[(len(number.values) + 9) // 10] - z[0] + 1e-9
    np.log(np.maximum(z - z[0], 0) + start, out=basis[4])
    np.multiply(normal, normal, out=basis[6])
    return basis


def _sums(scores: Scores, j: int) -> tuple[Array, Array]:
    basis, totals = _basis(scores.data.numbers[j]), scores.by_code[j]
    return np.dot(basis * totals.weight, basis.T), basis @ totals.score


def _orthonormal(gram: Array) -> Array:
    """For each Gram matrix, the coefficients of each function on the basis."""
    chains = gram[:, _CHAINS[:, :, None], _CHAINS[:, None, :]]
    whole = np.diagonal(chains, axis1=2, axis2=3)
    factor = np.linalg.cholesky(chains + whole[..., None] * np.eye(4) * (_LEAST_NEW / 1000))
    is_new = np.diagonal(factor, axis1=2, axis2=3) ** 2 > _LEAST_NEW * whole
    inverse = (np.linalg.inv(factor) * is_new[..., None]) @ np.eye(7)[_CHAINS]
    return np.asarray(inverse[:, _CHAIN, _LINK])
