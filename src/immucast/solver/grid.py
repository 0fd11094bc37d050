"""Every fit of a grid of column scales, L1 ratios and lambdas, on one training set."""

from copy import copy
from dataclasses import fields, replace
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from immucast.arrays import Floats, Ints
from immucast.solver.design import Design, arrange, with_covariances
from immucast.solver.kernels.workspace import GAUSSIAN
from immucast.solver.ordinal import with_thresholds
from immucast.solver.problem import Grid, GridFit, Problem, numbers, require
from immucast.solver.ridge import trace_ridge
from immucast.solver.tracing import Mixes, Paths, null_fit, null_gradient, trace

NEARLY_RIDGE = 0.01
PRIOR_SD = 2.5  # Of a separating covariate's coefficient, per standard deviation.


def solve_grid(
    problem: Problem,
    grid: Grid,
    X_new: ArrayLike,
    covariates_new: ArrayLike | None = None,
    mixes: ArrayLike | None = None,
    *,
    lengths: Ints | None = None,
    loose: float = 0.0,
) -> GridFit:
    """Fit the elastic net to X * scale at every grid point, and predict the new rows.

    The fits themselves are not kept, so memory does not grow with the grid times the features.
    docs/solver.md gives the rules for the range of λ, the unit of a gaussian outcome, and
    covariates that separate the classes.

    Parameters
    ----------
    problem : Problem
        The training rows, with p features and c covariates.
    grid : Grid
        S rows of column scales, A L1 ratios and L fractions of the top λ.
    X_new : array of shape (m, p)
        The rows to predict. With none, only the fits that `mixes` needs are made.
    covariates_new : array of shape (m, c), optional
        Their covariates, if the problem has any.
    mixes : array of shape (M, S, A, L), optional
        Weights over the grid, for M weighted sums of the fits' coefficients.
    lengths : array of shape (S, A), optional
        How many lambdas of each path to fit. The predictions past them mean nothing.
    loose : float, default 0
        Stop each fit once its optimality residual is this share of the size of y − fit. At 0,
        every fit is exact.

    Returns
    -------
    GridFit
        The new rows' linear predictors at every point, the lambdas, and each mix's coefficients.

    Examples
    --------
    Fit a lasso at two lambdas, and average the two models:

    >>> problem = Problem([[1, 1], [1, -1], [-1, 1], [-1, -1]], [14, 12, 8, 6], "gaussian")
    >>> grid = Grid(np.ones((1, 2)), np.array([1.0]), np.array([1.0, 0.5]))
    >>> fit = solve_grid(problem, grid, [[2, 0]], mixes=np.full((1, 1, 1, 2), 0.5))
    >>> fit.predictions.ravel().round(6).tolist()
    [10.0, 13.0]
    >>> fit.coefficients.ravel().round(6).tolist()
    [0.75, 0.0]
    """
    p, c = problem.X.shape[1], problem.covariates.shape[1]
    if grid.scales.shape[1] != p:
        numbers(grid.scales, "The scales", None, p)
    X_new = numbers(X_new, "X_new", None, p)
    m, shape = len(X_new), grid.shape
    if covariates_new is None or not m:
        covariates_new = np.empty((m, 0 if m else c))
    covariates_new = numbers(covariates_new, "covariates_new", m, c)
    mixes = np.empty((0, *shape)) if mixes is None else numbers(mixes, "mixes", None, *shape)

    _keep_freed_memory()
    if lengths is None:
        lengths = np.full(shape[:2], shape[2])
    require(np.shape(lengths) == shape[:2], "Give one length for each scale and L1 ratio.")
    lengths = np.minimum(lengths, shape[2], dtype=np.int64, order="C")
    if not m:
        wanted = (mixes.any(axis=0) * np.arange(1, shape[2] + 1)).max(axis=2, initial=0)
        lengths = np.minimum(lengths, wanted)
    if (used := grid.used).all():
        return _solve(problem, grid, X_new, covariates_new, mixes, lengths, loose)
    narrow = copy(problem)
    narrow.X = problem.X[:, used]
    grid = replace(grid, scales=grid.scales[:, used])
    fit = _solve(narrow, grid, X_new[:, used], covariates_new, mixes, lengths, loose)
    coefficients = np.zeros((len(mixes), p, fit.coefficients.shape[2]))
    coefficients[:, used] = fit.coefficients
    return replace(fit, coefficients=coefficients)


@cache
def _keep_freed_memory() -> None:
    """Free one large block, after which glibc keeps up to twice as much for reuse.

    Otherwise it hands each training set's arrays back to the system, and getting the pages again
    takes up to a third of a search. The block is never touched, and the rule ends at 32 MiB.
    """
    np.empty(31 * 2**20, np.uint8)


