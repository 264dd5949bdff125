"""Models of unequal noise, over which a score test is averaged.

The worst case for a test is that the rows on which it rests are louder than the others. Each row
of a matrix here belongs to one test function u, of length 1. Its statistic is b, and it leaves e.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from r2check._inputs.arrays import Array
from r2check._verdict import policy

TINY = 1e-24
# Rows are classed by the sign of u and by the octave of u², of which there are this many.
_OCTAVES_BELOW, _OCTAVES = 7, 12
_LOUD_ROWS = 2
# A model of a loud region has this factor c in each class: on both sides of u, or on one.
_SIDES = np.array([[1, 1], [1, 0], [0, 1]]).repeat(_OCTAVES, axis=1)
_FACTORS = np.vstack([0 * _SIDES[:1], *(ratio * _SIDES for ratio in policy.LOUDER_BY)])
_DECAY = (policy.LOUDER_DECAY ** np.arange(len(policy.LOUDER_BY))).repeat(len(_SIDES))
_REGION_PRIOR = np.append(1, _DECAY / _DECAY.sum())
_EXTRA = np.array(policy.ONE_LOUDER_BY)[:, None, None]


class Models(NamedTuple):
    """Under each model, a column: the statistic, its variance over that of an ordinary row, the
    weighted squared error left, the log determinant of the variances, and the model's prior."""

    statistic: Array
    variance: Array
    left: Array
    spread: Array
    prior: Array


@dataclass(frozen=True)
class Loudness:
    """`squares` is u², and `free` is 1 less each row's leverage in all that was fitted."""

    u: Array
    squares: Array
    free: Array

    @cached_property
    def typical(self) -> Array:
        """Σu⁴: the leverage of the rows on which the function rests."""
        return np.asarray(np.vecdot(self.squares, self.squares)[:, None] + TINY)

    @cached_property
    def influence(self) -> Array:
        return np.asarray(self.squares / self.free)

    def models(self, b: Array, e: Array, errors: Array) -> Models:
        """`errors` is e². The first model is that of equal noise."""
        n = e.shape[1]
        found = Models(*np.concatenate([self.regions(b, errors), self.rows(b, e)], axis=2))
        # Far and rare rows are more often loud, so the odds rise as u concentrates on them.
        found.prior[:, 1:] *= (policy.LOUDER_ODDS + (policy.FEW_ROWS / n) ** 2) * self.typical * n
        return found

    def regions(self, b: Array, errors: Array) -> Models:
        """Equal noise; and variances of 1 + c·u²/Σu⁴."""
        of_b, of_e, spread = self._regions
        each, left = np.ones(of_b.shape), np.vecdot(1 / of_e, self._by_class(errors))
        return Models(b[:, None] * each, of_b, left, spread, _REGION_PRIOR * each)

    @cached_property
    def _regions(self) -> tuple[Array, Array, Array]:
        """The variance of b, and of e in each class; and the log determinant."""
        mass = self._by_class(self.squares)
        leverage = mass / np.maximum(self._by_class(None), 1)
        model = 1 + _FACTORS * (leverage / self.typical[:, None])
        of_b = np.vecdot(model, mass)
        # Fitting u moves part of each row's noise into the others' residuals.
        of_e = (1 - 2 * leverage) * model + leverage * of_b[..., None]
        of_e = np.maximum(of_e / np.maximum(1 - leverage, 1e-3), 1)
        return of_b, of_e, np.vecdot(np.log(of_e), self._by_class(self.free))

    @cached_property
    def _classes(self) -> Array:
        sizes = np.multiply(self.squares, 1.86 * 2**_OCTAVES_BELOW / self.typical, dtype=np.float32)
        classes = np.log2(sizes.clip(1, 2 ** (_OCTAVES - 0.5))).astype(np.uint8)
        classes += (self.u < 0) * np.uint8(_OCTAVES)
        return np.ravel(classes + 2 * _OCTAVES * np.arange(len(classes))[:, None])

    def _by_class(self, values: Array | None) -> Array:
        count, weights = len(self.u), None if values is None else values.ravel()
        return np.bincount(self._classes, weights, 2 * _OCTAVES * count).reshape(count, 1, -1)

    def rows(self, b: Array, e: Array) -> Models:
        """One of the most influential rows is loud: exactly, by the Sherman-Morrison formula."""
        u, own, room = self.u[self._most], e[self._most], self.free[self._most]
        pull = _EXTRA / (1 + _EXTRA * room)
        prior = np.full(pull.shape, policy.ONE_LOUDER_PRIOR / _EXTRA.size / _LOUD_ROWS) * (1 - room)
        left = np.vecdot(e, e) - pull * own**2
        each = b - pull * u * own, 1 + pull * u**2, left, np.log1p(_EXTRA * room), prior
        return Models(*np.reshape(each, (len(each), -1, len(b))).swapaxes(1, 2))

    @cached_property
    def _most(self) -> tuple[Array, Array]:
        """The places of the most influential rows, with a column for each function."""
        rest, functions = self.influence.copy(), np.arange(len(self.u))
        rows = np.empty((_LOUD_ROWS, len(rest)), np.intp)
        for row in rows:
            rest[functions, rest.argmax(axis=1, out=row)] = -1
        return functions, rows
