"""A constant offset."""

from typing import Any

import numpy as np

from r2check._verdict.layout import Layout
from r2check._verdict.probes.base import Leads, Probe, Shape

OFFSET = Shape("a constant bias", (), lambda frame: np.ones(frame.size))


def _leads(layout: Layout, views: Any, sums: Any) -> Leads:
    m = layout.survey.moments
    gain = layout.n * m.weight * m.e.mean**2 / m.sse
    return Leads(np.array([[gain]]), 1, 1.0, lambda *_: OFFSET)


CONSTANT = Probe(0.05, lambda layout: [()], lambda *_: 0, _leads)
