from itertools import combinations

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.manifold import TSNE, trustworthiness

from immucast.interpret.maps import correlation_network, sample_map


def correlated(n=30, p=24):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, 4))[:, np.arange(p) % 4] + 0.7 * rng.normal(size=(n, p))


def edges(values, subjects, n_tested=24):
    network = correlation_network(values, subjects.astype(str), np.arange(24), n_tested)
    return set(map(tuple, network.edges.tolist()))


def test_the_map_keeps_neighbours_as_well_as_the_default_settings():
    rng = np.random.default_rng(0)
    X = 2 * rng.normal(size=(6, 12))[np.arange(150) % 6] + rng.normal(size=(150, 12))
    oracle = trustworthiness(X, TSNE(random_state=0).fit_transform(X))
    assert trustworthiness(X, sample_map(X, 0)[1]) > oracle - 0.01


@pytest.mark.parametrize("n", [4, 5, 12, 40])
@pytest.mark.parametrize("distinct", [1, 2, 40])
def test_few_or_equal_samples_get_finite_places_near_their_twins(n, distinct):
    X = np.random.default_rng(0).normal(size=(40, 3))[np.arange(n) % distinct]
    positions = sample_map(X, 0)[1]
    assert np.isfinite(positions).all()
    if distinct == 2:
        nearest = (cdist(positions, positions) + np.diag(np.full(n, np.inf))).argmin(axis=1)
        assert (nearest % 2 == np.arange(n) % 2).all()


@pytest.mark.parametrize("n_tested", [24, 100])
def test_edges_are_the_pairs_that_pass_bonferroni_over_all_features(n_tested):
    p = stats.spearmanr(correlated()).pvalue * n_tested * (n_tested - 1) / 2
    oracle = {pair for pair in combinations(range(24), 2) if p[pair] < 0.05}
    assert 0 < len(oracle) < 60
    assert edges(correlated(), np.arange(30), n_tested) == oracle


def test_measuring_each_subject_three_times_adds_no_edge():
    thrice = np.repeat(np.arange(30), 3)
    assert edges(correlated()[thrice], thrice) == edges(correlated(), np.arange(30))


def test_noise_that_repeats_within_subjects_gets_almost_no_edge():
    subject, rng = np.repeat(np.arange(20), 4), np.random.default_rng(0)
    values = 1.5 * rng.normal(size=(20, 200))[subject] + rng.normal(size=(80, 200))
    naive = correlation_network(values, np.arange(80).astype(str), np.arange(200), 200)
    assert len(naive.edges) > 20
    assert len(correlation_network(values, subject.astype(str), np.arange(200), 200).edges) <= 1


def test_features_that_share_only_a_few_samples_get_no_edge_by_chance():
    values = np.random.default_rng(0).normal(size=(30, 24))
    values[5:] = np.nan
    assert not edges(values, np.arange(30))
