"""The `fit_baseline` fixture. It only reads: the session writes, once, at the end."""

import shlex
from collections.abc import Callable
from os.path import relpath
from pathlib import Path
from typing import Any

import pytest

from r2check._checks.snapshot import Snapshot, snapshots
from r2check._errors import CheckFailed, hide_on_failure
from r2check._inputs.arrays import column_labels
from r2check._models.fitted import unpack_pair
from r2check._records import Record, emit, inside_given
from r2check._report.message import show_r2
from r2check._settings import Unset, resolve
from r2check.plugin import store
from r2check.plugin.orphans import name_in_module

__tracebackhide__ = hide_on_failure

_TOLERANCE = Unset.of("tolerance")
# A change in RMSE below this is the stored digits' rounding.
_LAST_DIGITS = 1e-9
_HEADINGS = {
    "worse": "Worse than the {0}: RMSE rose {1:.2%}, and {2:g}% is allowed.",
    "improved": "Better than the {0}: RMSE fell {1:.2%}. It can be tightened.",
    "pass": "RMSE is within {2:g}% of the {0}.",
}


class FitBaseline:
    def __init__(self, item: pytest.Item, stored: Callable[[Path], store.Baselines]) -> None:
        self._item, self._stored = item, stored
        self._test, self._path = name_in_module(item), store.path_beside(item.path)
        self._used: set[str] = set()

    def check(
        self,
        y_true: Any,
        y_pred: Any = None,
        *,
        name: str | None = None,
        sample_weight: Any = None,
        tolerance: float = _TOLERANCE,
    ) -> None:
        """Fail if the RMSE is worse than the stored one by more than `tolerance`.

        Also fail if y_true or the weights have changed, or if nothing is stored yet. Give each
        check in one test its own `name`. Each column of a target has its own baseline.
        """
        if inside_given():
            raise ValueError(
                "fit_baseline cannot be used under @given, whose data changes on every call."
            )
        if name is not None and not isinstance(name, str):
            raise TypeError(f"name={name!r} must be text.")
        tolerance = resolve("tolerance", tolerance)
        rows = unpack_pair(y_true, y_pred, sample_weight)
        found = snapshots(rows["y_true"], rows["y_pred"], rows["sample_weight"])
        names = [name or "default"]
        if len(found) > 1:
            labels = column_labels(rows["y_true"]) or range(len(found))
            names = [f"{names[0]}[{label}]" for label in labels]
        if self._used & set(names) or len(set(names)) < len(names):
            raise ValueError(
                f"This test already has a baseline named {names[0]!r}. "
                "Give each check its own name=."
            )
        # Keys are stored as UTF-8, which a name from a file system need not be.
        names = [key.encode(errors="backslashreplace").decode() for key in names]
        self._used |= set(names)
        stored = self._stored(self._path).get(self._test, {})
        failures = []
        for key, snapshot in zip(names, found, strict=True):
            record = self._judge(key, snapshot, stored.get(key), tolerance)
            emit(record, snapshot.picture)
            failures += [] if record.passed else [record.text()]
        if failures:
            raise CheckFailed("\n\n".join(failures))

    def _judge(
        self, key: str, new: Snapshot, old: dict[str, Any] | None, tolerance: float
    ) -> Record:
        entry, label = new.entry, "" if key == "default" else key
        figures = {"n": entry["data"]["n"], "r2": entry["r2"], "rmse": entry["rmse"]}
        subject = f"baseline {label!r}" if label else "baseline"
        change = None
        if old is None:
            word, lines = "missing", [f"No {subject} is stored for this test in {self._path.name}."]
        elif changes := new.data_changes(old):
            word, lines = (
                "data changed",
                [f"The evaluation data has changed, so the {subject} cannot be compared."],
            )
            lines += [f"- {text}" for text in changes]
        else:
            change = new.change_from(old)
            limit = tolerance + _LAST_DIGITS
            word = "worse" if change > limit else "improved" if change < -limit else "pass"
            lines = [_HEADINGS[word].format(subject, abs(change), 100 * tolerance)]
        lines += [_row(title, row) for title, row in (("baseline", old), ("now", entry)) if row]
        figures |= {"old_rmse": old and old["rmse"], "old_r2": old and old["r2"], "change": change}
        details: dict[str, Any] = {"file": str(self._path), "test": self._test, "key": key}
        passed = word in ("pass", "improved")
        if self._item.config.getoption("r2check_update"):
            passed, word, lines = True, "pass", lines[-2 if old else -1 :]
            if change is None or abs(change) > _LAST_DIGITS:
                details["entry"], word = entry, "updated" if old else "created"
        elif word != "pass":
            lines += [
                f"To {'accept this' if old else 'store it'}, run and commit:",
                f"  {self._command()}",
            ]
        return Record("baseline", passed, word, "\n".join(lines), label, figures, details)

    def _command(self) -> str:
        module = relpath(self._item.path, self._item.config.invocation_params.dir)
        return f"pytest {shlex.quote(f'{module}::{self._test}')} --r2check-update"


def _row(title: str, entry: dict[str, Any]) -> str:
    r2 = "undefined" if entry["r2"] is None else show_r2(entry["r2"])
    return f"  {title:<9} RMSE {entry['rmse']:<11.6g} R² {r2:<8} {entry['data']['n']:,} rows"
