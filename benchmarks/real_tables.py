"""The verdict on real tables, beside the rival and the oracle on the same draws.

python -m benchmarks.real_tables [tuning] [harder] [fresh] [--seeds N]
"""

import argparse
from collections import Counter

import numpy as np
import pandas as pd

from benchmarks import real_worlds, rivals
from benchmarks.verdict import in_parallel
from r2check import diagnose

ROWS, SHARES = (200, 1000, 4000), (0.1, 0.2, 0.4)
RIGHT_DRAWS = {50: 100, 200: 100, 1000: 50, 4000: 10}
# A phrase of the message, and the faults of which it is true.
GUESSES = {
    "are clipped at": {"clipped"},
    "look swapped": {"swapped"},
    "on its training rows": set(),
}


def run(world, fault, share, n, seed):
    case = real_worlds.case(world, fault.replace("swapped", "right"), share, n, seed)
    y, pred, X = case["y"], case["y_pred"], case["X"]
    y, pred = (pred, y) if fault == "swapped" else (y, pred)
    if not np.ptp(y):  # a few rows of a rare event may hold none
        return {}
    report = diagnose(y, pred, X=X, min_r2=-np.inf)
    p, estimate = rivals.residual_prediction(rivals.Design(X, pred), y, pred)
    named = {name for finding in report.findings for name in finding.features}
    text = " ".join(str(report).split())
    # Under long tails, the true mean can remove far more of these rows' error than is usual.
    within_reach = max(case["share"], 1 - np.sum((y - case["mean"]) ** 2) / np.sum((y - pred) ** 2))
    return {
        "world": world,
        "fault": fault,
        "rows": n,
        "share": share,
        "r2check": not report,
        "rival": p < 0.001 and estimate > 0.03,
        "oracle": rivals.oracle(case["mean"] - pred, y - pred) < 0.001,
        "detectable": case["share"] >= report.detectable_share,
        "named": bool(named & set(case["guilty"])) if case["guilty"] and not report else np.nan,
        "overstated": report.missed_share > within_reach + 0.05 if not report else np.nan,
        "guesses": [guess for guess in GUESSES if guess in text],
    }


def outcomes(jobs):
    return pd.DataFrame(filter(None, in_parallel(run, jobs)))


def measure(title, worlds, seeds):
    for world in worlds:
        real_worlds.load(world)
    cells = [(w, f) for w in worlds for f in real_worlds.faults(w)]
    jobs = [(*c, s, n, k) for c in cells for s in SHARES for n in ROWS for k in range(seeds)]
    wrong, tests = outcomes(jobs), ["r2check", "rival", "oracle"]
    print(f"\n{title}: percent of {len(wrong):,} wrong models caught")
    for by in ["rows", "share"], "world", "fault":
        print((100 * wrong.groupby(by)[tests].mean()).round().astype(int).T.to_string())
    print("all:", (100 * wrong[tests].mean()).round(1).to_dict())
    print(f"caught above detectable_share: {wrong.r2check[wrong.detectable].mean():.0%}")
    print(f"a finding names the guilty feature: {wrong.named.astype(float).mean():.0%}")
    print(f"missed_share is over 0.05 too high: {wrong.overstated.astype(float).mean():.1%}")
    cells += [(world, "swapped") for world in worlds]
    natural = outcomes([(*c, None, n, k) for c in cells for n in ROWS[1:] for k in range(seeds)])
    wrong = pd.concat([wrong, natural])
    said = Counter(
        (g, f in GUESSES[g])
        for f, each in zip(wrong.fault, wrong.guesses, strict=True)
        for g in each
    )
    for guess in GUESSES:
        print(f"{guess!r}: right {said[guess, True]} times, wrong {said[guess, False]}")
    jobs = [
        (w, "right", None, n, k)
        for w in worlds
        for n, draws in RIGHT_DRAWS.items()
        for k in range(draws * seeds)
    ]
    right = outcomes(jobs)
    print(f"of {len(right):,} right models, failed:", right[tests[:2]].sum().to_dict(), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("sets", nargs="*", default=list(real_worlds.SETS))
    parser.add_argument("--seeds", type=int, default=4)
    options = parser.parse_args()
    for name in options.sets:
        measure(name, real_worlds.SETS[name], options.seeds)
