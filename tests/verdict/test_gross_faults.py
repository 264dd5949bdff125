"""Faults that no guard may excuse, and the options that decide a verdict."""

import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy.special import expit
from scipy.stats import norm

from benchmarks.verdict import reports
from r2check import Quantile, diagnose

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(-1, 1, (2000, 3)), columns=list("abc"))
MEAN = (100 + 30 * X.a + 20 * X.b + 10 * X.c).to_numpy()
NOISE = RNG.normal(0, 3, 2000)
Y = MEAN + NOISE
NAMES = "the third column", "the prediction"


def kinds(report):
    return [finding.kind for finding in report.findings]


def text(report):
    return " ".join(str(report).split())


def test_a_wild_prediction_fails_where_a_wild_observation_passes():
    spike = 5 * Y.max() * (np.arange(2000) < 3)
    assert "wild_predictions" in kinds(diagnose(Y, MEAN + spike, X=X))
    assert diagnose(Y + spike, MEAN, X=X, min_r2=-np.inf)


def test_clipping_is_named():
    assert "clipped at 130" in text(diagnose(Y, MEAN.clip(None, 130), X=X))


def test_a_typo_hides_no_bias():
    report = diagnose(Y + 9 + 1e6 * (np.arange(2000) == 0), MEAN, X=X, min_r2=-np.inf)
    assert kinds(report) == ["structure"]


@pytest.mark.parametrize("count", [2, 3, 5])
def test_what_varies_within_few_groups_is_tested_within_them(count):
    rng = np.random.default_rng(count)
    for _ in range(15):
        report = diagnose(Y + 25 * X.a**2, MEAN, X=X, groups=rng.integers(0, count, 2000))
        assert ("a",) in [finding.features for finding in report.findings]


def test_a_total_that_is_off_fails_on_a_noisy_target():
    rng = np.random.default_rng(1)
    risk = rng.uniform(0.05, 0.2, 100_000)
    claims = rng.poisson(risk) * rng.exponential(1, len(risk))
    assert diagnose(claims, risk) and kinds(diagnose(claims, 0.7 * risk)) == ["structure"]
    assert diagnose(claims, 0.7 * risk, negligible_r2=0.05)


@pytest.mark.parametrize("years", [6, 10, 20])
def test_missed_seasons_are_not_serial_noise(years):
    co2 = sm.datasets.co2.load_pandas().data.co2.dropna()[-52 * years :]
    days = (co2.index - co2.index[0]).days
    report = diagnose(co2, np.polyval(np.polyfit(days, co2, 2), days), time=co2.index)
    assert "A wave of period 36" in text(report) and not report


def test_alpha_is_what_the_p_value_is_held_to():
    rows = Y[:200] + 1.2, MEAN[:200]
    p = diagnose(*rows, alpha=0.4).p_value
    assert 1e-9 < p < 0.01
    limits = {"max_missed_share": 0.001}
    assert not diagnose(*rows, alpha=2 * p, **limits) and diagnose(*rows, alpha=p / 2, **limits)


def test_a_weak_pass_is_not_called_good():
    weak = diagnose(Y[:20], MEAN[:20])
    assert weak and "Good fit" not in str(weak) and "Good fit" in str(diagnose(Y, MEAN))
    assert kinds(diagnose(Y[:20], MEAN[:20], max_detectable_share=0.2)) == ["low_power"]


def test_an_accepted_fault_leaves_the_other_columns_watched():
    known = Y + 12 * X.a**2
    assert not diagnose(known, MEAN, X=X) and diagnose(known, MEAN, X=X, accept=["a"])
    report = diagnose(known + 6 * (X.c > 0.5), MEAN, X=X, accept=["a"])
    assert report.findings[0].features == ("c",)


def test_a_finding_counts_and_measures_its_own_rows():
    shop = np.array(list("ABCD"))[np.arange(2000) % 4]
    (finding,) = diagnose(Y + 8 * (shop == "C"), MEAN, X={"shop": shop}).findings
    assert (finding.where, finding.rows) == ("shop is 'C'", 500)
    assert finding.size == approx(8 + NOISE[shop == "C"].mean())


def test_a_fault_in_the_prediction_leads_to_the_feature_that_drives_it():
    pred = (100 + 30 * X.a + 4 * X.b).to_numpy()
    report = diagnose(pred + NOISE + 9 * (pred > 118), pred, X=X)
    assert "a" in report.findings[0].features


