"""Bugs caught, false failures and cost of the laws, beside scikit-learn's `check_estimator`.

python -m benchmarks.laws [PART ...]

The parts are zoo, planted, solvers, mutants, correct, cost, peer, scikit-learn and libraries.
The last needs glum and XGBoost.
"""

import ast
import copy
import inspect
import sys
import time
import timeit
import warnings

import numpy as np
import statsmodels.api as sm
from hypothesis import Phase, given, settings
from scipy.optimize import nnls
from sklearn import ensemble, linear_model
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import all_estimators
from sklearn.utils.estimator_checks import check_estimator

from benchmarks import solver_zoo, zoo
from benchmarks.verdict import in_parallel
from r2check import LawViolated, check_metric, check_regressor
from r2check.strategies import designs


def lstsq(X, y):
    return np.linalg.lstsq(np.column_stack([np.ones(len(X)), X]), y)[0]


def single_lstsq(X, y):
    design = np.column_stack([np.ones(len(X)), X]).astype(np.float32)
    return np.linalg.pinv(design) @ y.astype(np.float32)


def first_slope_is_one(X, y):
    return np.insert(lstsq(X[:, 1:], y - X[:, 0]), 1, 1.0)


CORRECT = {
    **{name: (make(), {}) for name, make in zoo.CORRECT_REGRESSORS.items()},
    **{name: (metric, {"kind": "r2"}) for name, metric in zoo.CORRECT_METRICS.items()},
    "LinearRegression": (linear_model.LinearRegression(), {}),
    "statsmodels OLS": (sm.OLS, {}),
    "statsmodels WLS": (sm.WLS, {}),
    "numpy lstsq": (lstsq, {}),
    "r2_score": (r2_score, {"kind": "r2"}),
    "scaled pipeline": (make_pipeline(StandardScaler(), linear_model.LinearRegression()), {}),
    "through the origin": (linear_model.LinearRegression(fit_intercept=False), {"kind": "origin"}),
    "Ridge": (linear_model.Ridge(2.0), {"kind": "ridge"}),
    "Ridge svd, no intercept": (
        linear_model.Ridge(0.1, solver="svd", fit_intercept=False),
        {"kind": "ridge"},
    ),
    "Ridge lsqr": (linear_model.Ridge(solver="lsqr"), {"kind": "ridge", "rtol": 0.01}),
    "Ridge sparse_cg": (linear_model.Ridge(solver="sparse_cg"), {"kind": "ridge", "rtol": 0.01}),
    "Tweedie by L-BFGS": (linear_model.TweedieRegressor(alpha=0), {"kind": "glm"}),
    "float32 pinv": (single_lstsq, {"rtol": 1e-4}),
    "Lasso": (linear_model.Lasso(0.1), {"kind": "lasso"}),
    "Lasso, tight": (
        linear_model.Lasso(2, tol=1e-6, max_iter=10**5),
        {"kind": "lasso", "rtol": 0.002},
    ),
    "positive LinearRegression": (
        linear_model.LinearRegression(positive=True),
        {"kind": "nonnegative"},
    ),
    "scipy nnls": (lambda X, y: nnls(X, y)[0], {"kind": "nonnegative"}),
    "a fixed slope": (first_slope_is_one, {"kind": "constrained", "fixed": {0: 1}}),
    "forest": (ensemble.RandomForestRegressor(5), {"kind": "any"}),
    "Poisson": (linear_model.PoissonRegressor(), {"kind": "any"}),
    "weights required": (lambda X, y, w: _solver_to_mutate(X, y, w), {}),
    "booster": (ensemble.HistGradientBoostingRegressor(max_iter=5), {"kind": "any"}),
}
_MANY_SEEDS = {
    *zoo.CORRECT_REGRESSORS,
    "LinearRegression",
    "statsmodels OLS",
    "numpy lstsq",
    "r2_score",
}


def outcome(subject, seed=0, kind="ols", **options):
    try:
        if kind == "r2":
            return check_metric(subject, seed=seed, **options)
        return check_regressor(subject, seed=seed, kind=kind, **options)
    except LawViolated as violation:
        return violation


def _rows_of_counterexamples(seed):
    found = [outcome(make(), seed) for make in zoo.BUGGY_REGRESSORS.values()]
    found += [outcome(metric, seed, "r2") for metric in zoo.BUGGY_METRICS.values()]
    return [len(each.counterexample.y) if isinstance(each, LawViolated) else 0 for each in found]


