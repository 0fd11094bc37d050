import gzip
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import ElasticNet

from benchmarks.solver_examples import FLAWS, simulate
from immucast.errors import ConvergenceError, DataError
from immucast.solver import enet_path, lambda_sequence, tracing
from immucast.solver.problem import FAMILIES
from tests.solver.reference import reference_fit

ORACLES = Path(__file__).parent / "oracles"


def fit_as_glmnet(case, dataset):
    """Return the intercepts, coefficients and lambdas of an oracle case, and its design."""
    family, y, event = case["family"], dataset["y"][case["family"]], None
    if family == "cox":
        y, event = y["time"], y["event"]
    y = np.array(y, float)
    X = np.array(dataset["X"]) * np.exp(-case["phi"] * (1 - np.array(dataset["z"])))
    w = np.array(dataset["weights"]) if case["weighted"] else np.ones(len(y))
    w /= w.sum()
    varies = np.ptp(X, axis=0) > 0
    sd = np.where(varies & case["standardize"], np.sqrt(w @ (X - w @ X) ** 2), 1)
    factors = np.array(dataset.get(case.get("penalty_factor"), np.ones(X.shape[1])))
    unit = np.sqrt(w @ (y - case["fit_intercept"] * (w @ y)) ** 2) if family == "gaussian" else 1
    problem = {
        "X": X * varies / sd,
        "y": y / unit,
        "l1_ratio": case["alpha"],
        "family": family,
        "penalty_weights": factors / factors.mean(),
        "sample_weight": w,
        "event": event,
        "fit_intercept": case["fit_intercept"],
    }
    intercepts, coefficients = enet_path(**problem, lambdas=np.array(case["lambda"]) / unit)
    lambdas = lambda_sequence(**problem, n_lambdas=6, lambda_min_ratio=case["lambda_min_ratio"])
    coefficients = np.atleast_3d(coefficients) / sd[:, None]
    return intercepts * unit, coefficients * unit, lambdas * unit, X, factors == 0


def assert_equals_glmnet(cases, datasets):
    for number, case in enumerate(cases):
        intercepts, found, lambdas, X, free = fit_as_glmnet(case, datasets[case["data"]])
        expected = np.atleast_3d(case["coef"])
        assert expected.any()
        if case["family"] == "multinomial":
            expected[:, free] -= expected[:, free].mean(axis=2, keepdims=True)
        if not case["unique_coef"]:
            found, expected = X @ found, X @ expected
        assert_allclose(found, expected, rtol=0, atol=1e-6, err_msg=f"case {number}")
        if case["family"] != "cox":
            assert_allclose(intercepts, case["intercept"], rtol=0, atol=1e-6)
        # For ridge alone, glmnet leaves unpenalised features out of its null fit.
        if case["alpha"] > 0 or not free.any():
            assert_allclose(lambdas, case["lambda"], rtol=1e-6, err_msg=f"case {number}")


@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial", "poisson", "cox"])
def test_simulated_cases_equal_glmnet(family):
    oracle = json.loads((ORACLES / "glmnet.json").read_text())
    cases = [case for case in oracle["cases"] if case["family"] == family]
    assert len(cases) == 5
    assert_equals_glmnet(cases, oracle["datasets"])


def test_all_218_glmnet_cases_hold(data):
    folder = data / "oracles" / "glmnet"
    cases = json.loads(gzip.decompress((folder / "cases.json.gz").read_bytes()))
    assert len(cases) == 218
    assert_equals_glmnet(cases, json.loads((folder / "datasets.json").read_text()))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("n", "p", "l1_ratio"), [(60, 10, 1), (20, 70, 0.05), (25, 40, 0.7)])
def test_fits_equal_those_of_the_reference_solver(family, n, p, l1_ratio):
    problem = simulate(0, n, p, family, {"weighted"})
    factors = np.random.default_rng(0).uniform(0.5, 2, p)
    options = {"sample_weight": problem.weights, "event": problem.event, "penalty_weights": factors}
    lambdas = lambda_sequence(problem.X, problem.y, l1_ratio, family, n_lambdas=5, **options)[1:4]
    path = enet_path(problem.X, problem.y, l1_ratio, lambdas, family, **options)
    for penalty, intercept, beta in zip(np.outer(lambdas, factors), *path, strict=True):
        expected = reference_fit(problem, penalty * l1_ratio, penalty * (1 - l1_ratio))
        assert expected[1].any()
        if family == "multinomial":  # The classes' effects are defined up to a common shift.
            beta, expected = beta - beta[:, :1], (expected[0], expected[1] - expected[1][:, :1])
        assert_allclose(intercept, expected[0].squeeze(), rtol=0, atol=1e-7)
        assert_allclose(beta, expected[1].squeeze(), rtol=0, atol=1e-7)


