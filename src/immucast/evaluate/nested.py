"""The one nested loop: inner folds tune a learner, and outer folds judge it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import accumulate, count, pairwise
from typing import Any

import numpy as np

from immucast.arrays import Floats, Ints
from immucast.evaluate.cohort_folds import apart_from
from immucast.evaluate.hazard import BaselineHazard
from immucast.evaluate.inner import InnerFit, in_waves, inner_fits
from immucast.evaluate.learner import Learned, Learner, Training
from immucast.evaluate.settings import Settings
from immucast.families import Outcome
from immucast.parallel import Workers, serial
from immucast.progress import Progress, silent
from immucast.study import Profiles, Study

Advance = Callable[[float], None]
"""Called with the share of the work that is done."""


@dataclass(frozen=True, slots=True, eq=False)
class Repeat:
    """One pass over the outer folds: each model's held-out predictions, by name.

    `tunings`, `columns` and `hazards` have an entry per fold: what its inner folds chose, and each
    model's features and any baseline hazard. `tuning` is what the outer folds themselves choose,
    for a final model.
    """

    predicted: dict[str, Floats]
    tunings: list[Any]
    columns: list[dict[str, Ints]]
    hazards: list[dict[str, BaselineHazard]]
    tuning: Any


@dataclass(frozen=True, slots=True, eq=False)
class Nested:
    """A learner on a study. This is all that the workers are sent."""

    study: Study
    settings: Settings
    learner: Learner

    def __post_init__(self) -> None:
        # No learner needs the sheet. It is slow to cut, and may name patients.
        object.__setattr__(self, "study", replace(self.study, sheet=None))

    def repeats(
        self,
        folds: Ints,
        workers: Workers = serial,
        progress: Progress = silent,
        stage: str = "Cross-validating",
    ) -> list[Repeat]:
        """Run a repeat for each row of `folds`."""

        def advance(number: int, share: float) -> None:
            progress(stage, round(1000 * (number + share)), 1000 * len(folds))

        return [self.repeat(one, at, workers, partial(advance, at)) for at, one in enumerate(folds)]

    def repeat(
        self,
        folds: Ints,
        number: int = 0,
        workers: Workers = serial,
        advance: Advance = lambda share: None,
    ) -> Repeat:
        """Predict each of the `folds` from the others."""
        tests = [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
        kept = [apart_from(self.study, np.arange(len(folds)), test) for test in tests]
        tunings, reaches = self.tunings(kept, folds, workers, lambda share: advance(0.8 * share))
        reach = furthest(reaches)
        tasks = [
            (kept[at], test, tunings[at], reach, (number, at)) for at, test in enumerate(tests)
        ]
        parts, columns, hazards, judged = [], [], [], []
        for done, (predicted, used, hazard, one) in enumerate(workers(fit_fold, self, tasks), 1):
            parts.append(predicted)
            columns.append(used)
            hazards.append(hazard)
            judged.append(one)
            advance(0.8 + 0.2 * done / len(tasks))
        order = np.argsort(np.concatenate(tests))
        predicted = {name: np.concatenate([one[name] for one in parts])[order] for name in parts[0]}
        tuning = self.learner.within(reach).tune(*self.evidence(zip(tests, judged, strict=True)))
        return Repeat(predicted, tunings, columns, hazards, tuning)

    def tunings(
        self, trainings: Sequence[Ints], outer: Ints | None, workers: Workers, advance: Advance
    ) -> tuple[list[Any], list[Ints | None]]:
        """Tune on each set of training rows. Also return how far each followed the candidates.

        After each wave of inner folds, a set gives up the candidates that its own folds show to
        be hopeless. A fit that serves two sets goes as far as either wants, but each uses only
        what it asked for, so neither is swayed by the other's outcomes.
        """
        tunings: list[Any] = [None] * len(trainings)
        reaches: list[Ints | None] = [None] * len(trainings)
        if not self.learner.tunes:
            return tunings, reaches
        fits = inner_fits(self.study, trainings, self.settings.seed, outer)
        left, done = Counter(at for fit in fits for at in fit.served), count(1)
        waiting: dict[int, list[tuple[Ints, Any]]] = defaultdict(list)
        # The user's own folds may differ in kind, so the first would say little of the rest.
        dealt = self.study.folds is None and self.study.profiles.cohorts is None
        for wave in in_waves(fits) if self.learner.races and dealt else [fits]:
            for at, judged in waiting.items():
                whole = self.study.outcome.take(trainings[at])
                reaches[at] = self.learner.within(reaches[at]).reach(*self.evidence(judged), whole)
            tasks = [(fit, furthest([reaches[at] for at in fit.served])) for fit in wave]
            for fit, results in zip(wave, workers(judge_folds, self, tasks), strict=True):
                for at, rows, one in zip(fit.served, fit.held_out, results, strict=True):
                    waiting[at].append((rows, one))
                    if len(waiting[at]) == left[at]:
                        learner = self.learner.within(reaches[at])
                        tunings[at] = learner.tune(*self.evidence(waiting.pop(at)))
                advance(next(done) / len(fits))
        return tunings, reaches

    def evidence(self, judged: Iterable[tuple[Ints, Any]]) -> tuple[Outcome, int, Sequence[Any]]:
        """Turn some folds' rows and results into what a learner tunes by."""
        held_out, results = zip(*judged, strict=True)
        rows = np.concatenate(held_out)
        n_subjects = int(np.count_nonzero(np.bincount(self.study.profiles.subject_numbers[rows])))
        return self.study.outcome.take(rows), n_subjects, results

    def fit_all(
        self, tuning: Any = None, workers: Workers = serial, new: Profiles | None = None
    ) -> tuple[Training, Learned]:
        """Fit on every row, and predict any `new`. Without a `tuning`, inner folds find it."""
        rows = np.arange(len(self.study.profiles.samples))
        if tuning is None:
            (tuning,), _ = self.tunings([rows], None, workers, lambda share: None)
        training = Training(self.study, self.settings)
        new = new or self.study.profiles.take(rows[:0])
        return training, self.learner.fit(training, tuning, new)

    def judged(self, candidates: Any, held_out: Sequence[Ints]) -> Iterator[Any]:
        ends = pairwise([0, *accumulate(map(len, held_out))])
        for rows, (start, stop) in zip(held_out, ends, strict=True):
            yield self.learner.judge(self.study.outcome.take(rows), candidates, slice(start, stop))


