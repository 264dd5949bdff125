from contextlib import contextmanager, nullcontext

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from pytest import approx
from sklearn.metrics import r2_score

import r2check as rc
from benchmarks import fine_structure
from r2check._checks.snapshot import snapshots

N = 120_000
rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {"x": rng.lognormal(size=N), "shop": rng.choice(list("abcde"), N), "t": np.arange(N)}
)
FRAME = FRAME.sort_values("shop", ignore_index=True)  # so that partitions hold different levels
FRAME["pred"] = 1e6 + 3 * np.log(FRAME.x)
FRAME["right"] = FRAME.pred + rng.normal(size=N)
FRAME["wrong"] = FRAME.right + 1.5 * (FRAME.shop == "d")
FRAME["w"] = rng.integers(0, 4, N)
FRAME["group"] = np.arange(N) // 10
LAZY = dd.from_pandas(FRAME, npartitions=7)

SCORES = [rc.r2, rc.r2_1to1, rc.uncentered_r2, rc.squared_correlation, rc.explained_variance]
SCORES += [rc.rmse, rc.mae, rc.bias, rc.concordance, rc.kge]
HOLDERS = {
    "series": lambda: (LAZY.wrong, LAZY.pred, LAZY.w),
    "arrays cut differently": lambda: [
        da.from_array(FRAME[name].to_numpy(), size)
        for name, size in (("wrong", 50_000), ("pred", 33_333), ("w", N))
    ],
    "a mixture": lambda: (LAZY.wrong, LAZY.pred.to_dask_array(), FRAME.w.to_numpy()),
}


@pytest.mark.parametrize("hold", HOLDERS.values(), ids=HOLDERS)
def test_scores_agree_with_memory(hold):
    y, pred, w = hold()
    for score in SCORES:
        want = score(FRAME.wrong, FRAME.pred, sample_weight=FRAME.w)
        assert score(y, pred, sample_weight=w) == approx(want, rel=1e-11)


def test_the_other_checks_agree_with_memory():
    def figures(d):
        both = d[["wrong", "right"]]
        return [
            rc.decompose(d.wrong, d.pred).cross_term,
            rc.r2_interval(d.wrong, d.pred).low,
            rc.r2(d.wrong, d.pred, reference=d.right),
            rc.r2(d.wrong.where(d.w > 0), d.pred, nan_policy="omit"),
            rc.r2(both, both + 1),
            rc.assert_no_worse(d.wrong, d.right, d.pred, margin=1).high,
        ]

    assert figures(LAZY) == approx(figures(FRAME), rel=1e-9)
    (lazy,), (eager,) = (snapshots(d.wrong, d.pred, d.w) for d in (LAZY, FRAME))
    assert not lazy.data_changes(eager.entry) and lazy.change_from(eager.entry) == approx(0)


def verdict(d, y):
    return rc.diagnose(
        d[y], d.pred, X=d[["x", "shop"]], sample_weight=d.w, groups=d.group, time=d.t
    )


@contextmanager
def real_cluster():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster):
        yield


def test_verdicts_on_a_real_cluster():
    with real_cluster():
        assert verdict(LAZY, "right")
        report = verdict(LAZY, "wrong")
    assert report.findings[0].where == "shop is 'd'"
    assert report.missed_share == approx(verdict(FRAME, "wrong").missed_share, abs=0.005)


@pytest.mark.parametrize("rows", [300, N])
def test_empty_partitions_and_outliers(rows):
    frame = FRAME.sample(rows, random_state=0).sort_index()
    frame.iloc[-1, frame.columns.get_loc("wrong")] += 1e5
    lazy = dd.from_pandas(frame, npartitions=6)
    lazy, frame = lazy[lazy.shop != "a"], frame[frame.shop != "a"]
    got, want = (rc.diagnose(d.wrong, d.pred, X=d[["x", "shop"]], min_r2=-1) for d in (lazy, frame))
    assert got.findings[0].where == "shop is 'd'" and got.notes == want.notes
    assert got.missed_share == approx(want.missed_share, abs=0.005)


@pytest.mark.parametrize(
    ("check", "column", "most"),
    [(rc.r2, "wrong", 1), (rc.diagnose, "right", 3), (rc.diagnose, "wrong", 6)],
)
def test_few_passes(check, column, most):
    reads = []

    def read(block):
        reads.append(len(block))
        return block

    table = da.from_array(FRAME[[column, "pred"]].to_numpy(), (20_000, 2)).map_blocks(
        read, meta=np.empty((0, 2))
    )
    y = table[:, 0] + (column == "wrong")
    with dask.config.set(scheduler="synchronous"):
        check(y, table[:, 1])
    assert N <= sum(reads) <= most * N


def test_bad_input():
    with pytest.raises(ValueError, match=r"partition \d.*y_pred has .* missing"):
        rc.r2(LAZY.right, LAZY.pred.where(LAZY.t != 5))
    with pytest.raises(ValueError, match="y_pred has 5 rows"):
        rc.r2(LAZY.right, np.arange(5))
    with pytest.raises(ValueError, match="partitioned differently"):
        rc.diagnose(LAZY.right, LAZY.pred, X=LAZY[["x"]].repartition(npartitions=2))
    with pytest.raises(ValueError, match="different pandas indexes"):
        rc.r2(LAZY.right, LAZY.pred.map_partitions(lambda part: part[::-1]))
    with pytest.raises(TypeError, match="works in memory"):
        rc.fit(LAZY.x, LAZY.right)


