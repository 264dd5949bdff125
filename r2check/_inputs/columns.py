"""Features of any type, for looking along: numbers, dates, labels and sparse columns."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from r2check._inputs.arrays import (
    LARGEST_EXACT_INTEGER,
    Array,
    as_array,
    frame_columns,
    is_categorical,
    numbers,
    one_column,
    require_length,
)

MISSING = "(missing)"
_NUMERIC_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_DATE_OBJECTS = {"date", "datetime", "datetime64"}
_EPOCH, _SECOND = np.datetime64(0, "s"), np.timedelta64(1, "s")


@dataclass(frozen=True, slots=True)
class SparseValues:
    """A column that is made dense only a slice at a time."""

    rows: Array
    data: Array
    length: int

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, part: slice) -> Array:
        start, stop, _ = part.indices(self.length)
        first, last = self.rows.searchsorted([start, stop])
        dense = np.zeros(stop - start)
        dense[self.rows[first:last] - start] = self.data[first:last]
        return dense

    def take(self, rows: Array) -> "SparseValues":
        dense = self[:][rows]
        return SparseValues(np.flatnonzero(dense), dense[dense != 0], len(dense))


@dataclass(frozen=True, slots=True)
class Column:
    """Numbers with NaN for missing; or seconds since 1970; or positions in `labels`."""

    name: str
    values: Array | SparseValues
    labels: list[str] | None = None
    is_date: bool = False

    def labelled(self) -> "Column":
        """The same values as levels."""
        return self if self.labels is not None else _labelled(self.values[:], self.name)

    def take(self, rows: Array) -> "Column":
        values = self.values
        return replace(
            self, values=values.take(rows) if isinstance(values, SparseValues) else values[rows]
        )


def read_features(X: Any, rows: int) -> list[Column]:
    if X is None:
        return []
    if hasattr(type(X), "tocsc"):
        return _sparse_columns(X, rows)
    named = frame_columns(X, "X")
    if named is None:
        if is_categorical(X) or getattr(X, "name", None):
            return [read_column(X, str(getattr(X, "name", None) or "X"), rows)]
        matrix = as_array(X, "X")
        if matrix.dtype.kind == "U" and not isinstance(X, np.ndarray):
            matrix = np.array(X, dtype=object)  # rows that mix numbers with text
        if matrix.ndim > 2:
            raise ValueError(f"X has shape {matrix.shape}. Pass (rows,) or (rows, columns).")
        require_length(matrix, "X", rows)
        named = [("X", matrix)] if matrix.ndim == 1 else list(enumerate(matrix.T))
    seen, columns = Counter[str](), []
    for label, values in named:
        name = f"X[{label}]" if isinstance(label, int) else str(label)
        seen[name] += 1
        name = name if seen[name] == 1 else f"{name} ({seen[name]})"
        columns.append(read_column(values, name, rows, "X"))
    return columns


def _sparse_columns(X: Any, rows: int) -> list[Column]:
    require_length(range(X.shape[0]), "X", rows)
    matrix = X.tocsc(copy=True)
    matrix.sum_duplicates()
    data = numbers(matrix.data, "X")
    spans = map(slice, matrix.indptr[:-1], matrix.indptr[1:])
    return [
        Column(f"X[{j}]", SparseValues(matrix.indices[span], data[span], rows))
        for j, span in enumerate(spans)
    ]


def read_column(value: Any, name: str, rows: int, argument: str = "") -> Column:
    if type(value) is np.ndarray and value.dtype.kind == "f" and value.shape == (rows,):
        return Column(name, value)
    held: Any = getattr(value, "dtype", getattr(value, "type", None))
    zone = getattr(held, "tz", None) or getattr(held, "time_zone", None)
    if type(held).__name__ == "DatetimeTZDtype":  # pandas would make an object a row
        value = value.to_numpy(dtype="datetime64[us]")
    if type(value).__name__ == "Series" and type(held).__name__ == "CategoricalDtype":
        require_length(value, argument or name, rows)  # its codes are ready-made
        return _coded(value.array.codes, held.categories.tolist(), name)
    array = _single_column(value, argument or name, rows)
    kind = array.dtype.kind
    if kind in "bUST" or is_categorical(value):
        return _labelled(array, name)
    if kind == "O":
        return _from_objects(array, name)
    if kind == "M":
        return Column(name, (_on_the_clock(array, zone) - _EPOCH) / _SECOND, is_date=True)
    if kind == "m":  # months and years have no fixed length, and need converting first
        exact = np.datetime_data(array.dtype)[0] not in "YM"
        return Column(name, (array if exact else array.astype("m8[s]")) / _SECOND)
    return Column(name, numbers(array, name))


def _on_the_clock(moments: Array, zone: Any) -> Array:
    """Moments in UTC as the zone's clocks show them, since weekdays and hours are local."""
    if not zone:
        return moments
    import pandas as pd

    return np.asarray(pd.DatetimeIndex(moments, tz="UTC").tz_convert(zone).tz_localize(None))


