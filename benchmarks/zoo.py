"""Seeded-bug and correct implementations of least squares and R².

Each buggy regressor is ``CentredSVD`` (its correct twin) with one thing changed, and each
docstring names that thing. Every factory is a class, so instances clone and pickle.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import linalg
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

Array = NDArray[np.float64]
Fit = tuple[Array, float]
Metric = Callable[..., float]
Weights = ArrayLike | None
T = TypeVar("T")

BUGGY_REGRESSORS: dict[str, Callable[[], BaseEstimator]] = {}
CORRECT_REGRESSORS: dict[str, Callable[[], BaseEstimator]] = {}
BUGGY_METRICS: dict[str, Metric] = {}
CORRECT_METRICS: dict[str, Metric] = {}

RCOND = 1e-12


def _register(table: dict[str, Any]) -> Callable[[T], T]:
    def add(item: T) -> T:
        table[item.__name__] = item  # type: ignore[attr-defined]
        return item

    return add


correct, buggy = _register(CORRECT_REGRESSORS), _register(BUGGY_REGRESSORS)
correct_metric, buggy_metric = _register(CORRECT_METRICS), _register(BUGGY_METRICS)


def _weights(sample_weight: Weights, n: int) -> Array:
    if sample_weight is None:
        return np.ones(n)
    w = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if w.shape != (n,):
        raise ValueError(f"sample_weight.shape == {w.shape}, expected {(n,)}")
    if (w < 0).any():
        raise ValueError("Negative values in sample_weight")
    if not w.any():
        raise ValueError("Sample weights must contain at least one non-zero number.")
    return w


def _mean(a: Array, w: Array) -> Any:
    """Weighted mean down the rows; exact for a constant column."""
    pivot = a[np.argmax(w)]
    return pivot + w @ (a - pivot) / w.sum()


def _norms(A: Array) -> Array:
    norms = np.linalg.norm(A, axis=0)
    return np.where(norms > 0, norms, 1.0)


def _lstsq(A: Array, b: Array) -> Array:
    """Least squares on unit-norm columns, so the rank decision ignores units."""
    norms = _norms(A)
    return np.linalg.lstsq(A / norms, b, rcond=RCOND)[0] / norms


def _augmented(X: Array, y: Array, w: Array) -> tuple[Array, Array]:
    root = np.sqrt(w)
    return np.column_stack([np.ones(len(y)), X]) * root[:, None], y * root


# ---------------------------------------------------------------- correct regressors


@correct
class CentredSVD(RegressorMixin, BaseEstimator):
    """Centre, scale, LAPACK gelsd. The twin of every buggy regressor."""

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: Weights = None) -> Self:
        Xv, yv = validate_data(self, X, y, dtype="numeric", y_numeric=True)
        w = _weights(sample_weight, len(yv))
        self.coef_, self.intercept_ = self._fit(*self._convert(Xv, yv), w)
        return self

    def predict(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return self._predict(validate_data(self, X, dtype="numeric", reset=False))

    def _convert(self, X: NDArray[Any], y: NDArray[Any]) -> tuple[Array, Array]:
        return X.astype(np.float64, copy=False), y.astype(np.float64, copy=False)

    def _fit(self, X: Array, y: Array, w: Array) -> Fit:
        xm, ym = self._means(X, y, w)
        root = self._row_scale(w)
        coef = self._solve((X - xm) * root[:, None], (y - ym) * root)
        return coef, float(ym - xm @ coef)

    def _means(self, X: Array, y: Array, w: Array) -> Fit:
        return _mean(X, w), _mean(y, w)

    def _row_scale(self, w: Array) -> Array:
        return np.sqrt(w)

    def _solve(self, A: Array, b: Array) -> Array:
        return _lstsq(A, b)

    def _predict(self, X: NDArray[Any]) -> Array:
        return X @ self.coef_ + self.intercept_


@correct
class AugmentedSVD(CentredSVD):
    """No centring: a column of ones, unit-norm columns, gelsd."""

    def _fit(self, X: Array, y: Array, w: Array) -> Fit:
        beta = _lstsq(*_augmented(X, y, w))
        return beta[1:], beta[0]


@correct
class UnscaledSVD(CentredSVD):
    """Neither centred nor scaled: stable in norm, but sensitive to units beyond about 1e12."""

    def _fit(self, X: Array, y: Array, w: Array) -> Fit:
        A, b = _augmented(X, y, w)
        U, s, Vt = np.linalg.svd(A, full_matrices=False)
        keep = s > 1e-13 * s[0]
        beta = Vt[keep].T @ (U[:, keep].T @ b / s[keep])
        return beta[1:], beta[0]


@correct
class PivotedQR(CentredSVD):
    """Householder QR with column pivoting; aliased columns get a zero coefficient."""

    def _solve(self, A: Array, b: Array) -> Array:
        norms = _norms(A)
        Q, R, order = linalg.qr(A / norms, mode="economic", pivoting=True)
        rank = int((np.abs(np.diag(R)) > RCOND).sum())
        coef = np.zeros(A.shape[1])
        if rank:
            coef[order[:rank]] = linalg.solve_triangular(R[:rank, :rank], Q[:, :rank].T @ b)
        return coef / norms


@correct
class CompleteOrthogonal(CentredSVD):
    """LAPACK gelsy on the scaled, uncentred design."""

    def _fit(self, X: Array, y: Array, w: Array) -> Fit:
        A, b = _augmented(X, y, w)
        norms = _norms(A)
        beta = linalg.lstsq(A / norms, b, cond=RCOND, lapack_driver="gelsy")[0] / norms
        return beta[1:], beta[0]


@correct
class GramSchmidt(CentredSVD):
    """Gram-Schmidt run twice per column, skipping aliased columns left to right."""

    def _fit(self, X: Array, y: Array, w: Array) -> Fit:
        A, b = _augmented(X - X[np.argmax(w)], y, w)
        Q, kept = np.empty((len(b), 0)), []
        for j, column in enumerate(A.T):
            v = column - Q @ (Q.T @ column)
            v -= Q @ (Q.T @ v)
            if len(kept) < np.count_nonzero(w) and linalg.norm(v) > 1e-10 * linalg.norm(column):
                Q = np.column_stack([Q, v / linalg.norm(v)])
                kept.append(j)
        beta = np.zeros(A.shape[1])
        beta[kept] = linalg.solve_triangular(Q.T @ A[:, kept], Q.T @ b)
        return beta[1:], beta[0] - X[np.argmax(w)] @ beta[1:]


@correct
class StreamingQR(CentredSVD):
    """Updates a triangular factor 100 rows at a time."""

    def _solve(self, A: Array, b: Array) -> Array:
        data = np.column_stack([A, b])
        R = data[:0]
        for start in range(0, len(b), 100):
            R = np.linalg.qr(np.vstack([R, data[start : start + 100]]), mode="r")
        return _lstsq(R[:, :-1], R[:, -1])


@correct
class RefinedPinv(CentredSVD):
    """Explicit pseudo-inverse followed by one step of iterative refinement."""

    def _solve(self, A: Array, b: Array) -> Array:
        norms = _norms(A)
        inverse = np.linalg.pinv(A / norms, rcond=RCOND) / norms[:, None]
        coef = inverse @ b
        return coef + inverse @ (b - A @ coef)


# ---------------------------------------------------------------- bugs: precision


@buggy
class NormalEquationsRaw(CentredSVD):
    """Solves X'X b = X'y without centring, squaring the condition number."""

    def _fit(self, X: Array, y: Array, w: Array) -> Fit:
        A, b = _augmented(X, y, w)
        norms = _norms(A)
        A = A / norms
        beta = np.linalg.lstsq(A.T @ A, A.T @ b, rcond=1e-14)[0] / norms
        return beta[1:], beta[0]


@buggy
class NormalEquationsCentred(CentredSVD):
    """Centres and scales first, so it loses digits only on collinear columns."""

    def _solve(self, A: Array, b: Array) -> Array:
        norms = _norms(A)
        A = A / norms
        return np.linalg.lstsq(A.T @ A, A.T @ b, rcond=1e-14)[0] / norms


class _HiddenRidge(CentredSVD):
    penalty: ClassVar[float]

    def _solve(self, A: Array, b: Array) -> Array:
        p = A.shape[1]
        return _lstsq(np.vstack([A, np.sqrt(self.penalty) * np.eye(p)]), np.r_[b, np.zeros(p)])


@buggy
class HiddenRidge1e6(_HiddenRidge):
    """Adds 1e-6 to the diagonal "for stability"."""

    penalty = 1e-6


@buggy
class HiddenRidge1e12(_HiddenRidge):
    """Adds 1e-12 to the diagonal."""

    penalty = 1e-12


@buggy
class RelativeRidge(CentredSVD):
    """Multiplies the diagonal of X'X by 1 + 1e-10."""

    def _solve(self, A: Array, b: Array) -> Array:
        return _lstsq(np.vstack([A, 1e-5 * np.diag(_norms(A))]), np.r_[b, np.zeros(A.shape[1])])


