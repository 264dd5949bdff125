"""No feature is lost or misread, whatever holds it."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import r2check as rc

rng = np.random.default_rng(0)
LEVEL, PRED = rng.integers(0, 5, 600), 3 * rng.normal(size=600)
Y = PRED + 3 * (LEVEL == 4) + rng.normal(size=600)
BIG = [None if k == 0 else 10**18 + int(k) for k in LEVEL]
NEVER = [datetime.datetime.max if k == 4 else datetime.datetime(2020, k + 1, 1) for k in LEVEL]
GAPPY = pd.Categorical(np.where(LEVEL == 4, None, LEVEL.astype(str)))
COLUMNS = {
    "ids near 1e18": {"k": LEVEL + 10**18},
    "the same with gaps": {"k": BIG},
    "in pandas": {"k": pd.array(BIG, "Int64")},
    "in polars": pl.DataFrame({"k": BIG}),
    "in pyarrow": pa.table({"k": BIG}),
    "a date that means never": {"k": NEVER},
    "months": {"k": LEVEL.astype("m8[M]")},
    "infinite": {"k": np.where(LEVEL == 4, np.inf, rng.normal(size=600))},
    "minus infinite": {"k": np.where(LEVEL == 4, -np.inf, 1.0)},
    "the largest float": {"k": np.nan_to_num(np.where(LEVEL == 4, np.inf, LEVEL))},
    "a record batch": pa.record_batch([LEVEL], names=["k"]),
    "nulls in a dictionary": pa.Table.from_pandas(pd.DataFrame({"k": GAPPY})),
}


@pytest.mark.parametrize("X", COLUMNS.values(), ids=COLUMNS)
def test_the_faulty_rows_are_found_in_any_column(X):
    found = rc.diagnose(Y, PRED, X=X).findings[0]
    assert (found.features, found.rows) == (("k",), (LEVEL == 4).sum())


def test_a_repeated_name_loses_no_column():
    twins = pd.DataFrame(np.c_[LEVEL, PRED], columns=["k", "k"])
    assert rc.diagnose(Y, PRED, X=pa.table([PRED, LEVEL], ["k", "k"])).findings[0].features == (
        "k (2)",
    )
    assert rc.diagnose(rc.fit(twins, Y)).findings[0].features == ("k",)


def test_null_groups_and_misaligned_dicts_are_refused():
    with pytest.raises(ValueError, match=r"groups has .* missing"):
        rc.diagnose(Y, PRED, groups=COLUMNS["nulls in a dictionary"]["k"])
    X = {"k": pd.Series(LEVEL).sort_values()}
    for call in lambda: rc.diagnose(pd.Series(Y), PRED, X=X), lambda: rc.fit(X, pd.Series(Y)):
        with pytest.raises(ValueError, match="different pandas indexes"):
            call()


def test_an_unobserved_row_needs_no_prediction_or_weight():
    y, pred, weight = [1, 2, np.nan, 3, 4], [1, 2, np.nan, 3, 5], [1, 1, np.nan, 1, 1]
    assert rc.r2(y, pred, sample_weight=weight, nan_policy="omit") == pytest.approx(0.8)
