"""The runs test, for short and nearly noiseless data that no t test could convict.

Noise zigzags. Residuals that hardly ever turn, and that their neighbours predict, are a curve.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from r2check._inputs.arrays import Array
from r2check._verdict.cells import cell_sums
from r2check._verdict.frame import Frame
from r2check._verdict.layout import Layout

_MOST_ROWS = 500
# Its part of alpha: large where the probes have no power, and so raise no false alarms.
_BUDGET, _BUDGET_IF_FEW, _FEW_ROWS = 0.02, 0.25, 30
_LEAST_VALUES = 8
# Neighbours must predict this share of the squared error.
_LEAST_SHARE = 0.5


@dataclass(frozen=True)
class SmoothCurve:
    axis: int
    share: float


@cache
def _chance_of_runs(n: int) -> Array:
    """P(at most k runs up and down) for n values in random order, by André's recurrence."""
    k = np.arange(n + 1)
    chance = 1.0 * (k == 1)
    for m in range(3, n + 1):
        chance = (k * chance + 2 * np.roll(chance, 1) + (m - k).clip(0) * np.roll(chance, 2)) / m
    return np.asarray(chance.cumsum())


def smooth_curve(layout: Layout, alpha: float) -> SmoothCurve | None:
    axes = [j for j in layout.numeric if layout.axes[j].distinct >= _LEAST_VALUES]
    axes = [j for j in axes if not layout.number(j).has_missing]
    if layout.n > _MOST_ROWS or layout.dependent or not axes:
        return None
    level = alpha * (_BUDGET_IF_FEW if layout.n < _FEW_ROWS else _BUDGET)
    found: SmoothCurve | None = layout.total(lambda frame: _best(frame, axes, level))
    return found


def _best(frame: Frame, axes: list[int], level: float) -> SmoothCurve | None:
    if all(frame.layout.axes[j].distinct == frame.size for j in axes):  # the usual case, at once
        ordered = cell_sums(frame.code.stack(axes), frame.size, frame.r)
        steps = ordered[:, 1:] - ordered[:, :-1]
        runs = 1 + min((steps[:, 1:] * steps[:, :-1] <= 0).sum(axis=1).tolist())
        if _chance_of_runs(frame.size)[runs] >= level:
            return None
    # Axes that put the rows in one order are one test. A feature gives the better name.
    codes = {j: frame.code[j] for j in sorted(axes, key=lambda j: not frame.layout.axes[j].column)}
    orders: dict[bytes, int] = {}
    for j, code in codes.items():
        backwards = frame.layout.axes[j].size - 1 - code
        orders.setdefault(min(code.tobytes(), backwards.tobytes()), j)
    shares = [(_share(frame, j, level / len(orders)), j) for j in orders.values()]
    share, axis = max(shares)
    return SmoothCurve(axis, share) if share > _LEAST_SHARE else None


def _share(frame: Frame, axis: int, level: float) -> float:
    code = frame.code[axis]
    weight = np.bincount(code, frame.w)
    means = np.bincount(code, frame.weighted(frame.r)) / weight
    steps = means[1:] - means[:-1]
    turns = steps[1:] * steps[:-1] <= 1e-18
    if _chance_of_runs(len(means))[1 + np.count_nonzero(turns)] >= level:
        return 0.0
    # Along a stretch of equal outcomes the residual only mirrors the prediction.
    outcome = np.bincount(code, frame.weighted(frame.y - frame.y.min())) / weight
    flat = np.isclose(outcome[1:], outcome[:-1], rtol=1e-12, atol=0)
    if _chance_of_runs(len(means))[1 + np.count_nonzero(turns | flat[1:] | flat[:-1])] >= level:
        return 0.0
    x = frame.layout.number(axis).highs
    near = (x[2:] - x[1:-1]) / (x[2:] - x[:-2])
    misses = near * means[:-2] + (1 - near) * means[2:] - means[1:-1]
    noise = np.mean(weight[1:-1] * misses**2 / (near**2 + (1 - near) ** 2 + 1)) * len(means)
    # An outlier at an end has only one neighbour, so it is charged in full.
    ends = (weight[0] * steps[0] ** 2 + weight[-1] * steps[-1] ** 2) / 2
    return float(weight @ means**2 - noise - ends) / frame.size
