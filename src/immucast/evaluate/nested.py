"""The one nested loop: inner folds tune a learner, and outer folds judge it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, pairwise
from typing import Any

import numpy as np

from immucast.arrays import Floats, Ints
from immucast.evaluate.cohort_folds import apart_from
from immucast.evaluate.folds import inner_folds
from immucast.evaluate.hazard import BaselineHazard
from immucast.evaluate.learner import Learned, Learner, Training
from immucast.evaluate.settings import Settings
from immucast.parallel import Workers, serial
from immucast.progress import Progress, silent
from immucast.study import Study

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
        tunings = self.tunings(kept, folds, workers, lambda share: advance(0.8 * share))
        tasks = [(kept[at], tests[at], tunings[at], (number, at)) for at in range(len(tests))]
        parts, columns, hazards, judged = [], [], [], []
        for done, (predicted, used, hazard, one) in enumerate(workers(fit_fold, self, tasks), 1):
            parts.append(predicted)
            columns.append(used)
            hazards.append(hazard)
            judged.append(one)
            advance(0.8 + 0.2 * done / len(tasks))
        order = np.argsort(np.concatenate(tests))
        predicted = {name: np.concatenate([one[name] for one in parts])[order] for name in parts[0]}
        return Repeat(predicted, tunings, columns, hazards, self.tune(tests, judged))

    def tunings(
        self, trainings: Sequence[Ints], outer: Ints | None, workers: Workers, advance: Advance
    ) -> list[Any]:
        """Tune on each set of training rows.

        Inner fold j of outer fold i leaves the same rows as inner fold i of outer fold j. Equal
        rows are fitted once, which halves the work.
        """
        tunings: list[Any] = [None] * len(trainings)
        if not self.learner.tunes:
            return tunings
        plans = [inner_folds(self.study, rows, self.settings.seed, outer) for rows in trainings]
        uses: dict[bytes, list[tuple[int, Ints]]] = defaultdict(list)
        for at, (training, held_out) in enumerate(zip(trainings, plans, strict=True)):
            for rows in held_out:
                uses[apart_from(self.study, training, rows).tobytes()].append((at, rows))
        tasks = [(np.frombuffer(key, np.int64), [r for _, r in use]) for key, use in uses.items()]
        waiting: dict[int, list[tuple[Ints, Any]]] = defaultdict(list)
        for done, use, judged in zip(count(1), uses.values(), workers(judge_folds, self, tasks)):
            for (at, rows), one in zip(use, judged, strict=True):
                waiting[at].append((rows, one))
                if len(waiting[at]) == len(plans[at]):
                    tunings[at] = self.tune(*zip(*waiting.pop(at), strict=True))
            advance(done / len(tasks))
        return tunings

    def tune(self, held_out: Sequence[Ints], judged: Sequence[Any]) -> Any:
        rows = np.concatenate(held_out)
        n_subjects = len(np.unique(self.study.profiles.subjects[rows]))
        return self.learner.tune(self.study.outcome.take(rows), n_subjects, judged)

    def fit_all(self, tuning: Any = None, workers: Workers = serial) -> tuple[Training, Learned]:
        """Fit on every row. Without a `tuning`, one layer of folds finds it."""
        rows = np.arange(len(self.study.profiles.samples))
        if tuning is None:
            (tuning,) = self.tunings([rows], None, workers, lambda share: None)
        training = Training(self.study, self.settings)
        return training, self.learner.fit(training, tuning, self.study.profiles.take(rows[:0]))

    def judged(self, candidates: Any, held_out: Sequence[Ints]) -> Iterator[Any]:
        ends = pairwise(np.cumsum([0, *map(len, held_out)]))
        for rows, (start, stop) in zip(held_out, ends, strict=True):
            yield self.learner.judge(self.study.outcome.take(rows), candidates, slice(start, stop))


def judge_folds(nested: Nested, task: tuple[Ints, Sequence[Ints]]) -> list[Any]:
    kept, held_out = task
    training = Training(nested.study.take(kept), nested.settings)
    new = nested.study.profiles.take(np.concatenate(held_out))
    return list(nested.judged(nested.learner.candidates(training, new), held_out))


def fit_fold(
    nested: Nested, task: tuple[Ints, Ints, Any, tuple[int, int]]
) -> tuple[dict[str, Floats], dict[str, Ints], dict[str, BaselineHazard], Any]:
    kept, test, tuning, place = task
    training = Training(nested.study.take(kept), nested.settings, place)
    fit = nested.learner.fit(training, tuning, nested.study.profiles.take(test))
    columns = {name: one.columns for name, one in fit.predictors.items()}
    hazards = {
        name: BaselineHazard.breslow(training.outcome, one(*training.prepared)[:, 0])
        for name, one in fit.predictors.items()
        if training.outcome.family.censored
    }
    return fit.predicted, columns, hazards, next(nested.judged(fit.candidates, [test]))
