"""Every fit of a grid of column scales, L1 ratios and lambdas, on one training set."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from immucast.arrays import Floats
from immucast.solver.design import (
    Design,
    Mixes,
    Paths,
    arrange,
    null_fit,
    null_gradient,
    padded,
    trace,
    with_covariances,
)
from immucast.solver.kernels.compiler import aligned_zeros
from immucast.solver.kernels.workspace import GAUSSIAN
from immucast.solver.problem import Grid, GridFit, Problem, numbers, require

NEARLY_RIDGE = 0.01
PRIOR_SD = 2.5  # Of a separating covariate's coefficient, per standard deviation.


def solve_grid(
    problem: Problem,
    grid: Grid,
    X_new: ArrayLike,
    covariates_new: ArrayLike | None = None,
    mixes: ArrayLike | None = None,
) -> GridFit:
    """Fit the elastic net to X * scale at every grid point, and predict the new rows.

    `mixes` (M, S, A, L) asks for M weighted sums of the fits' coefficients. Without new rows,
    only the fits that they need are made. docs/solver.md gives the rules for the range of lambda,
    the unit of a gaussian outcome, and covariates that separate the classes.
    """
    p, c = problem.X.shape[1], problem.covariates.shape[1]
    scales = numbers(grid.scales, "The scales", None, p)
    ratios = numbers(grid.l1_ratios, "The L1 ratios", None)
    fractions = numbers(grid.fractions, "The fractions", None)
    require(((scales >= 0) & (scales <= 1)).all(), "Scales must be from 0 to 1.")
    require(((ratios >= 0) & (ratios <= 1)).all(), "L1 ratios must be from 0 to 1.")
    require(
        (fractions > 0).all() and (np.diff(fractions) <= 0).all(),
        "Fractions must fall, to above 0.",
    )
    X_new = numbers(X_new, "X_new", None, p)
    m, shape = len(X_new), (len(scales), len(ratios), len(fractions))
    if covariates_new is None or not m:
        covariates_new = np.empty((m, 0 if m else c))
    covariates_new = numbers(covariates_new, "covariates_new", m, c)
    mixes = np.empty((0, *shape)) if mixes is None else numbers(mixes, "mixes", None, *shape)

    design, residual = _fit_covariates(arrange(problem))
    # Dividing the ridge by y's spread makes the fits the same in any unit of y.
    unit = design.spread if problem.family == "gaussian" else 1.0
    l1 = np.ones((len(scales), len(design.units)))
    l1[:, design.features] = np.where(scales > 0, 1 / np.maximum(scales, 1e-60), np.inf)
    l1 *= np.where(design.units > 0, design.units, 1.0)
    lambdas = _top_lambdas(problem, design, residual, l1, ratios)[:, :, None] * fractions
    wanted = np.ones(shape, bool) if m else mixes.any(axis=0)
    lengths = (wanted * np.arange(1, shape[2] + 1)).max(axis=2, initial=0)
    # Where no lambda would select a feature, any lambda gives the null fit.
    paths = Paths(l1, l1 * l1 / unit, ratios.copy(), np.where(lambdas > 0, lambdas, 1e200), lengths)

    new_columns = design.new_columns(X_new, covariates_new)
    rotated = (ratios == 0) & (p > design.n)
    plain = replace(paths, lengths=lengths * ~rotated)
    predictions, free, coefficients, _ = trace(
        with_covariances(design), plain, _sparse(mixes * ~rotated[:, None]), new_columns, m
    )
    for s, a in np.argwhere(lengths * rotated):
        path = Paths(
            l1[[s]], paths.l2[[s]], ratios[[a]], paths.lambdas[s, a][None, None], lengths[s, [a]]
        )
        parts = _trace_ridge(design, path, _sparse(mixes[:, s, a]), new_columns, m)
        predictions[s, a] = parts[0]
        free += parts[1]
        coefficients += parts[2]
    unpenalised = design.unpenalised(free, coefficients)
    return GridFit(predictions, lambdas, unpenalised[:, 0], unpenalised[:, 1:], coefficients)


def _fit_covariates(design: Design) -> tuple[Design, Floats]:
    """Make the null fit, under a weak prior if the covariates have no finite best fit."""
    if design.n_free == 1 or design.family == GAUSSIAN:
        return null_fit(design)
    # A finite optimum barely feels these ridges, while one at infinity moves a long way.
    faint = 1e-6 * design.spread / np.sqrt(design.n)
    held, _ = null_fit(replace(design, prior=faint))
    loose, _ = null_fit(replace(held, prior=faint / 10))
    moves = (held.start - loose.start)[1:].T @ design.columns[2 : 1 + design.n_free]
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
    # No lambda empties a ridge. At |gradient|² / dispersion it explains about half of y.
    dispersion = 1.0
    if problem.family == "gaussian":
        dispersion = design.spread
    elif problem.family == "poisson":
        pearson = residual[0, : design.n] ** 2 / design.weights[: design.n]
        dispersion = pearson.sum() / (problem.weights @ problem.y or 1.0) or 1.0
    ridge_tops = 4 * (gradients**2).sum(axis=1)[:, None] / dispersion
    return np.where(ratios < NEARLY_RIDGE, np.minimum(tops, ridge_tops), tops)


def _sparse(mixes: Floats) -> Mixes:
    by_point = mixes.reshape(len(mixes), np.prod(mixes.shape[1:])).T
    points, targets = np.nonzero(by_point)
    starts = np.concatenate([[0], np.bincount(points, minlength=len(by_point)).cumsum()])
    return Mixes(len(mixes), starts, targets.copy(), by_point[points, targets])


def _trace_ridge(
    design: Design, path: Paths, mixes: Mixes, new_columns: Floats, m: int
) -> tuple[Floats, Floats, Floats]:
    """Follow a wide ridge path on the eigenvectors of X R⁻¹ X', of which there are at most n."""
    features, new_features = design.columns[design.features], new_columns[design.features]
    softness = 1 / path.l2[0, design.features]
    stride, first = features.shape[1], 1 + design.n_free
    kernel, new_kernel = np.zeros((stride, stride)), np.zeros((stride, new_columns.shape[1]))
    for start in range(0, len(features), 2048):
        rows = slice(start, start + 2048)
        softened = features[rows].T * softness[rows]
        kernel += softened @ features[rows]
        new_kernel += softened @ new_features[rows]
    values, vectors = np.linalg.eigh(kernel[: design.n, : design.n])
    kept = values > 1e-14 * values[-1]
    values, vectors = values[kept], vectors[:, kept]

    width, rows = padded(first + len(values)), slice(first, first + len(values))
    columns, new = aligned_zeros(width, stride), aligned_zeros(width, new_columns.shape[1])
    columns[:first], columns[rows, : design.n] = design.columns[:first], vectors.T
    new[:first], new[rows] = new_columns[:first], (vectors / values).T @ new_kernel[: design.n]
    units, l2 = np.zeros(width), np.ones((1, width))
    units[: rows.stop], l2[0, rows] = 1.0, 1 / values
    small = replace(
        design, columns=columns, units=units, loadings=np.empty((len(values), first - 1))
    )
    predictions, free, weights, _ = trace(small, replace(path, l1=l2, l2=l2), mixes, new, m)
    coefficients = features[:, : design.n] @ ((vectors / values) @ weights)
    return (
        predictions[0, 0],
        free,
        coefficients * (softness * design.units[design.features])[:, None],
    )
