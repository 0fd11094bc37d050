"""What every method is given, and how it is tuned on it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from immucast.arrays import Floats, Ints
from immucast.evaluate.folds import inner_folds
from immucast.evaluate.settings import Settings
from immucast.prepare.pipeline import Preparation
from immucast.study import Outcome, Profiles, Study

Predictor = Callable[[Profiles], Floats]
"""Gives new samples a value, the positive class's probability, or one probability per class."""


@dataclass(eq=False)
class Training:
    """The rows that a method may learn from, with the preparation that they alone have shaped."""

    study: Study
    settings: Settings
    _preparation: Preparation | None = field(default=None, init=False)

    @property
    def outcome(self) -> Outcome:
        return self.study.outcome

    @property
    def X(self) -> Floats:
        return self.matrix(self.study.profiles)

    @property
    def targets(self) -> Floats:
        """What a perfect predictor would return."""
        if self.outcome.family == "multinomial":
            return np.eye(len(self.outcome.classes))[self.outcome.values.astype(int)]
        return self.outcome.values

    @property
    def prior(self) -> Floats:
        """The mean score of the sources for each column of X. A covariate is known to matter."""
        profiles = self.study.profiles
        scores = [prior.scores for prior in self.study.priors] or [np.ones(len(profiles.features))]
        return np.concatenate([np.mean(scores, axis=0), np.ones(len(profiles.covariate_names))])

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.settings.seed)

    def prepared(self, profiles: Profiles) -> tuple[Floats, Floats]:
        """Return standardised features and covariates."""
        if self._preparation is None:
            self._preparation = self.settings.recipe.learn(self.study.profiles)
        return self._preparation.apply(profiles)

    def matrix(self, profiles: Profiles) -> Floats:
        """Return the features with the covariates as further columns."""
        return np.hstack(self.prepared(profiles))

    def inner_splits(self) -> Iterator[tuple[Ints, Ints]]:
        """Yield each inner fold's kept and held-out rows. Subjects stay whole."""
        rows = np.arange(len(self.outcome.values))
        for held in inner_folds(self.study, rows, self.settings.seed):
            yield np.setdiff1d(rows, held), held

    def take(self, rows: Ints) -> Self:
        return replace(self, study=self.study.take(rows))

    def cross_predict(self, candidates: "Learner") -> tuple[Floats, Floats]:
        """Return inner held-out predictions, candidates × samples, and those samples' targets."""
        splits = list(self.inner_splits())
        parts = [
            candidates(self.take(kept))(self.study.profiles.take(held)) for kept, held in splits
        ]
        rows = np.concatenate([held for _, held in splits])
        return np.concatenate(parts, axis=1), self.targets[rows]


Learner = Callable[[Training], Predictor]


def least_error(predicted: Floats, targets: Floats) -> int:
    """Return the candidate of least squared error, which for classes is the Brier score."""
    return int(((predicted - targets) ** 2).reshape(len(predicted), -1).sum(axis=1).argmin())


def constant(training: Training) -> Predictor:
    """Predict the training average."""
    mean = training.targets.mean(axis=0)
    return lambda profiles: np.full((len(profiles.samples), *mean.shape), mean)
