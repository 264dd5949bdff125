"""An axis is a column cut into cells. A row's cell depends on its value alone, never its place."""

import math
from collections import Counter
from datetime import UTC, datetime, timedelta

import numpy as np

from r2check._inputs.arrays import Array
from r2check._inputs.columns import MISSING, Column
from r2check._verdict.coding import GRID, OFF_ROUND, STEPS, Coder, cut_by_rank, even_cut, steps_of
from r2check._verdict.dates import Field, fields_of
from r2check._verdict.survey import Profile
from r2check._verdict.tally import ROWS_PER_LEVEL, Tally

# From this many rows, a table of steps is quicker than a binary search.
_ROWS_FOR_TABLE = 600
# Standard scores are cut off here, so that their sixth powers stay finite.
FURTHEST = 1e6
# With more rows, values that share a cell share a code. Time keeps its moments.
_EVERY_VALUE_UP_TO = 1000
_OTHER = "(rare levels)"


class Axis:
    """Each row has a `code`: its level, or its narrow range of values. Codes map to cells.

    `column` is the position in `Table.columns`, and `size` the number of codes.
    """

    name: str
    column: int
    size: int
    distinct: int
    has_levels: bool
    cell_of: Array
    grid_of: Array
    # These give two labels the standard scores −1 and 1. `reach` is the furthest score.
    centre, scale, reach = 0.5, 0.5, 1.0
    steps_per_score, central_step = 0.0, 0.0
    has_missing = False

    def prepare(self, column: Column) -> Array | None:
        """Whatever `values` needs to read this partition's column."""
        return None

    def values(self, raw: Array, prepared: Array | None) -> Array:
        return raw

    def codes(self, values: Array, steps: Array) -> Array:
        return values.astype(np.intp)

    def describe(self, codes: Array) -> str:
        """In words, the rows that have these codes."""
        raise NotImplementedError

    def label(self, code: int) -> str:
        raise NotImplementedError


class Labels(Axis):
    """Unordered levels, commonest first. Levels seen only once share the last code."""

    def __init__(self, name: str, column: int, counts: Counter[str]) -> None:
        common = sorted((-count, label) for label, count in counts.items() if count > 1)
        self.labels = [label for _, label in common]
        self._code_of = {label: code for code, label in enumerate(self.labels)}
        if len(common) < len(counts):
            self.labels.append(_OTHER)
        self.name, self.column, self.has_levels = name, column, True
        self.size = self.distinct = len(self.labels)
        self.cell_of = self.grid_of = np.minimum(np.arange(self.size), GRID - 1)

    def prepare(self, column: Column) -> Array | None:
        return np.array([self._code_of.get(label, self.size - 1) for label in column.labels or []])

    def values(self, raw: Array, prepared: Array | None) -> Array:
        return raw if prepared is None else prepared[raw]

    def label(self, code: int) -> str:
        return self.labels[code]

    def describe(self, codes: Array) -> str:
        shown = ", ".join(repr(self.labels[code]) for code in codes[:3])
        more = f" or {len(codes) - 3:,} more levels" if len(codes) > 3 else ""
        return f"{self.name} is {'one of ' if len(codes) > 1 else ''}{shown}{more}"


class Missing(Labels):
    """Whether a numeric column has a value."""

    def __init__(self, name: str, column: int) -> None:
        super().__init__(name, column, Counter(present=3, missing=2))

    def values(self, raw: Array, prepared: Array | None) -> Array:
        return np.asarray(np.isnan(raw))

    def describe(self, codes: Array) -> str:
        return f"{self.name} is {' or '.join(self.labels[code] for code in codes)}"


class Calendar(Labels):
    """The hour, weekday or month of a date."""

    def __init__(self, name: str, column: int, field: Field, has_gaps: bool) -> None:
        self.name, self.column, self.has_levels = f"the {field.name} of {name}", column, True
        self._field, self.labels = field, field.labels + [MISSING] * has_gaps
        self.size = self.distinct = len(self.labels)
        self.cell_of = self.grid_of = np.arange(self.size) * min(GRID, self.size) // self.size

    def prepare(self, column: Column) -> None:
        return None

    def values(self, raw: Array, prepared: Array | None) -> Array:
        return self._field.of(raw)

    def describe(self, codes: Array) -> str:
        first, last = self.labels[codes[0]], self.labels[codes[-1]]
        if len(codes) > 2 and last != MISSING:
            return f"{self.name} is from {first} to {last}"
        return f"{self.name} is {' or '.join(self.labels[code] for code in codes)}"


