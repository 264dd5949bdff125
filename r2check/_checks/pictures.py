"""Thinned rows as the plain data from which plots are drawn."""

from r2check._records import Picture
from r2check._verdict.axes import Labels, Numbers
from r2check._verdict.places import Places
from r2check._verdict.thinning import Points


def picture(
    points: Points, r2: float, missed_share: float = 0.0, places: Places | None = None
) -> Picture:
    y, pred, _, _ = points.rows()
    axis = places.axis if places else None
    shown_y, shown_pred, along, missed = (places.points if places else points).rows()
    return {
        "observed": y.tolist(),
        "predicted": pred.tolist(),
        "axis": axis.name if axis else "the prediction",
        "levels": axis.labels if isinstance(axis, Labels) else [],
        "is_date": isinstance(axis, Numbers) and axis.is_date,
        "along": along.tolist(),
        "residual": (shown_y - shown_pred).tolist(),
        "missed": missed.tolist(),
        "r2": r2,
        "missed_share": missed_share,
    }
