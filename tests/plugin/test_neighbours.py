"""The plugin beside other plugins, other runs and other consoles."""

import json
import threading
import time
from xml.etree import ElementTree

from r2check.plugin import store
from tests.plugin.test_baseline import VERSION_1
from tests.plugin.test_session import DATA, run

WRONG = "r2check.assert_good_fit(x + 3 * np.sin(x) + noise, x, X={'größe 日': x})"


def test_writers_at_the_same_time_lose_nothing(tmp_path):
    path, entry = tmp_path / "test_a.r2check.json", store.read(VERSION_1)["test_small"]

    def write(name):
        with store.editing(path) as baselines:
            time.sleep(0.05)
            baselines[name] = entry

    writers = [threading.Thread(target=write, args=(name,)) for name in "abcd"]
    for step in threading.Thread.start, threading.Thread.join:
        for writer in writers:
            step(writer)
    assert sorted(store.read(path)) == list("abcd")


def test_only_the_last_rerun_counts(pytester):
    pytester.makepyfile(f"{DATA}\ndef test_wrong(): {WRONG}")
    run(pytester, "--reruns=2", "--r2check-json=out.json").stdout.fnmatch_lines(
        ["*FAIL: structure"]
    )
    (check,) = json.loads((pytester.path / "out.json").read_text())["checks"]
    assert check["outcome"] == "failed"


def test_a_wider_fixture_takes_the_markers_of_its_own_scope(pytester):
    pytester.makepyfile(
        f"""{DATA}
pytestmark = pytest.mark.r2check(max_rmse=0.1)
def kinds():
    return [f.kind for f in r2check.diagnose(x + noise, x).findings]
@pytest.fixture(scope="module")
def shared():
    yield kinds()
    assert kinds() == ["max_rmse"]
@pytest.mark.r2check(min_r2=0.999)
def test_marked(shared):
    assert shared == ["max_rmse"] and kinds() == ["min_r2", "max_rmse"]
"""
    )
    run(pytester).assert_outcomes(passed=1)


def test_two_estimators_of_one_class_have_their_own_ids(pytester):
    pytester.makepyfile(
        """
from sklearn.linear_model import Ridge
from r2check import parametrize_with_laws
@parametrize_with_laws([Ridge(1), Ridge(2)], kind="ridge", laws=["row_order"])
def test_it(estimator, law): pass
"""
    )
    run(pytester, "-v").stdout.fnmatch_lines(["*[[]Ridge-row_order]*", "*[[]Ridge2-row_order]*"])


def test_a_narrow_console_gets_stand_ins_and_the_reports_do_not(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    pytester.makepyfile(f"{DATA}\ndef test_wrong(): {WRONG}")
    result = run(pytester, "--r2check-json=out.json", "--tb=short")
    result.stdout.fnmatch_lines(["E * R2 0.9*", "E *##*"])
    result.stdout.no_fnmatch_line("*u2588*")
    (check,) = json.loads((pytester.path / "out.json").read_text())["checks"]
    assert "größe 日" in check["message"] and "█" in check["message"]


def test_junit_properties_go_where_each_family_allows(pytester):
    pytester.makepyfile(test_a=f"{DATA}\ndef test_it(): r2check.assert_good_fit(x + noise, x)")
    places = {"xunit1": ("testcase", ""), "xunit2": ("testsuite", "test_a.py::test_it::")}
    for family, (parent, prefix) in places.items():
        run(pytester, "--junitxml=junit.xml", "-o", f"junit_family={family}")
        tree = ElementTree.parse(pytester.path / "junit.xml")
        allowed = tree.findall(f".//{parent}/properties/property")
        assert allowed == tree.findall(".//property")
        assert {each.get("name"): each.get("value") for each in allowed}[
            f"{prefix}r2check.fit.n"
        ] == "200"


def test_a_name_that_is_not_utf8_is_found_again(pytester):
    pytester.makepyfile(
        "def test_it(fit_baseline): fit_baseline.check([1, 2], [1, 3], name='\\udce9')"
    )
    run(pytester, "--r2check-update")
    run(pytester).assert_outcomes(passed=1)
