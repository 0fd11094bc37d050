"""The iEN paper's simulation experiment: iEN and the elastic net as the cohort grows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import betaln, hyp2f1

from immucast.arrays import Floats
from immucast.errors import DataError
from immucast.evaluate.checkpoint import Runner
from immucast.evaluate.folds import count_folds
from immucast.evaluate.metrics import Metric, headline
from immucast.evaluate.settings import Settings
from immucast.evaluate.stats import pearson
from immucast.evaluate.trials import mean_over_draws
from immucast.families import family_named
from immucast.models.ien.search import fit_ien
from immucast.models.ien.space import ELASTIC_NET, IEN
from immucast.notes import Note
from immucast.simulate.profiles import Simulation, simulate_truth

SIZES = tuple(range(100, 1001, 100))
NEW_SUBJECTS = 1000
MODELS = (IEN, ELASTIC_NET)
MEASURES = ("score", "minus_log10_p", "found")
MOSTLY_FOUND = 0.8


@dataclass(frozen=True, slots=True, eq=False)
class Experiment:
    """`trials` has a row per cohort size, draw and model, judged on new subjects.

    `score` is the headline metric. `minus_log10_p` is what the correlation of prediction and
    outcome would give in a cohort of that size. With k strong features, `found` is their share
    of the model's k largest coefficients.
    """

    simulation: Simulation
    settings: Settings
    trials: pd.DataFrame
    notes: tuple[Note, ...]

    @property
    def metric(self) -> Metric:
        return headline(family_named(self.simulation.family))

    @property
    def curves(self) -> pd.DataFrame:
        return mean_over_draws(self.trials, ["subjects", "model"], MEASURES)

    def size_that_finds(self, model: str) -> int | None:
        """The smallest cohort in which the model finds most of the strong features."""
        curves = self.curves
        sizes = curves["subjects"][(curves["model"] == model) & (curves["found"] >= MOSTLY_FOUND)]
        return int(sizes.min()) if len(sizes) else None


def minus_log10_p(r: float, n: int) -> float:
    """Of Pearson's two-sided test, in logarithms: large cohorts underflow a double."""
    a, x = (n - 2) / 2, 1 - r * r
    return -(a * np.log(x) + np.log(hyp2f1(a, 0.5, a + 1, x) / a) - betaln(a, 0.5)) / np.log(10)


def run_cohort(shared: tuple[Simulation, Settings], task: tuple[int, int]) -> Floats:
    """Return `MODELS` × `MEASURES`. A draw has one truth and one set of new subjects."""
    (simulation, settings), (subjects, draw) = shared, task
    seed = settings.seed + draw
    truth = simulate_truth(simulation, seed)
    study, new = truth.draw(subjects, seed), truth.draw(NEW_SUBJECTS, seed, prefix="N")
    count_folds(study, None)  # Refuses a cohort with too few of some class.
    training, models = fit_ien(study, settings)
    prepared, family = training.preparation.apply(new.profiles), study.outcome.family
    results = np.full((len(MODELS), len(MEASURES)), np.nan)
    for row, name in zip(results, MODELS, strict=True):
        predicted = family.respond(models[name](*prepared))
        row[0] = headline(family)(new.outcome, predicted)
        if "pearson" in family.metrics:
            r = np.nan_to_num(pearson(predicted, new.outcome.values).statistic)
            row[1] = minus_log10_p(float(r), subjects) if r > 0 else 0
        if simulation.strong:
            importance = models[name].importance
            largest = np.argsort(-importance)[: simulation.strong]
            row[2] = np.mean((truth.relevance[largest] == 1) & (importance[largest] > 0))
    return results


def run_experiment(
    simulation: Simulation, settings: Settings, runner: Runner, sizes: Sequence[float] = SIZES
) -> Experiment:
    """Draw `settings.repeats` cohorts of each size, and tune both models within each."""
    if not all(size >= 10 and size % 1 == 0 for size in sizes):
        raise DataError("Each of the sizes must be a whole number of subjects, 10 or more.")
    counts = sorted(set(map(int, sizes)))
    replace(simulation, subjects=max(NEW_SUBJECTS, *counts))  # Refuses one too large to hold.
    tasks = [(size, draw) for size in counts for draw in range(settings.repeats)]
    results = runner.run("Simulated cohorts", run_cohort, (simulation, settings), tasks)
    rows = [
        (size, draw + 1, model, *measures)
        for (size, draw), result in zip(tasks, results, strict=True)
        for model, measures in zip(MODELS, result, strict=True)
    ]
    trials = pd.DataFrame(rows, columns=["subjects", "draw", "model", *MEASURES])
    return Experiment(simulation, settings, trials, tuple(runner.notes))
