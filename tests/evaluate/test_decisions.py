"""Thresholds, calibration, net benefit and absolute risk against their references.

R 4.2.2 with rms 6.5.0, pROC 1.18.0, riskRegression 2022.11.28 and survival 3.5.3; dcurves 1.1.7
and scikit-survival 0.28.0. In their calls, d holds score, p, y, time and event from `examples`.
"""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pytest import approx
from scipy.special import expit, logit

from immucast.evaluate.benefit import Benefit, decision_curve, prevalence
from immucast.evaluate.calibration import CalibrationBand, calibration_line
from immucast.evaluate.hazard import BaselineHazard, by_horizon
from immucast.evaluate.intervals import Resamples
from immucast.evaluate.thresholds import Aim
from immucast.families import COX, GAUSSIAN, POISSON, Outcome
from immucast.models.recalibration import fit_line
from immucast.models.scores import risk_scores
from tests.evaluate.examples import AT, CLASSES, PROBABILITY, SCORE, TIMES

POSITIVE = CLASSES.values == 1
HAZARD = BaselineHazard.breslow(TIMES, 0.8 * SCORE)
RISK = HAZARD.risk(0.8 * SCORE, 20.5)


def resampled(outcome):
    return Resamples.draw(outcome, np.arange(len(outcome.values)).astype(str), fitted=False)


@pytest.mark.parametrize(
    ("aim", "threshold", "sensitivity", "specificity"),
    [
        # t = plogis(quantile(qlogis(d$p[d$y == 1]), 0.1, type = 6)); coords(roc(d$y, d$p), t)
        (Aim("sensitivity", 0.9), 0.138330911, 0.923076923, 0.35106383),
        # The same with d$y == 0 and 0.75.
        (Aim("specificity", 0.75), 0.427622799, 0.576923077, 0.755319149),
    ],
)
def test_a_threshold_and_its_rates_equal_proc(aim, threshold, sensitivity, specificity):
    found = aim.threshold(POSITIVE, logit(PROBABILITY))
    called = found < PROBABILITY
    assert found == approx(threshold, abs=1e-6)
    assert (called[POSITIVE].mean(), 1 - called[~POSITIVE].mean()) == approx(
        (sensitivity, specificity)
    )


def test_a_threshold_from_few_cases_meets_its_aim_in_new_ones_on_average():
    rng, aim = np.random.default_rng(0), Aim("sensitivity", 0.9)
    cuts = [aim.threshold(np.ones(14, bool), rng.logistic(size=14)) for _ in range(2000)]
    assert 1 - np.mean(cuts) == approx(0.9, abs=0.015)


def test_tied_samples_fall_on_the_side_that_the_aim_protects():
    tied = np.zeros(len(POSITIVE))
    low, high = (
        Aim(rate, 0.9).threshold(POSITIVE, tied) for rate in ("sensitivity", "specificity")
    )
    assert low < 0.5 < high


def test_calibration_equals_rms_and_glm():
    found = calibration_line(resampled(CLASSES), PROBABILITY[None])
    slope, intercept = found["calibration_slope"], found["calibration_intercept"]
    # val.prob(d$p, d$y)["Slope"], and the error of glm(y ~ qlogis(p), binomial, d)
    assert slope.value == approx(0.437863294, abs=1e-5)
    assert slope.error == approx(0.164225884, rel=0.2)
    # glm(y ~ offset(qlogis(p)), binomial, d)
    assert intercept.value == approx(-0.795857916, abs=1e-5)


def test_classes_that_do_not_overlap_have_no_slope_but_a_finite_band():
    apart = np.where(POSITIVE, 0.9, 0.1)[None] + AT / 1e4
    assert np.isnan(calibration_line(resampled(CLASSES), apart)["calibration_slope"].value)
    low, high = CalibrationBand.learn(resampled(CLASSES), POSITIVE, apart).interval(apart[0])
    assert (low[POSITIVE] > 0.5).all()
    assert (high[~POSITIVE] < 0.5).all()


def test_a_band_is_near_the_profile_interval_of_glm():
    # plogis(confint(glm(y ~ I(qlogis(p) - 1), binomial, d))[1, ]).
    band = CalibrationBand.learn(resampled(CLASSES), POSITIVE, PROBABILITY[None])
    ends = expit(np.array(band.lines).sum(axis=1))
    assert (ends.min(), ends.max()) == approx((0.230257645, 0.530942272), abs=0.01)
    assert band.interval(expit(np.ones(1))) == approx((ends.min(), expit(1)))


def test_a_band_covers_the_true_risk_of_an_overconfident_model():
    rng, covered, asked = np.random.default_rng(0), [], np.array([-2.0, 0.0, 2.0])
    for _ in range(150):
        outcome = replace(CLASSES, values=1.0 * (rng.uniform(size=len(AT)) < expit(SCORE - 1)))
        band = CalibrationBand.learn(
            resampled(outcome), outcome.values == 1, expit(2 * SCORE)[None]
        )
        low, high = band.interval(expit(asked))
        covered.append((low <= expit(asked / 2 - 1)) & (expit(asked / 2 - 1) <= high))
        assert (high - low < 0.7).all()
    assert 0.93 < np.mean(covered) < 0.995


def test_net_benefit_equals_dcurves():
    # dca(d, outcome="y", modelnames=["p"], thresholds=[0.1, 0.25, 0.5])
    curve = decision_curve(resampled(CLASSES), PROBABILITY[None]).set_index("threshold")
    curve = curve.loc[[0.1, 0.25, 0.5]]
    assert_allclose(curve["net_benefit"], [0.13425926, 0.05833333, -0.08333333], atol=1e-8)
    assert_allclose(curve["treat_all"], [0.12962963, -0.04444444, -0.56666667], atol=1e-8)
    assert_allclose(curve["gain"], [0.13425926 - 0.12962963, 0.05833333, -0.08333333], atol=1e-7)


