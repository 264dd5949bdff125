"""The inputs of single stages, made from plain arrays."""

import numpy as np

from r2check._binning.data import bin_table
from r2check._inputs.tables import read_table
from r2check._verdict.covariance import Dependence
from r2check._verdict.loudness import Loudness
from r2check._verdict.noise import Fitted, Residuals
from r2check._verdict.nuisance import Nuisance
from r2check._verdict.probes._base import Form, TestFunction
from r2check._verdict.score_test import score_tests
from r2check._verdict.screen import Candidate


def table(y, pred, X=None, **others):
    return read_table({"y_true": y, "y_pred": pred, "X": X} | others)


def binned(y, pred, X=None, **others):
    return bin_table(table(y, pred, X, **others))


def nothing_fitted(n):
    return Fitted(np.zeros((0, n)), frozenset(), False)


def unscaled(values, events=None, fitted=None):
    ones, fitted = np.ones(len(values)), fitted or nothing_fitted(len(values))
    return Residuals(values, ones, ones, ones, 0 * ones, None, events, fitted, False)


def evidence(residuals, *shapes, form=Form.SLOPE, dependence=None, **options):
    candidates = [Candidate(TestFunction(form, (), g, **options), "", 0.1, 1.0) for g in shapes]
    nuisance = Nuisance.of(residuals.design, residuals.fitted)
    return score_tests(candidates, residuals, nuisance, dependence or Dependence())


def loudness(u):
    """Of one test function, fitted beside a constant."""
    return Loudness(u[None], u[None] ** 2, 1 - 1 / len(u) - u[None] ** 2)
