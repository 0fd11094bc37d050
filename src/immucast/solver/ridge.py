"""Ridge paths with more features than samples, on the n eigenvectors of X R⁻¹ X'.

With eigenvalues E and eigenvectors V, the fit V g costs the penalty g' E⁻¹ g / 2, and its
coefficients are R⁻¹ X' V E⁻¹ g.
"""

from dataclasses import replace

import numpy as np

from immucast.arrays import Floats
from immucast.solver.design import Design
from immucast.solver.kernels.compiler import aligned_zeros
from immucast.solver.kernels.products import padded
from immucast.solver.kernels.workspace import GAUSSIAN
from immucast.solver.tracing import Mixes, Paths, Traced, trace

FEATURES_AT_ONCE = 2048


def trace_ridge(design: Design, l2: Floats, lambdas: Floats, mixes: Floats) -> Traced:
    """Follow one path, for `mixes` of the shape (mixes, lambdas)."""
    n, first, softness = design.n, 1 + design.n_free, 1 / l2[design.features]
    features = design.columns[design.features, :n]
    new_features = design.new_columns[design.features]
    kernel, new_kernel = np.zeros((n, n)), np.zeros((n, new_features.shape[1]))
    # Skip features that a large φ has scaled down too far to change one digit of these sums.
    felt = np.flatnonzero(softness > 1e-30 * softness.max())
    for start in range(0, len(felt), FEATURES_AT_ONCE):
        some = felt[start : start + FEATURES_AT_ONCE]
        roots = np.sqrt(softness[some, None])
        softened = features[some] * roots
        kernel += softened.T @ softened
        new_kernel += softened.T @ (new_features[some] * roots)
    values, vectors = np.linalg.eigh(kernel)
    values = np.maximum(values, 1e-14 * values[-1])
    to_dual = vectors / values

    width, rows = padded(first + n), slice(first, first + n)
    columns, new = aligned_zeros(width, padded(n)), aligned_zeros(width, new_kernel.shape[1])
    columns[:first], columns[rows, :n] = design.columns[:first], vectors.T
    new[:first], new[rows] = design.new_columns[:first], to_dual.T @ new_kernel
    if design.family == GAUSSIAN:
        g = (design.y[0, :n] @ vectors) * values / (values + lambdas[:, None])
        predictions = (design.start.T @ new[1:first] + g @ new[rows])[:, : design.n_new, None]
        free = mixes.sum(axis=1)[:, None, None] * design.start
        fit = Traced(predictions, free, (mixes @ g)[:, :, None], design.y)
    else:
        units, weights = np.zeros(width), np.ones((1, width))
        units[: rows.stop], weights[0, rows] = 1.0, 1 / values
        loadings = np.zeros((n, design.n_free))
        small = replace(design, columns=columns, new_columns=new, units=units, loadings=loadings)
        path = Paths(weights, weights, np.zeros(1), lambdas[None, None], np.array([len(lambdas)]))
        fit = trace(small, path, Mixes.from_dense(mixes))
    coefficients = features @ (to_dual @ fit.coefficients)
    return fit._replace(
        coefficients=coefficients * (softness * design.units[design.features])[:, None]
    )
