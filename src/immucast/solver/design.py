"""A problem in the form that the kernels take.

The unpenalised columns become an orthonormal basis, and each feature loses its part in their span
and gets unit length. That changes no fit, and makes one tolerance right for every feature.
"""

from dataclasses import dataclass, replace

import numpy as np

from immucast.arrays import Floats
from immucast.errors import DataError
from immucast.solver.kernels import workspace as codes
from immucast.solver.kernels.compiler import aligned_zeros
from immucast.solver.kernels.paths import LAYOUT, STANDARDISE, run
from immucast.solver.kernels.products import padded
from immucast.solver.problem import Problem

CODES = {
    "gaussian": codes.GAUSSIAN,
    "binomial": codes.BINOMIAL,
    "poisson": codes.POISSON,
    "multinomial": codes.MULTINOMIAL,
    "cox": codes.COX,
    "ordinal": codes.BINOMIAL,  # Once `ordinal.with_thresholds` has added its rows.
}


@dataclass(frozen=True, slots=True, eq=False)
class Design:
    """The arrays that `kernels.workspace.Workspace` describes, and the way back from them."""

    family: int
    n: int
    columns: Floats
    n_new: int
    new_columns: Floats
    units: Floats
    y: Floats  # (classes, stride)
    weights: Floats
    deaths: Floats
    spread: float  # The size of the residual, to which the tolerance is relative.
    to_basis: Floats  # (1 + covariates, free): from the intercept and covariates to the basis.
    loadings: Floats  # (features, free): each feature's part in the basis.
    n_intercepts: int  # They come first in the basis.
    start: Floats  # (free, classes): a first guess. For gaussian: the fit, and y is its residual.
    prior: float = 0.0  # A fixed ridge on the covariates, for when they separate the outcomes.
    n_gaps: int = 0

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

    def unpenalised(self, free: Floats, coefficients: Floats) -> Floats:
        """Return the intercepts, then the covariates' coefficients, as (mixes, any, classes)."""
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


def _with_basis(width: int, covariates: Floats, to_basis: Floats) -> Floats:
    """Return a design's columns, but for the features, and with 8 more rows for `standardise`."""
    n, first = len(covariates), 1 + to_basis.shape[1]
    columns = aligned_zeros(width + 8, padded(n), make=np.empty)
    columns[:first] = columns[width - 8 :] = 0.0
    columns[1:first, :n] = (to_basis[0] + covariates @ to_basis[1:]).T
    return columns


def arrange(
    problem: Problem, X_new: Floats, covariates_new: Floats, intercept: bool = True
) -> Design:
    """Bring a problem into the kernels' form, and new rows with it."""
    family, outcome, weights = CODES[problem.family], problem.y, problem.weights
    rows = weights.nonzero()[0]
    if family == codes.COX:
        rows = np.argsort(-outcome, kind="stable")
        rows, intercept = rows[weights[rows] > 0], True
    outcome, weights, covariates = outcome[rows], weights[rows], problem.covariates[rows]
    n, p = len(outcome), problem.X.shape[1]

    # A gaussian problem is made unweighted by scaling each row by the root of its weight, so its
    # basis must be orthonormal under the weights. The other losses apply the weights themselves.
    gaussian = family == codes.GAUSSIAN
    to_basis = orthonormal_basis(covariates, weights if gaussian else np.full(n, 1 / n), intercept)
    free, stride = to_basis.shape[1], padded(n)
    row_scales, row_weights, deaths = aligned_zeros(3, stride)
    row_scales[:n] = np.sqrt(weights) if gaussian else 1.0
    row_weights[:n] = weights
    if not gaussian:
        to_basis = to_basis / np.sqrt(n)
    width = padded(1 + free + p)
    columns = _with_basis(width, covariates, to_basis)[:width]
    new_columns = _with_basis(width, covariates_new, to_basis)[:width]
    basis = columns[1 : 1 + free, :n]
    basis *= row_scales[:n]
    units, loadings = np.zeros(width + 8), np.empty((free, padded(p)))
    units[1 : 1 + free] = 1.0
    values = {
        "task": STANDARDISE,
        "n": n,
        "stride": stride,
        "n_new": len(X_new),
        "new_stride": new_columns.shape[1],
        "n_free": free,
        "n_features": p,
        "width": padded(p),
        "X": np.ascontiguousarray(problem.X),
        "rows": rows,
        "X_new": np.ascontiguousarray(X_new),
        "columns": columns,
        "new_columns": new_columns,
        "units": units,
        "weights": row_scales,
        "coefficients": loadings,
    }
    _memory, location = LAYOUT.pack(values, {"strip": 8 * (stride + new_columns.shape[1])})
    if (column := run(location)) >= 0:
        raise DataError(
            f"Column {column} of X has a missing, infinite or enormous value. "
            "Impute or rescale it first."
        )

    y = aligned_zeros(problem.classes if family == codes.MULTINOMIAL else 1, stride)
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
        len(X_new),
        new_columns,
        units[:width],
        y,
        row_weights,
        deaths,
        spread,
        to_basis,
        loadings[:, :p].T,
        int(intercept),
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
