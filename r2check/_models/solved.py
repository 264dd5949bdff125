"""The result of `fit`."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from r2check import _options
from r2check._inputs.arrays import (
    Array,
    column_labels,
    numbers,
    require_exact_in_float,
    require_finite,
    require_same_index,
)
from r2check._inputs.pairs import Pair, finite_vector
from r2check._inputs.sources import InMemory
from r2check._metrics.decomposition import Decomposition, decomposition
from r2check._metrics.moments import SQUARED, TARGET, Moments, moments
from r2check._metrics.scores import adjusted
from r2check._models.nested import NestedTest, nested_test
from r2check._models.restrictions import Restrictions
from r2check._models.solver import Solution
from r2check._records import strict
from r2check._text import legible

# A row with leverage this near 1 alone decides a parameter, and cannot be left out.
_FULL_LEVERAGE = 1 - 1e-10
_MOST_SLOPES_SHOWN = 12


class Fit:
    """A least-squares fit. Rows of weight 0 have fitted values but count in nothing else.

    `coef` leaves out the intercept. `rank` counts the free parameters; a bound that binds, listed
    in `active_bounds`, counts as a fixed slope there and in the leverage.
    """

    __module__ = "r2check"

    def __init__(
        self,
        solution: Solution,
        y: Array,
        weight: Array | None,
        labels: list[Any] | None,
        fixed_intercept: float | None,
        restrictions: Restrictions | None,
    ) -> None:
        self._solution, self._fixed_intercept = solution, fixed_intercept
        self._restrictions, self._has_offset = restrictions, False
        self.y, self.sample_weight, self.columns = y, weight, labels
        self.residuals = solution.residuals
        self.n = len(y) if weight is None else int(np.count_nonzero(weight))
        self.rank = int(solution.whitener.shape[1])
        self.df_resid = self.n - self.rank
        self.active_bounds = tuple(labels[j] if labels else j for j in solution.active)

    @property
    def intercept(self) -> float:
        fixed = self._fixed_intercept
        return self._solution.finished()[0] if fixed is None else fixed

    @property
    def coef(self) -> Array:
        return self._solution.finished()[1]

    @cached_property
    def fitted(self) -> Array:
        fitted: Array = self.y - self.residuals
        return fitted

    def _moments(self, values: Array, sums: int) -> Moments:
        zero = np.broadcast_to(0.0, values.shape)
        return moments(InMemory(Pair(values, zero, self.sample_weight, ("y", "0"))), sums)

    @cached_property
    def _errors(self) -> Moments:
        return self._moments(self.residuals, SQUARED)

    def _explained(self, errors: Moments) -> float:
        target = self._moments(self.y, TARGET)
        ratio = errors.rmse / (math.sqrt(target.sst / target.weight) * target.unit)
        return 1 - ratio * ratio

    @property
    def r2(self) -> float:
        """1 − SSE/SST about the mean of the original y, whatever the constraints."""
        # Measured from one of the rows, so that no offset can round the residuals.
        y = self.y - self.y[0 if self.sample_weight is None else self.sample_weight.argmax()]
        pair = Pair(y, y - self.residuals, self.sample_weight, ("y", "fitted"))
        return moments(InMemory(pair), SQUARED | TARGET).r2

    @property
    def adjusted_r2(self) -> float:
        """1 − (SSE/df_resid) / (SST/(n − 1))."""
        return adjusted(self.r2, self.n, self.rank)

    @property
    def sigma(self) -> float:
        """√(SSE/df_resid); NaN if no degree of freedom is left."""
        if not self.df_resid:
            return math.nan
        m = self._errors
        return math.sqrt(m.sse / self.df_resid) * math.sqrt(m.weight_unit) * m.unit

    @property
    def stderr(self) -> Array:
        """Of each slope: 0 if it is fixed or at a bound, and NaN if the data cannot identify it.

        They are the classical ones, which take the weights for precisions.
        """
        return self._standard_errors[1:]

    @property
    def intercept_stderr(self) -> float:
        return float(self._standard_errors[0])

    @cached_property
    def _standard_errors(self) -> Array:
        return self._solution.standard_errors(self.df_resid)

    def against(self, full: "Fit") -> NestedTest:
        """The F test of this fit's restrictions, against a fit of the same rows that lifts them.

        Fits that are not nested raise ValueError. A bound that binds counts as a fixed slope. The
        data chose it, so the p-value is then approximate: for one bound of this fit, it is twice
        the one-sided p-value, and for several it can be too small.

        >>> x, y = [1, 2, 3, 4], [1, 2, 3, 5]
        >>> round(fit(x, y, intercept=False, fixed={0: 1}).against(fit(x, y)).p_value, 3)
        0.3
        """
        if not isinstance(full, Fit):
            raise TypeError(f"against needs another Fit, but got a {type(full).__name__}.")
        root, other = (
            np.ones(len(each.y)) if (w := each.sample_weight) is None else np.sqrt(w / w.max())
            for each in (self, full)
        )
        if not np.array_equal(self.y, full.y) or (abs(root - other) > 5e-13 * other).any():
            raise ValueError("The fits are not on the same rows: their y or their weights differ.")
        bases = self._solution.basis(), full._solution.basis()
        residuals = root * self.residuals, root * full.residuals
        return nested_test(
            bases,
            residuals,
            root * self.y,
            full.df_resid,
            bool(self.active_bounds or full.active_bounds),
        )

    def to_dict(self) -> dict[str, Any]:
        """The coefficients and the scores as strict JSON, with None for what is undefined."""
        names = "columns intercept coef intercept_stderr stderr n rank df_resid sigma active_bounds"
        varies = bool(self._moments(self.y, TARGET).y.ss)
        scores = {
            "r2": self.r2 if varies else None,
            "adjusted_r2": self.adjusted_r2 if varies and self.df_resid else None,
        }
        return dict(strict({name: getattr(self, name) for name in names.split()} | scores))

    @cached_property
    def decomposition(self) -> Decomposition:
        pair = Pair(self.y, self.fitted, self.sample_weight, ("y", "fitted"))
        return decomposition(moments(InMemory(pair)))

    @cached_property
    def leverage(self) -> Array:
        """The diagonal of the hat matrix."""
        return self._solution.leverage()

    @cached_property
    def _left_out_residuals(self) -> Array:
        return self.residuals / np.where(self.leverage < _FULL_LEVERAGE, 1 - self.leverage, np.nan)

    @cached_property
    def cooks_distance(self) -> Array:
        """NaN at a row of leverage 1, and throughout if nothing is free or nothing is left over."""
        if not self.rank or not self.sigma > 0:
            return np.full(len(self.y), np.nan)
        root = 1.0 if self.sample_weight is None else np.sqrt(self.sample_weight)
        distance: Array = (root * self._left_out_residuals / self.sigma) ** 2 * self.leverage
        return distance / self.rank

    @cached_property
    def _left_out_errors(self) -> Moments | None:
        residuals = self._left_out_residuals
        return None if np.isnan(residuals).any() else self._moments(residuals, SQUARED)

    @property
    def press(self) -> float:
        """Σw(e/(1 − h))², the leave-one-out squared error; NaN if a row has leverage 1."""
        errors = self._left_out_errors
        return errors.in_own_units(errors.sse) if errors else math.nan

    @property
    def predicted_r2(self) -> float:
        """1 − PRESS/SST; NaN if a row has leverage 1."""
        return self._explained(self._left_out_errors) if self._left_out_errors else math.nan

    @property
    def X(self) -> Array:
        """The features, to rounding."""
        return self._solution.features()

    def predict(self, X: Any, *, offset: Any = None) -> Array:
        """Predictions for new rows. A fit with an offset needs the new rows' `offset`."""
        require_same_index({"X": X, "offset": offset})
        labels, matrix = column_labels(X), design_matrix(X)
        if labels and self.columns and labels != self.columns:
            raise ValueError(f"X has columns {labels!r}. Pass X[{self.columns!r}], as in the fit.")
        if matrix.shape[1] != len(self.coef):
            raise ValueError(
                f"X has {matrix.shape[1]} columns, but the fit has {len(self.coef)}. "
                f"Pass shape (rows, {len(self.coef)})."
            )
        if self._has_offset and offset is None:
            raise ValueError("This fit has an offset. Pass offset= for the new rows, or offset=0.")
        require_finite(matrix, "X")
        level = self._solution.level + (self._fixed_intercept or 0.0)
        predictions: Array = (matrix - self._solution.origin) @ self.coef + level
        return predictions if offset is None else predictions + offset_column(offset, len(matrix))

    def __repr__(self) -> str:
        return f"<Fit of {self.n} rows with {self.rank} free parameters>"

    def __str__(self) -> str:
        return legible(self._text())

    def _text(self) -> str:
        role = "" if self._fixed_intercept is None else "fixed"
        terms = [
            (
                "intercept",
                self.intercept,
                role or "not identified" * math.isnan(self.intercept_stderr) * bool(self.df_resid),
            )
        ]
        for j, value in enumerate(self.coef[:_MOST_SLOPES_SHOWN]):
            terms.append(
                (str(self.columns[j]) if self.columns else f"X[{j}]", value, self._role(j))
            )
        width = max(len(name) for name, _, _ in terms)
        kind = "Least squares" if self.sample_weight is None else "Weighted least squares"
        lines = [f"{kind} on {self.n:,} rows{', with an offset' if self._has_offset else ''}"]
        errors = (f"± {error:.3g}" if error > 0 else "" for error in self._standard_errors)
        lines += [
            f"  {name:<{width}} {value:>13.6g}  {'  '.join(filter(None, [error, role]))}".rstrip()
            for (name, value, role), error in zip(terms, errors, strict=False)
        ]
        if len(self.coef) > _MOST_SLOPES_SHOWN:
            lines.append(f"  and {len(self.coef) - _MOST_SLOPES_SHOWN} more slopes")
        lines.append(f"sigma {self.sigma:.4g} on {self.df_resid:,} degrees of freedom")
        if not self._moments(self.y, TARGET).y.ss:
            return "\n".join([*lines, "R² is undefined: y is constant"])
        lines.append(
            f"R² {self.r2:.6g}" + (f", adjusted {self.adjusted_r2:.6g}" if self.df_resid else "")
        )
        return "\n".join([*lines, str(self.decomposition)])

    def _role(self, j: int) -> str:
        limits = self._restrictions
        if j in self._solution.active:
            return "at its bound"
        if limits and limits.low[j] == limits.high[j]:
            return "fixed"
        if limits and limits.R[:, j].any():
            return "constrained"
        if not self._solution.whitener[j + 1].any():
            return "aliased"
        return "not identified" if math.isnan(self.stderr[j]) and self.df_resid else ""


def design_matrix(X: Any) -> Array:
    array = numbers(X, "X")
    if array.ndim > 2:
        raise ValueError(f"X has shape {array.shape}. Pass (rows,) or (rows, columns).")
    matrix = array[:, None] if array.ndim == 1 else array
    if matrix.dtype.kind != "f":
        for column in matrix.T:
            require_exact_in_float(column, "X")
    return np.asarray(matrix, float)


def offset_column(offset: Any, rows: int) -> Array:
    if np.ndim(offset) == 0:
        return np.full(rows, _options.finite(offset, "offset"))
    return finite_vector(offset, "offset", rows)
