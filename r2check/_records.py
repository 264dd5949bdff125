"""Plain, JSON-ready records of results."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from r2check._sink import listeners

Picture = dict[str, Any]


@dataclass(frozen=True)
class Finding:
    """One reason why a fit fails.

    `kind` is "structure", "min_r2", "max_rmse", "no_skill" or "too_few_rows". Structure also has
    the `features` involved, its `share` of the squared error, the place `where` it is worst, and
    the `size` there: the mean of y_true − y_pred.
    """

    kind: str
    message: str
    features: tuple[str, ...] = ()
    share: float = 0.0
    where: str = ""
    size: float = 0.0

    def __str__(self) -> str:
        return self.message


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


def inside_given() -> bool:
    hypothesis = sys.modules.get("hypothesis")
    return bool(hypothesis and hypothesis.currently_in_test_context())
