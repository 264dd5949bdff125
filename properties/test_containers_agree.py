"""The same table, in every container, gives the same report or the same refusal."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from r2check import diagnose

COLUMNS = {
    "number": lambda level, rng: level + rng.random(len(level)),
    "whole": lambda level, rng: level,
    "id": lambda level, rng: level + 10**18,
    "gappy": lambda level, rng: np.where(level == 0, np.nan, level),
    "infinite": lambda level, rng: np.where(level == 0, np.inf, level),
    "text": lambda level, rng: np.where(level == 0, None, level.astype(str)),
    "category": lambda level, rng: pd.Categorical(np.where(level == 0, None, level.astype(str))),
    "flag": lambda level, rng: level == 0,
    "date": lambda level, rng: pd.to_datetime(level * 40, unit="D"),
}
CONTAINERS = {
    "polars": (pl.from_pandas, lambda table, names: table.select(names)),
    "pyarrow": (pa.Table.from_pandas, lambda table, names: table.select(names)),
    "dict of series": (dict, lambda table, names: {name: table[name] for name in names}),
    "xarray": (lambda frame: frame.to_xarray().drop_vars("index"), lambda t, names: t[names]),
    "dask": (lambda frame: dd.from_pandas(frame, npartitions=3), lambda t, names: t[names]),
}


def outcome(table, X):
    try:
        return str(diagnose(table["y"], table["pred"], X=X, sample_weight=table["w"]))
    except (ValueError, TypeError) as error:
        return type(error)


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=3, unique=True),
    st.sampled_from([0, 3, np.nan]),
    st.integers(0, 999),
)
def test_every_container_gives_the_same_outcome(names, fault, seed):
    rng = np.random.default_rng(seed)
    levels, pred = np.sort(rng.integers(0, 4, (3, 150)))[:, ::-1], 3 * rng.normal(size=150)
    levels[1:] = rng.permuted(levels[1:], axis=1)
    frame = pd.DataFrame({name: COLUMNS[name](levels[k], rng) for k, name in enumerate(names)})
    y = pred + np.where(levels[0] == 0, fault, 0) + rng.normal(size=150)
    frame = frame.assign(y=y, pred=pred, w=rng.integers(0, 4, 150))
    want = outcome(frame, frame[names])
    for name, (convert, select) in CONTAINERS.items():
        table = convert(frame)
        assert outcome(table, select(table, names)) == want, name
