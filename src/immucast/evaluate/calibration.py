"""Whether probabilities mean what they say. They are repeats × samples."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from msgspec import Meta
from scipy.special import expit, log_expit, logit

from immucast.arrays import Bools, Floats
from immucast.evaluate.intervals import Estimate, Resamples

# A line's level and slope are taken to lie about this near to 0 and 1 before any outcome is
# seen. That hardly moves an ordinary fit, and keeps one finite where the classes do not overlap.
PRIOR_SD = 2.0
UNDEFINED = Estimate(np.nan, np.nan, np.nan, np.nan)
Spread = Annotated[float, Meta(ge=0)]


def log_odds(probabilities: Floats) -> Floats:
    return logit(np.clip(probabilities, 1e-12, 1 - 1e-12))


def logistic_fit(
    positive: Bools, design: Floats, offset: Floats, weights: Floats, ridge: float = 1e-9
) -> tuple[Floats, Floats]:
    """Return the coefficients and their information under each row of `weights`, by Newton."""
    width = design.shape[1]
    products = (design[:, :, None] * design[:, None]).reshape(len(design), -1)

    def loss(coefficients: Floats) -> Floats:
        fits = log_expit((offset + coefficients @ design.T) * (2 * positive - 1))
        return ridge * (coefficients**2).sum(axis=1) / 2 - (weights * fits).sum(axis=1)

    coefficients = np.zeros((len(weights), width))
    reached, stride = loss(coefficients), np.ones(len(weights))
    for _ in range(200):
        p = expit(offset + coefficients @ design.T)
        information = (weights * p * (1 - p) @ products).reshape(-1, width, width)
        information += ridge * np.eye(width)
        gradient = weights * (positive - p) @ design - ridge * coefficients
        step = np.linalg.solve(information, gradient[..., None])[..., 0]
        if (step * gradient).sum(axis=1).max() < 1e-10:
            break
        trial = coefficients + stride[:, None] * step
        better = (tried := loss(trial)) <= reached + 1e-12
        coefficients[better], reached[better] = trial[better], tried[better]
        stride = np.where(better, np.minimum(2 * stride, 1), stride / 8)
    return coefficients, information


def calibration_line(resamples: Resamples, probabilities: Floats) -> dict[str, Estimate]:
    """Return the slope of the outcome on the log odds, and the intercept at a slope of 1."""
    positive, odds = resamples.outcome.values == 1, log_odds(probabilities)
    found = dict.fromkeys(("calibration_slope", "calibration_intercept"), UNDEFINED)
    if positive.all() or not positive.any():
        return found
    ones, weights = np.ones((len(positive), 1)), resamples.weights
    intercepts = [logistic_fit(positive, ones, one, weights)[0][:, 0] for one in odds]
    found["calibration_intercept"] = resamples.summarise(np.mean(intercepts, axis=0))
    # Where the classes do not overlap, the slope is infinite.
    cases, others = odds[:, positive], odds[:, ~positive]
    overlap = (cases.min(axis=1) < others.max(axis=1)) & (others.min(axis=1) < cases.max(axis=1))
    if overlap.all():
        lines = (np.column_stack([ones, one - one.mean()]) for one in odds)
        slopes = [logistic_fit(positive, one, ones[:, 0] * 0, weights)[0][:, 1] for one in lines]
        found["calibration_slope"] = resamples.summarise(np.mean(slopes, axis=0))
    return found


@dataclass(frozen=True, slots=True)
class CalibrationBand:
    """The 95% band of the observed log odds against the predicted, x, from held-out samples.

    Its middle is level + slope (x − centre), and it is narrowest at the `centre`.
    """

    centre: float
    level: float
    slope: float
    level_reach: Spread
    slope_reach: Spread

    @classmethod
    def learn(cls, resamples: Resamples, positive: Bools, probabilities: Floats) -> Self:
        odds = log_odds(probabilities).ravel()
        # A subject counts once, whatever its visits or repeats. Unequal weights count for less.
        weights = resamples.weights[0] / np.bincount(resamples.subject)[resamples.subject]
        weights *= weights.sum() / (np.bincount(resamples.subject, weights) ** 2).sum()
        weights = np.tile(weights / len(probabilities), len(probabilities))
        design = np.column_stack([np.ones_like(odds), odds - odds.mean()])
        ((level, slope),), (information,) = logistic_fit(
            np.tile(positive, len(probabilities)), design, odds, weights[None], PRIOR_SD**-2
        )
        shift = information[0, 1] / information[0, 0]
        precisions = information[0, 0], information[1, 1] - shift * information[0, 1]
        reaches = resamples.reach * resamples.widening / np.sqrt(precisions)
        centre = odds.mean() + shift
        return cls(*map(float, (centre, centre + level + slope * shift, 1 + slope, *reaches)))

    def interval(self, probabilities: Floats) -> tuple[Floats, Floats]:
        """Return the band at each probability, widened where need be to hold that probability."""
        x = log_odds(probabilities) - self.centre
        middle, half = self.level + self.slope * x, np.hypot(self.level_reach, self.slope_reach * x)
        low, high = expit(middle - half), expit(middle + half)
        return np.minimum(low, probabilities), np.maximum(high, probabilities)
