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
    explained = np.linalg.lstsq(free, columns)[0]
    columns -= free @ explained
    products = columns[:, :count].T @ columns
    inverse = np.linalg.inv(products[:, :count] + SHRINK_SAMPLES * np.eye(count))
    beta = inverse @ (products[:, count:] + SHRINK_SAMPLES * dense.features[kept])

    models, left = {}, np.ones(count, bool)
    for size in sorted(sizes, reverse=True):
        for _ in range(left.sum() - size):
            alive = np.flatnonzero(left)
            drop = alive[np.argmin((beta[alive] ** 2).sum(axis=1) / inverse.diagonal()[alive])]
            column = inverse[:, drop] / inverse[drop, drop]
            beta -= np.outer(column, beta[drop])
            inverse -= np.outer(column, inverse[drop])
            left[drop] = False
        features = np.zeros_like(dense.features)
        features[kept[left]] = beta[left]
        shift = explained[:, count:] - explained[:, :count] @ features[kept]
        models[size] = Linear(dense.intercept + shift[0], dense.covariates + shift[1:], features)
    return [models[size] for size in sizes]
