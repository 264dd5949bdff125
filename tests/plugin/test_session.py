"""Settings and reports, through real pytest runs."""

import json
import os
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

DATA = """
import numpy as np, pytest, r2check
x = np.linspace(0, 25, 200)
noise = np.random.default_rng(0).normal(size=200)
"""
HOSTILE = "<img src=x onerror=document.title='run'>|*a*"
SUITE = f"""{DATA}
from hypothesis import given, strategies as st

def test_noisy(fit_baseline):
    r2check.assert_good_fit(x + noise, x)
    fit_baseline.check(x + noise, x)

@pytest.mark.parametrize("name", [{HOSTILE!r}])
def test_wave(name):
    r2check.assert_good_fit(x + np.sin(x) + noise / 3, x, X={{name: x}})

@given(st.integers(1, 1000))
def test_many(k):
    r2check.assert_good_fit(k * (x + noise), k * x)

def test_infinite():
    r2check.diagnose([0, 1e-150] * 4, [1e9] * 8)

def no_intercept(X, y):
    return np.linalg.lstsq(X, y)[0]

@r2check.parametrize_with_laws(
    [no_intercept],
    laws=["row_order", "repeatable", "optimal_fit", "decomposition"],
    expected_failures={{"decomposition": "no intercept"}},
    max_examples=5,
)
def test_solver(estimator, law):
    law(estimator)
"""


def run(pytester, *options):
    return pytester.runpytest_subprocess("-W", "error", "-p", "no:cacheprovider", *options)


def test_a_run_that_does_not_use_it_pays_nothing(pytester):
    pytester.makepyfile(
        """
        import sys, r2check
        def test_plain():
            assert not {"numpy", "scipy", "pandas", "statsmodels"} & sys.modules.keys()
        """
    )
    result = run(pytester)
    result.assert_outcomes(passed=1)
    result.stdout.no_fnmatch_line("*= r2check =*")


@pytest.mark.parametrize("workers", ["0", "2"])
def test_reports(pytester, workers):
    pytester.makepyfile(test_suite=SUITE)
    outputs = [f"--r2check-{kind}=out/report.{kind}" for kind in ("json", "markdown", "html")]
    junit = "--junitxml=junit.xml", "-o", "junit_family=xunit1"
    result = run(pytester, "-n", workers, "--r2check-update", *junit, *outputs)
    result.assert_outcomes(passed=5, failed=2, xfailed=1)
    result.stdout.re_match_lines(
        [
            r"test +check +n +R² +RMSE +missed +verdict",
            r".*test_solver\[no_intercept-optimal_fit\] +law +FAIL: breaks optimal_fit",
            r".*test_wave.* fit +200 +0\.98\d +0\.7\d+ +7\d% +FAIL: structure",
            r".*test_many +fit .* pass \(100 calls\)",
            r".*test_solver \(no_intercept\) +law +pass \(2 laws\)",
        ]
    )
    result.stdout.no_fnmatch_line("*r2check/_checks/*")

    text = (pytester.path / "out/report.json").read_text()
    report = json.loads(text, parse_constant=pytest.fail)
    checks = {
        (check["test"].partition("::")[2], check["kind"]): check for check in report["checks"]
    }
    assert report["summary"] == {"checks": 9, "passed": 5, "failed": 4}
    assert checks[f"test_wave[{HOSTILE}]", "fit"]["details"]["findings"][0]["features"] == [HOSTILE]
    assert checks["test_infinite", "fit"]["figures"]["r2"] is None
    assert checks["test_solver[no_intercept-optimal_fit]", "law"]["details"]["counterexample"]["X"]

    case = ElementTree.parse(pytester.path / "junit.xml").find(".//testcase[@name='test_noisy']")
    properties = {each.get("name"): each.get("value") for each in case.iter("property")}
    assert float(properties["r2check.fit.r2"]) == checks["test_noisy", "fit"]["figures"]["r2"]
    assert properties["r2check.baseline.verdict"] == "created"

    table = [
        row
        for row in (pytester.path / "out/report.markdown").read_text().splitlines()
        if row[:1] == "|"
    ]
    assert {row.replace(r"\|", "").count("|") for row in table} == {8}
    assert "<img" not in "".join(table) and r"\*a\*" in "".join(table)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_the_page_in_a_browser(pytester):
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        assert not os.environ.get("CI"), "CI must have a browser"
        pytest.skip("no Chromium on PATH")
    pytester.makepyfile(test_suite=SUITE)
    run(pytester, "--r2check-html=page.html")
    page = pytester.path / "page.html"
    # Only a browser that has laid the page out can say how large the plotted points are.
    probe = """<script>document.body.dataset.sizes = JSON.stringify(
        [...document.querySelectorAll('section:first-of-type ~ section .points')].slice(0, 2)
        .map(p => p.getBoundingClientRect().width))</script>"""
    page.write_text(page.read_text().replace("</body>", f"{probe}</body>"))
    quiet = ["quic", "gpu", "background-networking", "component-update", "sync"]
    flags = ["--headless", "--no-first-run", *(f"--disable-{name}" for name in quiet)]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    flags += [f"--user-data-dir={pytester.path / 'profile'}", "--dump-dom", page.as_uri()]
    shown = Page(
        subprocess.run([chromium, *flags], capture_output=True, text=True, timeout=120).stdout
    )
    sizes = json.loads(next(a["data-sizes"] for tag, a in shown.tags if tag == "body"))
    assert len(sizes) == 2 and min(sizes) > 200
    assert "A wave of period 6." in shown.text and HOSTILE in shown.text
    assert "X = [[" in shown.text and "No baseline is stored" in shown.text
    assert not any(tag == "img" or "src" in attributes for tag, attributes in shown.tags)
    assert all(a["href"].startswith(("#", "data:")) for _, a in shown.tags if "href" in a)


