import pickle
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx
from scipy import sparse
from sklearn.ensemble import RandomForestRegressor

from benchmarks import awkward_rows, basic_faults, fine_structure
from r2check import PoorFit, assert_good_fit, diagnose


def kinds(report):
    return [finding.kind for finding in report.findings]


def noisy(n=300, noise=1.0, seed=0):
    rng = np.random.default_rng(seed)
    pred = 3 * rng.normal(size=n)
    return pred + noise * rng.normal(size=n), pred


def customers(n=1500):
    rng = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "city": rng.choice(["Oslo", "Lima", "Pune", "Graz", None], n),
            "plan": pd.Categorical(rng.choice([10, 20, 30], n)),
            "new": rng.random(n) < 0.3,
            "joined": pd.Timestamp("2021-01-01", tz="UTC")
            + pd.to_timedelta(rng.integers(0, 700, n), "D"),
            "age": np.where(rng.random(n) < 0.1, np.nan, rng.uniform(20, 70, n)),
            "id": [f"c{k}" for k in range(n)],
            "same": 1.0,
        }
    )


FAULTS = {
    "city is 'Lima'": lambda X: X.city == "Lima",
    "city is '(missing)'": lambda X: X.city.isna(),
    "plan is '20'": lambda X: X.plan == 20,
    "new is 'True'": lambda X: X.new,
    "joined is from 2022-0": lambda X: X.joined > "2022-06-10",
    "age is missing": lambda X: X.age.isna(),
    "age is from 20": lambda X: X.age < 30,
}


