"""An offset over one range of a feature (a scan statistic)."""

import numpy as np

from r2check._binning.regions import windows
from r2check._verdict.probes._base import (
    Form,
    Leads,
    Scores,
    TestFunction,
    Totals,
    best_of,
    contrasts,
)

# Steps are few, and commoner than windows, so together they get this part.
_STEPS = 0.4


def propose(scores: Scores) -> dict[str, Leads]:
    data = scores.data
    features = list(data.numbers)
    if not features:
        return {}
    starts, stops = windows(data.cells)
    running = np.zeros((len(features), data.cells + 1), complex)
    scores.by_cell.sums.cumsum(axis=1, out=running[:, 1:])
    within = Totals(running.take(stops, axis=1) - running.take(starts, axis=1))
    gains = contrasts(within.weight, within.score, data.n)
    is_step = (starts == 0) | (stops == data.cells)
    best, top, prior = best_of(
        gains, np.where(is_step, _STEPS / is_step.sum(), (1 - _STEPS) / (~is_step).sum())
    )

    def window(row: int, k: int) -> TestFunction:
        cell, form = data.cell_of_rows(features[row]), Form.STEP if is_step[k] else Form.OFFSET
        return TestFunction(form, (features[row],), 1.0 * ((starts[k] <= cell) & (cell < stops[k])))

    found = {"range": Leads(top, 1, prior * scores.priors(features), lambda k: window(k, best[k]))}
    # Time comes last. A shift or a trend in it is a likely fault.
    if (time := data.numbers[features[-1]]).position > len(data.table.features):
        (shift,), gain, chance = best_of(gains[-1:] * is_step, is_step / is_step.sum())
        drifts = window(-1, shift), TestFunction(Form.SLOPE, (features[-1],), time.z)
        gain, chance = np.append(gain, scores.gains_of(time.z)), np.append(chance, 1) / 2
        found["drift"] = Leads(gain, 1, chance, drifts.__getitem__)
    return found
