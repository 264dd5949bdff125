"""The cheap screen: every probe, scored as if the noise were normal and the same everywhere."""

import math
from collections import Counter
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
from r2check._verdict.probes.base import Shape

# A shape is measured, though it cannot decide the verdict, from this chance of being noise.
LOOSE_ALPHA = 0.05
# How many shapes one round confirms row by row: in all, of one probe, and of one of its views.
_MOST_CANDIDATES, _MOST_OF_A_PROBE, _MOST_OF_A_VIEW = 16, 8, 2
# Shapes worth less than this share of the squared error are not worth a pass.
_LEAST_SHARE = 2e-4
# A family must leave this share of the rows to estimate the noise.
_LEAST_SPARE = 0.4
# Where several shapes fit almost equally, prefer a simple one, and a feature to the prediction.
_PER_EXTRA_AXIS, _IF_FITTED, _IF_PREDICTION = 0.93, 0.92, 0.98


@dataclass(frozen=True, slots=True)
class Candidate:
    """`level` is its part of alpha. `chance` is its screening p-value over that."""

    shape: Shape
    level: float
    chance: float
    gain: float

    def merit(self, layout: Layout, gain: float, noise: float) -> float:
        """The gain, less what so wide a search would find in noise."""
        shape = self.shape
        liking = _PER_EXTRA_AXIS ** min(max(len(shape.axes) - 1, 0), 3)
        liking *= _IF_FITTED if shape.dof > 2 else 1
        liking *= _IF_PREDICTION if any(not layout.axes[j].column for j in shape.axes) else 1
        return round(float(liking * (gain - (shape.dof - 1 - 2 * math.log(self.level)) * noise)), 6)


class Scanner:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        views = {find: find(layout) for find in {probe.views for probe in PROBES}}
        self._probes = [(probe, views[probe.views]) for probe in PROBES if views[probe.views]]
        self._work = {probe.sums: seen for probe, seen in self._probes}

    def sums(self, frame: Frame, residuals: Array) -> list[Any]:
        """`residuals` must be centred."""
        wr = frame.weighted(residuals)
        return [sums(frame, wr, views) for sums, views in self._work.items()]

    def total_of(self, sums: Callable[..., Any], totals: list[Any]) -> Any:
        return dict(zip(self._work, totals, strict=True)).get(sums)

    def candidates(self, totals: list[Any], error: float, alpha: float) -> list[Candidate]:
        """The promising shapes, best first. `error` is the centred squared error that is left."""
        n, by_sums = self.layout.n, dict(zip(self._work, totals, strict=True))
        asked = [
            (p.budget, p.leads(self.layout, views, by_sums[p.sums])) for p, views in self._probes
        ]
        found = [(budget, leads) for budget, leads in asked if leads]
        starts = list(accumulate((leads.gain.size for _, leads in found), initial=0))
        gain = np.concatenate([leads.gain for _, leads in found], axis=None)
        dof, level = np.ones((2, starts[-1]))
        for (budget, leads), start, stop in zip(found, starts, starts[1:], strict=False):
            level[start:stop].reshape(leads.gain.shape)[:] = budget * leads.share
            if not isinstance(leads.dof, int) or leads.dof > 1:
                dof[start:stop].reshape(leads.gain.shape)[:] = leads.dof
        level /= sum(budget for budget, _ in found)
        left = error - gain
        left[0] = error  # the bias comes first, and is no part of the centred error
        noise = np.maximum(left, 1e-12 * n) / np.maximum(n - 1 - dof, 1)
        # The p-value is slow to compute, and cannot be small unless the gain is well above noise.
        hopeful = (
            (gain > (dof + 3) * noise) & (gain > _LEAST_SHARE * n) & (dof < (1 - _LEAST_SPARE) * n)
        )
        k = hopeful.nonzero()[0]
        chance = fdtrc(dof[k], n - 1 - dof[k], gain[k] / dof[k] / noise[k]) / level[k]
        if not (chance < alpha).any():
            return []
        promising = chance < max(LOOSE_ALPHA, alpha)
        k, chance = k[promising], chance[promising]
        rough_merit = (gain[k] - (dof[k] - 2 * np.log(level[k])) * noise[k]).round(6)
        probe_of = np.searchsorted(starts, k, "right") - 1
        built, taken = [], Counter[Any]()
        for i in np.argsort(-rough_merit, kind="stable").tolist():
            probe = int(probe_of[i])
            leads = found[probe][1]
            view, variant = divmod(int(k[i] - starts[probe]), leads.gain.shape[1])
            if taken[probe] < _MOST_OF_A_PROBE and taken[probe, view] < _MOST_OF_A_VIEW:
                taken.update([probe, (probe, view)])
                shape = leads.shape(view, variant)
                candidate = Candidate(shape, level[k[i]], chance[i], gain[k[i]])
                built.append((candidate.merit(self.layout, gain[k[i]], noise[k[i]]), candidate))
        return self._varied([c for _, c in sorted(built, key=lambda pair: -pair[0])])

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
