import itertools
import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from scipy.optimize import lsq_linear

from r2check import fit, r2_1to1, uncentered_r2
from tests import reference

DATA = Path(__file__).parents[1] / "data"
NIST = [
    *("Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"),
    *(f"Wampler{k}" for k in range(1, 6)),
]


@reference.each("r_fits.json", "fits")
def test_matches_r(record):
    data, want = reference.table(record["dataset"]), record["expected"]
    weight = data[record["weights"]] if record["weights"] else None
    equations = record["constraints"]
    model = fit(
        data[record["x"]],
        data[record["y"]],
        intercept=record["intercept"],
        fixed=record["fixed"],
        bounds=record["bounds"],
        offset=data[record["offset"]] if record["offset"] else None,
        constraints=equations and (equations["R"], equations["q"]),
        sample_weight=weight,
    )
    parts = model.decomposition
    assert (model.n, model.rank, model.df_resid) == (want["n"], want["rank"], want["df_resid"])
    assert list(model.active_bounds) == want["active_bounds"]
    assert model.fitted == approx(want["fitted"], rel=1e-9, abs=1e-10)
    for name in ("sst", "ssr", "sse", "cross_term"):
        assert getattr(parts, name) == approx(want[name], rel=1e-9, abs=1e-10 * want["sst"])
    assert parts.holds == (abs(want["cross_term"]) < 1e-9 * want["sst"])
    got = {
        "r2": model.r2,
        "r2_uncentered": uncentered_r2(model.y, model.fitted, sample_weight=model.sample_weight),
        "sigma": model.sigma,
        "press": model.press,
        "max_hat": model.leverage.max(),
        "max_cooks": model.cooks_distance.max(),
    }
    for name, value in got.items():
        expected = np.nan if want[name] is None else want[name]
        assert value == approx(expected, rel=1e-9, nan_ok=True), name
    if want.get("coef"):
        assert model.intercept == approx(want["intercept"], rel=1e-9)
        assert model.coef == approx([want["coef"][name] for name in record["x"]], rel=1e-9)


@reference.needed
@pytest.mark.parametrize("name", NIST)
def test_nist_digits(name):
    spec, X, y = reference.nist(name)
    model = fit(X, y, intercept=spec["intercept"])
    got = np.r_[model.intercept, model.coef] if spec["intercept"] else model.coef
    digits = 7 if name == "Filip" else 13
    assert got == approx(np.array(spec["coef"], float), rel=10.0**-digits, abs=0)
    assert model.sigma == approx(float(spec["residual_sd"]), rel=10.0**-digits, abs=1e-14)


def exact_fit(X, y, w):
    """The normal equations, solved in rational arithmetic."""
    rational = np.vectorize(Fraction, otypes=[object])
    A = rational(np.column_stack([np.ones(len(y)), X, y]))
    M = (A.T * rational(w))[:-1] @ A
    for i in range(len(M)):
        M[i] /= M[i, i]
        for j in set(range(len(M))) - {i}:
            M[j] -= M[j, i] * M[i]
    return M[:, -1].astype(float)


@pytest.mark.parametrize("seed", range(30))
def test_hard_problems_match_rational_arithmetic(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 1, 25) + rng.choice([0, 1, 10])
    X = np.vander(x, rng.integers(2, 7), increasing=True)[:, 1:]
    y = X.sum(axis=1) + 1 + rng.normal(size=25) * rng.choice([1e-6, 1, 1e4])
    w = rng.uniform(0.1, 10, 25) if seed % 2 else np.ones(25)
    model = fit(X, y, sample_weight=w)
    assert np.r_[model.intercept, model.coef] == approx(exact_fit(X, y, w), rel=1e-13, abs=0)


