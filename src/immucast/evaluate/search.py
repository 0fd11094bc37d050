"""Repeated, nested cross-validation: inner folds tune each model, outer folds judge it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
import pandas as pd

from immucast.arrays import Floats, Ints
from immucast.evaluate.folds import inner_folds, outer_folds
from immucast.evaluate.metrics import METRICS, Metric, respond
from immucast.evaluate.predictions import as_scored, prediction_table
from immucast.evaluate.settings import Settings
from immucast.models.ien.linear import Linear
from immucast.models.ien.reduction import reduce_model
from immucast.models.ien.space import BASELINE, ELASTIC_NET, IEN
from immucast.models.ien.training import NO_ROWS, Digest, Job, Split, Tuning, judge_grid
from immucast.parallel import Workers, serial
from immucast.progress import Progress, silent
from immucast.solver import compiled, enet_path
from immucast.study import Study


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Search:
    """The result of a nested cross-validation.

    `folds` and `thresholds` are repeats × samples, and so is each model's array in `predicted`
    (× classes, for several). `reduced` holds sizes × the same, for iEN and the elastic net, and
    `selected` how often each feature was in iEN at each size. `evidence` and `threshold` come
    from the outer folds, and tune a final model; `chosen` is iEN's mean weight on each grid point.
    `labels` are the caller's own row labels, of which the study knows only the text.
    """

    job: Job
    folds: Ints
    predicted: dict[str, Floats]
    thresholds: Floats
    sizes: tuple[int, ...]
    reduced: dict[str, Floats]
    selected: Floats
    evidence: Floats
    threshold: float
    chosen: Floats
    notes: tuple[str, ...]
    labels: pd.Index | None = None

    def __repr__(self) -> str:
        return f"Held-out scores, as means over repeats:\n{self.scores.to_string()}"

    @property
    def predictions(self) -> pd.DataFrame:
        """iEN's held-out predictions: sample, repeat, fold, observed, predicted and more."""
        table = prediction_table(self.job.study, self.folds, self.predicted, self.thresholds)
        if self.labels is not None:
            table["sample"] = table["sample"].map({str(label): label for label in self.labels})
            table = table.sort_values(["repeat", "sample"], ignore_index=True)
        return table

    @property
    def scores(self) -> pd.DataFrame:
        """Each metric as a mean over repeats, with a row per model."""
        study = self.job.study

        def mean_score(model: str, metric: Metric) -> float:
            repeats = as_scored(self.predicted[model], model, metric, study)
            return float(np.mean([metric(study.outcome, one) for one in repeats]))

        return pd.DataFrame(
            {
                metric.name: {model: mean_score(model, metric) for model in self.predicted}
                for metric in METRICS[study.outcome.family]
            }
        )


@dataclass(frozen=True, slots=True, eq=False)
class FoldResult:
    """What one outer fold's models predict for its rows."""

    predicted: dict[str, Floats]
    reduced: dict[str, Floats]
    selected: list[Ints]
    digest: Digest
    empty: bool


def predict_fold(job: Job, task: tuple[Ints, Ints, Floats, Sequence[int]]) -> FoldResult:
    training, test, evidence, sizes = task
    split = Split.of(job, training, test)
    fit = split.solve(job, job.mixes(evidence))
    models = split.models(job, fit)

    def predict(model: Linear) -> Floats:
        return respond(job.study.outcome.family, model(split.X_test, split.covariates_test))

    short: dict[str, list[Linear]] = {}
    if sizes:
        for name in (IEN, ELASTIC_NET):
            twin = name == ELASTIC_NET and not job.space.guided
            short[name] = (
                short[IEN] if twin else reduce_model(models[name], split.X, split.covariates, sizes)
            )
    return FoldResult(
        predicted={name: predict(model) for name, model in models.items()},
        reduced={name: np.array([predict(one) for one in ones]) for name, ones in short.items()},
        selected=[np.flatnonzero(one.importance) for one in short.get(IEN, [])],
        digest=job.digest(test, fit.predictions),
        empty=np.allclose(predict(models[IEN]), predict(models[BASELINE]), rtol=1e-9, atol=0),
    )


