"""Baseline files: one beside each test module, replaced whole or not at all."""

import json
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

VERSION = 1
SUFFIX = ".r2check.json"
_SECONDS_TO_WAIT = 120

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
    if version != VERSION or not isinstance(content.get("baselines"), dict):
        raise refuse("is corrupt: it lacks a version or its baselines")
    baselines: Baselines = content["baselines"]
    for test, checks in baselines.items():
        if not isinstance(checks, dict) or not all(map(_is_entry, checks.values())):
            raise refuse(f"is corrupt: the entry for {test!r} lacks a figure")
    return baselines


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
        sizes = entry["rmse"], entry["rounding"], entry["precision"], data["n"], data["sd"]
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
    content = {"version": VERSION, "baselines": baselines}
    replace_file(path, json.dumps(content, indent=2, sort_keys=True, allow_nan=False) + "\n")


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
