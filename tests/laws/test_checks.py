import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.database import InMemoryExampleDatabase
from sklearn import ensemble, linear_model
from sklearn.metrics import r2_score

from benchmarks import zoo
from benchmarks.laws import CORRECT, lstsq
from r2check import CheckFailed, LawViolated, _settings, check_metric, check_regressor, fit
from r2check.laws import check_regressor_on, law, list_laws
from r2check.strategies import designs, predictions

NEED_MANY_ROWS = (
    "DropsTail64",
    "DropsTail256",
    "DropsTail1000",
    "MeanOfBatchMeans",
    "mean_of_batches",
)


def violation(check, *arguments, **options):
    with pytest.raises(LawViolated) as caught:
        check(*arguments, **options)
    return caught.value


def assert_reproduces(error):
    lines = str(error).partition("To reproduce it")[2].splitlines()[2:]
    assert len(lines) <= 8
    again = violation(exec, "\n".join(line.strip() for line in lines), {})
    assert again.law == error.law


@pytest.mark.parametrize("name", zoo.BUGGY_REGRESSORS | zoo.BUGGY_METRICS)
def test_seeded_bugs_get_small_counterexamples_that_reproduce(name):
    if name in zoo.BUGGY_METRICS:
        error = violation(check_metric, zoo.BUGGY_METRICS[name])
    else:
        error = violation(check_regressor, zoo.BUGGY_REGRESSORS[name]())
    assert len(error.counterexample.y) <= 5 or name in NEED_MANY_ROWS
    assert_reproduces(error)


@pytest.mark.parametrize("name", CORRECT)
def test_correct_subjects_pass(name):
    subject, options = CORRECT[name]
    check = check_metric if options.get("kind") == "r2" else check_regressor
    assert check(subject, **{k: v for k, v in options.items() if v != "r2"}).cases >= 5


@pytest.mark.parametrize(
    ("subject", "options"),
    [
        (linear_model.LinearRegression(fit_intercept=False), {}),
        (linear_model.LinearRegression(), {"kind": "origin"}),
        (linear_model.LinearRegression(), {"kind": "nonnegative"}),
        (linear_model.LinearRegression(), {"kind": "constrained", "fixed": {0: 1}}),
        (linear_model.LinearRegression(copy_X=False), {}),
        (linear_model.Ridge(1.001), {"kind": "ridge", "alpha": 1}),
        (linear_model.Lasso(0.15), {"kind": "lasso", "alpha": 0.1}),
        (linear_model.ElasticNet(0.1), {"kind": "lasso"}),
        (linear_model.Ridge(0.5), {"rtol": 1e-3}),
        (
            lambda X, y: np.maximum(lstsq(X, y), [-np.inf] + [0] * X.shape[1]),
            {"kind": "nonnegative"},
        ),
        (lambda X, y: lstsq(X, y)[::-1], {}),
        (lambda X, y: None, {}),
        (zoo.MutatesX(), {"kind": "any"}),
        (zoo.PredictRecentres(), {"kind": "any"}),
        (ensemble.RandomForestRegressor(3, warm_start=True), {"kind": "any"}),
    ],
)
def test_a_subject_that_is_not_its_kind_fails(subject, options):
    assert violation(check_regressor, subject, **options).counterexample.y.size


def test_strict_finds_a_solver_that_drops_a_small_column():
    """scikit-learn 1.9.1 does this. A later version may not, and then there is nothing to find."""
    X, y = [[0, 0], [1e7, 0], [0, 1], [1e7, 1]], [0, 0, 1, 1]
    if linear_model.LinearRegression().fit(X, y).score(X, y) > 0.99:
        pytest.skip("this scikit-learn keeps the column")
    error = violation(check_regressor, linear_model.LinearRegression(), strict=True)
    assert error.counterexample.X.shape[0] <= 4
    assert_reproduces(error)


def clips_a_binary_target(X, y):
    coef, limits = lstsq(X, y), (0, 1) if np.isin(y, [0, 1]).all() and np.ptp(y) else (None, np.inf)
    return lambda new: (coef[0] + new @ coef[1:]).clip(*limits)


def skips_a_row_of_a_sorted_feature(X, y):
    first = int(len(y) > 8 and (np.diff(X[:, 0]) > 0).all())
    return lstsq(X[first:], y[first:])


def takes_a_sentinel_for_missing(X, y):
    return lstsq(np.where(X == -999, 0, X), y)


@pytest.mark.parametrize(
    "subject",
    [clips_a_binary_target, skips_a_row_of_a_sorted_feature, takes_a_sentinel_for_missing],
)
def test_bugs_that_need_data_of_a_familiar_kind_are_found(subject):
    violation(check_regressor, subject)


def test_a_failure_explains_itself():
    wrong, close = (
        violation(check_regressor, bug()) for bug in (zoo.NoIntercept, zoo.RelativeRidge)
    )
    assert wrong.law == "residuals_sum_to_zero" and "decomposition" in wrong.also_broken
    assert "It is wrong" in str(wrong) and "against a tolerance" in str(wrong)
    assert "It is imprecise" in str(close)
    assert str(violation(check_regressor, zoo.NoIntercept())) == str(wrong)


