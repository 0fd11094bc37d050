"""Run methods on the same outer folds, and set each beside the iEN."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from immucast.arrays import Floats, Ints
from immucast.errors import DataError
from immucast.evaluate import stats
from immucast.evaluate.checkpoint import Runner
from immucast.evaluate.folds import outer_folds
from immucast.evaluate.intervals import Estimate, Resamples
from immucast.evaluate.metrics import METRICS, Metric, headline
from immucast.evaluate.predictions import as_scored, observed_columns, predicted_columns
from immucast.evaluate.repeats import SEARCHED, search_repeat
from immucast.evaluate.settings import Settings
from immucast.models.comparators.methods import METHODS, OUTCOME_WORDS, Method
from immucast.models.comparators.training import Learner, Training
from immucast.models.ien.space import BASELINE, IEN
from immucast.prepare.pipeline import Recipe
from immucast.study import Study

LEAST_COUNT = 0.01  # Of the training mean: a predicted count of 0 has infinite deviance.


@dataclass(frozen=True, slots=True, eq=False)
class Comparison:
    """Held-out results by method name.

    `folds` and each array in `predicted` are repeats × samples. `estimates` holds every metric by
    name, as a mean over repeats. `gains` says how much better the iEN is in the headline `metric`.
    """

    study: Study
    settings: Settings
    labels: dict[str, str]
    folds: Ints
    predicted: dict[str, Floats]
    estimates: dict[str, dict[str, Estimate]]
    by_repeat: dict[str, Floats]
    gains: dict[str, Estimate]
    left_out: dict[str, str]
    notes: tuple[str, ...]

    @property
    def metric(self) -> Metric:
        return headline(self.study.outcome.family)

    def headline(self, method: str) -> Estimate:
        return self.estimates[method][self.metric.name]

    @property
    def ranking(self) -> list[str]:
        """The methods' names, best first."""
        losses = [-self.metric.sign * self.headline(name).value for name in self.labels]
        return [list(self.labels)[place] for place in np.argsort(losses, kind="stable")]

    def verdict(self, method: str) -> str:
        """Say how a method stands to the iEN."""
        if method == IEN:
            return ""
        gain = self.gains[method]
        if gain.value == gain.error == 0:
            return "the same"
        return "worse" if gain.low > 0 else "better" if gain.high < 0 else "no clear difference"

    @property
    def scores(self) -> pd.DataFrame:
        """A row per method, best first: its metrics, their intervals and the iEN's gain."""
        rows = []
        for name in self.ranking:
            estimates = self.estimates[name] | (
                {} if name == IEN else {"ien_gain": self.gains[name]}
            )
            row: dict[str, Any] = {"method": name}
            for key, one in estimates.items():
                row |= {key: one.value, f"{key}_low": one.low, f"{key}_high": one.high}
            rows.append(row | {"against_ien": self.verdict(name)})
        table = pd.DataFrame(rows)
        return table[[*table.columns.drop("against_ien"), "against_ien"]]

    @property
    def repeats(self) -> pd.DataFrame:
        """A row per method and repeat: its headline score and the classical tests."""
        rows = [
            {"method": name, "repeat": repeat + 1, self.metric.name: self.by_repeat[name][repeat]}
            | classical_tests(self.study, predicted, self.predicted[IEN][repeat])
            for name, repeats in self.predicted.items()
            if name != BASELINE
            for repeat, predicted in enumerate(repeats)
        ]
        return pd.DataFrame(rows)

    @property
    def predictions(self) -> pd.DataFrame:
        """A row per method, repeat and sample."""
        outcome = self.study.outcome
        tables = [
            pd.DataFrame(
                {
                    "method": name,
                    "sample": self.study.profiles.samples,
                    "repeat": repeat + 1,
                    "fold": folds + 1 if self.study.folds is None else self.study.folds,
                    **observed_columns(outcome),
                    **predicted_columns(repeats[repeat], outcome.classes, None),
                }
            )
            for name, repeats in self.predicted.items()
            for repeat, folds in enumerate(self.folds)
        ]
        return pd.concat(tables, ignore_index=True)


def classical_tests(study: Study, predicted: Floats, ien: Floats) -> dict[str, float]:
    """The iEN paper's tests of one repeat, one-sided, and DeLong's for independent samples."""
    y, family = study.outcome.values, study.outcome.family
    if family == "gaussian":
        return {"pearson_p": float(stats.pearson(predicted, y).p_greater)}
    if family != "binomial":
        return {}
    tests = {"rank_sum_p": float(stats.rank_sum(predicted[y == 1], predicted[y == 0]).p_greater)}
    if study.n_subjects < len(y):
        return tests
    area, paired = stats.auroc_interval(y, predicted), stats.compare_aurocs(y, ien, predicted)
    interval = {"delong_low": area.low, "delong_high": area.high}
    return tests | interval | {"delong_p_against_ien": float(paired.p_value)}


