"""Several models' held-out predictions on the same folds: their scores and paired gains."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from immucast.arrays import Floats, Ints
from immucast.evaluate.cohorts import CohortScores
from immucast.evaluate.intervals import Estimate, Resamples
from immucast.evaluate.metrics import Metric, study_metric
from immucast.study import Study

BASELINE = "baseline"  # The covariates alone, or else the training average.


@dataclass(frozen=True, eq=False)
class HeldOut:
    """`folds` and each model's array in `predicted` are repeats × samples (× classes).

    In a study of cohorts, every score and gain is taken within each cohort and then pooled.
    """

    study: Study
    folds: Ints
    predicted: dict[str, Floats]
    seed: int = 0

    @property
    def metric(self) -> Metric:
        return study_metric(self.study)

    @cached_property
    def resamples(self) -> Resamples:
        return Resamples.draw(self.study.outcome, self.study.profiles.subjects, self.seed)

    @cached_property
    def cohorts(self) -> CohortScores | None:
        if self.study.profiles.cohorts is None:
            return None
        return CohortScores.draw(self.study.outcome, self.study.profiles, self.seed)

    @property
    def scorer(self) -> Resamples | CohortScores:
        return self.cohorts or self.resamples

    def is_chance(self, model: str, metric: Metric) -> bool:
        return model == BASELINE and metric.ranks and not self.study.profiles.covariate_names

    def as_scored(self, model: str, metric: Metric) -> Floats:
        """Give chance one constant. The folds' own averages lean away from the rows left out."""
        predicted = self.predicted[model]
        if not self.is_chance(model, metric):
            return predicted
        return np.broadcast_to(self.study.outcome.targets.mean(axis=0), predicted.shape)

    def by_repeat(self, model: str, metric: Metric | None = None) -> Floats:
        metric = metric or self.metric
        if self.cohorts:
            return np.array([self.estimate(model, metric).value])
        return np.array([metric(self.study.outcome, one) for one in self.as_scored(model, metric)])

    def estimate(self, model: str, metric: Metric | None = None) -> Estimate:
        metric = metric or self.metric
        found = self.scorer.estimate(metric, self.as_scored(model, metric))
        if self.is_chance(model, metric):  # A constant has no interval.
            return Estimate(found.value, found.value, found.value, 0.0)
        return found

    def gain(self, model: str, reference: str, metric: Metric | None = None) -> Estimate:
        """Return how much better `model` scores than `reference`; positive is better."""
        metric = metric or self.metric
        if self.is_chance(reference, metric):
            return self.estimate(model, metric).less(self.by_repeat(reference, metric)[0])
        return self.scorer.gain(metric, self.as_scored(model, metric), self.predicted[reference])

    def table(self, model: str, thresholds: Floats | None = None) -> pd.DataFrame:
        """Return a row per repeat and sample: its fold, its outcome and the model's prediction."""
        study, outcome = self.study, self.study.outcome
        repeats = len(self.folds)
        observed = outcome.family.observed_columns(outcome)
        observed = {name: np.tile(values, repeats) for name, values in observed.items()}
        named = study.profiles.cohorts if study.folds is None else study.folds
        first = {
            "sample": np.tile(study.profiles.samples, repeats),
            "repeat": np.arange(repeats).repeat(self.folds.shape[1]) + 1,
            "fold": self.folds.ravel() + 1 if named is None else named,
            "observed": observed["observed"],
        }
        limits = None if thresholds is None else thresholds.ravel()
        predicted = np.concatenate(self.predicted[model])
        ours = outcome.family.predicted_columns(predicted, outcome.classes, limits)
        return pd.DataFrame(first | ours | observed)
