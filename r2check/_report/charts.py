"""Binned residuals as a few lines of text."""

import math
from textwrap import wrap
from typing import Any

from r2check._text import plain

_HALF_HEIGHT, _WIDTH, _BAR = 2, 48, 12
_LONGEST_LABEL, _TITLE_WIDTH = 24, 94


def printable(text: str) -> str:
    """Users' text with control characters spelt out, so that it cannot act on a terminal."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    )


def _signed(value: float) -> str:
    return "+" * (value >= 0) + plain(value)


def _short(label: str) -> str:
    label = printable(label)
    return label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 1]}…"


def text_chart(chart: dict[str, Any]) -> list[str]:
    if not chart:
        return []
    kinds: dict[str, Any] = {"curve": _curve, "levels": _levels, "table": _table}
    draw = kinds[chart["kind"]]
    title = printable(chart["title"])
    return [
        *wrap(title, _TITLE_WIDTH),
        *(line.rstrip() for line in draw(chart["labels"], chart["means"])),
    ]


def _curve(labels: list[str], means: list[float]) -> list[str]:
    top = max(map(abs, means)) or 1.0
    repeat = max(_WIDTH // len(means), 1)
    # Heights are in half lines.
    heights = [round(2 * _HALF_HEIGHT * mean / top) for mean in means for _ in range(repeat)]

    def row(sign: int, level: int) -> str:
        marks = " ▄█" if sign > 0 else " ▀█"
        return "".join(marks[min(max(sign * h - 2 * level, 0), 2)] for h in heights)

    rows = [
        *(row(1, level) for level in reversed(range(_HALF_HEIGHT))),
        "─" * len(heights),
        *(row(-1, level) for level in range(_HALF_HEIGHT)),
    ]
    ticks = {0: _signed(top), _HALF_HEIGHT: "0", 2 * _HALF_HEIGHT: _signed(-top)}
    margin = max(map(len, ticks.values()))
    low, middle, high = labels
    scale = f"{low} ".ljust((len(heights) - len(middle)) // 2) + middle
    scale += f" {high}".rjust(len(heights) - len(scale))
    lines = [f"{ticks.get(k, ''):>{margin}} {text}" for k, text in enumerate(rows)]
    return [*lines, " " * (margin + 1) + scale]


def _levels(labels: list[str], means: list[float]) -> list[str]:
    top, names = max(map(abs, means)) or 1.0, list(map(_short, labels))
    lines = []
    for name, mean in zip(names, means, strict=True):
        bar = "█" * round(_BAR * abs(mean) / top)
        sides = ("", bar) if mean > 0 else (bar, "")
        lines.append(
            f"{name:>{max(map(len, names))}} {sides[0]:>{_BAR}}│{sides[1]:<{_BAR}} {_signed(mean)}"
        )
    return lines


def _table(labels: list[list[str]], means: list[list[float]]) -> list[str]:
    down, across = ([_short(label) for label in side] for side in labels)
    cells = [["" if math.isnan(mean) else _signed(mean) for mean in row] for row in means]
    rows = [["", *across], *([name, *row] for name, row in zip(down, cells, strict=True))]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["   ".join(map(str.rjust, row, widths)) for row in rows]
