from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from benchmarks.solver_examples import simulate
from immucast.errors import DataError
from immucast.solver import Grid, Problem, lambda_sequence, solve_baseline, solve_grid
from immucast.solver.problem import FAMILIES

RATIOS = np.array([0, 0.05, 0.6, 1])
FRACTIONS = np.geomspace(1, 0.01, 6)


def grid_for(p, phis=(0, 2, 100)):
    return Grid(np.exp(-np.outer(phis, np.arange(p) % 3 / 2)), RATIOS, FRACTIONS)


def every_point(grid):
    shape = len(grid.scales), len(grid.l1_ratios), len(grid.fractions)
    return np.eye(np.prod(shape)).reshape(-1, *shape)


def problem_of(example, covariates=None):
    return Problem(example.X, example.y, example.family, covariates, example.weights, example.event)


@pytest.mark.parametrize("family", FAMILIES)
@given(
    seed=st.integers(0, 2**32 - 1),
    n=st.integers(40, 60),
    p=st.integers(3, 120),
    c=st.integers(0, 2),
    flaws=st.sets(st.sampled_from(["duplicate", "collinear", "constant", "separable", "weighted"])),
)
def test_every_grid_point_is_optimal_and_predicts_by_its_coefficients(family, seed, n, p, c, flaws):
    drawn, grid, rng = simulate(seed, n, p, family, flaws), grid_for(p), np.random.default_rng(seed)
    covariates, new = rng.normal(3, 2, (n, c)), rng.normal(size=(5, c + p))
    fit = solve_grid(problem_of(drawn, covariates), grid, new[:, c:], new[:, :c], every_point(grid))
    beta = np.concatenate([fit.covariate_coefficients, fit.coefficients], axis=1)
    expected = fit.intercepts[:, None] + new @ beta
    assert_allclose(fit.predictions.reshape(expected.shape), expected, atol=1e-8)

    unit = 1.0
    if family == "gaussian":
        known = np.column_stack([np.ones(n), covariates]) * np.sqrt(drawn.weights)[:, None]
        unit = np.sqrt(np.linalg.lstsq(known, drawn.y * np.sqrt(drawn.weights))[1][0])
    for point, (s, a, step) in enumerate(np.ndindex(fit.lambdas.shape)):
        scale = np.r_[np.ones(c), grid.scales[s]]
        penalty = fit.lambdas[s, a, step] * (np.arange(c + p) >= c)
        violation = replace(drawn, X=np.hstack([covariates, drawn.X]) * scale).violation(
            fit.intercepts[point],
            beta[point] / scale[:, None],
            penalty * RATIOS[a],
            penalty * (1 - RATIOS[a]) / unit,
        )
        assert violation <= 1e-8, (s, a, step)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_path_starts_at_its_own_lambda_max(family):
    drawn, grid = simulate(0, 30, 70, family), grid_for(70)
    fit = solve_grid(problem_of(drawn), grid, drawn.X[:1])
    expected = lambda_sequence(
        drawn.X * grid.scales[1], drawn.y, 0.6, family, n_lambdas=6, event=drawn.event
    )
    assert_allclose(fit.lambdas[1, 2], expected)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("n", "p"), [(40, 900), (200, 12)])
def test_ridge_runs_from_nearly_null_to_a_close_fit(family, n, p):
    drawn = simulate(0, n, p, family)
    fit = solve_grid(problem_of(drawn), grid_for(p, [0]), drawn.X)
    ridge, lasso = fit.predictions[0, [0, -1]].std(axis=2).mean(axis=2)
    assert ridge[0] < 0.4 * ridge[-1]
    assert ridge[-1] > 0.2 * lasso[-1]


@pytest.mark.parametrize("family", FAMILIES)
def test_scales_that_share_their_fits_give_what_each_gives_alone(family):
    drawn = simulate(8, 35, 140, family)
    scales = np.exp(-np.outer([0, 1, 2, 4, 30, 100, 3], 1 - drawn.priors))

    def predictions(scales):
        grid = Grid(scales, RATIOS, np.geomspace(1, 0.01, 20))
        return solve_grid(problem_of(drawn), grid, drawn.X[:3] / 2).predictions

    alone = np.concatenate([predictions(scale[None]) for scale in scales])
    assert_allclose(predictions(scales), alone, atol=1e-5)


def test_a_mix_is_the_weighted_sum_of_its_points_with_or_without_new_rows():
    drawn, grid = simulate(1, 25, 60, "binomial"), grid_for(60)
    points = every_point(grid)
    weights = np.random.default_rng(0).random((2, len(points))) * (np.arange(len(points)) % 11 == 1)
    each = solve_grid(problem_of(drawn), grid, drawn.X, mixes=points)
    mixed = solve_grid(problem_of(drawn), grid, drawn.X[:0], mixes=np.tensordot(weights, points, 1))
    assert_allclose(mixed.coefficients, np.tensordot(weights, each.coefficients, 1), atol=1e-8)
    assert_allclose(mixed.intercepts, weights @ each.intercepts, atol=1e-8)


