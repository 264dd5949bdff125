"""The text of a broken law, with lines that reproduce it."""

import math
import sys
from textwrap import wrap
from typing import Any

from r2check._errors import LawViolated
from r2check._inputs.arrays import Array
from r2check.laws.case import METRIC
from r2check.laws.catalogue import LAWS
from r2check.laws.runner import Breach
from r2check.laws.subjects import Function, Subject

# A larger case is reproduced from its seed instead of being printed.
_MOST_PRINTED = 160
_WIDTH = 96


def violation(
    subject: Subject, breach: Breach, options: dict[str, Any], rerun: dict[str, Any]
) -> LawViolated:
    """`options` are those that the user gave; `rerun` adds what repeats the generation."""
    law, gap = breach.broken[0]
    # One crash breaks every law, and is worth naming once.
    others = [other.name for other, g in breach.broken[1:] if math.isfinite(g.error) or g != gap]
    case, is_metric = breach.case, options.get("kind") == METRIC
    lines = [f"{subject.name} breaks the law {law.name}: {law.statement}"]
    verdict = "wrong" if gap.is_wrong else "imprecise"
    if math.isfinite(gap.error):
        share = f" (relative error {gap.error / gap.size:.2g})" if gap.size else ""
        measured = (
            f"It is {verdict}: the error is {gap.error:.3g}{share}, "
            f"against a tolerance of {gap.tolerance:.2g}."
        )
        lines += [measured, *([f"{gap.detail[0].upper()}{gap.detail[1:]}."] if gap.detail else [])]
    else:
        lines.append(f"It is wrong: {gap.detail or 'the error is not finite'}.")
    if others:
        lines.append(f"Also broken on this case: {', '.join(others)}.")
    if not gap.is_wrong:
        lines.append("If it is iterative or single precision on purpose, pass rtol=.")
    elif law.name == "residuals_sum_to_zero" and isinstance(subject, Function):
        lines.append('A function must return its intercept first; one without is kind="origin".')
    elif not is_metric and breach.regime in ("aliased", "aliased at scale", "wide", "one row"):
        lines.append("If it need not handle rank-deficient designs, pass rank_deficient=False.")
    lines = [part for line in lines for part in wrap(line, _WIDTH, subsequent_indent="  ")]
    n, p = case.X.shape
    size = f"{n:,} row{'s' * (n != 1)}" + ("" if is_metric else f" and {p} column{'s' * (p != 1)}")
    lines += [
        "",
        f"To reproduce it, on {size}:",
        "",
        *(f"    {line}" for line in _recipe(subject, breach, options, rerun)),
    ]
    error = LawViolated("\n".join(lines))
    error.counterexample, error.law, error.also_broken = case, law.name, tuple(others)
    return error


def _recipe(
    subject: Subject, breach: Breach, options: dict[str, Any], rerun: dict[str, Any]
) -> list[str]:
    case, law, is_metric = breach.case, breach.broken[0][0], options.get("kind") == METRIC
    imports, expression = _spelled(subject.given)
    options = {name: value for name, value in options.items() if (name, value) != ("kind", METRIC)}
    laws = repr(law.name)
    if law not in LAWS:
        more, laws = _imported(law.function.__module__, law.name, law)
        imports += more
    if case.X.size + len(case.y) > _MOST_PRINTED and rerun:
        function = "check_metric" if is_metric else "check_regressor"
        extra = [] if law in LAWS else [f"extra_laws=[{laws}]"]
        arguments = [
            expression,
            *extra,
            *(f"{k}={_literal(v)}" for k, v in (options | rerun).items()),
        ]
        return [*imports, f"from r2check import {function}", f"{function}({', '.join(arguments)})"]
    arrays = {"y_true": case.y, "y_pred": case.y_pred} if is_metric else {"X": case.X, "y": case.y}
    data = [f"{name} = {_listed(array)}" for name, array in arrays.items()]
    function = "check_metric_on" if is_metric else "check_regressor_on"
    arguments = [expression, *arrays, f"laws=[{laws}]"]
    if case.sample_weight is not None:
        data.append(f"weights = {_listed(case.sample_weight)}")
        arguments.append("sample_weight=weights")
    arguments += [f"{name}={_literal(value)}" for name, value in options.items()]
    return [
        *imports,
        f"from r2check.laws import {function}",
        *data,
        f"{function}({', '.join(arguments)})",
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
    if all(isinstance(v, str | int | float | None) for v in given.values()) and hasattr(
        value, "fit"
    ):
        return imports, f"{name}({', '.join(f'{k}={_literal(v)}' for k, v in given.items())})"
    return [], "estimator"
