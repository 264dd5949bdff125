"""Run laws over the cases, and turn the first violation into a small counterexample."""

import json
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any

import numpy as np
from hypothesis import Phase, settings

from r2check.laws._case import Case
from r2check.laws._engine.cases import Drawn, cases
from r2check.laws._engine.definition import Law
from r2check.laws._engine.reducer import reduced
from r2check.laws._engine.subjects import Subject
from r2check.laws._engine.trial import Crash, Gap, Trial
from r2check.laws._objectives.base import Terms, Trait
from r2check.laws._objectives.families import Family

# `assume` must leave this share of the cases.
_LEAST_ASSUMED = 0.05
# The reducer keeps the error this far above the tolerance, if it began so.
_MARGIN = 100


@dataclass(frozen=True)
class Violation:
    """`broken` lists the laws that fail on the case, the most telling first."""

    case: Case
    broken: list[tuple[Law, Gap]]
    family: Family | None = None

    @property
    def others(self) -> tuple[str, ...]:
        """One fault that breaks several laws in the same words is worth naming once."""
        (_, first), *rest = self.broken
        return tuple(law.name for law, gap in rest if math.isfinite(gap.error) or gap != first)


@dataclass(frozen=True)
class Outcome:
    """`applied` counts, for each law, the cases on which it had something to say."""

    cases: int
    applied: dict[str, int]
    families: set[str]
    violation: Violation | None


class Runner:
    """A crash on valid data breaks `of_crashes`. If that is None, such a case is passed over."""

    def __init__(
        self, subject: Subject, terms: Terms, laws: list[Law], of_crashes: Law | None
    ) -> None:
        self.subject, self.terms, self.laws, self._of_crashes = subject, terms, laws, of_crashes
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
        applied, count, families = {law.name: 0 for law in self.laws}, 0, set()
        for drawn in self._cases(profile, seed, max_examples or profile.max_examples):
            count += 1
            families.add(drawn.family.name if drawn.family else "")
            trial = Trial(self.subject, drawn.case, self.terms, drawn.reference)
            for law in self.laws:
                if drawn.thorough or not law.refits:
                    case, broken, gap = self._tried(law, trial)
                    applied[law.name] += bool(gap)
                    if gap and gap.excess > 1:
                        return Outcome(
                            count,
                            applied,
                            families,
                            self._explain(replace(drawn, case=case), broken, gap, profile),
                        )
        return Outcome(count, applied, families, None)

    def _tried(self, law: Law, trial: Trial) -> tuple[Case, Law, Gap | None]:
        """The law's gap; or, if the subject crashed on some plain case, that case and its own
        law."""
        case = trial.case
        try:
            if trial.works() or law is self._of_crashes:
                return case, law, law.gap(trial)
        except Crash as crash:
            case = crash.case
        again = self.trial(case)
        return (
            case,
            self._of_crashes or law,
            self._of_crashes.gap(again) if self._of_crashes and again else None,
        )

    def _cases(self, profile: settings, seed: int, max_examples: int) -> Iterator[Drawn]:
        if profile.database and Phase.reuse in profile.phases:
            for saved in sorted(profile.database.fetch(self._key)):
                if (case := _decode(saved)) and (truth := self.terms.reference(case)):
                    yield Drawn(None, case, truth, thorough=True)
                profile.database.delete(self._key, saved)  # reached only if it passes now
        if Phase.generate in profile.phases:
            yield from self._assumed(cases(self.terms, seed, max_examples))

    def _assumed(self, drawn: Iterator[Drawn]) -> Iterable[Drawn]:
        if not self.terms.assume:
            return drawn
        every = list(drawn)
        kept = [each for each in every if self.terms.assume(each.case)]
        if len(kept) < max(_LEAST_ASSUMED * len(every), 2):
            raise ValueError(
                f"assume= leaves {len(kept)} of {len(every)} cases, too few to check anything."
                " Loosen it."
            )
        return kept

    def trial(self, case: Case) -> Trial | None:
        truth = self.terms.reference(case) if self.terms.allows_columns(case) else None
        return Trial(self.subject, case, self.terms, truth) if truth else None

    def broken_on(self, case: Case) -> list[tuple[Law, Gap]]:
        """Each law gets its own fit, so that a subject that keeps state cannot confuse them."""
        tried = [self._tried(law, trial) for law in self.laws if (trial := self.trial(case))]
        broken = {law: gap for on, law, gap in tried if on is case and gap and gap.excess > 1}
        return sorted(broken.items(), key=lambda pair: not pair[1].is_wrong)

    def _explain(self, drawn: Drawn, law: Law, gap: Gap, profile: settings) -> Violation:
        def still_fails(case: Case) -> bool:
            trial = self.trial(case)
            if not trial or trial.reference.deficient > drawn.reference.deficient:
                return False
            on, broken, found = self._tried(law, trial)
            if (
                not found
                or on is not case
                or broken is not law
                or found.is_wrong < gap.is_wrong
                or found.crash != gap.crash
            ):
                return False
            return found.excess > max(1, min(gap.excess / 2, _MARGIN))

        # Few rows may be a fair reason for just any regressor to raise.
        may_refuse = (
            Trait.REGRESSOR | Trait.UNDEFINED
        ) in self.terms.objective.traits and gap.crash
        shrink = Phase.shrink in profile.phases and drawn.family and not may_refuse
        case = reduced(drawn.case, still_fails) if shrink else drawn.case
        broken = self.broken_on(case)
        if profile.database and broken:
            profile.database.save(self._key, _encode(case))
        return Violation(case, broken or [(law, gap)], drawn.family)


def _encode(case: Case) -> bytes:
    weight = None if case.sample_weight is None else case.sample_weight.tolist()
    return json.dumps([case.X.tolist(), case.y.tolist(), weight]).encode()


def _decode(saved: bytes) -> Case | None:
    with suppress(ValueError, TypeError):
        X, y, weight = json.loads(saved)
        return Case(np.array(X), np.array(y), None if weight is None else np.array(weight))
    return None
