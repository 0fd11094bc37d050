"""Random forests that bootstrap whole subjects, so that out-of-bag error is fit to tune on."""

from dataclasses import dataclass, replace
from math import isqrt
from typing import Self

import numpy as np
from numpy.typing import NDArray

from immucast.arrays import Bools, Floats, Ints
from immucast.evaluate.learner import Predict, Training
from immucast.evaluate.stats import ranks
from immucast.models.comparators.common import least_error
from immucast.models.comparators.trees import Trees, grow, vote

TREES = 500
NO_PENALTY = np.empty(0)


@dataclass(frozen=True, slots=True, eq=False)
class Ranked:
    """A training set as the kernel wants it. `columns` are those of the training matrix in X."""

    X: Floats
    level: NDArray[np.uint32]
    columns: Ints
    targets: Floats
    subject: Ints
    classes: bool

    @classmethod
    def of(cls, training: Training) -> Self:
        X = training.X
        columns = np.flatnonzero(np.ptp(X, axis=0) > 0)
        X = np.ascontiguousarray(X[:, columns])
        level = np.ascontiguousarray(ranks(X).T - 1, dtype=np.uint32)
        subject = np.unique(training.study.profiles.subjects, return_inverse=True)[1]
        return cls(
            X, level, columns, training.targets, subject, training.outcome.family.categorical
        )

    @property
    def usual_tries(self) -> int:
        """Breiman's number of features to try at a split."""
        return isqrt(len(self.columns)) if self.classes else len(self.columns) // 3

    def select(self, kept: Bools) -> Self:
        X = np.ascontiguousarray(self.X[:, kept])
        return replace(self, X=X, level=self.level[kept], columns=self.columns[kept])


@dataclass(frozen=True, slots=True, eq=False)
class Forest:
    data: Ranked
    trees: Trees
    bags: Ints
    centre: float
    spread: float

    @classmethod
    def grow(
        cls,
        data: Ranked,
        rng: np.random.Generator,
        n_trees: int = TREES,
        tries: int | None = None,
        penalty: Floats = NO_PENALTY,
    ) -> Self:
        subjects = data.subject.max() + 1
        draws = rng.multinomial(subjects, np.full(subjects, 1 / subjects), n_trees)
        bags = np.ascontiguousarray(draws[:, data.subject])
        y = data.targets
        centre, spread = (0.0, 1.0) if data.classes else (y.mean(), y.std() or 1.0)
        targets = ((y - centre) / spread).reshape(len(y), -1)
        tries = max(data.usual_tries if tries is None else tries, 1)
        trees = grow(data.X, data.level, targets, bags, tries, data.classes, penalty, rng)
        return cls(data, trees, bags, centre, spread)

    def out_of_bag(self) -> Floats:
        """Predict each training row by the trees that never saw its subject."""
        return self._mean_vote(self.data.X, self.bags == 0)

    def predict(self, matrix: Floats) -> Floats:
        X = np.ascontiguousarray(matrix[:, self.data.columns])
        return self._mean_vote(X, np.ones((len(self.bags), len(X)), dtype=bool))

    def _mean_vote(self, X: Floats, voters: Bools) -> Floats:
        means = vote(self.trees, X, voters) / np.maximum(voters.sum(axis=0), 1)[:, None]
        return self.centre + self.spread * means.reshape(len(X), *self.data.targets.shape[1:])


def fit_forest(training: Training, tuned: bool = True) -> Predict:
    """Try √p, p/10 and p/3 features per split, or else only the usual number."""
    data, rng = Ranked.of(training), training.rng()
    p = len(data.columns)
    choices = sorted({isqrt(p), p // 10, p // 3}) if tuned else [data.usual_tries]
    forests = [Forest.grow(data, rng, tries=tries) for tries in choices]
    best = forests[least_error(np.array([one.out_of_bag() for one in forests]), data.targets)]
    return lambda profiles: best.predict(training.matrix(profiles))
