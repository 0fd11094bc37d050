"""What the comparators share."""

import numpy as np

from immucast.arrays import Floats
from immucast.evaluate.learner import Predict, Training


def least_error(predicted: Floats, targets: Floats) -> int:
    """Return the candidate of least squared error, which for classes is the Brier score."""
    return int(((predicted - targets) ** 2).reshape(len(predicted), -1).sum(axis=1).argmin())


def constant(training: Training) -> Predict:
    """Predict the training average."""
    mean = training.targets.mean(axis=0)
    return lambda profiles: np.full((len(profiles.samples), *mean.shape), mean)
