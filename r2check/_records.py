"""Plain, JSON-ready records of results."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

from r2check._errors import CheckFailed, hide_on_failure
from r2check._sink import listeners
from r2check._text import legible

__tracebackhide__ = hide_on_failure

Picture = dict[str, Any]


def strict(value: Any) -> Any:
    """Built-in types that JSON can hold. A number that is not finite becomes None."""
    if isinstance(value, Result):
        return value.to_dict()
    if isinstance(value, dict):
        return {str(key): strict(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return strict(value.tolist())
    if isinstance(value, list | tuple):
        return list(map(strict, value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)


class Result:
    def to_dict(self) -> dict[str, Any]:
        """The public fields as strict JSON, with None for a number that is not finite."""
        return {name: strict(value) for name, value in vars(self).items() if name[0] != "_"}


@dataclass(frozen=True)
class Finding(Result):
    """One reason why a check fails.

    In a verdict, `kind` is "structure", "wild_predictions", "inconclusive", "min_r2", "max_rmse",
    "no_skill", "low_power" or "too_few_rows". Structure also has the `features` involved, its
    `share` of the loss, the place `where` it is worst, the `rows` there, and the `size` there: the
    mean of y_true − y_pred. `p_value` is adjusted for the whole search; a plain limit has none.
    """

    __module__ = "r2check"

    kind: str
    message: str
    features: tuple[str, ...] = ()
    share: float = 0.0
    where: str = ""
    size: float = 0.0
    p_value: float | None = None
    rows: int = 0

    def __str__(self) -> str:
        return legible(self.message)

    def among(self, searches: int) -> "Finding":
        """The same finding, if it is from one of so many searches."""
        return (
            self
            if self.p_value is None
            else replace(self, p_value=min(self.p_value * searches, 1.0))
        )


@dataclass(frozen=True)
class Record:
    """One check. It must travel between processes, so it holds only built-in types.

    The exception is `message`, which may be a function that makes the text only when needed.
    """

    kind: str
    passed: bool
    verdict: str
    message: str | Callable[[], str]
    name: str = ""
    figures: dict[str, float | int | None] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)

    def text(self) -> str:
        return self.message() if callable(self.message) else self.message


def emit(record: Record, picture: Callable[[], Picture] | None = None) -> None:
    if listeners:
        listeners[-1](record, picture)


def fail(kind: type[CheckFailed], message: str, report: object, **details: object) -> NoReturn:
    error = kind(message)
    vars(error).update(details, report=report)
    raise error


def conclude(
    record: Record,
    report: object,
    picture: Callable[[], Picture] | None = None,
    kind: type[CheckFailed] = CheckFailed,
    **details: object,
) -> None:
    """Record a check, and raise if it failed."""
    emit(record, picture)
    if not record.passed:
        fail(kind, record.text(), report, **details)


def inside_given() -> bool:
    hypothesis = sys.modules.get("hypothesis")
    return bool(hypothesis and hypothesis.currently_in_test_context())
