from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from immucast.evaluate.stats import ranks, spearman
from immucast.models.problem import Problem
from immucast.models.vaccine.baseline import Visits
from immucast.models.vaccine.cubes import AssayCube
from immucast.models.vaccine.forecaster import Forecaster, ForecasterInputs, forecast
from immucast.store.task import Task

BEFORE = np.array([-30, -15, 0])
TRAIN, TEST = np.arange(60), np.arange(60, 120)


def mean_rho(predicted, truth):
    return spearman(predicted, truth, method="t").statistic.mean()


def noisy_visits(seed, count):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(40, 30)) + rng.normal(size=(count, 40, 30))


def predict(before, after, kind, priming=None):
    """Learn from the first 60 subjects of a made-up assay, and score the other 60."""
    readouts = pd.Index([f"r{j}" for j in range(before.shape[1])])
    days, cohorts = np.array([0, 7]), {"a": TRAIN, "b": TEST}
    cube = AssayCube(
        "made_up",
        readouts,
        days,
        np.array([before, after]),
        cohorts,
        dict.fromkeys(cohorts, days),
        pd.DataFrame(index=readouts),
    )
    columns = {Task(name, "made_up", name, 7, kind): j for j, name in enumerate(readouts)}
    clinical = pd.DataFrame({"priming wP": np.arange(120) % 2 if priming is None else priming})
    inputs = ForecasterInputs({"made_up": cube}, clinical, pd.DataFrame(), columns)
    fit = Forecaster.learn(inputs, np.arange(120) >= 60)
    return np.column_stack([parts.sum(axis=1) for *_, parts in fit.contributions(columns, TEST)])


@given(st.integers(0, 999), st.sampled_from([("level", 1), ("fold_change", -1)]))
def test_one_visit_anchors_on_the_order_of_day_0(seed, case):
    kind, sign = case
    values = noisy_visits(seed, 1).round(1)
    anchor = Visits.of(BEFORE[-1:], values, 0.2).anchor(7, kind, np.full(30, 0.6))
    assert_allclose(ranks(anchor), ranks(sign * values[0]))


@pytest.mark.parametrize("kind", ["level", "fold_change"])
def test_three_noisy_visits_predict_better_than_day_0(kind):
    *before, after = noisy_visits(0, 4)
    truth, day_0 = (after, before[-1]) if kind == "level" else (after - before[-1], -before[-1])
    anchor = Visits.of(BEFORE, np.array(before), 0.0).anchor(1, kind, np.ones(30))
    assert mean_rho(anchor, truth) > mean_rho(day_0, truth) + 0.05


def test_nearer_visits_weigh_more_and_a_swapped_specimen_less():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(40, 30)) + 0.3 * rng.normal(size=(3, 40, 30))
    values[2, [0, 1]] = values[2, [1, 0]]
    weights = Visits.of(BEFORE, values, 0.3).weights(1).mean(axis=2)
    assert (np.diff(weights[:, 2:].mean(axis=1)) > 0).all()
    assert (weights[2, :2] < 0.15).all()


def test_where_nothing_else_matters_the_forecast_stays_with_day_0():
    rng = np.random.default_rng(1)
    before, after = rng.normal(size=(120, 20)) + 0.6 * rng.normal(size=(2, 120, 20))
    predicted = predict(before, after, "level")
    assert mean_rho(predicted, after[TEST]) > mean_rho(before[TEST], after[TEST]) - 0.005


def test_a_priming_effect_that_the_readouts_share_is_learned():
    rng = np.random.default_rng(2)
    priming, before = rng.integers(2, size=120), rng.normal(size=(120, 20))
    after = 2 + 0.5 * before + priming[:, None] + 0.7 * rng.normal(size=(120, 20))
    predicted, change = predict(before, after, "fold_change", priming), (after - before)[TEST]
    assert mean_rho(predicted, change) > mean_rho(-before[TEST], change) + 0.1


def test_a_specimens_overall_level_is_taken_out_where_it_is_noise():
    rng = np.random.default_rng(3)
    dilution = rng.normal(size=(2, 120, 1))
    before, after = rng.normal(size=(120, 20)) + dilution + 0.3 * rng.normal(size=(2, 120, 20))
    predicted = predict(before, after, "level")
    assert mean_rho(predicted, after[TEST]) > mean_rho(before[TEST], after[TEST]) + 0.05


