"""Binned residuals for the message's text chart, and thinned rows for the plots."""

from typing import Any

import numpy as np

from r2check._binning.data import BinnedData, cell_sums
from r2check._binning.features import Feature, Levels, Ordered
from r2check._binning.regions import Condition, Region, places_of
from r2check._binning.thinning import thinned
from r2check._inputs.arrays import Array
from r2check._inputs.tables import PREDICTION, Table
from r2check._losses import SQUARED_ERROR, Loss, Quantile
from r2check._records import Picture
from r2check._verdict.explain import words
from r2check._verdict.explain.places import Place
from r2check._verdict.noise import expected_residuals

_MOST_BINS, _ROWS_PER_BIN, _MOST_LEVELS, _TABLE, _MOST_CROSSED = 48, 2, 6, 4, 100
_ROWS_PER_MEAN = 40


def chart(data: BinnedData, place: Place, loss: Loss, unit: float) -> dict[str, Any]:
    y, pred, weight = data.table.pair.y, data.table.pair.pred, data.table.weights()
    residuals = weight * expected_residuals(loss, y, pred, weight)
    if isinstance(loss, Quantile):
        what, terms = f"Coverage less {loss.q:g}", np.array([weight, -residuals])
    elif loss == SQUARED_ERROR:
        what, terms = "Mean of y_true − y_pred", np.array([weight, residuals * unit])
    else:
        what, terms = "Observed / predicted − 1", np.array([weight * pred, residuals])
    features = place.features or tuple(data.numbers)[:1]
    if not features:
        return {}
    drawn = _along(data, features[0], terms) if len(features) == 1 else _table(data, place, terms)
    return drawn | {"title": f"{what} by {drawn['title']}:"}


def _means(sums: Array) -> Array:
    return np.asarray(sums[1] / np.where(sums[0] > 0, sums[0], np.inf))


def _worst(sums: Array, most: int) -> Array:
    """The rows of a table of sums whose means hold the most error, in their own order."""
    held = (abs(_means(sums)) * np.sqrt(sums[0])).reshape(sums.shape[1], -1).max(axis=1)
    return np.sort(np.argsort(-(held / (held.max() or 1)).round(9), kind="stable")[:most])


def _along(data: BinnedData, j: int, terms: Array) -> dict[str, Any]:
    feature = data.features[j]
    sums = np.array([cell_sums(feature.codes, feature.size, term) for term in terms])
    if not isinstance(feature, Ordered) or feature.size <= _MOST_LEVELS:
        shown = _worst(sums, _MOST_LEVELS)
        labels = [words.label(feature, code) for code in shown]
        return {
            "kind": "levels",
            "title": feature.name,
            "labels": labels,
            "means": _means(sums)[shown].tolist(),
        }
    count = len(feature.values)
    bins = max(min(_MOST_BINS, data.n // _ROWS_PER_BIN), min(count, 16))
    place = (
        np.arange(count) if count <= bins else (feature.rank_of[:count] * 0.9999 * bins).astype(int)
    )
    _, starts, bin_of = np.unique(place, return_index=True, return_inverse=True)
    means = _means(np.array([np.bincount(bin_of, each[:count]) for each in sums]))
    labels = [words.value(feature, code) for code in (0, starts[len(starts) // 2], count - 1)]
    return {"kind": "curve", "title": feature.name, "labels": labels, "means": means.tolist()}


def _table(data: BinnedData, place: Place, terms: Array) -> dict[str, Any]:
    """Over two features, and within the finding's own range of any others."""
    others = Region(place.region.conditions[2:])
    pair = [data.features[j] for j in place.features[:2]]
    sides = [
        places_of(data, j, _TABLE if j in data.numbers else _MOST_CROSSED)
        for j in place.features[:2]
    ]
    down, across = (int(side.max()) + 1 for side in sides)
    cell = sides[0][pair[0].codes] * across + sides[1][pair[1].codes]
    sums = np.array(
        [cell_sums(cell, down * across, term * others.rows(data.n)) for term in terms]
    ).reshape(2, down, across)
    headings = []
    for feature, side in zip(pair, sides, strict=True):
        held = np.unique(side)
        shown = held[_worst(sums[:, held], _TABLE)]
        sums = sums[:, shown].swapaxes(1, 2)
        headings.append(
            [words.choice(Condition(feature, side == k)).removeprefix("from ") for k in shown]
        )
    title = f"{pair[0].name} (down) and {pair[1].name} (across)"
    title += f", where {words.where(others)}" if others.conditions else ""
    means = np.where(sums[0] > 0, _means(sums), np.nan)
    return {"kind": "table", "title": title, "labels": headings, "means": means.tolist()}


def picture(
    table: Table,
    loss: Loss,
    unit: float,
    along: Feature | None = None,
    corrected: Array | None = None,
    residuals: Array | None = None,
) -> Picture:
    """The plain data from which the plots are drawn. A deviance is shown by Pearson's residuals.

    If other `residuals` are given, they are drawn with their running mean.
    """
    y, pred = table.pair.y, table.pair.pred
    x = pred * unit
    if isinstance(along, Ordered):
        x = np.append(along.values.astype(float), np.nan)[along.codes].clip(-1e300, 1e300)
    elif along:
        x = along.codes.astype(float)
    rows = thinned(y, pred, x)
    is_pearson = not isinstance(loss, Quantile) and loss != SQUARED_ERROR
    scale = np.sqrt(loss.variance(pred[rows])) / unit
    missed = (
        np.full(len(rows), np.nan) if corrected is None else (corrected[rows] - pred[rows]) / scale
    )
    if residuals is not None:
        missed = _running_mean(x, residuals, isinstance(along, Levels))[rows]
    return {
        "observed": y[rows] * unit,
        "predicted": pred[rows] * unit,
        "axis": along.name if along else PREDICTION,
        "levels": along.labels if isinstance(along, Levels) else [],
        "is_date": isinstance(along, Ordered) and along.is_date,
        "along": x[rows],
        "residual": ((y[rows] - pred[rows]) / scale if residuals is None else residuals[rows]),
        "residual_label": "Pearson residual" if is_pearson else "observed − predicted",
        "missed": missed,
        "error": words.error_of(loss).removeprefix("the "),
    }


def _running_mean(x: Array, values: Array, by_level: bool) -> Array:
    _, codes, counts = np.unique(x, return_inverse=True, return_counts=True)
    bins = max(min(len(x) // _ROWS_PER_MEAN, _MOST_BINS // 2), 1)
    cell = codes if by_level else ((counts.cumsum() - counts) * bins // len(x))[codes]
    return np.asarray((np.bincount(cell, values) / np.maximum(np.bincount(cell), 1))[cell])
