"""The `fit_baseline` fixture. It only reads: the session writes, once, at the end."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from os.path import relpath
from pathlib import Path
from typing import Any

import pytest

from r2check import _options, _settings
from r2check._checks.comparison_text import LEAKAGE, TOO_GOOD
from r2check._checks.snapshot import RESULT_DIGITS, Entry, Snapshot, score_of, snapshots
from r2check._errors import CheckFailed, hide_on_failure
from r2check._inputs.arrays import ArrayLike, column_labels
from r2check._losses import SQUARED_ERROR, LossLike, read_loss
from r2check._models.fitted import Model, loss_for, unpack_pair
from r2check._records import Record, emit, fail, inside_given
from r2check._report.message import paragraphs, show_r2
from r2check._settings import Setting, resolve
from r2check._text import change, plain
from r2check.plugin import store
from r2check.plugin.orphans import name_in_module

__tracebackhide__ = hide_on_failure

# A change below this is the stored digits' rounding.
_LAST_DIGITS = 10.0 ** (1 - RESULT_DIGITS)


@dataclass(frozen=True)
class _Outcome:
    """`is_worse` holds even where other data or another loss decides the `word`."""

    word: str
    lines: list[str]
    change: float | None = None
    is_worse: bool = False
    data_changed: bool = False

    @property
    def has_moved(self) -> bool:
        return self.change is None or self.data_changed or abs(self.change) > _LAST_DIGITS


class FitBaseline:
    """The `fit_baseline` fixture, which compares results with those stored beside the test
    module."""

    __module__ = "r2check"

    def __init__(self, item: pytest.Item, stored: Callable[[Path], store.Baselines]) -> None:
        self._item, self._stored = item, stored
        self._test, self._path = name_in_module(item), store.path_beside(item.path)
        self._used: set[str] = set()

    def check(
        self,
        y_true: ArrayLike | Model,
        y_pred: ArrayLike | None = None,
        *,
        name: str | None = None,
        loss: LossLike | Setting = _settings.LOSS,
        sample_weight: ArrayLike | None = None,
        tolerance: float | Setting = _settings.TOLERANCE,
        same_data: bool = True,
    ) -> None:
        """Fail if the RMSE, or the mean `loss`, is worse than the stored one by more than
        `tolerance`.

        Also fail if nothing is stored yet, if it is stored under another loss, or if y_true or the
        weights have changed. `same_data=False` is for test rows that are refreshed: on other rows,
        the result must also be worse beyond the sampling noise of both sets.

        Give each check in one test its own `name`. Each column of a target has its own baseline.
        Run pytest with --r2check-update to store the results of

            def test_model(fit_baseline):
                fit_baseline.check([1, 2, 3, 4], [1, 2, 3, 5])
        """
        if inside_given():
            raise ValueError(
                "fit_baseline cannot be used under @given, whose data changes on every call."
            )
        if name is not None and not isinstance(name, str):
            raise TypeError(f"name={name!r} must be text.")
        allowed, same_data = resolve("tolerance", tolerance), _options.flag(same_data, "same_data")
        rows = unpack_pair(y_true, y_pred, sample_weight)
        stored = self._stored(self._path).get(self._test, {})
        # Keys are stored as UTF-8, which a name from a file system need not be.
        names = [(name or "default").encode(errors="backslashreplace").decode()]
        # A model's own loss does not displace the squared error under which it was stored.
        is_kept = (
            isinstance(loss, Setting) and stored.get(names[0], {}).get("loss") == SQUARED_ERROR.name
        )
        found = snapshots(**rows, loss=loss_for(loss, None if is_kept else y_true))
        if len(found) > 1:
            names = [
                f"{names[0]}[{label}]"
                for label in column_labels(rows["y_true"]) or range(len(found))
            ]
        if self._used & set(names) or len(set(names)) < len(names):
            raise ValueError(
                f"This test already has a baseline named {names[0]!r}. Give each check its own"
                " name=."
            )
        self._used |= set(names)
        failures = []
        for key, snapshot in zip(names, found, strict=True):
            record = self._record(key, snapshot, stored.get(key), allowed, same_data)
            emit(record, snapshot.picture)
            failures += [] if record.passed else [record.text()]
        if failures:
            fail(CheckFailed, "\n\n".join(failures), None)

    def _record(
        self, key: str, new: Snapshot, old: Entry | None, tolerance: float, same_data: bool
    ) -> Record:
        entry, label = new.entry, "" if key == "default" else key
        subject = f"baseline {label!r}" if label else "baseline"
        if old is None:
            found = _Outcome(
                "missing", [f"No {subject} is stored for this test in {self._path.name}."]
            )
        else:
            found = _compared(new, old, subject, tolerance, same_data)
        table = [_row(title, row) for title, row in (("baseline", old), ("now", entry)) if row]
        figures = {
            "n": entry["data"]["n"],
            "r2": entry["r2"],
            "rmse": entry["rmse"],
            "score": score_of(entry),
        }
        figures |= {
            "old_rmse": old and old["rmse"],
            "old_r2": old and old["r2"],
            "old_score": old and score_of(old),
            "change": found.change,
        }
        details: dict[str, Any] = {
            "file": str(self._path),
            "test": self._test,
            "key": key,
            "loss": entry["loss"],
            "score": new.loss.score,
        }
        details |= {
            "compared": found.word,
            "is_worse": found.is_worse,
            "data_changed": found.data_changed,
            "suspect_leakage": found.change is not None and found.change < TOO_GOOD,
        }
        word = found.word
        passed = found.word in ("pass", "improved")
        lines = paragraphs(found.lines, "", "  ") + table
        lines += paragraphs([LEAKAGE] * details["suspect_leakage"], "Note: ", "  ")
        if self._item.config.getoption("r2check_update"):
            passed, word = True, "pass"
            if found.has_moved:
                details["entry"], word = (
                    entry,
                    "updated (worse)" if found.is_worse else "updated" if old else "created",
                )
        elif word != "pass":
            lines += [
                f"To {'accept this' if old else 'store it'}, run and commit:",
                f"  {self._command()}",
            ]
        return Record("baseline", passed, word, "\n".join(lines), label, figures, details)

    def _command(self) -> str:
        module = relpath(self._item.path, self._item.config.invocation_params.dir)
        return f"pytest {shlex.quote(f'{module}::{self._test}')} --r2check-update"


def _compared(
    new: Snapshot, old: Entry, subject: str, tolerance: float, same_data: bool
) -> _Outcome:
    if old["loss"] != new.loss.name:
        return _Outcome(
            "loss changed",
            [
                f"The {subject} is stored under the loss {old['loss']}, and cannot be compared"
                f" under {new.loss.name}."
            ],
        )
    moved, differences = new.change_from(old), new.data_changes(old)
    noise = new.sampling_noise(old) if differences else 0.0
    limit = (1 + tolerance) * (1 + noise) - 1 + _LAST_DIGITS
    word = "worse" if moved > limit else "improved" if moved < -limit / (1 + noise) else "pass"
    score = new.loss.score[0].upper() + new.loss.score[1:]
    movement = f"{score} {'rose' if moved > 0 else 'fell'} {change(moved).lstrip('+-')}"
    if differences and same_data:
        cause = (
            "New rows alone could explain that"
            if word == "pass"
            else "That is more than new rows alone would explain"
        )
        lines = [
            f"The evaluation data has changed, so the {subject} cannot be compared row for row.",
            *(f"- {text}" for text in differences),
        ]
        lines.append(
            f"{movement}. {cause} (about {noise:.1%}). If the rows are meant to be refreshed, pass"
            " same_data=False."
        )
        return _Outcome("data changed", lines, moved, moved > tolerance, True)
    allowance = f"{100 * tolerance:g}%" + (
        f", with {noise:.1%} for new rows," if differences else ""
    )
    headings = {
        "worse": f"Worse than the {subject}: {movement}, and {allowance} is allowed.",
        "improved": f"Better than the {subject}: {movement}. It can be tightened.",
        "pass": f"{score} is within {allowance} of the {subject}.",
    }
    return _Outcome(
        word, [headings[word]], moved, moved > tolerance + _LAST_DIGITS, bool(differences)
    )


def _row(title: str, entry: Entry) -> str:
    name, value = ("D²", entry["d2"]) if "d2" in entry else ("R²", entry["r2"])
    score = f"{read_loss(entry['loss']).score} {plain(score_of(entry), 6):<11}"
    return (
        f"  {title:<9} {score} {name} {'undefined' if value is None else show_r2(value):<8}"
        f" {entry['data']['n']:,} rows"
    )
