from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx

import r2check as rc

Y, P = np.array([1.0, 2, 3, 4]), np.array([1.0, 2, 3, 5])


class Tensor:
    """Like a torch tensor that needs gradients: it converts only once detached."""

    def __init__(self, values, attached=True):
        self.values, self.attached = values, attached

    def detach(self):
        return Tensor(self.values, attached=False)

    def cpu(self):
        return self

    def __array__(self, dtype=None, copy=None):
        if self.attached:
            raise RuntimeError("requires grad")
        return self.values


HOLDERS = {
    "list": list,
    "tuple": tuple,
    "column": lambda v: v[:, None],
    "unmasked": np.ma.array,
    "float16": lambda v: v.astype(np.float16),
    "big-endian": lambda v: v.astype(">f8"),
    "decimals": lambda v: [Decimal(int(x)) for x in v],
    "pandas": pd.Series,
    "pandas frame": pd.DataFrame,
    "Int64": lambda v: pd.Series(v, dtype="Int64"),
    "pandas on arrow": lambda v: pd.Series(v, dtype="float64[pyarrow]"),
    "polars": pl.Series,
    "polars decimal": lambda v: pl.Series(v).cast(pl.Decimal(9, 2)),
    "polars frame": lambda v: pl.DataFrame({"v": v}),
    "pyarrow": pa.array,
    "pyarrow chunks": lambda v: pa.chunked_array([v[:1], v[1:]]),
    "pyarrow table": lambda v: pa.table({"v": v}),
    "tensor": Tensor,
}


@pytest.mark.parametrize("hold", HOLDERS.values(), ids=HOLDERS)
def test_any_holder_gives_the_same_result(hold):
    assert rc.r2(hold(Y), P) == rc.r2(Y, hold(P)) == approx(0.8)
    assert rc.r2(Y, P, sample_weight=hold(Y)) == approx(0.6)
    assert rc.fit(hold(Y), hold(P)).coef == approx([1.3])
    assert rc.diagnose(hold(Y), hold(P), X=hold(Y), time=hold(Y)).r2 == approx(0.8)


@pytest.mark.parametrize(
    ("y", "p", "want"),
    [
        (Y + 1e9, P + 1e9, 0.8),
        (Y + 1e15, P + 1e15, 0.8),
        (np.float32(Y + 1e4), np.float32(P + 1e4), 0.8),
        *((Y * unit, P * unit, 0.8) for unit in (1e-170, 1e160, 5e-324, 3e307, 1e-80)),
        (np.uint8([10, 60, 110, 160]), np.uint8([30, 40, 130, 140]), 0.872),
        (np.float16([10, 60, 110, 160]) * 8, np.float16([30, 40, 130, 140]) * 8, 0.872),
        ([True, False, True, False], pd.array([True, False, True, True]), 0.0),
    ],
)
def test_offsets_units_and_narrow_types(y, p, want):
    assert rc.r2(y, p) == approx(want, abs=1e-12)
    assert rc.diagnose(y, p).r2 == approx(want, abs=1e-12)


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_the_scale_of_weights_is_irrelevant(scale):
    assert rc.r2(Y, P, sample_weight=Y * scale) == approx(0.6)
    assert rc.fit(Y, P, sample_weight=np.full(4, scale)).coef == approx([1.3])


GAPS = {
    "nan": [1, np.nan, 3, 4],
    "none": [1, None, 3, 4],
    "NA": pd.array([1, pd.NA, 3, 4], dtype="Int64"),
    "NA in a list": [1, pd.NA, 3, 4],
    "polars": pl.Series([1, None, 3, 4]),
    "pyarrow": pa.array([1, None, 3, 4]),
    "mask": np.ma.array([1, 2, 3, 4], mask=[0, 1, 0, 0]),
}


