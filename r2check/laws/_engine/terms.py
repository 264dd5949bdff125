"""Read a check's options, and what the subject says of itself, into `Terms`."""

import inspect
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np

from r2check import _options
from r2check._models.least_squares import fit
from r2check.laws._case import Case
from r2check.laws._engine.adapters import subject_of
from r2check.laws._engine.adapters.function import Function
from r2check.laws._engine.subjects import Subject
from r2check.laws._objectives import REGRESSORS
from r2check.laws._objectives.base import Objective, Terms, Trait

_COMMON = {"rtol", "strict", "weights", "supports", "assume"}
_OF_REGRESSORS = {"rank_deficient", "columns"}
_PATHS = "sparse", "multi_output"


def read(given: Any, kind: type[Objective], options: dict[str, Any]) -> tuple[Subject, Terms]:
    """`options` holds only those that were given."""
    is_metric = Trait.METRIC in kind().traits
    for name in (
        options.keys() - _COMMON - set(kind.options) - (set() if is_metric else _OF_REGRESSORS)
    ):
        homes = (
            " or ".join(f'"{other.name}"' for other in REGRESSORS.values() if name in other.options)
            or "a regressor"
        )
        raise ValueError(f'{name}= goes with kind={homes}, not kind="{kind.name}".')
    if is_metric and not callable(given):
        raise TypeError(f"{given!r} is not a function of (y_true, y_pred).")
    subject = Function(given) if is_metric else subject_of(given)
    objective = subject.objective = kind.stated(options, subject.shown)
    rtol = _options.probability(options["rtol"], "rtol") if "rtol" in options else kind.default_rtol
    flags = {
        name: _options.flag(options[name], name)
        for name in ("strict", "weights", "rank_deficient")
        if name in options
    }
    if flags.get("weights") and not subject.weight_name:
        raise ValueError(f"weights=True, but {subject.name} takes no sample_weight.")
    return subject, Terms(
        objective,
        flags.get("strict", False),
        rtol,
        flags.get("weights", bool(subject.weight_name)),
        flags.get("rank_deficient", rtol is None),
        _columns(options),
        _supports(options, subject, objective),
        _predicate(options["assume"]) if "assume" in options else None,
    )


def _supports(options: dict[str, Any], subject: Subject, objective: Objective) -> frozenset[str]:
    if isinstance(listed := options.get("supports"), str):
        raise TypeError(f"supports={listed!r} must be a list, such as [{listed!r}].")
    if listed is not None:
        return frozenset(_options.choice(path, "supports", _PATHS) for path in listed)
    # A tree fits several targets together, and rightly differs from one at a time.
    return subject.declared - ({"multi_output"} if Trait.UNDEFINED in objective.traits else set())


def _predicate(assume: Any) -> Callable[[Case], bool]:
    """It takes a `Case`; or X and y, or y_true and y_pred, and perhaps the weights."""
    if not callable(assume):
        raise TypeError(f"assume={assume!r} must be a function of a case.")
    names = list(inspect.signature(assume).parameters)

    def holds(case: Case) -> bool:
        case = case.copy()
        arrays = (case.y_true, case.y_pred) if names[0] == "y_true" else (case.X, case.y)
        return bool(
            assume(case)
            if len(names) == 1
            else assume(*(*arrays, case.sample_weight)[: len(names)])
        )

    return holds


def _columns(options: dict[str, Any]) -> int | tuple[int, int] | None:
    constraint = {key: options[key] for key in ("fixed", "bounds", "constraints") if key in options}
    named = [*constraint.get("fixed", ()), *constraint.get("bounds", ())]
    if any(not isinstance(key, Integral) or int(key) < 0 for key in named):
        raise ValueError(
            "Generated designs have no column names. Give columns by position, from 0."
        )
    if "columns" in options:
        columns = least = _options.count(options["columns"], "columns", 1)
    elif "constraints" in constraint:
        columns = least = np.atleast_2d(constraint["constraints"][0]).shape[1]
    elif not named:
        return None
    else:
        columns, least = 0, int(max(named)) + 1
    fit(np.eye(least + 1, least), np.ones(least + 1), **constraint)  # names a bad constraint now
    return columns or (least, least + 2)