@buggy
class Float32Inside(CentredSVD):
    """Rounds float64 data to float32 before fitting."""

    def _convert(self, X: NDArray[Any], y: NDArray[Any]) -> tuple[Array, Array]:
        return super()._convert(X.astype(np.float32), y.astype(np.float32))


@buggy
class RoundedCoefficients(CentredSVD):
    """Rounds the slopes to 8 decimals."""

    def _solve(self, A: Array, b: Array) -> Array:
        return _lstsq(A, b).round(8)


@buggy
class AbsoluteRankCutoff(CentredSVD):
    """Discards singular values below an absolute 1e-8."""

    def _solve(self, A: Array, b: Array) -> Array:
        return linalg.pinv(A, atol=1e-8, rtol=RCOND) @ b


@buggy
class LooseRankCutoff(CentredSVD):
    """Discards singular values below 1e-4 of the largest."""

    def _solve(self, A: Array, b: Array) -> Array:
        return np.linalg.lstsq(A, b, rcond=1e-4)[0]


@buggy
class DropsLowVariance(CentredSVD):
    """Treats a column with variance below 1e-10 as constant."""

    def _solve(self, A: Array, b: Array) -> Array:
        return _lstsq(A * ((A**2).mean(axis=0) > 1e-10), b)


@buggy
class EarlyStoppedDescent(CentredSVD):
    """Gradient descent that gives up silently after 500 steps."""

    def _solve(self, A: Array, b: Array) -> Array:
        norms = _norms(A)
        A = A / norms
        gram, moment, coef = A.T @ A, A.T @ b, np.zeros(A.shape[1])
        step = 1 / max(np.linalg.norm(gram, 2), 1.0)
        for _ in range(500):
            coef += step * (moment - gram @ coef)
        return coef / norms


