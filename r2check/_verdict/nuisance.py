"""What a test takes out of the residuals and of its test function before it compares them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from r2check._inputs.arrays import Array
from r2check._verdict.noise import Fitted

_SWEEPS = 4


@dataclass(frozen=True)
class Nuisance:
    """The directions that the model fitted, the means of any strata, and the constant.

    `basis` is orthonormal. `constant` is what the constant adds to it, which a test of the bias
    leaves in. It is 0 if there can be no bias.
    """

    design: Array
    strata: tuple[Array, ...]
    basis: Array
    constant: Array

    @staticmethod
    def of(design: Array, fitted: Fitted, strata: tuple[Array, ...] = ()) -> "Nuisance":
        rows = np.vstack([fitted.directions, design])
        rows = _within(design, strata, rows / np.linalg.norm(rows, axis=1)[:, None])
        values, vectors = np.linalg.eigh(rows[:-1] @ rows[:-1].T)
        kept = values > 1e-11
        basis = (vectors[:, kept] / np.sqrt(values[kept])).T @ rows[:-1]
        constant = rows[-1] - (basis @ rows[-1]) @ basis
        size = np.linalg.norm(constant)
        return Nuisance(
            design,
            strata,
            basis,
            constant / size if size > 1e-5 and not fitted.has_constant else 0 * constant,
        )

    @cached_property
    def rank(self) -> int:
        """Without the constant."""
        return len(self.basis) + sum(int(codes.max()) + 1 for codes in self.strata)

    @cached_property
    def allows_bias(self) -> bool:
        return bool(self.constant.any())

    @cached_property
    def leverage(self) -> Array:
        squares = self.design**2
        shares = [squares / np.bincount(codes, squares)[codes] for codes in self.strata]
        return np.asarray(sum(shares, np.einsum("ij,ij->j", self.basis, self.basis)))

    def removed_from(self, rows: Array, is_centred: Array | bool = True) -> Array:
        rows = _within(self.design, self.strata, rows)
        rest = np.outer(rows @ -self.constant * is_centred, self.constant)
        rest += rows
        if len(self.basis):
            rest -= (rows @ self.basis.T) @ self.basis
        return rest


def _within(design: Array, strata: tuple[Array, ...], rows: Array) -> Array:
    """Less the means of each stratum. Two kinds of stratum take turns (alternating projections)."""
    for codes in strata * (_SWEEPS if len(strata) > 1 else 1):
        total = np.bincount(codes, design * design)
        means = np.array([np.bincount(codes, row * design) / total for row in rows])
        rows = rows - design * means[:, codes]
    return rows
