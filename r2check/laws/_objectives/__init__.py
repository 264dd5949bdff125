"""The kinds of subject, one class each. Their traits choose the laws."""

from r2check.laws._objectives.base import Objective
from r2check.laws._objectives.glm import Glm
from r2check.laws._objectives.huber import Huber
from r2check.laws._objectives.least_squares import (
    Constrained,
    ElasticNet,
    Lasso,
    NonNegative,
    Ols,
    Origin,
    Ridge,
)
from r2check.laws._objectives.metrics import R2, AnyMetric, Mae, Mse, Rmse
from r2check.laws._objectives.quantile import QuantileFit
from r2check.laws._objectives.undefined import AnyRegressor

REGRESSORS: dict[str, type[Objective]] = {
    kind.name: kind
    for kind in (
        Ols,
        Origin,
        Ridge,
        Lasso,
        ElasticNet,
        NonNegative,
        Constrained,
        Glm,
        QuantileFit,
        Huber,
        AnyRegressor,
    )
}
METRICS: dict[str, type[Objective]] = {kind.name: kind for kind in (R2, Mse, Rmse, Mae, AnyMetric)}
# Where one argument names either, "any" is a regressor.
KINDS = REGRESSORS | METRICS | REGRESSORS
