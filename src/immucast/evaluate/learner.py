"""What the nested loop asks of a way to learn, and what it gives it to learn from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from immucast.arrays import Floats, Ints
from immucast.evaluate.cohort_folds import apart_from
from immucast.evaluate.cohorts import centre_within
from immucast.evaluate.folds import inner_folds
from immucast.evaluate.settings import Settings
from immucast.families import Outcome
from immucast.prepare.pipeline import Preparation
from immucast.study import Profiles, Study

Predict = Callable[[Profiles], Floats]
"""Gives new samples a value, the positive class's probability, or one probability per class."""


@dataclass(eq=False)
class Training:
    """The rows that a learner may learn from, with the preparation that they alone have shaped.

    Parameters
    ----------
    study : Study
        The training rows, with their subjects and priors.
    settings : Settings
        The recipe of the preparation, and the seed.
    place : tuple of int
        The repeat and the outer fold that these rows serve.
    only_scored : bool
        Whether their model serves only to score held-out rows, so that it need not be exact.

    Examples
    --------
    >>> from immucast import Settings, Simulation, Training, simulate_study
    >>> training = Training(simulate_study(Simulation(subjects=20)), Settings())
    >>> training.X.shape, training.outcome.values.shape
    ((20, 700), (20,))
    """

    study: Study
    settings: Settings
    place: tuple[int, int] = (0, 0)
    only_scored: bool = False
    # Before Python 3.12, cached_property holds one lock for all instances.
    _learned: tuple[Preparation, tuple[Floats, Floats]] | None = field(default=None, init=False)
    _new: tuple[Profiles, tuple[Floats, Floats]] | None = field(default=None, init=False)

    @property
    def outcome(self) -> Outcome:
        return self.study.outcome

    def _learn(self) -> tuple[Preparation, tuple[Floats, Floats]]:
        if self._learned is None:
            preparation, rows = self.settings.recipe.learn_adjusting(self.study.profiles)
            rows = preparation.scaling.apply_to_training(rows)
            self._learned = preparation, (rows.values, rows.covariates)
        return self._learned

    @property
    def preparation(self) -> Preparation:
        return self._learn()[0]

    @property
    def prepared(self) -> tuple[Floats, Floats]:
        """The standardised features and covariates."""
        return self._learn()[1]

    @property
    def centred(self) -> tuple[Floats, Floats]:
        """As `prepared`, less each cohort's means: no feature can then stand for a cohort."""
        (X, covariates), cohorts = self.prepared, self.study.profiles.cohorts
        if cohorts is None:
            return X, covariates
        return centre_within(X, cohorts), centre_within(covariates, cohorts)

    @property
    def X(self) -> Floats:
        """The features with the covariates as further columns."""
        return np.hstack(self.prepared)

    @property
    def targets(self) -> Floats:
        return self.outcome.targets

    @property
    def prior(self) -> Floats:
        """The mean score of the sources for each column of X. A covariate is known to matter."""
        profiles = self.study.profiles
        scores = [prior.scores for prior in self.study.priors] or [np.ones(len(profiles.features))]
        return np.concatenate([np.mean(scores, axis=0), np.ones(len(profiles.covariate_names))])

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.settings.seed)

    def prepare(self, new: Profiles) -> tuple[Floats, Floats]:
        """Return new samples as `prepared`. The last answer is kept, for learners to share."""
        if self._new is None or self._new[0] is not new:
            self._new = new, self.preparation.apply(new)
        return self._new[1]

    def matrix(self, profiles: Profiles) -> Floats:
        """Return new samples in the columns of X."""
        return np.hstack(self.preparation.apply(profiles))

    def inner_splits(self) -> Iterator[tuple[Ints, Ints]]:
        """Yield each inner fold's kept and held-out rows. Subjects stay whole."""
        rows = np.arange(len(self.outcome.values))
        for held in inner_folds(self.study, rows, self.settings.seed):
            yield apart_from(self.study, rows, held), held

    def take(self, rows: Ints) -> Self:
        return replace(self, study=self.study.take(rows))

    def under(self, settings: Settings) -> "Training":
        """Return the same rows, prepared by other settings."""
        return self if settings == self.settings else replace(self, settings=settings)

    def cross_predict(self, candidates: Callable[["Training"], Predict]) -> tuple[Floats, Floats]:
        """Return inner held-out predictions, candidates × samples, and those samples' targets."""
        splits = list(self.inner_splits())
        parts = [
            candidates(self.take(kept))(self.study.profiles.take(held)) for kept, held in splits
        ]
        rows = np.concatenate([held for _, held in splits])
        return np.concatenate(parts, axis=1), self.targets[rows]


class Predictor(ABC):
    """A fitted model on prepared columns, which can be explained and stored."""

    @abstractmethod
    def __call__(self, X: Floats, covariates: Floats) -> Floats:
        """Return the linear predictor: samples × its columns."""

    @abstractmethod
    def explain(self, X: Floats, covariates: Floats) -> tuple[Floats, Floats]:
        """Return the average sample's linear predictor, and what each input adds to that.

        The second is samples × inputs × columns. The inputs are the features in `columns`, and
        then the covariates.
        """

    @property
    @abstractmethod
    def importance(self) -> Floats:
        """How much each feature weighs, with 0 for one that is not used."""

    @property
    def columns(self) -> Ints:
        return np.flatnonzero(self.importance)

    @abstractmethod
    def to_dict(self) -> dict[str, Any]: ...

    @classmethod
    @abstractmethod
    def from_dict(cls, saved: dict[str, Any], n_features: int) -> Self: ...


@dataclass(frozen=True, slots=True, eq=False)
class Learned:
    """What a learner made of one training set: models by name, and what they say of new samples.

    `candidates` is what `Learner.candidates` would give for those samples.
    """

    predicted: dict[str, Floats]
    predictors: dict[str, Predictor] = field(default_factory=dict)
    candidates: Any = None


class Learner(ABC):
    """A way to learn. The loop judges its candidates on inner folds, and then has it fit.

    A learner with nothing to tune, or one that tunes itself, defines `fit` alone.
    """

    tunes = False

    def candidates(self, training: Training, new: Profiles) -> Any:
        """Fit every candidate setting, and return their predictions for the new samples."""
        return None

    def judge(self, outcome: Outcome, candidates: Any, rows: slice) -> Any:
        """Keep what tuning needs of the predictions for some `rows`, whose `outcome` this is."""
        return None

    def tune(self, outcome: Outcome, n_subjects: int, judged: Sequence[Any]) -> Any:
        """Choose among the candidates. `outcome` holds the judged folds' samples, in order."""
        return None

    @property
    def races(self) -> bool:
        """Whether it can give up candidates early, through `reach` and `within`."""
        return False

    def reach(
        self, outcome: Outcome, n_subjects: int, judged: Sequence[Any], whole: Outcome
    ) -> Ints:
        """From the first inner folds of a `whole` training set, say how far to follow each line."""
        raise NotImplementedError

    def within(self, reach: Ints | None) -> Self:
        """Return a learner that neither fits nor chooses the candidates beyond a `reach`."""
        return self

    @abstractmethod
    def fit(self, training: Training, tuning: Any, new: Profiles) -> Learned: ...
