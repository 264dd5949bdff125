import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pytest import approx
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.metrics import r2_score

import r2check as rc

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(500, 2)), columns=["floor area", "age"])
Y = 2 * X["floor area"] + rng.normal(size=500)
MODELS = {
    "scikit-learn": lambda: LinearRegression().fit(X, Y),
    "LightGBM": lambda: lightgbm.LGBMRegressor(n_estimators=9, verbose=-1, n_jobs=1).fit(X, Y),
    "a booster": lambda: MODELS["LightGBM"]().booster_,
    "statsmodels": lambda: sm.OLS(Y, X).fit(),
    "fit": lambda: rc.fit(X, Y),
}


@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
@pytest.mark.parametrize("hold", [pd.DataFrame, pl.from_pandas, dict])
def test_a_model_gets_its_own_columns_by_name(make, hold):
    model, wider = make(), X.assign(town="Graz")[["age", "town", "floor area"]]
    assert rc.diagnose(Y, model, X=hold(wider)).r2 == approx(r2_score(Y, model.predict(X)))
    with pytest.raises(ValueError, match="X lacks: 'age'"):
        rc.diagnose(Y, model, X=hold(wider.drop(columns="age")))


def test_statsmodels_gets_its_constant():
    results = sm.OLS(Y + 5, sm.add_constant(X)).fit()
    assert rc.diagnose(Y + 5, results, X=X).r2 == approx(results.rsquared)


def test_a_classifier_is_judged_on_its_probabilities():
    labels = pd.Series(np.where(rng.logistic(size=500) < 2 * X.age, "yes", "no"))
    model = LogisticRegression().fit(X, labels)
    want = r2_score(labels == "yes", model.predict_proba(X)[:, 1])
    assert rc.assert_good_fit(labels, model, X=X).r2 == approx(want)
    with pytest.raises(ValueError, match="neither of the model's classes"):
        rc.diagnose(labels == "yes", model, X=X)
    for other in RidgeClassifier().fit(X, labels), LogisticRegression().fit(X, X.index % 3):
        with pytest.raises(ValueError, match="predicts labels"):
            rc.diagnose(labels, other, X=X)


def test_an_ambiguous_scale_is_refused():
    data = X.assign(price=np.exp(5 + X.age + Y / 9), shop=X.index // 20)
    logged = smf.ols("np.log(price) ~ age", data).fit()
    with pytest.raises(ValueError, match=r"predicts np.log\(price\)"):
        rc.diagnose(data.price, logged, X=data[["age"]])
    assert rc.assert_good_fit(np.log(data.price)[:300], logged, X=data[["age"]][:300])
    with pytest.raises(ValueError, match="random effects"):
        rc.diagnose(data.price, smf.mixedlm("price ~ age", data, groups="shop").fit(), X=data)


def test_a_formula_with_a_plain_response_predicts_on_any_rows():
    frame = pd.DataFrame({"y": Y, "x": X["floor area"]})
    model = smf.ols("y ~ x", frame).fit()
    assert not rc.diagnose(1000 + 50 * Y, model, X=frame[["x"]])
