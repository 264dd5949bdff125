"""Guess which bounds bind, by block principal pivoting (Júdice and Pires, 1994).

It changes many bounds a step, where an active-set method changes one. It works on the normal
equations, so its answer is only a start for the exact method.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from r2check._inputs.arrays import Array
from r2check._models.restrictions import Restrictions

# Keeps the normal equations of aliased columns solvable, and enforces R·coef = q.
_RIDGE, _EQUATION_WEIGHT = 1e-11, 1e6
_MOST_STEPS, _PATIENCE = 200, 5


def binding_guess(T: Array, target: Array, limits: Restrictions) -> tuple[Array, Array]:
    """Coefficients within the bounds, and which of them are held at one."""
    gram, moment = T.T @ T, T.T @ target
    size = gram.diagonal().max() or 1.0
    R = limits.R / np.maximum(np.linalg.norm(limits.R, axis=1), 1e-300)[:, None]
    if limits.q.size:
        gram += _EQUATION_WEIGHT * size * R.T @ R
        moment += (
            _EQUATION_WEIGHT
            * size
            * R.T
            @ (limits.q / np.maximum(np.linalg.norm(limits.R, axis=1), 1e-300))
        )
    gram[np.diag_indices_from(gram)] += _RIDGE * gram.diagonal().max(initial=size)
    fixed, coef = limits.low == limits.high, np.clip(0.0, limits.low, limits.high)
    held, fewest, patience = (coef == limits.low) | (coef == limits.high), np.inf, _PATIENCE
    for _ in range(_MOST_STEPS):
        free = np.flatnonzero(~held)
        if free.size:
            factor = cho_factor(gram[np.ix_(free, free)], overwrite_a=True, check_finite=False)
            coef[free] += cho_solve(factor, (moment - gram @ coef)[free], check_finite=False)
        gradient = (moment - gram @ coef) * np.where(coef == limits.high, -1, 1)
        wrong = np.flatnonzero(
            np.where(held, (gradient > 0) & ~fixed, (coef < limits.low) | (coef > limits.high))
        )
        coef = coef.clip(limits.low, limits.high)
        if not wrong.size:
            break
        fewest, patience = (
            min(fewest, wrong.size),
            _PATIENCE if wrong.size < fewest else patience - 1,
        )
        held[wrong if patience > 0 else wrong[-1:]] ^= True  # one at a time cannot cycle
    return coef, held
