"""Weigh measured values against scores within each cohort, on inner folds of whole cohorts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import logsumexp

from immucast.arrays import Floats, Texts
from immucast.evaluate.cohorts import rows_by_label
from immucast.evaluate.learner import Learned, Learner, Training
from immucast.evaluate.nested import Repeat
from immucast.evaluate.settings import Settings
from immucast.families import Outcome
from immucast.models.blend.learner import Candidates
from immucast.models.ien.learner import fit_baseline
from immucast.models.ien.tuning import TEMPER
from immucast.models.names import IEN
from immucast.solver import Problem
from immucast.study import Profiles, Study

MEASURED, WITHIN = "measured values", "scores within each cohort"
# In log-likelihood. A model of scores cannot predict a lone sample, so it must earn its place.
LEAST_LEAD = 1.0
DRIFTED = 0.25  # The share of a cohort's values beyond another's range that shows a drift.


def prepared_as(settings: Settings, way: str) -> Settings:
    return replace(settings, recipe=replace(settings.recipe, within_cohort=way == WITHIN))


@dataclass(frozen=True, slots=True, eq=False)
class ByWay:
    """Each way's candidates for some rows, and their `cohorts` if those were left out whole."""

    candidates: dict[str, Any]
    cohorts: Texts | None


@dataclass(frozen=True, slots=True, eq=False)
class CohortTuning:
    """Each way's tuning. `way` is None where no cohort could be left out to choose by."""

    tunings: dict[str, Any]
    way: str | None


@dataclass(frozen=True, eq=False)
class CohortLearner(Learner):
    """Runs `learner` on each of the `ways` to prepare features, and takes the better.

    Its `fit` also predicts, under each way's name, by the iEN that is held to that way.
    """

    learner: Learner
    ways: tuple[str, ...]

    tunes = True

    def candidates(self, training: Training, new: Profiles) -> ByWay:
        cohorts = left_out_whole(training, new)
        found = {
            way: self.learner.candidates(training.under(prepared_as(training.settings, way)), new)
            for way in (self.ways[:1] if cohorts is None else self.ways)
        }
        return ByWay(found, cohorts)

    def judge(self, outcome: Outcome, candidates: ByWay, rows: slice) -> dict[str, Any]:
        found = candidates.candidates
        if candidates.cohorts is not None:
            level = Levels.of(outcome, candidates.cohorts[rows])
            found, rows = {way: level(one, rows) for way, one in found.items()}, slice(None)
        return {way: self.learner.judge(outcome, one, rows) for way, one in found.items()}

    def tune(
        self, outcome: Outcome, n_subjects: int, judged: Sequence[dict[str, Any]]
    ) -> CohortTuning:
        tunings = {
            way: self.learner.tune(outcome, n_subjects, [one[way] for one in judged])
            for way in self.ways
            if all(way in one for one in judged)
        }
        if len(tunings) < len(self.ways):
            return CohortTuning(dict.fromkeys(self.ways, tunings[MEASURED]), None)
        # Each way's evidence is its grid's, averaged as the iEN averages its models.
        evidence = {
            way: logsumexp(TEMPER * one.scores) / TEMPER - LEAST_LEAD * (way == WITHIN)
            for way, one in tunings.items()
        }
        return CohortTuning(tunings, max(evidence, key=evidence.__getitem__))

    def fit(self, training: Training, tuning: CohortTuning, new: Profiles) -> Learned:
        fits = {
            way: self.learner.fit(training.under(prepared_as(training.settings, way)), one, new)
            for way, one in tuning.tunings.items()
        }
        drifted = tuning.way is None and has_drifted(training.study.profiles.values, new.values)
        chosen = fits[tuning.way or (WITHIN if drifted else MEASURED)]
        return Learned(
            chosen.predicted | {way: one.predicted[IEN] for way, one in fits.items()},
            chosen.predictors,
            ByWay({way: one.candidates for way, one in fits.items()}, new.cohorts),
        )


def across_cohorts(learner: Learner, study: Study, settings: Settings) -> Learner:
    """Let a learner choose its preparation too, if the study has cohorts."""
    if study.profiles.cohorts is None:
        return learner
    ways = (WITHIN,) if settings.recipe.within_cohort else (MEASURED, WITHIN)
    return CohortLearner(learner, ways)


def left_out_whole(training: Training, new: Profiles) -> Texts | None:
    """Return the new rows' cohorts, if training has none of them."""
    ours = training.study.profiles.cohorts
    return None if ours is None or np.isin(np.asarray(new.cohorts), ours).any() else new.cohorts


def has_drifted(ours: Floats, theirs: Floats) -> bool:
    def beyond(values: Floats, known: Floats) -> bool:
        outside = (values < np.fmin.reduce(known)) | (values > np.fmax.reduce(known))
        return bool(outside.sum() > DRIFTED * np.isfinite(values).sum())

    return beyond(theirs, ours) or beyond(ours, theirs)


def settle(repeat: Repeat, settings: Settings) -> tuple[Repeat, Settings]:
    """Return the repeat as the wrapped learner's own, with the settings of the way that won."""
    way = repeat.tuning.way
    tunings = [one.tunings[one.way or way] for one in repeat.tunings]
    settled = replace(repeat, tunings=tunings, tuning=repeat.tuning.tunings[way])
    return settled, prepared_as(settings, way)


@dataclass(frozen=True, slots=True, eq=False)
class Levels:
    """Moves each cohort's linear predictors to that cohort's own level, for tuning alone.

    A candidate then gains nothing by guessing the level, and loses nothing by missing it.
    """

    members: Floats
    levels: Floats

    @classmethod
    def of(cls, outcome: Outcome, cohorts: Texts) -> Self:
        rows = rows_by_label(cohorts)
        members = (cohorts[:, None] == np.array(list(rows))) * 1.0
        return cls(members, members @ np.array([own_level(outcome.take(r)) for r in rows.values()]))

    def centred(self, linear: Floats) -> Floats:
        return linear - self.members @ ((self.members / self.members.sum(axis=0)).T @ linear)

    def __call__(self, candidates: Floats | Candidates, rows: slice) -> Floats | Candidates:
        if not isinstance(candidates, Candidates):
            return self.centred(candidates[..., rows, :]) + self.levels
        own = candidates.take(rows)
        grid, start = (self.centred(one) + self.levels for one in (own.grid, own.start))
        return replace(own, grid=grid, start=start, lifts=[*map(self.centred, own.lifts)])


def own_level(outcome: Outcome) -> Floats:
    """Return the linear predictor that fits these samples best without any feature."""
    if outcome.family.censored:
        return np.zeros(1)
    # A made-up sample of each class, or one count, keeps the level finite.
    made_up = np.ones(1) if outcome.family.whole else np.arange(len(outcome.classes))
    y = np.concatenate([outcome.values, made_up])
    return fit_baseline(Problem(np.zeros((len(y), 1)), y, outcome.family.name)).intercept
