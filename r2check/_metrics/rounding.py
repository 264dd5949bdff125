"""The RMSE that arithmetic alone can explain."""

import math

from r2check._inputs.arrays import EPS
from r2check._metrics.moments import Moments

# Roundings of y's size in its stored precision. float64 gets more, since a solver's own error
# comes on top, where in a coarser type so many would hide real faults.
_ROUNDINGS, _ROUNDINGS_OF_FLOAT64 = 2, 32
# A solver may also lose this share of y's spread, whatever the offset.
_OF_SPREAD = 1e-10


def rounding_error(m: Moments) -> float:
    spread = math.sqrt(m.y.ss / m.weight)
    relative = max(_ROUNDINGS * m.rounding, _ROUNDINGS_OF_FLOAT64 * EPS)
    return max(relative * math.hypot(m.y.mean, spread), _OF_SPREAD * spread) * m.unit
