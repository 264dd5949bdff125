"""The share of small edits to the source that the tests notice.

python -m benchmarks.mutants FOLDER [--seed N] [--count N]

It needs cosmic-ray, which makes the edits, and pytest-cov. FOLDER keeps copies of the project
and the survivors. A second run there, on the same source, retries only those.
"""

import argparse
import difflib
import json
import os
import random
import shutil
import subprocess
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue
from xml.etree import ElementTree

from cosmic_ray.ast import ast_nodes
from cosmic_ray.mutating import mutate_code
from cosmic_ray.plugins import get_operator
from coverage import CoverageData
from parso import parse

AREAS = {
    "verdict": ["_verdict/*.py", "_verdict/probes/*.py"],
    "scores": ["_losses.py", "_metrics/*.py", "_models/*.py"],
    "laws": ["laws/_catalogue/*.py", "laws/_objectives/*.py"],
}
# These hold only tuned numbers, to which a small edit is no fault.
LEFT_OUT = {"policy.py", "families.py"}
# Most other swaps of an operator only raise a TypeError, which would flatter the tests.
OPERATORS = [
    *(f"ReplaceBinaryOperator_{swap}" for swap in ("Add_Sub", "Sub_Add", "Mul_Div", "Div_Mul")),
    *(f"ReplaceComparisonOperator_{swap}" for swap in ("Lt_Gt", "Gt_Lt", "LtE_Gt", "GtE_Lt")),
    *("ReplaceComparisonOperator_Eq_NotEq", "ReplaceBinaryOperator_Pow_Mul", "AddNot"),
    *("ReplaceAndWithOr", "ReplaceOrWithAnd", "ReplaceUnaryOperator_Delete_USub"),
    *("ReplaceUnaryOperator_Delete_Not", "ReplaceTrueWithFalse", "ReplaceFalseWithTrue"),
]
SUITE = ["tests/verdict", "tests/checks", "tests/metrics", "tests/models", "tests/laws"]
SUITE += ["tests/binning", "tests/inputs/test_arrays.py", "properties"]
# A mutant gets the quickest tests that reach its line, up to this many seconds of them.
SECONDS = 20
ROOT, WORKERS = Path(__file__).parent.parent, 2


def copied(folder):
    left_out = shutil.ignore_patterns(".*", "__pycache__", "build")
    return shutil.copytree(ROOT, folder, ignore=left_out, dirs_exist_ok=True)


def pytest(folder, *arguments, timeout=None):
    command = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments]
    variables = {"PYTHONPATH": str(folder), "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    return subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, timeout=timeout
    )


def tests_by_line(project):
    """With the seconds that each took."""
    options = "--cov=r2check", "--cov-context=test", "--cov-report=", "--junitxml=times.xml"
    pytest(project, f"-n{WORKERS}", *options, *SUITE).check_returncode()
    seconds = {
        f"{case.get('classname').replace('.', '/')}.py::{case.get('name')}": float(case.get("time"))
        for case in ElementTree.parse(project / "times.xml").iter("testcase")
    }
    data, found = CoverageData(project / ".coverage"), defaultdict(dict)
    data.read()
    for file in data.measured_files():
        for line, contexts in data.contexts_by_lineno(file).items():
            tests = {context.rpartition("|")[0] for context in contexts} & seconds.keys()
            found[str(Path(file).relative_to(project))][line] = {t: seconds[t] for t in tests}
    return found


def mutants_of(area, seed, count):
    files = {f for glob in AREAS[area] for f in (ROOT / "r2check").glob(glob)}
    every = []
    for file in sorted(f for f in files if f.name not in LEFT_OUT):
        nodes = list(ast_nodes(parse(file.read_text())))
        for name in OPERATORS:
            operator = get_operator(f"core/{name}")()
            starts = [start for node in nodes for start, _ in operator.mutation_positions(node)]
            every += [(str(file.relative_to(ROOT)), name, k, s[0]) for k, s in enumerate(starts)]
    return random.Random(seed).sample(every, count)


def chosen(by_line, line):
    """Every test function gets a turn before any gets a second."""
    tests = by_line.get(line) or {t: s for each in by_line.values() for t, s in each.items()}
    turns, ranked, total = Counter(), [], 0.0
    for test in sorted(tests, key=lambda test: (tests[test], test)):
        turns[function := test.partition("[")[0]] += 1
        ranked.append((tests[test] * turns[function] ** 0.5, test))
    return [test for _, test in sorted(ranked) if (total := total + tests[test]) < SECONDS]


def survivor(mutant, by_line, copies):
    """The edit, if no test fails."""
    file, name, occurrence, line = mutant
    source, project = (ROOT / file).read_text(), copies.get()
    edited = mutate_code(source, get_operator(f"core/{name}")(), occurrence)
    (project / file).write_text(edited)
    (project / "tests.txt").write_text("\n".join(chosen(by_line[file], line)))
    try:
        passed = not pytest(project, "-x", "@tests.txt", timeout=4 * SECONDS).returncode
    except subprocess.TimeoutExpired:
        passed = False
    (project / file).write_text(source)
    copies.put(project)
    changes = difflib.ndiff(source.splitlines(), edited.splitlines())
    return passed and f"{file}:{line} {name}\n" + "\n".join(c for c in changes if c[0] == "+")


def main(folder, seed, count):
    by_line, copies = tests_by_line(copied(folder / "mapped")), SimpleQueue()
    for k in range(WORKERS):
        copies.put(copied(folder / f"copy{k}"))
    for area in AREAS:
        saved = folder / f"{area}-{seed}.json"
        left = json.loads(saved.read_text()) if saved.exists() else mutants_of(area, seed, count)
        with ThreadPoolExecutor(WORKERS) as pool:
            edits = list(pool.map(lambda mutant: survivor(mutant, by_line, copies), left))
        left = [mutant for mutant, edit in zip(left, edits, strict=True) if edit]
        saved.write_text(json.dumps(left))
        print(*sorted(filter(None, edits)), sep="\n")
        print(f"{area}: {count - len(left)} of {count} mutants killed\n", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=lambda path: Path(path).resolve())
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=50)
    main(**vars(parser.parse_args()))
