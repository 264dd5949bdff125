"""Weighted least squares that pays for accuracy only where the problem needs it.

The rows are reduced to a triangle: by Cholesky of the Gram matrix if the columns are far from
collinear, and by blocked QR if not. The answer is refined if its error bound is still poor.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.lapack import dgeqrt, dpotrf, dtrtri

from r2check._inputs.arrays import EPS, Array, require_finite
from r2check._models.exact import residuals_and_gradient, two_sum
from r2check._models.restrictions import Restrictions
from r2check._models.triangle import Slopes, Triangle

_BLOCK_ROWS = 4096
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


@dataclass(frozen=True)
class Solution:
    """`design` is [1, X − origin, y − a constant]/units, and `level` the fit at the origin.

    design[:, :-1]·whitener has orthonormal columns under the weights, and spans the free moves.
    """

    intercept: float
    coef: Array
    residuals: Array
    origin: Array
    level: float
    active: tuple[int, ...]
    design: Array
    whitener: Array
    weight: Array | None
    units: Array | float = 1.0

    def features(self) -> Array:
        return self.design[:, 1:-1] * self.units + self.origin

    def leverage(self) -> Array:
        whitened = self.design[:, :-1] @ self.whitener
        squares: Array = np.einsum("ij,ij->i", whitened, whitened)
        return np.minimum(squares if self.weight is None else squares * self.weight, 1.0)


def solve(
    X: Array, y: Array, weight: Array | None, intercept: bool, restrictions: Restrictions | None
) -> Solution:
    with np.errstate(all="ignore"):
        problem = _Problem(X, y, weight, intercept)
        if problem.is_in_safe_units():
            return problem.solve(restrictions)
    require_finite(X, "X")
    if weight is not None:
        weight = weight / _unit(weight)
        X, y = np.where(weight[:, None] > 0, X, 0.0), np.where(weight > 0, y, 0.0)
    x_unit, y_unit = _unit(X), float(_unit(y))
    restrictions = restrictions and restrictions.scaled(x_unit / y_unit)
    found = _Problem(X / x_unit, y / y_unit, weight, intercept).solve(restrictions)
    return replace(
        found,
        intercept=found.intercept * y_unit,
        coef=found.coef * y_unit / x_unit,
        residuals=found.residuals * y_unit,
        origin=found.origin * x_unit,
        level=found.level * y_unit,
        units=x_unit,
    )


def _unit(values: Array) -> Array:
    unit: Array = np.ldexp(0.5, np.frexp(abs(values).max(axis=0))[1])
    return unit


class _Problem:
    def __init__(self, X: Array, y: Array, weight: Array | None, intercept: bool) -> None:
        self.X, self.y, self.weight, self.first = X, y, weight, int(intercept)
        rows, columns = X.shape
        self.centre = np.zeros(columns + 1)
        if intercept:
            shares = np.full(rows, 1 / rows) if weight is None else weight / weight.sum()
            self.centre[:-1], self.centre[-1] = shares @ X, shares @ y
        # Our own copy: the caller may change X before the leverage is asked for.
        order = "F" if X.flags.f_contiguous or columns < 16 else "C"
        self.design: Array = np.empty((rows, columns + 2), order=order)  # type: ignore[call-overload]
        self.gram = np.zeros((columns + 2, columns + 2))
        for start in range(0, rows, _BLOCK_ROWS):
            part = slice(start, start + _BLOCK_ROWS)
            block = self.design[part]
            block[:, 0] = intercept
            np.subtract(X[part].T, self.centre[:-1, None], out=block[:, 1:-1].T)
            np.subtract(y[part], self.centre[-1], out=block[:, -1])
            block = self._weighted(part)
            self.gram += block.T @ block
        self.centred_ss = self.gram.diagonal()[1:]
        self.stored_ss = self.centred_ss + self.gram[0, 0] * self.centre**2

    def _weighted(self, part: slice) -> Array:
        block: Array = self.design[part]
        return block if self.weight is None else block * np.sqrt(self.weight[part])[:, None]

    def _weighted_blocks(self) -> Iterator[Array]:
        for start in range(0, len(self.y), _BLOCK_ROWS):
            yield self._weighted(slice(start, start + _BLOCK_ROWS))[:, 1 - self.first :]

    def is_in_safe_units(self) -> bool:
        low, high = _SAFE_SQUARES
        plain_weights = self.weight is None or math.sqrt(low) < self.weight.max() < math.sqrt(high)
        return bool(plain_weights and low < self.stored_ss.min() and self.stored_ss.max() < high)

    def solve(self, restrictions: Restrictions | None) -> Solution:
        k = self.first
        factor, inverse, inflation = self._factor()
        if restrictions is None and inverse is not None:
            slopes = Slopes(inverse[k:, k:] @ factor[k:-1, -1], inverse[k:, k:])
        else:
            triangle = Triangle(factor[k:-1, k:-1], factor[k:-1, -1], self._noise())
            slopes = triangle.solve(restrictions)
        # Parameters in the design's terms: the level above its centre, then the slopes.
        params = np.concatenate([[0.0], slopes.coef])
        whitener = np.zeros((len(params), k + slopes.directions.shape[1]))
        whitener[1:, k:] = slopes.directions
        if k:
            params[0] = (factor[0, -1] - factor[0, 1:-1] @ slopes.coef) / factor[0, 0]
            whitener[0, 0] = 1 / factor[0, 0]
            whitener[0, 1:] = -factor[0, 1:-1] @ slopes.directions / factor[0, 0]
        residuals = self._residuals(params)
        if inflation > _GRAM_INFLATION:
            pull = residuals if self.weight is None else residuals * self.weight
            params += whitener @ (whitener.T @ (pull @ self.design[:, :-1]))
            residuals = self._residuals(params)
        level, coef = float(self.centre[-1] + params[0]), params[1:]
        origin = self.centre[:-1]
        intercept = level - float(origin @ coef)
        if whitener.size and self._needs_refining(intercept, coef, whitener):
            intercept, coef, residuals = self._refined(intercept, coef, whitener)
        if restrictions is not None:
            coef = np.clip(coef, restrictions.low, restrictions.high)
        return Solution(
            intercept,
            coef,
            residuals,
            origin,
            level,
            slopes.active,
            self.design,
            whitener,
            self.weight,
        )

    def _residuals(self, params: Array) -> Array:
        residuals: Array = self.design @ np.concatenate([-params, [1.0]])
        return residuals

    def _noise(self) -> Array:
        noise = _STORED_NOISE * np.sqrt(self.stored_ss) + _FACTORED_NOISE * np.sqrt(self.centred_ss)
        return np.where(noise > 0, noise, EPS)[:-1]

    def _factor(self) -> tuple[Array, Array | None, float]:
        """The triangle of the design; and if Cholesky made it, its inverse and the inflation."""
        gram = self.gram[1 - self.first :, 1 - self.first :]
        factor = np.zeros(gram.shape)
        # A column that varies only in its last digits needs the test for rank.
        if len(gram) > 1 and (self.centred_ss[:-1] > 1e-16 * self.stored_ss[:-1]).all():
            upper, failed = dpotrf(gram[:-1, :-1])
            if not failed:
                inverse = dtrtri(upper)[0]
                inflation = float(((inverse * inverse).sum(axis=1) * gram.diagonal()[:-1]).max())
                if inflation < _CORRECTED_GRAM_INFLATION:
                    factor[:-1, :-1], factor[:-1, -1] = upper, gram[-1, :-1] @ inverse
                    return factor, inverse, inflation
        # Merging equal numbers of blocks keeps the rounding error from growing with the rows.
        triangles = [_upper(block) for block in self._weighted_blocks()]
        while len(triangles) > 1:
            triangles = [
                _upper(np.vstack(triangles[i : i + 8])) for i in range(0, len(triangles), 8)
            ]
        factor[: len(triangles[0])] = triangles[0]
        return factor, None, 1.0

    def _needs_refining(self, intercept: float, coef: Array, whitener: Array) -> bool:
        """Compare each coefficient with the first-order bound on its rounding error."""
        sizes = np.sqrt(self.centred_ss)
        effects = abs(coef) * sizes[:-1]
        sensitivity = np.sqrt((whitener[1:] ** 2).sum(axis=1)) * sizes[:-1]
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
        reach = np.sqrt((whitener[1:] ** 2).sum(axis=1))
        contraction = 16 * EPS * (reach * np.sqrt(self.stored_ss[:-1])).max(initial=1.0)
        for _ in range(_MOST_REFINEMENTS):
            residuals, pull = residuals_and_gradient(self.X, self.y, self.weight, params, tail)
            pull[1:] -= origin * pull[0]
            move = whitener.T @ pull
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
    return np.triu(packed[: block.shape[1]])
