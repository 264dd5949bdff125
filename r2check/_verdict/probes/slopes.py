"""A slope in a number that differs between the levels of a label."""

import numpy as np

from r2check._binning.data import cell_sums
from r2check._verdict import policy
from r2check._verdict.probes._base import Form, Leads, Scores, TestFunction, Totals

# Slopes are compared for this many labels against this many numbers, from this many rows a level.
_MOST_LABELS, _MOST_NUMBERS, _ROWS_PER_SLOPE = 3, 5, 6


def propose(scores: Scores) -> dict[str, Leads]:
    data = scores.data
    labels = [
        j
        for j in data.inputs
        if data.features[j].has_levels and 2 < data.features[j].size <= data.n / _ROWS_PER_SLOPE
    ]
    if not labels or not data.scored:
        return {}
    labels, numbers = data.leading(labels, _MOST_LABELS), data.leading(data.scored, _MOST_NUMBERS)
    z, features = data.stacked(numbers), [data.features[j] for j in labels]
    lines, squares = z * scores.terms, scores.weighted(z * z)
    # A row for each number, and a column for each level of each label.
    first = Totals(
        np.hstack([[Totals.of(f.codes, f.size, v).sums for v in lines] for f in features])
    )
    second = np.hstack([[cell_sums(f.codes, f.size, v) for v in squares] for f in features])
    levels = Totals(np.concatenate([scores.by_code[j].sums for j in labels]))
    starts = np.cumsum([0, *(f.size for f in features[:-1])])
    weight, middle = levels.weight, first.weight / (levels.weight + 1e-300)
    spread, product = second - middle * first.weight, first.score - middle * levels.score
    usable = (weight > 2 * policy.LEAST_SUPPORT) & (spread > 1e-9 * second)
    inverse = 1 / np.where(usable, spread, np.inf)
    gains, count = np.add.reduceat([inverse * product**2, usable], starts, axis=2)

    def build(place: int) -> TestFunction:
        row, k = divmod(place, len(labels))
        level, dof = starts[k] + features[k].codes, max(count.item(row, k), 1)
        centred = z[row] - middle[row, level]
        return TestFunction(
            Form.SLOPES_BY_LEVEL,
            (labels[k], numbers[row]),
            (inverse[row] * product[row])[level] * centred,
            dof,
            leverage=scores.weighted(inverse[row, level] * centred**2) * (1 - 1 / dof),
        )

    prior = (count > 0) / max(np.count_nonzero(count), 1)
    return {"slopes by level": Leads(gains, np.maximum(count, 1), prior, build)}