def seeded_bugs():
    rows = np.array(in_parallel(_rows_of_counterexamples, [(seed,) for seed in range(5)]))
    count, names = len(zoo.BUGGY_REGRESSORS), [*zoo.BUGGY_REGRESSORS, *zoo.BUGGY_METRICS]
    print(
        f"caught on all 5 seeds: {rows[:, :count].all(axis=0).sum()} of {count} regressors,",
        end=" ",
    )
    print(f"{rows[:, count:].all(axis=0).sum()} of {len(names) - count} metrics")
    print(
        "counterexamples of 5 rows or fewer, by seed:",
        ((rows > 0) & (rows <= 5))[:, :count].sum(axis=1),
    )
    print(
        "ever missed:",
        [name for name, caught in zip(names, rows.all(axis=0), strict=True) if not caught],
    )


def _planted(solver, bug, seed):
    found = outcome(solver_zoo.Planted(solver, bug), seed, **solver_zoo.SOLVERS[solver][1])
    return len(found.counterexample.y) if isinstance(found, LawViolated) else 0


def _solver_failure(name, seed):
    solver, options = solver_zoo.CORRECT[name]
    found = outcome(solver, seed, **options)
    return f"seed {seed}, {name}: {found}" if isinstance(found, LawViolated) else ""


def planted():
    jobs = [(*planted, seed) for planted in solver_zoo.BUGS for seed in range(3)]
    rows = np.reshape(in_parallel(_planted, jobs), (-1, 3))
    missed = [bug for bug, found in zip(solver_zoo.BUGS, rows, strict=True) if not found.all()]
    print(f"caught on all 3 seeds: {len(rows) - len(missed)} of {len(rows)}. Missed: {missed}")
    print(f"counterexamples of 8 rows or fewer: {np.mean(rows[rows > 0] <= 8):.0%}", flush=True)


def solvers(seeds=50):
    jobs = [(name, seed) for name in solver_zoo.CORRECT for seed in range(seeds)]
    failures = list(filter(None, in_parallel(_solver_failure, jobs)))
    print(f"{len(failures)} false failures in {len(jobs)} checks", *failures, sep="\n\n")


def _as_any(name):
    try:
        found = outcome(dict(all_estimators("regressor"))[name](), kind="any")
    except TypeError:  # it is built from other estimators
        return ""
    return f"{name}: {found.law}" if isinstance(found, LawViolated) else "pass"


def scikit_learn():
    found = in_parallel(_as_any, [(name,) for name, _ in all_estimators("regressor")])
    failures = [each for each in found if each not in ("", "pass")]
    print(f"{found.count('pass')} regressors pass as 'any', and these fail:", *failures, sep="\n  ")


def _of_other_libraries():
    import lightgbm
    import xgboost
    from glum import GeneralizedLinearRegressor as Glum
    from glum import GeneralizedLinearRegressorCV as GlumCV

    trees = {"n_estimators": 20, "n_jobs": 1}
    return {
        **{
            f"statsmodels {c.__name__}": (c, {}) for c in (sm.OLS, sm.WLS, sm.GLS, sm.GLSAR, sm.GLM)
        },
        "statsmodels GLM, Poisson": (sm.GLM, {"kind": "glm", "loss": "poisson"}),
        "statsmodels GLM, gamma": (sm.GLM, {"kind": "glm", "loss": "gamma"}),
        "statsmodels Poisson": (sm.Poisson, {"kind": "glm", "loss": "poisson"}),
        "statsmodels Logit": (sm.Logit, {"kind": "glm", "loss": "log_loss"}),
        "statsmodels QuantReg": (sm.QuantReg, {"kind": "quantile"}),
        "statsmodels RLM": (sm.RLM, {"kind": "huber"}),
        "statsmodels fit_regularized": (
            lambda X, y: sm.OLS(y, X).fit_regularized(alpha=0.1).params,
            {"kind": "lasso", "alpha": 0.1},
        ),
        "glum, normal": (Glum(alpha=0), {}),
        "glum, Poisson": (Glum(alpha=0.1, l1_ratio=0, family="poisson"), {"kind": "glm"}),
        "glum, elastic net": (Glum(alpha=0.1, l1_ratio=0.5), {"kind": "elastic_net"}),
        # In single precision it corrupts the heap.
        "glum, cross-validated": (
            GlumCV(n_alphas=5, cv=2),
            {"kind": "any", "laws": ["learns_each_column", "weights_matter", "memory_layout"]},
        ),
        "LightGBM": (lightgbm.LGBMRegressor(verbose=-1, **trees), {"kind": "any"}),
        "XGBoost": (xgboost.XGBRegressor(**trees), {"kind": "any"}),
        "XGBoost, forest": (xgboost.XGBRFRegressor(**trees), {"kind": "any"}),
        "XGBoost, linear": (xgboost.XGBRegressor(booster="gblinear", n_jobs=1), {"kind": "any"}),
    }


def libraries():
    for name, (subject, options) in _of_other_libraries().items():
        found = outcome(subject, **options)
        print(f"{name}: {found.law if isinstance(found, LawViolated) else 'pass'}", flush=True)


