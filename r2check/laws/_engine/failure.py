"""The text of a broken law, with lines that reproduce it."""

import math
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from textwrap import wrap
from typing import Any

from r2check._inputs.arrays import Array
from r2check._losses import Loss
from r2check.laws._case import Case
from r2check.laws._engine.adapters.function import Function
from r2check.laws._engine.cases import Drawn, cases
from r2check.laws._engine.definition import Law, quietly
from r2check.laws._engine.runner import Violation
from r2check.laws._engine.subjects import Subject
from r2check.laws._engine.trial import Trial
from r2check.laws._objectives.base import Terms, Trait

# A larger case is reproduced from its seed instead of being printed.
_MOST_PRINTED = 160
_WIDTH, _ORDINARY = 96, 100
_CASES_FOR_CONVENTION, _TELLING_CASES = 100, 5


@dataclass(frozen=True)
class Wording:
    """`options` are those that the user gave, and `catalogue` the laws that have a name."""

    subject: Subject
    terms: Terms
    options: dict[str, Any]
    catalogue: tuple[Law, ...]

    @property
    def _is_metric(self) -> bool:
        return Trait.METRIC in self.terms.objective.traits

    def arrays(self, case: Case) -> dict[str, Array]:
        named = (
            {"y_true": case.y, "y_pred": case.y_pred}
            if self._is_metric
            else {"X": case.X, "y": case.y}
        )
        return named | ({} if case.sample_weight is None else {"sample_weight": case.sample_weight})

    def message(self, found: Violation, rerun: dict[str, Any]) -> str:
        """`rerun` holds the options that repeat the generation."""
        law, gap = found.broken[0]
        lines = [f"{self.subject.name} breaks the law {law.name}: {law.statement}"]
        if math.isfinite(gap.error):
            share = f" (relative error {gap.error / gap.size:.2g})" if gap.size else ""
            verdict = "wrong" if gap.is_wrong else "imprecise"
            lines.append(
                f"It is {verdict}: the error is {gap.error:.3g}{share}, against a tolerance of"
                f" {gap.tolerance:.2g}."
            )
            lines += [f"{gap.detail[0].upper()}{gap.detail[1:]}."] if gap.detail else []
        else:
            lines.append(f"It is wrong: {gap.detail or 'the error is not finite'}.")
        lines += [f"Also broken on this case: {', '.join(found.others)}."] if found.others else []
        lines = [
            part
            for line in [*lines, self._hint(found)]
            for part in wrap(line, _WIDTH, subsequent_indent="  ")
        ]
        n, p = found.case.X.shape
        size = f"{n:,} row{'s' * (n != 1)}" + (
            "" if self._is_metric else f" and {p} column{'s' * (p != 1)}"
        )
        return "\n".join(
            [
                *lines,
                "",
                f"To reproduce it, on {size}:",
                "",
                *(f"    {line}" for line in self._recipe(found, rerun)),
            ]
        )

    def _hint(self, found: Violation) -> str:
        law, gap = found.broken[0]
        if convention := self._convention():
            return f"It is optimal for another objective, {convention} if that is meant."
        if not gap.is_wrong:
            return "If it is iterative or single precision on purpose, pass rtol=."
        if (
            law.name == "residuals_sum_to_zero"
            and isinstance(self.subject, Function)
            and Trait.FREE in self.terms.objective.traits
        ):
            return 'A function must return its intercept first; one without is kind="origin".'
        if found.family and found.family.deficient:
            return "If it need not handle rank-deficient designs, pass rank_deficient=False."
        size = abs(found.case.y).max()
        if (
            self.terms.rtol
            and not self._is_metric
            and size
            and not 1 / _ORDINARY < size < _ORDINARY
        ):
            return (
                "If it need not work in such units, as when its tolerance is absolute, leave them"
                " out with assume=."
            )
        return ""

    def _convention(self) -> str:
        """One that the subject meets on each of several cases where the stated objective
        differs."""
        with quietly():
            for objective, text in self.terms.objective.conventions():
                other = replace(self.terms, objective=objective)
                fits = (
                    self._fits(other, drawn)
                    for drawn in cases(self.terms, 0, _CASES_FOR_CONVENTION)
                )
                telling = list(islice((each for each in fits if each is not None), _TELLING_CASES))
                if len(telling) == _TELLING_CASES and all(telling):
                    return text
        return ""

    def _fits(self, other: Terms, drawn: Drawn) -> bool | None:
        truth = other.reference(drawn.case)
        if (
            not truth
            or drawn.case.norm(truth.fitted - drawn.reference.fitted) < 3 * truth.tolerance
        ):
            return None
        trial = Trial(self.subject, drawn.case, other, truth)
        return trial.works() and trial.close(trial.fitted, truth.fitted).excess <= 1

    def _recipe(self, found: Violation, rerun: dict[str, Any]) -> list[str]:
        case, law = found.case, found.broken[0][0]
        imports, expression = _spelled(self.subject.given)
        options = {
            name: _literal(value)
            for name, value in self.options.items()
            if (name, value) != ("kind", "r2")
        }
        if "assume" in options:
            more, options["assume"] = _spelled(self.options["assume"])
            imports += more
        if isinstance(loss := self.options.get("loss"), Loss):
            imports.append(f"from r2check import {type(loss).__name__}")
        laws, function = repr(law.name), "check_metric" if self._is_metric else "check_regressor"
        if law not in self.catalogue:
            more, laws = _imported(law.function.__module__, law.name, law)
            imports += more
        if case.X.size + len(case.y) > _MOST_PRINTED and rerun:
            extra = (
                []
                if law in self.catalogue and law.is_usual_for(self.terms.objective)
                else [f"extra_laws=[{laws}]"]
            )
            arguments = [expression, *extra, *(f"{k}={v}" for k, v in (options | rerun).items())]
            return [
                *imports,
                f"from r2check import {function}",
                f"{function}({', '.join(arguments)})",
            ]
        arrays = self.arrays(replace(case, sample_weight=None))
        data = [f"{name} = {_listed(array)}" for name, array in arrays.items()]
        arguments = [expression, *arrays, f"laws=[{laws}]"]
        if case.sample_weight is not None:
            data.append(f"weights = {_listed(case.sample_weight)}")
            arguments.append("sample_weight=weights")
        arguments += [f"{name}={value}" for name, value in options.items() if name != "assume"]
        return [
            *imports,
            f"from r2check.laws import {function}_on",
            *data,
            f"{function}_on({', '.join(arguments)})",
        ]


