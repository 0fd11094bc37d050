from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from immucast.evaluate.learner import Training
from immucast.evaluate.metrics import headline
from immucast.evaluate.settings import Settings
from immucast.families import FAMILIES
from immucast.models.comparators import graper, know_grrf, stabl
from immucast.models.comparators.forest import Forest, Ranked
from immucast.models.comparators.methods import METHODS, OWN
from immucast.models.comparators.neighbours import neighbour_means
from immucast.models.comparators.super_learner import stack_weights
from immucast.models.comparators.svm import fit_svm, platt
from immucast.simulate.profiles import Simulation, simulate_truth

SEEDS = st.integers(0, 2**32 - 1)


def cohort(seed=0, **options):
    """Return the truth, a training set and new subjects."""
    plan = Simulation(**{"subjects": 80, "strong": 2, "moderate": 0, "null": 8} | options)
    truth = simulate_truth(plan, seed)
    return truth, Training(truth.draw(seed=seed), Settings()), truth.draw(200, seed, prefix="N")


@pytest.mark.parametrize(
    ("name", "family"),
    [
        (name, family.name)
        for name, one in METHODS.items()
        if one.model == OWN
        for family in one.families
    ],
)
def test_every_method_learns_every_outcome_that_it_claims(name, family, monkeypatch):
    monkeypatch.setattr(know_grrf, "SELECTING_TREES", 20)
    monkeypatch.setattr("immucast.evaluate.folds.USUAL_FOLDS", 3)
    _, training, new = cohort(family=family, noise=0.3, strong=3, null=5)
    predicted = METHODS[name].fit(training)(new.profiles)
    if family in ("gaussian", "poisson"):
        y = new.outcome.values
        assert np.mean((predicted - y) ** 2) < 0.7 * y.var()
    else:
        assert headline(FAMILIES[family])(new.outcome, predicted) > (
            0.8 if family == "binomial" else 0.65
        )
    if family == "multinomial":
        assert_allclose(predicted.sum(axis=1), 1)


@given(seed=SEEDS, family=st.sampled_from(["gaussian", "binomial", "multinomial"]))
def test_a_trees_first_split_gains_as_much_as_scikit_learns(seed, family):
    _, training, _ = cohort(seed, family=family, visits=2)
    profiles = training.study.profiles
    tied = replace(training.study, profiles=replace(profiles, values=profiles.values.round(-1)))
    data = Ranked.of(Training(tied, Settings()))
    forest = Forest.grow(data, np.random.default_rng(seed), n_trees=1, tries=10)
    weights, y = forest.bags[0], data.targets.reshape(160, -1)
    stump = (DecisionTreeClassifier if data.classes else DecisionTreeRegressor)(max_depth=1)
    stump.fit(data.X, training.outcome.values, sample_weight=weights)

    def gain(left):
        sides = weights * left, weights * ~left
        return sum(np.sum((side @ y) ** 2) / side.sum() for side in sides)

    ours = data.X[:, forest.trees.feature[0, 0]] <= forest.trees.threshold[0, 0]
    assert_allclose(gain(ours), gain(stump.apply(data.X) == 1))
    assert_array_equal(weights[::2], weights[1::2])  # A subject is drawn whole.


def test_a_whole_regression_tree_fits_its_rows_as_scikit_learns_does():
    data = Ranked.of(cohort(subjects=150)[1])
    forest = Forest.grow(data, np.random.default_rng(0), n_trees=1, tries=10)
    rows = np.repeat(np.arange(150), forest.bags[0])
    tree = DecisionTreeRegressor(min_samples_split=6).fit(data.X[rows], data.targets[rows])
    assert tree.get_n_leaves() > 20
    assert_allclose(forest.predict(data.X[rows]), tree.predict(data.X[rows]))


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_regularised_forest_keeps_out_the_features_with_low_priors(family):
    truth, training, _ = cohort(family=family, null=40)
    data, rng = Ranked.of(training), np.random.default_rng(0)
    mild, harsh = (
        Forest.grow(data, rng, 30, penalty=know_grrf.coefficients(truth.relevance, delta))
        for delta in (0, 3)
    )
    assert harsh.trees.used[truth.relevance == 1].all()
    assert harsh.trees.used.sum() < mild.trees.used.sum() * 0.8


