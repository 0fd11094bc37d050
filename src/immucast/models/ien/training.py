"""The work on one training set: prepare its rows, solve the grid, judge and mix its models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from immucast.arrays import Floats, Ints
from immucast.evaluate.settings import Settings
from immucast.models.ien.linear import Linear
from immucast.models.ien.space import BASELINE, IEN, Space
from immucast.models.ien.tuning import Criterion, weigh
from immucast.prepare.pipeline import Preparation
from immucast.solver import Grid, GridFit, Problem, solve_grid
from immucast.study import Study

NO_ROWS = np.empty(0, np.int64)


@dataclass(frozen=True, slots=True, eq=False)
class Digest:
    """What is left of one fold's predictions; for two classes, also each one's sum of log odds."""

    rows: Ints
    kept: Floats
    class_sums: Floats | None


@dataclass(frozen=True, slots=True, eq=False)
class Tuning:
    """A score for each point of the scales × α × λ grid, and a two-class model's threshold."""

    evidence: Floats
    threshold: float


@dataclass(frozen=True, slots=True, eq=False)
class Job:
    """What every task of a search shares."""

    study: Study
    settings: Settings
    space: Space
    criterion: Criterion

    @classmethod
    def of(cls, study: Study, settings: Settings) -> Self:
        criterion = Criterion.named(settings.tune_by, study.outcome.family)
        return cls(study, settings, Space.of(study, settings), criterion)

    def digest(self, rows: Ints, linear: Floats) -> Digest:
        """Keep what tuning needs of the grid's linear predictors for held-out rows."""
        outcome = self.study.outcome.take(rows)
        class_sums = None
        if outcome.family == "binomial":
            class_sums = linear[..., 0] @ np.eye(2)[outcome.values.astype(int)]
        return Digest(rows, self.criterion.digest(outcome, linear), class_sums)

    def tuning(self, digests: Sequence[Digest]) -> Tuning:
        """Judge the grid on several folds together."""
        rows, grid = np.concatenate([one.rows for one in digests]), self.space.grid
        outcome = self.study.outcome.take(rows)
        evidence = self.criterion.evidence(outcome, [one.kept for one in digests])
        # A subject counts once, however many samples it gave.
        evidence *= len(np.unique(self.study.profiles.subjects[rows])) / len(rows)
        evidence = evidence.reshape(len(grid.scales), len(grid.l1_ratios), len(grid.fractions))
        if outcome.family != "binomial":
            return Tuning(evidence, np.nan)
        # Midway between the classes' mean log odds, sensitivity plus specificity is largest if
        # both are normal with one variance. Trying every cut on a few dozen rows adds noise.
        sums = np.sum([np.asarray(one.class_sums) for one in digests], axis=0)
        counts = np.bincount(outcome.values.astype(int), minlength=2)
        means = np.tensordot(self.weights(evidence), sums, 3)[counts > 0] / counts[counts > 0]
        return Tuning(evidence, float(expit(means.mean())))

    def weights(self, evidence: Floats, model: str = IEN) -> Floats:
        """Return one named model's weights over the grid."""
        return weigh(evidence, self.space.models[model], self.settings.rule)

    def mixes(self, evidence: Floats) -> Floats:
        return np.array([self.weights(evidence, model) for model in self.space.models])


@dataclass(frozen=True, slots=True, eq=False)
class Split:
    """Prepared training and test rows. Only the training rows have shaped either."""

    preparation: Preparation
    problem: Problem
    X: Floats
    covariates: Floats
    X_test: Floats
    covariates_test: Floats

    @classmethod
    def of(cls, job: Job, training: Ints, test: Ints) -> Self:
        profiles, outcome = job.study.profiles.take(training), job.study.outcome.take(training)
        preparation = job.settings.recipe.learn(profiles)
        X, covariates = preparation.apply(profiles)
        problem = Problem(X, outcome.values, outcome.family, covariates, event=outcome.event)
        held_out = preparation.apply(job.study.profiles.take(test))
        return cls(preparation, problem, X, covariates, *held_out)

    def solve(self, job: Job, mixes: Floats | None = None) -> GridFit:
        return solve_grid(self.problem, job.space.grid, self.X_test, self.covariates_test, mixes)

    def models(self, job: Job, fit: GridFit) -> dict[str, Linear]:
        """Name the mixed models, and add the one without features."""
        models = {name: Linear.from_mix(fit, mix) for mix, name in enumerate(job.space.models)}
        one = np.ones(1)
        no_features = Grid(np.zeros((1, self.X.shape[1])), one, one)
        baseline = solve_grid(
            self.problem, no_features, self.X[:0], self.covariates[:0], one.reshape(1, 1, 1, 1)
        )
        return models | {BASELINE: Linear.from_mix(baseline, 0)}


def judge_grid(job: Job, task: tuple[Ints, Sequence[Ints]]) -> list[Digest]:
    """Fit the grid on some rows, and digest its predictions for each set of held-out rows."""
    training, held_out = task
    linear = Split.of(job, training, np.concatenate(held_out)).solve(job).predictions
    parts = np.split(linear, np.cumsum([len(rows) for rows in held_out])[:-1], axis=-2)
    return [job.digest(rows, part) for rows, part in zip(held_out, parts, strict=True)]
