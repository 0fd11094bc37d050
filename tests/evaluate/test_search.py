from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import ElasticNet

import immucast
from immucast.errors import DataError
from immucast.evaluate.metrics import headline
from immucast.evaluate.settings import Settings
from immucast.families import FAMILIES
from immucast.models.assessment import assess
from immucast.models.ien.learner import short_name
from immucast.models.ien.search import nested_search
from immucast.simulate.profiles import Simulation, simulate_study
from immucast.study import Prior

QUICK = {"l1_ratios": (0.1, 0.9), "phis": (2,), "n_lambdas": 8, "repeats": 1}


def small(family="gaussian", seed=0, **options):
    sizes = {"subjects": 60, "strong": 3, "moderate": 0, "null": 27, "noise": 0.3}
    return simulate_study(Simulation(family=family, **sizes | options), seed)


def held_out(study, **options):
    return nested_search(study, Settings(**QUICK | options), sizes=(2,))


def test_the_paper_rule_equals_a_plain_nested_loop_of_scikit_learn_fits():
    study = small(subjects=25, null=9)
    X, y, folds = study.profiles.values, study.outcome.values, np.arange(25) % 5
    fractions, prior = np.geomspace(1, 0.01, 4), study.priors[0].scores
    grid = [(phi, fraction) for fraction in fractions for phi in (0, 2)]

    def predict(train, test, phi, fraction):
        Z = (X - X[train].mean(axis=0)) / X[train].std(axis=0) * np.exp(-phi * (1 - prior))
        unit = y[train].std()
        top = np.abs(Z[train].T @ y[train] / unit).max() / train.sum() / 0.5
        model = ElasticNet(alpha=fraction * top, l1_ratio=0.5, tol=1e-13, max_iter=100_000)
        return unit * model.fit(Z[train], y[train] / unit).predict(Z[test])

    def inner_error(outer, point):
        return sum(
            np.sum(
                (predict((folds != outer) & (folds != k), folds == k, *point) - y[folds == k]) ** 2
            )
            for k in set(range(5)) - {outer}
        )

    expected = np.empty(25)
    for outer in range(5):
        best = grid[np.argmin([inner_error(outer, point) for point in grid])]
        expected[folds == outer] = predict(folds != outer, folds == outer, *best)
    options = {"l1_ratios": [0.5], "phis": [2], "n_lambdas": 4, "preset": "paper"}
    found = immucast.cross_validate(X, y, prior, folds=folds, **options).predictions
    assert np.corrcoef(expected, y)[0, 1] > 0.5
    assert_allclose(found["predicted"], expected, atol=1e-7)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("k", [3, 6])
def test_held_out_rows_shape_neither_their_own_predictions_nor_each_other(family, k):
    study = replace(small(family), folds=(np.arange(60) % k).astype(str))
    tested = np.flatnonzero(study.folds == "0")
    outcomes, values = study.outcome.values.copy(), study.profiles.values.copy()
    outcomes[tested] = np.roll(outcomes[tested], 1)
    values[tested[0]] = 1e6
    before = held_out(study)
    after = held_out(
        replace(
            study,
            outcome=replace(study.outcome, values=outcomes),
            profiles=replace(study.profiles, values=values),
        )
    )
    others, short = tested[1:], short_name("ien", 2)
    assert_allclose(after.predicted["ien"][:, others], before.predicted["ien"][:, others], 1e-9)
    assert_allclose(after.predicted[short][:, others], before.predicted[short][:, others], 1e-9)
    assert not np.allclose(after.predicted["ien"], before.predicted["ien"])


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_finds_a_strong_signal(family):
    assert assess(held_out(small(family))).gain.above_zero


@pytest.mark.parametrize("tune_by", ["squared-error", "auroc", "wilcoxon", "pearson", "spearman"])
@pytest.mark.parametrize("rule", ["average", "best"])
def test_every_criterion_tunes_towards_the_signal(tune_by, rule):
    search = held_out(small("binomial"), tune_by=tune_by, rule=rule)
    assert search.scores.loc["ien", "auroc"] > 0.85


def test_a_criterion_that_does_not_suit_the_outcome_is_refused():
    with pytest.raises(DataError, match="gaussian outcome cannot be tuned by 'auroc'"):
        held_out(small(), tune_by="auroc")


