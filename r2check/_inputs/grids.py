"""xarray objects as rows: one for each cell of the target, matched by name and by coordinate."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

# These may lack some of the target's dimensions. A prediction may not: it would be a guess.
_BROADCAST = "sample_weight", "reference", "X", "by", "groups", "time", "offset"
_TABLES = "X", "by"


def as_rows(arguments: dict[str, Any], with_coordinates: bool = False) -> dict[str, Any]:
    """Every argument flattened in the order of the first xarray one's cells."""
    lead, grid = next(
        (name, array) for name, value in arguments.items() for array in _arrays_in(value)
    )
    if lead in _TABLES and grid.ndim == 2:  # only the features are labelled: (rows, columns)
        grid = grid.isel({grid.dims[1]: 0}, drop=True)
    cells = _Cells(lead, grid)
    rows = {name: cells.flat(value, name) for name, value in arguments.items()}
    if with_coordinates and (coordinates := cells.coordinates(arguments)):
        rows["coordinates"] = coordinates
    return rows


def _arrays_in(value: Any) -> list[xr.DataArray]:
    members = value.values() if isinstance(value, Mapping) else [value]
    return [member for member in members if isinstance(member, xr.DataArray)]


class _Cells:
    def __init__(self, name: str, grid: xr.DataArray) -> None:
        self.name, self.grid = name, grid

    def flat(self, value: Any, name: str) -> Any:
        if isinstance(value, Mapping):  # a Dataset is one too
            return {label: self._column(column, name) for label, column in value.items()}
        if name not in _TABLES or not isinstance(value, xr.DataArray):
            return self._column(value, name)
        extra = [dim for dim in value.dims if dim not in self.grid.dims]
        if len(extra) == 1 and value.ndim > 1:
            labels = value[extra[0]].to_numpy().tolist()
            columns = (value.isel({extra[0]: k}, drop=True) for k in range(len(labels)))
            return self.flat(dict(zip(labels, columns, strict=True)), name)
        cells = self._column(value, name)
        return cells if value.name is None else {value.name: cells}

    def _column(self, value: Any, name: str) -> Any:
        if not isinstance(value, xr.DataArray):
            return self._unlabelled(value, name)
        if set(value.dims) - set(self.grid.dims) or (
            value.ndim < self.grid.ndim and name not in _BROADCAST
        ):
            raise ValueError(
                f"{name} has the dimensions {value.dims}, but {self.name} has {self.grid.dims}. "
                f"Rename them to match, or pass {name}.broadcast_like({self.name})."
            )
        self._require_same_coordinates(value, name)
        return self._spread(value.variable)

    def coordinates(self, arguments: dict[str, Any]) -> dict[Any, Any]:
        """Those that vary, apart from any that are given as features, groups or time."""
        given = {a.name for key in ("X", "groups", "time") for a in _arrays_in(arguments.get(key))}
        stacked = [d for d in self.grid.dims if isinstance(self.grid.indexes.get(d), pd.MultiIndex)]
        return {
            label: self._spread(coordinate.variable)
            for label, coordinate in self.grid.coords.items()
            if coordinate.size > 1 and label not in given and label not in stacked
        }

    def _spread(self, variable: xr.Variable) -> Any:
        whole = variable.to_base_variable()
        if self.grid.chunks and whole.dtype.kind != "O":
            whole = whole.chunk({dim: self.grid.chunksizes[dim] for dim in whole.dims})
        return whole.set_dims(dict(self.grid.sizes)).data.ravel()

    def _require_same_coordinates(self, value: xr.DataArray, name: str) -> None:
        differing = [dim for dim in value.dims if value.sizes[dim] != self.grid.sizes[dim]] + [
            label
            for label, own in value.coords.items()
            if own.ndim
            and label in self.grid.coords
            and not own.variable.broadcast_equals(self.grid[label].variable)
        ]
        if differing:
            raise ValueError(
                f"{self.name} and {name} have different coordinates along {differing[0]!r}. To pair"
                f" cells by label, pass {name}.reindex_like({self.name}); to pair them by position,"
                f" pass {name}.to_numpy()."
            )

    def _unlabelled(self, value: Any, name: str) -> Any:
        grid = self.grid
        if isinstance(value, pd.Series | pd.DataFrame) and grid.ndim == 1:
            index = grid.indexes.get(grid.dims[0])
            if index is not None and not index.equals(value.index):
                raise ValueError(
                    f"The pandas index of {name} differs from the coordinates of {self.name}. "
                    f"Reindex it, or to pair rows by position, pass {name}.to_numpy()."
                )
        if value is None or grid.ndim == 1 or not np.ndim(value):
            return value
        if np.shape(value) == grid.shape and not isinstance(value, pd.DataFrame):
            return np.ravel(value)
        raise ValueError(
            f"{name} has shape {np.shape(value)} and no named dimensions, so it cannot be matched "
            f"to the cells of {self.name}, {dict(grid.sizes)}. Pass it as a DataArray."
        )
