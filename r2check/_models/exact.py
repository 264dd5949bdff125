"""Residuals and gradients in twice the working precision, from error-free transformations."""

import numpy as np

from r2check._inputs.arrays import Array

# Veltkamp's constant splits a float64 into two halves whose products are exact.
_SPLITTER = 2.0**27 + 1
_CELLS_PER_BLOCK = 2**14


def residuals_and_gradient(
    X: Array, y: Array, weight: Array | None, params: Array, tail: Array
) -> tuple[Array, Array]:
    """e = y − [1 X]·(params + tail), and [1 X]′We, each rounded only at the end."""
    factors = np.append(-params, 1.0)[:, None]
    rows = max(_CELLS_PER_BLOCK // len(factors), 64)
    residuals, partial = np.empty(len(y)), []
    for start in range(0, len(y), rows):
        part = slice(start, start + rows)
        columns = np.vstack([np.ones(len(y[part])), X[part].T, y[part]])
        halves = _split(columns)
        high, low = _sum(*_product(columns, halves, factors), axis=0)
        high, low = two_sum(high, low - tail @ columns[:-1])
        residuals[part] = high
        if weight is not None:
            high, error = _product(high, _split(high), weight[part])
            low = error + low * weight[part]
        product, error = _product(columns, halves, high)
        partial.append(_sum(product, error + columns * low, axis=1))
    sums: Array = np.array(partial)
    high, low = _sum(sums[:, 0], sums[:, 1], axis=0)
    return residuals, (high + low)[:-1]


def two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """Knuth's sum: the rounded result and its exact error."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def _split(a: Array) -> tuple[Array, Array]:
    scaled = _SPLITTER * a
    high = scaled - (scaled - a)
    return high, a - high


def _product(a: Array, halves: tuple[Array, Array], b: Array) -> tuple[Array, Array]:
    """Dekker's product: the rounded result and its exact error."""
    (a_high, a_low), (b_high, b_low) = halves, _split(b)
    product = a * b
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


def _sum(terms: Array, errors: Array, axis: int) -> tuple[Array, Array]:
    """Round the terms to a grid on which they add exactly, and add what is left separately."""
    grid = np.ldexp(4.0, np.frexp(abs(terms).sum(axis, keepdims=True))[1])
    coarse = (terms + grid) - grid
    return coarse.sum(axis), ((terms - coarse) + errors).sum(axis)
