"""`check_regressor`, `check_metric` and `parametrize_with_laws`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from r2check import _options
from r2check._errors import LawViolated, hide_on_failure
from r2check._inputs.arrays import ArrayLike
from r2check._losses import LossLike
from r2check.laws._catalogue import LAWS
from r2check.laws._engine.check import Check, Laws, LawsReport
from r2check.laws._engine.definition import Law
from r2check.laws._objectives import KINDS, METRICS, REGRESSORS
from r2check.laws._objectives.base import Objective

if TYPE_CHECKING:
    import pytest

__tracebackhide__ = hide_on_failure

RegressorKind = Literal[
    "ols",
    "origin",
    "ridge",
    "lasso",
    "elastic_net",
    "nonnegative",
    "constrained",
    "glm",
    "quantile",
    "huber",
    "any",
]
MetricKind = Literal["r2", "mse", "rmse", "mae", "any"]
_OBJECTIVE = (
    "loss",
    "alpha",
    "l1_ratio",
    "penalty_on",
    "intercept",
    "fixed",
    "bounds",
    "constraints",
)
_DOMAIN = "rtol", "strict", "weights", "rank_deficient", "columns", "supports", "assume"
_OPTIONS = _OBJECTIVE + _DOMAIN


def check_of(
    subject: object, kinds: dict[str, type[Objective]], arguments: Mapping[str, Any]
) -> Check:
    """From the arguments of one of the public functions."""
    options = {name: arguments[name] for name in _OPTIONS if arguments.get(name) is not None}
    if options["strict"] is False:
        del options["strict"]
    kind = kinds[_options.choice(arguments["kind"], "kind", kinds)]
    return Check(subject, kind, options, LAWS, arguments["laws"], arguments.get("extra_laws"))


def check_regressor(
    estimator: object,
    *,
    kind: RegressorKind = "ols",
    laws: Laws = None,
    extra_laws: Laws = None,
    expected_failures: Mapping[str, str] | None = None,
    seed: int | None = None,
    max_examples: int | None = None,
    rtol: float | None = None,
    strict: bool = False,
    loss: LossLike | None = None,
    alpha: float | None = None,
    l1_ratio: float | None = None,
    penalty_on: Literal["mean", "sum"] | None = None,
    intercept: bool | float | Literal["penalized"] | None = None,
    fixed: Mapping[int, float] | None = None,
    bounds: Mapping[int, tuple[float | None, float | None]] | None = None,
    constraints: tuple[ArrayLike, ArrayLike | float] | None = None,
    weights: bool | None = None,
    rank_deficient: bool | None = None,
    columns: int | None = None,
    supports: Sequence[Literal["sparse", "multi_output"]] | None = None,
    assume: Callable[..., bool] | None = None,
) -> LawsReport:
    """Check a regressor against the laws of its kind, on generated designs. Raises `LawViolated`.

    `estimator` has `fit` and `predict`; or is a statsmodels model class; or is a function of
    (X, y) that returns a predictor, or coefficients with the intercept first.

    - `kind` names what it minimises. With "any", it need only behave, and learn.
    - `loss`, `alpha`, `l1_ratio`, `penalty_on` and `intercept` state the objective, where the
      estimator does not show them. "constrained" takes `intercept`, `fixed`, `bounds` or
      `constraints` as for `fit`.
    - `rtol` is the error, as a share of y, that is allowed to an iterative or float32 solver.
    - `strict` adds extreme units and timestamps. `weights=False`, `rank_deficient=False`, `columns`
      and `assume`, a predicate on a `Case`, narrow the designs.
    - `supports` lists the other paths to try, where scikit-learn's tags do not.
    - `laws` selects laws by name, and `extra_laws` adds to the usual ones. `expected_failures`
      maps each law that must fail to the reason. `seed` and `max_examples` override Hypothesis's.

    >>> from r2check import fit
    >>> list(check_regressor(fit, laws=["optimal_fit"], max_examples=5).laws)
    ['optimal_fit']
    """
    return check_of(estimator, REGRESSORS, locals()).all_of(expected_failures, seed, max_examples)


def check_metric(
    fn: Callable[..., object],
    *,
    kind: MetricKind = "r2",
    laws: Laws = None,
    extra_laws: Laws = None,
    expected_failures: Mapping[str, str] | None = None,
    seed: int | None = None,
    max_examples: int | None = None,
    rtol: float | None = None,
    strict: bool = False,
    weights: bool | None = None,
    supports: Sequence[Literal["multi_output"]] | None = None,
    assume: Callable[..., bool] | None = None,
) -> LawsReport:
    """Check that `fn(y_true, y_pred[, sample_weight])` computes its `kind`. Raises `LawViolated`.

    With "any", it need only behave: keep its input, repeat itself, and treat integers as numbers.
    `rtol` is the relative error allowed to single precision. The other arguments are as in
    `check_regressor`.

    >>> from r2check import rmse
    >>> list(check_metric(rmse, kind="rmse", laws=["definition"], max_examples=5).laws)
    ['definition']
    """
    return check_of(fn, METRICS, locals()).all_of(expected_failures, seed, max_examples)


@dataclass(frozen=True)
class BoundLaw:
    """One law with its options. Call it on the estimator."""

    law: Law
    arguments: Mapping[str, Any]

    @property
    def name(self) -> str:
        return self.law.name

    def __repr__(self) -> str:
        return self.name

    def __call__(self, estimator: object) -> None:
        import pytest

        check = check_of(estimator, KINDS, self.arguments)
        if not check.enforce(
            [self.law], self.arguments["seed"], self.arguments["max_examples"]
        ).laws:
            pytest.skip(f"{self.name} does not apply to {check.subject.name}")


def parametrize_with_laws(
    estimators: Iterable[object],
    *,
    kind: RegressorKind | MetricKind = "ols",
    laws: Laws = None,
    extra_laws: Laws = None,
    expected_failures: Mapping[str, str] | Callable[[Any], Mapping[str, str]] | None = None,
    seed: int | None = None,
    max_examples: int | None = None,
    rtol: float | None = None,
    strict: bool = False,
    loss: LossLike | None = None,
    alpha: float | None = None,
    l1_ratio: float | None = None,
    penalty_on: Literal["mean", "sum"] | None = None,
    intercept: bool | float | Literal["penalized"] | None = None,
    fixed: Mapping[int, float] | None = None,
    bounds: Mapping[int, tuple[float | None, float | None]] | None = None,
    constraints: tuple[ArrayLike, ArrayLike | float] | None = None,
    weights: bool | None = None,
    rank_deficient: bool | None = None,
    columns: int | None = None,
    supports: Sequence[Literal["sparse", "multi_output"]] | None = None,
    assume: Callable[..., bool] | None = None,
) -> "pytest.MarkDecorator":
    """Parametrise a test over `estimator` and `law`: one item, marked `r2check_law`, for each.

    The arguments are as in `check_regressor`. The kinds "r2", "mse", "rmse" and "mae" check
    metrics. `expected_failures` may also be a function that gives the mapping for an estimator.

    >>> from r2check import fit
    >>> @parametrize_with_laws([fit], kind="ols")
    ... def test_solver(estimator, law):
    ...     law(estimator)
    """
    arguments = dict(locals())
    import pytest

    if hasattr(estimators, "fit") or not isinstance(estimators, Iterable):
        raise TypeError("estimators must be a list. Write [estimator].")
    arguments |= {
        key: list(v)
        for key, v in (("laws", laws), ("extra_laws", extra_laws))
        if isinstance(v, Iterable) and not isinstance(v, str)
    }
    items, names = [], []
    for estimator in estimators:
        check = check_of(estimator, KINDS, arguments)
        expected = check.expected(
            expected_failures(estimator) if callable(expected_failures) else expected_failures
        )
        names.append(name := check.subject.name)
        name += str(names.count(name)) if names.count(name) > 1 else ""
        for law in check.laws:
            marks = [pytest.mark.r2check_law]
            if law.name in expected:
                marks.append(
                    pytest.mark.xfail(reason=expected[law.name], raises=LawViolated, strict=True)
                )
            items.append(
                pytest.param(
                    estimator, BoundLaw(law, arguments), marks=marks, id=f"{name}-{law.name}"
                )
            )
    if not items:
        raise ValueError("estimators is empty, so nothing would be checked.")
    return pytest.mark.parametrize(("estimator", "law"), items)
