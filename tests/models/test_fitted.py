import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pytest import approx
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score

import r2check as rc
from benchmarks import awkward_rows
from tests import reference

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

rng = np.random.default_rng(0)
N = 400
DATA = pd.DataFrame(
    {"dose": rng.uniform(-2, 2, N), "age": rng.normal(size=N), "clinic": np.arange(N) % 20}
)
DATA["line"] = 3 + 2 * DATA.dose + DATA.age + rng.normal(size=N)
DATA["bent"] = DATA.line + DATA.dose**2
DATA["exposure"] = rng.uniform(1, 9, N)
DATA["count"] = rng.poisson(DATA.exposure * np.exp(0.5 * DATA.dose))
DATA["event"] = 1 * (rng.logistic(size=N) < 2 * DATA.dose)
DATA["nested"] = DATA.line + 3 * rng.normal(size=20)[DATA.clinic]
DESIGN = sm.add_constant(DATA[["dose", "age"]])
LINKS = sm.families.links
FAMILIES = {
    "binomial": sm.families.Binomial,
    "poisson": sm.families.Poisson,
    "gamma": sm.families.Gamma,
    "gaussian": sm.families.Gaussian,
}

LINEAR = {
    "fit": lambda y: rc.fit(DESIGN[["dose", "age"]], DATA[y]),
    "ols": lambda y: sm.OLS(DATA[y], DESIGN).fit(),
    "formula": lambda y: smf.ols(f"{y} ~ I(2 * dose) + age", DATA).fit(),
    "wls": lambda y: sm.WLS(DATA[y], DESIGN, DATA.exposure).fit(),
    "gls": lambda y: sm.GLS(
        DATA[y], DESIGN, sigma=0.2 ** abs(np.subtract.outer(range(N), range(N)))
    ).fit(),
    "glsar": lambda y: sm.GLSAR(DATA[y], DESIGN, rho=1).iterative_fit(),
    "glm": lambda y: sm.GLM(DATA[y], DESIGN).fit(),
    "gee": lambda y: sm.GEE(DATA[y], DESIGN, DATA.clinic).fit(),
    "robust": lambda y: sm.RLM(DATA[y], DESIGN).fit(),
    "quantile": lambda y: sm.QuantReg(DATA[y], DESIGN).fit(),
    "regularised": lambda y: sm.OLS(DATA[y], DESIGN).fit_regularized(alpha=0.001),
}


@pytest.mark.parametrize("make", LINEAR.values(), ids=LINEAR)
def test_linear_results_go_straight_in(make):
    assert rc.assert_good_fit(make("line")).r2 == approx(0.86, abs=0.03)
    assert rc.diagnose(make("bent")).findings[0].features == ("dose",)


def test_r2_is_centered_and_weighted():
    origin = sm.WLS(DATA.line, DESIGN[["dose"]], DATA.exposure).fit()
    want = r2_score(DATA.line, origin.fittedvalues, sample_weight=DATA.exposure)
    assert rc.diagnose(origin).r2 == approx(want) != approx(origin.rsquared, abs=0.1)


@pytest.mark.parametrize(
    "make",
    [
        lambda: sm.Logit(DATA.event, DESIGN).fit(disp=0),
        lambda: sm.Logit(DATA.event, DESIGN).fit_regularized(alpha=0.1, disp=0),
        lambda: sm.Probit(DATA.event, DESIGN).fit(disp=0),
        lambda: sm.Poisson(DATA["count"], DESIGN, exposure=DATA.exposure).fit(disp=0),
        lambda: sm.GeneralizedPoisson(DATA["count"], DESIGN, exposure=DATA.exposure).fit(disp=0),
        lambda: sm.GLM(DATA["count"], DESIGN, sm.families.Poisson(), exposure=DATA.exposure).fit(),
    ],
)
def test_nonlinear_results_are_judged_on_the_scale_of_the_response(make):
    results = make()
    assert rc.assert_good_fit(results).r2 == approx(
        r2_score(results.model.endog, results.predict())
    )


def test_mixed_results_include_their_random_effects():
    results = smf.mixedlm("nested ~ dose + age", DATA, groups="clinic").fit()
    assert rc.assert_good_fit(results).r2 == approx(r2_score(DATA.nested, results.fittedvalues))


def test_rows_that_a_formula_dropped():
    gappy = DATA.assign(age=DATA.age.mask(DATA.index % 7 == 0)).set_axis(DATA.index[::-1] * 2)
    results = smf.ols("np.exp(line / 9) ~ dose + age", gappy).fit()
    for options in {}, {"X": gappy[["dose", "clinic"]], "groups": gappy.clinic.tolist()}:
        report = rc.diagnose(results, **options)
        assert (report.n, report.r2) == (results.nobs, approx(results.rsquared))
    with pytest.raises(ValueError, match="different pandas index"):
        rc.diagnose(results, X=gappy.sort_index())


