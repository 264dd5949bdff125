"""In the controlling process: gather records, write baselines and reports, print the summary."""

from collections import defaultdict
from os.path import relpath
from pathlib import Path
from typing import Any

import pytest

from r2check._text import change, legible, plain
from r2check.plugin import configuration, junit, store
from r2check.plugin.orphans import Orphan

_MOST_LISTED = 20


class Session:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._rows: list[dict[str, Any]] = []
        self._outcomes: dict[str, str] = {}
        self._remarks: list[str] = []
        self._errors: list[str] = []
        self.orphans: set[Orphan] = set()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        carried = getattr(report, "r2check", None)
        if carried:
            self.orphans.update((file, test) for file, test in carried["orphans"])
        if str(report.outcome) == "rerun":  # only the last attempt counts
            return
        if carried:
            self._rows += [{"test": report.nodeid} | row for row in carried["records"]]
            self._outcomes.setdefault(report.nodeid, "passed")
        if not report.passed and self._outcomes.get(report.nodeid) == "passed":
            expected = report.skipped and hasattr(report, "wasxfail")
            self._outcomes[report.nodeid] = "xfailed" if expected else report.outcome

    # First, so that the work is saved even if another plugin's ending fails.
    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._config.getoption("collectonly"):
            return
        for row in self._rows:
            row["outcome"] = self._outcomes[row["test"]]
        self._save_baselines()
        junit.add_to_suite(self._config, self._rows)
        for name in configuration.REPORTS:
            if path := configuration.report_path(self._config, name):
                self._write_report(name, path)
        if self._errors and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _save_baselines(self) -> None:
        updates, removals, withheld = defaultdict(list), defaultdict(list), []
        for row in self._rows:
            if row["kind"] == "baseline":
                file, entry = row["details"]["file"], row["details"].pop("entry", None)
                row["details"]["file"] = self._shown(file)
                if entry and row["outcome"] == "failed":
                    row.update(verdict="not stored")
                    withheld.append(row["test"])
                elif entry:
                    updates[file].append((row, entry))
        prune = self._config.getoption("r2check_prune")
        for file, test in sorted(self.orphans) if prune else ():
            removals[file].append(test)
        moved: list[str] = []
        removed: list[str] = []
        for file in sorted(updates.keys() | removals.keys()):
            try:
                with store.editing(Path(file)) as baselines:
                    for test in removals[file]:
                        baselines.pop(test, None)
                    for row, entry in updates[file]:
                        test, key = row["details"]["test"], row["details"]["key"]
                        baselines.setdefault(test, {})[key] = entry
            except (OSError, store.UnreadableBaselines) as error:
                self._errors.append(
                    f"Could not write {self._shown(file)}, which is unchanged: {error}"
                )
                for row, _ in updates[file]:
                    row.update(passed=False, verdict="not saved")
                continue
            moved += sorted(_movement(row) for row, _ in updates[file])
            removed += [f"{self._shown(file)}: {test}" for test in removals[file]]
        self._list("Baselines written:", moved, most=len(moved))
        self._list("Not stored, since the test failed another way:", sorted(set(withheld)))
        self._list("Baselines removed, since their tests are gone:", removed, most=len(removed))
        if not prune:
            gone = [f"{self._shown(file)}: {test}" for file, test in sorted(self.orphans)]
            self._list("Baselines whose test is gone; --r2check-prune removes them:", gone)

    def _list(self, title: str, lines: list[str], most: int = _MOST_LISTED) -> None:
        if lines:
            more = [f"and {len(lines) - most:,} more"] if len(lines) > most else []
            self._remarks += [title, *(f"  {line}" for line in lines[:most] + more)]

    def _shown(self, file: str) -> str:
        return Path(relpath(file, self._config.rootpath)).as_posix()

    def _write_report(self, name: str, path: Path) -> None:
        from r2check._report import documents

        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(documents.RENDERERS[name](self._rows), encoding="utf-8")
        except OSError as error:
            self._errors.append(f"Could not write the {name} report to {path}: {error}")
        else:
            self._remarks.append(f"Wrote {path}")

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if not (self._rows or self._remarks or self._errors):
            return
        from r2check._report.charts import printable
        from r2check._report.table import terminal_table

        terminalreporter.section("r2check")
        everything = self._config.get_verbosity() > 0
        width = self._config.get_terminal_writer().fullwidth
        for line, failed in terminal_table(self._rows, width, everything):
            terminalreporter.line(legible(line), red=failed)
        if improved := sum(row["verdict"] == "improved" for row in self._rows):
            count = "1 baseline" if improved == 1 else f"{improved} baselines"
            terminalreporter.line(f"{count} can be tightened: run with --r2check-update.")
        for test in sorted(
            {row["test"] for row in self._rows if row["details"].get("suspect_leakage")}
        ):
            terminalreporter.line(
                legible(printable(f"{test}: its error more than halved. Check for leakage.")),
                yellow=True,
            )
        for line in self._remarks:
            terminalreporter.line(legible(printable(line)))
        for line in self._errors:
            terminalreporter.line(legible(printable(line)), red=True)


def _movement(row: dict[str, Any]) -> str:
    figures, details = row["figures"], row["details"]
    name = row["test"] + (f" ({row['name']})" if row["name"] else "")
    if figures["change"] is None:
        return (
            f"{name}: {'new' if details['compared'] == 'missing' else 'under a new loss'},"
            f" {details['score']} {plain(figures['score'], 6)}"
        )
    remarks = [
        change(figures["change"]),
        *["WORSE"] * details["is_worse"],
        *["the data changed"] * details["data_changed"],
    ]
    return (
        f"{name}: {details['score']} {plain(figures['old_score'], 6)} to"
        f" {plain(figures['score'], 6)} ({', '.join(remarks)})"
    )
