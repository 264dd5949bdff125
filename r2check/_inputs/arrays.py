"""Turn lists, arrays, series, frames and tensors into numeric arrays, with NaN for missing."""

import sys
from collections.abc import Iterator, Mapping, Sized
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]

# Anything with one value a row: a list, an array, a series, a frame, a tensor or a Dask collection.
ArrayLike = Sized
EPS = sys.float_info.epsilon
LARGEST_EXACT_INTEGER = 2**53
_CATEGORICAL_TYPES = {"CategoricalDtype", "Categorical", "Enum", "DictionaryType"}
_FLOAT_TYPES = {"Float64DType"}, {"Float64"}, {"Float32DType"}, {"Float32"}
_KIND_NAMES = {"U": "text", "S": "text", "T": "text", "M": "dates", "m": "durations"}


class NamedColumns(list[tuple[Any, Any]]):
    """Labels with their columns. Unlike a dict's, the labels may repeat."""


def numbers(value: Any, name: str) -> Array:
    """A numeric array of any shape. It keeps its own dtype and may share the caller's memory."""
    if type(value) is np.ndarray and value.dtype.kind == "f":
        return value
    if type(value).__name__ == "Series" and {type(value.dtype).__name__} in _FLOAT_TYPES:
        return np.asarray(value.to_numpy())
    if is_float_frame(value):
        return np.asarray(value.to_numpy())
    columns = frame_columns(value, name)
    if columns is not None:
        arrays = [numbers(column, f"{name}[{label!r}]") for label, column in columns]
        return np.array(arrays).T if arrays else np.empty((len(value), 0))
    if is_categorical(value):
        raise TypeError(
            f"{name} is categorical, and its labels may not be amounts. "
            "If they are, convert it to float; if not, encode it as dummy columns."
        )
    array = as_array(value, name)
    if array.dtype.kind == "O":
        return _objects_as_floats(array, name)
    if array.dtype.kind not in "fiub":
        held = "complex numbers" if array.dtype.kind == "c" else _KIND_NAMES.get(array.dtype.kind)
        raise TypeError(f"{name} holds {held or array.dtype}. Convert it to real numbers first.")
    return array


def as_array(value: Any, name: str) -> Array:
    """`np.asarray` that honours masks, takes tensors and refuses what is not a sequence."""
    if isinstance(value, np.ma.MaskedArray):
        if not np.ma.is_masked(value):
            return np.asarray(value.data)
        hidden = np.ma.getmaskarray(value)
        numeric = value.dtype.kind in "fiub"
        return np.where(hidden, np.nan, value.data if numeric else value.data.astype(object))
    if type(value).__name__ == "Series":
        value = value.to_numpy()  # several times quicker than the array protocol
    elif type(getattr(value, "type", None)).__name__ == "DictionaryType":
        value = value.cast(value.type.value_type)  # or numpy would give each null the last label
    elif hasattr(value, "detach"):
        value = value.detach().cpu()
        if "bfloat16" in str(getattr(value, "dtype", "")):  # numpy has no such type
            value = value.float()
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is ragged. Give every row the same length.") from error
    if array.ndim == 0:
        remedy = "Call .collect() first." if hasattr(value, "collect") else "Pass one value a row."
        if hasattr(value, "toarray"):
            remedy = "Call .toarray() first."
        raise TypeError(f"{name} must be a sequence, but is a {type(value).__name__}. {remedy}")
    return array


def _objects_as_floats(array: Array, name: str) -> Array:
    import pandas as pd

    missing = pd.isna(array)
    for kind in set(map(type, array[~missing])):
        if not issubclass(kind, Real | Decimal | np.bool_) or issubclass(kind, np.timedelta64):
            held = "text" if issubclass(kind, str | bytes) else f"{kind.__name__} objects"
            raise TypeError(f"{name} holds {held}. Convert it to real numbers first.")
    if all(type(value) is int for value in array[~missing]):
        require_exact_in_float(array[~missing], name)
    return np.where(missing, np.nan, array).astype(float)


def is_categorical(column: Any) -> bool:
    dtype = getattr(column, "dtype", None)
    if dtype is None:
        dtype = getattr(column, "type", None)
    return type(getattr(dtype, "pyarrow_dtype", dtype)).__name__ in _CATEGORICAL_TYPES


def is_float_frame(value: Any) -> bool:
    """Such a frame converts in one call, several times quicker than column by column."""
    if not hasattr(type(value), "columns") or not hasattr(type(value), "to_numpy"):
        return False
    return {type(dtype).__name__ for dtype in list(value.dtypes)} in _FLOAT_TYPES


