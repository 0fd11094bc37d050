"""What the baseline leaves unexplained, on the scale of any family's linear predictor."""

import numpy as np

from immucast.arrays import Floats
from immucast.families import Outcome


def working_residuals(outcome: Outcome, linear: Floats) -> Floats:
    """Return a Newton step for each sample: its loss's slope over the samples' mean curvature.

    There is a column for each class that has coefficients of its own, and otherwise one.
    """
    family = outcome.family
    if family.censored:
        event, risk = np.asarray(outcome.event), np.exp(linear[:, 0] - linear.max())
        time = np.unique(outcome.values, return_inverse=True)[1]
        at_risk = np.bincount(time, risk)[::-1].cumsum()[::-1]
        expected = risk * (np.bincount(time, event) / at_risk).cumsum()[time]
        return (event - expected)[:, None] / event.mean()
    width, step = linear.shape[1], 0.01 * (family.coefficient_unit(outcome) or 1.0)
    directions = np.eye(width) if family.per_class else np.ones((1, width))
    moves = np.multiply.outer([-step, 0, step], directions)[:, :, None]
    below, at, above = family.deviances(outcome, family.respond(linear + moves))
    curvature = (below + above - 2 * at).mean()
    return (below - above).T * (step / 2 / curvature if curvature > 0 else 0.0)
