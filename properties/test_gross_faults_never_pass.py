"""Nothing that is added to a grossly wrong model, or to a worse candidate, turns it into a pass."""

import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from r2check import compare, diagnose

seeds = st.integers(0, 2**32).map(np.random.default_rng)
FAULTS = {
    "bias": lambda X, pred: pred + 4,
    "scale": lambda X, pred: 10 + (pred - 10) / 4,
    "bend": lambda X, pred: pred + 10 * X[:, 0] ** 2,
    "segment": lambda X, pred: pred + 9 * (X[:, 1] > 0.5),
    "wild": lambda X, pred: pred + 200 * (np.arange(len(pred)) < 3),
}


@settings(max_examples=60)
@given(
    seeds,
    st.sets(st.sampled_from(sorted(FAULTS)), min_size=1),
    st.integers(0, 30),
    st.sampled_from([0, 30, 1e3, 1e9]),
)
def test_more_faults_columns_and_typos_never_make_a_pass(rng, faults, columns, typo):
    X = rng.uniform(-1, 1, (400, 2 + columns))
    pred = 10 + X[:, :2] @ [6, 4]
    y = pred + rng.normal(size=400) + typo * (np.arange(400) == 99)
    for name in sorted(faults):
        pred = FAULTS[name](X, pred)
    assert not diagnose(y, pred, X=X, min_r2=-np.inf)


@given(seeds, st.integers(10, 300), st.floats(1.2, 3), st.floats(1, 1e6), st.integers(1, 10))
def test_moving_a_candidate_further_from_y_never_makes_a_pass(rng, n, worse, further, rows):
    y = 5 * rng.normal(size=n)
    old, new = rng.normal(size=(2, n)) * [[1], [worse]]
    assume(not compare(y, y + new, y + old))
    new[:rows] *= further
    assert not compare(y, y + new, y + old)
