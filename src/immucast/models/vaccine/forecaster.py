"""The default model: each subject's own baseline, plus what holds across readouts and cohorts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self

import numpy as np
import pandas as pd

from immucast.arrays import Bools, Floats, Ints
from immucast.errors import a_few, counted
from immucast.evaluate.stats import spearman
from immucast.models.problem import Forecast, Problem
from immucast.models.vaccine.baseline import Baseline
from immucast.models.vaccine.cubes import FEWEST_SUBJECTS, AssayCube, read_cubes, readout_name
from immucast.models.vaccine.literature.modules import module_scores
from immucast.models.vaccine.pooling import (
    TermLikelihood,
    anchor_weight,
    posterior_weights,
    unexplained,
)
from immucast.models.vaccine.terms import Context, TermValues
from immucast.notes import Note
from immucast.store.task import Kind, Task, unknown_readouts

SUBJECT_FOLDS = 5
OWN, STAND_IN = "own baseline", "baseline inferred from other data"
SMALLEST_DRIVER = 0.02


@dataclass(frozen=True, slots=True, eq=False)
class ForecasterInputs:
    """All that the forecaster reads. `columns` is each task's place in its assay's cube."""

    cubes: dict[str, AssayCube]
    clinical: pd.DataFrame
    modules: pd.DataFrame
    columns: dict[Task, int]

    @classmethod
    def read(cls, problem: Problem) -> Self:
        cubes, clinical, columns = read_cubes(problem), problem.clinical(), {}
        for task in problem.tasks:
            if (name := readout_name(problem.view, task)) is not None:
                cube = cubes[task.assay]
                column = cube.readouts.get_loc(name)
                if not np.isnan(cube.values[cube.days <= 0, :, column]).all():
                    columns[task] = column
        return cls(cubes, clinical, module_scores(problem).reindex(clinical.index), columns)

    def lacking(self, task: Task, rows: Ints) -> int:
        """Count the subjects who have the readout at no pre-vaccination visit."""
        cube = self.cubes[task.assay]
        before = cube.values[cube.days <= 0, :, self.columns[task]]
        return int(np.isnan(before[:, rows]).all(axis=0).sum())

    def outcome(self, task: Task) -> Floats:
        cube = self.cubes[task.assay]
        if task.day not in cube.days:
            return np.full(len(self.clinical), np.nan)
        before = cube.on(0)[:, self.columns[task]] if task.kind == "fold_change" else 0
        return (cube.on(task.day)[:, self.columns[task]] - before).round(9)


@dataclass(frozen=True, slots=True, eq=False)
class Forecaster:
    baselines: dict[str, Baseline]
    designs: dict[str, TermValues]
    likelihoods: dict[Kind, dict[str, TermLikelihood]]
    weights: dict[Kind, dict[str, Floats]]

    @classmethod
    def learn(cls, inputs: ForecasterInputs, hidden: Bools) -> Self:
        """Learn from everyone's baseline, and from the outcomes of those who are not hidden."""
        baselines = {a: Baseline.of(p.without_outcomes(hidden)) for a, p in inputs.cubes.items()}
        context = Context.of(baselines, inputs.clinical, inputs.modules)
        designs = {assay: TermValues.of(assay, baselines, context) for assay in baselines}
        likelihoods = {
            kind: {a: TermLikelihood.gather(baselines[a], designs[a], kind) for a in baselines}
            for kind in {task.kind for task in inputs.columns}
        }
        weights = {kind: posterior_weights(designs, found) for kind, found in likelihoods.items()}
        return cls(baselines, designs, likelihoods, weights)

    def contributions(
        self, columns: Mapping[Task, int], rows: Ints
    ) -> Iterator[tuple[Task, list[str], Floats]]:
        """Yield each task's scores for one cohort's rows, as a column per driver."""

        def group(task: Task) -> tuple[str, int, Kind]:
            return task.assay, task.day, task.kind

        for (assay, day, kind), tasks in groupby(sorted(columns, key=group), group):
            baseline, design = self.baselines[assay], self.designs[assay]
            strength = self.likelihoods[kind][assay].strength
            anchor, weight = baseline.anchor(day, kind)[rows], anchor_weight(strength, day)
            inferred = np.isnan(anchor) * design.stand_in[rows] * (1 if kind == "level" else -1)
            added = design.gated(baseline.course.responding(day))[rows] * self.weights[kind][assay]
            added *= unexplained(strength, day)[:, None]
            parts = np.dstack([np.nan_to_num(anchor) * weight, inferred * weight, added])
            names = [OWN, STAND_IN, *(term.name for term in design.terms)]
            for task in tasks:
                yield (
                    task,
                    names,
                    self.keep_ties(parts[:, columns[task]], rows, task, columns[task]),
                )

    def keep_ties(self, scores: Floats, rows: Ints, task: Task, column: int) -> Floats:
        strength = anchor_weight(self.likelihoods[task.kind][task.assay].strength, task.day)[column]
        return self.baselines[task.assay].keep_ties(scores, rows, column, strength)