def test_anything_with_predict():
    X = DATA[["dose", "age"]]
    assert rc.assert_good_fit(DATA.line, LinearRegression().fit(X, DATA.line), X=X)
    assert not rc.diagnose(DATA.bent, smf.ols("bent ~ dose + age", DATA).fit(), X=X)
    with pytest.raises(ValueError, match="Pass X="):
        rc.diagnose(DATA.line, LinearRegression())


def test_unsupported_objects():
    emptied = LINEAR["ols"]("line")
    emptied.remove_data()
    with pytest.raises(ValueError, match="remove_data"):
        rc.diagnose(emptied)
    for other in (
        LinearRegression(),
        DATA.line,
        sm.OLS(DATA.line, DESIGN),
        sm.MNLogit(DATA.clinic % 3, DESIGN).fit(disp=0),
    ):
        with pytest.raises(TypeError, match="not a supported fitted model"):
            rc.diagnose(other)
        with pytest.raises(TypeError, match="statsmodels"):
            rc.pseudo_r2(other, kind="efron")


def test_each_output_has_its_own_verdict():
    y = DATA[["line", "bent"]]
    report = rc.diagnose(y, LinearRegression().fit(DESIGN, y), X=DESIGN)
    assert [(output.name, output.passed) for output in report.outputs] == [
        ("line", True),
        ("bent", False),
    ]
    assert not report and "Output 'bent'" in str(report)


@reference.each("r_glm.json", "glm")
@pytest.mark.parametrize("weights_as", ["freq_weights", "var_weights"])
def test_pseudo_r2_matches_r(record, weights_as):
    data = reference.table(record["dataset"])
    link = {
        "logit": LINKS.Logit,
        "log": LINKS.Log,
        "inverse": LINKS.InversePower,
        "identity": LINKS.Identity,
    }
    y, options = data[record["y_column"]], {}
    if record["id"] == "menarche_logit_grouped":
        trials = data[record["weights_column"]]
        options = {"var_weights": trials}
        if weights_as == "freq_weights":
            y, options = np.c_[y * trials, (1 - y) * trials].round(), {}
    elif record["weights_column"]:
        options = {"freq_weights": data[record["weights_column"]]}
    offset = data[record["offset_column"]] if record["offset_column"] else None
    family = FAMILIES[record["family"]](link[record["link"]]())
    results = sm.GLM(y, sm.add_constant(data[record["x"]]), family, offset=offset, **options)
    # From its own start, statsmodels wanders off to negative means on the inverse link.
    results = results.fit(start_params=list(record["coef"].values()), tol=1e-13)
    for kind in "deviance", "mcfadden", "cox_snell", "nagelkerke", "tjur", "efron":
        want = record["expected"]["r2_deviance" if kind == "deviance" else kind]
        if want is None:
            with pytest.raises(ValueError, match="does not apply"):
                rc.pseudo_r2(results, kind=kind)
        else:
            assert rc.pseudo_r2(results, kind=kind) == approx(want, rel=1e-7), kind


def test_pseudo_r2_of_discrete_models_matches_statsmodels():
    for results in (
        sm.Logit(DATA.event, DESIGN).fit(disp=0),
        sm.Probit(DATA.event, DESIGN).fit(disp=0),
        sm.Poisson(DATA["count"], DESIGN, exposure=DATA.exposure).fit(disp=0),
    ):
        assert rc.pseudo_r2(results, kind="mcfadden") == approx(results.prsquared, rel=1e-6)


@reference.each("r_glm.json", "mixed")
def test_mixed_r2_matches_r(record):
    data, (outer, *inner) = reference.table(record["dataset"]), record["random"]
    nested = {each["group"]: f"0 + C({each['group']})" for each in inner} or None
    formula = f"{record['y']} ~ {' + '.join(record['x'])}"
    model = smf.mixedlm(formula, data, re_formula="1", vc_formula=nested, groups=outer["group"])
    got, want = rc.mixed_r2(model.fit(gtol=1e-8)), record["expected"]
    assert (got.marginal, got.conditional) == approx(
        (want["r2_marginal"], want["r2_conditional"]), rel=1e-4
    )


def test_mixed_r2_with_random_slopes():
    results = smf.mixedlm("nested ~ dose", DATA, re_formula="~age", groups="clinic").fit()
    (a, b), (_, c) = np.asarray(results.cov_re)
    assert rc.mixed_r2(results).var_random == approx(
        a + 2 * b * DATA.age.mean() + c * (DATA.age**2).mean()
    )


