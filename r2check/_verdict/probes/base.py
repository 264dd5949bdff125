"""The one interface behind which every probe stands, and the algebra that they share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy.linalg.lapack import dgesv

from r2check._inputs.arrays import Array
from r2check._verdict.crossing import Crossing
from r2check._verdict.frame import Frame
from r2check._verdict.layout import Layout

# A shape must cover about two rows, or it is only an outlier.
LEAST_ROWS = 1.9
# Keeps a Gram matrix of aliased shapes positive definite without hiding a real one.
_RIDGE = 1e-10


@dataclass(slots=True, eq=False)
class Shape:
    """A function of the rows that the residuals may follow.

    `dof` is the dimension of the family that it was fitted within, and its test pays for all of
    them. `leverage` gives each row's influence on that fit, where that is far from even. `view` is
    the table in which to show it, if a grid would not.
    """

    name: str
    axes: tuple[int, ...]
    values: Callable[[Frame], Array]
    dof: int = 1
    leverage: Callable[[Frame], Array] | None = None
    pooled: bool = False
    view: Crossing | None = None


@dataclass(slots=True)
class Leads:
    """The best shape of each view: the squared error that it removes, and how to build it.

    `share` is the part of the probe's alpha that one test gets. `gain` is a view a row and a
    variant a column; `dof` and `share` broadcast against it.
    """

    gain: Array
    dof: Array | int
    share: Array | float
    shape: Callable[[int, int], Shape]


@dataclass(frozen=True)
class Probe:
    """One kind of question to the residuals.

    `views` lists what it would look at, and is empty if the probe does not apply. `sums` takes a
    block, its weighted centred residuals and the views, and gives sums that add across blocks.
    `leads` reads their total, and gives None if there is nothing to ask. Probes with the same
    `views` and `sums` share the work.
    """

    budget: float
    views: Callable[[Layout], Any]
    sums: Callable[[Frame, Array, Any], Any]
    leads: Callable[[Layout, Any, Any], Leads | None]


def contrast_gains(total: Array, mass: Array, square: Array, n: int) -> Array:
    """The gain of each centred shape f, from Σwfr, Σwf and Σwf²."""
    spread = mass * mass
    spread *= -1 / n
    spread += square
    spread[spread <= LEAST_ROWS] = np.inf
    gains: Array = total * total
    gains /= spread
    return gains


def stepwise_gains(gram: Array, moment: Array) -> Array:
    """For each view, what each basis function adds to those before it, after the constant."""
    views, size = moment.shape
    bordered = np.zeros((views, size + 1, size + 1))
    bordered[:, :size, :size] = gram
    diagonal = bordered.reshape(views, -1)[:, : -1 : size + 2]
    diagonal += _RIDGE * (diagonal + diagonal[:, :1])
    bordered[:, size, :size] = moment  # only the lower triangle is read
    bordered[:, size, size] = 1e200
    gains: Array = np.linalg.cholesky(bordered)[:, size, 1:size] ** 2
    return gains


def best_fit(gram: Array, moment: Array) -> Array:
    ridged = gram.copy()
    diagonal = ridged.ravel()[:: len(gram) + 1]
    diagonal += _RIDGE * (diagonal + diagonal.item(0))
    return np.asarray(dgesv(ridged, moment)[2])


def last_orthogonal(gram: Array) -> Array:
    """The coefficients of the last basis function once the others are projected out."""
    return np.array([*-best_fit(gram[:-1, :-1], gram[:-1, -1]), 1.0])


def cell_means(weight: Array, total: Array) -> Array:
    means: Array = total / np.where(weight > 0, weight, np.inf)
    return means


def between_cells(weight: Array, total: Array) -> tuple[Array, Array]:
    """The analysis of variance of each view: its gain and degrees of freedom."""
    gain = np.vecdot(total, cell_means(weight, total))
    return gain, np.maximum((weight > 0).sum(axis=-1) - 1, 1)


def best_cell_leads(n: int, tables: list[Array], shape: Callable[[int, int], Shape]) -> Leads:
    """An offset in one cell of each table of sums. `shape` takes the table and that cell."""
    gains = [contrast_gains(total, weight, weight, n) for weight, total in tables]
    # Two cells make only one contrast.
    shares = [[1 / len(gains) / (len(gain) if len(gain) > 2 else 1)] for gain in gains]
    return Leads(
        np.array([[gain.max()] for gain in gains]),
        1,
        np.array(shares),
        lambda view, _: shape(view, int(gains[view].round(9).argmax())),
    )


def every_cell_leads(tables: list[Array], shape: Callable[[int], Shape]) -> Leads:
    """An offset in every cell of each table of sums."""
    gain, dof = np.array([between_cells(*table) for table in tables]).T
    return Leads(gain[:, None], dof[:, None], 1 / len(tables), lambda view, _: shape(view))


def means_shape(
    name: str, axes: tuple[int, ...], cell: Callable[[Frame], Array], weight: Array, total: Array
) -> Shape:
    """The mean residual of each cell. A cell of one row says nothing."""
    usable = weight > LEAST_ROWS
    means, inverse = cell_means(weight, total) * usable, cell_means(weight, 1.0 * usable)
    return Shape(
        name,
        axes,
        lambda frame: means[cell(frame)],
        max(int(usable.sum()) - 1, 1),
        lambda frame: frame.weighted(inverse[cell(frame)]),
    )


@cache
def cosines(cells: int, count: int) -> Array:
    """cos(kπu) at the middle of each cell, for k below `count`."""
    return np.asarray(np.cos(np.pi * np.outer(np.arange(0.5, cells) / cells, np.arange(count))))
