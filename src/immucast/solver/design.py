"""A problem in the form that the kernels take, and the one call that runs them.

The unpenalised columns become an orthonormal basis, and each feature loses its part in their span
and gets unit length. That changes no fit, and makes one tolerance right for every feature.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from immucast.arrays import Floats, Ints
from immucast.errors import ConvergenceError, DataError
from immucast.solver.kernels import workspace as codes
from immucast.solver.kernels.compiler import aligned_zeros
from immucast.solver.kernels.paths import LAYOUT, STANDARDISE, TRACE, run
from immucast.solver.problem import Problem

# The largest optimality residual, for a standardised feature and outcome.
TOLERANCE = 1e-10
CODES = {
    "gaussian": codes.GAUSSIAN,
    "binomial": codes.BINOMIAL,
    "poisson": codes.POISSON,
    "multinomial": codes.MULTINOMIAL,
    "cox": codes.COX,
}
NOTHING = np.zeros((0, 0))


def padded(count: int) -> int:
    return (count + 7) & -8


@dataclass(frozen=True, slots=True, eq=False)
class Paths:
    """Path (s, a) has the penalty lambda (ratios[a] l1[s] |b| + (1 - ratios[a]) l2[s] b² / 2)."""

    l1: Floats
    l2: Floats
    ratios: Floats
    lambdas: Floats
    lengths: Ints


@dataclass(frozen=True, slots=True, eq=False)
class Mixes:
    """Sparse weights: grid point g owns the entries from `starts[g]` to `starts[g + 1]`."""

    count: int
    starts: Ints
    targets: Ints
    weights: Floats


@dataclass(frozen=True, slots=True, eq=False)
class Design:
    """The arrays that `kernels.workspace.Workspace` describes, and the way back from them."""

    family: int
    n: int
    columns: Floats
    units: Floats
    y: Floats  # (classes, stride)
    weights: Floats
    deaths: Floats
    spread: float  # The size of the residual, to which the tolerance is relative.
    to_basis: Floats  # (1 + covariates, free): from the intercept and covariates to the basis.
    loadings: Floats  # (features, free): each feature's part in the basis.
    has_intercept: bool  # If so, it is the first of the basis.
    start: Floats  # (free, classes). For gaussian it is exact, and y is what it leaves.
    prior: float = 0.0

    @property
    def n_features(self) -> int:
        return self.loadings.shape[0]

    @property
    def n_free(self) -> int:
        return self.loadings.shape[1]

    @property
    def features(self) -> slice:
        """The rows of `columns` that are penalised."""
        return slice(1 + self.n_free, 1 + self.n_free + self.n_features)

    def new_columns(self, X: Floats, covariates: Floats) -> Floats:
        """Express new rows as `columns` expresses the training rows."""
        basis = (self.to_basis[0] + covariates @ self.to_basis[1:]).T
        columns = aligned_zeros(len(self.columns), padded(len(X)))
        columns[1 : 1 + self.n_free, : len(X)] = basis
        features = columns[self.features, : len(X)]
        np.subtract(X.T, self.loadings @ basis, out=features)
        features *= self.units[self.features, None]
        return columns

    def unpenalised(self, free: Floats, coefficients: Floats) -> Floats:
        """Return the intercept and the covariates' coefficients, as (mixes, 1 + c, classes)."""
        return self.to_basis @ (free - self.loadings.T @ coefficients)


def orthonormal_basis(covariates: Floats, weights: Floats, intercept: bool) -> Floats:
    """Return the map from (1, covariates) to columns that are orthonormal under the weights."""
    constant = np.eye(1 + covariates.shape[1], int(intercept))
    if not covariates.shape[1]:
        return constant
    means = weights @ covariates * intercept
    centred = (covariates - means) * np.sqrt(weights)[:, None]
    lengths = np.linalg.norm(centred, axis=0)
    lengths[lengths <= 1e-13 * np.abs(means) + 1e-150] = np.inf
    _, values, directions = np.linalg.svd(centred / lengths, full_matrices=False)
    kept = values > 1e-10
    slopes = directions[kept].T / values[kept] / lengths[:, None]
    return np.hstack([constant, np.vstack([-means @ slopes, slopes])])


