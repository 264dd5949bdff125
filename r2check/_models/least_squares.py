"""`fit`: check its arguments, and solve."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from r2check import _options
from r2check._inputs.arrays import (
    ArrayLike,
    column_labels,
    require_length,
    require_same_index,
    weights,
)
from r2check._inputs.pairs import finite_vector
from r2check._inputs.sources import flattened, is_lazy
from r2check._models.restrictions import read_restrictions
from r2check._models.solved import Fit, design_matrix, offset_column
from r2check._models.solver import solve

# The work grows as the cube of these, and the memory as their square.
_MOST_RANK, _MOST_BOUNDED_COLUMNS = 10_000, 5_000


def fit(
    X: ArrayLike,
    y: ArrayLike,
    *,
    intercept: bool | float = True,
    fixed: Mapping[Any, float] | None = None,
    offset: ArrayLike | float | None = None,
    constraints: tuple[ArrayLike, ArrayLike | float] | None = None,
    bounds: Mapping[Any, tuple[float | None, float | None]] | None = None,
    sample_weight: ArrayLike | None = None,
) -> Fit:
    """Least squares for y = intercept + X·coef + offset.

    `intercept` is True (free), False (through the origin) or a fixed number. `fixed` is
    {column: slope}, `bounds` is {column: (low, high)} with None for no limit, and
    `constraints=(R, q)` means R·coef = q. A column is a position, or a name in a data frame.
    If columns are aliased, as many as needed get a slope of 0.

    >>> round(fit([1, 2, 3, 4], [11, 10, 12, 11], intercept=False).r2, 2)
    -36.65
    """
    arguments = {"y": y, "X": X, "offset": offset, "sample_weight": sample_weight}
    y, X, offset, sample_weight = flattened(arguments).values()
    if is_lazy(X) or is_lazy(y) or is_lazy(offset) or is_lazy(sample_weight):
        raise TypeError("fit works in memory. Call .compute() on the Dask arguments first.")
    require_same_index(arguments)
    observed = finite_vector(y, "y").copy()
    rows = len(observed)
    matrix, labels = design_matrix(X), column_labels(X)
    require_length(matrix, "X", rows)
    weight = weights(sample_weight, rows)
    used = rows if weight is None else int(np.count_nonzero(weight))
    if not used:
        raise ValueError("There are no rows to fit: y is empty, or every sample_weight is 0.")
    weight = None if weight is None else weight.astype(float)
    _require_manageable(len(matrix), matrix.shape[1], bounds)
    restrictions = read_restrictions(matrix.shape[1], labels, fixed, bounds, constraints)
    is_flag = isinstance(intercept, bool | np.bool_)
    free = is_flag and bool(intercept)
    constant = 0.0 if is_flag else _options.finite(intercept, "intercept")
    shift = None if offset is None else offset_column(offset, rows)
    target = observed - constant if constant else observed
    solution = solve(
        matrix, target if shift is None else target - shift, weight, free, restrictions
    )
    model = Fit(solution, observed, weight, labels, None if free else constant, restrictions)
    model._has_offset = shift is not None
    if not model.rank:  # nothing was estimated, so the 1:1 line gives back x to the last bit
        model.fitted = model.predict(matrix, offset=shift)
    elif weight is not None and used < rows:
        unused = weight == 0
        model.fitted[unused] = model.predict(
            matrix[unused], offset=None if shift is None else shift[unused]
        )
        model.residuals[unused] = (observed - model.fitted)[unused]
    return model


def _require_manageable(rows: int, columns: int, bounds: object) -> None:
    if min(rows, columns) > _MOST_RANK:
        raise ValueError(
            f"X is {rows:,} by {columns:,}, and fit takes at most {_MOST_RANK:,} of either if the"
            " other is as many. Use a sparse or iterative solver."
        )
    if bounds and columns > _MOST_BOUNDED_COLUMNS:
        raise ValueError(
            f"X has {columns:,} columns, and fit takes at most {_MOST_BOUNDED_COLUMNS:,} with"
            " bounds. Use scipy's lsq_linear."
        )
