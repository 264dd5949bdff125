"""What a test takes out of the residuals and of its test function before it compares them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from r2check._inputs.arrays import Array
from r2check._verdict.noise import Fitted

_SWEEPS, _LEAST_NEW = 4, 1e-10


class Effect(NamedTuple):
    """What each cluster may add to its rows a multiple of. It has length 1 in each, or is 0."""

    codes: Array
    shape: Array


def effects_of(clusterings: Sequence[Array], shapes: Sequence[Array]) -> tuple[Effect, ...]:
    """Within a clustering, each is orthogonal to those before it."""
    found: list[Effect] = []
    for codes in clusterings:
        own: list[Effect] = []
        for shape in shapes:
            new = _without(own, shape[None])[0]
            size = np.bincount(codes, new * new)
            is_new = size > _LEAST_NEW * np.bincount(codes, shape * shape)
            if is_new.any():
                own.append(Effect(codes, new / np.sqrt(np.where(is_new, size, np.inf))[codes]))
        found += own
    return tuple(found)


@dataclass(frozen=True)
class Nuisance:
    """The directions that the model fitted, the effects of any clusters, and the constant.

    `basis` is orthonormal. `constant` is what the constant adds to it, which a test of the bias
    leaves in. It is 0 if there can be no bias.
    """

    design: Array
    effects: tuple[Effect, ...]
    basis: Array
    constant: Array

    @staticmethod
    def of(design: Array, fitted: Fitted, effects: tuple[Effect, ...] = ()) -> "Nuisance":
        rows = np.vstack([fitted.directions, design])
        rows = _without(effects, rows / np.linalg.norm(rows, axis=1)[:, None])
        basis, constant = rows[:-1], rows[-1]
        if len(basis):
            values, vectors = np.linalg.eigh(basis @ basis.T)
            kept = values > 1e-11
            basis = (vectors[:, kept] / np.sqrt(values[kept])).T @ basis
            constant = constant - (basis @ constant) @ basis
        size = np.linalg.norm(constant)
        return Nuisance(
            design,
            effects,
            basis,
            constant / size if size > 1e-5 and not fitted.has_constant else 0 * constant,
        )

    @cached_property
    def rank(self) -> int:
        """Without the constant."""
        return len(self.basis) + round(sum(float(shape @ shape) for _, shape in self.effects))

    @cached_property
    def allows_bias(self) -> bool:
        return bool(self.constant.any())

    @cached_property
    def leverage(self) -> Array:
        shares = [shape**2 for _, shape in self.effects]
        return np.asarray(sum(shares, np.einsum("ij,ij->j", self.basis, self.basis)))

    def removed_from(self, rows: Array, is_centred: Array | bool = True) -> Array:
        """A single row is taken once for each of `is_centred`."""
        rows = _without(self.effects, rows)
        if len(self.basis):
            rows = rows - (rows @ self.basis.T).dot(self.basis)
        rest: Array = (rows @ -self.constant * is_centred)[:, None] * self.constant
        rest += rows
        return rest


def _without(effects: Sequence[Effect], rows: Array) -> Array:
    """Two clusterings take turns (alternating projections)."""
    sweeps = _SWEEPS if effects and effects[0].codes is not effects[-1].codes else 1
    for codes, shape in [*effects] * sweeps:
        rows = rows - shape * np.array([np.bincount(codes, row * shape) for row in rows])[:, codes]
    return rows