def test_a_large_group_at_the_limit_of_detection_stays_tied():
    before, after = (np.random.default_rng(4).normal(size=(120, 10)) + np.zeros((2, 1, 1))).clip(0)
    predicted = predict(before, after, "level")
    assert all(len(set(predicted[before[TEST, j] == 0, j])) == 1 for j in range(10))


@settings(max_examples=10)
@given(st.integers(0, 999))
def test_a_cohorts_units_and_hidden_outcomes_do_not_change_the_scores(seed):
    rng = np.random.default_rng(seed)
    before, after = rng.normal(size=(120, 6)) + rng.normal(size=(2, 120, 6))
    before[rng.random(before.shape) < 0.1] = np.nan
    expected = predict(before, after, "fold_change")
    units = rng.normal(size=6)
    before[TRAIN] += units
    after[TRAIN] += units
    after[TEST] = rng.normal(size=(60, 6))
    assert np.isfinite(expected).all()
    assert_allclose(predict(before, after, "fold_change"), expected, atol=1e-6)


def test_every_subject_is_ranked_and_an_unknown_readout_stops_nothing(
    booster_store, booster_challenge
):
    first = booster_challenge.tasks[0]
    odd = (
        replace(first, name="unknown", feature="IgG_XYZ"),
        replace(first, name="no assay", assay="proteomics"),
        replace(first, name="late", day=90),
        replace(first, name="ratio", over="IgG_FHA"),
    )
    tasks = (*booster_challenge.tasks, *odd)
    result = forecast(Problem.pose(booster_store, tasks, ["2020", "2021"], "2022"))
    assert list(result.scores) == [t.name for t in tasks if t not in odd[:2]]
    assert len(result.scores) == 12
    assert result.scores.notna().all().all()
    evidence = result.evidence.set_index("task")
    assert evidence.loc[first.name, "held_out"] == "cohort 2020, cohort 2021"
    assert pd.isna(evidence.loc["late", "expected_rho"])
    assert "no readout 'plasma_ab_titer:IgG_XYZ', 'proteomics:IgG_PT'" in result.notes[0]
    assert "'unknown', 'no assay'" in result.notes[1]


def test_without_a_training_cohort_the_baseline_alone_ranks(booster_store, booster_challenge):
    result = forecast(Problem.pose(booster_store, booster_challenge.tasks[:1], [], "2020"))
    day_0 = booster_challenge.tasks[0].readout(booster_store, 0, ["2020"])
    assert result.scores.iloc[:, 0].corr(day_0, method="spearman") == pytest.approx(1)


@pytest.mark.parametrize(("test", "noted"), [("2022", True), ("2023", False)])
def test_olink_visits_that_agree_by_chance_are_noted(cmipb_store, test, noted):
    tasks = [Task("IL6", "olink", "IL6", 3), Task("PT", "antibodies", "igg_pt", 14)]
    problem = Problem.pose(cmipb_store, tasks, [], test)
    assert ["by_olink" in note for note in problem.notes] == [True] * noted
    assert problem.view.matrix("olink", 0, [test]).empty == noted


def test_earlier_visits_count_only_as_far_as_they_predict_the_last():
    rng = np.random.default_rng(0)
    steady = Visits.of(BEFORE, noisy_visits(0, 3), 0.0)
    walk = rng.normal(size=(3, 40, 30)).cumsum(axis=0)
    walk[0] = walk[1] - (walk[2] - walk[1]) + rng.normal(size=(40, 30))  # A trend misleads a mean.
    drifting = Visits.of(BEFORE, walk, 0.0)
    assert steady.shares["level"] >= 0.75
    assert drifting.shares["level"] == 0
    assert_allclose(ranks(drifting.anchor(1, "level", np.ones(30))), ranks(walk[-1]))


def test_two_visits_show_no_gain_but_the_earlier_fills_a_gap():
    values = noisy_visits(1, 2)
    values[1, 0] = np.nan
    anchor = Visits.of(BEFORE[1:], values, 0.2).anchor(1, "level", np.ones(30))
    assert_allclose(ranks(anchor[1:]), ranks(values[1, 1:]))
    assert np.isfinite(anchor[0]).all()
