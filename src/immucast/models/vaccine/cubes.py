"""Each assay as one array of log values: days × subjects × readouts, over all cohorts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from immucast.arrays import Bools, Floats, Ints
from immucast.evaluate.stats import ranks
from immucast.models.problem import Problem
from immucast.store.layout import GENES
from immucast.store.store import Store
from immucast.store.task import Task, log_scaled

MOST_READOUTS = 500
FEWEST_SUBJECTS = 5
EXPRESSED_TPM = 5
CLIP = 2.5  # Standard deviations.


@dataclass(frozen=True, slots=True, eq=False)
class AssayCube:
    """`cohorts` holds each cohort's rows, and `actual_days` when its planned days typically fell.

    `families` gives, for a key such as isotype, each readout's value of it.
    """

    assay: str
    readouts: pd.Index
    days: Ints
    values: Floats
    cohorts: dict[str, Ints]
    actual_days: dict[str, Floats]
    families: pd.DataFrame

    def on(self, day: int) -> Floats:
        return self.values[self.days == day][0]

    def without_outcomes(self, subjects: Bools) -> Self:
        hidden = (self.days > 0)[:, None, None] & subjects[:, None]
        return replace(self, values=np.where(hidden, np.nan, self.values))

    def by_cohort(self, function: Callable[..., Floats], *tables: Floats) -> Floats:
        """Apply a function to each cohort's rows, since only they compare with each other."""
        result = np.empty_like(tables[0])
        for rows in self.cohorts.values():
            result[rows] = function(*(table[rows] for table in tables))
        return result


def divide(top: Floats, bottom: Floats) -> Floats:
    """Divide, giving 0 where there is nothing to divide by."""
    return top / np.where(np.abs(bottom) > 1e-9, bottom, np.inf)


def mean(values: Floats, axis: int | tuple[int, ...] = 0) -> Floats:
    """Average what is measured; 0 where nothing is."""
    return divide(np.nansum(values, axis=axis), np.sum(~np.isnan(values), axis=axis, dtype=float))


def standardise(values: Floats) -> Floats:
    centred = values - mean(values)
    return divide(centred, np.sqrt(mean(centred**2)))


def clipped(values: Floats) -> Floats:
    """Centre each column, with its outliers drawn in."""
    centred = values - mean(values)
    limit = CLIP * np.sqrt(mean(centred**2))
    centred = np.clip(centred, -limit, limit)
    return centred - mean(centred)


def robust_scores(values: Floats) -> Floats:
    return standardise(clipped(values))


def normal_scores(values: Floats) -> Floats:
    """Replace each column by the normal quantiles of its ranks, centred. Ties stay tied."""
    counts = np.sum(~np.isnan(values), axis=0).clip(1)
    scores = ndtri((ranks(values.round(9)) - 0.5) / counts)
    return scores - mean(scores)


def readout_name(view: Store, task: Task) -> str | None:
    """Return the cube's name for a task's readout, or None if no cohort has it."""
    return " / ".join(task.features(view)) or None


def read_cubes(problem: Problem) -> dict[str, AssayCube]:
    """Return the assays that the test cohort has or a task asks for."""
    view = problem.view
    subjects = problem.subjects(*problem.cohorts)
    cohorts = {name: np.flatnonzero(subjects["cohort"] == name) for name in problem.cohorts}
    cohorts = {name: rows for name, rows in cohorts.items() if len(rows)}
    cubes = {}
    for assay in sorted(view.assays):
        names = {readout_name(view, task) for task in problem.tasks if task.assay == assay}
        asked = sorted(name for name in names if name)
        readouts = _shared_readouts(problem, assay).union(asked)
        if readouts.empty:
            continue
        measured = view.features(assay)
        ratios = {name: name.split(" / ") for name in asked if name not in measured.index}
        features = readouts.difference(list(ratios)).union(list({*chain(*ratios.values())}))
        days = {cohort: _attended_days(view, assay, cohort) for cohort in cohorts}
        all_days = np.array(sorted({0}.union(*days.values())))
        values = np.full((len(all_days), len(subjects), len(readouts)), np.nan)
        for cohort, rows in cohorts.items():
            if days[cohort]:
                logs = _logs(view, assay, cohort, days[cohort], subjects.index[rows], features)
                for top, bottom in ratios.values():
                    ratio = logs[..., features.get_loc(top)] - logs[..., features.get_loc(bottom)]
                    logs = np.dstack([logs, ratio])
                columns = features.append(pd.Index(list(ratios))).get_indexer(readouts)
                values[np.ix_(np.isin(all_days, days[cohort]), rows)] = logs[..., columns]
        keys = list(view.assay(assay).feature)
        families = measured[keys if len(keys) > 1 else []].reindex(readouts)
        actual = {cohort: _actual_days(view, assay, cohort, all_days) for cohort in cohorts}
        cubes[assay] = AssayCube(assay, readouts, all_days, values, cohorts, actual, families)
    return cubes


def _attended_days(view: Store, assay: str, cohort: str) -> list[int]:
    attended = view.visits(assay, [cohort]).groupby("planned_day")["subject_id"].nunique()
    return [int(day) for day, n in attended.items() if day <= 0 or n >= FEWEST_SUBJECTS]


def _actual_days(view: Store, assay: str, cohort: str, planned: Ints) -> Floats:
    typical = view.visits(assay, [cohort]).groupby("planned_day")["actual_day"].median()
    return typical.reindex(planned).fillna(pd.Series(planned, planned)).to_numpy(dtype=float)


def _shared_readouts(problem: Problem, assay: str) -> pd.Index:
    """Return what the test cohort shares with any training cohort; of many, the most variable."""
    view = problem.view
    before = [day for day in _attended_days(view, assay, problem.test) if day <= 0]
    if not before:
        return pd.Index([], dtype=str)
    test = view.matrix(assay, before[-1], [problem.test])
    train = view.matrix(assay, 0, problem.train) if problem.train else test
    shared = test.columns.intersection(train.columns)
    values = test[shared if len(shared) else test.columns]
    if values.shape[1] <= MOST_READOUTS:
        return values.columns.sort_values()
    if assay == GENES:
        expressed = values.fillna(0).to_numpy().mean(axis=0) > EXPRESSED_TPM
        values = values.loc[:, expressed] if expressed.any() else values
    spread = mean(clipped(np.arcsinh(values.to_numpy())) ** 2)
    return values.columns[np.argsort(-spread, kind="stable")[:MOST_READOUTS]].sort_values()


def _logs(
    view: Store, assay: str, cohort: str, days: list[int], subjects: pd.Index, features: pd.Index
) -> Floats:
    values = np.array(
        [view.matrix(assay, day, [cohort], list(features)).reindex(subjects) for day in days]
    )
    if log_scaled(view, assay, [cohort]):
        return values * np.log(2)
    # Zero lies below the smallest value seen. A readout that can be negative is left as it is.
    smallest = np.where(values > 0, values, np.inf).min(axis=(0, 1))
    logs = np.log(np.maximum(values, np.where(np.isinf(smallest), 1, smallest / 2)))
    return np.where((values < 0).any(axis=(0, 1)), values, logs)