@buggy
class ThresholdsCoefficients(CentredSVD):
    """Zeroes slopes smaller than 1e-10 as noise."""

    def _solve(self, A: Array, b: Array) -> Array:
        coef = _lstsq(A, b)
        return np.where(np.abs(coef) < 1e-10, 0.0, coef)


# ---------------------------------------------------------------- bugs: algebra


@buggy
class ForgetsToUncentre(CentredSVD):
    """Uses mean(y) as the intercept."""

    def _fit(self, X: Array, y: Array, w: Array) -> Fit:
        return super()._fit(X, y, w)[0], _mean(y, w)


@buggy
class NoIntercept(CentredSVD):
    """Never adds the column of ones."""

    def _means(self, X: Array, y: Array, w: Array) -> Fit:
        return np.zeros(X.shape[1]), 0.0


@buggy
class DdofMismatch(CentredSVD):
    """Divides a ddof=1 covariance by a ddof=0 variance."""

    def _solve(self, A: Array, b: Array) -> Array:
        return _lstsq(A, b) * len(b) / max(len(b) - 1, 1)


@buggy
class MarginalSlopes(CentredSVD):
    """Fits each column on its own."""

    def _solve(self, A: Array, b: Array) -> Array:
        return A.T @ b / _norms(A) ** 2


@buggy
class EpsilonScaler(CentredSVD):
    """Scales by norm + 1e-8 but unscales by norm."""

    def _solve(self, A: Array, b: Array) -> Array:
        return _lstsq(A / (_norms(A) + 1e-8), b) / _norms(A)


