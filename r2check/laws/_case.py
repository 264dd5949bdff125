"""One data set on which a subject is judged."""

from dataclasses import dataclass

import numpy as np

from r2check._inputs.arrays import Array


@dataclass(frozen=True, eq=False)
class Case:
    """For a metric, the one column of X holds the predictions."""

    __module__ = "r2check.laws"

    X: Array
    y: Array
    sample_weight: Array | None = None

    @property
    def y_true(self) -> Array:
        return self.y

    @property
    def y_pred(self) -> Array:
        return self.X[:, 0]

    @property
    def weight(self) -> Array:
        return np.ones(len(self.y)) if self.sample_weight is None else self.sample_weight

    def rows(self, index: Array | slice) -> "Case":
        weight = None if self.sample_weight is None else self.sample_weight[index]
        return Case(self.X[index], self.y[index], weight)

    def copy(self) -> "Case":
        return self.rows(np.arange(len(self.y)))

    def equals(self, other: "Case") -> bool:
        pairs = (self.X, other.X), (self.y, other.y), (self.weight, other.weight)
        return all(np.array_equal(a, b) for a, b in pairs)

    def centred(self, values: Array) -> Array:
        """About the weighted mean. Starting from one of the rows makes a constant exactly 0."""
        weight = self.weight
        shifted = values - values[weight.argmax()]
        centred: Array = shifted - weight @ shifted / weight.sum()
        return centred

    def norm(self, values: Array) -> float:
        return float(np.sqrt(self.weight @ values**2))
