"""The pytest plugin. It is loaded in every run, so it imports only pytest until it is used."""

from typing import TYPE_CHECKING

import pytest

from r2check.plugin import configuration
from r2check.plugin.recorder import Recorder
from r2check.plugin.session import Session

if TYPE_CHECKING:
    from r2check.plugin.baseline import FitBaseline

pytest_addoption = configuration.add_options
_RECORDER = pytest.StashKey[Recorder]()


def pytest_configure(config: pytest.Config) -> None:
    configuration.add_markers(config)
    config.stash[_RECORDER] = recorder = Recorder(config, configuration.project_settings(config))
    config.pluginmanager.register(recorder, "r2check-recorder")
    if not hasattr(config, "workerinput"):  # an xdist worker only records
        configuration.require_writable_reports(config)
        config.pluginmanager.register(Session(config), "r2check-session")


@pytest.fixture
def fit_baseline(request: pytest.FixtureRequest) -> "FitBaseline":
    """Compare a model's error with a result stored beside the test module."""
    from r2check.plugin.baseline import FitBaseline

    return FitBaseline(request.node, request.config.stash[_RECORDER].stored)
