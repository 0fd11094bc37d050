"""One learner for many targets, so that each training set is prepared once for them all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from immucast.arrays import Bools, Floats, Ints
from immucast.evaluate.cohort_folds import lacking
from immucast.evaluate.cohorts import centre_within
from immucast.evaluate.folds import FEWEST_SUBJECTS
from immucast.evaluate.held_out import BASELINE
from immucast.evaluate.learner import Learned, Learner, Predictor, Training
from immucast.families import Outcome
from immucast.models.blend.learner import BlendLearner, Candidates
from immucast.models.blend.members import Members, trend_or_bend
from immucast.models.cohorts.learner import Levels, left_out_whole
from immucast.models.ien.learner import IENLearner, Tuning, fit_baseline
from immucast.models.ien.linear import Linear
from immucast.prepare.steps.scaling import Scaling
from immucast.solver import Grid, Problem, solve_grid
from immucast.study import Profiles

SCREENED = "screened"  # The iEN or the blend, whichever was asked for.
SHORTLIST = 100  # Features of each block, chosen anew for every target and training set.


@dataclass(frozen=True, slots=True, eq=False)
class ScreenedOutcome:
    """An outcome of some `rows` of a study, its own `covariates`, and its `copies` as features."""

    outcome: Outcome
    rows: Ints
    covariates: Floats
    copies: Ints

    def among(self, rows: Ints) -> tuple[Bools, Ints]:
        """Say which of a study's rows have this target, and where it holds them."""
        has = np.isin(rows, self.rows)
        return has, np.searchsorted(self.rows, rows[has])


@dataclass(frozen=True, slots=True, eq=False)
class Cut:
    """One target's small problem in one training set, and the new rows in its columns."""

    problem: Problem
    grid: Grid
    new: tuple[Floats, Floats]
    members: Members | None

    def candidates(self) -> Floats | Candidates:
        grid = solve_grid(self.problem, self.grid, *self.new).predictions
        return Candidates.of(grid, self.members) if self.members else grid

    def model(self, ien: IENLearner, tuning: Tuning) -> Predictor:
        mixes = ien.weights(tuning.scores)[None]
        X, covariates = self.new
        fit = solve_grid(self.problem, self.grid, X[:0], covariates[:0], mixes)
        line = Linear.from_mix(fit, 0)
        if self.members and tuning.blend:
            return self.members.blend(line, tuning.blend.shares, tuning.blend.within)[0]
        return line


