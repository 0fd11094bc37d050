from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from immucast.evaluate.settings import Settings
from immucast.interpret import explore
from immucast.models.ien.linear import Linear
from immucast.models.ien.search import fit_ien, nested_search
from immucast.simulate.profiles import Simulation, simulate_study
from immucast.study import Prior


@pytest.fixture(scope="module")
def fitted():
    study = simulate_study(Simulation(subjects=40, strong=5, moderate=0, null=35), 0)
    settings = Settings(l1_ratios=(0.3,), phis=(2, 8), n_lambdas=6, repeats=1, rule="best")
    search = nested_search(study, settings)
    return search, *fit_ien(study, settings, search.tuning)


def test_the_phi_path_passes_through_the_final_model_and_drops_unfavoured_features(fitted):
    search, training, models = fitted
    path = explore.coefficients_by_phi(search, training)
    phis = explore.tuning(search, search.learner.weights(search.tuning.scores)).phis
    assert sorted(phis.values()) == [0, 0, 1]
    assert_allclose(path[np.argmax(list(phis.values()))], models["ien"].features, atol=1e-8)
    unfavoured = path[:, search.study.priors[0].scores == 0]
    assert unfavoured[0].any()
    assert not unfavoured[-1].any()


def test_block_shares_follow_the_variance_that_each_block_brings(fitted):
    X = np.array([[1.0, 1, 5], [1, -1, 0], [-1, 1, 2], [-1, -1, 3]])
    training = SimpleNamespace(prepared=(X, X[:, :1] * X[:, 1:2]), outcome=fitted[1].outcome)
    model = Linear(np.ones(1), np.array([[2.0]]), np.array([[1.0], [-2], [0]]))
    shares = explore.block_shares(model, training, np.array(["a", "b", "c"]))
    assert shares == pytest.approx({"a": 1 / 9, "b": 4 / 9, "c": 0, None: 4 / 9})


def test_overlap_compares_the_weightiest_quarter_without_their_signs():
    def model(*weights):
        return Linear(np.zeros(1), np.zeros((0, 1)), np.array([*weights, 0, 0, 0, 0])[:, None])

    overlap = explore.overlap(model(3, -2, 1, 0), model(0, 5, 1, -2))
    assert (overlap.first, overlap.both, overlap.second) == ([0], [1], [3])


def test_the_experts_spread_needs_two_opinions(fitted):
    opinions = np.array([[0, 1, 1], [1, 1, np.nan]])
    study = replace(fitted[0].study, priors=(Prior("experts", np.ones(3), opinions),))
    assert_allclose(explore.expert_spread(study), [0.5**0.5, 0, np.nan])
