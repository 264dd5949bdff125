"""What a law is."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, overload

import numpy as np

from r2check._errors import hide_on_failure
from r2check.laws._engine.subjects import SubjectFault
from r2check.laws._engine.trial import DoesNotApply, Gap, Trial
from r2check.laws._objectives.base import Objective, Trait

__tracebackhide__ = hide_on_failure

Statement = Callable[[Trial], Gap | bool | None]
_NO_TRAIT = Trait(0)


@dataclass(frozen=True)
class Law:
    """It can be asked of a kind with `trait`, and is by default if that has `default` too.

    `needs` names a feature of the subject, and `supports` a path that it must declare. A law that
    refits is tried on fewer cases.
    """

    __module__ = "r2check.laws"

    name: str
    statement: str
    function: Statement
    trait: Trait = _NO_TRAIT
    default: Trait = _NO_TRAIT
    kinds: tuple[str, ...] | None = None
    needs: str | None = None
    supports: str | None = None
    refits: bool = False

    def is_open_to(self, objective: Objective) -> bool:
        return self.trait in objective.traits and (
            self.kinds is None or objective.name in self.kinds
        )

    def is_usual_for(self, objective: Objective) -> bool:
        return self.is_open_to(objective) and self.default in objective.traits

    def __repr__(self) -> str:
        return f"{self.name}: {self.statement}"

    def gap(self, trial: Trial) -> Gap | None:
        """None if the law does not apply. Only the subject's own exceptions count against it."""
        try:
            result = self.function(trial)
        except DoesNotApply:
            return None
        except SubjectFault as fault:
            return Gap.fault(str(fault), fault.step)
        except AssertionError as failed:
            if self.trait:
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
    *, kinds: tuple[str, ...] | None = None, needs: str | None = None, refits: bool = False
) -> Callable[[Statement], Law]: ...
def law(
    function: Statement | None = None,
    /,
    *,
    kinds: tuple[str, ...] | None = None,
    needs: str | None = None,
    refits: bool = False,
) -> Law | Callable[[Statement], Law]:
    """Make a law of a function of a `Trial`. The first line of its docstring is the statement.

    It may return `trial.close(got, want)`, return a bool, or use `assert`. `kinds` limits it to
    those, and one that `refits` is tried on fewer cases.

    >>> @law
    ... def never_negative(trial):
    ...     "Predictions are 0 or more."
    ...     return trial.fitted.min() >= 0
    >>> never_negative
    never_negative: Predictions are 0 or more.
    """
    make = partial(_made, kinds=kinds, needs=needs, refits=refits)
    return make(function) if function else make


def built_in(trait: Trait, **options: Any) -> Callable[[Statement], Law]:
    return partial(_made, trait=trait, **options)


def _made(function: Statement, **options: Any) -> Law:
    statement = (function.__doc__ or function.__name__).strip().partition("\n")[0]
    return Law(function.__name__, statement, function, **options)


@contextmanager
def quietly() -> Iterator[None]:
    """Hard cases make solvers warn, and only their answers are on trial."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield
