"""What is particular to the ordinal family. The other tests here run it beside the rest."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

from benchmarks.solver_examples import simulate
from immucast.solver import Grid, Problem, enet_path, lambda_sequence, solve_grid

CLM = json.loads((Path(__file__).parent / "oracles" / "clm.json").read_text())


def grid_for(p):
    return Grid(np.ones((1, p)), np.array([0, 0.1, 1]), np.geomspace(1, 0.01, 8))


def probabilities(linear):
    return -np.diff(expit(linear), prepend=1, append=0)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_vanishing_penalty_gives_the_fit_of_clm(l1_ratio):
    intercepts, coefficients = enet_path(
        CLM["X"], CLM["y"], l1_ratio, [1e-12], "ordinal", sample_weight=CLM["weights"]
    )
    assert_allclose(coefficients, [CLM["coef"]], rtol=0, atol=1e-8)
    assert_allclose(-intercepts, [CLM["thresholds"]], rtol=0, atol=1e-8)  # clm models P(y ≤ k).


def test_covariates_alone_give_the_probabilities_of_clm():
    none = np.zeros((80, 0))
    problem = Problem(none, CLM["y"], "ordinal", CLM["X"], CLM["weights"])
    linear = solve_grid(problem, grid_for(0), none, CLM["X"]).predictions[0, 0, 0]
    assert_allclose(probabilities(linear)[np.arange(80), CLM["y"]], CLM["likelihoods"], atol=1e-8)


def test_two_grades_give_the_binomial_fit():
    drawn = simulate(0, 30, 50, "binomial")
    ordinal, binomial = (
        solve_grid(Problem(drawn.X, drawn.y, family), grid_for(50), drawn.X).predictions
        for family in ("ordinal", "binomial")
    )
    assert_allclose(ordinal, binomial, atol=1e-6)


@pytest.mark.parametrize("present", [[0, 2, 4], [1, 2, 3], [0, 1, 2], [2, 3, 4], [1, 3, 4]])
@pytest.mark.parametrize("c", [0, 1])
def test_absent_grades_get_no_probability_and_change_nothing(present, c):
    drawn = simulate(0, 45, 30, "ordinal")
    covariates, grid = drawn.X[:, 25 : 25 + c], grid_for(20)

    def predicted(y, classes):
        problem = Problem(drawn.X[:, :20], y, "ordinal", covariates, classes=classes)
        return probabilities(solve_grid(problem, grid, problem.X, covariates).predictions)

    found = predicted(np.take(present, drawn.y.astype(int)), 5)
    assert_allclose(found[..., present], predicted(drawn.y, 3), atol=1e-6)
    assert found.min() >= 0


def test_without_new_rows_the_thresholds_share_each_coefficient():
    drawn = simulate(1, 40, 30, "ordinal")
    problem = Problem(drawn.X[:, 1:], drawn.y, "ordinal", drawn.X[:, :1])
    fit = solve_grid(problem, grid_for(29), problem.X[:0], mixes=np.full((1, 1, 3, 8), 1 / 24))
    assert fit.predictions.shape == (1, 3, 8, 0, 3)
    assert (np.diff(fit.intercepts) < 0).all()
    for coefficients in fit.coefficients, fit.covariate_coefficients:
        assert coefficients.any()
        assert_allclose(coefficients, coefficients[..., [0, 0, 0]])


@given(
    seed=st.integers(0, 2**32 - 1),
    grades=st.integers(3, 25),
    p=st.sampled_from([5, 40, 200]),
    l1_ratio=st.sampled_from([0, 0.02, 0.6, 1]),
    flaws=st.sets(st.sampled_from(["separable", "outlier"])),
)
def test_many_grades_and_rare_ones_are_as_exact(seed, grades, p, l1_ratio, flaws):
    drawn, rng = simulate(seed, 60, p, "gaussian", flaws), np.random.default_rng(seed)
    cuts = np.sort(rng.choice(np.arange(1, 60), grades - 1, replace=False))
    drawn.family, drawn.y = "ordinal", np.digitize(drawn.y.argsort().argsort(), cuts) * 1.0
    drawn.weights = rng.dirichlet(np.ones(60))
    options = {"family": "ordinal", "sample_weight": drawn.weights}
    lambdas = lambda_sequence(
        drawn.X, drawn.y, l1_ratio, n_lambdas=6, lambda_min_ratio=1e-4, **options
    )
    path = enet_path(drawn.X, drawn.y, l1_ratio, lambdas, **options)
    assert drawn.path_violation(*path, lambdas, l1_ratio) <= 1e-8
