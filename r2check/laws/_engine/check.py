"""One check: a subject, its terms and its laws, run to a report or to a `LawViolated`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from r2check import _options, _settings
from r2check._errors import CheckFailed, LawViolated, hide_on_failure
from r2check._records import Record, Result, conclude, emit, fail
from r2check._text import legible
from r2check.laws._case import Case
from r2check.laws._engine import terms as read_terms
from r2check.laws._engine.definition import Law, Statement, law, quietly
from r2check.laws._engine.failure import Wording
from r2check.laws._engine.runner import Outcome, Runner, Violation
from r2check.laws._objectives.base import Objective

__tracebackhide__ = hide_on_failure

Laws = Iterable[str | Law | Statement] | None
_ROWS_RECORDED = 20


@dataclass(frozen=True)
class LawsReport(Result):
    """`laws` maps each law that held to the number of cases on which it applied.

    `not_tried` says what a pass does not cover: laws that never applied, and designs left out.
    """

    __module__ = "r2check.laws"

    subject: str
    cases: int
    laws: dict[str, int]
    not_tried: tuple[str, ...] = ()

    def __str__(self) -> str:
        count = len(self.laws)
        text = f"{self.subject} obeys {count} law{'s' * (count != 1)} on {self.cases:,} cases."
        return legible(text + f" Not tried: {'; '.join(self.not_tried)}." * bool(self.not_tried))


class Check:
    """`catalogue` holds every built-in law, and `options` only those that were given."""

    def __init__(
        self,
        given: Any,
        kind: type[Objective],
        options: Mapping[str, Any],
        catalogue: Iterable[Law],
        laws: Laws,
        extra: Laws,
    ) -> None:
        with quietly():
            self.subject, self.terms = read_terms.read(given, kind, dict(options))
        objective = self.terms.objective
        self._known = {each.name: each for each in catalogue if each.is_open_to(objective)}
        self._of_crashes = next(iter(self._known.values()))
        self._wording = Wording(
            self.subject, self.terms, {"kind": kind.name, **options}, tuple(self._known.values())
        )
        self._usual = [each for each in self._known.values() if each.is_usual_for(objective)]
        asked = list(map(self.find, extra or ()))
        self._known |= {each.name: each for each in asked}
        usual = [self._known[each.name] for each in self._usual if self._suits(each)]
        if laws is not None:
            usual = []
            asked = [*map(self.find, [laws] if isinstance(laws, str | Law) else laws), *asked]
        for each in asked:
            if not self._suits(each):
                raise ValueError(
                    f"The law {each.name} does not apply to {self.subject.name} as {kind.name!r}."
                )
        self.laws, self._asked = list(dict.fromkeys(usual + asked)), asked
        if not self.laws:
            raise ValueError("laws= is empty, so nothing would be checked.")

    def find(self, given: str | Law | Statement) -> Law:
        if isinstance(given, Law):
            return given
        return (
            law(given)
            if callable(given)
            else self._known[_options.choice(given, "law", self._known)]
        )

    def _suits(self, each: Law) -> bool:
        if (each.needs == "weight_name" and not self.terms.weights) or (
            each.supports and each.supports not in self.terms.supports
        ):
            return False
        return each.is_open_to(self.terms.objective) and (
            not each.needs or bool(getattr(self.subject, each.needs))
        )

    def expected(self, failures: Mapping[str, str] | None) -> dict[str, str]:
        if failures and not (isinstance(failures, Mapping) and all(failures.values())):
            raise TypeError("expected_failures must map each law's name to the reason.")
        return {self.find(name).name: reason for name, reason in (failures or {}).items()}

    def _runner(self, laws: list[Law]) -> Runner:
        """A crash is reported under its own law alone, unless no run would try that law."""
        is_elsewhere = self._of_crashes in self.laws and self._of_crashes not in laws
        return Runner(self.subject, self.terms, laws, None if is_elsewhere else self._of_crashes)

    def _run(self, laws: list[Law], seed: int | None, max_examples: int | None) -> Outcome:
        if max_examples is not None:
            _options.count(max_examples, "max_examples", 1)
        with quietly():
            return self._runner(laws).run(_chosen_seed(seed), max_examples)

    def enforce(self, laws: list[Law], seed: int | None, max_examples: int | None) -> LawsReport:
        outcome = self._run(laws, seed, max_examples)
        name = self.subject.name + (f": {laws[0].name}" if len(laws) == 1 else "")
        figures: dict[str, Any] = {"cases": outcome.cases, "laws": len(laws)}
        if outcome.violation:
            rerun = {"seed": _chosen_seed(seed)} | (
                {"max_examples": max_examples} if max_examples else {}
            )
            self._fail(
                outcome.violation, rerun, lambda record: replace(record, name=name, figures=figures)
            )
        held = {name: count for name, count in outcome.applied.items() if count}
        report = LawsReport(self.subject.name, outcome.cases, held, self._not_tried(outcome, laws))
        if report.laws:
            emit(Record("law", True, "pass", report.__str__, name, figures))
        return report

    def _not_tried(self, outcome: Outcome, laws: list[Law]) -> tuple[str, ...]:
        idle = [
            each.name
            for each in (laws if len(laws) == 1 else dict.fromkeys(self._usual + self.laws))
            if not outcome.applied.get(each.name)
        ]
        families = self.terms.objective.families + self.terms.objective.strict_families
        absent = [family.name for family in families if family.name not in outcome.families]
        parts = [
            (f"the laws {', '.join(idle)}", idle),
            (f"designs with {', '.join(absent)}", absent),
        ]
        return tuple(text for text, names in parts if names)

    def all_of(
        self, failures: Mapping[str, str] | None, seed: int | None, max_examples: int | None
    ) -> LawsReport:
        expected = self.expected(failures)
        others = [each for each in self.laws if each.name not in expected]
        report = self.enforce(others, seed, max_examples)
        idle = [
            each.name for each in self._asked if each in others and each.name not in report.laws
        ]
        if idle or (others and not report.laws):
            what = (
                f"The law {idle[0]} applied to {self.subject.name} on no case"
                if idle
                else f"No law applied to {self.subject.name} on any case"
            )
            raise ValueError(f"{what}, so nothing was checked.")
        for each in self.laws:
            if each.name in expected and not self._run([each], seed, max_examples).violation:
                message = (
                    f"{self.subject.name} was expected to break {each.name}"
                    f" ({expected[each.name]}), but obeys it."
                )
                fail(CheckFailed, f"{message} Remove it from expected_failures.", report)
        return report

    def on(self, case: Case) -> None:
        runner = self._runner(self.laws)
        with quietly():
            if not runner.trial(case):
                raise ValueError(
                    "A correct subject could fail on this data: it is too ill-conditioned, of "
                    "doubtful rank, or has a constant target. Rescale it, or pass strict=True."
                )
            broken = runner.broken_on(case)
        if broken:
            self._fail(
                Violation(case, broken), {}, lambda record: replace(record, name=self.subject.name)
            )

    def _fail(
        self, found: Violation, rerun: dict[str, Any], named: Callable[[Record], Record]
    ) -> None:
        name, others = found.broken[0][0].name, found.others
        example = {
            key: array.tolist()
            for key, array in self._wording.arrays(found.case.rows(slice(_ROWS_RECORDED))).items()
        }
        details = {
            "law": name,
            "also_broken": list(others),
            "counterexample": {"rows": len(found.case.y)} | example,
        }
        record = named(
            Record(
                "law", False, f"breaks {name}", self._wording.message(found, rerun), details=details
            )
        )
        conclude(
            record, None, None, LawViolated, counterexample=found.case, law=name, also_broken=others
        )


def _chosen_seed(seed: int | None) -> int:
    """The caller's, or else pytest's `--hypothesis-seed`, or else always the same."""
    chosen: Any = _settings.overrides[-1].get("seed", 0) if seed is None else seed
    return int(chosen)
