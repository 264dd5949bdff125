"""Wherever tests run: apply settings, collect records, and attach them to pytest's reports.

Reports are the one path to the controlling process that survives a crashed xdist worker.
"""

import os
import sys
from collections.abc import Callable, Generator
from functools import cache
from pathlib import Path
from typing import Any

import pytest

import r2check
from r2check import _records, _settings
from r2check._records import Picture, Record
from r2check.plugin import configuration, store
from r2check.plugin.orphans import Census

_PACKAGE = f"{Path(__file__).parent.parent}{os.sep}"
# Past this many checks in one test, as in a simulation, each call site keeps only its last.
_MOST_IN_A_TEST = 1000
_PROPERTIES = "n", "r2", "rmse", "missed_share", "old_rmse", "change", "cases"


class Recorder:
    def __init__(self, config: pytest.Config, settings: dict[str, float | None]) -> None:
        self._config, self._settings = config, settings
        self._wants_pictures = bool(config.getoption("r2check_html"))
        self._pending: dict[Any, tuple[Record, Callable[[], Picture] | None, int]] = {}
        self._census = Census()
        self._unsent_orphans: list[Any] = []
        self._counts: dict[str, int] = {}
        self.stored = cache(store.read)
        _settings.overrides.append(settings)
        _records.listeners.append(self._listen)

    def pytest_unconfigure(self) -> None:
        _settings.overrides.pop()
        _records.listeners.remove(self._listen)

    def _listen(self, record: Record, picture: Callable[[], Picture] | None) -> None:
        # Hypothesis repeats a call a hundred times, and ends on the shrunk failure.
        key: Any = object()
        if _records.inside_given():
            key = record.kind, record.name, _call_site()
        elif len(self._pending) >= _MOST_IN_A_TEST and record.kind != "baseline":
            key = record.kind, record.passed, _call_site()
        calls = self._pending[key][2] + 1 if key in self._pending else 1
        if not self._wants_pictures:
            picture = None
        elif picture and record.kind == "baseline":  # it reads arrays that the test may yet change
            picture = picture().copy
        self._pending[key] = record, picture, calls

    # Innermost, to see what was collected before another plugin filters it.
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        report = yield
        self._census.note(collector, report)
        return report

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        start = self._config.invocation_params.dir
        arguments = [(start / argument).resolve() for argument in self._config.args]
        self._unsent_orphans = self._census.orphans(arguments)
        if controller := self._config.pluginmanager.get_plugin("r2check-session"):
            controller.orphans.update(self._unsent_orphans)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self._counts = {}
        _settings.overrides[-1] = self._settings
        if marked := configuration.marker_settings(item):
            _settings.overrides[-1] = self._settings | marked
        function = getattr(item, "function", None)
        if getattr(function, "is_hypothesis_test", False):
            _load_names_used_by(function.hypothesis.inner_test)  # type: ignore[union-attr]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        if not self._pending and not self._unsent_orphans:
            return (yield)
        pending, self._pending = self._pending, {}
        rows = []
        for record, picture, calls in pending.values():
            made = {"message": str(record.message), "picture": picture and picture()}
            rows.append(vars(record) | made | {"calls": calls})
            item.user_properties += self._properties(record)
        report = yield
        report.r2check = _plain({"records": rows, "orphans": self._unsent_orphans})
        self._unsent_orphans = []
        return report

    def _properties(self, record: Record) -> list[tuple[str, Any]]:
        self._counts[record.kind] = count = self._counts.get(record.kind, 0) + 1
        prefix = f"r2check.{record.kind}{count if count > 1 else ''}"
        figures = {name: record.figures.get(name) for name in _PROPERTIES}
        values = {"name": record.name or None, "verdict": record.verdict} | figures
        return [(f"{prefix}.{k}", _plain(v)) for k, v in values.items() if v is not None]


def _load_names_used_by(test: Any) -> None:
    """`r2check.name` loads on first use, which inside @given would overrun the deadline."""
    code, space = getattr(test, "__code__", None), getattr(test, "__globals__", {})
    names = set(code.co_names) if code else set()
    if any(space.get(name) is r2check for name in names):
        for name in names.intersection(r2check.__all__):
            getattr(r2check, name)


def _call_site() -> tuple[str, int]:
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def _plain(value: Any) -> Any:
    """Exact built-in types: one numpy scalar on a report aborts a whole xdist run."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [item if type(item) is float else _plain(item) for item in value]
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    return value.item() if hasattr(value, "item") else value