def worst_violation(problem, l1_ratio, n_lambdas, smallest=0.01, factors=None):
    options = {"family": problem.family, "sample_weight": problem.weights, "event": problem.event}
    options["penalty_weights"] = factors = (
        np.ones(problem.X.shape[1]) if factors is None else factors
    )
    lambdas = lambda_sequence(
        problem.X, problem.y, l1_ratio, n_lambdas=n_lambdas, lambda_min_ratio=smallest, **options
    )
    intercepts, coefficients = enet_path(problem.X, problem.y, l1_ratio, lambdas, **options)
    return problem.path_violation(intercepts, coefficients, lambdas, l1_ratio, factors)


@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=300)
@given(
    seed=st.integers(0, 2**32 - 1),
    n=st.integers(6, 70),
    p=st.integers(2, 150),
    flaws=st.sets(st.sampled_from(FLAWS)),
    l1_ratio=st.sampled_from([0, 1e-4, 0.05, 0.5, 0.9, 0.9999, 1 - 1e-9, 1]) | st.floats(0, 1),
    phi=st.sampled_from([0, 0, 3, 100]),
    n_lambdas=st.sampled_from([2, 5, 20]),
    smallest=st.sampled_from([0.01, 1e-4]),
    n_free=st.sampled_from([0, 0, 1]),
)
def test_every_fit_meets_the_optimality_conditions(
    family, seed, n, p, flaws, l1_ratio, phi, n_lambdas, smallest, n_free
):
    problem = simulate(seed, n, p, family, flaws)
    rng = np.random.default_rng(seed)
    problem.X *= np.exp(-phi * rng.choice([0, 0.2, 0.6, 1], p))
    factors = rng.uniform(0.5, 2, p)
    factors[:n_free] = 0
    assert worst_violation(problem, l1_ratio, n_lambdas, smallest, factors) <= 1e-8


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("n", "p"), [(330, 260), (150, 900)])
@pytest.mark.parametrize("l1_ratio", [0, 0.1, 0.8, 1])
def test_problems_large_enough_to_keep_an_old_factor_are_as_exact(family, n, p, l1_ratio):
    problem = simulate(1, n, p, family, {"duplicate"} if l1_ratio == 0.8 else ())
    assert worst_violation(problem, l1_ratio, 25) <= 1e-8


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("l1_ratio", [0.9999, 1])
@pytest.mark.parametrize("n", [5, 8])
def test_thousands_of_tied_binary_features_on_a_few_rows_converge(family, l1_ratio, n):
    assert worst_violation(simulate(n, n, 2000, family, {"binary"}), l1_ratio, 10) <= 1e-8


def test_duplicates_share_their_weight_under_a_ridge_and_the_lasso_takes_one():
    problem = simulate(0, 30, 5, "gaussian")
    X = np.tile(problem.X, 3)
    shared = enet_path(X, problem.y, 0.5, [0.02])[1].reshape(3, 5)
    chosen = enet_path(X, problem.y, 1, [0.02])[1].reshape(3, 5)
    assert_allclose(shared[1:], shared[:2], atol=1e-8)
    assert np.count_nonzero(chosen, axis=0).max() == 1


@pytest.mark.parametrize("l1_ratio", [0, 0.02, 0.3])
def test_many_classes_are_as_exact(l1_ratio):
    problem = simulate(3, 120, 500, "multinomial")
    problem.y = problem.X[:, :160:20].argmax(axis=1) * 1.0
    assert worst_violation(problem, l1_ratio, 15, 1e-4) <= 1e-8


@pytest.mark.parametrize("family", ["binomial", "multinomial", "poisson", "cox", "ordinal"])
@settings(max_examples=100)
@given(
    seed=st.integers(0, 2**32 - 1),
    n=st.integers(6, 30),
    n_free=st.integers(1, 3),
    l1_ratio=st.sampled_from([0, 0.5, 1]),
)
def test_unpenalised_columns_that_separate_the_outcomes_converge(family, seed, n, n_free, l1_ratio):
    problem = simulate(seed, n, 25, family, {"separable"})
    problem.X[:, 0] = np.random.default_rng(seed).random(n) < 0.2
    assert worst_violation(problem, l1_ratio, 60, 1e-4, 1.0 * (np.arange(25) >= n_free)) <= 1e-8


def test_gaussian_fit_equals_scikit_learn():
    problem = simulate(0, 40, 100, "gaussian")
    oracle = ElasticNet(0.1, l1_ratio=0.7, tol=1e-13, max_iter=100_000).fit(problem.X, problem.y)
    intercepts, coefficients = enet_path(problem.X, problem.y, 0.7, [0.1])
    assert oracle.coef_.any()
    assert_allclose(coefficients[0], oracle.coef_, atol=1e-8)
    assert_allclose(intercepts[0], oracle.intercept_, atol=1e-8)


