"""Run laws over the cases, and turn the first breach into a small counterexample."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import hypothesis.core
import numpy as np
from hypothesis import Phase, settings

from r2check.laws.case import Case, Terms
from r2check.laws.definition import Law
from r2check.laws.reducer import reduced
from r2check.laws.reference import reference_for
from r2check.laws.regimes import Drawn, cases, fits_columns
from r2check.laws.subjects import Subject
from r2check.laws.trial import Gap, Trial

# The reducer keeps the error this far above the tolerance, if it began so.
_MARGIN = 100


@dataclass(frozen=True)
class Breach:
    """`broken` lists the laws that fail on the case, the most telling first."""

    case: Case
    broken: list[tuple[Law, Gap]]
    regime: str = ""


@dataclass(frozen=True)
class Outcome:
    """`applied` counts, for each law, the cases on which it had something to say."""

    cases: int
    applied: dict[str, int]
    breach: Breach | None


def chosen_seed(seed: int | None) -> int:
    """The caller's, or else `--hypothesis-seed`, or else always the same."""
    forced = getattr(hypothesis.core, "global_force_seed", None)
    return seed if seed is not None else forced if forced is not None else 0


class Runner:
    def __init__(self, subject: Subject, terms: Terms, laws: list[Law]) -> None:
        self.subject, self.terms, self.laws = subject, terms, laws
        given = subject.given
        home = (
            getattr(given, "__module__", ""),
            getattr(given, "__qualname__", type(given).__qualname__),
        )
        params: dict[str, Any] = (
            getattr(given, "get_params", dict)() if not isinstance(given, type) else {}
        )
        plain = {k: v for k, v in params.items() if isinstance(v, str | int | float)}
        line = getattr(getattr(given, "__code__", None), "co_firstlineno", 0) * ("<" in home[1])
        self._key = sha256(repr((home, line, plain, terms, laws)).encode()).digest()

    def run(self, seed: int, max_examples: int | None) -> Outcome:
        profile = settings()  # read now, so that the active profile counts
        applied, count = {law.name: 0 for law in self.laws}, 0
        for drawn in self._cases(profile, seed, max_examples or profile.max_examples):
            count += 1
            trial = Trial(self.subject, drawn.case, self.terms, drawn.reference)
            for law in self.laws:
                if (drawn.thorough or not law.refits) and (gap := law.gap(trial)):
                    applied[law.name] += 1
                    if gap.excess > 1:
                        return Outcome(count, applied, self._explain(drawn, law, gap, profile))
        return Outcome(count, applied, None)

    def _cases(self, profile: settings, seed: int, max_examples: int) -> Iterator[Drawn]:
        if profile.database and Phase.reuse in profile.phases:
            for saved in sorted(profile.database.fetch(self._key)):
                if (case := _decode(saved)) and (truth := reference_for(case, self.terms)):
                    yield Drawn("saved", case, truth, thorough=True)
                profile.database.delete(self._key, saved)  # reached only if it passes now
        if Phase.generate in profile.phases:
            yield from cases(self.terms, seed, max_examples)

    def trial(self, case: Case) -> Trial | None:
        truth = reference_for(case, self.terms) if fits_columns(case, self.terms) else None
        return Trial(self.subject, case, self.terms, truth) if truth else None

    def broken_on(self, case: Case) -> list[tuple[Law, Gap]]:
        """Each law gets its own fit, so that a subject that keeps state cannot confuse them."""
        gaps = [(law, law.gap(trial)) for law in self.laws if (trial := self.trial(case))]
        broken = [(law, gap) for law, gap in gaps if gap and gap.excess > 1]
        return sorted(broken, key=lambda pair: not pair[1].is_wrong)

    def _explain(self, drawn: Drawn, law: Law, gap: Gap, profile: settings) -> Breach:
        def still_fails(case: Case) -> bool:
            trial = self.trial(case)
            if not trial or trial.reference.deficient > drawn.reference.deficient:
                return False
            found = law.gap(trial)
            if not found or found.is_wrong < gap.is_wrong or _crash(found) != _crash(gap):
                return False
            return found.excess > max(1, min(gap.excess / 2, _MARGIN))

        # Few rows may be a fair reason for just any regressor to raise.
        shrink = Phase.shrink in profile.phases and not (self.terms.kind == "any" and _crash(gap))
        case = (
            reduced(drawn.case, still_fails) if shrink and drawn.regime != "saved" else drawn.case
        )
        broken = self.broken_on(case)
        if profile.database and broken:
            profile.database.save(self._key, _encode(case))
        return Breach(case, broken or [(law, gap)], drawn.regime)


def _crash(gap: Gap) -> str:
    """The step and the type of exception, if the subject raised one."""
    return gap.detail.partition(":")[0] if " raised " in gap.detail else ""


def _encode(case: Case) -> bytes:
    weight = None if case.sample_weight is None else case.sample_weight.tolist()
    return json.dumps([case.X.tolist(), case.y.tolist(), weight]).encode()


def _decode(saved: bytes) -> Case | None:
    with suppress(ValueError, TypeError):
        X, y, weight = json.loads(saved)
        return Case(np.array(X), np.array(y), None if weight is None else np.array(weight))
    return None
