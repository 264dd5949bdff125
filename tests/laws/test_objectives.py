"""Each kind's reference against another library's optimum; its domain; and its symmetries."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from sklearn import linear_model as lm

from benchmarks.laws import lstsq
from r2check import LawViolated, Quantile, Tweedie, check_regressor
from r2check._losses import SQUARED_ERROR, LogLoss
from r2check.laws._case import Case
from r2check.laws._engine.cases import cases
from r2check.laws._objectives import METRICS, REGRESSORS
from r2check.laws._objectives.base import Terms

TIGHT = {"tol": 1e-10, "max_iter": 10_000}
OPTIMA = [
    ("ridge", {"alpha": 2}, lm.Ridge(2)),
    ("elastic_net", {"alpha": 0.3, "l1_ratio": 0.4}, lm.ElasticNet(0.3, l1_ratio=0.4, **TIGHT)),
    ("glm", {"loss": SQUARED_ERROR, "alpha": 0.2}, lm.TweedieRegressor(alpha=0.2, **TIGHT)),
    ("glm", {"loss": Tweedie(1), "alpha": 0.2}, lm.PoissonRegressor(alpha=0.2, **TIGHT)),
    ("glm", {"loss": Tweedie(2), "alpha": 0.2}, lm.GammaRegressor(alpha=0.2, **TIGHT)),
    ("glm", {"loss": LogLoss()}, lm.LogisticRegression(C=0.5, **TIGHT)),
    ("quantile", {"loss": Quantile(0.7), "alpha": 0}, lm.QuantileRegressor(quantile=0.7, alpha=0)),
    ("huber", {"alpha": 0.1}, lm.HuberRegressor(alpha=0.1, **TIGHT)),
]
RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(30, 2)), RNG.normal(size=30)


def terms_of(kind, shown=lambda name: None, **options):
    objective = (METRICS | REGRESSORS)[kind].stated(options, shown)
    return Terms(objective, rtol=objective.default_rtol)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("kind", "options", "solver"), OPTIMA, ids=lambda v: str(v)[:24])
def test_the_reference_is_the_optimum_on_plenty_of_cases(kind, options, solver):
    terms = terms_of(kind, {"C": getattr(solver, "C", None)}.get, **options)
    drawn = [each for each in cases(terms, 0, 30) if each.family.name in ("plain", "plain values")]
    assert len(drawn) >= 3
    for each in drawn:
        model = solver.fit(each.case.X, each.case.y, each.case.sample_weight)
        is_classifier = hasattr(model, "predict_proba")
        want = (
            model.predict_proba(each.case.X)[:, 1] if is_classifier else model.predict(each.case.X)
        )
        assert each.case.norm(each.reference.fitted - want) < 1e-4 * each.case.norm(each.case.y)


def test_a_rank_that_is_a_matter_of_opinion_is_outside_the_domain():
    terms = replace(terms_of("ols"), strict=True)
    aliased, unclear, clear = (
        terms.reference(Case(np.c_[X, X[:, 0] + gap * Y], Y**2)) for gap in (0, 1e-11, 1e-3)
    )
    assert aliased.deficient and unclear is None and not clear.deficient


@pytest.mark.parametrize("kind", ["ols", "constrained"])
def test_the_tolerance_and_the_domain_follow_the_unit_of_y(kind):
    terms = terms_of(kind, intercept=True)
    tolerances = [terms.reference(Case(X, unit * Y)).tolerance / unit for unit in (1e-20, 1, 1e20)]
    assert tolerances == approx([tolerances[1]] * 3, 1e-9, 0)
    assert 1e-15 < tolerances[1] / np.linalg.norm(Y) < 1e-12
    assert terms.reference(Case(X, 1e-3 * (Y + 1e14))) is None


def test_terms_that_cancel_widen_a_constrained_fits_tolerance():
    terms, twins = terms_of("constrained", fixed={0: 1e6}), np.c_[X[:, 0], X[:, 0] + X[:, 1] / 1e6]
    assert terms.objective.size_of_terms(Case(twins, Y), Y, np.array([1e6, -1e6])) == approx(
        2e6 * np.linalg.norm(X[:, 0]), 1e-4
    )


def test_any_metric_is_tried_only_on_positive_values_that_vary():
    terms = Terms(METRICS["any"]())
    pred, y = abs(X[:, :1]), abs(Y)
    assert terms.reference(Case(pred, y))
    assert not any(terms.reference(Case(*each)) for each in [(pred, Y), (pred, y**0), (pred**0, y)])


def test_a_fixed_intercept_goes_only_with_a_constrained_fit():
    with pytest.raises(ValueError, match="constrained"):
        check_regressor(lm.Ridge(), kind="ridge", intercept=3.0)
    assert (
        terms_of("ridge", alpha=1, intercept="penalized").objective.penalty.intercept == "penalized"
    )


def test_a_fit_through_the_origin_is_told_how_to_declare_it():
    def without_intercept(X, y):
        return lm.Ridge(fit_intercept=False).fit(X, y)

    with pytest.raises(LawViolated, match="intercept=False"):
        check_regressor(without_intercept, kind="ridge", alpha=1, seed=0)


def huber(X, y):
    return lm.HuberRegressor(alpha=0, max_iter=1000).fit(X, y)


@pytest.mark.parametrize(
    ("law", "subject", "options"),
    [
        ("x_equivariance", lambda X, y: np.append(lstsq(X[:, :1], y), 0 * X[0, 1:]), {}),
        ("y_equivariance", lambda X, y: lstsq(X, y + 1)[1:], {"kind": "origin"}),
        ("y_equivariance", lambda X, y: huber(X, np.minimum(y, np.median(y))), {"kind": "huber"}),
    ],
    ids=["only the first column", "a shift without an intercept", "only one tail"],
)
def test_each_part_of_a_symmetry_is_tried(law, subject, options):
    with pytest.raises(LawViolated, match=law):
        check_regressor(subject, laws=[law], seed=0, max_examples=30, **options)
