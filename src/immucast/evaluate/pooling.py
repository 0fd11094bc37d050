"""Pool one score from each of several cohorts, allowing that the cohorts truly differ."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, stdtrit

from immucast.arrays import Floats
from immucast.evaluate.stats import Z_95

FEWEST_TO_DIFFER = 3  # Two cohorts say next to nothing of how much cohorts differ.
NEAR_CHANCE = 3.0  # In standard errors: as far as luck goes when it counts twice.


@dataclass(frozen=True, slots=True)
class Pooled:
    """A random-effects mean. `tau` is the SD of the cohorts' true scores, by REML.

    `error` is the model's standard error, `scatter_error` that of Hartung and Knapp, and
    `sampling_error` what it would be if all cohorts were alike. `p_value` is of Cochran's Q.
    `tau2_error` is the standard error that τ² has where the cohorts are alike.
    """

    mean: float
    error: float
    scatter_error: float
    sampling_error: float
    tau: float
    tau2_error: float
    i2: float
    p_value: float
    weights: tuple[float, ...]

    @property
    def student_reach(self) -> float:
        """Two cohorts get the reach for 90%. That for 95%, 12.7, would allow almost any score."""
        k = len(self.weights)
        return float(stdtrit(k - 1, 0.975 if k >= FEWEST_TO_DIFFER else 0.95))

    def margin(self, fitted: bool = True, chance: float | None = None) -> float:
        """Return half the mean's 95% interval: the model's, or Hartung and Knapp's if wider.

        Where each cohort also trained the others' models (`fitted`), luck in two cohorts counts
        in both of their scores. That doubles the sampling variance of a score near `chance`.
        Further from it, the models follow the signal and less the luck.
        """
        lead = 0.0 if chance is None else (self.mean - chance) / self.sampling_error
        shared = fitted * self.sampling_error * NEAR_CHANCE / max(lead, NEAR_CHANCE)
        modelled = Z_95 * np.hypot(self.error, shared)
        return float(np.fmax(modelled, self.student_reach * self.scatter_error))

    @property
    def new_cohort_margin(self) -> float:
        """Half the range of a new cohort's true score, or NaN with too few cohorts.

        A few cohorts often show no τ where there is one, so τ² gets half its standard error more.
        """
        if len(self.weights) < FEWEST_TO_DIFFER:
            return np.nan
        variance = self.tau**2 + self.tau2_error / 2 + max(self.error, self.scatter_error) ** 2
        return self.student_reach * float(np.sqrt(variance))


def pool(scores: Floats, variances: Floats) -> Pooled:
    k, variances = len(scores), np.maximum(variances, 1e-24 * max(np.abs(scores).max() ** 2, 1))
    if k == 1:
        error = float(np.sqrt(variances[0]))
        return Pooled(
            float(scores[0]), error, np.nan, error, np.nan, np.nan, np.nan, np.nan, (1.0,)
        )
    between, fixed = between_variance(scores, variances), 1 / variances
    weights = 1 / (variances + between)
    mean = np.average(scores, weights=weights)
    typical = (k - 1) * fixed.sum() / (fixed.sum() ** 2 - fixed @ fixed)
    q = fixed @ (scores - np.average(scores, weights=fixed)) ** 2
    return Pooled(
        mean=float(mean),
        error=float(weights.sum() ** -0.5),
        scatter_error=float(np.sqrt(np.average((scores - mean) ** 2, weights=weights) / (k - 1))),
        sampling_error=float(fixed.sum() ** -0.5),
        tau=float(np.sqrt(between)),
        tau2_error=float(typical * np.sqrt(2 / (k - 1))),
        i2=float(between / (between + typical)),
        p_value=float(chdtrc(k - 1, q)),
        weights=tuple((weights / weights.sum()).tolist()),
    )


def between_variance(scores: Floats, variances: Floats) -> float:
    """Maximise the restricted likelihood on ever finer grids. It can have several peaks."""
    low, high = 0.0, float(np.ptp(scores))
    for _ in range(5):
        taus = np.linspace(low, high, 65)
        weights = 1 / (variances + taus[:, None] ** 2)
        total = weights.sum(axis=1)
        squares = (weights * (scores - (weights @ scores / total)[:, None]) ** 2).sum(axis=1)
        best = int(np.argmax(np.log(weights).sum(axis=1) - np.log(total) - squares))
        low, high = taus[max(best - 1, 0)], taus[min(best + 1, len(taus) - 1)]
    return float(low**2)
