"""A continuous rank scale for each feature, on which the curves and the kernels work.

A value climbs a ramp from each training quantile to the next. The mean of its ramps is close to
its rank among the training values, whatever the feature's distribution.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.floating[Any]]  # Single precision in training, and double in prediction.

QUANTILES = np.linspace(0.02, 0.98, 6)
RAMPS = len(QUANTILES) - 1
STEEPEST = 1e6  # Between tied quantiles a ramp is a step, and the tied value stands halfway up.


def find_knots(X: Reals) -> Reals:
    """Return each column's quantiles. They are training values, so that ties stay exact."""
    return np.sort(X.T, axis=1).T[np.rint(QUANTILES * (len(X) - 1)).astype(int)]


def climb(X: Reals, knots: Reals) -> Reals:
    """Return ramps × samples × features, from -1/2 at the foot of a ramp to 1/2 at its top."""
    ramps = X - (knots[1:, None] + knots[:-1, None]) / 2
    ramps /= np.maximum(np.diff(knots, axis=0), 1 / STEEPEST)[:, None]
    return ramps.clip(-0.5, 0.5, out=ramps)


def distances(points: Reals, profiles: Reals, weights: Reals) -> Reals:
    """Return the weighted squared distance from each of `points` to each of `profiles`."""
    weighted = points * (-2 * weights)
    squares = weighted @ profiles.T
    squares += np.einsum("ij,ij->i", weighted, points)[:, None] / -2
    squares += (profiles * profiles) @ weights
    return squares
