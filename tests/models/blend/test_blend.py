import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata
from sklearn.gaussian_process.kernels import RBF

import immucast
from immucast.evaluate.learner import Training
from immucast.evaluate.settings import Settings
from immucast.families import FAMILIES
from immucast.io.jsontext import plain
from immucast.models.blend import members
from immucast.models.blend.kernels import RIDGES
from immucast.models.blend.learner import BlendLearner
from immucast.models.blend.predictor import Blend
from immucast.models.blend.ranks import climb, find_knots
from immucast.models.blend.residuals import working_residuals
from immucast.models.ien.search import fit_final, nested_search
from immucast.simulate.profiles import Simulation, simulate_study

QUICK = Settings(l1_ratios=(0.3,), phis=(2,), n_lambdas=6, folds=5, repeats=1)
each_family = pytest.mark.parametrize("family", FAMILIES)


def small(family, subjects=45):
    """A study with priors, a covariate, and a feature that is mostly zeros."""
    study = simulate_study(Simulation(subjects, strong=3, moderate=0, null=12, family=family))
    values, rng = study.profiles.values.copy(), np.random.default_rng(0)
    values[:, 0] *= rng.uniform(size=subjects) < 0.3
    age = rng.normal(size=(subjects, 1))
    profiles = replace(study.profiles, values=values, covariate_names=("age",), covariates=age)
    return replace(study, profiles=profiles)


def bent(family, n=120, p=10):
    """The outcome rises on both sides of the first feature's mean, which no line can follow."""
    rng = np.random.default_rng(0)
    study = immucast.study_from_arrays(rng.normal(size=(n, p)), np.arange(n))
    signal = 1.5 * np.tanh(2 * np.abs(study.profiles.values[:, 0]) - 1.4)
    if FAMILIES[family].per_class:
        signal = np.outer(signal, [-1, 0, 1]) + np.array([0, 0.7, 0])
    outcome = FAMILIES[family].draw(signal, 0.3, lambda: rng.normal(size=n), rng)
    return replace(study, outcome=outcome)


@each_family
def test_the_blend_leaves_the_iens_predictions_as_they_were(family):
    alone, both = (nested_search(small(family), QUICK, blend=on) for on in (False, True))
    assert both.predicted.keys() - alone.predicted.keys() == {"blend"}
    for name, predicted in alone.predicted.items():
        assert_array_equal(both.predicted[name], predicted)
    assert_array_equal(both.thresholds, alone.thresholds)


@each_family
def test_the_stored_blend_is_the_stack_that_was_tuned_and_explains_itself(family):
    study = small(family)
    tuning = nested_search(study, QUICK, blend=True).tuning
    training, new = Training(study.take(np.arange(35)), QUICK), study.profiles.take(np.r_[35:45])
    fit, mixture = BlendLearner.of(study, QUICK).fit(training, tuning, new), tuning.blend
    prepared, start = training.prepare(new), fit.candidates.start
    lifts = [fit.predictors["ien"](*prepared) - start]
    lifts += map(np.tensordot, mixture.within, fit.candidates.lifts, (1, 1))
    assert all(np.ptp(lift) > 0.01 for lift in lifts)
    blend = Blend.from_dict(json.loads(json.dumps(plain(fit.predictors["blend"].to_dict()))), 15)
    linear = blend(*prepared)
    assert_allclose(linear, start + sum(map(np.multiply, mixture.shares, lifts)), atol=2e-3)
    assert_allclose(study.outcome.family.respond(linear), fit.predicted["blend"], rtol=1e-12)
    average, parts = blend.explain(*prepared)
    assert parts.shape[1] == len(blend.columns) + 1
    assert_allclose(average + parts.sum(axis=1), linear, atol=1e-10)


@each_family
def test_the_blend_clearly_beats_the_ien_on_a_bend(family):
    assert nested_search(bent(family), QUICK, blend=True).held_out.gain("blend", "ien").above_zero


def test_a_bend_is_found_and_credited_among_more_features_than_are_ranked(monkeypatch):
    monkeypatch.setattr(members, "MOST_RANKED", 20)
    training, _, blend = fit_final(bent("gaussian", p=300), QUICK, "blend")
    parts = blend.explain(*training.prepared)[1][..., 0]
    assert len(blend.ranked) == 20 and blend.importance.argmax() == 0
    assert np.corrcoef(parts[:, 0], np.abs(training.X[:, 0]))[0, 1] > 0.9


def test_no_held_out_prediction_moves_with_its_own_folds_outcomes():
    study = replace(small("gaussian"), folds=(np.arange(45) % 5).astype(str))
    first = study.folds == "0"
    moved = replace(study, outcome=replace(study.outcome, values=study.outcome.values + 9 * first))
    before, after = (
        nested_search(s, QUICK, blend=True).predicted["blend"][0] for s in (study, moved)
    )
    assert_array_equal(before[first], after[first])
    assert np.abs(before - after)[~first].mean() > 0.5