@buggy
class DropsDuplicateRows(CentredSVD):
    """Removes repeated observations."""

    def _fit(self, X: Array, y: Array, w: Array) -> Fit:
        X, y, w = X[w > 0], y[w > 0], w[w > 0]
        first = np.unique(np.column_stack([X, y]), axis=0, return_index=True)[1]
        return super()._fit(X[first], y[first], w[first])


@buggy
class WinsorisesTarget(CentredSVD):
    """Clips y at five standard deviations without saying so."""

    def _fit(self, X: Array, y: Array, w: Array) -> Fit:
        mean = _mean(y, w)
        limit = 5 * np.sqrt(_mean((y - mean) ** 2, w))
        return super()._fit(X, np.clip(y, mean - limit, mean + limit), w)


# ---------------------------------------------------------------- bugs: weights


@buggy
class WeightsIgnored(CentredSVD):
    """Validates the weights, then does not use them."""

    def _fit(self, X: Array, y: Array, w: Array) -> Fit:
        return super()._fit(X, y, np.ones_like(w))


@buggy
class WeightsSquared(CentredSVD):
    """Multiplies rows by w instead of sqrt(w)."""

    def _row_scale(self, w: Array) -> Array:
        return w


@buggy
class UnweightedCentring(CentredSVD):
    """Centres on the unweighted means."""

    def _means(self, X: Array, y: Array, w: Array) -> Fit:
        return super()._means(X, y, np.ones_like(w))


@buggy
class WeightsTruncated(CentredSVD):
    """Treats weights as whole counts, rounding up."""

    def _fit(self, X: Array, y: Array, w: Array) -> Fit:
        return super()._fit(X, y, np.ceil(w))


@buggy
class WeightsFloored(CentredSVD):
    """Replaces weights below 1e-8 with 1e-8."""

    def _fit(self, X: Array, y: Array, w: Array) -> Fit:
        return super()._fit(X, y, np.maximum(w, 1e-8))


# ---------------------------------------------------------------- bugs: size


