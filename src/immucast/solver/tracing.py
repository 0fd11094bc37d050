"""The one call that runs the kernels along paths, and the null fit that paths start from."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from immucast.arrays import Floats, Ints
from immucast.errors import ConvergenceError
from immucast.solver.design import Design
from immucast.solver.kernels import workspace as codes
from immucast.solver.kernels.compiler import aligned_zeros
from immucast.solver.kernels.paths import LAYOUT, TRACE, run
from immucast.solver.kernels.products import padded

# The largest optimality residual, for a standardised feature and outcome.
TOLERANCE = 1e-10
ROUGH_FROM = 1e-6  # From this tolerance up, features in single precision are exact enough.
FROM_DESIGN = (
    "family n n_free n_features columns units y weights deaths n_gaps n_new new_columns spread"
)


class Paths(NamedTuple):
    """Path (s, a) has the penalty lambda (ratios[a] l1[s] |b| + (1 - ratios[a]) l2[s] b² / 2).

    From scale to scale, l2 changes only where l1 does. The fields are named as in `Workspace`.
    """

    l1_weights: Floats
    l2_weights: Floats
    ratios: Floats
    lambdas: Floats
    lengths: Ints
    loose: float = 0.0

    def followers(self) -> Ints:
        """For each scale, count the consecutive later ones in which no penalty weight falls."""
        counts = np.zeros(len(self.l1_weights), np.int64)
        for s in range(len(counts) - 2, -1, -1):
            if (self.l1_weights[s + 1] >= self.l1_weights[s]).all():
                counts[s] = counts[s + 1] + 1
        return counts


@dataclass(frozen=True, slots=True, eq=False)
class Mixes:
    """Sparse weights: grid point g owns the entries from `starts[g]` to `starts[g + 1]`."""

    count: int
    starts: Ints
    targets: Ints
    weights: Floats

    @classmethod
    def from_dense(cls, mixes: Floats) -> "Mixes":
        """Take weights of the shape (mixes, *grid)."""
        by_point = mixes.reshape(len(mixes), math.prod(mixes.shape[1:])).T
        points, targets = by_point.nonzero()
        starts = points.searchsorted(np.arange(len(by_point) + 1))
        return cls(len(mixes), starts, targets.copy(), by_point[points, targets])


class Traced(NamedTuple):
    predictions: Floats  # (scales, ratios, lambdas, new rows, classes)
    free: Floats  # (mixes, free, classes)
    coefficients: Floats  # (mixes, features, classes)
    residual: Floats  # Of the last fit.


def trace(design: Design, paths: Paths, mixes: Mixes) -> Traced:
    n_new, new_columns = design.n_new, design.new_columns
    (width, stride), classes = design.columns.shape, len(design.y)
    quadratic = design.family <= codes.COVARIANCE
    # Adding one number to every class changes nothing, so the commonest class's unpenalised
    # terms are held at 0. Covariates under a prior need no such anchor.
    held = design.y.sum(axis=1).argmax() if classes > 1 else None
    terms = [
        (label, row)
        for row in range(design.family == codes.COX, 0 if quadratic else design.n_free)
        for label in range(classes)
        if label != held or (design.prior and row >= design.n_intercepts)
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
        **{name: getattr(design, name) for name in FROM_DESIGN.split()},
        **paths._asdict(),
        "stride": stride,
        "classes": classes,
        "blocks": blocks,
        "width": width,
        "per_width": 1 / width,
        "least_tolerance": TOLERANCE * design.spread,
        "rough_from": np.inf if design.family == codes.COVARIANCE else ROUGH_FROM * design.spread,
        "n_start": len(terms),
        "start_terms": np.array([label * width + 1 + row for label, row in terms], np.int64),
        "start": np.array([design.start[row, label] for label, row in terms]),
        "prior": np.array([design.prior * (row >= design.n_intercepts) for _, row in terms]),
        "n_scales": len(paths.l1_weights),
        "n_ratios": len(paths.ratios),
        "n_lambdas": paths.lambdas.shape[2],
        "done": np.zeros(paths.lengths.shape, np.int64),
        "followers": paths.followers(),
        "new_stride": new_columns.shape[1],
        "predictions": predictions,
        "mix_starts": mixes.starts,
        "mix_targets": mixes.targets,
        "mix_weights": mixes.weights,
        "free_coefficients": free,
        "coefficients": coefficients,
        "residual": residual,
        "rough": aligned_zeros(width * stride // 2, make=np.empty),
        "capacity": capacity,
    }
    dual = classes * design.n_features > blocks * design.n
    scratch = codes.scratch_sizes(stride, classes, width, capacity, new_columns.shape[1], dual)
    _memory, location = LAYOUT.pack(values, scratch)
    if (point := run(location)) >= 0:
        ratio = paths.ratios[point // paths.lambdas.shape[2] % len(paths.ratios)]
        raise ConvergenceError(
            f"The fit at l1_ratio {ratio:g} and lambda {paths.lambdas.flat[point]:.3g} did not "
            "meet the optimality conditions. Use larger lambdas, and penalise any column that "
            "separates the outcomes."
        )
    if quadratic:
        predictions += new_columns[1 : 1 + design.n_free, :n_new].T @ design.start
        free += np.bincount(mixes.targets, mixes.weights, mixes.count)[:, None, None] * design.start
    return Traced(predictions, free, coefficients, residual)


def null_fit(design: Design) -> tuple[Design, Floats]:
    """Fit the unpenalised columns alone. Return a design that starts there, and its residual."""
    if design.family == codes.GAUSSIAN:
        return design, design.y
    if design.family == codes.BINOMIAL and design.n_free == design.n_intercepts == 1:
        share = float(design.y[0] @ design.weights)
        if 1e-9 < share < 1 - 1e-9:  # The commonest case has a closed form.
            start = np.log([[share / (1 - share)]]) / design.columns[1, 0]
            return replace(design, start=start), design.weights * (design.y - share)
    columns, one = design.columns[: padded(1 + design.n_free)], np.ones(1, np.int64)
    alone = replace(design, columns=columns, loadings=design.loadings[:0], n_new=0)
    barred = np.full((1, len(columns)), np.inf)
    paths = Paths(barred, barred, np.ones(1), np.ones((1, 1, 1)), one)
    _, free, _, residual = trace(alone, paths, Mixes(1, np.arange(2), 0 * one, np.ones(1)))
    return replace(design, start=free[0]), residual


def null_gradient(design: Design, residual: Floats) -> Floats:
    """Return each row's largest |x'u| over the classes, with rounding error as 0."""
    gradient = np.abs(residual @ design.columns.T).max(axis=0)
    gradient[: 1 + design.n_free] = 0.0
    return gradient if gradient.max() > 100 * TOLERANCE * design.spread else 0.0 * gradient
