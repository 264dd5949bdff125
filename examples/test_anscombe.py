"""Anscombe's quartet (1973): four data sets with the same line and the same R² of 0.67."""

from pathlib import Path

import pandas as pd
import pytest

from r2check import PoorFit, assert_good_fit, fit

QUARTET = pd.read_csv(Path(__file__).with_name("anscombe.csv"))


def line(number):
    return fit(QUARTET[[f"x{number}"]], QUARTET[f"y{number}"])


def test_anscombe_noise():
    assert_good_fit(line(1))


@pytest.mark.xfail(raises=PoorFit, reason="it is a parabola")
def test_anscombe_curve():
    assert_good_fit(line(2))


def test_anscombe_outlier():
    assert "outlier" in str(assert_good_fit(line(3)))


def test_anscombe_leverage():
    assert "leverage" in str(assert_good_fit(line(4)))