class _DropsTail(CentredSVD):
    batch: ClassVar[int]

    def _fit(self, X: Array, y: Array, w: Array) -> Fit:
        stop = max(len(y) // self.batch, 1) * self.batch
        return super()._fit(X[:stop], y[:stop], w[:stop])


@buggy
class DropsTail64(_DropsTail):
    """Drops the last partial batch of 64 rows."""

    batch = 64


@buggy
class DropsTail256(_DropsTail):
    """Drops the last partial batch of 256 rows."""

    batch = 256


@buggy
class DropsTail1000(_DropsTail):
    """Drops the last partial batch of 1000 rows."""

    batch = 1000


@buggy
class MeanOfBatchMeans(CentredSVD):
    """Averages the means of 512-row batches, whatever their size."""

    def _means(self, X: Array, y: Array, w: Array) -> Fit:
        cuts = [slice(i, i + 512) for i in range(0, len(y), 512) if w[i : i + 512].any()]
        return (
            np.mean([_mean(X[c], w[c]) for c in cuts], axis=0),
            float(np.mean([_mean(y[c], w[c]) for c in cuts])),
        )


@buggy
class SortsColumnNames(CentredSVD):
    """Orders slopes by name, so x10 comes before x2."""

    def _solve(self, A: Array, b: Array) -> Array:
        return _lstsq(A[:, sorted(range(A.shape[1]), key=str)], b)


# ---------------------------------------------------------------- bugs: state


@buggy
class MutatesX(CentredSVD):
    """Centres the caller's X in place."""

    def _fit(self, X: Array, y: Array, w: Array) -> Fit:
        fit = super()._fit(X, y, w)
        X -= _mean(X, w)
        return fit


@buggy
class MutatesY(CentredSVD):
    """Centres the caller's y in place (when it is writable)."""

    def _fit(self, X: Array, y: Array, w: Array) -> Fit:
        fit = super()._fit(X, y, w)
        if y.flags.writeable:
            y -= _mean(y, w)
        return fit


@buggy
class MutatesWeights(CentredSVD):
    """Normalises the caller's weights in place."""

    def _fit(self, X: Array, y: Array, w: Array) -> Fit:
        w /= w.sum()
        return super()._fit(X, y, w)


@buggy
class StaleMeans(CentredSVD):
    """Keeps the first fit's means when refitted on as many columns."""

    def _means(self, X: Array, y: Array, w: Array) -> Fit:
        if not hasattr(self, "means_") or len(self.means_[0]) != X.shape[1]:
            self.means_: Fit = super()._means(X, y, w)
        return self.means_


@buggy
class AccumulatesOnRefit(CentredSVD):
    """fit behaves like partial_fit."""

    def _fit(self, X: Array, y: Array, w: Array) -> Fit:
        data = np.column_stack([X, y, w])
        if hasattr(self, "seen_") and self.seen_.shape[1] == data.shape[1]:
            data = np.vstack([self.seen_, data])
        self.seen_: Array = data
        return super()._fit(data[:, :-2], data[:, -2], data[:, -1])


@buggy
class SharedState(CentredSVD):
    """Keeps its parameters in a class-level dict that all instances share."""

    parameters: ClassVar[dict[str, Fit]] = {}

    def _fit(self, X: Array, y: Array, w: Array) -> Fit:
        self.parameters["fit"] = super()._fit(X, y, w)
        return self.parameters["fit"]

    def _predict(self, X: NDArray[Any]) -> Array:
        coef, intercept = self.parameters["fit"]
        return X @ coef + intercept


# ---------------------------------------------------------------- bugs: representation


@buggy
class IntegerXTruncation(CentredSVD):
    """Allocates coef_ with the dtype of X."""

    def _convert(self, X: NDArray[Any], y: NDArray[Any]) -> tuple[Array, Array]:
        self.integer_ = X.dtype.kind in "iu"
        return super()._convert(X, y)

    def _solve(self, A: Array, b: Array) -> Array:
        return np.trunc(_lstsq(A, b)) if self.integer_ else _lstsq(A, b)


@buggy
class IntegerYTruncation(CentredSVD):
    """Centres y into an array of y's own dtype."""

    def _convert(self, X: NDArray[Any], y: NDArray[Any]) -> tuple[Array, Array]:
        if y.dtype.kind == "i":
            y = (y - y.mean()).astype(y.dtype) + y.mean()
        return super()._convert(X, y)


@buggy
class AssumesCOrder(CentredSVD):
    """Reads the buffer of a Fortran-ordered X as if it were C-ordered."""

    def _convert(self, X: NDArray[Any], y: NDArray[Any]) -> tuple[Array, Array]:
        return super()._convert(X.ravel(order="K").reshape(X.shape), y)


# ---------------------------------------------------------------- bugs: predict and score


@buggy
class PredictRecentres(CentredSVD):
    """Centres on the batch being predicted, not on the training data."""

    def _fit(self, X: Array, y: Array, w: Array) -> Fit:
        coef, intercept = super()._fit(X, y, w)
        self.level_ = X.mean(axis=0) @ coef + intercept
        return coef, intercept

    def _predict(self, X: NDArray[Any]) -> Array:
        return (X - X.mean(axis=0)) @ self.coef_ + self.level_


@buggy
class PredictClipsInputs(CentredSVD):
    """Clips X to the training range, so it cannot extrapolate."""

    def _fit(self, X: Array, y: Array, w: Array) -> Fit:
        self.range_ = X[w > 0].min(axis=0), X[w > 0].max(axis=0)
        return super()._fit(X, y, w)

    def _predict(self, X: NDArray[Any]) -> Array:
        return super()._predict(np.clip(X, *self.range_))


@buggy
class CoefInScaledUnits(CentredSVD):
    """Predicts correctly but reports coef_ for standardised columns."""

    def _fit(self, X: Array, y: Array, w: Array) -> Fit:
        coef, intercept = super()._fit(X, y, w)
        self.scale_ = _norms(X - X.mean(axis=0)) / np.sqrt(len(y))
        return coef * self.scale_, intercept

    def _predict(self, X: NDArray[Any]) -> Array:
        return super()._predict(X / self.scale_)


@buggy
class ScoreSwapsArguments(CentredSVD):
    """score computes r2(prediction, truth)."""

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: Weights = None) -> float:
        return two_pass(self.predict(X), y, sample_weight)