def arrange(problem: Problem, intercept: bool = True) -> Design:
    """Bring a problem into the kernels' form."""
    family, outcome, weights = CODES[problem.family], problem.y, problem.weights
    rows: Any = slice(None) if weights.all() else np.flatnonzero(weights)
    if family == codes.COX:
        rows = np.argsort(-outcome, kind="stable")
        rows, intercept = rows[weights[rows] > 0], True
    outcome, weights, covariates = outcome[rows], weights[rows], problem.covariates[rows]
    n, p = len(outcome), problem.X.shape[1]

    # A gaussian loss takes its weights into the rows. The others keep them, so any basis serves.
    gaussian = family == codes.GAUSSIAN
    to_basis = orthonormal_basis(covariates, weights if gaussian else np.full(n, 1 / n), intercept)
    free, stride = to_basis.shape[1], padded(n)
    row_scales, row_weights, deaths = aligned_zeros(3, stride)
    row_scales[:n] = np.sqrt(weights) if gaussian else 1.0
    row_weights[:n] = weights
    if not gaussian:
        to_basis = to_basis / np.sqrt(n)
    columns = aligned_zeros(padded(1 + free + p), stride)
    basis = columns[1 : 1 + free, :n]
    basis[:] = (to_basis[0] + covariates @ to_basis[1:]).T * row_scales[:n]
    columns[1 + free : 1 + free + p, :n] = problem.X[rows].T
    units, loadings = np.zeros(len(columns)), np.empty((p, free))
    units[1 : 1 + free] = 1.0
    values = {"task": STANDARDISE, "stride": stride, "n_free": free, "n_features": p}
    arrays = {"columns": columns, "units": units, "weights": row_scales, "coefficients": loadings}
    _memory, location = LAYOUT.pack(values | arrays, {})
    if (column := run(location)) >= 0:
        raise DataError(
            f"Column {column} of X has a missing, infinite or enormous value. "
            "Impute or rescale it first."
        )

    y = aligned_zeros(problem.classes, stride)
    y[:, :n] = outcome == np.arange(len(y))[:, None] if len(y) > 1 else outcome
    start, spread = np.zeros((free, len(y))), n**-0.5
    if gaussian:
        y *= row_scales
        size = float(np.linalg.norm(y))
        start = basis @ y[:, :n].T
        y[:, :n] -= start.T @ basis
        spread = float(np.linalg.norm(y))
        if spread <= 1e-13 * size:
            y[:], spread = 0.0, 1.0
    elif family == codes.POISSON:
        mean = float(weights @ outcome) or 1.0
        spread *= mean
        start[: int(intercept)] = np.log(mean) * np.sqrt(n)
    elif family == codes.COX:
        y[0, :n] = weights * problem.event[rows]
        last_of_time = np.searchsorted(-outcome, -outcome, side="right") - 1
        deaths[:n] = np.bincount(last_of_time, y[0, :n], n)
        row_weights[:n] = np.log(weights)
    return Design(
        family,
        n,
        columns,
        units,
        y,
        row_weights,
        deaths,
        spread,
        to_basis,
        loadings,
        intercept,
        start,
    )


def with_covariances(design: Design) -> Design:
    """For a tall gaussian problem, swap X for X'X, so that no step touches the samples."""
    if design.family != codes.GAUSSIAN or design.n_features > design.n:
        return design
    width = len(design.columns)
    gram, y = aligned_zeros(width, width), aligned_zeros(1, width)
    np.matmul(design.columns, design.columns.T, out=gram)
    np.matmul(design.y, design.columns.T, out=y)
    return replace(design, family=codes.COVARIANCE, columns=gram, y=y)


