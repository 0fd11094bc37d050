"""Score predictions within each cohort, so that no cohort's own level counts for a model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from immucast.arrays import Floats, Ints, Texts
from immucast.evaluate.intervals import UNDEFINED, Estimate, Resamples, bounded
from immucast.evaluate.metrics import Metric
from immucast.evaluate.pooling import Pooled, pool
from immucast.evaluate.stats import Z_95
from immucast.families import Outcome
from immucast.study import Profiles

FEWEST_SCORED = 10  # Subjects. A smaller cohort is trained on and predicted, but not scored.


def rows_by_label(labels: Texts) -> dict[str, Ints]:
    return {name: np.flatnonzero(labels == name) for name in np.unique(labels).tolist()}


def centre_within(columns: Floats, cohorts: Texts) -> Floats:
    centred = np.empty_like(columns)
    for rows in rows_by_label(cohorts).values():
        own = columns[rows] - columns[rows[0]]  # A constant then becomes exactly 0.
        centred[rows] = own - own.mean(axis=0)
    return centred


def can_score(outcome: Outcome, subjects: Texts, fewest: int = FEWEST_SCORED) -> bool:
    return len(np.unique(subjects)) >= fewest and bool(np.ptp(outcome.targets, axis=0).any())


def chance_of(metric: Metric) -> float | None:
    """Return the score of predictions that are all alike, if that is the same for any outcome."""
    if not metric.ranks or "accuracy" in metric.name or metric.name == "auprc":
        return None
    return 0.5 if metric.kind == "share" else 0.0


def resampled(resamples: Resamples, metric: Metric, predicted: Floats) -> Floats:
    """Return the score under each weighting. Predictions that are all alike score as chance."""
    if metric.ranks and np.ptp(predicted, axis=1).max() <= 1e-9 * np.abs(predicted).max():
        if metric.kind == "correlation":
            return np.zeros(len(resamples.weights))
        predicted = np.broadcast_to(predicted[:, :1], predicted.shape)
    return resamples.scores(metric, predicted)


@dataclass(frozen=True, slots=True, eq=False)
class CohortScores:
    """The `rows` and `resamples` of each cohort that can be scored. It scores as `Resamples` does.

    `fitted` says that each cohort took part in training the others' models.
    """

    rows: dict[str, Ints]
    resamples: dict[str, Resamples]
    fitted: bool

    @classmethod
    def draw(cls, outcome: Outcome, profiles: Profiles, seed: int = 0, fitted: bool = True) -> Self:
        subjects = profiles.subjects
        rows = {
            name: own
            for name, own in rows_by_label(np.asarray(profiles.cohorts)).items()
            if can_score(outcome.take(own), subjects[own])
        }
        resamples = {
            name: Resamples.draw(outcome.take(own), subjects[own], seed + at, fitted=False)
            for at, (name, own) in enumerate(rows.items())
        }
        return cls(rows, resamples, fitted)

    def scores(self, metric: Metric, predicted: Floats) -> Floats:
        """Return cohorts × weightings."""
        parts = zip(self.resamples.values(), self.rows.values(), strict=True)
        return np.array([resampled(one, metric, predicted[:, rows]) for one, rows in parts])

    def trials(self, metric: Metric) -> Floats:
        return np.array([one.trials(metric) or one.n_subjects for one in self.resamples.values()])

    def each(self, metric: Metric, predicted: Floats) -> dict[str, Estimate]:
        parts = zip(self.resamples.items(), self.scores(metric, predicted), strict=True)
        return {
            name: one.summarise(scores, metric.kind, one.trials(metric))
            for (name, one), scores in parts
        }

    def pooled(self, metric: Metric, scores: Floats) -> Pooled:
        """Give every cohort the same variance per subject.

        A small cohort that scores well by luck also seems precise, and would get too much weight.
        """
        sizes = self.trials(metric)
        n = np.array([one.n_subjects for one in self.resamples.values()])
        own = scores[:, 1:].var(axis=1) * (n + 1) / (n - 1)
        return pool(scores[:, 0], np.average(own * sizes, weights=sizes) / sizes)

    def summarise(self, metric: Metric, scores: Floats, kind: str) -> Estimate:
        if not np.isfinite(scores).all():
            return UNDEFINED
        pooled = self.pooled(metric, scores)
        chance = 0.0 if kind == "difference" else chance_of(metric)
        error = pooled.margin(self.fitted, chance) / Z_95
        return bounded(pooled.mean, error, Z_95, kind, self.trials(metric).sum())

    def estimate(self, metric: Metric, predicted: Floats) -> Estimate:
        return self.summarise(metric, self.scores(metric, predicted), metric.kind)

    def gain(self, metric: Metric, predicted: Floats, reference: Floats) -> Estimate:
        difference = self.scores(metric, predicted) - self.scores(metric, reference)
        return self.summarise(metric, metric.sign * difference, "difference")

    def new_cohort_range(self, metric: Metric, predicted: Floats) -> tuple[float, float] | None:
        """Return where 95% of new cohorts' true scores should lie, if enough cohorts tell."""
        pooled = self.pooled(metric, self.scores(metric, predicted))
        if np.isnan(pooled.new_cohort_margin):
            return None
        mean = self.estimate(metric, predicted)
        new = bounded(pooled.mean, pooled.new_cohort_margin, 1.0, metric.kind)
        return min(new.low, mean.low), max(new.high, mean.high)


def new_scorer(outcome: Outcome, profiles: Profiles) -> Resamples | CohortScores:
    """Score samples that took no part in a fit: within cohorts, if they are of several."""
    if profiles.cohorts is not None and len(set(profiles.cohorts)) > 1:
        within = CohortScores.draw(outcome, profiles, fitted=False)
        if within.rows:
            return within
    return Resamples.draw(outcome, profiles.subjects, fitted=False)