@pytest.mark.parametrize("where", FAULTS)
@pytest.mark.parametrize("hold", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_findings_use_the_frames_names_and_levels(where, hold):
    X, (y, pred) = customers(), noisy(1500)
    if hold is pl.from_pandas:
        X["plan"] = X.plan.cat.rename_categories(str)
    fault = FAULTS[where](customers()).to_numpy()
    assert diagnose(y, pred, X=hold(X))
    report = diagnose(y + 3 * fault, pred, X=hold(X))
    (found,) = report.findings
    assert found.where.startswith(where)
    assert found.size == approx(3, abs=0.3) and "too low by" in found.message
    assert len(str(report).splitlines()) <= 25


@pytest.mark.parametrize(
    "hold", [pd.Series, pl.Series, pa.array, list, lambda zoned: zoned.dt.tz_localize(None)]
)
def test_a_dates_weekday_is_read_on_its_own_clock(hold):
    midnights = pd.Series(pd.date_range("2020-01-01", periods=700, tz="Asia/Tokyo"))
    y, pred = noisy(700)
    sunday = (midnights.dt.day_name() == "Sunday").to_numpy()
    (found,) = diagnose(y + 3 * sunday, pred, X={"day": hold(midnights)}).findings
    assert (found.where, found.features) == ("the weekday of day is Sunday", ("day",))


def test_hours_and_months_are_searched_even_beside_gaps():
    when = pd.Series(pd.date_range("1965-01-01", periods=4000, freq="17h"))
    y, pred = noisy(4000)
    for where, fault in ("is 07:00", when.dt.hour == 7), ("is March", when.dt.month == 3):
        report = diagnose(
            y + 4 * fault.to_numpy(), pred, X={"when": when.mask(when.index % 9 == 0)}
        )
        assert report.findings[0].where.endswith(where)


def test_a_rare_pair_of_levels_is_named_and_shown():
    rng, (y, pred) = np.random.default_rng(0), noisy(6000)
    shop, item = rng.choice(list("abcdefghijklmnopqrst"), (2, 6000))
    shop[:20], item[:20] = "t", "s"
    report = diagnose(y + 9 * (shop == "t") * (item == "s"), pred, X={"shop": shop, "item": item})
    assert report.findings[0].where == "shop is 't' and item is 's'"
    assert re.search(r"'t' .* \+[89]\.\d", str(report))


def test_sparse_features():
    X, (y, pred) = sparse.random(2000, 30, 0.05, "csr", random_state=0), noisy(2000)
    y = y + 8 * X[:, [7]].toarray()[:, 0]
    report = diagnose(y, pred, X=X)
    assert report.findings[0].features == ("X[7]",)
    assert report.missed_share == approx(diagnose(y, pred, X=X.toarray()).missed_share)


@pytest.mark.parametrize(
    "name", ["step", "bad_corner", "group_offsets", "periodic", "diffuse_curvature"]
)
@pytest.mark.parametrize("n", [300, 20_000])
def test_row_order_units_and_weight_scale_change_nothing(name, n):
    rng = np.random.default_rng(0)
    y, pred, X = basic_faults.WRONG[name](rng, n)
    X, w, order = pred[:, None] if X is None else X, rng.uniform(1, 2, n), rng.permutation(n)
    want = diagnose(y, pred, X=X, sample_weight=w)
    shuffled = diagnose(y[order], pred[order], X=X[order], sample_weight=w[order])
    assert str(shuffled) == str(want) and not want
    for unit, offset in (1e-170, 0), (1e160, 0), (1.8, 1e5):
        got = diagnose(
            y * unit + offset, pred * unit + offset, X=X * unit - offset, sample_weight=w / unit
        )
        assert got.missed_share == approx(want.missed_share, rel=1e-6)
        assert got.findings[0].features == want.findings[0].features


@pytest.mark.parametrize("name", fine_structure.WRONG)
def test_row_order_changes_nothing_in_the_finer_searches(name):
    rng = np.random.default_rng(0)
    y, pred, X, *options = fine_structure.WRONG[name](rng, 200 if name.startswith("line") else 2500)
    given = {"X": None if X is None else pd.DataFrame(X)} | (options[0] if options else {})
    order = rng.permutation(len(y))
    shuffled = {key: value.take(order) for key, value in given.items() if value is not None}
    assert (
        str(diagnose(y[order], pred[order], **shuffled)).split("Note:")[0]
        == (str(diagnose(y, pred, **given)).split("Note:")[0])
    )


def test_rows_of_weight_zero_are_absent():
    y, pred = noisy()
    spoilt = np.where(pred > 2, 1e6, y)
    assert str(diagnose(spoilt, pred, sample_weight=pred <= 2)) == str(
        diagnose(y[pred <= 2], pred[pred <= 2])
    )


def test_limits_and_their_fragility():
    y, pred = noisy()
    assert kinds(diagnose(y, pred, min_r2=0.99, max_rmse=0.1)) == ["min_r2", "max_rmse"]
    assert "fragile" not in str(assert_good_fit(y, pred, min_r2=0.5, max_rmse=2))
    assert "fragile: min_r2" in str(diagnose(y, pred, min_r2=0.9))
    assert "fragile: max_rmse" in str(diagnose(y, pred, max_rmse=1))


def test_no_skill_fails_unless_min_r2_is_given():
    y, pred = noisy(40, noise=60)
    weak = y.mean() + 0.01 * (pred - pred.mean()) * np.sign(np.corrcoef(y, pred)[0, 1])
    assert "could be chance" in diagnose(y, weak).findings[0].message
    assert kinds(diagnose(y, np.full(40, y.mean()))) == ["no_skill"]
    assert diagnose(y, np.full(40, y.mean()), min_r2=-np.inf)


def test_too_few_rows():
    y, pred = noisy(7, noise=0.1)
    assert kinds(diagnose(y, pred)) == ["too_few_rows"]
    assert diagnose(y, pred, max_missed_share=None)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_an_exact_fit_passes(dtype):
    x = np.arange(5000.0)
    assert "exact" in str(assert_good_fit(0.3 + 0.1 * x, dtype((3 + x) / 10), X=x))


def test_the_arguments_that_the_message_offers_do_accept_it():
    x = np.linspace(0, 100, 500)
    y = x + 0.3 * np.sin(x / 5) + noisy(500)[1] / 20
    with pytest.raises(PoorFit) as failure:
        assert_good_fit(y, x)
    offers = re.findall(r"(negligible_r2|max_missed_share)=([\d.e-]*\d)", str(failure.value))
    assert len(offers) == 2
    for name, value in offers:
        assert "Within the limits" in str(assert_good_fit(y, x, **{name: float(value)}))
    assert str(pickle.loads(pickle.dumps(failure.value))) == str(failure.value)
    assert all("r2check/" not in str(entry.path) for entry in failure.traceback.filter(failure))


def test_what_is_only_a_note():
    y, pred = noisy(1000)
    rng = np.random.default_rng(0)
    assert "errors grow with the prediction" in str(
        assert_good_fit(pred + (y - pred) * np.exp(pred / 8), pred)
    )
    assert "skewed" in str(assert_good_fit(pred + rng.exponential(size=1000) - 1, pred))
    assert "outlier (row 5)" in str(assert_good_fit(y + 50 * (np.arange(1000) == 5), pred))
    assert "swapped" in str(diagnose(pred, y))
    assert "swapped" not in str(diagnose(y, pred))
    events = np.zeros(1000)
    events[:2] = 1
    assert "not judged" in str(assert_good_fit(events, abs(pred) / 100, min_r2=-np.inf))


def test_likely_causes_are_named():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 3))
    y = X.sum(axis=1) + rng.normal(size=1000)
    assert "training rows" in str(
        diagnose(y, RandomForestRegressor(30, random_state=0).fit(X, y), X=X)
    )
    median = np.exp(X[:, 0] / 4)
    skewed = median * rng.lognormal(0, 1, 1000)
    assert not diagnose(skewed, median) and diagnose(skewed, median, loss="absolute_error")


