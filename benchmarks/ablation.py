"""What each test of the verdict catches that no other does.

python -m benchmarks.ablation

Each figure is the change, in points, of the share of wrong models that are significant once that
test's evidence is left out. Its part of alpha is not given to the others.
"""

import zlib
from collections import Counter

import numpy as np
import pandas as pd

from benchmarks import awkward_rows, basic_faults, fine_structure, real_worlds, varied_shapes
from benchmarks.verdict import in_parallel
from r2check._inputs.tables import tables
from r2check._losses import SQUARED_ERROR
from r2check._verdict.decide import Limits
from r2check._verdict.pipeline import judge

LIMITS = Limits(SQUARED_ERROR, None, None, 0.05, None, 0.0, 0.001)
SIMULATED = {
    "basic": (basic_faults, {50: 20, 100: 20}),
    "varied": (varied_shapes, {50: 20, 100: 20}),
    "awkward": (awkward_rows, {100: 20, 200: 20}),
    "fine": (fine_structure, {200: 10, 600: 6, 2000: 3}),
}


def evidence(kind, job):
    """Each test's sum of level/p."""
    if kind in SIMULATED:
        name, n, seed = job
        rng = np.random.default_rng([zlib.crc32(name.encode()), n, seed])
        y, pred, X, *options = SIMULATED[kind][0].WRONG[name](rng, n)
    else:
        (X, y, pred, *_), options = real_worlds.draw(*job), []
    (rows,), found = tables({"y_true": y, "y_pred": pred, "X": X} | dict(*options)), Counter()
    for look in judge(rows, LIMITS).looks if np.ptp(y) else ():
        found["wild predictions"] += 1 / max(look.wild_p_value, 1e-300)
        for each in look.search.evidence:
            found[each.candidate.probe] += each.candidate.level / max(each.p, 1e-300)
    return found


if __name__ == "__main__":
    jobs = [
        (kind, (name, n, seed))
        for kind, (module, sizes) in SIMULATED.items()
        for name in module.WRONG
        for n, draws in sizes.items()
        for seed in range(draws)
    ]
    jobs += [
        ("real", (world, fault, share, n, seed))
        for world in real_worlds.SETS["tuning"] + real_worlds.SETS["harder"]
        for fault in real_worlds.faults(world)
        for share, n in ((0.2, 200), (0.4, 200), (0.1, 1000))
        for seed in range(3)
    ]
    sums = pd.DataFrame(in_parallel(evidence, jobs), [job[0] for job in jobs]).fillna(0)

    def caught(table):
        return 100 * (table.sum(axis=1) > 1 / LIMITS.alpha).groupby(level=0).mean()

    lost = {name: caught(sums.drop(columns=name)) - caught(sums) for name in sums}
    print(pd.DataFrame({"all tests": caught(sums)} | lost).T.round(1).to_string())