def _literal(value: Any) -> str:
    if hasattr(value, "tolist"):
        return _literal(value.tolist())
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_literal(k)}: {_literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        inner = ", ".join(map(_literal, value))
        return f"[{inner}]" if isinstance(value, list) else f"({inner})"
    return f'float("{value}")' if isinstance(value, float) and math.isinf(value) else repr(value)


def _listed(values: Array) -> str:
    if values.ndim > 1:
        return f"[{', '.join(map(_listed, values))}]"
    return f"[{', '.join(map(_number, values.tolist()))}]"


def _number(value: float) -> str:
    short = f"{value:g}"
    return short if float(short) == value else repr(value).removesuffix(".0")


def _imported(module: str, name: str, value: Any) -> tuple[list[str], str]:
    """The import of a name from its shortest public home, if it has one."""
    parts = module.split(".")
    for depth in range(1, len(parts) + 1):
        home = ".".join(parts[:depth])
        if home != "__main__" and vars(sys.modules.get(home, sys)).get(name) is value:
            return [f"from {home} import {name}"], name
    return [], name if name.isidentifier() else "estimator"


def _spelled(value: Any) -> tuple[list[str], str]:
    """Imports and an expression that make the value again."""
    if hasattr(value, "__qualname__"):
        return _imported(getattr(value, "__module__", None) or "", value.__name__, value)
    imports, name = _imported(type(value).__module__, type(value).__name__, type(value))
    if hasattr(value, "get_params"):
        for part in value.get_params().values():
            imports += _spelled(part)[0] if hasattr(part, "get_params") else []
    text = " ".join(repr(value).split())
    if text.startswith(f"{name}(") and "<" not in text and "..." not in text:
        return sorted(set(imports)), text
    code = getattr(type(value).__init__, "__code__", None)
    names = code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount] if code else ()
    given = {key: getattr(value, key, value) for key in names}
    with suppress(AttributeError, TypeError):  # its options may be hidden in **kwargs
        own, usual = value.get_params(deep=False), type(value)().get_params(deep=False)
        given = {
            key: v for key, v in own.items() if key not in usual or repr(v) != repr(usual[key])
        }
    if all(isinstance(v, str | int | float | None) for v in given.values()) and hasattr(
        value, "fit"
    ):
        return imports, f"{name}({', '.join(f'{k}={_literal(v)}' for k, v in given.items())})"
    return [], "estimator"
