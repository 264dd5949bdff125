"""A run's records as JSON, Markdown or HTML."""

import json
import re

from r2check import __version__
from r2check._records import strict
from r2check._report.table import HEADINGS, Row, cells, condensed, ordered, status, tally

JSON_VERSION = 1
# A CI job summary is limited in size.
_MOST_MARKDOWN_ROWS, _MOST_MARKDOWN_MESSAGES = 300, 20


def as_json(rows: list[Row]) -> str:
    passed = sum(row["passed"] for row in rows)
    content = {
        "version": JSON_VERSION,
        "r2check": __version__,
        "summary": {"checks": len(rows), "passed": passed, "failed": len(rows) - passed},
        "checks": [
            strict({k: v for k, v in row.items() if k != "picture"}) for row in ordered(rows)
        ],
    }
    return json.dumps(content, indent=2, allow_nan=False) + "\n"


def _literal(text: str) -> str:
    """Markdown that shows as this very text. An underscore inside a word is already plain."""
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*\[\]|~$@#]|(?<![^\W_])_|_(?![^\W_])|:(?=//|\w+:(?!:))", r"\\\g<0>", text)


def as_markdown(rows: list[Row]) -> str:
    listed = condensed(rows)
    lines = ["## r2check", "", f"{tally(rows)}."]
    if listed:
        grid = [HEADINGS, ("---", "---", *["--:"] * 4, "---")]
        grid += [tuple(map(_literal, cells(row))) for row in listed[:_MOST_MARKDOWN_ROWS]]
        lines += ["", *(f"| {' | '.join(row)} |" for row in grid)]
    if len(listed) > _MOST_MARKDOWN_ROWS:
        lines += ["", f"{len(listed) - _MOST_MARKDOWN_ROWS:,} more rows are left out."]
    for row in [row for row in listed if status(row) == "failed"][:_MOST_MARKDOWN_MESSAGES]:
        # Indented code has no fence for the text to close.
        lines += ["", f"### {_literal(cells(row)[0])}", ""]
        lines += [f"    {line}".rstrip() for line in row["message"].splitlines()]
    return "\n".join(lines) + "\n"


def as_html(rows: list[Row]) -> str:
    from r2check._report.page import page

    return page(rows)


RENDERERS = {"json": as_json, "markdown": as_markdown, "html": as_html}
