"""What a law is."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import overload

import numpy as np

from r2check._errors import hide_on_failure
from r2check.laws.case import METRIC, REGRESSORS
from r2check.laws.subjects import SubjectFault
from r2check.laws.trial import DoesNotApply, Gap, Trial

__tracebackhide__ = hide_on_failure

Statement = Callable[[Trial], Gap | bool | None]


@dataclass(frozen=True)
class Law:
    """`needs` names a trait of the subject. A law that refits is tried on fewer cases."""

    name: str
    statement: str
    kinds: tuple[str, ...]
    function: Statement
    needs: str | None = None
    refits: bool = False

    def __repr__(self) -> str:
        return f"{self.name}: {self.statement}"

    def gap(self, trial: Trial) -> Gap | None:
        """None if the law does not apply. Only the subject's own exceptions count against it."""
        try:
            result = self.function(trial)
        except DoesNotApply:
            return None
        except SubjectFault as fault:
            return Gap.fault(str(fault))
        except AssertionError as failed:
            if self.function.__module__.startswith("r2check."):
                raise RuntimeError(f"The law {self.name} has a fault of its own.") from failed
            return Gap.fault(str(failed).strip() or "an assertion in the law failed")
        if isinstance(result, Gap):
            return result
        if result is not None and not isinstance(result, bool | np.bool_):
            raise TypeError(f"The law {self.name} gave {result!r}. Return a Gap, a bool or None.")
        return Gap(0.0, 0.0) if result is None or result else Gap.fault("the law returned False")


@overload
def law(function: Statement, /) -> Law: ...
@overload
def law(
    *, kinds: tuple[str, ...] = ..., needs: str | None = None, refits: bool = False
) -> Callable[[Statement], Law]: ...
def law(
    function: Statement | None = None,
    /,
    *,
    kinds: tuple[str, ...] = (*REGRESSORS, METRIC),
    needs: str | None = None,
    refits: bool = False,
) -> Law | Callable[[Statement], Law]:
    """Make a law of a function of a `Trial`. The first line of its docstring is the statement.

    It may return `trial.close(got, want)`, return a bool, or use `assert`.
    """

    def make(function: Statement) -> Law:
        statement = (function.__doc__ or function.__name__).strip().partition("\n")[0]
        return Law(function.__name__, statement, kinds, function, needs, refits)

    return make(function) if function else make


@contextmanager
def quietly() -> Iterator[None]:
    """Hard cases make solvers warn, and only their answers are on trial."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield
