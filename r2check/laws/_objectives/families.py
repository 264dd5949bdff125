"""The families of designs that a check runs through: each stresses one thing, the simplest
first."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from r2check.laws._case import Case

# Around the batch sizes that programs use.
_SIZES = [1001, 5003, 65, 129, 257, 513, 1025, 2049, 4097, 63, 255, 1024, 101, 1500]
_NOISES = [0.0, 1e-6, 1.0, 100.0]
# Numbers that some programs take to mean "missing".
_SENTINELS = [-999, -9999, -99, 999, 9999]
_DEFECTS = ["duplicate", "constant", "zero", "dummies", "sum"]


@dataclass(frozen=True)
class Family:
    """`cases` and `thorough` count, for each 100 of Hypothesis's `max_examples`, all the cases and
    those on which the laws that refit are tried too. `edit` changes each drawn design. A family
    `for_iterative` solvers is tried only under `rtol` or `strict`.
    """

    name: str
    cases: int
    thorough: int
    options: dict[str, Any]
    edit: Callable[[Case], Case] = lambda case: case
    deficient: bool = False
    for_iterative: bool = False


def _family(name: str, cases: int, thorough: int, **options: Any) -> Family:
    flags = {
        key: options.pop(key) for key in ("edit", "deficient", "for_iterative") if key in options
    }
    return Family(name, cases, thorough, options, **flags)


def _repeat(case: Case) -> Case:
    return case.rows(np.append(np.arange(len(case.y)), [0, 0, 1]))


def _square(case: Case) -> Case:
    return case.rows(slice(case.X.shape[1] + 1))


def _thin(case: Case) -> Case:
    return case.rows(slice(case.X.shape[1] + 3))


def _zeros(case: Case) -> Case:
    return replace(case, X=case.X * (case.X % 3 == 1), y=case.y * (np.arange(len(case.y)) % 3 > 0))


def _mostly_zero(case: Case) -> Case:
    return replace(case, X=case.X * (np.arange(case.X.size).reshape(case.X.shape) % 5 < 3))


def _constant(case: Case) -> Case:
    return replace(case, y=np.full(len(case.y), case.y[0] * (len(case.y) % 3 > 0)))


def _outlier(case: Case) -> Case:
    return replace(
        case, y=case.y + 1000 * case.y.std() * (np.arange(len(case.y)) == len(case.y) - 1)
    )


def _binary(case: Case) -> Case:
    return replace(case, y=1.0 * (case.y > np.median(case.y)))


def _sorted(case: Case) -> Case:
    return case.rows(case.X[:, 0].argsort())


def _sentinels(case: Case) -> Case:
    X = case.X.copy()
    X[: len(_SENTINELS), 0] = _SENTINELS
    return replace(case, X=X)


def _shifted(case: Case) -> Case:
    return replace(case, X=case.X + 2)


def _whole(case: Case) -> Case:
    return replace(case, X=case.X.round(), y=case.y.round())


def _graded(decades: float) -> Callable[[Case], Case]:
    return lambda case: replace(case, X=case.X * np.logspace(0, decades, case.X.shape[1]))


_SMALL = {"rows": (4, 6), "columns": (1, 2), "values": "integer"}
REGRESSION = (
    _family("tiny", 8, 3, **_SMALL, weights=False),
    _family("two features", 3, 1, **_SMALL | {"columns": 2}, weights=False),
    _family("counted rows", 6, 3, **_SMALL, weights="counts"),
    _family("repeated rows", 3, 1, **_SMALL, edit=_repeat),
    _family("exactly determined", 4, 0, **_SMALL, weights=False, edit=_square),
    _family("sparse", 5, 1, rows=(6, 12), values="integer", edit=_zeros),
    _family("positive", 3, 1, values="integer", x_offset=10, y_offset=[100, -100]),
    _family("target of 0s and 1s", 2, 0, rows=(8, 12), values="integer", edit=_binary),
    _family("sorted rows", 2, 0, rows=(12, 40), values="normal", edit=_sorted),
    _family("sentinels", 2, 0, rows=(8, 12), values="integer", edit=_sentinels),
    _family("real weights", 4, 1, rows=(6, 12), weights="real"),
    _family("uneven weights", 10, 1, **_SMALL, weights="extreme"),
    _family("plain", 12, 1, noise=_NOISES),
    _family("large integers", 3, 2, **_SMALL, x_scale=[1e4, 1e5], y_scale=[1e4, 1e9]),
    _family("units of X", 12, 1, x_scale=[1e-8, 1e8, 1e-6, 1e4, 1e-3]),
    _family(
        "tiny X",
        3,
        0,
        x_scale=[5e-10, 1e-9],
        weights=False,
        values="normal",
        noise=0.0,
        edit=_thin,
    ),
    _family("units of y", 8, 1, y_scale=[1e-12, 1e12, 1e-6, 1e6, 1e-30, 1e30]),
    _family("mixed units", 10, 1, columns=(2, 4), spread=[3e4, 3e-5, 1e4, 1e-2]),
    _family(
        "offsets",
        12,
        1,
        x_offset=[1e3, 1e4, 1e2, 0],
        y_offset=[0, 1e3, 1e6, 1e9],
        noise=_NOISES,
    ),
    _family("collinear", 16, 1, columns=(2, 4), condition=[2e4, 1e4, 1e3, 1e2], noise=_NOISES),
    _family("constant target", 3, 1, edit=_constant),
    _family("aliased", 12, 2, rank_deficient=_DEFECTS, deficient=True),
    _family(
        "aliased at scale",
        10,
        0,
        rank_deficient=_DEFECTS,
        x_scale=[1e4, 1e-4, 1e3],
        y_scale=[1e6, 1e-6],
        deficient=True,
    ),
    _family("wide", 6, 1, rank_deficient="wide", rows=(2, 5), columns=[12, 3, 5], deficient=True),
    _family("one row", 2, 0, rank_deficient="wide", rows=1, weights=False, deficient=True),
    _family("many columns", 4, 0, rows=(100, 160), columns=[11, 17, 33, 70]),
    _family("outlier", 3, 0, rows=(60, 90), edit=_outlier),
    _family("many rows", 10, 1, rows=_SIZES),
    _family("very many rows", 1, 0, rows=70_001, columns=1, values="normal"),
    _family(
        "everything",
        12,
        1,
        rows=[12, 30, 129, 600],
        x_scale=(1e-5, 1e5),
        y_scale=(1e-9, 1e9),
        spread=(1e-2, 1e2),
        x_offset=(1, 100),
        y_offset=(1, 1e4),
        condition=(1, 1e3),
        noise=_NOISES,
    ),
    _family(
        "graded units",
        4,
        4,
        rows=(120, 200),
        columns=(24, 32),
        values="normal",
        edit=_graded(3),
        for_iterative=True,
    ),
)
STRICT = (
    _family("extreme units", 12, 1, **_SMALL | {"columns": 2}, spread=[1e7, 1e-7, 1e13, 1e-13]),
    _family("timestamps", 8, 1, **_SMALL, x_offset=[1.7e9, 1e7], x_scale=[1, 60, 1e9]),
    _family("vast and minute", 8, 0, x_scale=[1e-30, 1e30, 1e-100, 1e100]),
    _family(
        "steeply graded units", 3, 3, rows=(100, 200), columns=10, values="normal", edit=_graded(5)
    ),
)
_EASY = {"values": ["integer", "normal"], "noise": [1.0, 4.0]}
CONVEX = (
    _family(
        "few rows", 12, 3, rows=(6, 9), columns=(1, 2), values="integer", weights=False, noise=4.0
    ),
    _family("counted rows", 12, 4, rows=(8, 12), columns=(1, 2), weights="counts", **_EASY),
    _family("real weights", 10, 3, rows=(8, 16), columns=(1, 3), weights="real", **_EASY),
    _family("plain values", 14, 3, rows=(12, 40), **_EASY),
    _family("offsets", 8, 2, rows=(10, 30), edit=_shifted, **_EASY),
    _family("zeros", 5, 2, rows=(16, 30), edit=_mostly_zero, **_EASY),
    _family("repeated rows", 4, 1, rows=(8, 12), columns=(1, 2), edit=_repeat, **_EASY),
    _family(
        "correlated columns", 6, 1, rows=(20, 40), columns=(2, 4), condition=[1.5, 2.5], **_EASY
    ),
    _family("dummies", 4, 1, rows=(30, 40), columns=(1, 2), dummies=3, **_EASY),
    _family("many columns", 2, 1, rows=(100, 160), columns=[11, 17], values="normal"),
    _family("many rows", 5, 1, rows=[129, 257, 65, 513, 1001], **_EASY),
)
_LEARNABLE = {"rows": (60, 90), "columns": (2, 4)}
ANY = (
    _family("plain values", 8, 3, **_LEARNABLE, values="normal", weights=False),
    _family(
        "whole numbers", 5, 2, **_LEARNABLE, values="normal", weights=False, x_scale=2, edit=_whole
    ),
    _family("counted rows", 6, 2, **_LEARNABLE, values="normal", weights="counts"),
    _family("real weights", 5, 2, **_LEARNABLE, values="normal", weights="real"),
    _family("offsets", 3, 1, **_LEARNABLE, values="normal", edit=_shifted),
    _family("zeros", 3, 1, **_LEARNABLE, values="normal", edit=_mostly_zero),
    _family("many rows", 2, 1, rows=[257, 129], columns=(2, 4), values="normal"),
)
METRIC = (
    _family("tiny", 20, 20, rows=(2, 5), values="integer", weights=False),
    _family("counted rows", 15, 15, rows=(3, 5), values="integer", weights="counts"),
    _family("plain", 30, 30),
    _family("positive", 10, 10, values="integer", offset=[10, -10], scale=[1, 6, 1000]),
    _family("uneven weights", 10, 10, weights="extreme"),
    _family("units", 30, 30, scale=[1e-9, 1e5, 1e-5, 1e10, 1e-14, 1e-40, 1e40]),
    _family("offsets", 15, 15, offset=[1e7, 1e8, 1e4]),
    _family("many rows", 10, 10, rows=_SIZES),
    _family("very many rows", 1, 1, rows=70_001, errors="noisy"),
)
STRICT_METRIC = (_family("vast and minute", 10, 10, scale=[1e-170, 1e160]),)


LARGE_INTEGERS = (
    _family(
        "large integers",
        10,
        10,
        rows=(2, 8),
        values="integer",
        offset=[10, 0],
        scale=[1e4, 1e3, 1e8],
    ),
)
ANY_METRIC = (*METRIC[:4], *LARGE_INTEGERS, METRIC[7])