def test_fits_come_in_the_order_of_the_lambdas():
    problem = simulate(0, 30, 50, "binomial")
    _, falling = enet_path(problem.X, problem.y, 0.5, [0.2, 0.1, 0.05], "binomial")
    _, mixed = enet_path(problem.X, problem.y, 0.5, [0.1, 0.05, 0.2, 0.1], "binomial")
    assert_allclose(mixed, falling[[1, 2, 0, 1]], atol=1e-8)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_first_lambda_is_the_least_that_selects_nothing(family):
    problem = simulate(2, 40, 60, family)
    options = {"family": family, "event": problem.event}
    top = lambda_sequence(problem.X, problem.y, 0.5, **options)[0]
    _, coefficients = enet_path(problem.X, problem.y, 0.5, [top, top * 0.9999], **options)
    assert not coefficients[0].any()
    assert coefficients[1].any()


@pytest.mark.parametrize("family", FAMILIES)
def test_whole_weights_equal_repeated_rows(family):
    problem = simulate(4, 30, 20, family)
    counts = np.arange(30) % 3
    rows = np.repeat(np.arange(30), counts)
    event = problem.event if problem.event is None else problem.event[rows]
    _, repeated = enet_path(problem.X[rows], problem.y[rows], family=family, event=event)
    _, weighted = enet_path(
        problem.X, problem.y, family=family, event=problem.event, sample_weight=counts
    )
    assert_allclose(weighted, repeated, atol=1e-6)


@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_the_lasso_is_the_same_in_any_unit(unit):
    problem = simulate(5, 30, 80, "gaussian")
    _, expected = enet_path(problem.X, problem.y, 1)
    assert_allclose(enet_path(problem.X * unit, problem.y, 1)[1] * unit, expected, atol=1e-8)
    assert_allclose(enet_path(problem.X, problem.y * unit, 1)[1] / unit, expected, atol=1e-8)


def test_memory_layout_does_not_matter_and_inputs_stay_unchanged():
    problem = simulate(6, 20, 30, "gaussian")
    X = np.asfortranarray(problem.X)
    X.flags.writeable = problem.y.flags.writeable = False
    assert_array_equal(enet_path(X, problem.y)[1], enet_path(problem.X.tolist(), problem.y)[1])


def test_a_constant_outcome_gives_its_value():
    intercepts, coefficients = enet_path(simulate(0, 12, 30, "gaussian").X, np.full(12, 0.3))
    assert_allclose(intercepts, 0.3)
    assert not coefficients.any()


def test_an_unconverged_fit_is_an_error(monkeypatch):
    monkeypatch.setattr(tracing, "TOLERANCE", 1e-30)
    problem = simulate(0, 20, 30, "gaussian")
    with pytest.raises(ConvergenceError, match=r"lambda 0\.01"):
        enet_path(problem.X, problem.y, 0.5, [0.01])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": [[1, np.nan], [2, 3], [4, 5]]}, "Column 1 of X"),
        ({"X": [[np.inf, 1], [2, 3], [4, 5]]}, "Column 0 of X"),
        ({"X": [["a", 1], [2, 3], [4, 5]]}, "numbers only"),
        ({"X": [1, 2, 3]}, "shape"),
        ({"X": np.empty((0, 2)), "y": []}, "no rows"),
        ({"y": [0, 1]}, "shape"),
        ({"y": [0, 1, np.nan]}, "missing"),
        ({"family": "gamma"}, "no family"),
        ({"family": "binomial"}, "0 or 1"),
        ({"family": "poisson", "y": [1, -1, 2]}, "negative"),
        ({"family": "multinomial", "y": [0, 0.5, 1]}, "class codes"),
        ({"family": "multinomial", "y": [0, 1, 1e12]}, "class codes"),
        ({"family": "ordinal", "y": [0, -1, 1]}, "class codes"),
        ({"family": "ordinal", "fit_intercept": False}, "intercepts"),
        ({"family": "cox"}, "event"),
        ({"family": "cox", "event": [1, 2, 0]}, "censored"),
        ({"event": [1, 1, 0]}, "only for cox"),
        ({"l1_ratio": 1.5}, "l1_ratio"),
        ({"l1_ratio": np.nan}, "l1_ratio"),
        ({"lambdas": [0.1, 0]}, "above 0"),
        ({"lambdas": []}, "at least one"),
        ({"n_lambdas": 0}, "n_lambdas"),
        ({"lambda_min_ratio": 2}, "lambda_min_ratio"),
        ({"penalty_weights": [1, -1]}, "negative"),
        ({"sample_weight": [0, 0, 0]}, "not all 0"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(DataError, match=message):
        enet_path(**{"X": [[1, 2], [2, 1], [4, 4]], "y": [0, 1, 2]} | change)
