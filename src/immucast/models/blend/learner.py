"""The blend as a learner: the iEN, curves and kernels, stacked by their inner held-out scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self, cast

import numpy as np

from immucast.arrays import Floats, Ints
from immucast.evaluate.learner import Learned, Learner, Training
from immucast.evaluate.settings import Settings
from immucast.evaluate.thresholds import choose_threshold
from immucast.families import Outcome
from immucast.models.blend.members import Members
from immucast.models.ien.learner import IENLearner, Tuning, problem_of
from immucast.models.ien.linear import Linear
from immucast.models.ien.space import Space
from immucast.models.ien.tuning import TEMPER, Criterion
from immucast.models.names import BLEND, IEN
from immucast.study import Profiles, Study

MEMBERS = ("linear", "curves", "kernels")
PHI = 1.0  # Priors guide the other members gently, since no inner fold checks them there.
# The stacks on offer: the members in quarters, with their sum dropped, kept or stretched. The iEN
# always has a quarter, which bounds the harm when a small study's inner folds mislead.
QUARTERS = np.array([one for one in product(range(5), repeat=3) if sum(one) == 4 and one[0]]) / 4
STACKS = np.concatenate([size * QUARTERS for size in (0.0, 1.0, 1.25)])


def guide_of(study: Study, space: Space) -> Floats:
    """Return each feature's squared scale under the mean of the priors, at `PHI`."""
    if not space.guided or (scores := study.consensus_prior) is None:
        return np.ones(len(study.profiles.features))
    return np.exp(2 * PHI * (scores - scores.max()))


@dataclass(frozen=True, slots=True, eq=False)
class Mixture:
    """Each member's share, the weights `within` the curves and the kernels, and a threshold."""

    shares: Floats
    within: list[Floats]
    threshold: float

    @classmethod
    def mean(cls, mixtures: Sequence[Self]) -> Self:
        return cls(
            np.mean([one.shares for one in mixtures], axis=0),
            [np.mean(each, axis=0) for each in zip(*(one.within for one in mixtures), strict=True)],
            float(np.mean([one.threshold for one in mixtures])),
        )


@dataclass(frozen=True, slots=True, eq=False)
class Candidates:
    """Some rows' linear predictors: the iEN's grid, the baseline's, and the members' lifts."""

    grid: Floats
    start: Floats
    lifts: list[Floats]

    @classmethod
    def of(cls, grid: Floats, members: Members) -> Self:
        return cls(grid, members.start, members.lifts(members.fit_curves()[0]))

    def take(self, rows: slice | Ints) -> Self:
        lifts = [one[:, rows] for one in self.lifts]
        return replace(self, grid=self.grid[..., rows, :], start=self.start[rows], lifts=lifts)


@dataclass(frozen=True, eq=False)
class BlendLearner(Learner):
    """Fits all that `ien` fits, unchanged, and one more model: `BLEND`."""

    ien: IENLearner
    guide: Floats

    tunes = True

    @classmethod
    def of(cls, study: Study, settings: Settings) -> Self:
        return cls.around(IENLearner.of(study, settings), study)

    @classmethod
    def around(cls, ien: IENLearner, study: Study) -> Self:
        return cls(ien, guide_of(study, ien.space))

    def members(self, training: Training, new: Profiles) -> Members:
        X, cohorts = training.prepared[0], training.study.profiles.cohorts
        problem, prepared = problem_of(training), training.prepare(new)
        return Members(problem, training.outcome, X, cohorts, prepared, self.guide)

    def candidates(self, training: Training, new: Profiles) -> Candidates:
        return Candidates.of(self.ien.candidates(training, new), self.members(training, new))

    def judge(
        self, outcome: Outcome, candidates: Candidates, rows: slice
    ) -> tuple[Any, Candidates]:
        return self.ien.judge(outcome, candidates.grid, rows), candidates.take(rows)

    def tune(
        self, outcome: Outcome, n_subjects: int, judged: Sequence[tuple[Any, Candidates]]
    ) -> Tuning:
        tuning = self.ien.tune(outcome, n_subjects, [one for one, _ in judged])
        folds, criterion = [one for _, one in judged], Criterion("deviance", outcome.family)
        start = np.concatenate([one.start for one in folds])

        def average(lifts: Floats) -> tuple[Floats, Floats]:
            """Weigh candidates by the iEN's rule. Return the weights, and the lift they give."""
            scores = criterion.scores(outcome, [criterion.keep(outcome, start + lifts)])
            weights = np.exp(TEMPER * n_subjects / len(start) * (scores - scores.max()))
            weights /= weights.sum()
            return weights, np.tensordot(weights, lifts, 1)

        on_grid = self.ien.weights(tuning.scores)
        line = np.concatenate([np.tensordot(on_grid, one.grid, 3) for one in folds]) - start
        members = zip(*(one.lifts for one in folds), strict=True)
        within, lifts = zip(*(average(np.concatenate(one, axis=1)) for one in members), strict=True)
        stacks, lift = average(np.tensordot(STACKS, np.broadcast_arrays(line, *lifts), 1))
        threshold = np.nan
        if outcome.family.binary:
            threshold = choose_threshold(outcome.values == 1, (start + lift)[:, 0], self.ien.aim)
        return replace(tuning, blend=Mixture(stacks @ STACKS, list(within), float(threshold)))

    @property
    def races(self) -> bool:
        return self.ien.races

    def reach(
        self,
        outcome: Outcome,
        n_subjects: int,
        judged: Sequence[tuple[Any, Candidates]],
        whole: Outcome,
    ) -> Ints:
        return self.ien.reach(outcome, n_subjects, [one for one, _ in judged], whole)

    def within(self, reach: Ints | None) -> Self:
        return replace(self, ien=self.ien.within(reach))

    def fit(self, training: Training, tuning: Tuning, new: Profiles) -> Learned:
        fit, members = self.ien.fit(training, tuning, new), self.members(training, new)
        ien, mixture = cast(Linear, fit.predictors[IEN]), cast(Mixture, tuning.blend)
        blend, lifts = members.blend(ien, mixture.shares, mixture.within)
        predicted = training.outcome.family.respond(blend(*training.prepare(new)))
        return Learned(
            fit.predicted | {BLEND: predicted},
            fit.predictors | {BLEND: blend},
            Candidates(fit.candidates, members.start, lifts),
        )