@dataclass(frozen=True, eq=False)
class ManyTargets(Learner):
    """Runs an iEN for each of the `targets`. The study's own outcome is its row numbers.

    `rows` gives each sample's number, and `blocks` each block's columns. The predictions of target
    i are named "i screened" and "i baseline", and are NaN where it could not be fitted. With
    a `guide`, as `BlendLearner` has, each iEN becomes a blend.
    """

    targets: Sequence[ScreenedOutcome]
    learners: Sequence[IENLearner]
    rows: dict[str, int]
    blocks: Sequence[Ints]
    emphasis: Floats
    guide: Floats | None = None

    tunes = True

    def tuner(self, at: int) -> Learner:
        ien = self.learners[at]
        return ien if self.guide is None else BlendLearner(ien, self.guide)

    def cut(self, at: int, training: Training, new: Profiles) -> Cut | None:
        target, grid = self.targets[at], self.learners[at].space.grid
        has, own = target.among(training.outcome.values.astype(np.int64))
        outcome = target.outcome.take(own)
        if len(own) < FEWEST_SUBJECTS or lacking(target.outcome, own):
            return None
        if not np.ptp(outcome.targets, axis=0).any():
            return None
        (X, shared), (X_new, shared_new) = training.prepared, training.prepare(new)
        cohorts = training.study.profiles.cohorts
        cohorts = np.zeros(len(own), str) if cohorts is None else cohorts[has]
        scaling = Scaling.of(target.covariates[own], clip=0)
        theirs = np.full((len(new.samples), target.covariates.shape[1]), np.nan)
        has_new, own_new = target.among(np.array([self.rows[name] for name in new.samples]))
        theirs[has_new] = target.covariates[own_new]
        known = np.hstack([shared[has], scaling.standardise(target.covariates[own])])

        left = centre_within(outcome.targets.reshape(len(own), -1), cohorts)
        within = centre_within(known, cohorts)
        residuals = np.zeros((left.shape[1], len(X)))
        residuals[:, has] = (left - within @ np.linalg.lstsq(within, left)[0]).T
        strength = np.abs(residuals @ X).max(axis=0)
        if self.guide is not None:
            strength = np.sqrt(trend_or_bend(residuals.T, X))
        columns = self.shortlist(strength, target.copies)

        features = X[:, columns][has]
        problem = Problem(
            centre_within(features, cohorts) + features.mean(axis=0),
            outcome.values,
            outcome.family.name,
            within + known.mean(axis=0),
            event=outcome.event,
            classes=len(outcome.classes),
        )
        prepared = X_new[:, columns], np.hstack([shared_new, scaling.standardise(theirs)])
        members = None
        if self.guide is not None:
            members = Members(problem, outcome, features, cohorts, prepared, self.guide[columns])
        return Cut(problem, replace(grid, scales=grid.scales[:, columns]), prepared, members)

    def shortlist(self, strength: Floats, copies: Ints) -> Ints:
        """Return each block's features that go most with the outcome, known biology favoured."""
        strength = strength * self.emphasis
        strength[copies] = -1
        best = [
            own
            if len(own) <= SHORTLIST
            else own[np.argpartition(-strength[own], SHORTLIST)[:SHORTLIST]]
            for own in self.blocks
        ]
        return np.setdiff1d(np.concatenate(best), copies)

    def candidates(self, training: Training, new: Profiles) -> tuple[list[Any], Any]:
        cuts = (self.cut(at, training, new) for at in range(len(self.targets)))
        found = [cut and cut.candidates() for cut in cuts]
        return found, left_out_whole(training, new)

    def judge(
        self, outcome: Outcome, candidates: Any, rows: slice
    ) -> list[tuple[Ints, Any] | None]:
        if candidates is None:  # No final model is made, so the outer folds need not tune one.
            return [None] * len(self.targets)
        (found, cohorts), judged = candidates, list[tuple[Ints, Any] | None]()
        for at, (target, linear) in enumerate(zip(self.targets, found, strict=True)):
            has, own = target.among(outcome.values.astype(np.int64))
            if linear is None or not len(own):
                judged.append(None)
                continue
            truth, kept = target.outcome.take(own), rows.start + np.flatnonzero(has)
            linear = linear.take(kept) if isinstance(linear, Candidates) else linear[..., kept, :]
            if cohorts is not None:
                linear = Levels.of(truth, cohorts[rows][has])(linear, slice(None))
            judged.append((own, self.tuner(at).judge(truth, linear, slice(None))))
        return judged

    def tune(self, outcome: Outcome, n_subjects: int, judged: Sequence[Any]) -> list[Any]:
        tunings: list[Any] = [None] * len(self.targets)
        for at, each in enumerate(zip(*judged, strict=True)):
            if folds := [one for one in each if one is not None]:
                rows, scores = zip(*folds, strict=True)
                truth = self.targets[at].outcome.take(np.concatenate(rows))
                subjects = max(n_subjects * len(truth.values) // len(outcome.values), 1)
                tunings[at] = self.tuner(at).tune(truth, subjects, scores)
        return tunings

    def fit(self, training: Training, tuning: Sequence[Any], new: Profiles) -> Learned:
        predicted: dict[str, Floats] = {}
        for at, (target, learner) in enumerate(zip(self.targets, self.learners, strict=True)):
            nothing = np.full((len(new.samples), *target.outcome.targets.shape[1:]), np.nan)
            found = dict.fromkeys((SCREENED, BASELINE), nothing)
            if tuning[at] is not None and (cut := self.cut(at, training, new)):
                models = {
                    SCREENED: cut.model(learner, tuning[at]),
                    BASELINE: fit_baseline(cut.problem),
                }
                found = {
                    k: target.outcome.family.respond(one(*cut.new)) for k, one in models.items()
                }
            predicted |= {f"{at} {name}": one for name, one in found.items()}
        return Learned(predicted)
