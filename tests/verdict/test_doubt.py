"""What few groups leave open, and how large it must be to fail."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from r2check import diagnose

RNG = np.random.default_rng(0)
GROUP = np.arange(900) % 3
PRED, NOISE = 9 * RNG.normal(size=900), stats.zscore(RNG.normal(size=900))


@pytest.mark.parametrize(("share", "kinds"), [(0.7, []), (0.8, ["inconclusive"])])
def test_a_bias_that_the_groups_could_share_must_be_most_of_the_error(share, kinds):
    shared = np.sqrt(1.35) * (GROUP - 1) + np.sqrt(0.1) * NOISE  # of variance 1
    report = diagnose(PRED + np.sqrt(share / (1 - share)) + shared, PRED, groups=GROUP)
    assert [finding.kind for finding in report.findings] == kinds
    assert all(finding.share == approx(share, abs=0.02) for finding in report.findings)


def test_a_smaller_bias_is_enough_if_the_groups_agree_on_it():
    (finding,) = diagnose(PRED + 0.8 + 0.1 * (GROUP - 1) + NOISE, PRED, groups=GROUP).findings
    assert (finding.kind, finding.share) == ("inconclusive", approx(0.64 / 1.64, abs=0.02))
    assert diagnose(PRED + 0.5 + 0.1 * (GROUP - 1) + NOISE, PRED, groups=GROUP)


@pytest.mark.parametrize(("offset", "passes"), [(8, True), (20, False)])
def test_one_groups_offset_is_their_noise_unless_it_is_nearly_all_the_error(offset, passes):
    group = np.arange(900) % 30
    y = PRED + offset * (group == 0) + NOISE
    assert diagnose(y, PRED, X={"shop": group.astype(str)}, groups=group).passed == passes