def test_progress_shows_on_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr("r2check._inputs.partitions._SECONDS_BEFORE_PROGRESS", 0)
    rc.r2(LAZY.right, LAZY.pred)
    assert not capsys.readouterr().err
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    rc.r2(LAZY.right, LAZY.pred)
    assert "100% Completed" in capsys.readouterr().err


def test_a_model_predicts_one_partition_at_a_time():
    class Model:
        def predict(self, X):
            assert len(X) < N / 2
            return 1e6 + 3 * np.log(np.asarray(X)[:, 0])

    want = rc.r2(FRAME.right, FRAME.pred)
    assert rc.assert_good_fit(LAZY.right, Model(), X=LAZY[["x"]]).r2 == approx(want)
    y, X = (part.to_dask_array(lengths=True) for part in (LAZY.right, LAZY[["x", "t"]]))
    assert rc.assert_good_fit(y, Model(), X=X).r2 == approx(want)


@pytest.mark.parametrize(
    "name", ["curve_under_wild_weights", "two_labels_of_many_levels", "sundays", "integer_ids"]
)
def test_the_finer_searches_agree_with_memory(name):
    y, pred, X, options = fine_structure.WRONG[name](np.random.default_rng(0), 60_000)
    features = pd.DataFrame(X, index=range(len(y))).add_prefix("x")
    frame = features.assign(y=y, pred=pred, **options)

    def share(d):
        given = {key: d[key] for key in options} | (
            {"X": d[list(features)]} if features.size else {}
        )
        return rc.diagnose(d.y, d.pred, **given).missed_share

    assert share(dd.from_pandas(frame, npartitions=6)) == approx(share(frame), abs=0.01)


@pytest.mark.parametrize("scheduler", [nullcontext, real_cluster])
def test_the_losses_and_gates_run_on_partitions(scheduler):
    rng = np.random.default_rng(0)
    mean = rng.uniform(1, 5, 4000)
    held = rng.poisson(mean).astype(float), mean, 1.3 * mean
    calls = (
        lambda y, right, high: rc.d2(y, high, loss="poisson"),
        lambda y, right, high: rc.d2(y, high, loss=rc.Quantile(0.9)),
        lambda y, right, high: rc.diagnose(y, high, loss="poisson").missed_share,
        lambda y, right, high: rc.compare(y, high, right, loss="poisson").low,
        lambda y, right, high: rc.assert_coverage(y, right - 4, right + 4, level=0.9).coverage,
    )
    with scheduler():
        for call in calls:
            assert call(*(da.from_array(v, 700) for v in held)) == approx(call(*held))


def test_a_counter_in_small_partitions_is_neither_ids_nor_endless_moments():
    frame = FRAME[:60_000].assign(row=range(60_000), t=range(60_000))
    lazy = dd.from_pandas(frame, npartitions=16)
    step = (lazy.t >= 30_000) - 0.5  # a variance of 1/4, beside noise of 1
    report = rc.diagnose(lazy.right + step, lazy.pred, X=lazy[["row"]], time=lazy.t)
    assert report.missed_share == approx(0.2, abs=0.02)


SMALL = FRAME[::10].assign(id=range(N // 10), day=np.arange(N // 10) % 50).reset_index(drop=True)


def shuffled(how):
    lazy = dd.from_pandas(SMALL, npartitions=5)
    if how == "merge":
        other = SMALL[["id", "pred"]].sample(frac=1, random_state=0, ignore_index=True)
        return lazy.drop(columns="pred").merge(dd.from_pandas(other, npartitions=5), on="id")
    return getattr(lazy, how)("day")


@pytest.mark.parametrize("how", ["merge", "set_index", "sort_values"])
@pytest.mark.parametrize("scheduler", ["threads", "synchronous"])
def test_columns_of_a_shuffled_frame_stay_paired(how, scheduler):
    d = shuffled(how)
    with dask.config.set(scheduler=scheduler):
        assert rc.r2(d.wrong, d.pred + 0) == approx(r2_score(SMALL.wrong, SMALL.pred))
        report = rc.diagnose(d.wrong, d.pred, X={"shop": d.shop})
    assert report.findings[0].rows == (SMALL.shop == "d").sum()


def test_a_shuffle_cannot_be_paired_by_position():
    d = shuffled("merge")
    for y, pred in (d.wrong.values, d.pred.values), (d.wrong, SMALL.pred.to_numpy()):
        with pytest.raises(ValueError, match="no fixed order"):
            rc.r2(y, pred)


def test_parquet_files_with_an_empty_stretch(tmp_path):
    frame = SMALL.assign(note=SMALL.shop.where(SMALL.index < 3000))
    dd.from_pandas(frame, npartitions=16).to_parquet(tmp_path)
    got, want = (
        rc.diagnose(d.wrong, d.pred, X=d[["x", "shop", "note", "t"]], sample_weight=d.w)
        for d in (dd.read_parquet(tmp_path), frame)
    )
    assert str(got) == str(want) and not want
