"""The right answer for a case, how close a correct solver must come, and whether it is fair to ask.

Fitted values are compared in the weighted 2-norm, since coefficients need not be unique. A stable
solver is within a few times eps·(√n + p)·κ·‖y‖ of them, where κ is the condition number of the
design as given. All of this depends on the arrays alone, so the reducer may edit them freely.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from r2check._inputs.arrays import EPS, Array
from r2check._models.least_squares import fit
from r2check.laws.case import METRIC, Case, Terms

# Correct solvers use up to about 4 of this.
_HEADROOM = 32
# A solver that drops aliased columns may keep a subset far worse conditioned than the whole.
_IF_DEFICIENT = 1e5
# Singular values of the balanced design between these leave the rank a matter of opinion.
_SURELY_ZERO, _SURELY_NOT = 1e-14, 1e-8
# numpy cuts singular values off near 1e-12, and scikit-learn those of the centred design at 1e-6.
_MOST_CONDITION, _MOST_CENTRED_CONDITION = 1e10, 1e5
# Beyond that, strict mode asks only that the error is not material.
_MATERIAL, _MOST_BALANCED_CONDITION = 1e-6, 1e11
# An iterative or single-precision solver is only asked about designs as easy as this.
_MOST_CONDITION_WITH_RTOL = 50
# A tolerance above this share of y's spread could assert nothing.
_MOST_BLUR = 0.01
# What any regressor must repeat, allowing for single precision inside it.
_ANY_RTOL = 1e-5


@dataclass(frozen=True)
class Reference:
    """`size` is what an error is called large against. `basis` has unit columns, times √w."""

    tolerance: float
    size: float
    fitted: Array
    coef: Array
    basis: Array
    deficient: bool = False
    r2: float = math.nan


def reference_for(case: Case, terms: Terms) -> Reference | None:
    """None if the case is outside the domain in which a correct subject surely passes."""
    used = np.count_nonzero(case.weight)
    if not used or not np.isfinite(case.X).all() or not np.isfinite(case.y).all():
        return None
    if terms.kind == METRIC:
        return _metric_reference(case, terms)
    if terms.kind == "any":
        size = case.norm(case.y)
        return Reference((terms.rtol or _ANY_RTOL) * size, size, case.y, case.y[:0], case.X)
    return _linear_reference(case, terms)


def _unit_columns(matrix: Array) -> Array:
    sizes = np.sqrt(np.einsum("ij,ij->j", matrix, matrix))
    unit: Array = matrix / np.where(sizes > 0, sizes, 1)
    return unit


def _condition(matrix: Array, rank: int) -> float:
    if not rank:
        return 1.0
    spectrum = np.linalg.svd(matrix, compute_uv=False)
    return float(spectrum[0] / spectrum[rank - 1]) if spectrum[rank - 1] else math.inf


def _linear_reference(case: Case, terms: Terms) -> Reference | None:
    (n, p), k = case.X.shape, int(terms.has_intercept)
    root = np.sqrt(case.weight)[:, None]
    raw = np.hstack([root[:, :k], root * case.X])
    centred = np.hstack([root, root * case.centred(case.X)]) if k else raw
    if terms.kind == "ridge":
        penalty = math.sqrt(terms.alpha) * np.eye(p + k)[k:]
        raw, centred = np.vstack([raw, penalty]), np.vstack([centred, penalty])
    basis = _unit_columns(centred)
    spectrum = np.linalg.svd(basis, compute_uv=False)
    rank = int((spectrum > _SURELY_NOT).sum())
    deficient = rank < p + k
    if (
        not rank
        or (spectrum[rank:] > _SURELY_ZERO).any()
        or (deficient and not terms.rank_deficient)
    ):
        return None
    if k and rank == 1 and case.X.any() and np.count_nonzero(root) > 1:
        return None  # with every column constant, centring leaves nothing but rounding to fit
    condition = _condition(raw, rank)
    ordinary = (
        condition <= _MOST_CONDITION
        and _condition(centred[:, k:], rank - k) <= _MOST_CENTRED_CONDITION
    )
    if terms.rtol:
        ordinary = condition <= _MOST_CONDITION_WITH_RTOL
    if not ordinary and not terms.strict:
        return None
    fitted, coef = _solution(case, terms)
    spread, magnitude = case.norm(case.centred(case.y)), case.norm(case.y)
    if terms.kind == "constrained":
        magnitude += case.norm(abs(case.X) @ abs(coef)) + case.norm(fitted)
    # Cholesky on X′X + αI is an accepted way to solve ridge, and squares the condition number.
    amplification = condition ** (2 if terms.kind == "ridge" else 1) * (
        _IF_DEFICIENT if deficient else 1
    )
    tolerance = _HEADROOM * EPS * (math.sqrt(n) + p) * amplification * magnitude
    if terms.rtol:
        tolerance = terms.rtol * magnitude
    if not ordinary or (not terms.rtol and spread and tolerance > _MOST_BLUR * spread):
        balanced = _condition(_unit_columns(raw), rank)
        if not terms.strict or deficient or balanced > _MOST_BALANCED_CONDITION:
            return None
        tolerance = max(_MATERIAL, terms.rtol or 0, _HEADROOM * EPS * balanced) * magnitude
        if tolerance > max(_MOST_BLUR, 10 * (terms.rtol or 0)) * spread:
            return None
    return Reference(tolerance, spread or magnitude, fitted, coef, basis[:n], deficient)


def _solution(case: Case, terms: Terms) -> tuple[Array, Array]:
    p = case.X.shape[1]
    if terms.kind not in ("ridge", "lasso"):
        model = fit(case.X, case.y, sample_weight=case.sample_weight, **terms.fit_options(p))
        return model.fitted, model.coef
    X, y = (case.centred(case.X), case.centred(case.y)) if terms.has_intercept else (case.X, case.y)
    root = np.sqrt(case.weight)
    if terms.kind == "ridge":
        padded = np.vstack([root[:, None] * X, math.sqrt(terms.alpha) * np.eye(p)])
        coef = fit(padded, np.append(root * y, np.zeros(p)), intercept=False).coef
    else:
        coef = _lasso(root[:, None] * X, root * y, terms.alpha * case.weight.sum())
    return case.y - y + X @ coef, coef


def _lasso(X: Array, y: Array, penalty: float) -> Array:
    """Exactly: the dual is a least-distance problem, which Lawson and Hanson reduce to NNLS."""
    size = float(np.linalg.norm(y)) or 1.0
    both = np.hstack([X, -X])
    system = np.vstack([both, (y @ both - penalty) / size])
    multipliers = nnls(system, np.eye(1, len(system), len(y))[0], maxiter=100 * both.shape[1])[0]
    up, down = np.split(multipliers * size / (1 - system[-1] @ multipliers), 2)
    coef: Array = up - down
    return coef


def _metric_reference(case: Case, terms: Terms) -> Reference | None:
    """The tolerance admits Welford's method, and rejects Σy² − (Σy)²/n."""
    unit = math.ldexp(1.0, math.frexp(abs(case.y).max())[1] - 1)
    y, pred = case.y / unit, case.y_pred / unit
    spread = case.norm(case.centred(y))
    if not spread or not (terms.strict or 1e-100 < unit < 1e100):
        return None  # the R² of a constant target is a convention, not a law
    unexplained = (case.norm(y - pred) / spread) ** 2
    amplification = case.norm(y) / spread
    relative = _HEADROOM * EPS * math.sqrt(len(y)) * amplification
    if relative > _MOST_BLUR**2 or (terms.rtol and amplification > _MOST_CONDITION_WITH_RTOL):
        return None
    tolerance = max(relative, terms.rtol or 0) * (1 + unexplained)
    return Reference(tolerance, 1 + unexplained, pred, y[:0], case.X, r2=1 - unexplained)
