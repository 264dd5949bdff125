"""The smallest missed share that a pass could be expected to have caught."""

import math

from scipy.special import ndtri

from r2check._verdict.look import Look

# To fail, the missed share must surely exceed this part of its limit. Between the two lies a zone
# where either verdict is fair, which keeps a tiny misfit from failing on a lucky sample.
ASSURED = 1 / 5
# A fault is "detectable" if it is caught this often.
POWER = 0.8
# The part of alpha that an ordinary smooth fault is tested at, along a lone axis, the rows
# that the guards cost it, and what an inexact shape costs. The benchmarks check all three.
_TYPICAL_LEVEL, _ROWS_LOST, _SHAPE_LOSS = 0.02, 14, 1.15


def detectable_share(seen: Look, alpha: float, limit: float) -> float:
    layout = seen.layout
    n = layout.survey.moments.effective_rows
    serial = seen.noise.serial_correlation
    if serial and layout.time is not None:
        n = min(n, layout.axes[layout.time].size * (1 - serial) / (1 + serial))
    if layout.survey.groups is not None:
        n = min(n, n / seen.noise.design_effect)
    power = float(ndtri(POWER))
    z = -float(ndtri(alpha * _TYPICAL_LEVEL / max(len(layout.axes), 1) / 2))
    # Student's t needs this much more than z, on about n/1.5 degrees of freedom.
    needed = _SHAPE_LOSS * (z * (1 + 1.5 * (z * z + 1) / (4 * n)) + power) ** 2
    significant = needed / (needed + max(n - _ROWS_LOST, 0))
    material = (math.sqrt(limit) + power / math.sqrt(n)) ** 2
    assured = (math.sqrt(limit * ASSURED) + (power - float(ndtri(alpha))) / math.sqrt(n)) ** 2
    return min(max(significant, material / (1 + material - limit), assured / (1 + assured)), 1.0)
