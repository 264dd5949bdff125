"""Baseline files: one beside each test module, replaced whole or not at all."""

import json
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from r2check import _options

VERSION = 2
SUFFIX = ".r2check.json"
_SECONDS_TO_WAIT = 120
_RESULT = "loss", "mean_loss", "d2", "rmse", "r2", "error", "rounding"

# The test's name within its module, then the name of the check, then what is stored.
Baselines = dict[str, dict[str, dict[str, Any]]]


class UnreadableBaselines(ValueError):
    __module__ = "r2check"


def path_beside(module: Path) -> Path:
    return module.with_suffix(SUFFIX)


def read(path: Path) -> Baselines:
    def refuse(
        problem: str, remedy: str = "Restore it from version control."
    ) -> UnreadableBaselines:
        return UnreadableBaselines(
            f"The baseline file {path} {problem}. {remedy} It was not changed."
        )

    try:
        raw = path.read_bytes()
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise refuse(f"cannot be read ({error.strerror})", "Check its permissions.") from None
    if raw.startswith(b"<<<<<<<") or b"\n<<<<<<<" in raw:
        raise refuse("has a merge conflict", "Keep one side, then run with --r2check-update.")
    try:
        content = json.loads(raw, object_pairs_hook=_without_repeats)
    except ValueError as error:
        raise refuse(f"is corrupt: {error}") from None
    version = content.get("version") if isinstance(content, dict) else None
    if isinstance(version, int) and version > VERSION:
        raise refuse(
            f"has format version {version}, newer than this r2check's {VERSION}", "Upgrade r2check."
        )
    if version not in (1, VERSION) or not isinstance(content.get("baselines"), dict):
        raise refuse("is corrupt: it lacks a version or its baselines")
    baselines: Baselines = content["baselines"]
    for test, checks in baselines.items():
        if version == 1 and isinstance(checks, dict):
            checks.update({name: _from_version_1(entry) for name, entry in checks.items()})
        if not isinstance(checks, dict) or not all(map(_is_entry, checks.values())):
            raise refuse(f"is corrupt: the entry for {test!r} lacks a figure")
    return baselines


def _from_version_1(entry: Any) -> Any:
    """It knew only squared error, and no standard error."""
    if not isinstance(entry, dict) or not isinstance(entry.get("data"), dict):
        return entry
    data = entry["data"] | {"precision": entry.pop("precision", None)}
    return entry | {"loss": "squared_error", "error": None, "data": data}


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A careless merge can leave one test twice, and json would silently keep the last."""
    keys = [key for key, _ in pairs]
    if len(set(keys)) < len(keys):
        raise ValueError(f"{max(keys, key=keys.count)!r} appears twice")
    return dict(pairs)


def _is_entry(entry: Any) -> bool:
    try:
        data = entry["data"]
        first, second, third = data["signature"]
        kind, _ = _options.loss_name(entry["loss"], "loss")
        score = entry["rmse" if kind == "squared_error" else "mean_loss"]
        sizes = (
            score,
            entry["rmse"],
            entry["rounding"],
            entry["error"] or 0,
            data["precision"],
            data["n"],
            data["sd"],
        )
        numbers = *sizes, data["mean"], first, second, third, entry["r2"] or 0
        return all(map(math.isfinite, numbers)) and min(sizes) >= 0
    except (KeyError, TypeError, ValueError):
        return False


@contextmanager
def editing(path: Path) -> Iterator[Baselines]:
    """The file's baselines, written back at the end. Other runs wait, so none loses its work."""
    from filelock import FileLock

    # A lock file must outlive its holder, so it goes where version control does not look.
    target = path.resolve()
    with FileLock(target.parent / "__pycache__" / f"{target.name}.lock", _SECONDS_TO_WAIT):
        baselines = read(path)
        yield baselines
        _write(path, baselines)


def _write(path: Path, baselines: Baselines) -> None:
    if not baselines:
        path.unlink(missing_ok=True)
        return
    tests = {
        test: _block({name: _lines(entry) for name, entry in checks.items()}, 3)
        for test, checks in baselines.items()
    }
    replace_file(path, f'{{\n  "version": {VERSION},\n  "baselines": {_block(tests, 2)}\n}}\n')


def _block(members: dict[str, str], depth: int) -> str:
    lines = ",\n".join(
        f"{'  ' * depth}{json.dumps(key)}: {members[key]}" for key in sorted(members)
    )
    return f"{{\n{lines}\n{'  ' * (depth - 1)}}}"


def _lines(entry: dict[str, Any]) -> str:
    """The result on one line and the data on the next, so that a diff shows which one moved."""
    result = {key: entry[key] for key in _RESULT if key in entry}
    first, second = (
        json.dumps(part, allow_nan=False)[1:-1] for part in (result, {"data": entry["data"]})
    )
    return f"{{\n        {first},\n        {second}\n      }}"


def replace_file(path: Path, text: str) -> None:
    """A full disk or an interrupt leaves the old file as it was."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("w", encoding="utf-8", newline="\n") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