def test_know_grrf_replaces_zero_priors_by_a_tenth_of_the_least():
    assert_allclose(know_grrf.coefficients(np.array([0, 0.2, 0.8]), 2), [0.025**2, 0.25**2, 1])
    assert_array_equal(know_grrf.coefficients(np.zeros(2), 2), [1, 1])


def test_knn_and_svm_equal_scikit_learn_on_the_prepared_matrix():
    _, training, new = cohort()
    X, y, unseen = training.X, training.outcome.values, training.matrix(new.profiles)
    wanted = KNeighborsRegressor(7).fit(X, y).predict(unseen)
    assert_allclose(neighbour_means(training, [7])(new.profiles)[0], wanted)
    wanted = SVR(C=10, gamma=0.01).fit(X, (y - y.mean()) / y.std()).predict(unseen)
    found = fit_svm(training, [(10, 0.1)])(new.profiles)
    assert_allclose(found, y.mean() + y.std() * wanted, atol=0.01)


def test_platt_scaling_never_turns_margins_round():
    margins = np.linspace(-1, 1, 20)
    assert (np.diff(platt(margins, (margins < 0).astype(float), True)(margins)) > 0).all()


def test_the_stack_recovers_a_mixture_and_falls_back_on_the_best_member():
    members = np.random.default_rng(0).uniform(size=(4, 30)) * [[1], [1], [0.1], [1]]
    mixture = np.array([0.7, 0, 0, 0.3])
    assert_allclose(stack_weights(members, 2 * mixture @ members), mixture, atol=1e-12)
    assert_array_equal(stack_weights(members, -np.ones(30)), [0, 0, 1, 0])


@given(seed=SEEDS, logistic=st.booleans())
def test_grapers_lower_bound_never_falls(seed, logistic):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(25, 40))
    y = X[:, 0] + rng.normal(size=25)
    y = (y > np.median(y)).astype(float) if logistic else y
    steps = islice(graper.rounds(X, y, np.arange(40) % 3, logistic, rng), 30)
    assert (np.diff([step.elbo for step in steps]) > -1e-7).all()


def test_graper_finds_the_group_that_holds_the_signal():
    truth, training, _ = cohort(strong=10, null=200, noise=0.3)
    group = graper.groups_of(truth.relevance, training.study.profiles.blocks)
    fit = graper.converge(
        graper.rounds(training.X, training.outcome.values, group, False, training.rng())
    )
    assert_allclose(fit.coefficients, 15 * truth.weights, atol=0.12)
    assert fit.inclusion[truth.relevance == 1].min() > 0.9


def test_graper_bins_many_priors_and_keeps_blocks_apart():
    prior = np.array([0, 0.1, 0.3, 0.5, 0.9, 1, 1])
    assert graper.groups_of(prior, np.array([*"aaaaaab"])).tolist() == [0, 0, 1, 2, 3, 3, 4]


def test_stabl_takes_the_least_threshold_that_minimises_its_estimate():
    real = np.array([0.9, 0.8, 0.7, 0.6, 0.2, 0.1])
    assert stabl.reliability_threshold(real, np.array([0.3, 0.25, 0.2])) == (0.3, 1)
    assert stabl.reliability_threshold(real, np.full(6, 0.95)) == (1, 0)


def test_stabl_selects_the_true_features_in_any_unit_of_the_outcome():
    truth, training, _ = cohort(strong=5, null=150, noise=0.2)
    known, outcome = training.study.profiles, training.outcome
    first, tiny = (
        stabl.select_stable(training.X, one, known.subjects, known.blocks, subsamples=100)
        for one in (outcome, replace(outcome, values=outcome.values * 1e-8))
    )
    assert set(first.selected[:5]) == set(np.flatnonzero(truth.relevance))
    assert len(first.selected) <= 8 and 1 / len(first.selected) <= first.fdp <= 0.25
    assert_allclose(tiny.scores, first.scores)


@given(seed=SEEDS, visits=st.lists(st.integers(1, 3), min_size=2, max_size=12))
def test_decoys_keep_each_subjects_values_together(seed, visits):
    rng = np.random.default_rng(seed)
    subject = rng.permutation(np.repeat(np.arange(len(visits)), visits))
    X = np.tile(subject[:, None], 5).astype(float)
    decoys = stabl.permuted_columns(X, subject, rng)
    assert_array_equal(np.sort(decoys, axis=0), np.sort(X, axis=0))
    assert all(np.ptp(decoys[subject == one], axis=0).max() == 0 for one in set(subject))
