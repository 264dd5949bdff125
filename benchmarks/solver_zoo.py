"""Correct solvers of each kind beyond least squares, and 49 bugs planted in them."""

import numpy as np
from sklearn import linear_model
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor

from r2check import Quantile, Tweedie

# Each with the options that state its objective, for a wrapper that hides its parameters.
SOLVERS = {
    "elastic net": (
        linear_model.ElasticNet(0.1, l1_ratio=0.8),
        {"kind": "elastic_net", "alpha": 0.1, "l1_ratio": 0.8},
    ),
    "Poisson": (
        linear_model.PoissonRegressor(alpha=0.5),
        {"kind": "glm", "loss": "poisson", "alpha": 0.5},
    ),
    "quantile": (
        linear_model.QuantileRegressor(quantile=0.8, alpha=0),
        {"kind": "quantile", "loss": Quantile(0.8), "alpha": 0},
    ),
    "Huber": (linear_model.HuberRegressor(alpha=0), {"kind": "huber", "alpha": 0}),
    "tree": (DecisionTreeRegressor(max_depth=3, random_state=0), {"kind": "any"}),
}

CORRECT = {
    **{name: (solver, {"kind": options["kind"]}) for name, (solver, options) in SOLVERS.items()},
    "gamma": (linear_model.GammaRegressor(alpha=0.5), {"kind": "glm"}),
    "Poisson by Newton": (
        linear_model.PoissonRegressor(alpha=0, solver="newton-cholesky"),
        {"kind": "glm"},
    ),
    "Tweedie in a pipeline": (
        make_pipeline(FunctionTransformer(), linear_model.TweedieRegressor(power=1.5, alpha=0.1)),
        {"kind": "glm", "loss": Tweedie(1.5)},
    ),
    "penalised median": (linear_model.QuantileRegressor(alpha=0.05), {"kind": "quantile"}),
    "default Huber": (linear_model.HuberRegressor(), {"kind": "huber"}),
}

_BAD_DATA = {
    "ignores weights": lambda X, y, w: (X, y, None),
    "squares weights": lambda X, y, w: (X, y, None if w is None else w * w),
    "drops the last row": lambda X, y, w: (X[:-1], y[:-1], None if w is None else w[:-1]),
    "misaligns y": lambda X, y, w: (X, np.roll(y, 1), w),
    "ignores the last column": lambda X, y, w: (X * (np.arange(X.shape[1])[::-1] > 0), y, w),
    "centres X in place": lambda X, y, w: (
        np.subtract(X, X.mean(0), out=X, casting="unsafe"),
        y,
        w,
    ),
}
_BAD_PREDICTIONS = {
    "predicts 42": lambda model, X: np.full(len(X), 42.0),
    "centres each batch": lambda model, X: model.predict(X - X.mean(axis=0)),
    "forgets the inverse link": lambda model, X: np.log(model.predict(X)),
}
_BAD_PARAMETERS = {
    "doubles alpha": lambda model: {"alpha": 2 * model.alpha},
    "flips l1_ratio": lambda model: {"l1_ratio": 1 - model.l1_ratio},
    "has no intercept": lambda model: {"fit_intercept": False},
    "flips the quantile": lambda model: {"quantile": 1 - model.quantile},
    "stops after 2 steps": lambda model: {"max_iter": 2},
}
_EVERYWHERE = [*_BAD_DATA, "predicts 42", "centres each batch"]
_OWN = {
    "elastic net": ["doubles alpha", "flips l1_ratio", "has no intercept", "negates coef_"],
    "Poisson": ["doubles alpha", "forgets the inverse link", "stops after 2 steps"],
    "quantile": ["flips the quantile"],
    "Huber": ["stops after 2 steps"],
    "tree": [],
}
BUGS = [(name, bug) for name in SOLVERS for bug in _EVERYWHERE + _OWN[name]]


class Planted(RegressorMixin, BaseEstimator):
    def __init__(self, solver, bug=None):
        self.solver, self.bug = solver, bug

    def fit(self, X, y, sample_weight=None):
        model = clone(SOLVERS[self.solver][0])
        if self.bug in _BAD_PARAMETERS:
            model.set_params(**_BAD_PARAMETERS[self.bug](model))
        if self.bug in _BAD_DATA:
            X, y, sample_weight = _BAD_DATA[self.bug](X, y, sample_weight)
        self.model_ = model.fit(X, y, sample_weight=sample_weight)
        if hasattr(model, "coef_"):
            self.coef_ = -model.coef_ if self.bug == "negates coef_" else model.coef_
            self.intercept_ = model.intercept_
        return self

    def predict(self, X):
        if self.bug in _BAD_PREDICTIONS:
            return _BAD_PREDICTIONS[self.bug](self.model_, X)
        return self.model_.predict(X)