def test_one_to_one_as_r_computes_it():
    data = pd.read_csv(DATA / "one_to_one.csv")
    want = json.loads((DATA / "one_to_one.json").read_text())
    line = fit(data.x, data.y, intercept=False, fixed={"x": 1})
    assert r2_1to1(data.x, data.y) == approx(want["r2_one_to_one"]) == line.r2
    assert r2_1to1(data.y, data.x) == approx(want["r2_one_to_one_swapped"])
    assert fit(data.x, data.y).r2 == approx(want["r2_ols"]) == fit(data.y, data.x).r2
    assert (line.fitted == data.x).all()
    assert "sigma 1.438 on 100 degrees of freedom" in str(line)


def test_zero_weights_count_in_nothing():
    model = fit(range(1, 7), [1, 3, 2, 5, 9, 1e300], sample_weight=[1, 1, 1, 1, 0, 0])
    assert (model.adjusted_r2, model.df_resid) == (approx(0.53714, abs=1e-5), 2)
    assert model.fitted[4:] == approx([5.5, 6.6])


X5, Y5 = np.arange(1.0, 6), np.array([1.0, 3, 2, 5, 4])


@pytest.mark.parametrize(
    ("X", "y", "intercept", "r2", "rank"),
    [
        ([1, 2, 3, 4], [11, 10, 12, 11], False, -36.65, 1),
        ([[1, 0], [1, 0], [0, 1], [0, 1]], [10, 12, 11, 13], False, 0.2, 2),
        (1.7e9 + 60 * X5, Y5, True, 0.64, 2),
        (1e15 + X5, Y5, True, 0.64, 2),
        (np.c_[np.ones(5), 1.7e9 + X5], Y5, False, 0.64, 2),
        ([[0, 0], [1e7, 0], [0, 1], [1e7, 1]], [0, 0, 1, 1], True, 1.0, 3),
        (np.c_[X5, X5 + 2], Y5, True, 0.64, 2),
        (np.c_[X5, 0.1 * X5 + 1e9], Y5, True, 0.64, 2),
        (np.c_[X5, np.full(5, 0.1), np.zeros(5)], Y5, True, 0.64, 2),
        (np.c_[X5 * 1e-200, X5 * 1e200], Y5 * 1e-100, True, 0.64, 2),
        (X5, Y5 * 1e160, True, 0.64, 2),
        (X5, Y5 + 1e12, True, 0.64, 2),
        (np.empty((5, 0)), Y5, True, 0.0, 1),
        (np.eye(5, 9), Y5, True, 1.0, 5),
    ],
)
def test_awkward_designs(X, y, intercept, r2, rank):
    model = fit(X, y, intercept=intercept)
    assert (model.r2, model.rank) == (approx(r2, abs=1e-9), rank)
    assert model.leverage.sum() == approx(rank, rel=1e-6)
    assert model.predict(X) == approx(model.fitted, rel=1e-6, abs=1e-9 * np.max(y))


@pytest.mark.parametrize("rows", [50, 30_000])
def test_rank_of_a_dummy_trap(rows):
    rng = np.random.default_rng(0)
    X = np.c_[np.eye(4)[np.arange(rows) % 4], rng.normal(size=(rows, 2)) * [1e-9, 1e9]]
    assert fit(np.c_[X, X[:, 4] * 3 + X[:, 0] * 1e-9], rng.normal(size=rows)).rank == 6


@pytest.mark.parametrize("seed", range(40))
def test_bounds_match_scipy_in_any_units(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(12, 5)) + rng.normal(size=(12, 1)), rng.normal(size=12)
    low, high = rng.uniform(-0.3, 0.1, 5), rng.uniform(0.11, 0.4, 5)
    want = lsq_linear(X, y, (low, high), method="bvls", tol=1e-14).x
    units = 10.0 ** rng.integers(-12, 12, 5)
    bounds = dict(enumerate(zip(low / units, high / units, strict=True)))
    assert fit(X * units, y, intercept=False, bounds=bounds).coef * units == approx(want)