def choose_methods(
    names: str | Sequence[str] = (), estimators: Mapping[str, Any] | None = None
) -> dict[str, Method]:
    """Resolve names, "quick" or "all", which may be joined by commas. The iEN is always one."""
    typed = ",".join([names] if isinstance(names, str) else names).split(",")
    groups = {"all": list(METHODS), "quick": [name for name in METHODS if METHODS[name].quick]}
    wanted = {IEN}
    for word in [word.strip() for word in typed if word.strip()] or ["quick"]:
        wanted.update(groups.get(word.lower()) or [METHODS.resolve(word)])
    methods = {name: method for name, method in METHODS.items() if name in wanted}
    for name, estimator in (estimators or {}).items():
        if name in (*METHODS, BASELINE):
            raise DataError(f"There is already a method named {name!r}. Choose another name.")
        methods[name] = Method.from_estimator(name, estimator)
    return methods


def predict_fold(shared: tuple[Study, Recipe, int], task: tuple[Learner, Ints, int, int]) -> Floats:
    (study, recipe, seed), (fit, folds, repeat, fold) = shared, task
    seed = int(np.random.SeedSequence([seed, repeat, fold]).generate_state(1)[0])
    training = Training(
        study.take(np.flatnonzero(folds != fold)), Settings(recipe=recipe, seed=seed)
    )
    predicted = fit(training)(study.profiles.take(np.flatnonzero(folds == fold)))
    if study.outcome.family == "poisson":
        return np.maximum(predicted, LEAST_COUNT * training.outcome.values.mean())
    return predicted


def predict_folds(
    study: Study, settings: Settings, method: Method, folds: Ints, runner: Runner
) -> Floats:
    """Return a method's held-out predictions, as repeats × samples."""
    if not method.built_in:  # A user's own code may change between runs without a hash noticing.
        runner = replace(runner, folder=None)
    count = int(folds.max()) + 1
    tasks = [(method.fit, one, at, fold) for at, one in enumerate(folds) for fold in range(count)]
    parts = runner.run(method.label, predict_fold, (study, settings.recipe, settings.seed), tasks)
    predicted = np.empty(folds.shape + parts[0].shape[1:])
    for (_, one, repeat, fold), part in zip(tasks, parts, strict=True):
        predicted[repeat, one == fold] = part
    return predicted


def compare_methods(
    study: Study, settings: Settings, methods: Mapping[str, Method], runner: Runner
) -> Comparison:
    outcome = study.outcome
    folds, notes = outer_folds(study, settings)
    searches = runner.run("iEN and elastic net", search_repeat, (study, settings), list(folds))
    searched = dict(zip(SEARCHED, np.stack(searches, axis=1), strict=True))
    predicted, left_out = {}, {}
    for name, method in methods.items():
        if outcome.family not in method.families:
            left_out[name] = f"It has no form for {OUTCOME_WORDS[outcome.family]}."
        elif method.fit is None:
            predicted[name] = searched[name]
        else:
            try:
                predicted[name] = predict_folds(study, settings, method, folds, runner)
            except DataError as error:  # Super Learner splits a small study once more than others.
                left_out[name] = str(error)
    notes += [f"{methods[name].label} is left out. {why}" for name, why in left_out.items()]
    labels = {name: methods[name].label for name in predicted}
    labels[BASELINE] = "Covariates alone" if study.profiles.covariate_names else "Training average"
    predicted[BASELINE] = searched[BASELINE]

    def seen_by(metric: Metric, name: str) -> Floats:
        return as_scored(predicted[name], name, metric, study)

    resamples = Resamples.draw(outcome, study.profiles.subjects, settings.seed)
    metric = headline(outcome.family)
    return Comparison(
        study=study,
        settings=settings,
        labels=labels,
        folds=folds,
        predicted=predicted,
        estimates={
            name: {
                one.name: resamples.estimate(one, seen_by(one, name))
                for one in METRICS[outcome.family]
            }
            for name in labels
        },
        by_repeat={
            name: np.array([metric(outcome, one) for one in seen_by(metric, name)])
            for name in labels
        },
        gains={
            name: resamples.gain(metric, predicted[IEN], seen_by(metric, name))
            for name in labels
            if name != IEN
        },
        left_out=left_out,
        notes=(*study.notes, *notes, *runner.notes),
    )
