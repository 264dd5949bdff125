"""Command-line options, configuration keys and markers."""

import zlib
from importlib.util import find_spec
from pathlib import Path

import pytest

from r2check._settings import SETTINGS

REPORTS = {
    "json": "write every check as JSON",
    "markdown": "write a table of the checks, for a CI job summary",
    "html": "write one self-contained page with every verdict and its plots",
}


def add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup("r2check")
    group.addoption(
        "--r2check-update", action="store_true", help="store the results of fit_baseline.check"
    )
    group.addoption(
        "--r2check-prune", action="store_true", help="remove the baselines of tests that are gone"
    )
    for name, purpose in REPORTS.items():
        group.addoption(f"--r2check-{name}", metavar="PATH", help=purpose)
    for name, setting in SETTINGS.items():
        if isinstance(setting.default, str):
            parser.addini(f"r2check_{name}", setting.help, default=None)
        else:
            parser.addini(f"r2check_{name}", setting.help, type="float", default=None)


def add_markers(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", f"r2check({', '.join(SETTINGS)}): override the project's r2check settings"
    )
    config.addinivalue_line("markers", "r2check_law: a law from parametrize_with_laws")


def project_settings(config: pytest.Config) -> dict[str, object]:
    settings: dict[str, object] = {}
    for name, setting in SETTINGS.items():
        key = f"r2check_{name}"
        try:
            value = config.getini(key)
        except (TypeError, ValueError, pytest.UsageError) as error:
            raise pytest.UsageError(f"{key} must be a number: {error}") from error
        try:
            if value is not None:
                settings[name] = setting.read(value, key)
        except (TypeError, ValueError) as error:
            raise pytest.UsageError(str(error)) from error
    if (seed := config.getoption("hypothesis_seed", None)) is not None:
        settings["seed"] = int(seed) if seed.lstrip("-").isdigit() else zlib.crc32(seed.encode())
    return settings


def marker_settings(item: pytest.Item | pytest.Collector) -> dict[str, object]:
    """The closest marker wins, key by key."""
    settings: dict[str, object] = {}
    for marker in item.iter_markers("r2check"):
        if marker.args or marker.kwargs.keys() - SETTINGS.keys():
            raise pytest.UsageError(
                f"{item.nodeid}: the r2check marker takes only the keywords {', '.join(SETTINGS)}."
            )
        for name, value in marker.kwargs.items():
            try:
                settings.setdefault(name, SETTINGS[name].read(value, name))
            except (TypeError, ValueError) as error:
                raise pytest.UsageError(f"{item.nodeid}: r2check marker: {error}") from error
    return settings


def report_path(config: pytest.Config, name: str) -> Path | None:
    given = config.getoption(f"r2check_{name}")
    return config.invocation_params.dir / Path(given).expanduser() if given else None


def require_writable_reports(config: pytest.Config) -> None:
    """Find out now, and not after the last test."""
    for name in REPORTS:
        path = report_path(config, name)
        if path and (path.is_dir() or any(parent.is_file() for parent in path.parents)):
            raise pytest.UsageError(
                f"--r2check-{name}={path} cannot be a file. Give a file's path."
            )
    if report_path(config, "html") and not (find_spec("jinja2") and find_spec("matplotlib")):
        raise pytest.UsageError(
            "--r2check-html needs matplotlib and jinja2. Install r2check with its `report` extra."
        )
