"""Make a failing case small and plain, by editing its arrays while it keeps failing."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from r2check._inputs.arrays import Array
from r2check.laws._case import Case

# The reducer stops after this many tries; a try on many rows counts as several.
_MOST_TRIES, _ROWS_PER_TRY = 900, 2000
# Values are made plain one at a time only in a case as small as this.
_FEW_CELLS = 40

Edits = Callable[[Case], Iterator[Case]]


def reduced(case: Case, fails: Callable[[Case], bool]) -> Case:
    tries, tried = 0, set()
    while True:
        start = case
        for edits in _fewer_columns, _fewer_rows, _plainer_columns, _plainer_cells:
            pending, best = edits(case), _bulk(case)
            while tries < _MOST_TRIES and (other := next(pending, None)):
                key = (
                    other.X.shape,
                    hash((other.X.tobytes(), other.y.tobytes(), other.weight.tobytes())),
                )
                if not len(other.y) or key in tried or (bulk := _bulk(other)) >= best:
                    continue
                tried.add(key)
                tries += 1 + len(other.y) // _ROWS_PER_TRY
                if fails(other):
                    case, best, pending = other, bulk, edits(other)
        if case is start:
            return case


def _table(case: Case) -> Array:
    weights = [] if case.sample_weight is None else [case.sample_weight]
    return np.column_stack([case.X, case.y, *weights])


def _from_table(table: Array, like: Case) -> Case:
    p = like.X.shape[1]
    weight = None if like.sample_weight is None else abs(table[:, p + 1])
    return Case(table[:, :p] + 0.0, table[:, p] + 0.0, weight)


def _bulk(case: Case) -> tuple[float, ...]:
    """What a reader must take in: rows, then columns, then digits, then magnitude."""
    head = _table(case.rows(slice(16))).ravel()
    digits = sum(
        min(len(f"{v:.15g}"), len(np.format_float_scientific(v, trim="-"))) for v in head.tolist()
    )
    return len(case.y), case.X.shape[1], case.sample_weight is not None, digits, abs(head).sum()


def _fewer_columns(case: Case) -> Iterator[Case]:
    p = case.X.shape[1]
    yield replace(case, sample_weight=None)
    for kept in (1, 2, p // 2):
        if 0 < kept < p:
            yield replace(case, X=case.X[:, :kept])
    for j in reversed(range(p if p > 1 else 0)):
        yield replace(case, X=np.delete(case.X, j, axis=1))


def _fewer_rows(case: Case) -> Iterator[Case]:
    n, p = case.X.shape
    for kept in (2, 3, 4, p + 2):
        yield case.rows(slice(kept))
    length = n // 2
    while length:
        for start in range(0, n, length) if n <= 16 * length else (n - length, 0):
            yield case.rows(np.delete(np.arange(n), slice(start, start + length)))
        length //= 2


def _decade(size: float) -> int:
    return math.floor(math.log10(size)) if 0 < size < math.inf else 0


def _to_multiples(values: Array, decade: int, then: int | None = None) -> Array:
    """Rounded to multiples of 10^decade, and moved to the decade `then`, with no stray digits."""
    counts = np.rint(values / 10.0**decade)
    place = decade if then is None else then
    if values.size > 20 * _FEW_CELLS:
        return counts * 10.0**place
    return np.array([float(f"{count:.0f}e{place}") for count in counts.ravel()]).reshape(
        values.shape
    )


def _plainer_columns(case: Case) -> Iterator[Case]:
    table, p = _table(case), case.X.shape[1]
    singles = [slice(j, j + 1) for j in range(table.shape[1])]
    for columns in slice(p + 1), slice(p), *singles[::-1]:
        block = table[:, columns]
        top, spread = _decade(abs(block).max()), _decade(np.ptp(block, axis=0).max())
        ranks = np.unique(block, return_inverse=True)[1].reshape(block.shape) + 0.0
        options = [ranks, ranks + 1, _to_multiples(block, top, 0), _to_multiples(block, top - 1, 0)]
        options += [
            _to_multiples(block - block.min(axis=0), spread, 0),
            _to_multiples(ranks, 0, spread),
        ]
        options += [_to_multiples(block, spread - finer) for finer in (0, 1, 2, 3, 4, 5, 7)]
        options.append(
            _to_multiples(block.min(keepdims=True), top) + _to_multiples(ranks, 0, spread)
        )
        for option in options:
            edited = table.copy()
            edited[:, columns] = option
            yield _from_table(edited, case)


def _plainer_cells(case: Case) -> Iterator[Case]:
    table = _table(case)
    for place, value in np.ndenumerate(table) if table.size <= _FEW_CELLS else ():
        power = float(f"1e{_decade(abs(value))}")
        for option in (
            0,
            1,
            2,
            abs(value),
            power,
            float(f"{value:.0e}"),
            round(value),
            float(f"{value:.2e}"),
        ):
            edited = table.copy()
            edited[place] = option
            yield _from_table(edited, case)
