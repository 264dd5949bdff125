"""The cheap screen: every probe, scored as if the noise were normal and the same everywhere."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from scipy.special import fdtrc

from r2check._inputs.arrays import Array
from r2check._verdict.frame import Frame
from r2check._verdict.layout import Layout
from r2check._verdict.probes import PROBES
from r2check._verdict.probes.base import Leads, Shape

# A shape is measured, though it cannot decide the verdict, from this chance of being noise.
LOOSE_ALPHA = 0.05
# How many shapes one round confirms row by row: in all, of one probe, and of one of its views.
_MOST_CANDIDATES, _MOST_OF_A_PROBE, _MOST_OF_A_VIEW = 16, 8, 2
# Shapes worth less than this share of the squared error are not worth a pass.
_LEAST_SHARE = 2e-4
# A family must leave this share of the rows to estimate the noise.
_LEAST_SPARE = 0.4
# Weights that are not precisions inflate every gain, which alone would pass a family this rich.
_RICH = 30
# Where several shapes fit almost equally, prefer a simple one, and a feature to the prediction.
_PER_EXTRA_AXIS, _IF_FITTED, _IF_PREDICTION = 0.93, 0.92, 0.98
_VIEWS = {probe.views for probe in PROBES}


@dataclass(slots=True)
class Candidate:
    """`level` is its part of alpha. `liking` favours it over shapes that fit almost as well."""

    shape: Shape
    level: float
    gain: float
    liking: float

    def merit(self, gain: float, noise: float) -> float:
        """The gain, less what so wide a search would find in noise."""
        return round(
            self.liking * (gain - (self.shape.dof - 1 - 2 * math.log(self.level)) * noise), 6
        )


class Scanner:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        views = {find: find(layout) for find in _VIEWS}
        self._probes = [(probe, seen) for probe in PROBES if (seen := views[probe.views])]
        self._work = {probe.sums: seen for probe, seen in self._probes}

    def sums(self, frame: Frame, residuals: Array) -> list[Any]:
        """`residuals` must be centred. After the probes' sums comes Σ(wr)²."""
        wr = frame.weighted(residuals)
        return [*(sums(frame, wr, views) for sums, views in self._work.items()), wr.dot(wr)]

    def total_of(self, sums: Callable[..., Any], totals: list[Any]) -> Any:
        return self._by_sums(totals).get(sums)

    def _by_sums(self, totals: list[Any]) -> dict[Any, Any]:
        return dict(zip(self._work, totals[:-1], strict=True))

    def candidates(self, totals: list[Any], error: float, alpha: float) -> list[Candidate]:
        """The promising shapes, best first. `error` is the centred squared error that is left."""
        n, by_sums = self.layout.n, self._by_sums(totals)
        found = [
            (probe.budget, leads)
            for probe, views in self._probes
            if (leads := probe.leads(self.layout, views, by_sums[probe.sums]))
        ]
        starts = list(accumulate([leads.gain.size for _, leads in found], initial=0))
        gain = np.concatenate([leads.gain.ravel() for _, leads in found])
        dof, level = np.ones(len(gain)), np.empty(len(gain))
        whole = sum([budget for budget, _ in found])
        for (budget, leads), start, stop in zip(found, starts, starts[1:], strict=False):
            _fill(level[start:stop], leads, budget / whole * leads.share)
            _fill(dof[start:stop], leads, leads.dof)
        left = error - gain
        left[0] = error  # the bias comes first, and is no part of the centred error
        spare = np.maximum(n - 1.0 - dof, 1.0)
        noise = np.maximum(left, 1e-12 * n) / spare
        if (inflation := totals[-1] / max(error, 1e-12 * n)) > 1.01:
            noise[dof > _RICH] *= inflation
        # The p-value is slow to compute, and cannot be small unless the gain is well above noise.
        least = np.maximum((dof + 3.0) * noise, _LEAST_SHARE * n)
        k = ((gain > least) & (dof < (1 - _LEAST_SPARE) * n)).nonzero()[0]
        gain, dof, level, noise = gain[k], dof[k], level[k], noise[k]
        chance = fdtrc(dof, spare[k], gain / (dof * noise)) / level
        if not min(chance.tolist(), default=1.0) < alpha:
            return []
        rough_merit = (gain - (dof - 2 * np.log(level)) * noise).round(6)
        order = np.argsort(-rough_merit, kind="stable")
        order = order[chance[order] < max(LOOSE_ALPHA, alpha)]
        probe_of = np.searchsorted(starts, k[order], "right") - 1
        tests = zip(
            *(v.tolist() for v in (probe_of, k[order], level[order], gain[order], noise[order])),
            strict=True,
        )
        built, taken = [], defaultdict[Any, int](int)
        for probe, place, its_level, its_gain, its_noise in tests:
            leads = found[probe][1]
            view, variant = divmod(place - starts[probe], leads.gain.shape[1])
            if taken[probe] < _MOST_OF_A_PROBE and taken[probe, view] < _MOST_OF_A_VIEW:
                taken[probe] += 1
                taken[probe, view] += 1
                shape = leads.shape(view, variant)
                candidate = Candidate(shape, its_level, its_gain, self._liking(shape))
                built.append((candidate.merit(its_gain, its_noise), candidate))
        return self._varied([c for _, c in sorted(built, key=lambda pair: -pair[0])])

    def _liking(self, shape: Shape) -> float:
        liking = _PER_EXTRA_AXIS ** min(max(len(shape.axes) - 1, 0), 3)
        liking *= _IF_FITTED if shape.dof > 2 else 1
        on_prediction = 0 in shape.axes and not self.layout.axes[0].column
        return liking * (_IF_PREDICTION if on_prediction else 1)

    def _varied(self, ranked: list[Candidate]) -> list[Candidate]:
        """Keep one strong fault, seen from every side, from crowding out a weaker one."""
        seen: dict[Any, int] = {}
        turns = []
        for candidate in ranked:
            shape = candidate.shape
            key = shape.name if shape.pooled else frozenset(shape.axes)
            echoes = len(shape.axes) > 1 and any(frozenset([j]) in seen for j in shape.axes)
            seen[key] = seen.get(key, 2 if echoes and not shape.pooled else 0) + 1
            turns.append(seen[key])
        kept = sorted(np.argsort(turns, kind="stable")[:_MOST_CANDIDATES])
        return [ranked[i] for i in kept]


def _fill(tests: Array, leads: Leads, values: Array | float) -> None:
    if isinstance(values, np.ndarray):
        tests.reshape(leads.gain.shape)[...] = values
    else:
        tests.fill(values)