# ---------------------------------------------------------------- bugs: rank deficiency


@buggy
class ConstantColumnCrash(CentredSVD):
    """Divides by a zero standard deviation."""

    def _solve(self, A: Array, b: Array) -> Array:
        norms = np.linalg.norm(A, axis=0)
        return linalg.lstsq(A / norms, b, cond=RCOND)[0] / norms


@buggy
class DuplicateColumnCrash(CentredSVD):
    """Unpivoted QR: raises or returns garbage when columns are aliased."""

    def _solve(self, A: Array, b: Array) -> Array:
        varies, coef = A.any(axis=0), np.zeros(A.shape[1])
        if np.count_nonzero(A.any(axis=1)) <= varies.sum() or not varies.any():
            return _lstsq(A, b)
        Q, R = np.linalg.qr(A[:, varies])
        coef[varies] = linalg.solve_triangular(R, Q.T @ b)
        return coef


@buggy
class ConstantTargetNaN(CentredSVD):
    """Standardises y, which divides by zero when y is constant."""

    def _solve(self, A: Array, b: Array) -> Array:
        scale = np.linalg.norm(b)
        return _lstsq(A, b / scale) * scale


# ---------------------------------------------------------------- metrics


def _prepare(y_true: ArrayLike, y_pred: ArrayLike, weight: Weights) -> tuple[Array, Array, Array]:
    y, f = np.asarray(y_true, dtype=np.float64), np.asarray(y_pred, dtype=np.float64)
    return y, f, np.ones(len(y)) if weight is None else np.asarray(weight, dtype=np.float64)


def _spread(a: Array, w: Array) -> np.float64:
    return w @ (a - np.average(a, weights=w)) ** 2


@correct_metric
def two_pass(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: Weights = None) -> float:
    """The textbook formula."""
    y, f, w = _prepare(y_true, y_pred, sample_weight)
    return float(1 - w @ (y - f) ** 2 / _spread(y, w))


@correct_metric
def welford(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: Weights = None) -> float:
    """One streaming pass with a running mean."""
    total = mean = sst = sse = 0.0
    for y, f, w in zip(*(a.tolist() for a in _prepare(y_true, y_pred, sample_weight)), strict=True):
        if w:
            delta, share = y - mean, w / (total + w)
            sst += total * share * delta**2
            mean += share * delta
            total += w
            sse += w * (y - f) ** 2
    return float(1 - np.float64(sse) / sst)


@correct_metric
def norm_ratio(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: Weights = None) -> float:
    """A ratio of BLAS norms, factored as (1 - t)(1 + t)."""
    y, f, w = _prepare(y_true, y_pred, sample_weight)
    t = np.linalg.norm(np.sqrt(w) * (y - f)) / np.linalg.norm(np.sqrt(w) * (y - _mean(y, w)))
    return float((1 - t) * (1 + t))


@correct_metric
def from_moments(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: Weights = None) -> float:
    """(2 cov - var(prediction) - bias²) / var(truth)."""
    y, f, w = _prepare(y_true, y_pred, sample_weight)
    cov = np.cov(y, f, aweights=w, ddof=0)
    return float((2 * cov[0, 1] - cov[1, 1] - np.average(y - f, weights=w) ** 2) / cov[0, 0])


@buggy_metric
def swapped(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: Weights = None) -> float:
    """Takes its arguments in the wrong order."""
    return two_pass(y_pred, y_true, sample_weight)


@buggy_metric
def pearson_squared(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: Weights = None) -> float:
    """Squared correlation: right only for an OLS fit on its own training data."""
    y, f, w = _prepare(y_true, y_pred, sample_weight)
    cov = np.cov(y, f, aweights=w, ddof=0)
    return float(cov[0, 1] ** 2 / (cov[0, 0] * cov[1, 1])) if cov[1, 1] else 0.0


