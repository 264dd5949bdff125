"""Which feature is behind a fault that was found along the prediction."""

from dataclasses import replace
from functools import partial

import numpy as np

from r2check._binning.data import BinnedData, cell_sums
from r2check._binning.regions import best_region
from r2check._inputs.arrays import Array
from r2check._losses import Loss
from r2check._records import Finding
from r2check._verdict import policy
from r2check._verdict.covariance import Dependence
from r2check._verdict.explain import words
from r2check._verdict.explain.places import held_error
from r2check._verdict.noise import expected_residuals
from r2check._verdict.screen import log_tail
from r2check._verdict.search import Search


def with_suspects(finding: Finding, along: tuple[int, ...], search: Search, loss: Loss) -> Finding:
    """The finding, which lies `along` those features, and the one or two others that the errors
    follow most closely."""
    data = search.data
    if data.prediction is None or (along and data.prediction not in along):
        return finding
    y, pred, weight = data.table.pair.y, data.table.pair.pred, data.table.weights()
    errors = expected_residuals(loss, y, pred, weight) / np.sqrt(loss.variance(pred))
    bias = float(weight @ errors) / data.n
    errors -= bias
    reach = policy.SUSPECT_CUT * np.sqrt(weight @ errors**2 / data.n)
    errors = errors.clip(-reach, reach)
    terms = np.array([weight, weight * (errors - weight @ errors / data.n)])
    found = _suspects(data, terms[1], search.dependence)
    if {data.features[j].position for j in found} <= {data.features[j].position for j in along}:
        return finding
    names = list(dict.fromkeys(map(data.column_name, found)))
    # A bias shows most where the errors have its own sign.
    merit = partial(held_error, side=0.0 if along else bias)
    where = words.where(best_region(data, found[:1], terms, merit)[0])
    second = f", and nearly as much along {names[1]}" if len(names) > 1 else ""
    message = f"{finding.message} Among the features, it shows most where {where}{second}."
    features = tuple(dict.fromkeys([*finding.features, *names]))
    return replace(finding, message=message, features=features)


def _suspects(data: BinnedData, errors: Array, dependence: Dependence) -> list[int]:
    """By the p-value of a one-way analysis of variance along each feature."""
    if not data.inputs:
        return []
    noise = np.sqrt(errors.var() * dependence.design_effect(errors))
    errors, gains, dof = errors / (noise or 1), [], []
    for j, feature in enumerate(data.features):
        counts, sums = feature.counts, cell_sums(feature.codes, feature.size, errors)
        if j in data.numbers:
            counts, sums = (cell_sums(feature.grid_of, 0, each) for each in (counts, sums))
        gains.append(sums @ (sums / np.maximum(counts, 1)))
        dof.append(max(np.count_nonzero(counts) - 1, 1))
    surprise = -log_tail(np.array(gains), np.array(dof)).round(5)
    order = sorted(data.inputs, key=lambda j: -surprise[j])[:2]
    least = max(
        np.log(len(data.inputs) / policy.SUSPECT_ALPHA),
        policy.SUSPECT_SHARE * surprise[0],
        policy.RUNNER_UP * surprise[order[0]],
    )
    return [j for j in order if surprise[j] >= least]