def read_groups(value: Any, rows: int) -> Column:
    import pandas as pd

    array = _single_column(value, "groups", rows)
    missing = np.flatnonzero(pd.isna(array))
    if missing.size:
        raise ValueError(
            f"groups has {missing.size:,} missing values, the first at row {missing[0]}. "
            "Give every row a group; a row that stands alone can have its own."
        )
    return _labelled(array, "groups")


def _single_column(value: Any, name: str, rows: int) -> Array:
    array = one_column(as_array(value, name), name)
    require_length(array, name, rows)
    held = getattr(value, "dtype", getattr(value, "type", ""))
    was_whole = array.dtype.kind == "f" and held is not array.dtype and "int" in str(held).lower()
    if was_whole and (abs(array) > LARGEST_EXACT_INTEGER).any():
        # Gaps turned these whole numbers into floats, which cannot tell them apart.
        return np.array(value.to_pylist() if hasattr(value, "to_pylist") else list(value), object)
    return array


def _from_objects(array: Array, name: str) -> Column:
    import pandas as pd

    present = array[~pd.isna(array)]
    held = pd.api.types.infer_dtype(present)
    if held == "integer" and max(map(abs, present)) > LARGEST_EXACT_INTEGER:
        return _labelled(array, name)
    if held in _NUMERIC_OBJECTS:
        return Column(name, numbers(array, name))
    if held in _DATE_OBJECTS:
        zones = {getattr(moment, "tzinfo", None) for moment in present}
        if zones == {None}:  # numpy reaches the year 9999, which often stands for "never"
            moments = np.where(pd.isna(array), np.array(None), array).astype("datetime64[us]")
            return read_column(moments, name, len(array))
        zone = (zones.pop() if len(zones) == 1 else None) or "UTC"
        return read_column(pd.to_datetime(array, utc=True).tz_convert(zone), name, len(array))
    if held == "period":
        return read_column(pd.PeriodIndex(array).to_timestamp(), name, len(array))
    if held == "timedelta":
        return read_column(pd.to_timedelta(array), name, len(array))
    return _labelled(array, name)


def _labelled(array: Array, name: str) -> Column:
    import pandas as pd

    try:
        codes, found = pd.factorize(array.astype(object) if array.dtype.kind in "UST" else array)
    except TypeError as error:
        raise TypeError(f"{name} holds lists or other containers. Pass one value a row.") from error
    return _coded(codes, found.tolist(), name)


def _coded(codes: Array, found: list[Any], name: str) -> Column:
    # A gap turns integer labels into floats, and should not rename them.
    labels = [
        str(int(label) if isinstance(label, float) and label.is_integer() else label)
        for label in found
    ]
    return Column(name, np.where(codes < 0, np.intp(len(labels)), codes), [*labels, MISSING])