@pytest.mark.parametrize("unit", [1e-30, 1e-6, 365.0, 1e30])
def test_gaussian_predictions_follow_the_unit_of_y(unit):
    drawn, grid = simulate(2, 30, 80, "gaussian"), grid_for(80)
    plain = solve_grid(problem_of(drawn), grid, drawn.X[:3] + 1).predictions
    scaled = solve_grid(Problem(drawn.X, (drawn.y + 5) * unit, "gaussian"), grid, drawn.X[:3] + 1)
    assert_allclose(scaled.predictions / unit - 5, plain, atol=1e-7)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_scale_of_zero_leaves_the_column_out(family):
    drawn = simulate(3, 20, 90, family)
    kept = np.arange(90) >= 40
    grid = Grid(kept[None] * 1.0, RATIOS, FRACTIONS)
    masked = solve_grid(problem_of(drawn), grid, drawn.X[:4], mixes=every_point(grid))
    drawn.X = drawn.X[:, kept]
    alone = solve_grid(problem_of(drawn), grid_for(50, [0]), drawn.X[:4])
    assert_allclose(masked.predictions, alone.predictions, atol=1e-6)
    assert not masked.coefficients[:, ~kept].any()


@pytest.mark.parametrize("family", FAMILIES)
def test_redundant_covariates_change_nothing(family):
    drawn, grid = simulate(4, 40, 30, family), grid_for(30)
    age = np.random.default_rng(0).normal(size=(40, 1))
    redundant = np.hstack([age, np.zeros((40, 1)), 2 * age + 1, np.ones((40, 1))])
    once = solve_grid(problem_of(drawn, age), grid, drawn.X, age)
    twice = solve_grid(problem_of(drawn, redundant), grid, drawn.X, redundant)
    assert_allclose(twice.predictions, once.predictions, atol=1e-6)


@pytest.mark.parametrize("family", ["binomial", "multinomial", "poisson", "cox", "ordinal"])
@pytest.mark.parametrize("share", [0.1, 0.5])
def test_a_separating_covariate_gets_a_moderate_coefficient(family, share):
    drawn = simulate(0, 40, 30, family)
    marked = np.zeros((40, 1))
    marked[np.argsort(drawn.y)[: int(40 * share)]] = 1
    if family == "poisson":
        drawn.y[marked[:, 0] == 1] = 0
    fit = solve_grid(problem_of(drawn, marked), grid_for(30), drawn.X, marked)
    assert 2 < np.ptp(fit.predictions[0, -1, 0], axis=0).max() < 12
    assert np.isfinite(fit.predictions).all()


@pytest.mark.parametrize("p", [0, 50])
def test_without_usable_features_every_point_is_the_covariates_own_fit(p):
    drawn = simulate(5, 40, 2, "binomial")
    grid = grid_for(p)
    problem = Problem(np.zeros((40, p)), drawn.y, "binomial", drawn.X)
    fit = solve_grid(problem, grid, np.ones((40, p)), drawn.X, every_point(grid))
    residuals = drawn.y - expit(fit.predictions[..., 0])
    assert_allclose(residuals @ np.column_stack([np.ones(40), drawn.X]), 0, atol=1e-7)
    assert fit.covariate_coefficients.all()
    assert not fit.coefficients.any()


@pytest.mark.parametrize("family", FAMILIES)
def test_an_outcome_without_information_selects_nothing(family):
    drawn, grid = simulate(6, 15, 40, family), grid_for(40)
    event = np.zeros(15) if family == "cox" else None
    problem = Problem(drawn.X, np.zeros(15), family, event=event)
    fit = solve_grid(problem, grid, drawn.X, mixes=every_point(grid))
    assert np.isfinite(fit.predictions).all()
    assert not fit.coefficients.any()


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("c", [0, 1])
def test_a_class_absent_from_the_training_rows_is_never_predicted(first, c):
    drawn = simulate(0, 30, 50, "multinomial")
    problem = Problem(drawn.X, drawn.y + first, "multinomial", drawn.X[:, :c], classes=4)
    grid = replace(grid_for(50), fractions=np.geomspace(1, 0.01, 300))
    predictions = solve_grid(problem, grid, drawn.X, drawn.X[:, :c]).predictions
    assert set(np.unique(predictions.argmax(axis=-1)) - first) == {0, 1, 2}
    assert np.abs(predictions).max() < 100


def test_threads_give_identical_results():
    drawn = simulate(7, 40, 300, "binomial")
    with ThreadPoolExecutor(2) as pool:
        first, *others = pool.map(
            lambda _: solve_grid(problem_of(drawn), grid_for(300), drawn.X).predictions, range(4)
        )
    for other in others:
        assert_array_equal(other, first)


def test_new_rows_must_bring_their_covariates():
    drawn = simulate(0, 20, 5, "gaussian")
    with pytest.raises(DataError, match="covariates_new"):
        solve_grid(problem_of(drawn, drawn.X[:, :1]), grid_for(5), drawn.X)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("loose", [0, 1e-3])
def test_no_fit_depends_on_where_other_paths_end(family, loose):
    problem, grid = problem_of(simulate(1, 50, 90, family)), grid_for(90, (0, 8, 30, 100))
    lengths = np.random.default_rng(0).integers(0, 7, grid.shape[:2])
    whole = solve_grid(problem, grid, problem.X[:3], loose=loose).predictions
    cut = solve_grid(problem, grid, problem.X[:3], lengths=lengths, loose=loose).predictions
    fitted = np.arange(6) < lengths[:, :, None]
    assert_allclose(cut[fitted], whole[fitted], rtol=0, atol=1e-13)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_baseline_is_the_top_of_a_path(family):
    covariates = np.random.default_rng(0).normal(size=(50, 2))
    problem = problem_of(simulate(1, 50, 9, family), covariates)
    grid = Grid(np.ones((1, 9)), np.ones(1), np.array([2.0]))
    top = solve_grid(problem, grid, problem.X[:0], mixes=every_point(grid))
    intercepts, slopes = solve_baseline(problem)
    assert_allclose(intercepts, top.intercepts[0], atol=1e-8)
    assert_allclose(slopes, top.covariate_coefficients[0], atol=1e-8)
