"""Intervals for held-out scores and their paired differences, by resampling subjects."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import betaincinv, stdtrit

from immucast.arrays import Bools, Floats, Ints, Texts
from immucast.evaluate.metrics import Metric, mean
from immucast.families import Outcome

RESAMPLES = 400
FEWEST_SUBJECTS = 4  # Resampling fewer says nothing.
# Resampling fixed predictions misses that each fold's model was trained on the other folds'
# subjects. benchmarks/calibration.py measures the coverage that this factor gives.
CROSS_VALIDATION_WIDENING = 1.6


@dataclass(frozen=True, slots=True)
class Estimate:
    """A value with its 95% interval and standard error; NaN where it is undefined."""

    value: float
    low: float
    high: float
    error: float

    @property
    def above_zero(self) -> bool:
        return self.low > 0

    def less(self, constant: float) -> Self:
        """Return the gain over a constant, such as chance. It has this value's own interval."""
        return type(self)(
            self.value - constant, self.low - constant, self.high - constant, self.error
        )


UNDEFINED = Estimate(np.nan, np.nan, np.nan, np.nan)


@dataclass(frozen=True, slots=True, eq=False)
class Resamples:
    """One set of subject weightings, shared by all models so that their scores pair up.

    Predictions are repeats × samples (× classes). A score is the mean over repeats, which are
    not independent and never narrow an interval by their number. Row 0 of `weights` is all ones.
    """

    outcome: Outcome
    weights: Floats
    subject: Ints
    widening: float

    @classmethod
    def draw(cls, outcome: Outcome, subjects: Texts, seed: int = 0, fitted: bool = True) -> Self:
        """Set `fitted` to False for a cohort that took no part in any fit."""
        names, subject = np.unique(subjects, return_inverse=True)
        # The Bayesian bootstrap leaves no subject out, so no resample lacks a class.
        weights = np.random.default_rng(seed).exponential(size=(RESAMPLES + 1, len(names)))
        weights[0] = 1
        widening = CROSS_VALIDATION_WIDENING if fitted else 1.0
        return cls(outcome, weights[:, subject], subject, widening)

    @property
    def n_subjects(self) -> int:
        return self.subjects_among(slice(None))

    def subjects_among(self, rows: Bools | slice) -> int:
        return len(np.unique(self.subject[rows]))

    @property
    def reach(self) -> float:
        """Standard errors from an estimate to the end of its interval."""
        return float(stdtrit(self.n_subjects - 1, 0.975))

    def scores(self, metric: Metric, predicted: Floats) -> Floats:
        """Return the score under each weighting."""
        return np.mean([metric.weighted(self.outcome, one, self.weights) for one in predicted], 0)

    def trials(self, metric: Metric) -> float | None:
        """Return how many independent trials a share is worth, where the outcome has classes."""
        stratum, needed = self.outcome.family.strata(self.outcome)
        counts = np.array([self.subjects_among(stratum == at) for at in range(len(needed))])
        return metric.trials(counts[counts > 0], self.n_subjects) if counts.any() else None

    def estimate(self, metric: Metric, predicted: Floats) -> Estimate:
        return self.summarise(self.scores(metric, predicted), metric.kind, self.trials(metric))

    def share(self, hits: Bools, among: Bools) -> Estimate:
        """Return the share of `hits` among some samples. Either may have a row per repeat."""
        hits, among = np.broadcast_arrays(np.atleast_2d(hits), among)
        rows = np.flatnonzero(among.any(axis=1))
        if not len(rows):
            return UNDEFINED
        shares = [mean(hits[row], self.weights * among[row]) for row in rows]
        trials = np.mean([self.subjects_among(among[row]) for row in rows])
        return self.summarise(np.mean(shares, axis=0), "share", float(trials))

    def gain(self, metric: Metric, predicted: Floats, reference: Floats) -> Estimate:
        """Return how much better `predicted` scores than `reference`; positive is better."""
        difference = self.scores(metric, predicted) - self.scores(metric, reference)
        return self.summarise(metric.sign * difference)

    def summarise(
        self, scores: Floats, kind: str = "difference", trials: float | None = None
    ) -> Estimate:
        value, n = scores[0], self.n_subjects
        if n < FEWEST_SUBJECTS:
            return Estimate(float(value), np.nan, np.nan, np.nan)
        with np.errstate(invalid="ignore"):
            # The Bayesian bootstrap's variance is (n - 1) / (n + 1) of the unbiased one.
            error = self.widening * scores[1:].std() * np.sqrt((n + 1) / (n - 1))
        return bounded(value, error, self.reach, kind, trials)


def bounded(
    value: float, error: float, reach: float, kind: str, trials: float | None = None
) -> Estimate:
    """Go `reach` standard errors each way, on a scale that stays inside the metric's range.

    Resamples hardly vary near a share of 0 or 1. So a share's interval is never narrower than
    the exact one for as many independent `trials` as stand behind it.
    """
    step = np.array([-1.0, 1.0]) * reach * error
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        if not error > 1e-12 * abs(value) or kind == "difference":
            low, high = value + step
        elif kind == "share":
            low, high = wilson(value, np.float64(value * (1 - value)) / error**2, reach)
        elif kind == "loss":
            low, high = value * np.exp(step / value)
        elif kind == "explained":
            high, low = 1 - (1 - value) * np.exp(step / (1 - value))
        else:
            low, high = np.tanh(np.arctanh(value) + step / (1 - value**2))
    if kind == "share" and trials:
        least, most = clopper_pearson(value, trials)
        low, high = max(0, min(low, least)), min(1, max(high, most))
    return Estimate(float(value), float(low), float(high), float(error))


def wilson(share: float, size: float, reach: float) -> tuple[float, float]:
    pull = reach**2 / size
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (share + pull / 2 - half) / (1 + pull), (share + pull / 2 + half) / (1 + pull)


def clopper_pearson(share: Any, trials: Any) -> tuple[Any, Any]:
    hits, misses = share * trials, (1 - share) * trials
    low = np.where(hits > 1e-9, betaincinv(hits, misses + 1, 0.025), 0.0)
    return low, np.where(misses > 1e-9, betaincinv(hits + 1, misses, 0.975), 1.0)