def frame_columns(value: Any, name: str) -> list[tuple[Any, Any]] | None:
    """The labelled columns of a data frame, dict or structured array; None for anything else."""
    if isinstance(value, np.ndarray):
        return [(label, value[label]) for label in value.dtype.names] if value.dtype.names else None
    if isinstance(value, Mapping):
        if any(not hasattr(column, "__len__") for column in value.values()):
            raise TypeError(
                f"{name} is a dict of single values. Pass a list, or a dict of columns."
            )
        if len({len(column) for column in value.values()}) > 1:
            raise ValueError(f"The columns of {name} differ in length. Give each one value a row.")
        require_same_index({name: value})
        return list(value.items())
    if isinstance(value, NamedColumns):
        return value
    if not hasattr(type(value), "columns") or hasattr(type(value), "collect"):
        return None
    if hasattr(type(value), "column_names"):  # pyarrow, whose labels may repeat
        return list(zip(value.column_names, value.columns, strict=True))
    if hasattr(type(value), "items"):  # pandas, whose labels may repeat or not be text
        return list(value.items())
    import narwhals

    frame = narwhals.from_native(value, eager_only=True)
    return [(column.name, column.to_native()) for column in frame.iter_columns()]


def column_labels(value: Any) -> list[Any] | None:
    """The labels that `frame_columns` would give, without touching the data."""
    if isinstance(value, np.ndarray):
        return list(value.dtype.names) if value.dtype.names else None
    if isinstance(value, Mapping):
        return list(value)
    for attribute in ("column_names", "columns"):
        if hasattr(type(value), attribute):
            return list(getattr(value, attribute))
    name = getattr(value, "name", None) if type(value).__name__ == "Series" else None
    return [name] if isinstance(name, str) and name else None


def row_count(value: Any) -> int:
    return int(value.shape[0]) if hasattr(value, "shape") else len(value)


def take_rows(value: Any, rows: Array | slice) -> Any:
    """Some rows of any container, by position."""
    if hasattr(value, "iloc"):
        return value.iloc[rows]
    if hasattr(value, "tocsr"):
        return value.tocsr()[rows]
    if isinstance(rows, slice) or isinstance(value, np.ndarray):
        return value[rows]
    if isinstance(value, list | tuple | range):
        return [value[row] for row in rows]
    return value.take(rows) if hasattr(value, "take") else value[rows]


def vector(value: Any, name: str, rows: int | None = None) -> Array:
    """One number a row. A single column counts as a vector."""
    array = one_column(numbers(value, name), name)
    if rows is not None:
        require_length(array, name, rows)
    return array


def one_column(array: Array, name: str) -> Array:
    if array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} has shape {array.shape}. Pass a single column.")
    return array


def weights(value: Any, rows: int) -> Array | None:
    if value is None:
        return None
    array = vector(value, "sample_weight", rows)
    if rows and not (array.min() >= 0 and array.max() < np.inf):
        require_finite(array, "sample_weight")
        remedy = "Weights must be 0 or more; use 0 to leave a row out."
        require_none(array < 0, "sample_weight", "negative", remedy)
    return array


def require_length(array: Any, name: str, rows: int) -> None:
    if len(array) != rows:
        raise ValueError(
            f"{name} has {len(array):,} rows, but the target has {rows:,}. "
            "Pass one value for each row, in the same order."
        )


def require_finite(array: Array, name: str, remedy: str = "Fill or remove those rows.") -> None:
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        require_none(np.isnan(array), name, "missing", remedy)
        cause = "Find the overflow or division by zero that made it."
        require_none(np.isinf(array), name, "infinite", cause)


def require_exact_in_float(array: Array, name: str) -> None:
    """Refuse integers whose differences float64 would visibly round."""
    if array.dtype.kind in "iuO" and array.itemsize == 8 and array.size:
        low, high = int(array.min()), int(array.max())
        size = max(-low, high)
        if size > LARGEST_EXACT_INTEGER and 0 < high - low < 1e-9 * size:
            raise ValueError(
                f"{name} holds integers near {size:.3g}, too close together for float64 to tell "
                "apart. Subtract a common origin first."
            )


def require_none(bad: Array, name: str, adjective: str, remedy: str) -> None:
    if bad.any():
        count, first = int(bad.sum()), int(np.argwhere(bad)[0, 0])
        values = "value," if count == 1 else "values, the first"
        raise ValueError(f"{name} has {count:,} {adjective} {values} at row {first}. {remedy}")


def require_same_index(arguments: Mapping[str, Any]) -> None:
    """Rows are paired by position, which is ambiguous when pandas indexes disagree."""
    pandas = sys.modules.get("pandas")
    if pandas is None:
        return
    first, index = "", None
    for name, value in _with_members(arguments):
        if isinstance(value, (pandas.Series, pandas.DataFrame)):
            if index is None:
                first, index = name, value.index
            elif not index.equals(value.index):
                raise ValueError(
                    f"{first} and {name} have different pandas indexes. To pair rows by label, "
                    f"pass {name}.reindex({first}.index) or use .loc; to pair them by position, "
                    f"pass {name}.to_numpy() or call .reset_index(drop=True) on both."
                )


def _with_members(arguments: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in arguments.items():
        if value is None or type(value) is np.ndarray or hasattr(type(value), "iloc"):
            yield name, value
        elif isinstance(value, Mapping):
            yield from ((f"{name}[{label!r}]", column) for label, column in value.items())


def precision(*arrays: Array) -> float:
    """The relative rounding error of the coarsest floating type among the arrays."""
    coarse = [a.dtype for a in arrays if a.dtype.kind == "f" and a.itemsize < 8]
    return max((float(np.finfo(dtype).eps) for dtype in coarse), default=EPS)
