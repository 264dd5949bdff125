"""The HTML report. Its plots are inline SVG, a hundred times quicker to make than figures."""

from functools import cache
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.ticker import MaxNLocator

from r2check._records import Picture
from r2check._report import panels
from r2check._report.charts import printable
from r2check._report.table import HEADINGS, Row, cells, condensed, status, tally
from r2check._text import plain

# The drawing area of a panel, within the viewBox of plots.html.
_LEFT, _RIGHT, _TOP, _BOTTOM = 160, 890, 50, 560
_WIDTH, _LETTER, _LONGEST_TICK, _LONGEST_Y_TICK = 800, 13, 16, 10


@cache
def _templates() -> Environment:
    return Environment(
        loader=PackageLoader("r2check._report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


class _Scale:
    def __init__(self, values: Any, start: int, stop: int) -> None:
        low, high = float(np.min(values)), float(np.max(values))
        margin = (max(high - low, 1e-12 * abs(high)) or 1.0) * 0.04
        self.low, self.high, self.start, self.stop = low - margin, high + margin, start, stop

    def __call__(self, values: Any) -> list[int]:
        share = np.clip((np.asarray(values) - self.low) / (self.high - self.low), 0, 1)
        pixels: list[int] = (
            np.rint(self.start + share * (self.stop - self.start)).astype(int).tolist()
        )
        return pixels

    def ticks(self, named: dict[float, str]) -> list[tuple[int, str]]:
        if not named:
            values = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(self.low, self.high)
            digits = 3 + int(
                np.log10(max(abs(self.low), abs(self.high)) / (self.high - self.low) + 1)
            )
            named = {
                v: plain(v * (abs(v) > 1e-9 * (self.high - self.low)), digits)
                for v in values
                if self.low <= v <= self.high
            }
        places = self(list(named))
        # Along x, a label has only the room between its neighbours.
        gap = min(np.diff(sorted(places)), default=_WIDTH) if self.start < self.stop else _WIDTH
        room = min(
            max(int(gap / _LETTER), 2), _LONGEST_TICK if self.start < self.stop else _LONGEST_Y_TICK
        )
        labels = [printable(text) for text in named.values()]
        labels = [text if len(text) <= room else f"{text[: room - 1]}…" for text in labels]
        return list(zip(places, labels, strict=True))


def _drawing(panel: panels.Panel) -> dict[str, Any]:
    across = _Scale(np.append(panel.x, panel.line[0]), _LEFT, _RIGHT)
    up = _Scale(np.concatenate([panel.y, panel.line[1], list(panel.marks.values())]), _BOTTOM, _TOP)

    def path(x: Any, y: Any) -> str:
        return "M" + "L".join(map("{} {}".format, across(x), up(y)))

    return {
        "panel": panel,
        "x_label": printable(panel.x_label),
        "points": "".join(map("M{} {}h0".format, across(panel.x), up(panel.y))),
        "line": path(*panel.line),
        "missed": panel.missed and path(*panel.missed),
        "marks": list(zip(up(list(panel.marks.values())), panel.marks, strict=True)),
        "x_ticks": across.ticks(panel.ticks),
        "y_ticks": up.ticks({}),
    }


def inline_plots(picture: Picture) -> str:
    heading, shares = panels.shares(picture)
    drawings = map(_drawing, panels.panels(picture))
    template = _templates().get_template("plots.html")
    return template.render(drawings=drawings, heading=heading, shares=shares, colours=panels)


def page(rows: list[Row]) -> str:
    # A baseline's picture would only repeat that of a fit in the same test.
    fits = {row["test"] for row in rows if row["kind"] == "fit"}
    checks = [
        {
            "number": number,
            "cells": cells(row),
            "status": status(row),
            "message": row["message"],
            "plots": row["picture"]
            and not (row["kind"] == "baseline" and row["test"] in fits)
            and Markup(inline_plots(row["picture"])),
        }
        for number, row in enumerate(condensed(rows), 1)
    ]
    parts = [
        [check for check in checks if (check["status"] == "failed") == first]
        for first in (True, False)
    ]
    return (
        _templates()
        .get_template("page.html")
        .render(summary=tally(rows), headings=HEADINGS, parts=list(filter(None, parts)))
    )