@pytest.mark.parametrize("gappy", GAPS.values(), ids=GAPS)
def test_missing_values(gappy):
    for check in rc.r2, rc.mae, rc.bias, rc.decompose, rc.diagnose:
        with pytest.raises(ValueError, match="y_true has 1 missing value, at row 1"):
            check(gappy, P)
    assert rc.r2(gappy, P, nan_policy="omit") == approx(11 / 14)
    with pytest.raises(ValueError, match="y_pred has 1 missing"):
        rc.r2(Y, gappy, nan_policy="omit")
    with pytest.raises(ValueError, match="y_pred has 1 missing"):
        rc.r2(Y, gappy, sample_weight=[1, 0, 1, 1])


@pytest.mark.parametrize(
    ("y", "p", "weight", "message"),
    [
        ([4, 4, 4], [1, 2, 3], None, "y_true is constant"),
        ([0.1] * 3, [0.2] * 3, None, "y_true is constant"),
        (np.full(50_001, 0.1), np.zeros(50_001), np.linspace(1, 2, 50_001), "y_true is constant"),
        ([9, 0.1, 0.1], [1, 2, 3], [0, 1, 3], "y_true is constant"),
        ([3], [7], None, "only one row"),
        ([], [], None, "no rows"),
        (Y, P[:3], None, "y_pred has 3 rows"),
        (Y, np.c_[P, P], None, "shape"),
        (Y, 2.5, None, "y_pred must be a sequence"),
        (Y, [1, 2, np.inf, -np.inf], None, "y_pred has 2 infinite values, the first at row 2"),
        (["1", "2"], [1, 2], None, "y_true holds text"),
        (pl.Series(["1", "2"]), [1, 2], None, "y_true holds text"),
        (pd.Series(pd.date_range("2020", periods=2)), [1, 2], None, "y_true holds dates"),
        (pd.Series([1, 2], dtype="category"), [1, 2], None, "y_true is categorical"),
        ([1j, 2], [1, 2], None, "y_true holds complex"),
        ([[1, 2], [3]], [1, 2], None, "y_true is ragged"),
        (iter(Y), P, None, "y_true must be a sequence"),
        (pl.LazyFrame({"y": Y}), P, None, "collect"),
        (2**60 + np.arange(4), P, None, "common origin"),
        ([10**20 + 9000 * k for k in range(4)], P, None, "common origin"),
        (Y, P, [3, 3, 3, -0.5], "sample_weight has 1 negative value, at row 3"),
        (Y, P, [0, 0, 0, 0], "sample_weight is 0"),
        (Y, P, [1, np.nan, 1, 1], "sample_weight has 1 missing"),
        (pd.Series(Y), pd.Series(Y)[::-1], None, "reindex.*to_numpy"),
        (pd.Series(Y), P, pd.Series(Y)[::-1], "sample_weight have different pandas indexes"),
        (pd.DataFrame({"a": Y, "b": P}), pl.DataFrame({"b": P, "a": Y}), None, "different orders"),
    ],
)
@pytest.mark.parametrize("check", [rc.r2, rc.assert_good_fit])
def test_bad_input_is_named(check, y, p, weight, message):
    with pytest.raises((ValueError, TypeError), match=message):
        check(y, p, sample_weight=weight)


def test_a_frame_that_mixes_nullable_and_plain_columns():
    X = pd.DataFrame({"a": pd.array([1, 2, 3, 4], dtype="Int64"), "b": [True, False, False, True]})
    assert rc.fit(X, P).coef == approx([1.3, 0.5])
    with pytest.raises(TypeError, match=r"X\['city'\] holds text"):
        rc.fit(X.assign(city=list("abab")), P)


def test_many_rows_are_summed_and_checked_as_a_whole():
    y, pred, weight = (np.tile(v, 300_000) for v in (Y, P, Y))
    assert rc.r2(y, pred, sample_weight=weight) == approx(0.6, rel=1e-12)
    assert rc.assert_no_worse(y, pred, 2 * pred - y).change == approx(-0.5)
    for bad, word in (-1, "negative"), (np.inf, "infinite"), (np.nan, "missing"):
        weight[[700_000, 1_100_000]] = bad
        with pytest.raises(ValueError, match=f"2 {word} values, the first at row 700000"):
            rc.r2(y, pred, sample_weight=weight)
