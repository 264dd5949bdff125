"""The cases that a check runs through: each regime stresses one thing, the simplest first."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import seed as seeded

from r2check.laws.case import METRIC, Case, Terms
from r2check.laws.reference import Reference, reference_for
from r2check.strategies import Design, Predictions, designs, predictions

# Around the batch sizes that programs use.
_SIZES = [1001, 5003, 65, 129, 257, 513, 1025, 2049, 4097, 63, 255, 1024, 101, 1500]
_NOISES = [0.0, 1e-6, 1.0, 100.0]
# Numbers that some programs take to mean "missing".
_SENTINELS = [-999, -9999, -99, 999, 9999]
_DEFECTS = ["duplicate", "constant", "zero", "dummies", "sum"]


@dataclass(frozen=True)
class Regime:
    """`cases` and `thorough` count, for each 100 of Hypothesis's `max_examples`, all the cases and
    those on which the laws that refit are tried too. `edit` names a change to the drawn design.
    """

    name: str
    cases: int
    thorough: int
    options: dict[str, Any]
    edit: str = ""
    hard: bool = False
    deficient: bool = False


def _regime(name: str, cases: int, thorough: int, **options: Any) -> Regime:
    flags = {key: options.pop(key) for key in ("edit", "hard", "deficient") if key in options}
    return Regime(name, cases, thorough, options, **flags)


_SMALL = {"rows": (4, 6), "columns": (1, 2), "values": "integer"}
_REGRESSION = (
    _regime("tiny", 8, 3, **_SMALL, weights=False),
    _regime("two features", 3, 2, **_SMALL | {"columns": 2}, weights=False),
    _regime("counted rows", 6, 3, **_SMALL, weights="counts"),
    _regime("repeated rows", 3, 1, **_SMALL, edit="repeat"),
    _regime("exactly determined", 4, 0, **_SMALL, weights=False, edit="square"),
    _regime("sparse", 5, 1, rows=(6, 12), values="integer", edit="zeros"),
    _regime("positive", 3, 1, values="integer", x_offset=10, y_offset=[100, -100]),
    _regime("target of 0s and 1s", 2, 0, rows=(8, 12), values="integer", edit="binary"),
    _regime("sorted rows", 2, 0, rows=(12, 40), values="normal", edit="sorted"),
    _regime("sentinels", 2, 0, rows=(8, 12), values="integer", edit="sentinels", hard=True),
    _regime("real weights", 4, 2, rows=(6, 12), weights="real"),
    _regime("uneven weights", 10, 1, **_SMALL, weights="extreme", hard=True),
    _regime("plain", 12, 2, noise=_NOISES),
    _regime("large integers", 3, 2, **_SMALL, x_scale=[1e4, 1e5], y_scale=[1e4, 1e9], hard=True),
    _regime("units of X", 12, 1, x_scale=[1e-8, 1e8, 1e-6, 1e4, 1e-3], hard=True),
    _regime(
        "tiny X",
        3,
        0,
        x_scale=[5e-10, 1e-9],
        weights=False,
        values="normal",
        noise=0.0,
        edit="thin",
        hard=True,
    ),
    _regime("units of y", 8, 1, y_scale=[1e-12, 1e12, 1e-6, 1e6, 1e-30, 1e30], hard=True),
    _regime("mixed units", 10, 1, columns=(2, 4), spread=[3e4, 3e-5, 1e4, 1e-2], hard=True),
    _regime(
        "offsets",
        12,
        1,
        x_offset=[1e3, 1e4, 1e2, 0],
        y_offset=[0, 1e3, 1e6, 1e9],
        noise=_NOISES,
        hard=True,
    ),
    _regime(
        "collinear", 16, 1, columns=(2, 4), condition=[2e4, 1e4, 1e3, 1e2], noise=_NOISES, hard=True
    ),
    _regime("constant target", 3, 1, edit="constant"),
    _regime("aliased", 12, 2, rank_deficient=_DEFECTS, deficient=True),
    _regime(
        "aliased at scale",
        10,
        0,
        rank_deficient=_DEFECTS,
        x_scale=[1e4, 1e-4, 1e3],
        y_scale=[1e6, 1e-6],
        deficient=True,
    ),
    _regime("wide", 6, 1, rank_deficient="wide", rows=(2, 5), columns=[12, 3, 5], deficient=True),
    _regime("one row", 2, 0, rank_deficient="wide", rows=1, weights=False, deficient=True),
    _regime("many columns", 4, 0, rows=(100, 160), columns=[11, 17, 33, 70]),
    _regime("outlier", 3, 0, rows=(60, 90), edit="outlier"),
    _regime("many rows", 10, 1, rows=_SIZES),
    _regime("very many rows", 1, 0, rows=70_001, columns=1, values="normal"),
    _regime(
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
        hard=True,
    ),
)
_STRICT = (
    _regime("extreme units", 12, 1, **_SMALL | {"columns": 2}, spread=[1e7, 1e-7, 1e13, 1e-13]),
    _regime("timestamps", 8, 1, **_SMALL, x_offset=[1.7e9, 1e7], x_scale=[1, 60, 1e9]),
    _regime("vast and minute", 8, 0, x_scale=[1e-30, 1e30, 1e-100, 1e100]),
)
_ANY = (
    _regime(
        "plain",
        3,
        3,
        rows=(40, 60),
        columns=(2, 4),
        values="normal",
        weights=False,
        edit="positive",
    ),
    _regime(
        "weighted",
        2,
        2,
        rows=(40, 60),
        columns=(2, 4),
        values="normal",
        weights="real",
        edit="positive",
    ),
)
_METRIC = (
    _regime("tiny", 20, 20, rows=(2, 5), values="integer", weights=False),
    _regime("counted rows", 15, 15, rows=(3, 5), values="integer", weights="counts"),
    _regime("plain", 30, 30),
    _regime("positive", 10, 10, values="integer", offset=[10, -10], scale=[1, 6, 1000]),
    _regime("uneven weights", 10, 10, weights="extreme"),
    _regime("units", 30, 30, scale=[1e-9, 1e5, 1e-5, 1e10, 1e-14, 1e-40, 1e40], hard=True),
    _regime("offsets", 15, 15, offset=[1e7, 1e8, 1e4], hard=True),
    _regime("many rows", 10, 10, rows=_SIZES),
    _regime("very many rows", 1, 1, rows=70_001, errors="noisy"),
)
_STRICT_METRIC = (_regime("vast and minute", 10, 10, scale=[1e-170, 1e160]),)


@dataclass(frozen=True)
class Drawn:
    regime: str
    case: Case
    reference: Reference
    thorough: bool


def _regimes(terms: Terms) -> Iterator[Regime]:
    usual, strict = {METRIC: (_METRIC, _STRICT_METRIC), "any": (_ANY, ())}.get(
        terms.kind, (_REGRESSION, _STRICT)
    )
    for regime in usual + (strict if terms.strict else ()):
        if not (regime.hard and terms.rtol) and (terms.rank_deficient or not regime.deficient):
            yield regime


def _edited(design: Design | Predictions, edit: str, terms: Terms) -> Case:
    if isinstance(design, Predictions):
        return Case(design.y_pred[:, None], design.y_true, design.sample_weight)
    case = Case(design.X, design.y, design.sample_weight)
    (n, p), X, y = case.X.shape, case.X, case.y
    if terms.kind == "lasso":  # in units where the penalty neither vanishes nor zeroes every slope
        y = y * 2.0 ** round(math.log2(2 * terms.alpha / (X.std() ** 2 or 1)))
    match edit:
        case "repeat":
            case = case.rows(rows := np.append(np.arange(n), [0, 0, 1]))
            X, y = case.X, y[rows]
        case "square":
            case = case.rows(slice(p + 1))
            X, y = case.X, y[: p + 1]
        case "zeros":
            X, y = X * (X % 3 == 1), y * (np.arange(n) % 3 > 0)
        case "thin":
            case = case.rows(slice(p + 3))
            X, y = case.X, y[: p + 3]
        case "constant":
            y = np.full(n, y[0] * (n % 3 > 0))
        case "outlier":
            y = y + 1000 * y.std() * (np.arange(n) == n - 1)
        case "binary":
            y = 1.0 * (y > np.median(y))
        case "sorted":
            case = case.rows(rows := X[:, 0].argsort())
            X, y = case.X, y[rows]
        case "sentinels":
            X = X.copy()
            X[: len(_SENTINELS), 0] = _SENTINELS
        case "positive":
            y = y - y.min() + y.std()
    return replace(case, X=X, y=y)


def _draw(regime: Regime, terms: Terms, seed: int, count: int) -> list[Case]:
    options: dict[str, Any] = {
        "weights": [False, "counts", "real"],
        "values": ["integer", "normal", "heavy"],
    }
    options |= regime.options
    if not terms.weights:
        options["weights"] = False
    if terms.columns and terms.kind != METRIC:
        options["columns"] = terms.columns
        most = terms.columns if isinstance(terms.columns, int) else terms.columns[1]
        if "rows" in options and not regime.deficient and np.min(options["rows"]) < most + 2:
            options["rows"] = (most + 2, most + 5)
    drawn: list[Case] = []

    @settings(
        max_examples=count,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @seeded(f"{seed} {regime.name}")
    @given((predictions if terms.kind == METRIC else designs)(**options))
    def collect(design: Design | Predictions) -> None:
        drawn.append(_edited(design, regime.edit, terms))

    collect()
    return drawn


@lru_cache(maxsize=4)
def _cache(terms: str, seed: int, max_examples: int) -> dict[str, list[Drawn]]:
    """One pytest item for each law would otherwise draw the same cases again and again."""
    return {}


def cases(terms: Terms, seed: int, max_examples: int) -> Iterator[Drawn]:
    known = _cache(repr(terms), seed, max_examples)
    for regime in _regimes(terms):
        if regime.name not in known:
            count, thorough = (
                math.ceil(k * max_examples / 100) for k in (regime.cases, regime.thorough)
            )
            drawn = [
                case for case in _draw(regime, terms, seed, count) if fits_columns(case, terms)
            ]
            judged = [(case, truth) for case in drawn if (truth := reference_for(case, terms))]
            # Hypothesis begins with its simplest example, which the seed does not change.
            known[regime.name] = [
                Drawn(regime.name, case, truth, k >= len(judged) - thorough)
                for k, (case, truth) in enumerate(judged)
            ]
        yield from known[regime.name]


def fits_columns(case: Case, terms: Terms) -> bool:
    if terms.columns is None or terms.kind == METRIC:
        return True
    low, high = (terms.columns,) * 2 if isinstance(terms.columns, int) else terms.columns
    return bool(low <= case.X.shape[1] <= high)