def _solver_to_mutate(X, y, sample_weight=None):
    X, y = X.astype(float), y.astype(float)
    w = np.ones(len(y)) if sample_weight is None else sample_weight / sample_weight.max()
    first = np.argmax(w)
    x_mean = X[first] + w @ (X - X[first]) / w.sum()
    y_mean = y[first] + w @ (y - y[first]) / w.sum()
    A = (X - x_mean) * (w**0.5)[:, None]
    sizes = (A**2).sum(axis=0) ** 0.5
    sizes = np.where(sizes > 0, sizes, 1)
    U, s, Vt = np.linalg.svd(A / sizes, full_matrices=False)
    kept = s > 1e-12 * s[0]
    coef = Vt[kept].T @ (U[:, kept].T @ ((y - y_mean) * w**0.5) / s[kept]) / sizes
    return np.append(y_mean - x_mean @ coef, coef)


_SWAPS = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Div,
    ast.Div: ast.Mult,
    ast.Pow: ast.Mult,
}
_NAMES = {"sum": "mean", "max": "min", "argmax": "argmin", "ones": "arange"}


def _mutations(node):
    if isinstance(node, ast.BinOp):
        yield from (node.left, node.right)
        if type(node.op) in _SWAPS:
            yield ast.BinOp(node.left, _SWAPS[type(node.op)](), node.right)
    elif isinstance(node, ast.Constant) and type(node.value) in (int, float):
        yield from (
            ast.Constant(value)
            for value in (node.value + 1, node.value - 1, node.value * 1e8 + 1e-9)
        )
    elif isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Gt):
        yield from (ast.Compare(node.left, [op], node.comparators) for op in (ast.GtE(), ast.Lt()))
    elif isinstance(node, ast.Attribute) and node.attr in _NAMES:
        yield ast.Attribute(node.value, _NAMES[node.attr], node.ctx)


def mutants():
    """Every small edit to a correct solver. The survivors are printed, to be judged equivalent."""
    tree, survivors, count = ast.parse(inspect.getsource(_solver_to_mutate)), [], 0
    for node in ast.walk(tree):
        for replacement in _mutations(node):
            source, space = ast.unparse(copy.deepcopy(tree, {id(node): replacement})), {"np": np}
            exec(source, space)
            count += 1
            if not isinstance(outcome(space["_solver_to_mutate"]), LawViolated):
                survivors.append(
                    f"line {node.lineno}: {ast.unparse(node)}  ->  {ast.unparse(replacement)}"
                )
    print(f"{count - len(survivors)} of {count} mutants caught. Survivors:", *survivors, sep="\n  ")


def _false_failures(seed):
    names = [name for name in CORRECT if seed < 20 or name in _MANY_SEEDS]
    found = {name: outcome(CORRECT[name][0], seed, **CORRECT[name][1]) for name in names}
    failures = [
        f"seed {seed}, {name}: {r}" for name, r in found.items() if isinstance(r, LawViolated)
    ]
    return sum(getattr(report, "cases", 0) for report in found.values()), failures


def correct():
    cases, failures = zip(
        *in_parallel(_false_failures, [(seed,) for seed in range(50)]), strict=True
    )
    failures = [failure for each in failures for failure in each]
    print(f"{len(failures)} false failures in {sum(cases):,} cases", *failures, sep="\n\n")


def cost():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20, 3)), rng.normal(size=20)

    def in_own_calls(seed):
        call = (
            min(
                timeit.repeat(
                    lambda: linear_model.LinearRegression().fit(X, y).predict(X), number=200
                )
            )
            / 200
        )
        check = timeit.timeit(lambda: outcome(linear_model.LinearRegression(), seed), number=1)
        return round(check / call)

    print("checking LinearRegression, in its own calls:", sorted(map(in_own_calls, range(5))))
    start = time.perf_counter()
    settings(max_examples=2000)(given(designs())(lambda design: None))()
    print(f"designs(): {2000 / (time.perf_counter() - start):,.0f} a second")


def _fails_check_estimator(name):
    warnings.simplefilter("ignore")
    results = check_estimator(zoo.BUGGY_REGRESSORS[name](), on_fail=None)
    return any(result["status"] == "failed" for result in results)


def peer():
    caught = in_parallel(_fails_check_estimator, [(name,) for name in zoo.BUGGY_REGRESSORS])
    print(f"check_estimator catches {sum(caught)} of {len(caught)}")


if __name__ == "__main__":
    settings.register_profile("benchmark", database=None, phases=[Phase.generate, Phase.shrink])
    settings.load_profile("benchmark")
    parts = {"cost": cost, "zoo": seeded_bugs, "mutants": mutants, "correct": correct, "peer": peer}
    parts |= {
        "planted": planted,
        "solvers": solvers,
        "scikit-learn": scikit_learn,
        "libraries": libraries,
    }
    for part in sys.argv[1:] or parts:
        parts[part]()
