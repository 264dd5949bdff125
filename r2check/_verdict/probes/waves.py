"""A sine wave in the value of an axis. Ranks would warp its phase, so it uses equal steps."""

import math

import numpy as np
from scipy.fft import rfft

from r2check._inputs.arrays import Array
from r2check._verdict.cells import cell_sums
from r2check._verdict.coding import STEPS
from r2check._verdict.frame import Frame
from r2check._verdict.layout import Layout
from r2check._verdict.probes.base import Leads, Probe, Shape

# An axis has about as many bins as rows, within these limits. Clocks may tick through far more
# periods than other features, and wide tables cannot afford as many.
_LEAST_BINS, _MOST_BINS, _MOST_FOR_CLOCKS = 128, 4096, STEPS
_MOST_IF_WIDE, _FEW_AXES, _MANY_AXES = 1024, 3, 100
_BINS_PER_PERIOD, _ROWS_PER_PERIOD = 2.5, 4
# Frequencies tried between one whole number of periods and the next.
_OVERSAMPLING = 4
_LEAST_VALUES = 6


def _axes(layout: Layout) -> list[int]:
    return [j for j in layout.numeric if layout.axes[j].distinct >= _LEAST_VALUES]


def _bins(layout: Layout) -> int:
    bins = max(1 << (layout.n - 1).bit_length(), _LEAST_BINS)
    if len(layout.axes) > _MANY_AXES:
        return min(bins, _MOST_IF_WIDE)
    return min(bins, _MOST_FOR_CLOCKS if bins > _MOST_BINS and _has_clock(layout) else _MOST_BINS)


def _has_clock(layout: Layout) -> bool:
    """Time, dates or a long run of whole numbers; or so few axes that any may as well be one."""
    if layout.time is not None or len(layout.axes) <= _FEW_AXES:
        return True
    long = (axis for axis in map(layout.number, layout.numeric) if axis.distinct > _MOST_BINS)
    return any(axis.is_date or (axis.highs[:16] % 1 == 0).all() for axis in long)


def _sums(frame: Frame, wr: Array, axes: list[int]) -> Array:
    bins = _bins(frame.layout)
    return cell_sums(frame.steps.stack(axes) >> int(math.log2(STEPS / bins)), bins, wr)


def _leads(layout: Layout, axes: list[int], sums: Array) -> Leads:
    bins = sums.shape[1]
    most = min(bins / _BINS_PER_PERIOD, layout.n / _ROWS_PER_PERIOD)
    first, stop = _OVERSAMPLING, int(_OVERSAMPLING * most) + 1
    spectrum = rfft(sums.astype(np.float32), _OVERSAMPLING * bins)  # enough to find a peak
    height = abs(spectrum[:, first:stop])

    def shape(view: int, _: int) -> Shape:
        j, axis = axes[view], layout.number(axes[view])
        peak = first + int((height[view] / height[view].max()).round(5).argmax())
        before, top, after = abs(spectrum[view, peak - 1 : peak + 2]).tolist()
        nudge = (before - after) / 2 / min(before - 2 * top + after, -1e-9 * top)
        turn = 2 * np.pi * (peak + min(max(nudge, -0.5), 0.5)) / _OVERSAMPLING
        phase = np.angle(sums[view] @ np.exp(-1j * turn * np.arange(0.5, bins) / bins))
        rate = turn * axis.steps_per_score / axis.scale / STEPS

        def values(frame: Frame) -> Array:
            wave: Array = np.cos((frame.values[j] - axis.low) * rate + phase)
            return np.nan_to_num(wave) if axis.has_missing else wave

        period = 2 * np.pi / rate
        length = f"{period / 86_400:.3g} days" if axis.is_date else f"{period:.3g}"
        # With fewer than two periods in view, it could as well be any other bend.
        name = f"a wave of period {length}" if turn > 4 * np.pi else "a curve"
        return Shape(name, (j,), values, dof=2)

    # Neighbouring frequencies nearly repeat each other, so half of them count as tests.
    share = layout.shares_of(axes) / (height.shape[1] / 2)
    return Leads(2 / layout.n * height.max(axis=1).astype(float)[:, None] ** 2, 2, share, shape)


PERIODS = Probe(0.08, _axes, _sums, _leads)