def _solve(
    problem: Problem,
    grid: Grid,
    X_new: Floats,
    covariates_new: Floats,
    mixes: Floats,
    lengths: Ints,
    loose: float,
) -> GridFit:
    # The kernels are exact for an outcome near 1, and a power of two changes no digit.
    if problem.family == "gaussian" and abs(power := np.frexp(np.ptp(problem.y))[1]) > 16:
        scaled = copy(problem)
        scaled.y = np.ldexp(problem.y, -power)
        fit = _solve(scaled, grid, X_new, covariates_new, mixes, lengths, loose)
        return GridFit(*(np.ldexp(getattr(fit, one.name), power) for one in fields(fit)))
    design, residual = _start(problem, X_new, covariates_new)
    l1 = np.ones((len(grid.scales), len(design.units)))
    l1[:, design.features] = grid.l1_weights
    l1 *= np.where(design.units > 0, design.units, 1.0)
    # Dividing the ridge by y's spread makes the fits the same in any unit of y.
    l2 = l1 * l1 / (design.spread if problem.family == "gaussian" else 1.0)
    ratios, ridges = grid.l1_ratios, []
    lambdas = _top_lambdas(problem, design, residual, l1, ratios)[:, :, None] * grid.fractions
    traced_mixes = mixes
    if design.n_features > design.n and not ratios.all():
        wide_ridge = (ratios == 0) & lambdas.any(axis=2)
        ridges = np.argwhere(lengths * wide_ridge).tolist()
        lengths, traced_mixes = lengths * ~wide_ridge, mixes * ~wide_ridge[:, :, None]
    # Where no lambda would select a feature, any lambda gives the null fit.
    paths = Paths(l1, l2, ratios, np.where(lambdas > 0, lambdas, 1e200), lengths, loose)
    predictions, free, coefficients, _ = trace(
        with_covariances(design), paths, Mixes.from_dense(traced_mixes)
    )
    for s, a in ridges:
        ridge = trace_ridge(design, l2[s], lambdas[s, a], mixes[:, s, a])
        predictions[s, a] = ridge.predictions
        free += ridge.free
        coefficients += ridge.coefficients
    if problem.family == "ordinal":
        m = len(X_new)
        predictions = predictions[..., :m, :] + predictions[..., None, m:, 0]
    return GridFit(predictions, lambdas, *_models(problem, design, free, coefficients))


def solve_baseline(problem: Problem) -> tuple[Floats, Floats]:
    """Return the intercepts and the covariates' coefficients of the model without features."""
    bare = copy(problem)
    bare.X = problem.X[:, :0]
    design, _ = _start(bare, bare.X[:0], bare.covariates[:0])
    none = np.zeros((1, 0, len(design.y)))
    intercepts, slopes, _ = _models(problem, design, design.start[None], none)
    return intercepts[0], slopes[0]


def _start(problem: Problem, X_new: Floats, covariates_new: Floats) -> tuple[Design, Floats]:
    design = arrange(problem, X_new, covariates_new)
    if problem.family == "ordinal":
        design = with_thresholds(design, problem.classes)
    return _fit_covariates(design)


def _models(
    problem: Problem, design: Design, free: Floats, coefficients: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return each mix's intercepts, covariates' coefficients and features' coefficients."""
    unpenalised = design.unpenalised(free, coefficients)
    if problem.family != "ordinal":
        return unpenalised[:, 0], unpenalised[:, 1:], coefficients
    count = problem.classes - 1
    slopes = unpenalised[:, count:].repeat(count, axis=2)
    return unpenalised[:, :count, 0], slopes, coefficients.repeat(count, axis=2)


def _fit_covariates(design: Design) -> tuple[Design, Floats]:
    """Make the null fit, under a weak prior if the covariates have no finite best fit."""
    if design.n_free == design.n_intercepts or design.family == GAUSSIAN:
        return null_fit(design)
    # Fit under a faint ridge, then under a tenth of it. A finite optimum hardly moves between the
    # two, but the coefficients of covariates that separate the outcomes keep growing.
    faint = 1e-6 * design.spread / np.sqrt(design.n)
    held, _ = null_fit(replace(design, prior=faint))
    loose, _ = null_fit(replace(held, prior=faint / 10))
    first = design.n_intercepts
    moves = (held.start - loose.start)[first:].T @ design.columns[1 + first : 1 + design.n_free]
    if len(moves) > 1:
        moves -= moves.mean(axis=0)
    if np.abs(moves).max() < 0.1:
        return null_fit(replace(loose, prior=0.0))
    return null_fit(replace(design, prior=1 / (design.n * PRIOR_SD) ** 2))


def _top_lambdas(
    problem: Problem, design: Design, residual: Floats, l1: Floats, ratios: Floats
) -> Floats:
    """Return the first lambda of each path, as (scales, ratios)."""
    gradients = null_gradient(design, residual) / l1
    tops = gradients.max(axis=1)[:, None] / np.maximum(ratios, 1e-30)
    if ratios.min(initial=1) >= NEARLY_RIDGE:
        return tops
    # A ridge has no lambda at which all coefficients are 0. At |gradient|² / dispersion it explains
    # about half of y, so its path starts at four times that.
    dispersion = 1.0
    if problem.family == "gaussian":
        dispersion = design.spread
    elif problem.family == "poisson":
        pearson = residual[0, : design.n] ** 2 / design.weights[: design.n]
        dispersion = pearson.sum() / (problem.weights @ problem.y or 1.0) or 1.0
    ridge_tops = 4 * (gradients**2).sum(axis=1)[:, None] / dispersion
    return np.where(ratios < NEARLY_RIDGE, np.minimum(tops, ridge_tops), tops)
