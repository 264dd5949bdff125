"""The layers, the public names, the examples and the manual."""

import ast
import re
import shutil

import pytest

import r2check
from tests.plugin.test_session import run
from tests.reference import ROOT

GROUND = "_errors", "_options", "_records", "_settings", "_sink", "_text", "__version__"
LAYERS = [
    GROUND,
    *(
        ["_inputs"],
        ["_losses"],
        ["_metrics"],
        ["_models"],
        ["_binning"],
        ["_verdict"],
        ["_gates"],
        ["_report"],
        ["_checks"],
    ),
]
LAYERS += [["strategies"], ["laws"], ["plugin"]]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("r2check"):
            yield from node.module.split(".")[1:2] or [alias.name for alias in node.names]


def test_layers_import_one_way():
    for path in set((ROOT / "r2check").rglob("*.py")) - {ROOT / "r2check" / "__init__.py"}:
        own = path.relative_to(ROOT / "r2check").parts[0].removesuffix(".py")
        for other in imported_layers(path):
            assert DEPTH[other] <= DEPTH[own], f"{path} imports {other}"
            assert own != "_report" or other in (*GROUND, own), "reports see only records"


def test_every_public_name_loads_and_is_in_the_manual():
    api = (ROOT / "docs" / "api.md").read_text()
    for name in r2check.__all__:
        assert getattr(r2check, name).__name__ == name
        assert re.search(rf"`{name}\b", api), name


def test_the_examples_pass(pytester):
    shutil.copytree(ROOT / "examples", pytester.path, dirs_exist_ok=True)
    result = run(pytester)
    assert result.ret == 0 and result.parseoutcomes()["xfailed"] >= 5


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manuals_code_runs(page, pytester):
    """A page's Python blocks make one test module. A text block after one is what it prints."""
    text = page.read_text()
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    blocks = re.findall(r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?", text, re.DOTALL)
    if not blocks:
        return
    pytester.makepyfile(test_page="\n".join(code for code, _ in blocks) + "\ndef test_end(): pass")
    result = run(pytester, "-s", "--r2check-update", "--tb=short")
    shown = "\n".join(output for _, output in blocks)
    result.assert_outcomes(
        **result.parseoutcomes() | {"failed": shown.count("E   r2check."), "errors": 0}
    )
    printed = {line.strip() for line in result.outlines}
    assert [line for line in shown.splitlines() if line.strip() not in printed] == []
