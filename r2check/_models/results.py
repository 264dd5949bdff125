"""What statsmodels results say about their own rows: means, weights, features and dependence."""

import re
from functools import cache
from typing import Any

import numpy as np

from r2check._inputs.arrays import Array, NamedColumns, as_array, frame_columns
from r2check._losses import SQUARED_ERROR, LogLoss, Loss, Quantile, Tweedie, read_loss

# These predict classes or their probabilities, or are not regressions.
_NO_MEAN = {"MultinomialModel", "OrderedModel"}
# In a formula: a quoted name, or a bare one that is not a function, a module or a keyword.
_VARIABLE = re.compile(
    r"""Q\(\s*['"](.+?)['"]\s*\)|`(.+?)`|'[^']*'|"[^"]*"|(?<![\w.])([^\W\d]\w*)\b(?!\s*(?:[(.]|=[^=]))"""
)
_LOSSES = {
    **dict.fromkeys(("Binomial", "BinaryModel", "BetaModel"), LogLoss()),
    **dict.fromkeys(("Poisson", "NegativeBinomial", "CountModel"), Tweedie(1)),
    "Gamma": Tweedie(2),
    "InverseGaussian": Tweedie(3),
    **dict.fromkeys(("Gaussian", "RegressionModel", "MixedLM", "RLM"), SQUARED_ERROR),
}
_LEVEL = re.compile(r"\[[^\]]*\]")


def is_from_statsmodels(results: Any) -> bool:
    return type(results).__module__.startswith("statsmodels.")


def families(results: Any) -> frozenset[str]:
    """The names of the model's classes. Results themselves are usually anonymous wrappers."""
    model = getattr(results, "model", None) if is_from_statsmodels(results) else None
    if model is None:
        return frozenset()
    if model.endog is None:
        raise ValueError("These results have had remove_data() called. Use them before that.")
    return _class_names(model.__class__)


@cache
def _class_names(kind: type) -> frozenset[str]:
    names = frozenset(cls.__name__ for cls in kind.__mro__)
    return names & _NO_MEAN or names


def formula_of(model: Any) -> str | None:
    formula = getattr(model, "formula", None)
    return formula if isinstance(formula, str) else None


def loss_of(results: Any) -> Loss | None:
    """A negative binomial's mean is judged as a Poisson's, whose variance is not trusted anyway."""
    kinds = families(results)
    if "QuantReg" in kinds:
        return Quantile(results.q)
    if "GLM" in kinds:
        family = results.model.family
        kinds = _class_names(family.__class__)
        if "Tweedie" in kinds:
            return read_loss(Tweedie(family.var_power))
    return next((loss for name, loss in _LOSSES.items() if name in kinds), None)


def mean_response(results: Any) -> Array:
    model, kinds = results.model, families(results)
    if "MixedLM" in kinds:
        return _with_random_effects(results)
    if "GLM" in kinds and hasattr(results, "mu"):
        return np.asarray(results.fittedvalues)
    # Without rows, predict uses the model's own, with their offset, and gives the mean.
    return np.asarray(model.predict(np.asarray(results.params)))


def _with_random_effects(results: Any) -> Array:
    """Xβ + Z(GZ′Z + σ²I)⁻¹GZ′(y − Xβ). statsmodels inverts G, and fails if a variance is 0."""
    from scipy import linalg, sparse

    model = results.model
    fitted = np.asarray(model.exog @ np.asarray(results.fe_params))
    for k, label in enumerate(model.group_labels):
        rows = model.row_indices[label]
        designs = [model.exog_re[rows]] if model.k_re else []
        blocks = [np.asarray(results.cov_re)] if model.k_re else []
        for variance, by_group in zip(results.vcomp, model.exog_vc.mats, strict=True):
            designs.append(by_group[k].toarray() if sparse.issparse(by_group[k]) else by_group[k])
            blocks.append(variance * np.eye(designs[-1].shape[1]))
        Z = np.hstack(designs)
        GZ = linalg.block_diag(*blocks) @ Z.T
        errors = model.endog[rows] - fitted[rows]
        fitted[rows] += Z @ np.linalg.solve(GZ @ Z + results.scale * np.eye(len(GZ)), GZ @ errors)
    return fitted


