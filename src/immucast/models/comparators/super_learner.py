"""Super Learner (van der Laan, Polley and Hubbard 2007) over lasso, forest, SVM and KNN."""

import numpy as np
from scipy.optimize import nnls

from immucast.arrays import Floats
from immucast.evaluate.learner import Predict, Training
from immucast.models.comparators.common import least_error
from immucast.models.comparators.forest import fit_forest
from immucast.models.comparators.lasso import fit_lasso
from immucast.models.comparators.neighbours import neighbour_means
from immucast.models.comparators.svm import fit_svm


def fit_members(training: Training) -> Predict:
    """Predict members × samples, each member at the defaults of R's SuperLearner."""
    neighbours = neighbour_means(training, [10])
    members = [
        fit_lasso(training),
        fit_forest(training, tuned=False),
        fit_svm(training, [(None, 1.0)]),
        lambda profiles: neighbours(profiles)[0],
    ]
    return lambda profiles: np.array([predict(profiles) for predict in members])


def stack_weights(predicted: Floats, targets: Floats) -> Floats:
    """Non-negative least squares, scaled to sum to 1; the best member if all are 0."""
    weights = nnls(predicted.reshape(len(predicted), -1).T, targets.ravel())[0]
    if not weights.any():
        weights[least_error(predicted, targets)] = 1
    return weights / weights.sum()


def fit_super_learner(training: Training) -> Predict:
    weights = stack_weights(*training.cross_predict(fit_members))
    members = fit_members(training)
    return lambda profiles: np.tensordot(weights, members(profiles), axes=1)