def test_jobs_and_the_order_of_rows_and_columns_change_nothing():
    study = small(visits=2, subjects=20)
    profiles = study.profiles
    X = pd.DataFrame(profiles.values, profiles.samples, profiles.features)
    y, groups = pd.Series(study.outcome.values, X.index), pd.Series(profiles.subjects, X.index)
    priors = pd.Series(study.priors[0].scores, X.columns)
    shuffled = X.sample(frac=1, random_state=0).sample(frac=1, axis=1, random_state=1)
    first = immucast.cross_validate(X, y, priors, groups, jobs=1, **QUICK)
    second = immucast.cross_validate(shuffled, y, priors, groups, jobs=3, **QUICK)
    assert first.predictions.equals(second.predictions)


def test_copied_visits_of_noise_score_at_chance():
    scores = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        groups = np.repeat(np.arange(20), 3)
        X = rng.normal(size=(20, 200))[groups] + rng.normal(0, 0.01, (60, 200))
        y = rng.normal(size=20)[groups]
        scores.append(immucast.cross_validate(X, y, groups=groups, **QUICK).scores.loc["ien", "r2"])
    assert np.mean(scores) <= 0


def test_noise_adds_nothing_to_a_strong_covariate():
    rng = np.random.default_rng(0)
    age, X = rng.normal(size=60), rng.normal(size=(60, 100))
    y = age + rng.normal(0, 0.3, 60)
    assessment = assess(immucast.cross_validate(X, y, covariates=age, **QUICK))
    assert assessment.scores["baseline"]["r2"].value > 0.8
    assert not assessment.gain.above_zero


def test_an_empty_model_under_leave_one_out_is_named_as_an_artefact():
    X, y = np.random.default_rng(0).normal(size=(20, 5)), np.arange(20) % 2
    search = immucast.cross_validate(X, y, folds=20, n_lambdas=1)
    assert_allclose(search.predictions["predicted"], np.where(y, 9 / 19, 10 / 19))
    assert search.scores.loc["ien", "auroc"] == 0
    assert "artefact of pooling" in search.notes[-1]
    assert not assess(search).gain.above_zero


def test_the_gain_over_chance_of_a_perfect_model_has_an_interval():
    y = np.arange(20) % 2
    X = np.c_[y + np.random.default_rng(0).normal(0, 0.1, 20), np.arange(20) % 3]
    assessment = assess(immucast.cross_validate(X, y, real="x0", **QUICK))
    assert assessment.gain.value == 0.5
    assert 0 < assessment.gain.low < 0.45


def test_python_and_the_summary_give_the_baseline_the_same_scores():
    search = held_out(small("binomial"))
    assessed = {name: one.value for name, one in assess(search).scores["baseline"].items()}
    assert search.scores.loc["baseline"].to_dict() == pytest.approx(assessed)
    assert search.scores.loc["baseline", "auroc"] == 0.5


def test_the_elastic_net_is_the_fit_without_priors():
    study = small()
    plain = held_out(replace(study, priors=()))
    assert_allclose(held_out(study).predicted["elastic_net"], plain.predicted["ien"], atol=1e-8)


def test_a_huge_phi_does_not_underflow_priors_that_stay_below_one():
    study = small()
    weak = replace(study, priors=(Prior("weak", study.priors[0].scores / 10),))
    assert held_out(weak, phis=(1000,)).scores.loc["ien", "r2"] > 0.8


def test_of_two_sources_only_the_true_one_is_said_to_help():
    study = small(subjects=50, strong=15, null=385)
    noise = Prior("noise", np.random.default_rng(1).uniform(size=400))
    gains = assess(held_out(replace(study, priors=(*study.priors, noise)), phis=(4,))).source_gains
    assert gains["priors"].above_zero
    assert not gains["noise"].above_zero


def test_a_large_block_of_noise_does_not_drown_a_small_one():
    study = small(strong=10, null=1990, priors="none", seed=2)
    signal = small(strong=10, null=1990, seed=2).priors[0].scores == 1
    blocks = np.where(signal, "cells", "genes")
    both = held_out(replace(study, profiles=replace(study.profiles, blocks=blocks)))
    alone = held_out(study.select(np.flatnonzero(signal)))
    error = headline(FAMILIES["gaussian"])
    assert_array_equal(both.folds, alone.folds)
    assert error(study.outcome, both.predicted["ien"][0]) < 1.1 * error(
        study.outcome, alone.predicted["ien"][0]
    )