def test_calls_must_beat_both_rules():
    resamples, everyone = resampled(CLASSES), np.ones((1, len(AT)), bool)
    rule, gain = Benefit.of(resamples, everyone, 0.05).rival
    assert (rule, gain.above_zero) == ("everyone", False)
    rule, gain = Benefit.of(resamples, ~everyone, 0.6).rival
    assert (rule, gain.above_zero) == ("nobody", False)
    assert Benefit.of(resamples, POSITIVE[None], 0.2).rival[1].above_zero


def test_sparing_a_few_without_a_miss_is_no_proof_of_benefit():
    spared = np.isin(AT, AT[~POSITIVE][:12])
    gain = Benefit.of(resampled(CLASSES), ~spared[None], 0.05).over_all
    assert gain.value > 3 * gain.error
    assert not gain.above_zero


def test_absolute_risk_equals_riskregression():
    # f = coxph(Surv(time, event) ~ score, d, ties = "breslow", init = 0.8, iter.max = 0, x = TRUE)
    # risk = predictRisk(f, d, times = 20.5)
    assert_allclose(RISK[:3], [0.332001280, 0.487887796, 0.658505044], atol=1e-8)


def test_scores_at_a_horizon_equal_riskregression_and_scikit_survival():
    known, rows = by_horizon(resampled(TIMES), 20.5)
    scores = risk_scores(known, RISK[None, rows], 20.5)
    # Score(list(risk), Hist(time, event) ~ 1, d, times = 20.5, cens.model = "km"). So do
    # cumulative_dynamic_auc and brier_score, once each censoring is moved just past its ties.
    auc, brier = scores["auc_at_horizon"], scores["brier_at_horizon"]
    assert (auc.value, brier.value) == approx((0.794629338, 0.18491704), abs=1e-8)
    assert (auc.error, brier.error) == approx((0.045433258, 0.0170480899), rel=0.15)
    # glm(case ~ qlogis(risk), quasibinomial, weights = w), with w from riskRegression::ipcw
    assert scores["calibration_slope"].value == approx(1.227772831, abs=1e-5)
    assert scores["calibration_intercept"].value == approx(-0.087064788, abs=1e-5)


def test_net_benefit_at_a_horizon_is_near_dcurves():
    # dca(d, "event", ["risk"], [0.25, 0.5], time=20.5, time_to_outcome_col="time"). It estimates
    # censoring among the treated alone, so only treating all must agree exactly.
    known, rows = by_horizon(resampled(TIMES), 20.5)
    curve = decision_curve(known, RISK[None, rows]).set_index("threshold").loc[[0.25, 0.5]]
    assert_allclose(curve["treat_all"], [0.37106021, 0.05659031], atol=1e-8)
    assert_allclose(curve["net_benefit"], [0.40877543, 0.24062205], atol=0.015)


@given(st.lists(st.tuples(st.integers(0, 9), st.booleans()), min_size=1), st.integers(1, 9))
def test_the_weighted_share_of_events_is_kaplan_and_meiers(rows, horizon):
    time, event = np.array([*rows, (9, False)], float).T
    known, _ = by_horizon(resampled(Outcome("day", COX, time, event=event)), horizon)
    hazards = [event[time == day].sum() / (time >= day).sum() for day in range(horizon + 1)]
    assert prevalence(known) == approx(1 - np.prod(1 - np.array(hazards)))


@given(st.floats(1e-3, 1e5), st.floats(0.01, 0.9))
def test_a_stored_hazard_is_exact_at_its_horizon_in_any_unit(unit, share):
    times = replace(TIMES, values=unit * (TIMES.values - 1))  # Some events are at time 0.
    exact, horizon = BaselineHazard.breslow(times, SCORE), share * times.values.max()
    stored = exact.at_round_times(horizon)
    assert_allclose(stored.risk(SCORE, horizon), exact.risk(SCORE, horizon))
    assert len(stored.times) <= 202


def test_a_stored_hazard_holds_no_patients_time_and_is_exact_on_whole_days():
    odd = replace(TIMES, values=TIMES.values + AT / 1234.5)
    assert not np.isin(odd.values, BaselineHazard.breslow(odd, SCORE).at_round_times().times).any()
    for day in (1, 7, 28):
        assert_allclose(HAZARD.at_round_times().risk(SCORE, day), HAZARD.risk(SCORE, day))


@pytest.mark.parametrize(
    ("outcome", "linear", "level", "slope"),
    [
        # glm(y ~ qlogis(p), binomial, d)
        (CLASSES, logit(PROBABILITY), -0.969408733, 0.437863294),
        # coxph(Surv(time, event) ~ score, d, ties = "breslow")
        (TIMES, SCORE, 0, 1.13558414),
        # lm(time ~ score, d), with the time and the prediction in other units
        (Outcome("y", GAUSSIAN, 1e6 * TIMES.values), -7e6 * SCORE, 18.1531802e6, 7.13062372 / 7),
        # glm(time ~ score, poisson, d)
        (Outcome("y", POISSON, TIMES.values), -SCORE, 2.821069534, 0.407924251),
    ],
)
def test_recalibration_equals_r_but_for_its_weak_prior(outcome, linear, level, slope):
    found = fit_line(outcome, linear[:, None])
    assert (found[0][0], found[1]) == approx((level, slope), rel=0.01)