def trace(
    design: Design, paths: Paths, mixes: Mixes, new_columns: Floats = NOTHING, n_new: int = 0
) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the predictions, the mixes' free and penalised coefficients, and the last residual."""
    (width, stride), classes = design.columns.shape, len(design.y)
    quadratic = design.family <= codes.COVARIANCE
    # Adding one number to every class changes nothing, so the commonest class is held at 0,
    # unless a prior does that work.
    held = design.y.sum(axis=1).argmax() if classes > 1 else None
    terms = [
        (label, row)
        for row in range(design.family == codes.COX, 0 if quadratic else design.n_free)
        for label in range(classes)
        if label != held or (design.prior and row >= design.has_intercept)
    ]
    blocks = max(classes - 1, 1)
    rank = min(blocks * stride, classes * design.n_features)
    capacity = padded(rank + rank // 8 + len(terms) + 16)
    predictions = np.zeros((*paths.lambdas.shape, n_new, classes))
    free = np.zeros((mixes.count, design.n_free, classes))
    coefficients = np.zeros((mixes.count, design.n_features, classes))
    residual = aligned_zeros(classes, stride)
    values = {
        "task": TRACE,
        "family": design.family,
        "n": design.n,
        "stride": stride,
        "classes": classes,
        "blocks": blocks,
        "n_free": design.n_free,
        "n_features": design.n_features,
        "width": width,
        "columns": design.columns,
        "units": design.units,
        "y": design.y,
        "weights": design.weights,
        "deaths": design.deaths,
        "tolerance": TOLERANCE * design.spread,
        "n_start": len(terms),
        "start_terms": np.array([label * width + 1 + row for label, row in terms], np.int64),
        "start": np.array([design.start[row, label] for label, row in terms]),
        "prior": np.array([design.prior * (row >= design.has_intercept) for _, row in terms]),
        "n_scales": len(paths.l1),
        "n_ratios": len(paths.ratios),
        "n_lambdas": paths.lambdas.shape[2],
        "l1_weights": paths.l1,
        "l2_weights": paths.l2,
        "ratios": paths.ratios,
        "lambdas": paths.lambdas,
        "lengths": paths.lengths,
        "n_new": n_new,
        "new_stride": new_columns.shape[1],
        "new_columns": new_columns,
        "predictions": predictions,
        "mix_starts": mixes.starts,
        "mix_targets": mixes.targets,
        "mix_weights": mixes.weights,
        "free_coefficients": free,
        "coefficients": coefficients,
        "residual": residual,
        "capacity": capacity,
    }
    dual = classes * design.n_features > blocks * design.n
    scratch = codes.scratch_sizes(
        stride, classes, width, capacity, new_columns.shape[1], dual, design.family == codes.COX
    )
    _memory, location = LAYOUT.pack(values, scratch)
    if (point := run(location)) >= 0:
        ratio = paths.ratios[point // paths.lambdas.shape[2] % len(paths.ratios)]
        raise ConvergenceError(
            f"The fit at l1_ratio {ratio:g} and lambda {paths.lambdas.flat[point]:.3g} did not "
            "meet the optimality conditions. Use larger lambdas, and penalise any column that "
            "separates the outcomes."
        )
    if quadratic:
        predictions += new_columns[1 : 1 + design.n_free, :n_new].T @ design.start if n_new else 0.0
        if design.n_free:
            free += (
                np.bincount(mixes.targets, mixes.weights, mixes.count)[:, None, None] * design.start
            )
    return predictions, free, coefficients, residual


def null_fit(design: Design) -> tuple[Design, Floats]:
    """Fit the unpenalised columns alone. Return a design that starts there, and its residual."""
    if design.family == codes.GAUSSIAN:
        return design, design.y
    barred, one = np.full((1, len(design.columns)), np.inf), np.ones(1, np.int64)
    paths = Paths(barred, barred, np.ones(1), np.ones((1, 1, 1)), one)
    _, free, _, residual = trace(design, paths, Mixes(1, np.arange(2), 0 * one, np.ones(1)))
    return replace(design, start=free[0]), residual


def null_gradient(design: Design, residual: Floats) -> Floats:
    """Return each row's largest |x'u| over the classes, with rounding error as 0."""
    gradient = np.abs(design.columns @ residual.T).max(axis=1)
    gradient[: 1 + design.n_free] = 0.0
    return gradient if gradient.max() > 100 * TOLERANCE * design.spread else 0.0 * gradient
