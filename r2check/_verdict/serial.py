"""A test function along time, tested by generalised least squares.

A function picked from serial noise takes the noise's memory with it, so a variance that is measured
beside it is too small. Here each spectrum of the noise gives its own F test, and the p-values are
averaged by the spectra's posterior. The cosine transform makes the noise nearly independent between
frequencies (Whittle, 1953; Ahmed et al., 1974).
"""

from functools import lru_cache

import numpy as np
from scipy.fft import dct
from scipy.special import diric, fdtrc, softmax

from r2check._inputs.arrays import Array
from r2check._verdict import policy

# A function that varies mostly within moments does not show in their means.
_LEAST_BETWEEN, _LEAST_SPARE = 0.5, 3
_RIDGE = 1e-9
# The transform leaks about this much into the zeros of a spectrum.
_FLOOR = 0.05


def serial_p_values(shapes: Array, errors: Array, fitted: Array, dof: Array) -> Array:
    """Of each row of `shapes`, a test function of length 1, against that row of `errors`.

    The rows of `fitted` are the nuisance. All have a value for each moment.
    """
    u, r, x = (dct(rows, norm="ortho") for rows in (shapes, errors, fitted))
    precision, log_determinant, log_prior = _spectra(u.shape[1])
    gram = np.moveaxis((x[:, None] * x) @ precision, -1, 0)
    factor = np.linalg.cholesky(gram + _RIDGE * np.eye(len(x)))
    # Under each spectrum, what the nuisance explains of each function and of its errors.
    of_u, of_r = (np.linalg.solve(factor, ((v[:, None] * x) @ precision).T).T for v in (u, r))
    size, product, total = (
        (a * b) @ precision - (of_a * of_b).sum(axis=1)
        for a, b, of_a, of_b in ((u, u, of_u, of_u), (u, r, of_u, of_r), (r, r, of_r, of_r))
    )
    size, spare = np.maximum(size, _RIDGE), u.shape[1] - len(x) - dof
    is_testable = (np.vecdot(u, u) > _LEAST_BETWEEN) & (spare >= _LEAST_SPARE)
    dof, spare = dof[:, None], np.maximum(spare, _LEAST_SPARE)[:, None]
    gain = np.maximum(product, 0) ** 2 / size
    noise = np.maximum(total - gain, 1e-24) / spare
    # The restricted likelihood (Patterson and Thompson, 1971).
    misfit = spare * np.log(noise) + dof * np.log(size) + log_determinant
    misfit += 2 * np.log(factor.diagonal(axis1=1, axis2=2)).sum(axis=1)
    posterior = softmax(log_prior - misfit / 2, axis=1)
    return np.asarray(is_testable * np.vecdot(posterior, fdtrc(dof, spare, gain / dof / noise)))


@lru_cache(maxsize=2)
def _spectra(length: int) -> tuple[Array, Array, Array]:
    """For each model: a column with the inverse of its spectrum; its log determinant; its prior."""
    angle = np.pi * np.arange(length) / length

    def autoregression(root: float, cycle: float = 0.0) -> Array:
        spectrum = 1 / (1 - 2 * root * np.cos(angle - cycle) + root**2)
        if cycle:
            spectrum /= 1 - 2 * root * np.cos(angle + cycle) + root**2
        return np.asarray(spectrum / spectrum.mean())

    roots = 1 - policy.MEMORY_STEP ** -np.arange(np.log(length) / np.log(policy.MEMORY_STEP))
    cycles = np.geomspace(policy.SLOWEST_CYCLE, 3, 24)
    families = {
        "plain": [autoregression(root) for root in roots],
        "under white noise": [
            autoregression(root) + white
            for root in roots[roots < 1 - 1 / max(policy.LONGEST_HIDDEN * length, 2)]
            for white in policy.WHITE_NOISE
        ],
        "overlapping": [steps * diric(angle, steps) ** 2 + _FLOOR for steps in policy.HORIZONS],
        "cyclic": [autoregression(root, cycle) for root in policy.CYCLE_ROOTS for cycle in cycles],
    }
    spectra = np.array([each for family in families.values() for each in family]).T
    prior = [
        policy.SPECTRA[name] / len(family) for name, family in families.items() for _ in family
    ]
    return 1 / spectra, np.log(spectra).sum(axis=0), np.log(prior)