def test_copies_count_once_but_real_ties_do_not():
    y, pred = noisy(100)
    assert "100 are distinct" in str(assert_good_fit(np.tile(y, 5), np.tile(pred, 5)))
    rng = np.random.default_rng(0)
    shop = rng.integers(0, 4, 2000)
    for y in rng.poisson(1 + 3 * shop), rng.exponential(1 + 3 * shop) * (rng.random(2000) < 0.5):
        report = diagnose(y, np.full(2000, y.mean()), X=shop, min_r2=-1)
        assert kinds(report)[0] == "structure" and "repeat" not in str(report)


def test_serial_noise_is_allowed_for_and_noted():
    y, pred, X, options = awkward_rows.ar1_on_a_trend(np.random.default_rng(0), 400)
    assert not diagnose(y, pred, X=X)
    assert "serial correlation" in str(assert_good_fit(y, pred, X=X, **options))
    assert not diagnose(y + 3, pred, X=X, **options)


def test_a_wide_table_says_what_it_left_out():
    rng = np.random.default_rng(0)
    X, (y, pred) = rng.normal(size=(600, 300)), noisy(600)
    report = diagnose(y + abs(X[:, 299]) * 2 - 1.6, pred, X=X)
    assert report.findings[0].features == ("X[299]",) and "left out" in str(report)


def test_a_pass_says_what_it_could_not_have_seen():
    few, many = diagnose(*noisy(60)), diagnose(*noisy(6000))
    assert few.detectable_share > 0.3 and 0.05 < many.detectable_share < 0.07
    assert "could have gone" in str(few) and "Without X=" in str(few)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 0}, "alpha"),
        ({"min_r2": np.nan}, "min_r2"),
        ({"min_r2": 80}, "at most 1"),
        ({"max_missed_share": 5}, "from 0 to 1"),
        ({"max_rmse": "1"}, "must be a number"),
        ({"X": np.zeros((3, 2))}, "X has 3 rows"),
        ({"accept": ["absent"]}, "not a column"),
        ({"loss": "hinge"}, "loss"),
        ({"groups": [None] * 300}, "groups has 300 missing"),
        ({"time": ["monday"] * 300}, "no order"),
    ],
)
def test_bad_options_are_not_failures(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        assert_good_fit(*noisy(), **options)


def test_pictures_keep_the_extremes_and_users_text(tmp_path):
    y, pred = noisy(60_000)
    name = r"$\oops$ <b>"
    x = np.random.default_rng(1).uniform(0, 9, len(y))
    y = y + np.sin(x)
    y[4321] = 25
    report = diagnose(y, pred, X={name: x})
    figure = report.plot()
    figure.savefig(tmp_path / "fit.png")
    points = figure.axes[0].collections[0].get_offsets()
    assert len(points) < 1100 and points[:, 1].max() == 25
    assert figure.axes[1].get_xlabel() == name
    curve_x, curve_y = figure.axes[1].lines[1].get_data()
    assert np.corrcoef(curve_y, np.sin(curve_x))[0, 1] > 0.99 and max(curve_y) == approx(1, abs=0.1)
    assert "<svg" in report._repr_html_() and "<b>" not in report._repr_html_()


def test_the_target_among_the_features_is_left_out():
    y, pred = noisy()
    assert "y_true itself: price" in str(assert_good_fit(y, pred, X={"price": y, "other": pred}))


def test_periods_are_times():
    y, pred = noisy()
    months = pd.period_range("2000-01", periods=300, freq="M")
    assert diagnose(y + np.linspace(-2, 2, 300), pred, time=months).findings[0].features == (
        "time",
    )
