"""The table of checks that the terminal, Markdown and HTML reports share."""

from collections import Counter
from typing import Any

from r2check._report.charts import printable
from r2check._report.message import show_r2
from r2check._text import change, plain

Row = dict[str, Any]

HEADINGS = "test", "check", "n", "R²", "RMSE", "missed", "verdict"
_MOST_FAILURES, _MOST_LINES, _NARROWEST_NAME = 25, 20, 36


def status(row: Row) -> str:
    """A failed check in a test that did not fail was meant to fail."""
    if row["passed"]:
        return "passed"
    return "failed" if row["outcome"] == "failed" or row["verdict"] == "not saved" else "expected"


def ordered(rows: list[Row]) -> list[Row]:
    """Failures first, then whatever is not a plain pass. The order is the same under xdist."""
    rank = {"failed": 0, "expected": 1, "passed": 2}
    return sorted(rows, key=lambda row: (rank[status(row)], row["verdict"] == "pass", row["test"]))


def condensed(rows: list[Row]) -> list[Row]:
    """In order, with the laws that one subject passed in one test function as a single row."""
    kept: dict[Any, Row] = {}
    for position, row in enumerate(ordered(rows)):
        if row["kind"] == "law" and row["passed"] and "laws" in row["figures"]:
            test, subject = row["test"].partition("[")[0], row["name"].partition(":")[0]
            before = kept.get((test, subject), {"figures": {"laws": 0}})["figures"]["laws"]
            figures = {"laws": before + row["figures"]["laws"]}
            kept[test, subject] = row | {
                "test": test,
                "name": subject,
                "figures": figures,
                "message": "",
            }
        else:
            kept[position] = row
    return list(kept.values())


def cells(row: Row) -> tuple[str, ...]:
    figures = row["figures"]
    n, r2, rmse, missed = map(figures.get, ("n", "r2", "rmse", "missed_share"))
    verdict = row["verdict"]
    if figures.get("change") is not None and abs(figures["change"]) >= 5e-4:
        verdict += f" {change(figures['change'], 1)}"
    if row["passed"] and figures.get("laws", 0) > 1:
        verdict += f" ({figures['laws']} laws)"
    if not row["passed"]:
        verdict = f"{'FAIL' if status(row) == 'failed' else 'xfail'}: {verdict}"
    if row["calls"] > 1:
        verdict += f" ({row['calls']} calls)"
    named = row["name"] and row["name"].replace(": ", "-") not in row["test"].partition("[")[2]
    return (
        printable(row["test"] + (f" ({row['name']})" if named else "")),
        row["kind"],
        "" if n is None else f"{n:,}",
        "" if r2 is None else show_r2(r2),
        "" if rmse is None else plain(rmse, 4),
        "" if missed is None else f"{missed:.0%}",
        verdict,
    )


def tally(rows: list[Row]) -> str:
    counts = Counter(map(status, rows))
    words = {"failed": "failed", "expected": "failed as expected", "passed": "passed"}
    parts = ", ".join(f"{counts[key]:,} {word}" for key, word in words.items() if counts[key])
    return f"{len(rows):,} check{'s' * (len(rows) != 1)}{': ' * bool(parts)}{parts}"


def terminal_table(rows: list[Row], width: int, everything: bool) -> list[tuple[str, bool]]:
    """Lines, each with whether it shows a failure."""
    if not rows:
        return []
    listed = condensed(rows)
    failures = sum(status(row) == "failed" for row in listed)
    shown = listed if everything else listed[: max(min(failures, _MOST_FAILURES), _MOST_LINES)]
    grid = [HEADINGS, *map(cells, shown)]
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    room = max(width - sum(widths[1:]) - 2 * len(widths[1:]), _NARROWEST_NAME)
    names = [name if len(name) <= room else _shortened(name, room) for name, *_ in grid]
    lines = []
    for name, (_, kind, *numbers, verdict) in zip(names, grid, strict=True):
        aligned = map(str.rjust, numbers, widths[2:])
        lines.append(
            "  ".join([name.ljust(max(map(len, names))), kind.ljust(widths[1]), *aligned, verdict])
        )
    hidden = (
        f" {len(listed) - len(shown):,} more rows show with -v." if len(shown) < len(listed) else ""
    )
    failed = [False, *(status(row) == "failed" for row in shown), False]
    return list(zip([*lines, f"{tally(rows)}.{hidden}"], failed, strict=True))


def _shortened(name: str, room: int) -> str:
    """Drop the folders and then the module, but never any of the test's own name."""
    module, _, test = name.partition("::")
    without_folders = f"{module.rpartition('/')[2]}::{test}"
    return without_folders if len(without_folders) <= room else test or name