def inner_tunings(
    job: Job,
    plans: Sequence[tuple[Ints, list[Ints]]],
    workers: Workers,
    advance: Callable[[int, int], None],
) -> list[Tuning]:
    """Score the grid for each (training rows, inner folds), fitting equal row sets only once."""
    uses: dict[bytes, list[tuple[int, Ints]]] = defaultdict(list)
    for plan, (training, held_out) in enumerate(plans):
        for rows in held_out:
            uses[np.setdiff1d(training, rows, assume_unique=True).tobytes()].append((plan, rows))
    tasks = [(np.frombuffer(key, np.int64), [rows for _, rows in use]) for key, use in uses.items()]
    judged: dict[int, list[Digest]] = defaultdict(list)
    tunings = {}
    for done, use, digests in zip(count(1), uses.values(), workers(judge_grid, job, tasks)):
        for (plan, _), digest in zip(use, digests, strict=True):
            judged[plan].append(digest)
            if len(judged[plan]) == len(plans[plan][1]):
                tunings[plan] = job.tuning(judged.pop(plan))
        advance(done, len(tasks))
    return [tunings[plan] for plan in range(len(plans))]


def nested_search(
    study: Study,
    settings: Settings,
    *,
    sizes: Sequence[int] = (),
    workers: Workers = serial,
    progress: Progress = silent,
) -> Search:
    """Cross-validate iEN, the elastic net and the baseline, and short models of given `sizes`."""
    job = Job.of(study, settings)
    folds, notes = outer_folds(study, settings)
    repeats, k = len(folds), int(folds.max()) + 1
    announce_compiling(progress)
    outcome = study.outcome
    shape = folds.shape + ((len(outcome.classes),) if outcome.family == "multinomial" else ())
    predicted: dict[str, Floats] = defaultdict(lambda: np.empty(shape))
    reduced: dict[str, Floats] = defaultdict(lambda: np.empty((len(sizes), *shape)))
    thresholds = np.empty(folds.shape)
    selected = np.zeros((len(sizes), len(study.profiles.features)))
    evidence, chosen, threshold, empty = np.zeros(()), np.zeros(()), 0.0, True

    for repeat, outer in enumerate(folds):

        def advance(done: int, total: int, before: int = repeat) -> None:
            progress("Cross-validating", before * 1000 + 1000 * done // total, repeats * 1000)

        tests = [np.flatnonzero(outer == fold) for fold in range(k)]
        trainings = [np.flatnonzero(outer != fold) for fold in range(k)]
        plans = [(rows, inner_folds(study, rows, settings.seed, outer)) for rows in trainings]
        tuned = inner_tunings(job, plans, workers, lambda done, total: advance(done, total + k))
        tasks = [(trainings[at], tests[at], tuned[at].evidence, sizes) for at in range(k)]
        digests = []
        for fold, tested in enumerate(workers(predict_fold, job, tasks)):
            rows = tests[fold]
            for name, values in tested.predicted.items():
                predicted[name][repeat, rows] = values
            for name, values in tested.reduced.items():
                reduced[name][:, repeat, rows] = values
            for size, features in enumerate(tested.selected):
                selected[size, features] += 1
            thresholds[repeat, rows] = tuned[fold].threshold
            chosen = chosen + job.weights(tuned[fold].evidence)
            digests.append(tested.digest)
            empty &= tested.empty
        final = job.tuning(digests)
        evidence, threshold = evidence + final.evidence, threshold + final.threshold
        advance(1, 1)

    if empty and study.profiles.covariate_names:
        notes.append("No feature is selected in any fold, so the covariates alone predict.")
    elif empty:
        notes.append(
            "No feature is selected in any fold, so each prediction is its training set's average. "
            "A score below chance is then an artefact of pooling the folds, not an inverse signal."
        )
    return Search(
        job=job,
        folds=folds,
        predicted=dict(predicted),
        thresholds=thresholds,
        sizes=tuple(sizes),
        reduced=dict(reduced),
        selected=selected / (repeats * k),
        evidence=evidence / repeats,
        threshold=threshold / repeats,
        chosen=chosen / (repeats * k),
        notes=tuple(notes),
    )


def announce_compiling(progress: Progress) -> None:
    """Compile the solver now if need be, so that the user learns why a first run waits."""
    if not compiled():
        stage = "Compiling the solver for this processor (first run only, about 20 s)"
        progress(stage, 0, 1)
        enet_path(np.eye(2), np.arange(2.0), n_lambdas=2)
        progress(stage, 1, 1)


def tune(job: Job, workers: Workers = serial) -> Floats:
    """Score the grid by one layer of folds, for a model that needs no held-out score."""
    rows = np.arange(len(job.study.profiles.samples))
    plan = rows, inner_folds(job.study, rows, job.settings.seed)
    return inner_tunings(job, [plan], workers, lambda done, total: None)[0].evidence


def fit_all_rows(job: Job, evidence: Floats) -> tuple[Split, dict[str, Linear]]:
    """Fit the final models."""
    split = Split.of(job, np.arange(len(job.study.profiles.samples)), NO_ROWS)
    return split, split.models(job, split.solve(job, job.mixes(evidence)))
