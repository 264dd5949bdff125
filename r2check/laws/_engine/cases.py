"""Draw the cases of a check from its kind's families of designs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import seed as seeded

from r2check.laws._case import Case
from r2check.laws._objectives.base import Reference, Terms, Trait
from r2check.laws._objectives.families import Family
from r2check.strategies import Design, Predictions, designs, predictions


@dataclass(frozen=True)
class Drawn:
    """A `thorough` case is also tried on the laws that refit. A saved one has no family."""

    family: Family | None
    case: Case
    reference: Reference
    thorough: bool


def families_of(terms: Terms) -> Iterator[Family]:
    objective = terms.objective
    every = objective.families + (objective.strict_families if terms.strict else ())
    # Those for iterative solvers come last, since their counterexamples are large.
    for family in sorted(every, key=lambda family: family.for_iterative):
        if (terms.rank_deficient or not family.deficient) and (
            terms.rtol or terms.strict or not family.for_iterative
        ):
            yield family


def _draw(family: Family, terms: Terms, seed: int, count: int) -> list[Case]:
    options: dict[str, Any] = {
        "weights": [False, "counts", "real"],
        "values": ["integer", "normal", "heavy"],
    }
    options |= family.options
    if not terms.weights:
        options["weights"] = False
    if terms.columns:
        options["columns"] = terms.columns
        most = terms.columns if isinstance(terms.columns, int) else terms.columns[1]
        if "rows" in options and not family.deficient and np.min(options["rows"]) < most + 2:
            options["rows"] = (most + 2, most + 5)
    drawn: list[Case] = []

    @settings(
        max_examples=count,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @seeded(f"{seed} {family.name}")
    @given((predictions if Trait.METRIC in terms.objective.traits else designs)(**options))
    def collect(design: Design | Predictions) -> None:
        if isinstance(design, Predictions):
            case = Case(design.y_pred[:, None], design.y_true, design.sample_weight)
        else:
            case = Case(design.X, design.y, design.sample_weight)
        drawn.append(family.edit(terms.objective.prepared(case)))

    collect()
    return drawn


@lru_cache(maxsize=4)
def _cache(terms: str, seed: int, max_examples: int) -> dict[str, list[Drawn]]:
    """One pytest item for each law would otherwise draw the same cases again and again."""
    return {}


def cases(terms: Terms, seed: int, max_examples: int) -> Iterator[Drawn]:
    """Whatever the caller assumes."""
    terms = replace(terms, assume=None)
    known = _cache(repr(terms), seed, max_examples)
    for family in families_of(terms):
        if family.name not in known:
            count, thorough = (
                math.ceil(k * max_examples / 100) for k in (family.cases, family.thorough)
            )
            drawn = filter(terms.allows_columns, _draw(family, terms, seed, count))
            judged = [(case, truth) for case in drawn if (truth := terms.reference(case))]
            # Hypothesis begins with its simplest example, which the seed does not change.
            known[family.name] = [
                Drawn(family, case, truth, k >= len(judged) - thorough)
                for k, (case, truth) in enumerate(judged)
            ]
        yield from known[family.name]
