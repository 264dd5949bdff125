"""A date also has an hour, a weekday and a month, and faults often follow those."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from r2check._inputs.arrays import Array
from r2check._inputs.columns import Column

_HOUR, _DAY = 3600, 86_400
# A field is searched if the dates run through it this many times, and take this many of its values.
_LEAST_CYCLES, _LEAST_VALUES = 2, 3
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_MONTHS = "January February March April May June July August September October November December"


class Field(NamedTuple):
    """`units` takes whole seconds since 1970, and counts from the start of some cycle."""

    name: str
    labels: list[str]
    cycle_seconds: int
    units: Callable[[Array], Array]

    def of(self, seconds: Array) -> Array:
        """A missing date gets the place after the last label."""
        missing = np.isnan(seconds)
        whole = np.floor(np.where(missing, 0, seconds)).astype(np.int64)
        return np.where(missing, len(self.labels), self.units(whole) % len(self.labels))

    def read(self, dates: Column) -> Column:
        name = f"the {self.name} of {dates.name}"
        return Column(name, self.of(dates.values[:]), [*self.labels, "missing"])


def _hours(seconds: Array) -> Array:
    return seconds // _HOUR


def _days(seconds: Array) -> Array:
    return np.asarray(seconds // _DAY + 3)  # 1970 began on a Thursday


def _months(seconds: Array) -> Array:
    return seconds.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)


_FIELDS = (
    Field("hour", [f"{hour:02}:00" for hour in range(24)], _DAY, _hours),
    Field("weekday", _WEEKDAYS.split(), 7 * _DAY, _days),
    Field("month", _MONTHS.split(), 365 * _DAY, _months),
)


def fields_of(dates: Array) -> list[Field]:
    """The fields worth searching, judged by a column's distinct dates in order."""
    return [
        field
        for field in _FIELDS
        if dates[-1] - dates[0] >= _LEAST_CYCLES * field.cycle_seconds
        and np.count_nonzero(np.bincount(field.of(dates))) >= _LEAST_VALUES
    ]
