"""`assert_no_worse`: a candidate against the current model, row by row."""

import math
from dataclasses import asdict, dataclass
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from r2check import _options
from r2check._checks.conclusion import conclude
from r2check._errors import hide_on_failure
from r2check._inputs.arrays import Array, require_same_index
from r2check._inputs.pairs import Pair, read_pair
from r2check._inputs.sources import InMemory, add, source
from r2check._inputs.threads import SLICE_ROWS, Sliced
from r2check._metrics.interval import pull_sums, ratio_margin, squares
from r2check._metrics.moments import SQUARED, TARGET, Moments, moments
from r2check._metrics.rounding import rounding_error, spread_of
from r2check._records import Record
from r2check._verdict.look import LEAST_ROWS

__tracebackhide__ = hide_on_failure


@dataclass(frozen=True)
class Comparison:
    """`change` is new RMSE / old RMSE − 1. `low` and `high` are its one-sided 1 − alpha bounds."""

    n: int
    rmse: float
    old_rmse: float
    change: float
    low: float
    high: float

    def __str__(self) -> str:
        return (
            f"RMSE went from {self.old_rmse:.6g} to {self.rmse:.6g} on {self.n:,} paired rows: "
            f"{self.change:+.2%} (interval {self.low:+.2%} to {self.high:+.2%})."
        )


def _read(arguments: dict[str, Any]) -> tuple[Pair, Pair]:
    require_same_index(arguments)
    new, old = (
        read_pair({key: arguments[key] for key in ("y_true", name, "sample_weight")})
        for name in ("y_new", "y_old")
    )
    if new.y.ndim > 1:
        raise ValueError(f"y_true has {new.y.shape[1]} columns. Pass one output at a time.")
    return new, old


def _influence(new: Moments, old: Moments, pairs: tuple[Pair, Pair]) -> Array:
    total = np.zeros(2)
    for (y, a, w), (_, b, _) in zip(pairs[0].blocks(), pairs[1].blocks(), strict=True):
        pull = squares(y - a, new.rmse)
        pull -= squares(y - b, old.rmse)
        pull /= new.weight
        total += pull_sums(pull, None if w is None else w / new.weight_unit)
    return total


def assert_no_worse(
    y_true: Any,
    y_new: Any,
    y_old: Any,
    *,
    margin: float = 0.02,
    alpha: float = 0.025,
    sample_weight: Any = None,
) -> Comparison:
    """Raise `CheckFailed` if the new RMSE exceeds the old by more than `margin`, beyond chance.

    Errors are paired by row, so noise that both models share cancels. A candidate exactly at the
    margin fails about `alpha` of the time. A pass is not proof: `.high` is how much worse the
    candidate could still be. With fewer than 8 rows, the margin alone decides.

    >>> y = [1, 2, 3, 4, 5, 6, 7, 8]
    >>> assert_no_worse(y, [v + 1 for v in y], [v + 2 for v in y]).change
    -0.5
    """
    margin, alpha = _options.finite(margin, "margin", 0), _options.probability(alpha, "alpha")
    rows = source(
        _read, {"y_true": y_true, "y_new": y_new, "y_old": y_old, "sample_weight": sample_weight}
    )
    if isinstance(rows, InMemory) and len((pairs := rows.part)[0].y) > 2 * SLICE_ROWS:
        rows = Sliced(lambda part: (pairs[0].take(part), pairs[1].take(part)), len(pairs[0].y))
    new = moments(rows.map(itemgetter(0)), SQUARED | TARGET)
    old = moments(rows.map(itemgetter(1)), SQUARED)
    rounding = rounding_error(new, spread_of(rows.map(itemgetter(0)), new), old.rounding)
    ratio = max(new.rmse, rounding) / max(old.rmse, rounding) if rounding else 1.0
    factor = 1.0
    if new.n >= LEAST_ROWS and min(new.rmse, old.rmse) > rounding:
        influence = rows.reduce(partial(_influence, new, old), add)
        factor = math.sqrt(ratio_margin(influence, new.n, 1 - alpha))
    result = Comparison(
        new.n, new.rmse, old.rmse, ratio - 1, ratio / factor - 1, ratio * factor - 1
    )
    passed = result.low <= margin + 1e-12
    if not passed:
        word, ending = (
            "worse",
            f"To accept it, pass margin={math.ceil(result.low * 100 + 1e-9) / 100:g}.",
        )
        heading = f"The new model is worse than the old by more than the margin of {margin:.3g}."
    else:
        word, heading = (
            "pass" if result.high <= margin else "pass (unsure)",
            "The new model is not clearly worse.",
        )
        ending = (
            "" if result.high <= margin else "These rows cannot rule out a loss beyond the margin."
        )
    message = "\n".join(filter(None, [heading, str(result), ending]))
    conclude(Record("comparison", passed, word, message, figures=asdict(result)), result)
    return result
