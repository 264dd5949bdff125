"""Laws of learning: the least that any regressor does with a signal and with weights."""

from dataclasses import replace

import numpy as np

from r2check._inputs.arrays import Array
from r2check.laws._engine.definition import built_in
from r2check.laws._engine.trial import Gap, Trial
from r2check.laws._objectives.base import Trait

# With fewer rows, a learner may rightly refuse to split or to trust a signal.
_LEAST_ROWS = 50
_LEAST_CORRELATION, _LEAST_MOVE, _HEAVIER = 0.5, 0.02, 20.0
# Iterative solvers amplify rounding, and may start from an unweighted guess.
_IGNORED_RTOL = 0.01
# Boosters keep this many rows in a leaf by default.
_LEAF = 20


def _can_split(x: Array) -> bool:
    ordered = np.sort(x)
    return bool(ordered[_LEAF - 1] < ordered[-_LEAF])


@built_in(Trait.REGRESSOR, default=Trait.UNDEFINED, refits=True)
def learns_each_column(trial: Trial) -> Gap:
    """If y is a steep line in any one column, the predictions follow that column."""
    if len(trial.y) < _LEAST_ROWS or not all(map(_can_split, trial.X.T)):
        trial.skip()
    for j, x in enumerate(trial.X.T):
        z = (x - x.mean()) / x.std()
        predicted = trial.fit(trial.X, 1 + 4 * (z - z.min())).predict(trial.X.copy())
        correlation = float(np.corrcoef(predicted, z)[0, 1]) if np.ptp(predicted) else 0.0
        if not correlation > _LEAST_CORRELATION:
            return Gap.fault(
                f"with y a line in column {j}, the predictions' correlation with it is"
                f" {correlation:.2g}"
            )
    return Gap(0, 0)


@built_in(Trait.REGRESSOR, default=Trait.UNDEFINED, needs="weight_name", refits=True)
def weights_matter(trial: Trial) -> Gap:
    """Where two rows have the same features, the fit moves towards the heavier one."""
    if len(trial.y) < _LEAST_ROWS:
        trial.skip()
    # The gap follows the fit's own signal too, for a learner that has no intercept.
    gap, X = trial.y - trial.y.min() + trial.y.std(), np.vstack([trial.X, trial.X])
    y = np.append(trial.y, trial.y + gap)
    weight = np.repeat([1.0, _HEAVIER], len(gap)) * 2 / (1 + _HEAVIER)
    high, low = (trial.fit(X, y, w).predict(trial.X.copy()) for w in (weight, weight[::-1]))
    move = float((high - low) @ gap / (len(gap) * gap.var()))
    if move > _LEAST_MOVE:
        return Gap(0, 0)
    return Gap.fault(
        f"moving {_HEAVIER:g} times the weight from one target to the other moved the fit by"
        f" {move:.0%} of the target's spread"
    )


@built_in(Trait.REGRESSOR, default=Trait.UNDEFINED, needs="weight_name", refits=True)
def zero_weight_is_ignored(trial: Trial) -> Gap:
    """The target of a row of weight 0 has no effect on the fit."""
    absent = trial.case.weight == 0
    if not absent.any():
        trial.skip()
    other = replace(trial.case, y=np.where(absent, 2 * trial.y.max() - trial.y, trial.y))
    predicted = trial.fit_on(other).predict(trial.X.copy())
    return trial.close(predicted, trial.fitted, _IGNORED_RTOL * trial.case.norm(trial.y))
