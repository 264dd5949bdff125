"""Show results as text, JSON, plots and HTML, from plain records alone."""

from importlib.util import find_spec


def require_plotting() -> None:
    if find_spec("matplotlib") is None:
        raise ModuleNotFoundError("plot() needs matplotlib: install r2check's `report` extra.")
