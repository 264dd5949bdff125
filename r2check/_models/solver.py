"""Weighted least squares that pays for accuracy only where the problem needs it.

The rows are reduced to a triangle: by Cholesky of the Gram matrix if the columns are far from
collinear, and by blocked QR if not. The answer is refined if its error bound is still poor.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import norm
from scipy.linalg.lapack import dgeqrt, dpotrf, dtrtri

from r2check._inputs.arrays import EPS, Array, require_finite
from r2check._models.exact import residuals_and_gradient, two_sum
from r2check._models.restrictions import Restrictions
from r2check._models.triangle import Aliases, Slopes, Triangle

_BLOCK_ROWS = 4096
# From this many columns, copying X row by row is quicker than transposing it.
_WIDE = 16
# The Gram matrix loses a factor of the variance inflation. Up to here it keeps 13 digits.
_GRAM_INFLATION = 100
# Up to here, one correction makes the slopes as good as by QR, and the leverage keeps 10 digits.
_CORRECTED_GRAM_INFLATION = 1e5
# Refine when rounding may be amplified this much, which would leave fewer than 13 digits...
_REFINE_SMALL = 200
# ...or, where refining costs real time, fewer than 10 digits of the largest effect.
_REFINE_LARGE, _LARGE_CELLS = 5e5, 20_000
_MOST_REFINEMENTS = 5
# A column is aliased if what is new in it is within the rounding of its stored values, or within
# that of factorising its centred ones.
_STORED_NOISE, _FACTORED_NOISE = 2 * EPS, 200 * EPS
_SAFE_SQUARES = 1e-120, 1e120


Parameters = tuple[float, Array]


@dataclass(slots=True)
class Solution:
    """`design` is [1, X − origin, y − a constant]/units, and `level` the fit at the origin.

    design[:, :-1]·whitener has orthonormal columns under the weights, and spans the free moves.
    `parameters` is the intercept and slopes, or the work that will give their last digits.
    """

    parameters: Parameters | Callable[[], tuple[Parameters, Array | None]]
    residuals: Array
    origin: Array
    level: float
    active: tuple[int, ...]
    design: Array
    whitener: Array
    weight: Array | None
    aliases: Aliases | None
    units: Array | float = 1.0

    def finished(self) -> Parameters:
        if callable(self.parameters):
            self.parameters = self.parameters()[0]
        return self.parameters

    def features(self) -> Array:
        features: Array = self.design[:, 1:-1] * self.units
        features += self.origin
        return features

    def basis(self) -> Array:
        """Orthonormal columns that span the free moves of √w times the fitted values."""
        whitened = self.design[:, :-1] @ self.whitener
        return np.asarray(
            whitened if self.weight is None else whitened * np.sqrt(self.weight)[:, None]
        )

    def standard_errors(self, df_resid: int) -> Array:
        """σ times the root of the diagonal of (X′WX)⁻¹ over the free moves, the intercept's
        first."""
        origin, slopes = self.origin / self.units, self.whitener[1:]
        spread = np.append(
            np.linalg.norm(self.whitener[0] - origin @ slopes),
            np.linalg.norm(slopes, axis=1) / self.units,
        )
        sigma = norm(
            self.residuals if self.weight is None else self.residuals * np.sqrt(self.weight)
        )
        errors = np.where(
            spread > 0, spread * (sigma / math.sqrt(df_resid) if df_resid else np.nan), 0.0
        )
        return (
            errors
            if self.aliases is None
            else np.where(self.aliases.affect(origin), np.nan, errors)
        )

    def leverage(self) -> Array:
        basis = self.basis()
        return np.asarray(np.minimum(np.einsum("ij,ij->i", basis, basis), 1.0))


def solve(
    X: Array, y: Array, weight: Array | None, intercept: bool, restrictions: Restrictions | None
) -> Solution:
    if solution := _solve_if_safe(X, y, weight, intercept, restrictions):
        return solution
    require_finite(X, "X")
    if weight is not None:
        weight = weight / _unit(weight)
        X, y = np.where(weight[:, None] > 0, X, 0.0), np.where(weight > 0, y, 0.0)
    x_unit, y_unit = _unit(X), float(_unit(y))
    restrictions = restrictions and restrictions.scaled(x_unit / y_unit)
    found = _Problem(X / x_unit, y / y_unit, weight, intercept).solve(restrictions)
    intercept_value, coef = found.finished()
    return replace(
        found,
        parameters=(intercept_value * y_unit, coef * y_unit / x_unit),
        residuals=found.residuals * y_unit,
        origin=found.origin * x_unit,
        level=found.level * y_unit,
        units=x_unit,
    )


@np.errstate(all="ignore")
def _solve_if_safe(
    X: Array, y: Array, weight: Array | None, intercept: bool, restrictions: Restrictions | None
) -> Solution | None:
    problem = _Problem(X, y, weight, intercept)
    return problem.solve(restrictions) if problem.is_in_safe_units() else None


def _unit(values: Array) -> Array:
    unit: Array = np.ldexp(0.5, np.frexp(abs(values).max(axis=0))[1])
    return unit


class _Problem:
    def __init__(self, X: Array, y: Array, weight: Array | None, intercept: bool) -> None:
        self.X, self.y, self.weight, self.first = X, y, weight, int(intercept)
        rows, columns = X.shape
        # Our own copy: the caller may change X before the leverage is asked for.
        by_column = X.flags.f_contiguous or columns < _WIDE
        self.design = (
            np.empty((columns + 2, rows)).T if by_column else np.empty((rows, columns + 2))
        )
        self.centre = centre = np.zeros(columns + 1)
        self.design[:, 0] = intercept
        if intercept:
            counts = self.design[:, 0] if weight is None else weight
            centre[:-1], centre[-1] = counts @ X, counts.dot(y)
            centre /= rows if weight is None else weight.sum()
        np.subtract(y, centre[-1], out=self.design[:, -1])
        for start in range(0, rows, _BLOCK_ROWS):
            part = slice(start, start + _BLOCK_ROWS)
            np.subtract(X[part].T, centre[:-1, None], out=self.design[part, 1:-1].T)
            block = self._weighted(part)
            # With more columns than rows, the Gram matrix is large and singular: keep its diagonal.
            products = np.einsum("ij,ij->j", block, block) if columns > rows else block.T @ block
            self.gram: Array = self.gram + products if start else products
        squares = self.gram if columns > rows else self.gram.diagonal()
        self.centred_ss = squares[1:]
        self.stored_ss = self.centred_ss + squares[0] * centre * centre

    def _weighted(self, part: slice) -> Array:
        block: Array = self.design[part]
        return block if self.weight is None else block * np.sqrt(self.weight[part])[:, None]

    def _weighted_blocks(self) -> Iterator[Array]:
        for start in range(0, len(self.y), _BLOCK_ROWS):
            yield self._weighted(slice(start, start + _BLOCK_ROWS))[:, 1 - self.first :]

    def is_in_safe_units(self) -> bool:
        low, high = _SAFE_SQUARES
        plain_weights = self.weight is None or math.sqrt(low) < self.weight.max() < math.sqrt(high)
        return plain_weights and bool(low < self.stored_ss.min() and self.stored_ss.max() < high)

    def solve(self, restrictions: Restrictions | None) -> Solution:
        factor, inverse, inflation = self._factor()
        active: tuple[int, ...] = ()
        aliases = None
        # Parameters in the design's terms: the level above its centre, then the slopes.
        if restrictions is None and inverse is not None and self.first:
            params, whitener = inverse.dot(factor[:-1, -1]), inverse
        else:
            params, whitener, slopes = self._restricted(factor, restrictions)
            active, aliases = slopes.active, slopes.aliases
        residuals = self._residuals(params)
        if inflation > _GRAM_INFLATION:
            weighted = residuals if self.weight is None else residuals * self.weight
            params += whitener @ (whitener.T @ (weighted @ self.design[:, :-1]))
            residuals = self._residuals(params)
        level, origin = float(self.centre[-1] + params[0]), self.centre[:-1]
        finish = partial(self._finished, level, params[1:], whitener, restrictions)
        found = Solution(
            finish, residuals, origin, level, active, self.design, whitener, self.weight, aliases
        )
        if inverse is not None and inflation <= _GRAM_INFLATION and self.X.size <= _LARGE_CELLS:
            # The residuals are good already, and the slopes may never be asked for.
            self.X, self.y = self.X.copy(), self.y.copy()
        else:
            found.parameters, refined = finish()
            found.residuals = residuals if refined is None else refined
        return found

    def _restricted(
        self, factor: Array, restrictions: Restrictions | None
    ) -> tuple[Array, Array, Slopes]:
        k = self.first
        slopes = Triangle(factor[k:-1, k:-1], factor[k:-1, -1], self._noise()).solve(restrictions)
        params = np.append(0.0, slopes.coef)
        whitener = np.zeros((len(params), k + slopes.directions.shape[1]))
        whitener[1:, k:] = slopes.directions
        if k:
            params[0] = (factor[0, -1] - factor[0, 1:-1] @ slopes.coef) / factor[0, 0]
            whitener[0, 0] = 1 / factor[0, 0]
            whitener[0, 1:] = -factor[0, 1:-1] @ slopes.directions / factor[0, 0]
        return params, whitener, slopes

    @np.errstate(all="ignore")
    def _finished(
        self, level: float, coef: Array, whitener: Array, limits: Restrictions | None
    ) -> tuple[Parameters, Array | None]:
        """The intercept and slopes, and the residuals if they were refined too."""
        intercept, residuals = level - float(self.centre[:-1] @ coef), None
        if whitener.size and self._needs_refining(intercept, coef, whitener):
            intercept, coef, residuals = self._refined(intercept, coef, whitener)
        return (intercept, coef.clip(limits.low, limits.high) if limits else coef), residuals

    def _residuals(self, params: Array) -> Array:
        residuals: Array = self.design[:, -1] - self.design[:, :-1] @ params
        return residuals

    def _noise(self) -> Array:
        noise = _STORED_NOISE * np.sqrt(self.stored_ss) + _FACTORED_NOISE * np.sqrt(self.centred_ss)
        return np.where(noise > 0, noise, EPS)[:-1]

    def _factor(self) -> tuple[Array, Array | None, float]:
        """The triangle of the design; and if Cholesky made it, its inverse and the inflation."""
        if self.gram.ndim == 1:
            return self._wide_factor(), None, 1.0
        gram = self.gram[1 - self.first :, 1 - self.first :]
        factor = np.zeros(gram.shape)
        # A column that varies only in its last digits needs the test for rank.
        if 1 < len(gram) <= len(self.y) + 1 and all(
            (self.centred_ss > 1e-16 * self.stored_ss).tolist()[:-1]
        ):
            upper, failed = dpotrf(gram[:-1, :-1])
            if not failed:
                inverse = dtrtri(upper)[0]
                inflation = max((np.vecdot(inverse, inverse) * gram.diagonal()[:-1]).tolist())
                if inflation < _CORRECTED_GRAM_INFLATION:
                    factor[:-1, :-1], factor[:-1, -1] = upper, gram[-1, :-1].dot(inverse)
                    return factor, inverse, inflation
        # Merging equal numbers of blocks keeps the rounding error from growing with the rows.
        triangles = [_upper(block) for block in self._weighted_blocks()]
        while len(triangles) > 1:
            triangles = [
                _upper(np.vstack(triangles[i : i + 8])) for i in range(0, len(triangles), 8)
            ]
        factor[: len(triangles[0])] = triangles[0]
        return factor, None, 1.0

    def _wide_factor(self) -> Array:
        """No triangle would be smaller than these few rows, so only the intercept is set apart."""
        rows = self._weighted(slice(None))[:, 1 - self.first :]
        # As in a triangle, the last row is kept for what no column explains.
        factor = np.zeros((self.first + len(rows) + 1, rows.shape[1]))
        if self.first:
            constant = rows[:, 0] / norm(rows[:, 0])
            factor[0] = constant @ rows
            np.outer(-constant, factor[0], out=factor[1:-1])
        factor[self.first : -1] += rows
        return factor

    def _needs_refining(self, intercept: float, coef: Array, whitener: Array) -> bool:
        """Compare each coefficient with the first-order bound on its rounding error."""
        sizes = np.sqrt(self.centred_ss)
        effects = abs(coef) * sizes[:-1]
        sensitivity = np.sqrt(np.vecdot(whitener[1:], whitener[1:])) * sizes[:-1]
        condition = float(sensitivity.max(initial=1.0))
        errors = sensitivity * (condition * sizes[-1] + effects.sum())
        if self.X.size > _LARGE_CELLS:
            return bool(errors.max() > _REFINE_LARGE * max(effects.max(), sizes[-1]))
        shift = abs(self.centre[:-1]) @ (errors / np.where(sizes[:-1] > 0, sizes[:-1], 1.0))
        if shift + abs(self.centre[-1]) > _REFINE_SMALL * abs(intercept):
            return True
        return bool((errors > _REFINE_SMALL * effects).any())

    def _refined(
        self, intercept: float, coef: Array, whitener: Array
    ) -> tuple[float, Array, Array]:
        """Newton steps on the stored data, with the gradient in twice the working precision."""
        origin, previous = self.centre[:-1], math.inf
        params, tail = np.append(intercept, coef), np.zeros(len(coef) + 1)
        reach = np.sqrt(np.vecdot(whitener[1:], whitener[1:]))
        contraction = 16 * EPS * (reach * np.sqrt(self.stored_ss[:-1])).max(initial=1.0)
        for _ in range(_MOST_REFINEMENTS):
            residuals, gradient = residuals_and_gradient(self.X, self.y, self.weight, params, tail)
            gradient[1:] -= origin * gradient[0]
            move = whitener.T @ gradient
            step = whitener @ move
            residuals -= self.design[:, :-1] @ step
            step[0] -= origin @ step[1:]
            params, tail = two_sum(params, tail + step)
            size = math.sqrt(move @ move)
            if (contraction * size * reach <= EPS * abs(params[1:])).all() or size > previous / 2:
                break
            previous = size
        return float(params[0]), params[1:], residuals


def _upper(block: Array) -> Array:
    packed = dgeqrt(min(32, *block.shape), block)[0]
    return np.asarray(np.triu(packed[: block.shape[1]]))
