"""A constraint that binds opens a gap G = SST − SSR − SSE = 2e′W(ŷ − ȳ), with a closed form.

â and b̂ are the free least-squares values, and M projects off the columns of X. With a free
intercept, a constraint that is inactive, homogeneous or a cone leaves G = 0.
"""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from properties.common import equals, ols, varied_designs, weight_of
from r2check import LawViolated, assert_decomposes, decompose, fit
from r2check.strategies import binding_constraints, designs


def constrained(kind, **options):
    return varied_designs(**options).flatmap(
        lambda d: st.tuples(st.just(d), binding_constraints(d, kind=kind))
    )


def parts_of(d, **constraint):
    return fit(d.X, d.y, sample_weight=d.sample_weight, **constraint).decomposition


def assert_gap(parts, gap):
    assert parts.sst - parts.ssr - parts.sse == equals(gap, parts.sst + parts.ssr)
    assert parts.cross_term == equals(gap, parts.sst + parts.ssr)


def intercept_gap(d, a):
    """2(a − ȳ)(â − a)·1′M1"""
    w = weight_of(d)
    beta, inverse = ols(d.X, d.y, w)
    return 2 * (a - np.average(d.y, weights=w)) * (beta[0] - a) / inverse[0, 0]


def equation_gap(d, R, q):
    """2λ′q, where λ = [R(X′X)⁻¹R′]⁻¹(Rb̂ − q)"""
    beta, inverse = ols(d.X, d.y, weight_of(d))
    R = np.asarray(R, float)
    return 2 * np.linalg.solve(R @ inverse[1:, 1:] @ R.T, R @ beta[1:] - q) @ q


@given(constrained(True))
def test_a_binding_constraint_breaks_it(drawn):
    d, constraint = drawn
    model = fit(d.X, d.y, sample_weight=d.sample_weight, **constraint)
    with pytest.raises(LawViolated, match="does not hold"):
        assert_decomposes(d.y, model.fitted, sample_weight=d.sample_weight)


@given(varied_designs(x_offset=0, y_offset=(50, 100), rows=(15, 40)))
def test_through_the_origin(d):
    parts = parts_of(d, intercept=False)
    assert_gap(parts, intercept_gap(d, 0))
    assert not parts.holds


@given(constrained("intercept"))
def test_a_fixed_intercept(drawn):
    d, constraint = drawn
    assert_gap(parts_of(d, **constraint), intercept_gap(d, constraint["intercept"]))


@given(constrained("fixed", columns=1))
def test_a_fixed_slope(drawn):
    """2b(b̂ − b)·Sxx"""
    d, constraint = drawn
    w, x, b = weight_of(d), d.X[:, 0], constraint["fixed"][0]
    sxx = w @ (x - np.average(x, weights=w)) ** 2
    assert_gap(parts_of(d, **constraint), 2 * b * (ols(d.X, d.y, w)[0][1] - b) * sxx)


@given(varied_designs(columns=1, weights=False))
def test_the_one_to_one_line(d):
    """2[Sxy − Sxx − n(ȳ − x̄)²]"""
    x, n = d.X[:, 0], len(d.y)
    (sxx, sxy), _ = n * np.cov(x, d.y, ddof=0)
    gap = 2 * (sxy - sxx - n * (d.y.mean() - x.mean()) ** 2)
    assert_gap(parts_of(d, intercept=False, fixed={0: 1}), gap)


@given(constrained("equation"))
def test_equations(drawn):
    d, constraint = drawn
    assert_gap(parts_of(d, **constraint), equation_gap(d, *constraint["constraints"]))


@given(constrained("bound"))
def test_bounds(drawn):
    """2·Σ βⱼ·xⱼ′We over the bounds that bind, which is the gap of fixing the slope there."""
    d, constraint = drawn
    model = fit(d.X, d.y, sample_weight=d.sample_weight, **constraint)
    ((j, limits),) = constraint["bounds"].items()
    (bound,) = set(limits) - {None}
    assert model.active_bounds == (j,)
    assert_gap(model.decomposition, 2 * bound * d.X[:, j] @ (weight_of(d) * model.residuals))
    assert_gap(model.decomposition, equation_gap(d, np.eye(d.X.shape[1])[[j]], [bound]))


@given(varied_designs())
def test_inactive_constraints_keep_it(d):
    slopes = ols(d.X, d.y, weight_of(d))[0][1:]
    roomy = {j: (b - abs(b), b + abs(b)) for j, b in enumerate(slopes)}
    assert parts_of(d, bounds=roomy).holds
    assert parts_of(d, constraints=(np.ones(len(slopes)), slopes.sum())).holds


@given(varied_designs(columns=(2, 4)))
def test_homogeneous_equations_keep_it(d):
    assert parts_of(d, constraints=(np.arange(d.X.shape[1]) - 0.5, 0)).holds


@given(varied_designs())
def test_a_cone_keeps_it_even_where_it_binds(d):
    cone = dict.fromkeys(range(d.X.shape[1]), (0, None))
    model = fit(d.X, d.y, sample_weight=d.sample_weight, bounds=cone)
    assume(model.active_bounds)
    assert model.decomposition.holds


@given(constrained("intercept"))
def test_a_fit_that_ignores_its_constraint_is_caught(drawn):
    d, constraint = drawn
    free = fit(d.X, d.y, sample_weight=d.sample_weight).fitted
    with pytest.raises(AssertionError):
        parts = decompose(d.y, free, sample_weight=d.sample_weight)
        assert_gap(parts, intercept_gap(d, constraint["intercept"]))


@given(designs(rows=(8, 30), columns=(2, 4)), st.floats(-3, 3))
def test_the_rise_in_sse_is_the_constraints_quadratic_form(d, q):
    """(Rβ̂ − q)′[R(X′X)⁻¹R′]⁻¹(Rβ̂ − q), which is also F times σ²."""
    row, centred = np.arange(1.0, d.X.shape[1] + 1), d.X - d.X.mean(axis=0)
    full, restricted = fit(d.X, d.y), fit(d.X, d.y, constraints=([row], [q]))
    form = (row @ full.coef - q) ** 2 / (row @ np.linalg.solve(centred.T @ centred, row))
    assert restricted.decomposition.sse - full.decomposition.sse == pytest.approx(form, abs=1e-9)
    assert restricted.against(full).f * full.sigma**2 == pytest.approx(form, abs=1e-9)
