"""Any smooth curve in the rank of a feature, built from cosines (Neyman's smooth test, 1937)."""

import numpy as np

from r2check._verdict.probes._base import (
    Form,
    Leads,
    Scores,
    TestFunction,
    best_fit,
    cosines,
    stepwise_gains,
)

# Numbers of cosines, from a gentle curve to a wiggly one, and the rows that each cosine needs.
_ORDERS, _ROWS_PER_COSINE = (2, 3, 5, 8, 14, 28), 5


def propose(scores: Scores) -> dict[str, Leads]:
    data = scores.data
    features = list(data.numbers)
    orders = np.array([k for k in _ORDERS if k * _ROWS_PER_COSINE <= data.n])
    if not features or not orders.size:
        return {}
    k, basis = np.arange(orders[-1] + 1), cosines(data.cells, 2 * orders[-1] + 1)
    # cos a · cos b = (cos(a + b) + cos(a − b))/2
    weight = scores.by_cell.weight @ basis / 2
    gram = weight[:, np.add.outer(k, k)] + weight[:, abs(np.subtract.outer(k, k))]
    moment = scores.by_cell.score @ basis[:, : len(k)]
    gains = stepwise_gains(gram, moment).cumsum(axis=1)[:, orders - 1]
    most = np.array([len(number.values) - 1 for number in data.numbers.values()])
    dof = np.minimum(orders, most[:, None])

    def build(place: int) -> TestFunction:
        row, variant = divmod(place, len(orders))
        size, j = orders[variant] + 1, features[row]
        curve = np.append(
            basis[:, :size] @ best_fit(gram[row, :size, :size], moment[row, :size]), 0
        )
        form = Form.CURVE if orders[variant] <= 5 else Form.PATTERN
        return TestFunction(form, (j,), curve[data.cell_of_rows(j)], dof.item(row, variant))

    return {"curve": Leads(gains, dof, scores.priors(features)[:, None] / len(orders), build)}
