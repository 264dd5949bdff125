import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pytest import approx
from sklearn.metrics import r2_score

import r2check as rc

rng = np.random.default_rng(0)
COORDINATES = {"lat": np.linspace(-60, 60, 30), "lon": np.arange(40) * 9.0}
MODEL = xr.DataArray(3 * rng.normal(size=(30, 40)), COORDINATES, name="rain")
FIELD = MODEL + rng.normal(size=(30, 40))
AREA = np.cos(np.deg2rad(FIELD.lat))
WEIGHTED = r2_score(
    FIELD.values.ravel(), MODEL.values.ravel(), sample_weight=AREA.values.repeat(40)
)


@pytest.mark.parametrize("chunks", [None, {"lat": 7, "lon": 25}])
def test_cells_are_pooled_and_matched_by_name(chunks):
    field = FIELD.chunk(chunks) if chunks else FIELD
    assert rc.r2(field, MODEL.T, sample_weight=AREA) == approx(WEIGHTED)
    assert rc.diagnose(field, MODEL.T, sample_weight=AREA).r2 == approx(WEIGHTED)
    assert rc.assert_no_worse(field, MODEL.T, MODEL).change == 0


def test_a_reference_broadcasts_and_a_mask_is_skipped():
    zonal = FIELD.mean("lon")
    want = 1 - ((FIELD - MODEL) ** 2).sum() / ((FIELD - zonal) ** 2).sum()
    assert rc.r2(FIELD, MODEL, reference=zonal) == approx(float(want))
    north = FIELD.lat > 0
    masked = rc.r2(FIELD.where(north), MODEL.where(north), nan_policy="omit")
    assert masked == approx(r2_score(FIELD[15:].values.ravel(), MODEL[15:].values.ravel()))


def test_coordinates_are_features():
    report = rc.diagnose(FIELD + 3 * (FIELD.lat > 40), MODEL)
    assert report.findings[0].features == ("lat",)
    assert report.findings[0].rows == 5 * 40


def test_a_dataset_or_an_extra_dimension_holds_features():
    X = xr.Dataset({"a": MODEL.T, "b": MODEL.copy(data=rng.normal(size=(30, 40)))})
    for held in X, X.to_dataarray():
        assert rc.diagnose(FIELD + 2 * X.b, MODEL, X=held).findings[0].features == ("b",)
        assert rc.fit(held, MODEL + 2 * X.b).coef == approx([1, 2])


@pytest.mark.parametrize(
    ("pred", "message"),
    [
        (MODEL.sortby("lat", ascending=False), "different coordinates along 'lat'"),
        (MODEL[1:], "different coordinates along 'lat'"),
        (MODEL.rename(lat="latitude"), "has the dimensions"),
        (MODEL.mean("lon"), "broadcast_like"),
        (MODEL.values.T, "no named dimensions"),
    ],
)
def test_what_cannot_be_matched_is_refused(pred, message):
    with pytest.raises(ValueError, match=message):
        rc.r2(FIELD, pred)


def test_a_series_must_carry_the_same_labels():
    row = FIELD[0]
    assert rc.r2(row, row.to_series()) == 1
    with pytest.raises(ValueError, match="differs from the coordinates"):
        rc.r2(row, pd.Series(row.values))
