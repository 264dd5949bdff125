"""What the noise is like. None of it can fail a fit, but a careful reader would want to know."""

import math
from dataclasses import dataclass

import numpy as np

from r2check._inputs.arrays import Array
from r2check._verdict.cells import cell_totals
from r2check._verdict.frame import Frame
from r2check._verdict.layout import CLUSTERS, Layout

# A trait is worth a note from this many standard errors, and if it is also this large.
_CLEAR = 4.0
_NOTABLE_SKEW, _NOTABLE_SPREAD, _NOTABLE_SERIAL = 0.75, 0.15, 0.2
_MOST_AXES = 32


def _axes(layout: Layout) -> list[int]:
    return layout.leading(layout.scored, _MOST_AXES)


def sums(frame: Frame) -> list[Array]:
    layout = frame.layout
    m = layout.survey.moments
    centred = frame.r - m.e.mean / math.sqrt(m.sse / m.weight)
    r = centred if frame.w is None else centred * frame.root_w
    square, size, ones = r * r, abs(r), np.ones(frame.size)
    z = frame.z.stack(_axes(layout)).reshape(-1, frame.size)
    totals = [
        np.array([size.dot(ones), r.dot(r), square.dot(r)]),
        np.array([z.dot(ones), np.vecdot(z, z), z.dot(size)]),
    ]
    if frame.clusters is not None:
        totals.append(np.bincount(frame.clusters, frame.weighted(centred), CLUSTERS))
        totals.append(np.vecdot(frame.weighted(centred), frame.weighted(centred)))
    if layout.time is not None:
        moments = layout.axes[layout.time].size
        totals.append(
            cell_totals(frame.code[layout.time][None], moments, frame.w, frame.weighted(centred))
        )
    return totals


@dataclass(frozen=True)
class Noise:
    layout: Layout
    totals: list[Array]

    @property
    def mean_error(self) -> float:
        """The mean absolute error, in RMSEs."""
        return float(self.totals[0][0] / self.layout.n)

    @property
    def skewness(self) -> float:
        """0 unless it is notable."""
        n, (_, second, third) = self.layout.n, self.totals[0].tolist()
        skew = third / n / max(second / n, 1e-12) ** 1.5
        return float(skew) if abs(skew) > max(_NOTABLE_SKEW, _CLEAR * math.sqrt(6 / n)) else 0.0

    @property
    def unequal_along(self) -> tuple[str, bool] | None:
        """The axis that the size of the errors follows (Glejser's test), and whether it grows."""
        n, (size, square, _) = self.layout.n, self.totals[0].tolist()
        correlations = [
            (z_size - z * size / n)
            / math.sqrt(max((zz - z * z / n) * (square - size * size / n), 1e-9))
            for z, zz, z_size in self.totals[1].T.tolist()
        ]
        if max(map(abs, correlations), default=0) < max(_NOTABLE_SPREAD, _CLEAR / math.sqrt(n)):
            return None
        best = np.abs(correlations).round(9).argmax()
        return self.layout.axes[_axes(self.layout)[best]].name, correlations[best] > 0

    @property
    def serial_correlation(self) -> float:
        """Between neighbouring stretches of time; 0 unless it is notable."""
        if self.layout.time is None:
            return 0.0
        weight, total = self.totals[-1][:, 0]
        series = total[weight > 0] / np.sqrt(weight[weight > 0])
        correlation = float(series[1:] @ series[:-1] / max(series @ series, 1e-12))
        return (
            correlation if correlation > max(_NOTABLE_SERIAL, 2 / math.sqrt(len(series))) else 0.0
        )

    @property
    def design_effect(self) -> float:
        """How many rows of a group are worth one independent row."""
        if self.layout.cluster_of is None:
            return 1.0
        return max(float(self.totals[2] @ self.totals[2] / max(self.totals[3], 1e-12)), 1.0)
