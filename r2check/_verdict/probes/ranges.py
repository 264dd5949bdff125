"""An offset over one range of a feature (a scan statistic); or a different offset in every cell."""

import numpy as np

from r2check._binning.regions import windows
from r2check._verdict.probes._base import (
    Form,
    Leads,
    Scores,
    TestFunction,
    Totals,
    best_of,
    cell_means,
)

# Cell means are worth testing from this many rows a cell.
_ROWS_PER_CELL = 4
# Steps are few, and commoner than windows, so together they get this part.
_STEPS = 0.4


def propose(scores: Scores) -> dict[str, Leads]:
    data = scores.data
    features = list(data.numbers)
    if not features:
        return {}
    totals, (starts, stops) = scores.by_cell, windows(data.cells)
    running = np.zeros((data.cells + 1, 2, len(features)))
    running[1:] = np.array([totals.weight, totals.score]).transpose(2, 0, 1).cumsum(axis=0)
    gains = Totals(*(running[stops] - running[starts]).transpose(1, 2, 0)).contrasts(data.n)
    is_step = (starts == 0) | (stops == data.cells)
    best, top, prior = best_of(
        gains, np.where(is_step, _STEPS / is_step.sum(), (1 - _STEPS) / (~is_step).sum())
    )

    def window(row: int) -> TestFunction:
        cell, k = data.cell[features[row]], best[row]
        form = Form.STEP if is_step[k] else Form.OFFSET
        return TestFunction(form, (features[row],), 1.0 * ((starts[k] <= cell) & (cell < stops[k])))

    def jagged(row: int) -> TestFunction:
        return cell_means(Form.PATTERN, (features[row],), data.cell[features[row]], scores)

    found = {"range": Leads(top, 1, prior * scores.priors(features), window)}
    if data.n >= _ROWS_PER_CELL * data.cells:
        found["jagged"] = Leads(*totals.between(), scores.priors(features), jagged)
    return found
