import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from immucast.errors import DataError
from immucast.evaluate.settings import Settings
from immucast.simulate.profiles import Simulation, simulate_study
from immucast.workflows.robustness import robustness
from immucast.workflows.simulate import write_study
from tests.browser import check_page

QUICK = Settings(l1_ratios=(0.3,), phis=(4,), n_lambdas=6, folds=5, repeats=3)
PLAN = Simulation(subjects=40, strong=8, moderate=0, null=100, noise=0.3)


def test_true_priors_beat_shuffled_ones_and_lose_their_gain_to_noise(tmp_path):
    result = robustness(simulate_study(PLAN), tmp_path, QUICK, permutations=19)
    assert result.shuffled_priors.p_value == result.permuted_outcome.p_value == 0.05
    curves = result.curves.set_index(["kind", "level"])
    gains = curves.prior_gain
    assert len(gains["decay"]) == 11 and gains["decay", 0] == gains["real", 0] > 0.2
    assert abs(gains["decay", 1]) < 0.1
    assert gains["errors", 0.5] < gains["gaps", 0.5] < gains["real", 0]
    assert_allclose(curves.elastic_net["decay"], curves.elastic_net["real", 0])
    assert curves.subjects["learning"].tolist() == [8, 16, 24, 32]
    assert curves.ien["learning", 0.25] > curves.ien["learning", 1] + 0.2
    assert_allclose(curves.baseline["learning", 1], curves.baseline["real", 0])
    assert "Yes: p = 0.05" in check_page(tmp_path / "report.html")
    assert len(list(tmp_path.glob("figures/*.pdf"))) == 5


def test_features_that_only_echo_a_covariate_are_not_better_than_chance():
    p_values = []
    for seed in range(10):
        study = simulate_study(replace(PLAN, strong=0, null=20, priors="none"), seed)
        age = np.random.default_rng(seed).normal(size=(40, 1))
        values = study.profiles.values + 15 * age
        profiles = replace(study.profiles, values=values, covariate_names=("a",), covariates=age)
        outcome = replace(study.outcome, values=study.outcome.values + age[:, 0])
        confounded = replace(study, profiles=profiles, outcome=outcome)
        result = robustness(
            confounded, None, QUICK, analyses="permutation", draws=1, permutations=4
        )
        assert result.trials.baseline.max() < 0.5  # The covariate predicts in every permutation.
        p_values.append(result.permuted_outcome.p_value)
    assert np.mean(p_values) > 0.4


def test_the_command_does_what_it_can_without_priors_in_a_small_cohort(cli, tmp_path):
    plan = replace(PLAN, subjects=14, null=5, family="binomial", priors="none")
    write_study(simulate_study(plan), tmp_path)
    words = ["robustness", tmp_path / "features.csv", "--outcome", tmp_path / "outcome.csv"]
    words += ["--target=outcome", "--draws=1", "--permutations=3", "--folds=3", "--no-report"]
    words += ["--out", tmp_path / "out"]
    assert "no priors were given" in cli(*words, "--analyses=decay", fails=True).err
    said = cli(*words).out
    assert "analyses of priors are left out" in said and "too small to tune on" in said
    assert "Too few permutations to tell" in said
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["shuffled_priors"] is None and summary["permuted_outcome"]["n"] == 3


@pytest.mark.parametrize("option", [{"draws": 0}, {"permutations": 10**9}])
def test_an_impossible_count_is_named(option):
    with pytest.raises(DataError, match=next(iter(option))):
        robustness(simulate_study(PLAN), **option)
