"""The forecaster against day 0 alone, over every readout that two cohorts share.

    python -m benchmarks.forecast_wide STORE

The first table trains on 2020 and tests on 2021, and back: every antibody, cell and Olink readout
on days 1, 3, 7 and 14, as a level and as a fold change. The second needs no outcome. It treats the
last pre-vaccination visit of 2022 and 2023 as one, and predicts it from the two before: with
both always in full, and with the forecaster's share, which the other half of the subjects sets.
"""

import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from immucast.evaluate.stats import spearman
from immucast.models.problem import Problem
from immucast.models.vaccine.baseline import Visits, earned_shares
from immucast.models.vaccine.catalogue import DEFAULT
from immucast.models.vaccine.course import Course
from immucast.models.vaccine.cubes import read_cubes
from immucast.store.layout import ANTIBODIES, CELLS, OLINK
from immucast.store.store import Store
from immucast.store.task import Task, log_scaled

COHORTS = ("2020", "2021")
DAYS = (1, 3, 7, 14)


def wide_comparison(store: Store) -> pd.DataFrame:
    """Return a row per task and test cohort. A task counts where day 0 alone has a ρ."""
    shared = {}
    for assay in (ANTIBODIES, CELLS, OLINK):
        first, second = (store.matrix(assay, 0, [cohort]).columns for cohort in COHORTS)
        shared[assay] = list(first.intersection(second))
    tasks = [
        Task(f"{assay} {feature} {day} {kind}", assay, feature, day, kind)
        for assay, features in shared.items()
        for feature, day, kind in product(features, DAYS, ("level", "fold_change"))
    ]
    tables = []
    for train, test in (COHORTS, COHORTS[::-1]):
        scores = DEFAULT.forecast(Problem.pose(store, tasks, [train], test)).scores
        for (assay, features), day in product(shared.items(), DAYS):
            before = store.matrix(assay, 0, [test], features)
            after = store.matrix(assay, day, [test], features).reindex(before.index)
            change = after - before if log_scaled(store, assay, [test]) else after / before
            change = change.replace(np.inf, np.nan).round(9)
            for kind, truth, day_0 in (("level", after, before), ("fold_change", change, -before)):
                truth = truth.where(before.notna())
                names = [f"{assay} {feature} {day} {kind}" for feature in features]
                table = {
                    "forecaster": np.nan_to_num(rho(scores.loc[truth.index, names], truth)),
                    "day_0": rho(day_0, truth),
                }
                place = {"assay": store.assays[assay].title, "kind": kind, "day": day, "test": test}
                tables.append(pd.DataFrame(table).assign(feature=features, **place))
    return pd.concat(tables, ignore_index=True).dropna(subset="day_0")


def visit_comparison(store: Store) -> pd.DataFrame:
    """Return, per readout, how well two visits and the later one alone predict a third."""
    tables = []
    for cohort in ("2022", "2023"):
        problem = Problem.pose(store, [], COHORTS, cohort)
        for assay, cube in read_cubes(problem).items():
            values = cube.values[cube.days <= 0][:, cube.cohorts[cohort]]
            attended = ~np.isnan(values).all(axis=(1, 2))
            if attended.sum() < 3:
                continue
            days, (*_, last, third) = cube.days[cube.days <= 0][attended], values[attended]
            rows = cube.cohorts[cohort]
            known = cube.values.copy()
            known[np.ix_(cube.days == 0, rows)] = np.nan
            drift = Course.learn(replace(cube, values=known)).drift
            values = values[attended]
            halves = np.arange(len(last)) % 2
            shares = [earned_shares(days, values[:, halves != half], drift) for half in (0, 1)]
            third = np.where(np.isnan(last), np.nan, third)
            for kind, truth, one in (("level", third, last), ("fold_change", third - last, -last)):
                tried = [{kind: 1.0}, *shares]
                always, *earned = (
                    Visits.with_shares(days[:-1] - days[-2], values[:-1], drift, share).anchor(
                        -days[-2], kind, np.ones(last.shape[1])
                    )
                    for share in tried
                )
                predictions = {
                    "day_0": one,
                    "always": always,
                    "forecaster": np.where(halves[:, None], earned[1], earned[0]),
                }
                table = {name: rho(p, truth.round(9)) for name, p in predictions.items()}
                title = store.assays[assay].title
                tables.append(pd.DataFrame(table).assign(assay=title, kind=kind, test=cohort))
    return pd.concat(tables, ignore_index=True).dropna()


def rho(predicted: object, truth: object) -> np.ndarray:
    return spearman(np.asarray(predicted), np.asarray(truth), method="t").statistic


def summary(table: pd.DataFrame, *groupings: list[str]) -> str:
    table = table.assign(all="all", gain=table["forecaster"] - table["day_0"])
    totals = {name: (name, "mean") for name in table.select_dtypes(float)}
    parts = (
        table.groupby(by).agg(tasks=("gain", "size"), **totals) for by in (["all"], *groupings)
    )
    return "\n\n".join(part.round(4).to_string() for part in parts)


if __name__ == "__main__":
    study = Store.open(sys.argv[1])
    print(summary(wide_comparison(study), ["test"], ["assay"], ["assay", "kind", "test"]), "\n")
    print(summary(visit_comparison(study), ["kind"], ["kind", "assay", "test"]))
