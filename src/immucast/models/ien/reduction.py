"""Stepwise reduction: short models that imitate a dense one as closely as they can.

With dense coefficients b, a short model minimises (β - b)' Σ (β - b): the expected squared
change of the linear predictor on new samples. Σ is the features' correlation matrix, shrunk
towards the identity. No outcome is used, so one routine serves every family, and a short model
inherits the dense one's regularisation.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from immucast.arrays import Bools, Floats
from immucast.models.ien.linear import Linear

SIZES = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 100)
CANDIDATES = 150
SHRINK_SAMPLES = 5.0  # Σ is shrunk as if by this many samples with uncorrelated features.


def topped_up(dense: Linear, X: Floats, residuals: Floats, allowed: Bools, size: int) -> Linear:
    """Bring a sparser model up to `size`, with the `allowed` features that would enter it next.

    They get a step down the loss's slope, short enough that it cannot overshoot even if all are
    copies of one feature.
    """
    slopes = X.T @ residuals / (len(X) * size)
    strength = np.abs(slopes).max(axis=1) * allowed * (dense.importance == 0)
    entering = np.argsort(-strength, kind="stable")[: size - len(dense.columns)]
    entering = entering[strength[entering] > 0]
    features = dense.features.copy()
    features[entering] = slopes[entering]
    return replace(dense, features=features)


def reduce_model(
    dense: Linear, X: Floats, covariates: Floats, sizes: Sequence[int]
) -> list[Linear]:
    """Return a model of at most each size, dropping in turn the feature that is missed least."""
    kept = dense.weightiest(max(CANDIDATES, *sizes))
    n, count = len(X), len(kept)
    # What the intercept and covariates can imitate of a feature costs no feature.
    free = np.column_stack([np.ones(n), covariates])
    columns = np.column_stack([X[:, kept], X @ dense.features])
    explained = np.linalg.pinv(free, 1e-13) @ columns
    columns -= free @ explained
    products = columns[:, :count].T @ columns
    inverse: np.ndarray = np.linalg.inv(products[:, :count] + SHRINK_SAMPLES * np.eye(count))
    beta = inverse @ (products[:, count:] + SHRINK_SAMPLES * dense.features[kept])

    def model(weights: Floats) -> Linear:
        features = np.zeros_like(dense.features)
        features[kept] = weights
        shift = explained[:, count:] - explained[:, :count] @ weights
        return Linear(dense.intercept + shift[0], dense.covariates + shift[1:], features)

    return [*map(model, eliminate(inverse, beta, sizes))]


def eliminate(inverse: Floats, beta: Floats, sizes: Sequence[int]) -> list[Floats]:
    """Return the least-squares `beta` at each size, given the `inverse` of its Gram matrix.

    Dropping a feature takes an outer product from the inverse. Only the diagonal and the next
    feature's row are ever read, so the products stay as the `factors` of a pivoted Cholesky.
    """
    count, beta, diagonal = len(beta), beta.T.copy(), inverse.diagonal().copy()
    factors, dropped, found = np.empty_like(inverse), np.zeros(count), {}
    done = 0
    for size in sorted(sizes, reverse=True):
        while count - done > size:
            drop = (np.vecdot(beta.T, beta.T) / diagonal + dropped).argmin()
            row = inverse[drop] - factors[:done, drop] @ factors[:done]
            root = row[drop] ** 0.5
            factors[done] = row = row / root
            beta -= beta[:, drop, None] / root * row
            diagonal -= row * row
            diagonal[drop] = dropped[drop] = np.inf
            done += 1
        found[size] = np.where(dropped, 0, beta).T
    return [found[size] for size in sizes]
