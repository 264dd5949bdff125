"""Stored baselines, through real pytest runs."""

import json
import shutil
from pathlib import Path

import pytest

from tests.plugin.test_session import DATA, run

VERSION_1 = Path(__file__).parents[1] / "data" / "baselines-v1.json"


def module(pytester, body, name="test_model"):
    pytester.makepyfile(**{name: f"{DATA}\n{body}"})
    return pytester.path / f"{name}.r2check.json"


def cases(**arguments):
    return "\n".join(
        f"def test_{k}(fit_baseline): fit_baseline.check({v})" for k, v in arguments.items()
    )


def stored(path):
    return json.loads(path.read_text())["baselines"]


def verdicts(pytester, *options):
    result = run(pytester, "--r2check-json=out.json", *options)
    checks = json.loads((pytester.path / "out.json").read_text())["checks"]
    return {check["test"].partition("::test_")[2]: check["verdict"] for check in checks}, result


USUAL = "x + noise, x"
CHANGES = {
    "same": (USUAL, USUAL, "pass"),
    "within": ("x, x + noise", "x, x + 1.019 * noise", "pass"),
    "beyond": ("x, x + noise", "x, x + 1.021 * noise", "worse"),
    "tolerated": ("x, x + noise", "x, x + 1.3 * noise, tolerance=0.5", "pass"),
    "high_r2": ("x, x + 0.7 * noise", "x, x + 1.9 * noise", "worse"),
    "better": ("x, x + noise", "x, x + noise / 2", "improved"),
    "exact": ("x, x", "x, x * (1 + 4e-16)", "pass"),
    "once_exact": ("x, x", "x, x + 1e-6", "worse"),
    "shuffled": (USUAL, "(x + noise)[::-1], x[::-1]", "pass"),
    "last_digits": (USUAL, "(x + noise) * 3 / 3, x", "pass"),
    "float32": (USUAL, "np.float32(x + noise), x", "pass"),
    "fewer_rows": (USUAL, "(x + noise)[1:], x[1:]", "data changed"),
    "one_value": (USUAL, "x + noise + 1e-3 * (x == 0), x", "data changed"),
    "same_moments": ("[0, 0, 3] * 9, [1] * 27", "[2, 2, -1] * 9, [1] * 27", "data changed"),
    "reweighted": (f"{USUAL}, sample_weight=x", f"{USUAL}, sample_weight=x[::-1]", "data changed"),
    "weight_scale": (f"{USUAL}, sample_weight=x", f"{USUAL}, sample_weight=7 * x", "pass"),
    "tiny_units": (
        "x * 1e-170, (x + noise) * 1e-170",
        "x * 1e-170, (x + 2 * noise) * 1e-170",
        "worse",
    ),
}


def test_from_missing_to_stored_to_changed(pytester):
    path = module(pytester, cases(**{name: change[0] for name, change in CHANGES.items()}))
    result = run(pytester, "-k", "same")
    result.assert_outcomes(failed=2, deselected=len(CHANGES) - 2)
    result.stdout.fnmatch_lines(["*pytest test_model.py::test_same --r2check-update"])
    assert not path.exists()
    run(pytester, "--r2check-update").stdout.fnmatch_lines(["*test_same: new, RMSE 0.96*"])
    path.write_bytes(before := path.read_bytes().replace(b"\n", b"\r\n"))

    module(pytester, cases(**{name: change[1] for name, change in CHANGES.items()}))
    found, result = verdicts(pytester)
    assert found == {name: change[2] for name, change in CHANGES.items()}
    result.assert_outcomes(passed=9, failed=8)
    result.stdout.fnmatch_lines(
        ["*RMSE rose 2.10%, and 2% is allowed*", "*baseline  RMSE 0.96*", "*now  *"]
    )
    result.stdout.fnmatch_lines(["1 baseline can be tightened*"])
    assert path.read_bytes() == before

    run(pytester, "--r2check-update").stdout.fnmatch_lines(
        ["*test_beyond: RMSE * to * (+2.10%, WORSE)"]
    )
    assert set(verdicts(pytester)[0].values()) == {"pass"}


@pytest.mark.parametrize("version", [1, 2])
def test_every_format_version_opens(pytester, version):
    shutil.copy(
        VERSION_1.with_name(f"baselines-v{version}.json"),
        module(pytester, cases(small="[1, 2, 3, 4], [1, 2, 3, 5]")),
    )
    assert verdicts(pytester)[0] == {"small": "pass"}


IDS = ["a/b", "a_b", "é", "e", "A", "a", "x::y", "[z]"]
MANY = f"""
@pytest.mark.parametrize("k", range(8), ids={IDS!r})
def test_id(fit_baseline, k):
    fit_baseline.check(x, x + (k + 1) * noise)
    fit_baseline.check(np.c_[x, x], np.c_[x + 1, x + 2], name="two")

class TestGroup:
    def test_inside(self, fit_baseline):
        fit_baseline.check(x, x + 1)
"""


def test_nothing_is_lost_by_workers_or_selection(pytester):
    path = module(pytester, MANY)
    run(pytester, "-n", "2", "--r2check-update").assert_outcomes(passed=9)
    whole = path.read_bytes()
    assert len({checks["default"]["rmse"] for checks in stored(path).values()}) == 9
    assert sum(map(len, stored(path).values())) == 25
    selections = (
        ["-k", "inside", "-n", "2"],
        ["test_model.py::test_id[A]"],
        ["-x", "--doctest-modules"],
    )
    for selection in selections:
        result = run(pytester, "--r2check-update", "--r2check-prune", *selection)
        assert result.ret == 0 and path.read_bytes() == whole


