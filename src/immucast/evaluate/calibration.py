"""Whether probabilities mean what they say. They are repeats × samples."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from msgspec import Meta
from scipy.special import expit, log_expit, logit

from immucast.arrays import Bools, Floats
from immucast.evaluate.intervals import UNDEFINED, Estimate, Resamples

# A line's level and slope are taken to lie about this near to 0 and 1 before any outcome is
# seen. That hardly moves an ordinary fit, and keeps one finite where the classes do not overlap.
PRIOR_SD = 2.0
LINES = 32


def log_odds(probabilities: Floats) -> Floats:
    return logit(np.clip(probabilities, 1e-12, 1 - 1e-12))


@dataclass(frozen=True, slots=True, eq=False)
class Logistic:
    """A small logistic regression, under each row of `weights` at once."""

    positive: Bools
    design: Floats
    offset: Floats | float
    weights: Floats
    ridge: float = 1e-9

    def loss(self, coefficients: Floats) -> Floats:
        fits = log_expit((self.offset + coefficients @ self.design.T) * (2 * self.positive - 1))
        return self.ridge * (coefficients**2).sum(axis=1) / 2 - (self.weights * fits).sum(axis=1)

    def fit(self) -> tuple[Floats, Floats]:
        """Return the coefficients and their information, by Newton's method with damped steps."""
        design, weights, width = self.design, self.weights, self.design.shape[1]
        products = (design[:, :, None] * design[:, None]).reshape(len(design), -1)
        coefficients = np.zeros((len(weights), width))
        reached, stride = self.loss(coefficients), np.ones(len(weights))
        for _ in range(200):
            p = expit(self.offset + coefficients @ design.T)
            information = (weights * p * (1 - p) @ products).reshape(-1, width, width)
            information += self.ridge * np.eye(width)
            gradient = weights * (self.positive - p) @ design - self.ridge * coefficients
            step = np.linalg.solve(information, gradient[..., None])[..., 0]
            if (step * gradient).sum(axis=1).max() < 1e-10:
                break
            trial = coefficients + stride[:, None] * step
            better = (tried := self.loss(trial)) <= reached + 1e-12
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
    intercepts = [Logistic(positive, ones, one, weights).fit()[0][:, 0] for one in odds]
    found["calibration_intercept"] = resamples.summarise(np.mean(intercepts, axis=0))
    # Where the classes do not overlap, the slope is infinite.
    cases, others = odds[:, positive], odds[:, ~positive]
    overlap = (cases.min(axis=1) < others.max(axis=1)) & (others.min(axis=1) < cases.max(axis=1))
    if overlap.all():
        lines = (np.column_stack([ones, one - one.mean()]) for one in odds)
        slopes = [Logistic(positive, one, 0.0, weights).fit()[0][:, 1] for one in lines]
        found["calibration_slope"] = resamples.summarise(np.mean(slopes, axis=0))
    return found


@dataclass(frozen=True, slots=True)
class CalibrationBand:
    """The 95% band of the observed log odds against the predicted ones, from held-out samples.

    It lies between the `lines`, each a level and a slope, that the samples only just allow. These
    are found from the likelihood: standard errors would be vast where the classes lie apart.
    """

    lines: Annotated[tuple[tuple[float, float], ...], Meta(min_length=1)]

    @classmethod
    def learn(cls, resamples: Resamples, positive: Bools, probabilities: Floats) -> Self:
        odds, positive = log_odds(probabilities).ravel(), np.tile(positive, len(probabilities))
        # A subject counts once, whatever its visits or repeats. Unequal weights count for less.
        weights = resamples.weights[0] / np.bincount(resamples.subject)[resamples.subject]
        weights *= weights.sum() / (np.bincount(resamples.subject, weights) ** 2).sum()
        weights = np.tile(weights / len(probabilities), (1, len(probabilities)))
        design = np.column_stack([np.ones_like(odds), odds - odds.mean()])
        regression = Logistic(positive, design, odds, weights, PRIOR_SD**-2)
        best, (information,) = regression.fit()
        limit = regression.loss(best) + (resamples.reach * resamples.widening) ** 2 / 2

        angles = np.linspace(0, 2 * np.pi, LINES, endpoint=False)
        circle = np.column_stack([np.cos(angles), np.sin(angles)])
        ways = circle @ np.linalg.inv(np.linalg.cholesky(information))
        far = np.full((LINES, 1), 4.0)
        for halving in range(12):  # Bisect each distance on the log scale.
            inside = regression.loss(best + far * ways) < limit
            far *= np.where(inside, 8.0, 1 / 8)[:, None] ** 0.5**halving
        level, slope = (best + far * ways).T
        lines = np.column_stack([level - slope * odds.mean(), 1 + slope]).round(5)
        return cls(tuple(map(tuple, lines.tolist())))

    def interval(self, probabilities: Floats) -> tuple[Floats, Floats]:
        """Return the band at each probability, widened where need be to hold that probability."""
        levels, slopes = np.array(self.lines).T
        allowed = expit(levels + slopes * log_odds(probabilities)[:, None])
        allowed = np.column_stack([allowed, probabilities])
        return allowed.min(axis=1), allowed.max(axis=1)