def test_a_bias_leaves_the_place_where_it_is_worst():
    shop = np.array(list("AAAABBBBCD"))[np.arange(2000) % 10]
    report = diagnose(Y + 6 + 4 * (shop == "C") - 6 * (shop == "D"), MEAN, X={"shop": shop})
    assert [finding.where for finding in report.findings] == ["all rows", "shop is 'C'"]


def test_a_feature_that_was_given_a_default_is_named():
    rng = np.random.default_rng(3)
    X = pd.DataFrame(rng.normal(size=(400, 6)), columns=list("abcdef"))
    chance = expit(X.a + X.b + X.c - 2)
    report = diagnose(1.0 * (rng.random(400) < chance), expit(X.a + X.b + 1), X=X, min_r2=-np.inf)
    assert "c" in {name for finding in report.findings for name in finding.features}


@pytest.mark.parametrize("rows", [60_000, 250_000])
def test_a_week_is_found_in_a_long_counter(rows):
    pred, noise = np.random.default_rng(0).normal(size=(2, rows)) * [[5], [1]]
    day = np.arange(rows)
    report = diagnose(pred + noise + np.sin(2 * np.pi * day / 7), pred, X={"day": day})
    assert "A wave of period 7 in day" in text(report) and not report


def test_noise_in_the_predictions_fails_on_many_rows_too():
    X = np.random.default_rng(0).normal(size=(80_000, 5))
    mean = X[:, :3] @ [9.0, 5, 3]
    report = diagnose(mean + X[:, 3], mean + 0.5 * X[:, 4], X=X[:, :3])
    assert not report and report.missed_share == approx(0.2, abs=0.02)


def test_a_level_shift_is_not_serial_noise():
    assert sum(not report for report in reports("shift_in_ar1_noise", 200, 20)) >= 15


def test_a_few_counts_of_one_are_not_held_to_the_variance_of_events():
    pred, y = np.linspace(0.02, 0.22, 200), 1.0 * (np.arange(200) % 40 == 39)
    assert diagnose(y, pred, min_r2=-np.inf)
    assert not diagnose(y, pred, min_r2=-np.inf, loss="log_loss")
    assert not diagnose(y, 3 * pred, min_r2=-np.inf)


def test_a_clip_is_not_blamed_for_another_fault():
    report = diagnose(Y + 40 * X.a**2, MEAN.clip(62, None), X=X)
    assert not report and "clipped" not in text(report)


def test_thousands_of_noisy_groups_do_not_crowd_out_a_fault():
    rng, customer = np.random.default_rng(0), np.arange(90_000) // 30
    x, noise = rng.uniform(-1, 1, (2, 90_000))
    y = 5 * x + rng.choice([-1, 1], 3000)[customer] + noise / 9 + 0.4 * (x > 0.9)
    X = {"x": x, "customer": customer.astype(str)}
    report = diagnose(y, 5 * x, X=X, groups=customer, max_missed_share=0.002)
    assert not report and set(report.findings[0].features) <= {"the prediction", "x"}


def test_a_bias_is_said_to_show_most_where_it_is_largest():
    finding, *_ = diagnose(Y + 6 - 1.2 * (X.c < -0.7), MEAN, X=X).findings
    place = re.search(r"shows most where c is from (\S+) to", finding.message)
    assert finding.where == "all rows" and float(place[1]) > -0.8


def test_a_column_called_the_prediction_is_a_column_like_any_other():
    fault = 7 * np.sin(60 * X.c) + 5 * X.b
    plain, odd = (diagnose(Y + fault, MEAN, X=X.rename(columns={"c": name})) for name in NAMES)
    assert plain.findings[0].features == (NAMES[0],)
    assert text(plain).replace(*NAMES) == text(odd)


def test_an_accepted_fault_may_be_all_of_the_error():
    shop = np.arange(2000) % 4
    report = diagnose(
        1.0 * (shop + 8 * (shop == 3)), shop, X={"shop": shop}, accept=["shop"], min_r2=0
    )
    assert report and "Apart from the accepted structure, the fit is exact." in report.notes


@pytest.mark.parametrize("loss", ["gamma", "absolute_error"])
def test_a_wild_prediction_fails_under_a_loss_that_hardly_minds_it(loss):
    noise = np.random.default_rng(1).lognormal(0, 0.6, 2000)
    pred = MEAN * (1 if loss == "absolute_error" else np.exp(0.18))
    assert diagnose(MEAN * noise, pred, X=X, loss=loss)
    report = diagnose(MEAN * noise, np.append(4500, pred[1:]), X=X, loss=loss, min_r2=-np.inf)
    assert kinds(report) == ["wild_predictions"] and report.findings[0].share < 0.05


