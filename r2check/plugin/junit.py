"""Figures as JUnit properties, wherever the schema in use allows them."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import pytest

_FIGURES = "n", "r2", "rmse", "missed_share", "old_rmse", "change", "cases"
_COUNTS = pytest.StashKey[Counter[str]]()


def _allows_case_properties(config: pytest.Config) -> bool:
    return bool(config.getoption("xmlpath", None)) and config.getini("junit_family") != "xunit2"


def _properties(row: dict[str, Any], counts: Counter[str]) -> Iterator[tuple[str, Any]]:
    counts[kind := row["kind"]] += 1
    prefix = f"r2check.{kind}{counts[kind] if counts[kind] > 1 else ''}"
    values = {"name": row["name"] or None, "verdict": row["verdict"]}
    values |= {name: row["figures"].get(name) for name in _FIGURES}
    return ((f"{prefix}.{name}", value) for name, value in values.items() if value is not None)


def add_to_case(item: pytest.Item, rows: list[dict[str, Any]]) -> None:
    if _allows_case_properties(item.config):
        for row in rows:
            item.user_properties += _properties(row, item.stash.setdefault(_COUNTS, Counter()))


def add_to_suite(config: pytest.Config, rows: list[dict[str, Any]]) -> None:
    """xunit2, pytest's default, has properties only on the suite. Each then names its test."""
    if not config.getoption("xmlpath", None) or _allows_case_properties(config):
        return
    plugins: set[Any] = config.pluginmanager.get_plugins()
    writer = next(plugin for plugin in plugins if type(plugin).__name__ == "LogXML")
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for row in sorted(rows, key=lambda row: row["test"]):
        for name, value in _properties(row, counts[row["test"]]):
            writer.add_global_property(f"{row['test']}::{name}", value)
