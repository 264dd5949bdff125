"""What is known of all the rows, however many: their moments, their loss and their number."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from r2check._binning.sample import Census
from r2check._inputs.arrays import Array
from r2check._inputs.sources import Source
from r2check._inputs.tables import Table
from r2check._losses import SQUARED_ERROR, Loss
from r2check._metrics.deviance import deviance
from r2check._metrics.moments import EVERYTHING, Moments, settled, summarise
from r2check._metrics.rounding import merge_values, ordinary_spread, rounding_error, some_values
from r2check._verdict import policy

# An error this far below y's range could not be squared beside it.
_BEYOND_FLOAT = 1e-60


@dataclass(frozen=True)
class Summary:
    """`spread` is that of y's ordinary rows."""

    moments: Moments
    census: Census
    spread: float
    d2: float

    @property
    def is_exact(self) -> bool:
        m = self.moments
        return m.rmse <= max(
            _BEYOND_FLOAT * math.sqrt(m.y.ss / m.weight) * m.unit,
            policy.EXACT_SPREAD * self.spread,
            rounding_error(m, self.spread, m.rounding),
        )


@np.errstate(all="ignore")
def error_sizes(loss: Loss, table: Table) -> Array:
    """How much each row matters to a test, which decides its chance of being sampled."""
    y, pred = np.asarray(table.pair.y, float), np.asarray(table.pair.pred, float)
    sizes = abs(loss.residuals(y, pred)[0])
    if loss != SQUARED_ERROR:
        sizes /= np.sqrt(loss.variance(pred))
    return np.asarray(sizes if table.pair.weight is None else sizes * table.pair.weight)


def summarised(rows: Source[Table], loss: Loss) -> Summary:
    def of_part(table: Table) -> tuple[Moments, Census, Array]:
        census = Census.of(partial(error_sizes, loss), table)
        return summarise(EVERYTHING, table.pair), census, some_values(table.pair)

    first, census, values = rows.reduce(
        of_part, lambda a, b: (a[0].merge(b[0]), a[1].merge(b[1]), merge_values(a[2], b[2]))
    )
    pairs = rows.map(lambda table: table.pair)
    m = settled(first, pairs)
    return Summary(
        m,
        census,
        ordinary_spread(values, m),
        m.r2 if loss == SQUARED_ERROR else deviance(pairs, m, loss).d2,
    )
