"""Do thresholds, the intervals of risks and `plan`'s learning curves hold?

Run `python -m benchmarks.decisions risks [RUNS]` or `python -m benchmarks.decisions learning`;
docs/decisions.md sums them up.

risks: each run draws a truth and a study, fits it with one repeat, and predicts 5,000 new
subjects in ten equally full bins of predicted risk. An interval covers if it holds the share of
its bin that has the outcome.

learning: each real study is fitted on three random halves of its subjects. The score that these
forecast for twice as many is set beside the held-out score of the whole study.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.calibration import SMALL
from benchmarks.skill_tasks import load
from immucast.evaluate.folds import deal_folds
from immucast.evaluate.hazard import by_horizon
from immucast.evaluate.intervals import Resamples
from immucast.evaluate.settings import Settings
from immucast.interpret.study_size import planning_facts, with_more_subjects
from immucast.models.fitting import fit_study
from immucast.models.result import FitResult
from immucast.parallel import serial
from immucast.prepare.assemble.encoding import Target
from immucast.prepare.assemble.schema import Schema
from immucast.progress import silent
from immucast.simulate.profiles import Simulation, simulate_truth
from immucast.study import Study

NEW, BINS, HORIZON = 5000, 10, 200.0
CLASSES = replace(SMALL, family="binomial", priors="none")
SCENARIOS = {
    "Two classes, n = 50": CLASSES,
    "Two classes, n = 150": replace(CLASSES, subjects=150),
    "Two classes, 30 subjects × 3 visits": replace(CLASSES, subjects=30, visits=3),
    "Pure noise, n = 50": replace(CLASSES, strong=0, moderate=0),
    "Survival, n = 100": replace(CLASSES, family="cox", subjects=100),
}
STUDIES = (  # Those with at least 120 subjects and under 1,000 features.
    *("covid_cytokines_brescia", "covid_proteome_overmyer", "covid_serology_kaplonek"),
    *("covid_serology_zohar", "fluprint_flu_response", "hiv_controllers_alter", "hvtn505_bama"),
    *("icb_compass_16cohorts", "laiv_children_response", "mecfs_flow", "melanoma_morrison"),
    *("milieu_interieur_age", "tb_metabolome_weiner", "tenk_cytof_age"),
)


def quick_fit(study: Study, settings: Settings, horizon: float | None = None) -> FitResult:
    schema = Schema({}, Target(study.outcome.name, study.outcome.family.name))
    return fit_study(study, schema, settings, serial, silent, blend=False, horizon=horizon)


def one_run(simulation: Simulation, seed: int) -> dict[str, float]:
    truth = simulate_truth(simulation, seed)
    study, new = truth.draw(seed=seed), truth.draw(NEW, seed, prefix="N")
    family = study.outcome.family
    horizon = HORIZON if family.censored else None
    settings = Settings(repeats=1, seed=seed, sensitivity=None if horizon else 0.9)
    result = quick_fit(study, settings, horizon)
    frozen, decisions = result.frozen, result.assessment.decisions
    predicted = family.respond(frozen.main.predictor(*frozen.preparation.apply(new.profiles)))
    columns = frozen.main.risks.columns(family, frozen.classes, predicted, horizon)
    rows = np.arange(len(predicted))
    known = Resamples(new.outcome, np.ones((1, len(rows))), rows, 1.0)
    if horizon:
        known, rows = by_horizon(known, horizon)
    low, high, y = columns["lower"][rows], columns["upper"][rows], known.outcome.values
    observed = np.empty(len(rows))
    for some in np.array_split(np.argsort(predicted[rows], kind="stable"), BINS):
        observed[some] = np.average(y[some], weights=known.weights[0, some])
    return {
        "Interval covers": np.mean((low <= observed) & (observed <= high)),
        "Its width": np.mean(high - low),
        "Sensitivity, set for 90%": np.nan
        if horizon
        else np.mean(predicted[y == 1] > frozen.threshold),
        "Said to beat treating all and none": decisions.benefit.rival[1].above_zero,
    }


def forecast(name: str) -> dict[str, float]:
    study, halves = load(name), []
    for seed in range(3):
        dealt = deal_folds(study.outcome, study.profiles.subjects, 2, np.random.default_rng(seed))
        half = study.take(np.flatnonzero(dealt == 0))
        halves.append(planning_facts(quick_fit(half, Settings(repeats=1, seed=seed))))
    table = pd.DataFrame(halves)
    points = list(table[["metric", "score", "optimism"]].itertuples(index=False))
    return {
        "Half": table["score"].mean(),
        "Likely": np.mean([with_more_subjects(m, s, 2, o) for m, s, o in points]),
        "At best": np.mean([with_more_subjects(m, s, 2, None) for m, s, _ in points]),
        "Whole": planning_facts(quick_fit(study, Settings(repeats=2)))["score"],
    }


def main(part: str, runs: str = "40") -> None:
    if part == "risks":
        table = pd.DataFrame(
            {
                name: pd.DataFrame(one_run(one, seed) for seed in range(int(runs))).mean()
                for name, one in SCENARIOS.items()
            }
        ).T
    else:
        table = pd.DataFrame({name: forecast(name) for name in STUDIES}).T
        errors = table.sub(table["Whole"], axis=0).abs().mean()
        table.loc["Mean"], table.loc["Mean absolute error"] = table.mean(), errors
    print(table.round(3).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
