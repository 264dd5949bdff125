"""What a probe is given and what it gives back, and the algebra that probes share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, cached_property

import numpy as np

from r2check._binning.data import BinnedData
from r2check._inputs.arrays import Array
from r2check._verdict import policy

# Keeps a Gram matrix of aliased functions positive definite without hiding a real one.
_RIDGE = 1e-10


class Form(Enum):
    """What a test function looks like, for the message."""

    BIAS = auto()
    SLOPE = auto()
    CURVE = auto()
    WAVE = auto()
    STEP = auto()
    OFFSET = auto()
    OFFSETS = auto()
    PATTERN = auto()
    INTERACTION = auto()
    SLOPES_BY_LEVEL = auto()
    ROUGHNESS = auto()
    DIFFUSE = auto()


@dataclass(frozen=True, eq=False)
class TestFunction:
    """A function of the rows that the residuals may follow.

    `dof` is the dimension of the family that it was fitted within, and its test pays for all of
    them. If the fit was shrunken, its t² counts `discount` times. `leverage` is each row's
    influence on that fit, where that is far from even.
    """

    __test__ = False

    form: Form
    features: tuple[int, ...]
    values: Array
    dof: float = 1
    discount: float = 1.0
    leverage: Array | None = None
    period: float = 0.0

    @property
    def is_centred(self) -> bool:
        return self.form is not Form.BIAS


@dataclass(frozen=True)
class Leads:
    """`gain` holds the score statistic of each test, about χ² on `dof` for a right model.

    `prior` is each test's part of the probe's share of alpha. `build` takes a flat position.
    """

    gain: Array
    dof: Array | float
    prior: Array | float
    build: Callable[[int], TestFunction]


@dataclass(frozen=True, eq=False)
class Scores:
    """A function g has the statistic Σg·score, with variance Σg²·weight.

    `score` is centred, and `uncentred`, which is there if a bias is possible, is not. Weights have
    a mean of 1, and None means all 1. A function in the units of y must be divided by `scale`. The
    model itself fitted a slope along the features in `fitted`.
    """

    data: BinnedData
    score: Array
    uncentred: Array | None
    weight: Array | None
    scale: Array
    fitted: frozenset[int]

    def weighted(self, values: Array) -> Array:
        return values if self.weight is None else values * self.weight.astype(values.dtype)

    @cached_property
    def terms(self) -> Array:
        return np.asarray((1 if self.weight is None else self.weight) + 1j * self.score)

    def totals(self, codes: Array, size: int = 0) -> "Totals":
        return Totals.of(codes, size or codes.max() + 1, self.terms)

    @cached_property
    def by_code(self) -> list["Totals"]:
        """For each feature, at each of its levels or values."""
        return [self.totals(feature.codes, feature.size) for feature in self.data.features]

    @cached_property
    def by_cell(self) -> "Totals":
        """A row for each ordered feature, without its missing values."""
        size, numbers = self.data.cells + 1, self.data.numbers.items()
        each = [Totals.of(number.cell_of, size, self.by_code[j].sums) for j, number in numbers]
        return Totals(np.array([totals.sums[:-1] for totals in each]))

    def priors(self, features: Sequence[int]) -> Array:
        """Many faults show along the prediction, so it keeps its part however many features
        come."""
        count = len(features)
        if count * policy.PREDICTION_SHARE <= 1 or features[0] != self.data.prediction:
            return np.full(count, 1 / max(count, 1))
        return np.append(
            policy.PREDICTION_SHARE, np.full(count - 1, (1 - policy.PREDICTION_SHARE) / (count - 1))
        )

    def gains_of(self, functions: Array) -> Array:
        """Of each row, once it is centred."""
        weighted = self.weighted(functions)
        spread = np.vecdot(weighted, functions) - weighted.sum(axis=-1) ** 2 / self.data.n
        return np.asarray((functions @ self.score) ** 2 / np.maximum(spread, 1e-9))


class Totals:
    """Sums of the weights and of the scores within cells, which run along the last axis.

    They are the two parts of a complex number, so that one pass over the rows adds up both.
    """

    def __init__(self, sums: Array) -> None:
        self.sums, self.weight, self.score = sums, sums.real, sums.imag

    @staticmethod
    def of(codes: Array, size: int, terms: Array) -> "Totals":
        np.add.at(sums := np.zeros(size, complex), codes, terms)
        return Totals(sums)

    def between(self, starts: Sequence[int] | Array = (0,)) -> tuple[Array, Array]:
        """The gain and the degrees of freedom of the analysis of variance, for each run of cells
        that begins at one of `starts`. One row says nothing."""
        usable = self.weight > policy.LEAST_SUPPORT
        gains = self.score**2 / np.where(usable, self.weight, np.inf)
        gain, cells, filled = np.add.reduceat([gains, usable, self.weight > 0], starts, axis=-1)
        return gain, np.maximum(cells - (filled == cells), 1)


def contrasts(weight: Array, score: Array, n: int) -> Array:
    """The gain of an offset in each cell alone."""
    spread = weight * (1 - weight / n)
    spread[spread <= policy.LEAST_SUPPORT] = np.inf
    return np.asarray(score * score / spread)


def cell_means(form: Form, features: tuple[int, ...], codes: Array, scores: Scores) -> TestFunction:
    totals = scores.totals(codes)
    inverse = 1 / np.where(totals.weight > policy.LEAST_SUPPORT, totals.weight, np.inf)
    values, dof = (totals.score * inverse)[codes], totals.between()[1].item()
    leverage = scores.weighted((inverse * (1 - 1 / dof))[codes])
    return TestFunction(form, features, values, dof, leverage=leverage)


def offsets(
    tables: Sequence[Totals],
    priors: Array,
    n: int,
    one: Callable[[int, int], TestFunction],
    every: Callable[[int], TestFunction],
) -> tuple[Leads, Leads]:
    """For each table of cells: an offset in any `one` of them, and offsets in `every` one."""
    sizes = np.array([len(table.weight) for table in tables])
    starts, owner = sizes.cumsum() - sizes, np.arange(len(tables)).repeat(sizes)
    cells = Totals(np.concatenate([table.sums for table in tables]))
    # A cell gets alpha by the root of its size, so that many tiny ones do not take it all.
    roots = np.sqrt(cells.weight)
    roots[starts[sizes == 2]] = 0  # the other cell is the same contrast
    prior = roots * (priors / (np.add.reduceat(roots, starts) + 1e-300))[owner]
    gains, dof = cells.between(starts)
    singly, priors = contrasts(cells.weight, cells.score, n), priors * (dof > 1)
    return (
        Leads(singly, 1, prior, lambda k: one(owner[k], k - starts[owner[k]])),
        Leads(gains * (dof > 1), dof, priors / max(priors.sum(), 1e-9), every),
    )


def best_of(gains: Array, prior: Array) -> tuple[Array, Array, Array]:
    """Of each row of overlapping one-dimensional tests: the best, its gain, and its prior.

    Near-equal neighbours would each count in the harmonic mean of the p-values, so the best
    inherits from each its prior times the ratio of their p-values.
    """
    halves = np.divide(gains, 2, dtype=np.float32)
    best, top = halves.argmax(axis=1), halves.max(axis=1)
    halves -= top[:, None]
    ratios = np.exp(halves.clip(-30, 0, out=halves), out=halves)
    return best, 2 * top, ratios @ prior.astype(np.float32)


def stepwise_gains(gram: Array, moment: Array) -> Array:
    """For each Gram matrix, what each function adds to those before it, after the constant."""
    count, size = moment.shape
    bordered = np.zeros((count, size + 1, size + 1))
    bordered[:, :size, :size] = gram
    diagonal = bordered.reshape(count, -1)[:, : -1 : size + 2]
    diagonal += _RIDGE * (diagonal + diagonal[:, :1] + 1)
    bordered[:, size, :size] = moment  # only the lower triangle is read
    bordered[:, size, size] = 1e200
    return np.asarray(np.linalg.cholesky(bordered)[:, size, 1:size] ** 2)


def best_fit(gram: Array, moment: Array) -> Array:
    return np.asarray(
        np.linalg.solve(gram + np.diag(_RIDGE * (gram.diagonal() + gram[0, 0] + 1)), moment)
    )


@dataclass(frozen=True)
class Ridge:
    """The variance-component score test of many small effects (Goeman et al., 2006).

    Q = r′Hr for the ridge hat matrix H is matched to a χ² by its first three cumulants.
    `gram` is F′WF for the centred basis F, which has a function in each row.
    """

    basis: Array
    gram: Array
    coef: Array
    gain: float
    dof: float

    @staticmethod
    def of(functions: Sequence[Array], scores: Scores, penalty: float) -> "Ridge":
        basis = np.array(functions, np.float32)
        basis -= (basis @ scores.terms.real.astype(np.float32))[:, None] / scores.data.n
        gram = (scores.weighted(basis) @ basis.T).astype(float)
        inverse = np.linalg.inv(gram + penalty * np.eye(len(gram)))
        moment = (basis @ scores.score.astype(np.float32)).astype(float)
        hat = inverse @ gram
        square = hat @ hat
        first = np.trace(hat)
        second = max(np.trace(square), 1e-30)
        third = max(np.vdot(square, hat.T), 1e-45)
        coef, dof = inverse @ moment, max(second**3 / third**2, 1.0)
        return Ridge(
            basis, gram, coef, max(dof + (moment @ coef - first) * np.sqrt(dof / second), 0), dof
        )

    def function(self, form: Form, features: tuple[int, ...], scores: Scores) -> TestFunction:
        values = (self.coef.astype(np.float32) @ self.basis).astype(float)
        discount = min(self.gain / max(float(scores.gains_of(values)), 1e-9), 1.0)
        return TestFunction(form, features, values, self.dof, discount)


@cache
def cosines(cells: int, count: int) -> Array:
    """cos(kπu) at the middle of each cell, for k below `count`."""
    return np.asarray(np.cos(np.pi * np.outer(np.arange(0.5, cells) / cells, np.arange(count))))
