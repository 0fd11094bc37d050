"""Loose fits and giving up early must change neither the scores nor the final model."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import immucast
from benchmarks.studies import benchmark_task
from immucast.evaluate.nested import Nested
from immucast.evaluate.settings import Settings
from immucast.families import FAMILIES
from immucast.models.ien import learner
from immucast.models.ien.learner import IENLearner
from immucast.simulate.profiles import Simulation, simulate_study

FOLDS = np.arange(150) % 6


def forgo_shortcuts(monkeypatch):
    monkeypatch.setattr(learner, "INNER_LOOSENESS", 0.0)
    monkeypatch.setattr(learner, "OUTER_LOOSENESS", 0.0)
    monkeypatch.setattr(IENLearner, "races", False)


def strong_signal(family):
    simulation = Simulation(150, strong=3, moderate=0, null=40, noise=0.1, family=family)
    study, settings = simulate_study(simulation), Settings(phis=(0, 8))
    return Nested(study, settings, IENLearner.of(study, settings))


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("covid_proteome_overmyer", "gaussian"),
        ("covid_serology_kaplonek", "binomial"),
        ("array_alon", "binomial"),
        ("siv_vaccine_challenge", "cox"),
    ],
)
@pytest.mark.filterwarnings("ignore::immucast.ImmucastWarning")
def test_real_scores_agree_with_an_exact_search_to_three_digits(data, monkeypatch, name, family):
    task = benchmark_task(name)
    given = task.features, task.outcome["y"], None, task.outcome["subject"], family
    options = {"event": task.outcome["event"] if family == "cox" else None, "repeats": 1}
    quick = immucast.cross_validate(*given, **options)
    forgo_shortcuts(monkeypatch)
    exact = immucast.cross_validate(*given, **options)
    assert not quick.predictions.equals(exact.predictions)
    assert_allclose(quick.scores, exact.scores, rtol=3e-4, atol=3e-4)


@pytest.mark.parametrize("family", sorted(FAMILIES.keys() - {"poisson"}))
def test_what_is_given_up_would_have_had_no_weight(family, monkeypatch):
    nested = strong_signal(family)
    quick = nested.repeat(FOLDS)
    forgo_shortcuts(monkeypatch)
    exact = nested.repeat(FOLDS)
    lost = [
        nested.learner.weights(theirs.scores)[np.isinf(ours.scores)]
        for ours, theirs in zip(quick.tunings, exact.tunings, strict=True)
    ]
    assert sum(map(len, lost)) > 0
    assert max(map(np.sum, lost)) < 1e-3
    predicted = exact.predicted["ien"]
    assert_allclose(quick.predicted["ien"], predicted, atol=5e-3 * predicted.std())


@pytest.mark.parametrize("family", ["binomial", "cox"])
def test_a_folds_own_outcomes_do_not_touch_its_predictions_through_what_others_give_up(family):
    nested = strong_signal(family)
    outcome, held = nested.study.outcome, FOLDS == 0
    spoiled = np.where(held, outcome.values.max() - outcome.values, outcome.values)
    other = replace(nested, study=replace(nested.study, outcome=replace(outcome, values=spoiled)))
    before, after = nested.repeat(FOLDS), other.repeat(FOLDS)
    assert (np.isinf(before.tunings[1].scores) != np.isinf(after.tunings[1].scores)).any()
    assert_array_equal(before.predicted["ien"][held], after.predicted["ien"][held])


def test_an_outlier_in_a_late_fold_weighs_as_in_an_exact_search(monkeypatch):
    nested = strong_signal("gaussian")
    nested.study.outcome.values[5] *= 1000
    quick = nested.repeat(FOLDS).predicted["ien"]
    forgo_shortcuts(monkeypatch)
    assert_allclose(quick, nested.repeat(FOLDS).predicted["ien"], atol=5e-3 * quick.std())


def test_nothing_is_given_up_on_folds_that_the_user_chose():
    nested = strong_signal("binomial")
    nested = replace(nested, study=replace(nested.study, folds=FOLDS.astype(str)))
    assert all(np.isfinite(one.scores).all() for one in nested.repeat(FOLDS).tunings)


def test_the_final_model_is_exact(monkeypatch):
    nested = strong_signal("binomial")
    tuning = nested.repeat(FOLDS).tuning
    final = nested.fit_all(tuning)[1].predictors["ien"]
    forgo_shortcuts(monkeypatch)
    assert_array_equal(final.features, nested.fit_all(tuning)[1].predictors["ien"].features)
