"""The F test of a restricted least-squares fit against a fuller one."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from r2check._inputs.arrays import Array
from r2check._records import Result
from r2check._text import legible, plain

# What lies outside the fuller fit's reach may be this share of a direction, or of y.
_OUTSIDE, _ROUNDING = 1e-6, 1e-12


@dataclass(frozen=True)
class NestedTest(Result):
    """`f` = ((SSE₀ − SSE₁)/df[0]) / (SSE₁/df[1]), where 0 is the restricted fit and 1 the full one.

    A small `p_value` says that the restriction does not hold. `partial_r2` is 1 − SSE₁/SSE₀.
    """

    __module__ = "r2check"

    f: float
    df: tuple[int, int]
    p_value: float
    partial_r2: float
    has_binding_bounds: bool

    def __str__(self) -> str:
        text = (
            f"F({self.df[0]:,}, {self.df[1]:,}) = {plain(self.f, 4)}, p = {self.p_value:.3g}. "
            f"Lifting the restriction removes {self.partial_r2:.1%} of the squared error."
        )
        caveat = " A bound binds, and counts as a fixed slope, so the p-value is only approximate."
        return legible(text + caveat * self.has_binding_bounds)


def nested_test(
    bases: tuple[Array, Array],
    residuals: tuple[Array, Array],
    y: Array,
    df_resid: int,
    has_binding_bounds: bool,
) -> NestedTest:
    """Each basis is orthonormal, and spans its fit's free moves. All are multiplied by √w."""
    (inner, outer), unit = bases, abs(y).max() or 1.0
    rise, left = (residuals[0] - residuals[1]) / unit, residuals[1] / unit
    reach = np.vstack([inner.T, rise])
    outside = reach - (reach @ outer) @ outer.T
    allowed = _OUTSIDE**2 * np.vecdot(reach, reach) + _ROUNDING**2 * (y / unit) @ (y / unit)
    if (np.vecdot(outside, outside) > allowed).any():
        raise ValueError(
            "The fits are not nested: the full one cannot make every fit that the restricted one "
            "can. Call restricted.against(full), or compare them with assert_no_worse."
        )
    if not df_resid:
        raise ValueError("The full fit has no degrees of freedom left, so there is no F test.")
    df = (outer.shape[1] - inner.shape[1], df_resid)
    gain = float(rise @ rise)
    error = float(left @ left)
    if not df[0] or gain <= _ROUNDING**2 * len(y) * 1e-4:
        return NestedTest(0.0, df, 1.0, 0.0, has_binding_bounds)
    f = gain / df[0] / (error / df[1]) if error else math.inf
    return NestedTest(f, df, float(fdtrc(*df, f)), gain / (gain + error), has_binding_bounds)