def furthest(reaches: Sequence[Ints | None]) -> Ints | None:
    known = [one for one in reaches if one is not None]
    return reduce(np.maximum, known) if len(known) == len(reaches) else None


def judge_folds(nested: Nested, task: tuple[InnerFit, Ints | None]) -> list[Any]:
    fit, reach = task
    training = Training(nested.study.take(fit.kept), nested.settings)
    new = nested.study.profiles.take(np.concatenate(fit.held_out))
    return list(nested.judged(nested.learner.within(reach).candidates(training, new), fit.held_out))


def fit_fold(
    nested: Nested, task: tuple[Ints, Ints, Any, Ints | None, tuple[int, int]]
) -> tuple[dict[str, Floats], dict[str, Ints], dict[str, BaselineHazard], Any]:
    kept, test, tuning, reach, place = task
    training = Training(nested.study.take(kept), nested.settings, place, only_scored=True)
    fit = nested.learner.within(reach).fit(training, tuning, nested.study.profiles.take(test))
    columns = {name: one.columns for name, one in fit.predictors.items()}
    hazards = {
        name: BaselineHazard.breslow(training.outcome, one(*training.prepared)[:, 0])
        for name, one in fit.predictors.items()
        if training.outcome.family.censored
    }
    return fit.predicted, columns, hazards, next(nested.judged(fit.candidates, [test]))
