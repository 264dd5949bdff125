"""Two instruments that measure the same thing should agree, and not merely correlate."""

import numpy as np
import pytest

from r2check import CheckFailed, assert_agreement, squared_correlation

rng = np.random.default_rng(0)
laboratory = rng.uniform(5, 35, 80)
sensor = laboratory + rng.normal(0, 0.5, 80)


def test_calibrated_sensor():
    assert_agreement(sensor, laboratory, min_r2=0.98, max_bias=0.3)


@pytest.mark.xfail(raises=CheckFailed, reason="it reads high")
def test_drifted_sensor():
    drifted = 1.15 * sensor + 1
    assert squared_correlation(laboratory, drifted) > 0.99
    assert_agreement(drifted, laboratory, min_r2=0.98, max_bias=0.3)
