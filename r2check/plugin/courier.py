"""Carry records from a test to the controlling process, on pytest's own reports.

That is the one path that survives a crashed xdist worker. It is set up at the first record.
"""

import os
import sys
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

import pytest

from r2check._records import Picture, Record, inside_given
from r2check.plugin import junit
from r2check.plugin.orphans import Orphan

_PACKAGE = f"{Path(__file__).parent.parent}{os.sep}"
# Past this many checks in one test, as in a simulation, each call site keeps only its last.
_MOST_IN_A_TEST = 1000


class Courier:
    def __init__(self, wants_pictures: bool) -> None:
        self._wants_pictures = wants_pictures
        self._pending: dict[Any, tuple[Record, Callable[[], Picture] | None, int]] = {}
        self.orphans: list[Orphan] = []

    def take(self, record: Record, picture: Callable[[], Picture] | None) -> None:
        key: Any = object()
        if inside_given():  # Hypothesis repeats a call many times, and ends on the shrunk failure
            key = record.kind, record.name, _call_site()
        elif len(self._pending) >= _MOST_IN_A_TEST and record.kind != "baseline":
            key = record.kind, record.passed, _call_site()
        calls = self._pending[key][2] + 1 if key in self._pending else 1
        if not self._wants_pictures:
            picture = None
        elif picture and record.kind != "fit":  # it reads arrays that the test may yet change
            picture = picture().copy
        self._pending[key] = record, picture, calls

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        if not self._pending and not self.orphans:
            return (yield)
        pending, self._pending = self._pending, {}
        rows = []
        for record, picture, calls in pending.values():
            made = {"message": record.text(), "picture": picture and picture()}
            rows.append(vars(record) | made | {"calls": calls})
        junit.add_to_case(item, _plain(rows))
        report = yield
        report.r2check = _plain({"records": rows, "orphans": self.orphans})
        self.orphans = []
        return report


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
        return list(map(_plain, value))
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    return value.tolist() if hasattr(value, "tolist") else value