def test_a_gross_fault_on_few_rows_is_not_taken_for_loud_noise():
    for rows in np.arange(600).reshape(10, 60):
        mean = 55 + X.a.to_numpy()[rows] * 4
        halved = np.where(X.b[rows] > 0.2, mean / 2, mean)
        assert "structure" in kinds(diagnose(mean + 2 * NOISE[rows], halved, min_r2=-np.inf))


@pytest.mark.parametrize("loss", ["absolute_error", Quantile(0.9)])
def test_rows_that_tie_with_their_quantile_hide_no_fault_elsewhere(loss):
    is_open, q = X.a > 0.4, getattr(loss, "q", 0.5)
    y, right = is_open * Y, is_open * (MEAN + 3 * norm.ppf(q))
    assert diagnose(y, right, X=X, loss=loss)
    assert diagnose(y, 0.8 * right, X=X, loss=loss).missed_share > 0.6


def test_a_median_that_is_wrong_in_one_segment_is_charged_for_all_of_it():
    pred = np.where(X.c > 0.2, MEAN / 2, MEAN)
    want = 1 - abs(NOISE).sum() / abs(Y - pred).sum()
    assert 0.9 * want < diagnose(Y, pred, X=X, loss="absolute_error").missed_share <= want


@pytest.mark.parametrize("factor", [0.5, 0.8, 2])
@pytest.mark.parametrize("noise", [0, 0.3])
def test_a_scaled_forecast_of_a_smooth_trend_does_not_pass_for_serial_noise(factor, noise):
    day = np.arange(200.0)
    trend = 10 + day
    report = diagnose(trend + noise * NOISE[:200], factor * trend, time=day, min_r2=-np.inf)
    assert kinds(report)[0] in {"structure", "inconclusive"}


@pytest.mark.parametrize("option", ["max_missed_share", "negligible_r2"])
def test_the_limits_that_a_message_offers_are_enough(option):
    shops = np.arange(2000) % 3
    calls = (
        partial(diagnose, Y, 0.7 * MEAN, X=X, groups=shops),
        partial(diagnose, Y + 9 * shops + 40, MEAN, groups=shops),
        partial(diagnose, np.append(9000, Y[1:]), np.append(MEAN[:-1] + 2, 2000), X=X),
    )
    for call in calls:
        offered = re.search(rf"{option}=([\d.e+-]*\d)", text(call(min_r2=-np.inf)))[1]
        assert call(min_r2=-np.inf, **{option: float(offered)})


@pytest.mark.parametrize("typo", [2100, 9000, 1e6])
def test_a_typo_hides_no_wild_prediction_below_it(typo):
    report = diagnose(np.append(typo, Y[1:]), np.append(MEAN[:-1], 2000), X=X, min_r2=-np.inf)
    assert kinds(report) == ["wild_predictions"] and report.findings[0].where == "row 1999"


def test_the_sign_of_rounding_hides_no_fault_in_a_median():
    pred = np.where(X.c > 0.2, MEAN / 2, MEAN + 1e-11 * np.sign(X.a))
    assert diagnose(MEAN, pred, X=X, loss="absolute_error").missed_share > 0.8


@pytest.mark.parametrize("loss", ["squared_error", "poisson", "absolute_error"])
@pytest.mark.parametrize("levels", [5, 600, 0])
def test_accepting_an_idle_column_hides_no_halved_forecast(loss, levels):
    rng = np.random.default_rng(levels)
    mean = rng.lognormal(0, 2, 2000) + 1e-3
    y, idle = mean * rng.uniform(0.8, 1.2, 2000), rng.random(2000)
    features = {"idle": (idle * levels).astype(int).astype(str) if levels else idle}
    assert diagnose(y, mean, X=features, loss=loss, accept=["idle"])
    assert "structure" in kinds(diagnose(y, mean / 2, X=features, loss=loss, accept=["idle"]))


def test_a_median_that_is_wrong_on_just_over_half_the_rows_is_charged_for_them():
    is_open = X.a > np.quantile(X.a, 0.49)
    report = diagnose(1.0 * is_open, 0.01 + 0.5 * is_open, X=X, loss="absolute_error")
    assert report.missed_share > 0.8
