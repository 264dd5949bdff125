"""Stored baselines whose test is gone. In any doubt, a baseline is not an orphan.

Selection by node id, `-m` or `-k` hides tests, so the list of items cannot tell. What can is
each collector's own result, which comes before any selection.
"""

from collections import defaultdict
from pathlib import Path

import pytest

from r2check.plugin import store

# A baseline file, and the name of a test in its module.
Orphan = tuple[str, str]


def name_in_module(node: pytest.Item | pytest.Collector) -> str:
    """Unlike the node id, this depends on neither the rootdir nor xdist's groups."""
    chain = node.listchain()
    start = max(k for k, link in enumerate(chain) if isinstance(link, pytest.File))
    return "::".join(link.name for link in chain[start + 1 :])


class Census:
    def __init__(self) -> None:
        self._children: dict[Path, dict[str, set[str]]] = defaultdict(dict)
        # An empty parameter list, as when optional data is absent, leaves a placeholder.
        self._placeholders: dict[Path, set[str]] = defaultdict(set)
        self._without_module: set[Path] = set()

    def note(self, collector: pytest.Collector, report: pytest.CollectReport) -> None:
        # --lf reports whole modules as empty without collecting them.
        if not report.passed or collector.config.getoption("lf", False):
            return
        if isinstance(collector, pytest.Directory):
            for path in collector.path.glob(f"*{store.SUFFIX}"):
                if not path.with_name(path.name.removesuffix(store.SUFFIX) + ".py").exists():
                    self._without_module.add(path)
        elif type(collector) is pytest.Module or isinstance(collector, pytest.Class):
            path = store.path_beside(collector.path)
            self._children[path][name_in_module(collector)] = {node.name for node in report.result}
            self._placeholders[path] |= {
                name_in_module(node).partition("[")[0]
                for node in report.result
                if "NOTSET" in node.name.partition("[")[2]
            }

    def orphans(self, arguments: list[Path]) -> list[Orphan]:
        """`arguments` are the paths that this run was asked to look under."""
        asked = {p for p in self._without_module if any(map(p.is_relative_to, arguments))}
        found: list[Orphan] = []
        for path in sorted(asked | self._children.keys()):
            try:
                tests = store.read(path)
            except store.UnreadableBaselines:
                continue  # the tests that use it will say so
            found += [
                (str(path), test) for test in tests if path in asked or self._is_gone(path, test)
            ]
        return found

    def _is_gone(self, path: Path, test: str) -> bool:
        plain, bracket, parameters = test.partition("[")
        *classes, function = plain.split("::")
        names = [*classes, function + bracket + parameters]
        for depth, name in enumerate(names):
            children = self._children[path].get("::".join(names[:depth]))
            if children is None:
                return False
            if name not in children:
                return plain not in self._placeholders[path]
        return False
