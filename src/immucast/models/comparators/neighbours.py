"""K nearest neighbours."""

from collections.abc import Sequence

import numpy as np

from immucast.arrays import Floats
from immucast.evaluate.learner import Predict, Training
from immucast.models.comparators.common import least_error
from immucast.study import Profiles

NEIGHBOURS = (1, 3, 5, 7, 10, 15)


def squared_distances(A: Floats, B: Floats) -> Floats:
    return np.maximum(np.sum(A**2, axis=1)[:, None] + np.sum(B**2, axis=1) - 2 * A @ B.T, 0)


def neighbour_means(training: Training, sizes: Sequence[int] = NEIGHBOURS) -> Predict:
    """Predict sizes × samples. One ordering of the neighbours serves every size."""
    X, targets = training.X, training.targets

    def predict(profiles: Profiles) -> Floats:
        nearest = np.argsort(squared_distances(training.matrix(profiles), X), kind="stable")
        return np.array([targets[nearest[:, :size]].mean(axis=1) for size in sizes])

    return predict


def fit_knn(training: Training) -> Predict:
    best = least_error(*training.cross_predict(neighbour_means))
    predict = neighbour_means(training)
    return lambda profiles: predict(profiles)[best]
