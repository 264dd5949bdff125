"""The probes. To add one, write a `Probe` and list it here.

Alpha is split between the probes that apply, in proportion to their budgets, and within each
between its tests. The budgets follow how common each fault is; they move power, never validity.
"""

from r2check._verdict.probes import (
    bias,
    boxes,
    curves,
    grids,
    levels,
    polynomials,
    products,
    tables,
    waves,
)

PROBES = (
    bias.CONSTANT,
    polynomials.EACH,
    polynomials.POOLED,
    boxes.WINDOWS,
    boxes.JAGGED,
    curves.EACH,
    curves.POOLED,
    waves.PERIODS,
    levels.ONE,
    levels.ALL,
    levels.SLOPES,
    products.PAIRS,
    products.POOLED,
    products.TRIPLES,
    grids.CORNERS,
    grids.SURFACES,
    tables.ONE,
    tables.ALL,
)