def test_state_in_a_mutable_default_is_found():
    class Leaky:
        def __init__(self, memory={}):  # noqa: B006
            self.memory = memory

        def fit(self, X, y):
            self.memory["fit"] = fit(X, y)

        def predict(self, X):
            return self.memory["fit"].predict(X)

    assert violation(check_regressor, Leaky()).law == "instances_are_independent"


def test_selecting_and_excusing_laws():
    assert "swap_symmetry" in {each.name for each in list_laws()} - {
        each.name for each in list_laws("ridge")
    }
    assert list(check_regressor(zoo.MutatesX(), laws=["row_order"]).laws) == ["row_order"]
    excuse = {"score_is_r2": "it scores the other way round"}
    assert (
        "score_is_r2"
        not in check_regressor(zoo.ScoreSwapsArguments(), expected_failures=excuse).laws
    )
    with pytest.raises(CheckFailed, match="but obeys it"):
        check_regressor(zoo.CentredSVD(), expected_failures=excuse, max_examples=10)


@law
def never_negative(trial):
    """Predictions are 0 or more."""
    assert trial.fitted.min() >= 0


def test_a_users_own_law():
    error = violation(check_regressor, lstsq, extra_laws=[never_negative])
    assert "Predictions are 0 or more" in str(error)
    assert_reproduces(error)


def test_a_fault_in_a_law_is_not_blamed_on_the_subject():
    with pytest.raises(ZeroDivisionError):
        check_regressor(lstsq, extra_laws=[lambda trial: 1 / 0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "OLS"}, "kind"),
        ({"kind": "ridge"}, "Pass alpha="),
        ({"kind": "constrained"}, "needs intercept="),
        ({"fixed": {0: 1}}, "goes with"),
        ({"kind": "constrained", "bounds": {0: (1, 0)}}, "infeasible"),
        ({"laws": ["symmetry"]}, "not known"),
        ({"laws": []}, "nothing would be checked"),
        ({"laws": ["score_is_r2"]}, "does not apply"),
        ({"tol": 1}, "unexpected keyword"),
        ({"rtol": 2}, "rtol"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        check_regressor(lstsq, **options)


def test_one_data_set_must_be_fair():
    with pytest.raises(ValueError, match="ill-conditioned"):
        check_regressor_on(lstsq, 1.7e9 + np.arange(3), [0, 1, 2])


@pytest.fixture
def profile():
    def load(**options):
        settings.register_profile(
            "under test", settings.get_profile("seeded"), derandomize=False, **options
        )
        settings.load_profile("under test")

    yield load
    settings.load_profile("seeded")


def test_the_profile_and_the_seed_decide_the_cases(profile, monkeypatch):
    def targets(**options):
        seen = []
        check_regressor(
            lambda X, y: seen.append(y.sum()) or lstsq(X, y), laws=["optimal_fit"], **options
        )
        return seen

    profile(max_examples=20)
    few = targets()
    assert few == targets() != targets(seed=1)
    monkeypatch.setitem(_settings.overrides[-1], "seed", 1)  # as --hypothesis-seed does
    assert targets() == targets(seed=1)
    profile(max_examples=60)
    assert len(targets()) > 2 * len(few)


def test_a_failure_is_saved_replayed_first_and_forgotten_once_fixed(profile):
    database, calls, bug = InMemoryExampleDatabase(), [], [1.0]
    profile(database=database)

    def solver(X, y):
        calls.append(y.tolist())
        return lstsq(X, y) + bug[0] * (X.shape[1] > 2)

    first = violation(check_regressor, solver)
    check_regressor(lstsq, max_examples=5)  # another subject's pass must not clear it
    calls.clear()
    violation(check_regressor, solver)
    assert calls[0] == first.counterexample.y.tolist()
    bug[0] = 0.0
    check_regressor(solver, max_examples=5)
    assert not any(database.data.values())


@given(
    designs(
        noise=0, dummies=(0, 3), condition=(1, 1e3), x_offset=(0, 9), spread=(0.1, 9), weights=True
    )
)
def test_designs_have_full_rank_and_their_true_coefficients(d):
    design = np.column_stack([np.ones(len(d.y)), d.X])
    used = slice(None) if d.sample_weight is None else d.sample_weight > 0
    assert np.linalg.matrix_rank(design[used]) == design.shape[1] < len(design[used])
    assert d.intercept + d.X @ d.coef == pytest.approx(d.y, abs=1e-8)


@given(designs(rank_deficient=True, values=["normal", "integer"]))
def test_designs_are_deficient_when_asked(d):
    assert np.linalg.matrix_rank(np.column_stack([np.ones(len(d.y)), d.X])) <= d.X.shape[1]


@given(designs(rows=200, coef=[2, -1, 0.5], intercept=7, noise=0, condition=1e4, x_scale=1e3))
def test_designs_take_the_truth_and_the_conditioning(d):
    assert d.y == pytest.approx(7 + d.X @ [2, -1, 0.5])
    assert 3e3 < np.linalg.cond(d.X) < 1e5


@given(predictions(weights=True, values="integer"))
def test_predictions_always_have_an_r2(p):
    assert np.isfinite(r2_score(p.y_true, p.y_pred, sample_weight=p.sample_weight))
    assert np.ptp(p.y_true if p.sample_weight is None else p.y_true[p.sample_weight > 0])