def _unless_ones(weight: Any, rows: int) -> Array | None:
    if weight is None or (np.asarray(weight) == 1).all():
        return None
    return np.broadcast_to(np.asarray(weight, float), rows)


def precision_weights(results: Any) -> Array | None:
    """The weights that say how exact a row is. A GLM's `weights` and an RLM's are working ones."""
    model, kinds, weight = results.model, families(results), None
    if "GEE" in kinds or "WLS" in kinds:
        weight = model.weights
    elif "GLM" in kinds:
        weight = model.var_weights * getattr(model, "n_trials", 1)
    elif "GLS" in kinds and getattr(model, "sigma", None) is not None:
        weight = 1 / (model.sigma if model.sigma.ndim == 1 else model.sigma.diagonal())
    return _unless_ones(weight, len(model.endog))


def frequencies(results: Any) -> Array | None:
    """How many rows each row stands for."""
    return _unless_ones(getattr(results.model, "freq_weights", None), len(results.model.endog))


def prior_weights(results: Any) -> Array | None:
    precision, counts = precision_weights(results), frequencies(results)
    return counts if precision is None else precision if counts is None else precision * counts


def dependence(results: Any) -> dict[str, Any]:
    """`groups` and `time`, where the model or its covariance says that rows share noise."""
    model, kinds, found = results.model, families(results), {}
    options = getattr(results, "cov_kwds", None) or {}
    covariance = str(getattr(results, "cov_type", "")).lower()
    if "GEE" in kinds:
        found["groups"] = np.asarray(model.groups)
    elif covariance == "cluster":  # of two ways to cluster, the coarser is the more cautious
        ways = np.asarray(options["groups"]).reshape(len(model.endog), -1).T
        found["groups"] = min(ways, key=lambda way: len(set(way.tolist())))
    if covariance == "hac" or "GLSAR" in kinds or np.ndim(getattr(model, "sigma", 0)) == 2:
        found["time"] = np.arange(len(model.endog))
    return found


def dropped_rows(model: Any) -> list[int]:
    """Positions in the user's data of the rows that were left out as missing."""
    index: Any = getattr(getattr(model.data, "frame", None), "index", None)
    labels = getattr(model.data, "row_labels", None)
    if hasattr(index, "isin") and index.is_unique and labels is not None:
        return np.flatnonzero(~index.isin(labels)).tolist()
    return list(getattr(model.data, "missing_row_idx", None) or [])


def features(model: Any) -> NamedColumns:
    """The variables of a formula under their own names, or else the columns of the design."""
    inflation = getattr(model, "k_inflate", 0)  # its names come first
    design = list(zip(model.exog_names[inflation:], np.asarray(model.exog).T, strict=False))
    extra = list(zip(model.exog_names, model.exog_infl.T, strict=False)) if inflation else []
    formula = formula_of(model)
    table = dict(frame_columns(model.data.frame, "data") or []) if formula else {}
    if not formula or not table:
        return NamedColumns(design + extra)
    kept = np.delete(np.arange(len(next(iter(table.values())))), dropped_rows(model))
    if len(kept) != len(model.endog):
        return NamedColumns(design + extra)
    own = [
        (name, _rows_of(table[name], kept))
        for name in _variables(formula.partition("~")[2])
        if name in table
    ]
    # A variable from the caller's scope is known only by the terms that it made.
    others = [
        (term, values)
        for term, values in design
        if set(_variables(_LEVEL.sub("", term))) - table.keys() - {"Intercept", "True", "False"}
    ]
    return NamedColumns(own + others + extra)


def _variables(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map("".join, _VARIABLE.findall(text)))))


def _rows_of(column: Any, kept: Array) -> Any:
    if hasattr(column, "iloc"):
        return column.iloc[kept].reset_index(drop=True)
    return as_array(column, "data")[kept]
