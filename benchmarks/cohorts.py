"""The figures of docs/cohorts.md: `python -m benchmarks.cohorts NAME`, for a function here."""

import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import expit

import immucast
from benchmarks.harness import DATA
from benchmarks.studies import benchmark_task
from immucast import Settings, Study, StudyInputs, study_from_arrays
from immucast.models.cohorts.learner import MEASURED, WITHIN
from immucast.models.cohorts.subgroups import score_groups
from immucast.models.ien.search import fit_ien, nested_search
from immucast.models.screen.screening import screen_targets
from immucast.parallel import serial, start_workers
from immucast.progress import silent
from immucast.store.load import load
from immucast.workflows.screen import QUICK
from immucast.workflows.screen_inputs import load_targets

STUDIES = (
    "fluprint_flu_response",
    "icb_compass_16cohorts",
    "melanoma_morrison",
    "tenk_cytof_age",
    "laiv_children_response",
)
SMALL = Settings(l1_ratios=(0.5,), n_lambdas=8, repeats=1, folds=5)
FEATURES = 12
# Cohorts, subjects in each, the size of the effects, their SD between cohorts, and two classes.
SCENARIOS = (
    (5, 30, 0.0, 0.0, False),
    (2, 60, 0.5, 0.25, False),
    (3, 50, 0.5, 0.25, False),
    (5, 40, 0.5, 0.0, False),
    (5, 40, 0.5, 0.25, False),
    (8, 40, 0.4, 0.4, False),
    (5, 60, 0.8, 0.4, True),
)


def with_cohorts(study: Study, cohorts: np.ndarray | None) -> Study:
    return replace(study, profiles=replace(study.profiles, cohorts=cohorts))


def studies() -> None:
    """Each study under the defaults. `plain` is the unweighted mean of cohorts of 20 or more."""
    rows = []
    for name in STUDIES:
        files = (DATA / "benchmark" / name / one for one in ("features.csv.gz", "outcome.csv"))
        study = immucast.load_study(StudyInputs(*files, "y", "subject", cohort="cohort"))
        held = nested_search(study, Settings(), blend=True).held_out
        mixed = nested_search(with_cohorts(study, None), Settings(repeats=1)).held_out
        cohorts, metric, score = held.cohorts, held.metric, held.estimate("ien")
        each = cohorts.each(metric, held.predicted["ien"])
        rows.append(
            {
                "study": name,
                "random": mixed.estimate("ien", metric).value,
                "search": score.value,
                "low": score.low,
                "high": score.high,
                "measured": held.estimate(MEASURED).value,
                "within": held.estimate(WITHIN).value,
                "blend": held.estimate("blend").value,
                "plain": np.mean([each[c].value for c in each if len(cohorts.rows[c]) >= 20]),
            }
        )
    table = pd.DataFrame(rows).set_index("study")
    table["hindsight"] = table[["measured", "within"]].max(axis=1)
    print(pd.concat([table, table.mean().to_frame("mean").T]).round(4).to_string())


def simulate(
    k: int, n: int, size: float, sd: float, binary: bool, rng: np.random.Generator
) -> Study:
    """Cohorts differ in the outcome's level, in every feature's level and in three effects."""
    cohort = np.arange(k).repeat(n)
    X = rng.normal(size=(k * n, FEATURES))
    effects = size + sd * rng.normal(size=(k, 3))
    signal = (X[:, :3] * effects[cohort]).sum(axis=1) + 0.5 * rng.normal(size=k)[cohort]
    y = rng.uniform(size=k * n) < expit(signal) if binary else signal + rng.normal(size=k * n)
    X += 0.5 * rng.normal(size=(k, FEATURES))[cohort]
    study = study_from_arrays(X, y * 1.0)
    return with_cohorts(study, cohort[study.profiles.samples.astype(int)].astype(str))


