"""Can a small peak flow meter replace the large one?

The readings, in l/min, are from Bland and Altman (1986), The Lancet 327, 307-310.
"""

import pytest

from r2check import CheckFailed, assert_agreement

LARGE = [494, 395, 516, 434, 476, 557, 413, 442, 650, 433, 417, 656, 267, 478, 178, 423, 427]
SMALL = [512, 430, 520, 428, 500, 600, 364, 380, 658, 445, 432, 626, 260, 477, 259, 350, 451]


def test_the_meters_agree_on_average():
    assert_agreement(LARGE, SMALL, max_bias=10, slope=(0.9, 1.1))


@pytest.mark.xfail(raises=CheckFailed, reason="one patient's readings can differ by 80 l/min")
def test_the_meters_agree_for_each_patient():
    assert_agreement(LARGE, SMALL, max_difference=30)
