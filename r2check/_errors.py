"""The failures that r2check raises. Bad input raises ValueError or TypeError instead."""

from operator import methodcaller
from typing import Any

from r2check._text import legible

# As a module's __tracebackhide__, this hides our frames from a failed check but not from a bug.
hide_on_failure = methodcaller("errisinstance", AssertionError)


class CheckFailed(AssertionError):
    """A check found a poor result. `report` is what it would have returned, if anything."""

    __module__ = "r2check"
    report: Any = None

    def __str__(self) -> str:
        return legible(super().__str__())


class PoorFit(CheckFailed):
    """`assert_good_fit` failed. `report` is the `FitReport`."""

    __module__ = "r2check"


class LawViolated(CheckFailed):
    """A law does not hold. `counterexample` is the data, `law` the name of the law."""

    __module__ = "r2check"
    counterexample: Any = None
    law: str = ""
    also_broken: tuple[str, ...] = ()
