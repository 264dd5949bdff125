"""A sine wave in the value of a feature: the peak of its periodogram (Fisher, 1929)."""

import math
from typing import NamedTuple

import numpy as np
from scipy.fft import rfft

from r2check._binning.data import cell_sums
from r2check._binning.features import Ordered
from r2check._inputs.arrays import Array
from r2check._verdict.probes._base import Form, Leads, Scores, TestFunction

# A feature has about as many bins as values, within these limits. A clock may tick through far
# more periods than other features, and a wide table cannot afford as many.
_LEAST_BINS, _MOST_BINS, _MOST_FOR_CLOCKS, _FEW_FEATURES = 64, 512, 16_384, 4
_BINS_PER_PERIOD, _ROWS_PER_PERIOD = 2.5, 4
# Frequencies tried between one whole number of periods and the next.
_OVERSAMPLING = 4
_LEAST_VALUES, _LEAST_ROWS = 8, 16
# A multiple of 7, 12 and 24; and the spread up to which standard scores still tell ticks apart.
_SEASONS, _LONGEST_COUNTER = 168, 1e12
# Moves the edges of bins off simple fractions, where rounding would decide the side.
_OFF_ROUND = 0.99987654


def propose(scores: Scores) -> dict[str, Leads]:
    data = scores.data
    features = [j for j, number in data.numbers.items() if number.distinct >= _LEAST_VALUES]
    if not features or data.n < _LEAST_ROWS:
        return {}
    numbers, has_room = [data.numbers[j] for j in features], len(features) <= _FEW_FEATURES
    gains, priors, rates = np.array([_strongest(number, scores, has_room) for number in numbers]).T

    def build(row: int) -> TestFunction:
        number, rate = numbers[row], rates[row]
        angle = (rate * number.z % (2 * np.pi)).astype(np.float32)
        waves = np.array([np.cos(angle), np.sin(angle)], float) * (
            number.codes < len(number.values)
        )
        # With fewer than two periods in view, it could as well be any other bend.
        form = Form.WAVE if rate * np.ptp(_ends(number)) > 4 * np.pi else Form.CURVE
        period = 2 * np.pi / rate * number.scale
        return TestFunction(form, (features[row],), waves @ scores.score @ waves, 2, period=period)

    return {"wave": Leads(gains * 2 / data.n, 2, priors * scores.priors(features), build)}


def _ends(number: Ordered) -> tuple[float, float]:
    """The range, without the extreme 0.5% of the rows at each end."""
    ranks = number.rank_of[: len(number.values)]
    first, last = ranks.searchsorted((0.00501, 0.99499)).tolist()
    if last - first < 2:
        first, last = 0, len(ranks)
    return number.z_of.item(first), number.z_of.item(last - 1)


class _Peak(NamedTuple):
    """`rate` is the wave's angle for each standard score."""

    power: float
    prior: float
    rate: float


def _strongest(number: Ordered, scores: Scores, has_room: bool) -> _Peak:
    first = number.values[:16].tolist()
    is_counter = not number.is_date and all(v % 1 == 0 and abs(v) < 2.0**63 for v in first)
    most_bins = _MOST_FOR_CLOCKS if is_counter or number.is_date or has_room else _MOST_BINS
    bins = min(
        max(1 << min(4 * number.distinct, 2 * len(number.z)).bit_length(), _LEAST_BINS), most_bins
    )
    most = min(bins / _BINS_PER_PERIOD, scores.data.n / _ROWS_PER_PERIOD, number.distinct / 2)
    z, score = number.z, scores.score
    if number.size > len(number.values):
        is_present = number.codes < len(number.values)
        score = score * is_present / math.sqrt(is_present.mean())
    peak = _peak(z, score, _ends(number), bins, most)
    if not is_counter or bins < most_bins or number.scale > _LONGEST_COUNTER:
        return peak
    # A long counter's weeks and days are too fast for those bins.
    ticks = np.rint((z - number.z_of[0]) * number.scale).astype(np.intp) % _SEASONS
    powers = abs(rfft(cell_sums(ticks, _SEASONS, score))[1:]) ** 2
    rate = 2 * np.pi * (1 + int(powers.argmax())) / _SEASONS * number.scale
    best = max(peak, _Peak(powers.max(), 1 / len(powers), rate))
    return best._replace(prior=best.prior / 2)


def _peak(z: Array, score: Array, ends: tuple[float, float], bins: int, most: float) -> _Peak:
    """Of up to `most` periods between the ends."""
    low, high = ends
    per_score = bins * _OFF_ROUND / (high - low or 1.0)
    place = (z * per_score + (1e-6 - low * per_score)).clip(0, bins - 1).astype(np.intp)
    spectrum = rfft(cell_sums(place, bins, score).astype(np.float32), _OVERSAMPLING * bins)
    height: Array = abs(spectrum[: int(_OVERSAMPLING * most) + 2])
    peak = _OVERSAMPLING + int(height[_OVERSAMPLING:-1].argmax())
    before, top, after = height[peak - 1 : peak + 2].tolist()
    nudge = (before - after) / 2 / min(before - 2 * top + after, -1e-9 * top - 1e-30)
    periods = (peak + min(max(nudge, -0.5), 0.5)) / _OVERSAMPLING
    # Each octave of frequencies gets the same part, and holds about two tests for each period.
    prior = 1 / (2 * periods * (1 + math.log(most)))
    return _Peak(top**2, prior, 2 * np.pi * periods * per_score / bins)
