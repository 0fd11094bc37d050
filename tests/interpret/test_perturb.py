from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from immucast.interpret import perturb
from immucast.simulate.profiles import Simulation, simulate_study
from immucast.study import Prior

SEEDS = st.integers(0, 2**32 - 1)
STUDY = simulate_study(Simulation(subjects=12, visits=3, strong=20, moderate=0, null=20))
SUBJECT = np.repeat(np.arange(12), 3)


def with_outcome(values, **others):
    """The study with this outcome, and a covariate that copies it."""
    profiles = replace(STUDY.profiles, covariate_names=("c",), covariates=values[:, None])
    outcome = replace(STUDY.outcome, values=values)
    return replace(STUDY, profiles=profiles, outcome=outcome, **others)


@given(seed=SEEDS)
def test_an_outcome_that_varies_stays_in_its_subject_with_its_covariates(seed):
    study = with_outcome(np.arange(36.0))
    permuted = perturb.permute_outcome(study, np.random.default_rng(seed))
    values = permuted.outcome.values
    assert (values != study.outcome.values).any()
    assert_array_equal(values // 3, SUBJECT)
    assert_array_equal(permuted.profiles.covariates[:, 0], values)
    assert_array_equal(permuted.profiles.values, study.profiles.values)


@given(seed=SEEDS)
def test_a_steady_outcome_moves_between_whole_subjects_of_any_size_with_its_fold(seed):
    study = with_outcome(SUBJECT.astype(float), folds=(SUBJECT % 3).astype(str))
    study = study.take(np.flatnonzero(np.arange(36) % 5 > 0))
    permuted = perturb.permute_outcome(study, np.random.default_rng(seed))
    values = permuted.outcome.values
    assert (values != study.outcome.values).any() and len(set(values)) == 12
    assert not perturb.varies_within_subject(permuted.outcome, permuted.profiles.subjects).any()
    assert_array_equal(permuted.profiles.covariates[:, 0], values)
    assert_array_equal(permuted.folds.astype(int), values % 3)


def test_priors_decay_in_even_steps_from_themselves_to_noise():
    steps = [perturb.decay_priors(STUDY, t, np.random.default_rng(0)) for t in (0, 0.5, 1)]
    distances = [perturb.prior_distance(STUDY, step) for step in steps]
    assert_allclose(distances, np.array([0, 0.5, 1]) * distances[2])
    assert_allclose(distances[2], np.sqrt(1 / 3), atol=0.1)


def test_shuffled_priors_stay_in_their_block():
    blocks = np.repeat(["a", "b"], 20)
    profiles, prior = replace(STUDY.profiles, blocks=blocks), Prior("p", np.arange(40) / 40)
    study = replace(STUDY, profiles=profiles, priors=(prior,))
    scores = perturb.shuffle_priors(study, np.random.default_rng(0)).priors[0].scores
    assert (scores != prior.scores).mean() > 0.8
    assert_array_equal(scores < 0.5, blocks == "a")


def test_a_panel_outvotes_the_errors_and_fills_the_gaps_that_a_lone_expert_passes_on():
    scores, rng = STUDY.priors[0].scores, np.random.default_rng(0)
    panel = replace(STUDY, priors=(Prior("p", scores, np.tile(scores, (3, 1))),))
    for wrong, step in ((True, 1), (False, 0.5)):
        moved = np.abs(perturb.spoil_expert(STUDY, 0.25, wrong, rng).priors[0].scores - scores)
        assert sorted(moved) == [0] * 30 + [step] * 10
        assert_array_equal(perturb.spoil_expert(panel, 0.25, wrong, rng).priors[0].scores, scores)


def test_outcomes_stay_in_their_cohort():
    study = with_outcome(SUBJECT.astype(float))
    study = replace(study, profiles=replace(study.profiles, cohorts=(SUBJECT % 2).astype(str)))
    values = perturb.permute_outcome(study, np.random.default_rng(0)).outcome.values
    assert (values != SUBJECT).any()
    assert_array_equal(values % 2, SUBJECT % 2)
