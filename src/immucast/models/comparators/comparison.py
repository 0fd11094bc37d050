"""Run methods on the same outer folds, and set each beside the iEN."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from immucast.arrays import Floats, Ints
from immucast.audit.confounding import control_notes, score_controls
from immucast.errors import DataError
from immucast.evaluate import stats
from immucast.evaluate.checkpoint import Runner
from immucast.evaluate.folds import outer_folds
from immucast.evaluate.held_out import BASELINE, HeldOut
from immucast.evaluate.intervals import Estimate
from immucast.evaluate.metrics import Metric, metrics_of, study_metric
from immucast.evaluate.nested import Nested
from immucast.evaluate.settings import Settings
from immucast.models.comparators.methods import METHODS, Method
from immucast.models.names import IEN
from immucast.notes import Note
from immucast.study import Study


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
    notes: tuple[Note, ...]

    @property
    def metric(self) -> Metric:
        return study_metric(self.study)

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
        held_out = HeldOut(self.study, self.folds, self.predicted)
        tables = {name: held_out.table(name) for name in self.predicted}
        return pd.concat(tables, names=["method"]).reset_index(level=0).reset_index(drop=True)


def classical_tests(study: Study, predicted: Floats, ien: Floats) -> dict[str, float]:
    """The iEN paper's tests of one repeat, one-sided, and DeLong's. The units are subjects."""
    y, family = study.outcome.values, study.outcome.family
    if not family.binary and "pearson" not in family.metrics:
        return {}
    name = "rank_sum_p" if family.binary else "pearson_p"
    if study.n_subjects < len(y):
        x = stats.ranks(predicted) if family.binary else predicted
        tested = stats.clustered_association(x, y, study.profiles.subject_numbers)
        return {name: float(tested.p_greater)}
    if not family.binary:
        return {name: float(stats.pearson(predicted, y).p_greater)}
    tests = {name: float(stats.rank_sum(predicted[y == 1], predicted[y == 0]).p_greater)}
    low, high = stats.auroc_interval(y, predicted)
    if low < high:  # At a perfect score DeLong's variance is 0, which is no interval.
        tests |= {"delong_low": low, "delong_high": high}
    return tests | {"delong_p_against_ien": float(stats.compare_aurocs(y, ien, predicted).p_value)}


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


def compare_methods(
    study: Study, settings: Settings, methods: Mapping[str, Method], runner: Runner
) -> Comparison:
    family = study.outcome.family
    folds, notes = outer_folds(study, settings)
    runs: dict[object, dict[str, Floats]] = {}  # By learner: some give several methods.
    predicted, left_out = {}, {}
    for name, method in methods.items():
        if family.name not in (one.name for one in method.families):
            left_out[name] = f"It has no form for {family.noun}."
            continue
        nested = Nested(study, settings, method.learner(study, settings))
        # A user's own code may change between runs without a hash noticing.
        steps = runner if method.built_in else replace(runner, folder=None)
        try:
            if method.fit not in runs:
                runs[method.fit] = steps.cross_validate(method.label, nested, folds)
            predicted[name] = runs[method.fit][method.model]
        except DataError as error:  # Super Learner splits a small study once more than others.
            if name == IEN:
                raise
            left_out[name] = str(error)
    notes += control_notes(study, score_controls(study, folds, settings))
    notes += [
        Note("method-left-out", f"{methods[name].label} is left out. {why}")
        for name, why in left_out.items()
    ]
    labels = {name: methods[name].label for name in predicted}
    labels[BASELINE] = "Covariates alone" if study.profiles.covariate_names else "Training average"
    predicted[BASELINE] = runs[methods[IEN].fit][BASELINE]
    held_out = HeldOut(study, folds, predicted, settings.seed)
    return Comparison(
        study=study,
        settings=settings,
        labels=labels,
        folds=folds,
        predicted=predicted,
        estimates={
            name: {one.name: held_out.estimate(name, one) for one in metrics_of(family)}
            for name in labels
        },
        by_repeat={name: held_out.by_repeat(name) for name in labels},
        gains={name: held_out.gain(IEN, name) for name in labels if name != IEN},
        left_out=left_out,
        notes=(*study.notes, *notes, *runner.notes),
    )