@buggy_metric
def explained_variance(
    y_true: ArrayLike, y_pred: ArrayLike, sample_weight: Weights = None
) -> float:
    """Ignores bias."""
    y, f, w = _prepare(y_true, y_pred, sample_weight)
    return float(1 - _spread(y - f, w) / _spread(y, w))


@buggy_metric
def ssr_over_sst(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: Weights = None) -> float:
    """Assumes SST = SSR + SSE."""
    y, f, w = _prepare(y_true, y_pred, sample_weight)
    return float(w @ (f - _mean(y, w)) ** 2 / _spread(y, w))


@buggy_metric
def uncentred(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: Weights = None) -> float:
    """Never subtracts the mean."""
    y, f, w = _prepare(y_true, y_pred, sample_weight)
    return float(1 - w @ (y - f) ** 2 / (w @ y**2))


@buggy_metric
def one_pass(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: Weights = None) -> float:
    """sum(y²) - sum(y)²/n cancels when the mean is large."""
    y, f, w = _prepare(y_true, y_pred, sample_weight)
    return float(1 - w @ (y - f) ** 2 / (w @ y**2 - (w @ y) ** 2 / w.sum()))


@buggy_metric
def clipped(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: Weights = None) -> float:
    """Never negative."""
    return max(0.0, two_pass(y_true, y_pred, sample_weight))


@buggy_metric
def epsilon(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: Weights = None) -> float:
    """Adds machine epsilon to the denominator."""
    y, f, w = _prepare(y_true, y_pred, sample_weight)
    return float(1 - w @ (y - f) ** 2 / (_spread(y, w) + np.finfo(float).eps))


@buggy_metric
def isclose_guard(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: Weights = None) -> float:
    """Calls the target constant when SST is below an absolute 1e-8."""
    y, f, w = _prepare(y_true, y_pred, sample_weight)
    return 0.0 if np.isclose(_spread(y, w), 0) else two_pass(y, f, w)


@buggy_metric
def ddof_mismatch(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: Weights = None) -> float:
    """Mean squared error over the ddof=1 variance."""
    y, f, w = _prepare(y_true, y_pred, sample_weight)
    return 1 - (1 - two_pass(y, f, w)) * (len(y) - 1) / len(y)


@buggy_metric
def unweighted_mean(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: Weights = None) -> float:
    """Weighted sums about the unweighted mean."""
    y, f, w = _prepare(y_true, y_pred, sample_weight)
    return float(1 - w @ (y - f) ** 2 / (w @ (y - y.mean()) ** 2))


@buggy_metric
def weights_ignored(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: Weights = None) -> float:
    """Accepts weights and does not use them."""
    return two_pass(y_true, y_pred)


@buggy_metric
def int_overflow(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: Weights = None) -> float:
    """Squares the errors in the input's own integer dtype."""
    y, _, w = _prepare(y_true, y_pred, sample_weight)
    return float(1 - w @ (np.asarray(y_true) - np.asarray(y_pred)) ** 2 / _spread(y, w))


@buggy_metric
def mean_of_batches(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: Weights = None) -> float:
    """Averages R² over batches of about 128 rows."""
    y, f, w = _prepare(y_true, y_pred, sample_weight)
    batches = np.array_split(np.arange(len(y)), -(-len(y) // 128))
    return float(np.mean([two_pass(y[i], f[i], w[i]) for i in batches]))


@buggy_metric
def float32_inside(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: Weights = None) -> float:
    """Rounds its inputs to float32."""
    return two_pass(np.asarray(y_true, np.float32), np.asarray(y_pred, np.float32), sample_weight)


@buggy_metric
def mutates_input(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: Weights = None) -> float:
    """Computes the residuals in the caller's y_pred."""
    y, f, w = _prepare(y_true, y_pred, sample_weight)
    f -= y
    return float(1 - w @ f**2 / _spread(y, w))


@buggy_metric
def skips_zero_targets(
    y_true: ArrayLike, y_pred: ArrayLike, sample_weight: Weights = None
) -> float:
    """Reuses a MAPE mask that drops rows where y_true is 0."""
    y, f, w = _prepare(y_true, y_pred, sample_weight)
    return two_pass(y[y != 0], f[y != 0], w[y != 0])