class Numbers(Axis):
    """Ordered values in `cells` cells of about equal counts. Missing values get one cell more."""

    def __init__(
        self, profile: Profile, column: int, tally: Tally, cells: int, is_time: bool
    ) -> None:
        self.name, self.column, self.is_date = profile.name, column, profile.is_date
        knots, counts, rows = tally.knots, tally.counts, tally.cumulative.item(-1)
        self.distinct, self.has_missing = tally.distinct, tally.missing > 0
        self.has_levels = tally.exact and ROWS_PER_LEVEL * self.distinct <= rows
        self._measure(tally, counts, rows)
        merged = rows > _EVERY_VALUE_UP_TO and not self.has_levels and not is_time
        # A rare level keeps a cell to itself.
        if tally.is_untied or (self.has_levels and self.distinct <= cells):
            cut = even_cut(len(knots), cells, merged)
        else:
            cut = cut_by_rank(tally.cumulative - counts / 2, rows, cells, merged)
        self.cell_of, self.grid_of = cut.cell_of, cut.grid_of
        self.lows, self.highs = knots if tally.exact else np.append(tally.lowest, knots[:-1]), knots
        if merged:
            self.lows, self.highs = self.lows[cut.firsts[:-1]], knots[cut.firsts[1:] - 1]
        if self.has_missing:
            self.cell_of, self.grid_of = (
                np.append(self.cell_of, cells),
                np.append(self.grid_of, GRID // 2),
            )
        self.size = len(self.cell_of)
        if tally.is_untied and not self.has_missing:
            self._coder = Coder(self.highs, None, cut.code_of_knot)
        else:
            self._coder = Coder(
                self.highs, self._high_steps() if rows >= _ROWS_FOR_TABLE else None, None
            )

    def _measure(self, tally: Tally, counts: Array, rows: int) -> None:
        """The range, centre and scale, leaving out the extreme 0.5% at each end."""
        knots, ends = tally.knots, (rows // 200 + 1, rows - rows // 200)
        first, last = tally.cumulative.searchsorted(ends).tolist()
        if first == last:
            first, last = 0, len(knots) - 1
        self.low = low = knots.item(first)
        self.span = knots.item(last) - low
        inner = knots - low
        inner[:first], inner[last:] = 0, self.span
        inner /= self.span
        middle = float(inner.dot(counts)) / rows
        inner -= middle
        spread = math.sqrt(inner.dot(inner * counts) / rows)
        self.centre, self.scale = low + middle * self.span, spread * self.span
        self.reach = max(knots.item(-1) - self.centre, self.centre - tally.lowest) / self.scale
        self.steps_per_score = STEPS * OFF_ROUND * spread
        self.central_step = STEPS * OFF_ROUND * ((self.centre - low) / self.span)

    def _high_steps(self) -> Array:
        z = (self.highs - self.centre) / self.scale
        return steps_of(z.clip(-FURTHEST, FURTHEST), self.steps_per_score, self.central_step)

    def codes(self, values: Array, steps: Array) -> Array:
        codes = self._coder(values, steps)
        if self.has_missing:
            codes[np.isnan(values)] = self.size - 1
        return codes

    def label(self, code: int) -> str:
        return self.show(self.highs[code]) if code < len(self.highs) else "missing"

    def show(self, value: float) -> str:
        if self.is_date:
            moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=round(value))
            return moment.strftime("%Y-%m-%d" if self.span > 30 * 86_400 else "%Y-%m-%d %H:%M:%S")
        if float(value).is_integer() and abs(value) < 1e12:
            return str(int(value))
        digits = 3 + max(0, math.ceil(math.log10(max(abs(value) / self.span, 1))))
        return f"{float(f'{value:.{digits}g}'):.{max(digits, 9)}g}"

    def describe(self, codes: Array) -> str:
        present = codes[codes < len(self.highs)]
        if not present.size:
            return f"{self.name} is missing"
        low, high = self.show(self.lows[present.min()]), self.show(self.highs[present.max()])
        return f"{self.name} is {low}" if low == high else f"{self.name} is from {low} to {high}"


def axes_of(profile: Profile, column: int, cells: int, is_time: bool) -> list[Axis]:
    """No axis for a constant column or the target itself; several for dates, or with gaps."""
    if profile.is_target:
        return []
    values = profile.values
    if isinstance(values, Counter):
        labels = Labels(profile.name, column, values)
        return [labels] if labels.size > 1 else []
    axes: list[Axis] = (
        [Numbers(profile, column, values, cells, is_time)] if len(values.knots) > 1 else []
    )
    if values.missing and values.distinct:
        axes.append(Missing(profile.name, column))
    if profile.is_date and values.distinct:
        gaps = values.missing > 0
        axes += [Calendar(profile.name, column, field, gaps) for field in fields_of(values.knots)]
    return axes