def test_the_members_take_no_credit_for_a_cohorts_level():
    study, second = bent("gaussian", n=80), np.arange(80) % 2
    values = study.profiles.values + 3 * np.outer(second, np.arange(10) > 0)
    profiles = replace(study.profiles, values=values, cohorts=second.astype(str))

    outcome = replace(study.outcome, values=study.outcome.values + 10 * second)

    def credited(rows):
        training = Training(replace(study, profiles=rows, outcome=outcome), QUICK)
        lifts = np.concatenate(BlendLearner.of(study, QUICK).candidates(training, rows).lifts)
        return np.abs(lifts[:, second == 1].mean(axis=1) - lifts[:, second == 0].mean(axis=1)).max()

    assert credited(profiles) < 1.5 and credited(replace(profiles, cohorts=None)) > 9


def test_a_kernel_equals_kriging_with_the_covariates_as_its_trend():
    study = small("gaussian")
    training = Training(study.take(np.arange(35)), QUICK)
    fitted = BlendLearner.of(study, QUICK).members(training, study.profiles.take(np.r_[35:45]))
    ridges, trend = fitted.kernels[0], np.column_stack([np.ones(45), fitted.known])
    kernel = RBF((2 * fitted.weights[0].astype(float)) ** -0.5)(fitted.scores, fitted.scores[:35])
    for ridge, lift in zip(RIDGES, fitted.unit * ridges.lifts, strict=True):
        system = [[kernel[:35] + ridge * np.eye(35), trend[:35]], [trend[:35].T, np.zeros((2, 2))]]
        solution = np.linalg.solve(np.block(system), np.r_[training.outcome.values, 0, 0])
        expected = np.hstack([kernel[35:], trend[35:]]) @ solution
        assert_allclose((fitted.start + lift)[:, 0], expected, atol=1e-3)


def test_working_residuals_are_the_textbooks():
    counts, times = small("poisson").outcome, small("cox").outcome
    mean = counts.values.mean()
    found = working_residuals(counts, np.full((45, 1), np.log(mean)))
    assert_allclose(found[:, 0], counts.values / mean - 1, atol=1e-4)
    found = working_residuals(times, np.zeros((45, 1)))
    assert_allclose(found[:, 0] * times.event.mean(), times.targets, atol=1e-12)


def test_the_ramps_follow_the_ranks_of_skewed_and_tied_values():
    rng = np.random.default_rng(0)
    X = np.column_stack(
        [rng.lognormal(size=400), rng.normal(size=400).clip(0), rng.poisson(1, 400)]
    )
    ranks = 0.5 + climb(X, find_knots(X)).mean(axis=0)
    assert np.abs(ranks - rankdata(X, axis=0) / 400).mean(axis=0).max() < 0.08


@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1e12, 0), (1, 1e6)])
def test_the_outcomes_unit_does_not_matter(scale, shift):
    study = bent("gaussian", n=50)
    X, y = study.profiles.values, study.outcome.values
    model = immucast.BlendRegressor(l1_ratios=[0.5], n_lambdas=5, jobs=1)
    expected = model.fit(X, y).predict(X)
    assert_allclose(
        (model.fit(X, y * scale + shift).predict(X) - shift) / scale, expected, atol=1e-3
    )


def test_priors_steer_the_curves_and_kernels():
    study = bent("gaussian", n=60, p=40)
    X, y, known = study.profiles.values, study.outcome.values, np.arange(40) == 0
    scores = [
        immucast.cross_validate(X, y, priors, model="blend", folds=5, repeats=1, jobs=1).scores
        for priors in (1.0 * known, None, 1.0 * ~known)
    ]
    right, none, wrong = (one.loc["blend", "r2"] for one in scores)
    assert right > none > wrong


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("ranked", lambda one: [one[1], *one[1:]]),
        ("ranked", lambda one: [*one[:-1], 15]),
        ("knots", lambda one: one[::-1]),
        ("rises", lambda one: one[1:]),
        ("profiles", lambda one: one[1:]),
        ("profiles", lambda one: [[None] * 15, *one[1:]]),
        ("weights", lambda one: [[-1] * 15, *one[1:]]),
        ("duals", lambda one: one[1:]),
    ],
)
def test_a_damaged_blend_is_refused(name, damage, stored):
    with pytest.raises(ValueError, match="do not fit together"):
        members = stored["members"] | {name: damage(stored["members"][name])}
        Blend.from_dict(stored | {"members": members}, 15)


@pytest.fixture(scope="module")
def stored():
    return plain(fit_final(small("gaussian"), QUICK, "blend")[2].to_dict())