def coverage(runs: int = 120) -> None:
    """The truth is the final model's mean score in 60 new cohorts of 300."""
    for number, (k, n, *effects) in enumerate(SCENARIOS):
        rng, found = np.random.default_rng(number), []
        worlds = [simulate(60, 300, *effects, rng) for _ in range(10)]
        for run in range(runs):
            search = nested_search(simulate(k, n, *effects, rng), SMALL)
            held, world = search.held_out, worlds[run % len(worlds)]
            training, models = fit_ien(search.study, search.settings, search.tuning)
            predicted = models["ien"](*training.prepare(world.profiles))[:, 0]
            rows = np.argsort(world.profiles.cohorts).reshape(60, -1)
            true = np.array([held.metric(world.outcome.take(r), predicted[r]) for r in rows])
            true, score = np.nan_to_num(true), held.estimate("ien")
            new = held.cohorts.new_cohort_range(held.metric, held.predicted["ien"])
            inside = np.mean((new[0] <= true) & (true <= new[1])) if new else np.nan
            better = held.gain("ien", "baseline").above_zero
            found.append((score.low <= true.mean() <= score.high, inside, better))
        print(k, n, *effects, "mean, range, better:", np.mean(found, axis=0).round(3), flush=True)


def groups(runs: int = 300) -> None:
    """How often random subgroups of real studies differ at p < 0.05."""
    rng = np.random.default_rng(0)
    for name in ("melanoma_morrison", "laiv_children_response", "tenk_cytof_age", STUDIES[1]):
        task = benchmark_task(name)
        study = study_from_arrays(task.features[:120], task.outcome["y"][:120])
        held = nested_search(study, SMALL).held_out
        labels = {str(at): rng.choice(["a", "b"], 120, p=[0.7, 0.3]) for at in range(runs)}
        print(name, np.mean(score_groups(held, "ien", labels)["p_difference"] < 0.05))


def screen(runs: int = 20, targets: int = 20) -> None:
    """Screen shuffled copies of a real outcome, beside four true targets in every other run."""
    task, rng = benchmark_task("laiv_children_response"), np.random.default_rng(0)
    features = task.features[:80]
    ranks = features.rank(pct=True).fillna(0.5).to_numpy()
    with TemporaryDirectory() as folder:
        features.to_csv(Path(folder, "features.csv"))
        for real in (0, 4):
            start, found = time.process_time(), []
            for _ in range(runs):
                y = {
                    f"t_null{at}": rng.permutation(task.outcome["y"][:80])
                    for at in range(targets - real)
                }
                for at in range(real):
                    y[f"t_real{at}"] = rng.choice(ranks.T) + 0.25 * rng.normal(size=80)
                pd.DataFrame(y, features.index).to_csv(Path(folder, "outcome.csv"))
                inputs = StudyInputs(
                    Path(folder, "features.csv"), Path(folder, "outcome.csv"), "t_*"
                )
                table = immucast.screen(inputs, settings=SMALL, jobs=1).table
                null, called = table["target"].str.contains("null"), table["q_value"] <= 0.05
                found.append(
                    {
                        "false discovery rate": (null & called).sum() / max(called.sum(), 1),
                        "null p < 0.05": (table["p_value"][null] < 0.05).mean(),
                        "power": called[~null].mean(),
                    }
                )
            print(real, pd.DataFrame(found).mean().round(3).to_dict(), time.process_time() - start)


def cmipb(runs: int = 10) -> None:
    """Screen the day-14 antibodies. Then shuffle the profiles among each cohort's subjects."""
    rng = np.random.default_rng(0)
    with TemporaryDirectory() as folder:
        load(DATA / "cmipb" / "raw", Path(folder, "store"))
        inputs, start = (
            StudyInputs(Path(folder, "store"), target="antibodies:*@14"),
            time.process_time(),
        )
        table = immucast.screen(inputs, Path(folder, "out"), jobs=1).table
        print(
            table["verdict"].value_counts().to_dict(), f"{time.process_time() - start:.0f} s of CPU"
        )
        study, targets, _ = load_targets(replace(inputs, assays=("antibodies", "cells")), ())
    for _ in range(runs):
        rows = pd.Series(np.arange(len(study.profiles.samples)))
        order = rows.groupby(study.profiles.cohorts).transform(rng.permutation).to_numpy()
        shuffled = replace(
            study, profiles=replace(study.profiles, values=study.profiles.values[order])
        )
        table = screen_targets(shuffled, targets, {}, QUICK, 0.05, serial, silent).table.dropna()
        print(
            (table["q_value"] <= 0.05).sum(),
            "findings;",
            (table["p_value"] < 0.05).sum(),
            "of",
            len(table),
            "with p < 0.05",
            flush=True,
        )


if __name__ == "__main__":
    with start_workers(1):
        {one.__name__: one for one in (studies, coverage, groups, screen, cmipb)}[sys.argv[1]]()
