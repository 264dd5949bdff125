"""False alarms, power and the accuracy of the shares, beside the usual alternatives.

python -m benchmarks.verdict [PART ...]

The parts are basic, varied, awkward, fine, tiny, immaterial, detectable and peers.
"""

import sys
import warnings
import zlib
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import statsmodels.api as sm
from statsmodels.stats import diagnostic, stattools
from threadpoolctl import threadpool_limits

from benchmarks import awkward_rows, basic_faults, fine_structure, varied_shapes
from r2check import diagnose, r2

FAMILIES = {
    **basic_faults.RIGHT,
    **basic_faults.WRONG,
    **basic_faults.IMMATERIAL,
    **awkward_rows.RIGHT,
    **awkward_rows.WRONG,
    **fine_structure.RIGHT,
    **fine_structure.WRONG,
    **varied_shapes.RIGHT,
    **varied_shapes.WRONG,
}


def draws_of(name, n, draws):
    rng = np.random.default_rng([zlib.crc32(name.encode()), n])
    for _ in range(draws):
        y, pred, X, *options = FAMILIES[name](rng, n)
        if np.ptp(y):  # a constant target is an error, not a verdict
            yield y, pred, X, options[0] if options else {}


def reports(name, n, draws):
    for y, pred, X, options in draws_of(name, n, draws):
        yield diagnose(y, pred, X=X, min_r2=-np.inf, **options)


