"""How the smaller checks end."""

from r2check._errors import CheckFailed, hide_on_failure
from r2check._records import Record, emit

__tracebackhide__ = hide_on_failure


def conclude(record: Record, result: object) -> None:
    emit(record)
    if not record.passed:
        error = CheckFailed(record.text())
        error.report = result
        raise error