def forecast(problem: Problem) -> Forecast:
    """Rank every test subject on every task whose readout any cohort has measured."""
    inputs = ForecasterInputs.read(problem)
    subjects = problem.subjects(*problem.cohorts)
    tested = (subjects["cohort"] == problem.test).to_numpy()
    rows = np.flatnonzero(tested)
    notes = _notes(problem, inputs, rows)
    if not inputs.columns:
        return Forecast(pd.DataFrame(index=subjects.index[rows]), notes)
    scores, drivers = {}, {}
    for task, names, parts in Forecaster.learn(inputs, tested).contributions(inputs.columns, rows):
        scores[task.name], drivers[task.name] = parts.sum(axis=1).round(9), _drivers(names, parts)
    order = [task.name for task in inputs.columns]
    # Held-out subjects had their own baseline, so they say nothing of a cohort that has none.
    measured = [task for task in inputs.columns if inputs.lacking(task, rows) < len(rows)]
    evidence = _held_out(inputs, measured, problem.train).reindex(order)
    evidence = evidence.assign(drivers=pd.Series(drivers)).rename_axis("task").reset_index()
    return Forecast(pd.DataFrame(scores, subjects.index[rows])[order], notes, evidence)


def _held_out(inputs: ForecasterInputs, asked: list[Task], train: Sequence[str]) -> pd.DataFrame:
    """Hold out each cohort's outcomes or, where just one cohort has a task, each fifth's."""
    cohorts = next(iter(inputs.cubes.values())).cohorts
    outcomes = {task: inputs.outcome(task) for task in asked}
    having = {
        task: [c for c in train if c in cohorts and _enough(outcome[cohorts[c]])]
        for task, outcome in outcomes.items()
    }
    found = []
    for cohort in train:
        for folds in (1, SUBJECT_FOLDS):
            tasks = [t for t, c in having.items() if cohort in c and (len(c) > 1) == (folds == 1)]
            if not tasks:
                continue
            rows = cohorts[cohort]
            predicted = _cross_predict(inputs, tasks, rows, folds)
            truth = np.column_stack([outcomes[task][rows] for task in tasks])
            day_0 = np.column_stack([_day_0(inputs, task)[rows] for task in tasks])
            truth[np.isnan(day_0)] = np.nan
            table = {
                "expected_rho": spearman(predicted, truth, method="t").statistic,
                "day_0_rho": spearman(day_0, truth, method="t").statistic,
                "n": np.sum(~np.isnan(truth), axis=0),
                "held_out": f"cohort {cohort}" if folds == 1 else f"subjects of {cohort}",
            }
            found.append(pd.DataFrame(table, [task.name for task in tasks]))
    totals = {"expected_rho": "mean", "day_0_rho": "mean", "n": "sum", "held_out": ", ".join}
    if not found:
        return pd.DataFrame(columns=list(totals))
    return pd.concat(found).groupby(level=0).agg(totals).astype({"n": "Int64"})


def _cross_predict(inputs: ForecasterInputs, tasks: list[Task], rows: Ints, folds: int) -> Floats:
    columns = {task: inputs.columns[task] for task in tasks}
    predicted = {task: np.empty(len(rows)) for task in tasks}
    for fold in range(folds):
        fit = Forecaster.learn(inputs, np.isin(np.arange(len(inputs.clinical)), rows[fold::folds]))
        for task, _, parts in fit.contributions(columns, rows):
            predicted[task][fold::folds] = parts.sum(axis=1)[fold::folds]
    # Folds differ a little in their weights, which must not break the ties that each one keeps.
    for task, column in columns.items():
        predicted[task] = fit.keep_ties(predicted[task], rows, task, column)
    return np.column_stack(list(predicted.values())).round(9)


def _enough(outcome: Floats) -> bool:
    return bool(np.sum(~np.isnan(outcome)) >= FEWEST_SUBJECTS)


def _day_0(inputs: ForecasterInputs, task: Task) -> Floats:
    values = inputs.cubes[task.assay].on(0)[:, inputs.columns[task]]
    return values if task.kind == "level" else -values


def _drivers(names: list[str], parts: Floats) -> str:
    """Name the sources by their share of the summed spread of all contributions."""
    spread = pd.DataFrame(parts.T, names).groupby(level=0).sum().var(axis=1, ddof=0)
    shares = (spread / spread.sum()).sort_values(ascending=False, kind="stable")
    return ", ".join(
        f"{n} {share:.0%}" for n, share in shares[shares >= SMALLEST_DRIVER][:4].items()
    )


def _notes(problem: Problem, inputs: ForecasterInputs, rows: Ints) -> tuple[Note, ...]:
    notes = unknown_readouts(problem.tasks, problem.view)
    if unknown := [task.name for task in problem.tasks if task not in inputs.columns]:
        text = f"No cohort has a baseline for {a_few(unknown)}: left empty."
        notes.append(Note("not-attempted", text))
    lacking: dict[int, list[str]] = {}
    for task in inputs.columns:
        lacking.setdefault(inputs.lacking(task, rows), []).append(task.name)
    for count, tasks in sorted(lacking.items()):
        if count:
            who = "any subject" if count == len(rows) else counted(count, "subject")
            text = (
                f"For {a_few(tasks)}, the readout was not measured in {who} of cohort "
                f"{problem.test}. Their ranks come from their other assays and clinical data."
            )
            notes.append(Note("gaps", text))
    if untrained := [t.name for t in inputs.columns if not _enough(inputs.outcome(t))]:
        text = f"No training cohort has outcomes of {a_few(untrained)}, so ρ is unknown."
        notes.append(Note("untrained", text))
    return tuple(notes)
