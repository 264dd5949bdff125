"""The designs that the properties range over, and the textbook sums written out plainly."""

import numpy as np
from pytest import approx

from r2check.strategies import designs

WEIGHTS = [False, "counts", "real"]


def varied_designs(**options):
    knobs = {
        "x_scale": (1e-3, 1e3),
        "y_scale": (1e-3, 1e3),
        "x_offset": (0, 5),
        "condition": (1, 30),
    }
    return designs(**knobs | {"weights": WEIGHTS} | options)


def weight_of(design):
    return np.ones(len(design.y)) if design.sample_weight is None else design.sample_weight


def ols(X, y, w):
    """The intercept and slopes by numpy, and (A′WA)⁻¹ for A = [1 X]."""
    root = np.sqrt(w)
    inverse = np.linalg.pinv(np.column_stack([root, root[:, None] * X]))
    return inverse @ (root * y), inverse @ inverse.T


def equals(value, scale):
    return approx(value, rel=1e-7, abs=1e-8 * scale)
