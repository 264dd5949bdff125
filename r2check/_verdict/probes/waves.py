"""A sine wave in the value of a feature: the peak of its periodogram (Fisher, 1929)."""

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
# Moves the edges of bins off simple fractions, where rounding would decide the side.
_OFF_ROUND = 0.99987654


def propose(scores: Scores) -> dict[str, Leads]:
    data = scores.data
    numbers = {j: number for j, number in data.numbers.items() if number.size >= _LEAST_VALUES}
    if not numbers or data.n < _LEAST_ROWS:
        return {}
    features = list(numbers)
    gains, priors, rates = np.array(
        [_peak(scores, j, len(numbers) <= _FEW_FEATURES) for j in features]
    ).T

    def build(row: int) -> TestFunction:
        number, rate = numbers[features[row]], rates[row]
        wave = np.exp(1j * rate * number.z_of) * (np.arange(number.size) < len(number.values))
        values = (wave * np.conj(wave @ scores.by_code[features[row]].score)).real
        # With fewer than two periods in view, it could as well be any other bend.
        form = Form.WAVE if rate * np.subtract(*_ends(number)[::-1]) > 4 * np.pi else Form.CURVE
        period = 2 * np.pi / rate * number.scale
        return TestFunction(form, (features[row],), values[number.codes], 2, period=period)

    return {"wave": Leads(gains, 2, priors * scores.priors(features), build)}


def _ends(number: Ordered) -> tuple[float, float]:
    """The range, without the extreme 0.5% of the rows at each end."""
    ranks = number.rank_of[: len(number.values)]
    first, last = ranks.searchsorted((0.00501, 0.99499)).tolist()
    if last - first < 2:
        first, last = 0, len(ranks)
    return number.z_of.item(first), number.z_of.item(last - 1)


def _peak(scores: Scores, j: int, has_room: bool) -> tuple[float, float, float]:
    """The strongest wave's gain, its prior, and its angle for each standard score."""
    number, n = scores.data.numbers[j], scores.data.n
    first = number.values[:16].astype(float)
    is_clock = number.is_date or ((first % 1 == 0) & (abs(first) < 2.0**63)).all()
    bins = min(
        max(1 << (4 * number.size).bit_length(), _LEAST_BINS),
        _MOST_FOR_CLOCKS if is_clock or has_room else _MOST_BINS,
    )
    low, high = _ends(number)
    per_score = bins * _OFF_ROUND / (high - low or 1.0)
    place = ((number.z_of[: len(number.values)] - low) * per_score + 1e-6).clip(0, bins - 1)
    sums = cell_sums(place.astype(np.intp), bins, scores.by_code[j].score[: len(place)])
    most = min(bins / _BINS_PER_PERIOD, n / _ROWS_PER_PERIOD, number.size / 2)
    height: Array = abs(
        rfft(sums.astype(np.float32), _OVERSAMPLING * bins)[: int(_OVERSAMPLING * most) + 2]
    )
    peak = _OVERSAMPLING + int(height[_OVERSAMPLING:-1].argmax())
    before, top, after = height[peak - 1 : peak + 2].tolist()
    nudge = (before - after) / 2 / min(before - 2 * top + after, -1e-9 * top - 1e-30)
    periods = (peak + min(max(nudge, -0.5), 0.5)) / _OVERSAMPLING
    # Each octave of frequencies gets the same part, and holds about two tests for each period.
    prior = 1 / (2 * periods * (1 + np.log(most)))
    return 2 / n * top**2, prior, 2 * np.pi * periods * per_score / bins
