"""One prediction and three responses. No threshold on R² tells the wave from the loud noise."""

import numpy as np
import pytest

from r2check import PoorFit, assert_good_fit

x = np.linspace(0, 8 * np.pi, 50)
noise = np.random.default_rng(0).uniform(-0.5, 0.5, 50)
predicted = 0.3 * x


@pytest.mark.xfail(raises=PoorFit, reason="the model is wrong")
def test_missed_wave():
    assert_good_fit(1.5 * np.sin(x) + 0.3 * x + 0.3 * noise, predicted, X={"x": x})


def test_quiet_noise():
    assert_good_fit(0.3 * x + noise, predicted, X={"x": x})


def test_loud_noise():
    assert_good_fit(0.3 * x + 4 * noise, predicted, X={"x": x})
