"""Every law can fail by itself, and the kinds beyond least squares tell right from wrong."""

from functools import partial

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import find
from scipy import sparse
from sklearn import ensemble, linear_model, metrics
from sklearn.base import BaseEstimator

from benchmarks import solver_zoo, zoo
from benchmarks.laws import lstsq
from r2check import LawViolated, check_metric, check_regressor, fit
from r2check.laws import list_laws
from r2check.strategies import designs
from tests.laws.test_checks import violation
from tests.reference import ROOT

REGRESSOR_KINDS = "ols", "any", "quantile", "nonnegative"
OPTIONS = {"max_examples": 40, "seed": 0}


class Faulty(BaseEstimator):
    """Least squares, with a fault on each of the less usual paths."""

    def fit(self, X, y):
        X = 2 * X.toarray() if sparse.issparse(X) else X
        self.line_ = lstsq(X, y if y.ndim == 1 else y[:, ::-1])
        return self

    partial_fit = fit

    def predict(self, X):
        return self.line_[0] + (X.toarray() if sparse.issparse(X) else X) @ self.line_[1:]

    def __setstate__(self, state):
        vars(self).update({name: 0 * value for name, value in state.items() if name == "line_"})


class RobustErrors(sm.OLS):
    def fit(self):
        return super().fit(cov_type="HC0")


def drops_the_last_row(X, y, sample_weight=None):
    return fit(X[:-1], y[:-1])


def depends_on_storage(X, y):
    return lstsq(X, y) * (1 + (X.dtype != float) + (not X.flags.c_contiguous))


def grows_worse(X, y):
    return lstsq(X, y) / X.shape[1] ** 2


def predicts_42(X, y, sample_weight=None):
    return lambda X: np.full(len(X), 42.0)


SUBJECTS = [
    Faulty(),
    RobustErrors,
    drops_the_last_row,
    depends_on_storage,
    grows_worse,
    predicts_42,
    lambda X, y: 1 / 0,
    lambda X, y: lstsq(X, y) + np.random.default_rng().random(),
    *(make() for make in zoo.BUGGY_REGRESSORS.values()),
]
METRICS = [
    lambda y, pred: np.nan,
    lambda y, pred: 0.5 + np.ravel(y)[0] + np.ravel(pred)[0] + (not y.flags.c_contiguous),
    lambda y, pred: np.random.default_rng().random(),
    lambda y, pred: np.multiply(y, 2, out=y).sum(),
    lambda y, pred, sample_weight=(1,): np.sum(sample_weight) + np.max(sample_weight),
    *zoo.BUGGY_METRICS.values(),
]


def laws_of(*kinds):
    return {law.name: kind for kind in reversed(kinds) for law in list_laws(kind)}.items()


def fails_alone(check, subject, name, **options):
    try:
        check(subject, laws=[name], **OPTIONS, **options)
    except LawViolated as error:
        return error.law == name
    except ValueError:  # the law does not apply to this subject
        return False
    return False


@pytest.mark.parametrize(("name", "kind"), laws_of(*REGRESSOR_KINDS))
def test_every_law_of_regressors_can_fail(name, kind):
    options = {"kind": kind, "supports": ["sparse", "multi_output"]}
    subjects = SUBJECTS
    if kind == "quantile":
        subjects = [solver_zoo.Planted("quantile", "flips the quantile")]
        options = solver_zoo.SOLVERS["quantile"][1]
    assert any(fails_alone(check_regressor, each, name, **options) for each in subjects)
    assert f"`{name}`" in (ROOT / "docs" / "laws.md").read_text()


@pytest.mark.parametrize(("name", "kind"), laws_of("r2", "mae"))
def test_every_law_of_metrics_can_fail(name, kind):
    options = {"kind": kind, "supports": ["multi_output"]}
    assert any(fails_alone(check_metric, each, name, **options) for each in METRICS)
    assert f"`{name}`" in (ROOT / "docs" / "laws.md").read_text()


@pytest.mark.parametrize("name", solver_zoo.CORRECT)
def test_correct_solvers_pass(name):
    solver, options = solver_zoo.CORRECT[name]
    assert check_regressor(solver, **OPTIONS, **options).cases >= 10


@pytest.mark.parametrize(("solver", "bug"), solver_zoo.BUGS[::2])
def test_planted_bugs_are_caught(solver, bug):
    options = solver_zoo.SOLVERS[solver][1]
    if solver == "tree":
        options = options | {"extra_laws": ["weights_as_repetition", "row_order"]}
    assert violation(check_regressor, solver_zoo.Planted(solver, bug), seed=0, **options).law


def test_another_convention_is_named():
    def on_the_mean(X, y):
        return linear_model.Ridge(len(y)).fit(X, y)

    error = violation(check_regressor, on_the_mean, kind="ridge", alpha=1, **OPTIONS)
    assert "penalty_on" in str(error)
    assert check_regressor(on_the_mean, kind="ridge", alpha=1, penalty_on="mean", **OPTIONS).cases


@pytest.mark.parametrize(
    ("kind", "metric"),
    [
        ("mse", metrics.mean_squared_error),
        ("rmse", metrics.root_mean_squared_error),
        ("mae", metrics.mean_absolute_error),
    ],
)
def test_metrics_are_held_to_their_own_formula(kind, metric):
    assert check_metric(metric, kind=kind, **OPTIONS).cases
    other = "mae" if kind != "mae" else "rmse"
    assert violation(check_metric, metric, kind=other, laws=["definition"], **OPTIONS).law


def test_assume_narrows_the_cases_but_not_to_nothing():
    check = partial(check_regressor, lambda X, y: lstsq(X, y) * (X.shape[1] < 4), **OPTIONS)
    assert violation(check).law
    assert check(assume=lambda case: case.X.shape[1] < 3).cases
    with pytest.raises(ValueError, match="assume"):
        check(assume=lambda case: False)


def test_designs_reach_every_size_and_shrink():
    assert len(find(designs(rows=(10, 5000)), lambda d: len(d.y) > 1000).y) == 1001
    assert find(designs(), lambda d: len(d.y) > 6).X.shape == (7, 1)


def test_rtol_does_not_hide_a_solver_that_stops_short():
    def through_csr(X, y):
        return linear_model.LinearRegression().fit(sparse.csr_matrix(X), y)

    with pytest.raises(LawViolated, match="optimal_fit"):
        check_regressor(through_csr, rtol=1e-4, laws=["optimal_fit"], seed=0)
    assert check_regressor(lstsq, rtol=1e-4, laws=["optimal_fit"], **OPTIONS)


def test_a_reproduction_keeps_options_that_the_signature_hides():
    class Hidden(linear_model.Ridge):
        def __init__(self, **options):
            super().__init__(**options)

        def get_params(self, deep=True):
            return {"alpha": self.alpha, "tol": self.tol}

        def __repr__(self):
            return "Hidden(...)"

    with pytest.raises(LawViolated, match=r"Hidden\(alpha=7\)"):
        check_regressor(Hidden(alpha=7), **OPTIONS)


def test_a_booster_need_not_learn_a_column_that_its_leaves_cannot_split():
    booster = ensemble.HistGradientBoostingRegressor(max_iter=5)
    assert check_regressor(booster, kind="any", laws=["learns_each_column"], seed=8).cases