@pytest.mark.parametrize(
    ("ending", "workers"), [("raise KeyboardInterrupt", "0"), ("__import__('os')._exit(1)", "1")]
)
def test_finished_work_survives_an_interrupt_or_a_crash(pytester, ending, workers):
    path = module(pytester, f"{cases(first=USUAL)}\ndef test_second(): {ending}")
    assert run(pytester, "--r2check-update", "-n", workers).ret != 0
    assert list(stored(path)) == ["test_first"]


def test_a_full_disk_changes_nothing(pytester):
    shutil.copy(VERSION_1, path := module(pytester, cases(small=USUAL)))
    pytester.makeconftest(
        "import os\ndef full(_): raise OSError(28, 'No space left')\nos.fsync = full"
    )
    result = run(pytester, "--r2check-update")
    assert result.ret != 0 and path.read_bytes() == VERSION_1.read_bytes()
    result.stdout.fnmatch_lines(["Could not write*No space left*"])
    assert not list(pytester.path.glob(".*.tmp"))


@pytest.mark.parametrize("workers", ["0", "2"])
def test_only_prune_removes_and_only_what_is_gone(pytester, workers):
    skipped = "@pytest.mark.skip\n" + cases(skipped=USUAL)
    names = "test_model", "test_deleted", "test_broken", "test_optional"
    paths = [module(pytester, cases(kept=USUAL, gone=USUAL, skipped=USUAL), name) for name in names]
    run(pytester, "--r2check-update")
    module(pytester, f"{cases(kept=USUAL)}\n{skipped}")
    (pytester.path / "test_deleted.py").unlink()
    module(pytester, "import not_installed", "test_broken")
    module(pytester, "pytest.importorskip('not_installed')", "test_optional")
    options = "-n", workers, "--continue-on-collection-errors"
    result = run(pytester, "--r2check-update", *options)
    result.stdout.fnmatch_lines(
        ["*--r2check-prune removes them:", "*test_model.r2check.json: test_gone"]
    )
    assert [len(stored(path)) for path in paths] == [3, 3, 3, 3]
    run(pytester, "--r2check-prune", *options)
    assert list(stored(paths[0])) == ["test_kept", "test_skipped"]
    assert not paths[1].exists() and len(stored(paths[2])) == len(stored(paths[3])) == 3


def test_rerunning_the_last_failures_prunes_nothing(pytester):
    path = module(pytester, cases(kept=USUAL))
    module(pytester, "def test_fails(): assert False", "test_other")
    pytester.runpytest_subprocess("--r2check-update")
    pytester.runpytest_subprocess("--lf", "--r2check-prune")
    assert list(stored(path)) == ["test_kept"]


def test_a_file_that_cannot_be_read_is_never_overwritten(pytester):
    good = VERSION_1.read_text()
    damaged = {
        "corrupt": good[:-20],
        "merge conflict": f"<<<<<<< HEAD\n{good}=======\n{good}>>>>>>> other\n",
        "newer": good.replace('"version": 1', '"version": 3'),
        "lacks a figure": good.replace('"rmse": 0.5', '"rmse": NaN'),
        "appears twice": good.replace('"rmse"', '"rmse": 9, "rmse"'),
    }
    paths = [module(pytester, cases(other=USUAL), f"test_{k}") for k in range(len(damaged))]
    for path, text in zip(paths, damaged.values(), strict=True):
        path.write_text(text)
    result = run(pytester, "--r2check-update", "--r2check-prune")
    result.assert_outcomes(failed=len(damaged))
    result.stdout.fnmatch_lines([f"E *UnreadableBaselines*{problem}*" for problem in damaged])
    assert [path.read_text() for path in paths] == list(damaged.values())


def test_misuse(pytester):
    module(
        pytester,
        f"""
from hypothesis import given, strategies as st
def test_twice(fit_baseline):
    fit_baseline.check({USUAL})
    with pytest.raises(ValueError, match="its own name="):
        fit_baseline.check({USUAL})

def test_given(fit_baseline):
    with pytest.raises(ValueError, match="under @given"):
        given(st.integers())(lambda k: fit_baseline.check({USUAL}))()
""",
    )
    run(pytester, "--r2check-update").assert_outcomes(passed=2)


def test_an_update_keeps_every_entry_of_version_1(pytester):
    path = module(pytester, cases(small="[1, 2, 3, 4], [1, 2, 3, 5]", other=USUAL))
    shutil.copy(VERSION_1, path)
    run(pytester, "--r2check-update", "-k", "other")
    old, new = (stored(each)["test_small"]["default"] for each in (VERSION_1, path))
    assert json.loads(path.read_text())["version"] == 2
    assert (new["rmse"], new["r2"]) == (old["rmse"], old["r2"])
    assert new["data"] == old["data"] | {"precision": old["precision"]}
    assert verdicts(pytester)[0] == {"small": "pass", "other": "pass"}


def test_refreshed_rows_fail_only_beyond_sampling_noise(pytester):
    def fresh(seed, size):
        rows = f"np.random.default_rng({seed}).normal(size=(2, 1500))"
        return f"(r := {rows})[0] * 3 + {size} * r[1], r[0] * 3, same_data=False"

    module(pytester, cases(same=fresh(0, 1), worse=fresh(0, 1), loss=USUAL))
    run(pytester, "--r2check-update")
    other_loss = f"{USUAL}, loss='absolute_error'"
    module(pytester, cases(same=fresh(1, 1.03), worse=fresh(1, 1.28), loss=other_loss))
    assert verdicts(pytester)[0] == {"same": "pass", "worse": "worse", "loss": "loss changed"}


def test_an_update_stores_nothing_from_a_failing_test(pytester):
    path = module(pytester, cases(broken=USUAL) + "; assert False")
    run(pytester, "--r2check-update").assert_outcomes(failed=1)
    assert not path.exists()