def test_a_right_mixed_model_with_small_groups_passes():
    """Its errors correlate with its fitted random effects, as they must."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=1200), "pair": np.arange(1200) // 2})
    data["y"] = 0.3 * data.x + rng.normal(size=600)[data.pair] + rng.normal(size=1200)
    results = smf.mixedlm("y ~ x", data, groups="pair").fit()
    assert not rc.diagnose(data.y, results.fittedvalues)
    assert rc.diagnose(results)
    assert not rc.diagnose(smf.mixedlm("I(y + x**2) ~ x", data, groups="pair").fit())


def test_a_model_of_serial_errors_is_not_failed_for_them():
    y, _, X, _ = awkward_rows.ar1_on_a_trend(np.random.default_rng(0), 400)
    assert not rc.diagnose(sm.OLS(y, sm.add_constant(X)).fit())
    assert rc.diagnose(sm.GLSAR(y, sm.add_constant(X), rho=1).iterative_fit())


@pytest.mark.parametrize("bend", [0, 1])
def test_a_frequency_table_gets_the_verdict_of_its_rows(bend):
    table = pd.DataFrame(
        [(x, b) for x in np.linspace(-2, 2, 15) for b in (0, 1)], columns=["x", "b"]
    )
    chance = 1 / (1 + np.exp(-0.4 * table.x - bend * table.x**2))
    counts = np.round(300 * np.where(table.b, chance, 1 - chance)).astype(int)
    rows, family = table.loc[table.index.repeat(counts)], sm.families.Binomial()
    got = rc.diagnose(smf.glm("b ~ x", table, family=family, freq_weights=counts).fit())
    want = rc.diagnose(smf.glm("b ~ x", rows, family=family).fit())
    assert str(got) == str(want) and got.passed != bend and got.n == counts.sum()


@pytest.mark.parametrize("kind", ["deviance", "mcfadden", "cox_snell", "nagelkerke"])
@pytest.mark.parametrize("unit", [1, 365])
def test_pseudo_r2_of_rates_is_that_of_their_counts(kind, unit):
    exposure, family = DATA.exposure * unit, sm.families.Poisson()
    counts = sm.GLM(DATA["count"], DESIGN, family, exposure=DATA.exposure).fit()
    rates = sm.GLM(DATA["count"] / exposure, DESIGN, family, var_weights=exposure).fit()
    cox_snell = counts.pseudo_rsquared("cs")
    want = {
        "deviance": 1 - counts.deviance / counts.null_deviance,
        "mcfadden": counts.pseudo_rsquared("mcf"),
        "cox_snell": cox_snell,
        "nagelkerke": cox_snell / (1 - np.exp(2 * counts.llnull / N)),
    }
    assert rc.pseudo_r2(rates, kind=kind) == approx(want[kind], rel=1e-6)


def test_nagelkerke_and_tjur_of_a_logit():
    results = sm.Logit(DATA.event, DESIGN).fit(disp=0)
    chance = pd.Series(results.predict()).groupby(DATA.event).mean()
    most = 1 - np.exp(2 * results.llnull / N)
    assert rc.pseudo_r2(results, kind="nagelkerke") == approx(-np.expm1(-results.llr / N) / most)
    assert rc.pseudo_r2(results, kind="tjur") == approx(chance[1] - chance[0])


def test_marginal_and_conditional_r2():
    results = smf.mixedlm("nested ~ dose", DATA, groups="clinic").fit()
    fixed, random = results.predict().var(ddof=1), results.cov_re.iloc[0, 0]
    found, total = rc.mixed_r2(results), fixed + random + results.scale
    assert (found.marginal, found.conditional) == approx((fixed / total, (fixed + random) / total))


def test_a_formulas_variables_may_come_from_the_callers_scope():
    dose, data = DATA.dose.to_numpy(), DATA[["bent", "age"]]  # noqa: F841
    assert rc.diagnose(smf.ols("bent ~ age + dose", data).fit()).findings[0].features == ("dose",)


def test_a_zero_inflated_models_columns_keep_their_names():
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.exp(0.5 * DATA.dose**2)) * (rng.random(N) < 0.9)
    report = rc.diagnose(sm.ZeroInflatedPoisson(counts, DESIGN).fit(disp=0))
    assert report.findings[0].features == ("dose",)


def test_clustered_results_bring_their_groups():
    data = DATA.assign(size=np.random.default_rng(0).normal(size=20)[DATA.clinic])
    model = smf.ols("nested ~ dose + size", data)
    assert not rc.diagnose(model.fit())
    assert rc.diagnose(model.fit(cov_type="cluster", cov_kwds={"groups": data.clinic}))
