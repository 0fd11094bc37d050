"""One elastic-net path, with every coefficient."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from immucast.arrays import Floats
from immucast.solver.design import Design, arrange, with_covariances
from immucast.solver.ordinal import with_thresholds
from immucast.solver.problem import Problem, numbers, require
from immucast.solver.tracing import Mixes, Paths, null_fit, null_gradient, trace


def enet_path(
    X: ArrayLike,
    y: ArrayLike,
    l1_ratio: float = 0.5,
    lambdas: ArrayLike | None = None,
    family: str = "gaussian",
    *,
    n_lambdas: int = 100,
    lambda_min_ratio: float = 0.01,
    penalty_weights: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    event: ArrayLike | None = None,
    fit_intercept: bool = True,
) -> tuple[Floats, Floats]:
    """Fit the elastic net exactly at each λ, on X as given.

    Each fit minimises mean(loss) + λ Σ v_j (α |β_j| + (1 − α) β_j² / 2). The loss is minus the
    family's log likelihood; for gaussian it is half the squared error.

    Parameters
    ----------
    X : array of shape (n, p)
        The features, without missing values. They are not standardised here.
    y : array of shape (n,)
        Numbers (gaussian), 0 or 1 (binomial), class codes from 0 (multinomial; for ordinal, in
        order), counts (poisson) or times (cox).
    l1_ratio : float
        α, from 0 (ridge) to 1 (lasso).
    lambdas : array of shape (L,), optional
        Above 0, in any order. By default, those of `lambda_sequence`.
    family : {"gaussian", "binomial", "multinomial", "poisson", "cox", "ordinal"}
        The kind of outcome.
    n_lambdas, lambda_min_ratio : int, float
        Without `lambdas`: how many to fit, and the last as a share of the first.
    penalty_weights : array of shape (p,), optional
        v, by default 1. A column with weight 0 is not penalised.
    sample_weight : array of shape (n,), optional
        A whole weight equals so many copies of the row.
    event : array of shape (n,), optional
        For cox alone: 1 where the time is an event, and 0 where it is censored.
    fit_intercept : bool
        Whether to fit an unpenalised intercept. The cox family's is always 0, and the ordinal
        family needs its own.

    Returns
    -------
    intercepts : array of shape (L,)
        In the order of `lambdas`. The multinomial family adds a last axis of classes, and the
        ordinal family one of thresholds, with P(y > k) = expit(intercept[k] + X β).
    coefficients : array of shape (L, p)
        The multinomial family adds a last axis of classes.

    Raises
    ------
    DataError
        If an argument has the wrong shape or values.
    ConvergenceError
        If a fit does not meet the optimality conditions.

    Examples
    --------
    The lasso shrinks the effects 3 and 1 by λ, and drops one that is smaller than λ:

    >>> X = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
    >>> intercepts, coefficients = enet_path(X, [14, 12, 8, 6], l1_ratio=1, lambdas=[2, 0.5])
    >>> intercepts.round(6).tolist(), coefficients.round(6).tolist()
    ([10.0, 10.0], [[1.0, 0.0], [2.5, 0.5]])
    """
    _refuse_shuffled(X, y=y, sample_weight=sample_weight, event=event)
    problem = Problem(X, y, family, weights=sample_weight, event=event)
    design, weights = _prepare(problem, l1_ratio, penalty_weights, fit_intercept)
    if lambdas is None:
        design, lambdas = _sequence(design, weights, l1_ratio, n_lambdas, lambda_min_ratio)
    lambdas = numbers(np.atleast_1d(lambdas), "lambdas", None)
    count = len(lambdas)
    require(count and lambdas.min() > 0, "Give at least one lambda, and only lambdas above 0.")

    order = np.argsort(-lambdas, kind="stable")
    l1 = (weights * design.units)[None]
    ratios, lengths = np.array([float(l1_ratio)]), np.array([count])
    paths = Paths(l1, l1 * design.units, ratios, lambdas[None, None, order].copy(), lengths)
    each = Mixes(count, np.arange(count + 1), order, np.ones(count))
    _, free, coefficients, _ = trace(with_covariances(design), paths, each)
    unpenalised = design.unpenalised(free, coefficients)
    if family == "multinomial":
        unpenalised -= unpenalised.mean(axis=2, keepdims=True)
    is_free = weights[design.features] == 0
    intercepts, slopes = np.split(unpenalised, [unpenalised.shape[1] - is_free.sum()], axis=1)
    coefficients[:, is_free] = slopes
    if family == "multinomial":
        return intercepts[:, 0], coefficients
    if family == "ordinal":
        return intercepts[:, :, 0], coefficients[:, :, 0]
    return intercepts[:, 0, 0] * (family != "cox"), coefficients[:, :, 0]


def lambda_sequence(
    X: ArrayLike,
    y: ArrayLike,
    l1_ratio: float = 0.5,
    family: str = "gaussian",
    *,
    n_lambdas: int = 100,
    lambda_min_ratio: float = 0.01,
    penalty_weights: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    event: ArrayLike | None = None,
    fit_intercept: bool = True,
) -> Floats:
    """Return lambdas that fall geometrically from the least at which no feature is selected.

    As in glmnet, an `l1_ratio` under 0.001 counts as 0.001. If no lambda would select a feature,
    they start at 1.

    Parameters
    ----------
    X, y, l1_ratio, family, penalty_weights, sample_weight, event, fit_intercept
        The problem, as `enet_path` takes it.
    n_lambdas : int
        How many to return.
    lambda_min_ratio : float
        The last as a share of the first.

    Returns
    -------
    array of shape (n_lambdas,)
        The lambdas, largest first.

    Examples
    --------
    >>> X = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
    >>> lambda_sequence(X, [14, 12, 8, 6], l1_ratio=1, n_lambdas=3).round(6).tolist()
    [3.0, 0.3, 0.03]
    """
    problem = Problem(X, y, family, weights=sample_weight, event=event)
    design, weights = _prepare(problem, l1_ratio, penalty_weights, fit_intercept)
    return _sequence(design, weights, l1_ratio, n_lambdas, lambda_min_ratio)[1]


def _refuse_shuffled(X: Any, **others: Any) -> None:
    """Rows pair by position here, which pandas objects with their labels reordered do not mean."""
    for name, other in others.items():
        if hasattr(X, "iloc") and hasattr(other, "iloc") and not X.index.equals(other.index):
            require(
                set(X.index) != set(other.index),
                f"{name} has the rows of X in another order. Give {name}.loc[X.index].",
            )


def _prepare(
    problem: Problem, l1_ratio: float, penalty_weights: ArrayLike | None, fit_intercept: bool
) -> tuple[Design, Floats]:
    """Return the design, and the penalty weight of each of its `columns`."""
    require(0 <= l1_ratio <= 1, f"l1_ratio is {l1_ratio}, but it must be from 0 to 1.")
    given: Floats | float = 1.0
    if penalty_weights is not None:
        given = numbers(penalty_weights, "penalty_weights", problem.X.shape[1])
        require((given >= 0).all(), "penalty_weights must not be negative.")
        problem.covariates = numbers(problem.X[:, given == 0], "X", None, None)
    design = arrange(problem, problem.X[:0], problem.covariates[:0], fit_intercept)
    if problem.family == "ordinal":
        require(fit_intercept, "The ordinal family cannot be fitted without its intercepts.")
        design = with_thresholds(design, problem.classes)
    weights = np.zeros(len(design.units))
    weights[design.features] = given
    design.units[design.features] *= given != 0
    return design, weights


def _sequence(
    design: Design, weights: Floats, l1_ratio: float, count: int, smallest: float
) -> tuple[Design, Floats]:
    require(count >= 1 and count == int(count), "n_lambdas must be a whole number from 1 up.")
    require(0 < smallest <= 1, "lambda_min_ratio must be above 0 and at most 1.")
    design, residual = null_fit(design)
    l1 = weights * design.units
    top = (null_gradient(design, residual) / np.where(l1 > 0, l1, np.inf)).max()
    top = top / max(l1_ratio, 0.001) or 1.0
    return design, top * smallest ** (np.arange(count) / max(count - 1, 1))
