"""Correct digits of the worst coefficient on NIST's certified sets, beside statsmodels.

R2CHECK_REFERENCE=FOLDER python -m benchmarks.accuracy
"""

import warnings

import numpy as np
import statsmodels.api as sm

from r2check import fit
from tests import reference


def digits(got, certified):
    return -np.log10(max(abs(got / certified - 1).max(), 1e-15))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in reference.load("nist/certified.json"):
        spec, X, y = reference.nist(name)
        certified, model = np.array(spec["coef"], float), fit(X, y, intercept=spec["intercept"])
        ours = np.append(model.intercept, model.coef)[-len(certified) :]
        theirs = sm.OLS(y, sm.add_constant(X) if spec["intercept"] else X).fit().params
        both = digits(ours, certified), digits(theirs, certified)
        print("{:<10} r2check {:4.1f}   statsmodels {:4.1f}".format(name, *both))