def best_on_simplex(X, y):
    """Try every face."""
    errors = []
    for size in range(1, X.shape[1] + 1):
        for face in itertools.combinations(range(X.shape[1]), size):
            A, b = X[:, face[1:]] - X[:, face[:1]], y - X[:, face[0]]
            coef = np.linalg.lstsq(A, b)[0]
            if (coef >= 0).all() and coef.sum() <= 1:
                errors.append(((b - A @ coef) ** 2).sum())
    return min(errors)


@pytest.mark.parametrize("seed", range(60))
def test_equations_with_bounds_reach_the_best_face(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(-3, 4, (rng.integers(3, 9), 5)).astype(float), None
    if seed % 3 == 0:
        X[:, 1] = X[:, 0]
    y = rng.integers(-5, 6, len(X)).astype(float)
    units = 10.0 ** rng.integers(-6, 6, 5) if seed % 2 else np.ones(5)
    bounds = {j: (0, 1 / units[j]) for j in range(5)}
    equations = ([units, 2 * units], [1, 2])
    model = fit(X * units, y, intercept=False, bounds=bounds, constraints=equations)
    assert model.coef @ units == approx(1)
    assert model.coef.min() >= 0
    assert model.residuals @ model.residuals == approx(best_on_simplex(X, y), abs=1e-9)


def test_predicted_r2_is_leave_one_out():
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(12, 2)), rng.normal(size=12)
    A = np.c_[np.ones(12), X]
    left_out = [
        y[i] - A[i] @ np.linalg.lstsq(np.delete(A, i, 0), np.delete(y, i))[0] for i in range(12)
    ]
    want = 1 - np.sum(np.square(left_out)) / (12 * y.var())
    model = fit(X, y)
    X[:], y[:] = 0, 0  # what is computed on demand must not follow the caller's arrays
    assert model.predicted_r2 == approx(want)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"constraints": ([[1, 1], [2, 2]], [1, 3])}, "contradictory"),
        ({"constraints": ([[0, 0]], [1])}, "contradictory"),
        ({"constraints": ([[1, 0]], [1]), "fixed": {"a": 2}}, "contradictory"),
        ({"constraints": ([1, 1], 5), "bounds": {"a": (0, 1), "b": (0, 1)}}, "infeasible"),
        ({"fixed": {"a": 2}, "bounds": {"a": (0, 1)}}, "contradicts its bounds"),
        ({"bounds": {"a": (1, 0)}}, "infeasible"),
        ({"fixed": {"c": 1}}, "column 'c'"),
        ({"fixed": {"a": 1, 0: 2}}, "twice"),
        ({"constraints": ([[1, 1, 1]], [1])}, "none for the intercept"),
        ({"intercept": float("nan")}, "intercept"),
        ({"sample_weight": [0] * 5}, "sample_weight"),
    ],
)
def test_impossible_requests_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        fit(pl.DataFrame({"a": X5, "b": X5**2}), Y5, **options)


def test_predict_refuses_to_guess():
    X = pd.DataFrame({"a": X5, "b": X5**2})
    with pytest.raises(ValueError, match="columns"):
        fit(X, Y5).predict(X[["b", "a"]])
    with pytest.raises(ValueError, match="offset"):
        fit(X, Y5, offset=X5).predict(X)
    with pytest.raises(ValueError, match="X has 1 missing value, at row 2"):
        fit([1, 2, None, 4, 5], Y5)


def test_summary_names_each_term_and_its_role():
    X = pd.DataFrame({"a": X5, "b": X5**2, "c": X5**3})
    text = str(fit(X, Y5, fixed={"a": 1}, bounds={"b": (1, None)}))
    assert [line.split()[0] for line in text.splitlines()[1:5]] == ["intercept", "a", "b", "c"]
    assert "fixed" in text and "at its bound" in text and "does not hold" in text
    assert "undefined" in str(fit(X5, np.full(5, 0.1)))
