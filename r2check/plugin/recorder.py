"""Wherever tests run: apply the settings, listen for records, and count what was collected."""

from collections.abc import Generator
from functools import cache
from threading import Lock
from typing import TYPE_CHECKING, Any, cast

import pytest

import r2check
from r2check import _settings, _sink
from r2check.plugin import configuration, store
from r2check.plugin.orphans import Census

if TYPE_CHECKING:
    from r2check.plugin.courier import Courier

_FIRST_RECORD = Lock()


class Recorder:
    def __init__(self, config: pytest.Config, settings: dict[str, object]) -> None:
        self._config, self._settings, self._census = config, settings, Census()
        self.stored = cache(store.read)
        _settings.overrides.append(settings)
        _sink.listeners.append(lambda record, picture: self._courier().take(record, picture))

    def pytest_unconfigure(self) -> None:
        _settings.overrides.pop()
        _sink.listeners.pop()

    def _courier(self) -> "Courier":
        plugins = self._config.pluginmanager
        with _FIRST_RECORD:  # a test may check fits on several threads
            if not plugins.has_plugin("r2check-courier"):
                from r2check.plugin.courier import Courier

                plugins.register(
                    Courier(bool(self._config.getoption("r2check_html"))), "r2check-courier"
                )
        return cast("Courier", plugins.get_plugin("r2check-courier"))

    # Innermost, to see what was collected before another plugin filters it.
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        report = yield
        self._census.note(collector, report)
        return report

    def pytest_collection_finish(self) -> None:
        start = self._config.invocation_params.dir
        orphans = self._census.orphans([(start / given).resolve() for given in self._config.args])
        if controller := self._config.pluginmanager.get_plugin("r2check-session"):
            controller.orphans.update(orphans)
        elif orphans:
            self._courier().orphans = orphans

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        _settings.overrides[-1] = self._settings
        if "r2check" in item.keywords:
            _settings.overrides[-1] = self._settings | configuration.marker_settings(item)
        if handle := getattr(getattr(item, "obj", None), "hypothesis", None):
            _load_names_used_by(getattr(handle, "inner_test", None))

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, request: pytest.FixtureRequest) -> Generator[None, Any, Any]:
        """A fixture that outlives its test takes the markers of its own scope, at both ends."""
        if request.scope == "function":
            return (yield)
        own = self._settings | configuration.marker_settings(request.node)
        request.addfinalizer(_settings.overrides.pop)  # finalizers run in reverse
        _settings.overrides.append(own)
        try:
            return (yield)
        finally:
            _settings.overrides.pop()
            request.addfinalizer(lambda: _settings.overrides.append(own))


def _load_names_used_by(test: Any) -> None:
    """`r2check.name` loads on first use, which inside @given would overrun the deadline."""
    code, space = getattr(test, "__code__", None), getattr(test, "__globals__", {})
    names = set(code.co_names) if code else set()
    if any(space.get(name) is r2check for name in names):
        for name in names.intersection(r2check.__all__):
            getattr(r2check, name)