def test_the_table_stays_short(pytester):
    pytester.makepyfile(
        f"""{DATA}
@pytest.mark.parametrize("k", range(300))
def test_fit(k):
    r2check.assert_good_fit(x[:20] + noise[:20] / 9 + (k == 299), x[:20])
"""
    )
    table = run(pytester, "-q", "-rN").stdout.get_lines_after("*= r2check =*")
    assert len(table) < 30 and "test_fit[299]" in table[1]


@pytest.mark.parametrize("section", ["tool.pytest.ini_options", "tool.pytest"])
def test_the_call_overrides_the_marker_which_overrides_the_project(pytester, section):
    if section == "tool.pytest" and pytest.version_tuple < (9,):
        pytest.skip("this table is new in pytest 9")
    pytester.makepyprojecttoml(f"[{section}]\nr2check_min_r2 = 0.999\nr2check_max_rmse = 5")
    pytester.makepyfile(
        f"""{DATA}
def test_project():
    assert not r2check.diagnose(x + noise, x)

@pytest.mark.r2check(max_rmse=0.1, min_r2=0.1)
class TestMarked:
    def test_marker(self):
        assert [f.kind for f in r2check.diagnose(x + noise, x).findings] == ["max_rmse"]

    @pytest.mark.r2check(max_rmse=None)
    def test_closest_marker(self):
        assert r2check.diagnose(x + noise, x)

    def test_call(self):
        assert r2check.diagnose(x + noise, x, max_rmse=None)

def test_no_marker_lingers():
    assert [f.kind for f in r2check.diagnose(x + noise, x).findings] == ["min_r2"]

@pytest.mark.r2check(min_r=0.5)
def test_misspelt():
    pass

@r2check.parametrize_with_laws([r2check.fit], laws=["row_order"])
def test_laws(estimator, law):
    raise RuntimeError
"""
    )
    run(pytester, "--strict-markers", "-m", "not r2check_law").assert_outcomes(
        passed=5, errors=1, deselected=1
    )


@pytest.mark.parametrize(
    "setting", ["r2check_alpha=2", "r2check_tolerance=lots", "r2check_min_r2=nan"]
)
def test_a_bad_setting_stops_the_run(pytester, setting):
    result = run(pytester, "-o", setting)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([f"*{setting.partition('=')[0]}*"])


def test_a_missing_extra_is_named_before_any_test(pytester):
    pytester.makeconftest("import sys; sys.modules['jinja2'] = None")
    result = run(pytester, "--r2check-html=page.html")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*`report` extra*"])
