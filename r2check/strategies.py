"""Hypothesis strategies for regression data, for use in your own `@given` tests.

Hypothesis draws a short recipe and numpy expands it, so that designs are quick to make, shrink
towards few rows and columns, and are never degenerate by accident.

Each option takes a value, a list of values to choose from, or a strategy. Numeric ones also take
a tuple `(low, high)`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from hypothesis import strategies as st

from r2check import _options
from r2check._inputs.arrays import Array
from r2check._models.least_squares import fit

__all__ = ["Design", "Predictions", "binding_constraints", "designs", "predictions"]

_VALUES = "normal", "integer", "heavy"
_WEIGHTS = "counts", "real", "extreme"
_DEFECTS = "duplicate", "sum", "constant", "zero", "dummies", "wide"
_ERRORS = "noisy", "biased", "unrelated", "close", "opposite", "scaled"
_CONSTRAINTS = "intercept", "fixed", "equation", "bound"
# A recipe is one draw: a seed, and then a byte for each choice, where 0 is the simplest. Separate
# integers would cost Hypothesis ten times as long, and be swayed by the constants in whatever
# modules are imported.
_SEED_BYTES, _CHOICES = 7, 24
_RECIPES = st.binary(min_size=_SEED_BYTES + _CHOICES, max_size=_SEED_BYTES + _CHOICES)


@dataclass(frozen=True, eq=False)
class Design:
    """y = intercept + X·coef + noise. With aliased columns, other `coef` are right too."""

    X: Array
    y: Array
    sample_weight: Array | None
    coef: Array
    intercept: float


@dataclass(frozen=True, eq=False)
class Predictions:
    y_true: Array
    y_pred: Array
    sample_weight: Array | None


class _Recipe:
    def __init__(self, draw: st.DrawFn) -> None:
        self.draw = draw
        drawn = draw(_RECIPES)
        self.rng = np.random.default_rng(int.from_bytes(drawn[:_SEED_BYTES]))
        self._choices = iter(drawn[_SEED_BYTES:])

    def among(self, options: Sequence[Any]) -> Any:
        if not options:
            raise ValueError("An option is an empty list. Give it at least one value.")
        if len(options) > 256:  # more than a byte can reach
            return options[self.draw(st.integers(0, len(options) - 1))]
        return options[next(self._choices) * len(options) // 256]

    def pick(self, option: Any) -> Any:
        if isinstance(option, st.SearchStrategy):
            return self.draw(option)
        return self.among(option) if isinstance(option, list) else option

    def size(self, option: Any, name: str, least: int, most: float = math.inf) -> int:
        picked = self.pick(option)
        low, high = picked if isinstance(picked, tuple) else (picked, picked)
        low = max(_options.count(low, name), least)
        high = int(min(_options.count(high, name), most))
        if low > high:
            raise ValueError(
                f"{name}={option!r} leaves no room: a design needs two more rows than columns, "
                'unless rank_deficient="wide".'
            )
        return int(self.among(range(low, high + 1)))

    def amount(self, option: Any, name: str, least: float = -math.inf) -> float:
        picked = self.pick(option)
        if not isinstance(picked, tuple):
            return _options.finite(picked, name, least)
        low, high = (_options.finite(end, name, least) for end in picked)
        share = self.rng.random()
        return float(low * (high / low) ** share if low > 0 else low + (high - low) * share)

    def one_of(self, option: Any, name: str, kinds: tuple[str, ...]) -> str | None:
        picked = self.pick(option)
        if picked is True:
            return str(self.among(kinds))
        return _options.choice(picked, name, kinds) if picked else None

    def values(self, kind: str | None, *shape: int) -> Array:
        if kind == "integer":
            return self.rng.integers(-9, 10, shape).astype(float)
        return self.rng.standard_t(2, shape) if kind == "heavy" else self.rng.normal(size=shape)

    def weights(self, option: Any, rows: int, kept: int) -> Array | None:
        """Counts include zeros, but not among the first `kept` rows, which hold up the rank."""
        kind = self.one_of(option, "weights", _WEIGHTS)
        if kind == "counts":
            return self.rng.integers(np.arange(rows) < kept, 4).astype(float)
        reach = 3.5 if kind == "extreme" else 1
        return 10 ** self.rng.uniform(-reach, reach, rows) if kind else None


def _is_sound(columns: Array, rows: int) -> bool:
    """Whether the first rows alone give the columns and a constant a clearly full rank."""
    head = np.column_stack([np.ones(len(columns)), columns])[:rows]
    spectrum = np.linalg.svd(
        head / np.maximum(np.linalg.norm(head, axis=0), 1e-9), compute_uv=False
    )
    return bool(spectrum[-1] > 0.1 * spectrum[0] / head.shape[1] ** 1.5)


@st.composite
def designs(
    draw: st.DrawFn,
    *,
    rows: Any = None,
    columns: Any = None,
    condition: Any = 1.0,
    x_scale: Any = 1.0,
    spread: Any = 1.0,
    x_offset: Any = 0.0,
    y_scale: Any = 1.0,
    y_offset: Any = 0.0,
    noise: Any = 1.0,
    weights: Any = False,
    rank_deficient: Any = False,
    dummies: Any = 0,
    coef: Any = None,
    intercept: Any = None,
    values: Any = "normal",
) -> Design:
    """Linear regression problems with known coefficients.

    - `rows` is up to 40 and `columns` 1 to 4, unless set. `dummies=k` adds a factor of k levels.
    - `condition` makes the first two columns collinear, to about that condition number.
    - `x_scale` is the unit of X. `spread` multiplies its first column further.
    - `x_offset` and `y_offset` move the data that many of its own units from 0.
    - `y_scale` is the unit of y, and `noise` the size of the noise in that unit.
    - `weights` is "counts" (with zeros), "real", "extreme", or True for any of them.
    - `rank_deficient` is "duplicate", "sum", "constant", "zero", "dummies" (all levels), "wide"
      (no more rows than columns), or True for any of them.
    - `coef` (one value for each numeric column) and `intercept` set the truth.
    - `values` is "normal", "integer" or "heavy" (long tails).
    """
    recipe = _Recipe(draw)
    defect = recipe.one_of(rank_deficient, "rank_deficient", _DEFECTS)
    levels = recipe.size(dummies, "dummies", 0) or 3 * (defect == "dummies")
    given = (
        None
        if coef is None
        else np.array(draw(coef) if isinstance(coef, st.SearchStrategy) else coef, float)
    )
    columns = len(given) if given is not None else (1, 4) if columns is None else columns
    if defect == "wide":
        n = recipe.size((2, 8) if rows is None else rows, "rows", 1)
        p = recipe.size(columns, "columns", 1)
    else:
        spare = max(levels, 1) + 1
        most = max(rows) if isinstance(rows, tuple) else rows if isinstance(rows, int) else math.inf
        p = recipe.size(columns, "columns", 1, most - spare)
        n = recipe.size((0, max(40, 2 * (p + spare))) if rows is None else rows, "rows", p + spare)
    kind = recipe.one_of(values, "values", _VALUES)
    factor = np.eye(levels)[np.arange(n) % levels] if levels else np.empty((n, 0))
    kept = min(n, p + levels + 2)
    base, errors = recipe.values(kind, n, p), recipe.values(kind, n)
    while defect != "wide" and not _is_sound(np.column_stack([base, factor[:, 1:], errors]), kept):
        base[:kept], errors[:kept] = recipe.values(kind, kept, p), recipe.values(kind, kept)

    mixing = np.eye(p)
    if p > 1 and (closeness := recipe.amount(condition, "condition", 1)) > 1:
        mixing[:2, 1] = 1, 1 / closeness
    units = np.full(p, recipe.amount(x_scale, "x_scale", 1e-300))
    units[0] *= recipe.amount(spread, "spread", 1e-300)
    origin = recipe.amount(x_offset, "x_offset") * units
    X = base @ mixing * units + origin

    y_unit = recipe.amount(y_scale, "y_scale", 1e-300)
    effects = recipe.rng.choice([-3.0, -2, -1, 1, 2, 3], p + levels + 1) * y_unit
    # Effects are drawn on the unmixed columns, so that y loads on the weak direction too.
    slopes = np.linalg.solve(mixing, effects[:p]) / units if given is None else given
    signal = base @ effects[:p] if given is None else (X - origin) @ given
    level = effects[-1] + recipe.amount(y_offset, "y_offset") * y_unit
    if intercept is not None:
        level = recipe.amount(intercept, "intercept") + origin @ slopes
    factor = factor if defect == "dummies" else factor[:, 1:]
    shifts = effects[p : p + factor.shape[1]]
    y = level + signal + factor @ shifts + recipe.amount(noise, "noise", 0) * y_unit * errors

    aliased = _aliased_columns(defect, X, recipe, kind, units[-1])
    return Design(
        np.column_stack([X, factor, aliased]),
        y,
        recipe.weights(weights, n, kept),
        np.concatenate([slopes, shifts, np.zeros(aliased.shape[1])]),
        float(level - origin @ slopes),
    )


def _aliased_columns(
    defect: str | None, X: Array, recipe: _Recipe, kind: str | None, unit: float
) -> Array:
    n, p = X.shape
    if defect == "wide":
        return recipe.values(kind, n, max(n - p, 0)) * unit
    if defect in ("constant", "zero"):
        return np.full(
            (n, 1), 0.0 if defect == "zero" else unit * (1 if kind == "integer" else 0.1)
        )
    if defect == "sum":
        return X[:, :1] + X[:, -1:]
    return X[:, : int(defect == "duplicate")]


@st.composite
def predictions(
    draw: st.DrawFn,
    *,
    rows: Any = (3, 40),
    errors: Any = True,
    scale: Any = 1.0,
    offset: Any = 0.0,
    weights: Any = False,
    values: Any = "normal",
) -> Predictions:
    """Observations that vary, with predictions, for testing a metric.

    `errors` is "noisy", "biased", "unrelated", "close", "opposite", "scaled", or True for any of
    them. `offset` moves both that many units from 0. The rest is as in `designs`.
    """
    recipe = _Recipe(draw)
    n, kind = recipe.size(rows, "rows", 2), recipe.one_of(values, "values", _VALUES)
    y, other = recipe.values(kind, n), recipe.values(kind, n)
    y[0] += abs(y[0] - y[1]) < 0.1
    ways = y + other, y + 3, other, y + 1e-6 * other, -y, 2 * y + other
    pred = ways[_ERRORS.index(recipe.one_of(errors, "errors", _ERRORS) or "noisy")]
    shift, unit = recipe.amount(offset, "offset"), recipe.amount(scale, "scale", 1e-300)
    return Predictions((y + shift) * unit, (pred + shift) * unit, recipe.weights(weights, n, 2))


@st.composite
def binding_constraints(draw: st.DrawFn, design: Design, *, kind: Any = True) -> dict[str, Any]:
    """Arguments for `fit` that rule out this design's free least-squares fit, by a clear margin.

    `kind` is "intercept", "fixed", "equation", "bound", or True for any of them. The design must
    have full rank, or the other columns could undo the constraint.
    """
    recipe = _Recipe(draw)
    free = fit(design.X, design.y, sample_weight=design.sample_weight)
    p = len(free.coef)
    if free.rank <= p:
        raise ValueError("binding_constraints needs a design of full rank.")
    chosen = recipe.one_of(kind, "kind", _CONSTRAINTS)
    column, sign = recipe.among(range(p)), recipe.among([1, -1])
    reach = sign * recipe.rng.uniform(1, 3) * design.y.std()
    steps = reach / design.X.std(axis=0)

    def away(value: float, step: float) -> float:
        """A step from the value, that does not land near 0, where the gap would vanish."""
        return float(value + (step if abs(value + step) > abs(step) / 2 else -step))

    if chosen == "intercept":
        lever = 1 + abs(design.X.mean(axis=0) / design.X.std(axis=0)).sum()
        mean = np.average(design.y, weights=design.sample_weight)
        return {
            "intercept": float((max if sign > 0 else min)(free.intercept, mean) + reach * lever)
        }
    if chosen == "equation":
        row = recipe.rng.choice([-2.0, -1, 1, 2], p) * design.X.std(axis=0)
        return {"constraints": ([row.tolist()], [away(row @ free.coef, reach)])}
    value = away(free.coef[column], steps[column])
    if chosen == "fixed":
        return {"fixed": {column: value}}
    return {"bounds": {column: (value, None) if value > free.coef[column] else (None, value)}}
