"""Reference results from R and NIST. They live outside the repository, so their tests may skip."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parent.parent
FOLDER = Path(os.environ.get("R2CHECK_REFERENCE", ROOT.parent / "shared" / "reference"))
needed = pytest.mark.skipif(
    not FOLDER.is_dir(), reason="no reference data: set R2CHECK_REFERENCE to its folder"
)


def load(name):
    return json.loads((FOLDER / name).read_text()) if FOLDER.is_dir() else {}


def each(name, key):
    """Run a test once for each record."""
    records = load(name).get(key, [])
    cases = [pytest.param(record, id=record["id"]) for record in records]
    return pytest.mark.parametrize("record", cases or [pytest.param(None, marks=needed)])


def table(name, folder="datasets"):
    return pd.read_csv(FOLDER / folder / f"{name}.csv", dtype=str).map(float)


def nist(name):
    spec, data = load("nist/certified.json")[name], table(name, "nist")
    X = data[spec["x"]].to_numpy()
    if spec["degree"]:
        X = np.vander(X[:, 0], spec["degree"] + 1, increasing=True)[:, 1:]
    return spec, X, data["y"].to_numpy()