def in_parallel(function, jobs):
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        return list(pool.map(function, *zip(*jobs, strict=True), chunksize=1 + len(jobs) // 200))


def is_inconclusive(report):
    return [finding.kind for finding in report.findings] == ["inconclusive"]


def _cell(name, n, draws):
    found = [
        (
            not r and not is_inconclusive(r),
            is_inconclusive(r),
            abs(r.missed_share - basic_faults.SHARE[name]),
        )
        for r in reports(name, n, draws)
    ]
    return len(found), *np.sum(found, axis=0)


def table(title, families, draws_by_size):
    """Percent failed by family and size, over all sizes, percent inconclusive, and the last error
    of the share."""
    jobs = [(name, n, draws) for name in families for n, draws in draws_by_size.items()]
    cells = np.reshape(in_parallel(_cell, jobs), (len(families), len(draws_by_size), 4))
    print(
        f"\n{title:<32}", *(f"{n:>9,}" for n in draws_by_size), "      all  inconcl.  share error"
    )
    for name, row in *zip(families, cells, strict=True), ("pooled", cells.sum(axis=0)):
        runs, failed, inconclusive, error = row.T
        rates = [*failed / runs, failed.sum() / runs.sum(), inconclusive.sum() / runs.sum()]
        print(
            f"{name:<32}", *(f"{100 * rate:9.3f}" for rate in rates), f"{error[-1] / runs[-1]:8.3f}"
        )
    print(f"{cells[..., 0].sum():,.0f} runs", flush=True)


_NULL_DRAWS = {10: 400, 20: 400, 50: 400, 200: 400, 1000: 100, 10_000: 5}
_WRONG_DRAWS = {50: 60, 100: 60, 200: 40, 2000: 10}


def right_and_wrong(module, null_draws=_NULL_DRAWS, wrong_draws=_WRONG_DRAWS):
    name = module.__name__.rpartition(".")[2]
    table(f"{name}: right failed, %", module.RIGHT, null_draws)
    table(f"{name}: wrong failed, %", module.WRONG, wrong_draws)


def tiny():
    for n, share in (12, 0.9), (8, 0.99):
        rng, caught = np.random.default_rng(n), []
        for X in rng.uniform(-2, 2, (500, n, 1)):
            y, pred = basic_faults._linear_misses(X, X[:, 0] ** 2, rng.normal(size=n), share)
            caught.append(not diagnose(y, pred, X=X, min_r2=-np.inf))
        print(f"a bend of {share:.0%} on {n} rows fails {np.mean(caught):.0%} of the time")


def immaterial():
    sizes = {100: 200, 400: 200, 1500: 100, 10_000: 20, 100_000: 4, 1_000_000: 1}
    table("immaterial misfit failed, %", basic_faults.IMMATERIAL, sizes)


_FAULTS = {
    "slope": lambda x: x,
    "curve": lambda x: x**2 - 4 / 3,
    "step": lambda x: (x > 0.5) - 0.375,
    "wave": lambda x: np.sin(4 * x),
}


def _caught(fault, n, features):
    """How often a fault fails when it is as large as a clean fit said it could detect."""
    rng, caught = np.random.default_rng([n, features]), []
    for _ in range(200):
        X = rng.uniform(-2, 2, (n, features))
        pred = 3 * X.sum(axis=1)
        share = min(diagnose(pred + rng.normal(size=n), pred, X=X).detectable_share, 0.99)
        y = pred + basic_faults._scaled(_FAULTS[fault](X[:, 0]), share) + rng.normal(size=n)
        caught.append(not diagnose(y, pred, X=X, min_r2=-np.inf))
    return share, np.mean(caught)


def detectable():
    print(
        f"\n{'rows, features':<16} share  caught, %:",
        *(f"{name:>6}" for name in [*_FAULTS, "mean"]),
    )
    for n in 20, 30, 50, 100, 200, 500, 2000, 10_000:
        for features in 1, 5:
            share, rates = np.transpose(in_parallel(_caught, [(f, n, features) for f in _FAULTS]))
            percents = (f"{100 * rate:6.0f}" for rate in [*rates, rates.mean()])
            print(f"{f'{n}, {features}':<16} {share[0]:5.3f}{'':12}", *percents, flush=True)


def _five_diagnostics(y, pred, X):
    design = sm.add_constant(pred[:, None] if X is None else X, has_constant="add")
    results, errors = sm.OLS(y, design).fit(), y - pred
    durbin_watson = abs(stattools.durbin_watson(errors) - 2) * np.sqrt(len(y)) / 2
    p_values = (
        diagnostic.linear_reset(results, use_f=True).pvalue,
        diagnostic.linear_rainbow(results)[1],
        diagnostic.het_breuschpagan(errors, design)[1],
        stattools.jarque_bera(errors)[1],
    )
    return min(p_values) < 0.05 or durbin_watson > 1.96


def _robust_reset(y, pred, X):
    """Powers of the prediction, the features and their products, by an HC3 test at 0.1%."""
    z = (pred - pred.mean()) / (pred.std() or 1)
    columns = [np.ones(len(y)), z, z**2, z**3]
    if X is not None:
        columns += [
            *X.T,
            *(X[:, i] * X[:, j] for i, j in zip(*np.triu_indices(X.shape[1]), strict=True)),
        ]
    basis, sizes, _ = np.linalg.svd(np.transpose(columns), full_matrices=False)
    basis = basis[:, sizes > 1e-9 * sizes[0]]
    if basis.shape[1] >= len(y):
        return False
    return sm.OLS(y - pred, basis).fit(cov_type="HC3").f_test(np.eye(basis.shape[1])).pvalue < 0.001


_PEERS = {
    "R² > 0.8": lambda y, pred, X: r2(y, pred) <= 0.8,
    "five diagnostics at 5%": _five_diagnostics,
    "robust RESET with pairs at 0.1%": _robust_reset,
    "r2check": lambda y, pred, X: not diagnose(y, pred, X=X, min_r2=-np.inf),
}


def _peer_rates(name, n, draws):
    warnings.simplefilter("ignore")
    return np.mean(
        [[fails(*d[:3]) for fails in _PEERS.values()] for d in draws_of(name, n, draws)], 0
    )


def peers():
    columns = {"right 200": (basic_faults.RIGHT, 200, 100)}
    columns |= {f"wrong {n}": (basic_faults.WRONG, n, 50) for n in (50, 200, 2000)}
    columns["immaterial 1e5"] = basic_faults.IMMATERIAL, 100_000, 10
    rates = [
        np.mean(in_parallel(_peer_rates, [(name, n, draws) for name in families]), axis=0)
        for families, n, draws in columns.values()
    ]
    print(f"\n{'failed, %':<32}", *(f"{title:>15}" for title in columns))
    for name, row in zip(_PEERS, np.transpose(rates), strict=True):
        print(f"{name:<32}", *(f"{100 * rate:15.2f}" for rate in row))


if __name__ == "__main__":
    parts = {
        "basic": partial(right_and_wrong, basic_faults),
        "varied": partial(right_and_wrong, varied_shapes),
        "awkward": partial(right_and_wrong, awkward_rows, {20: 250, 50: 250, 200: 250, 2000: 20}),
        "fine": partial(
            right_and_wrong, fine_structure, {50: 250, 200: 250, 2000: 20}, {200: 30, 2000: 15}
        ),
        **{part.__name__: part for part in (tiny, immaterial, detectable, peers)},
    }
    for part in sys.argv[1:] or parts:
        parts[part]()
