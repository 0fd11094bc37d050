"""Print the two Stabl tables behind docs/paper.md: python -m benchmarks.stabl_gap"""

from functools import partial

import numpy as np
from sklearn.covariance import ledoit_wolf_shrinkage

from benchmarks.paper_studies import load, markdown
from immucast.arrays import Floats, Ints
from immucast.evaluate.checkpoint import Runner
from immucast.evaluate.held_out import BASELINE
from immucast.evaluate.intervals import Resamples
from immucast.evaluate.learner import Predict, Training
from immucast.evaluate.metrics import METRICS
from immucast.evaluate.settings import Settings
from immucast.models.comparators.comparison import choose_methods, compare_methods
from immucast.models.comparators.methods import Method
from immucast.models.comparators.stabl import fit_stabl, permuted_columns, select_stable
from immucast.models.ien.space import IEN
from immucast.parallel import start_workers
from immucast.prepare.pipeline import Recipe
from immucast.simulate.profiles import Simulation, simulate_truth

AUROC = METRICS["auroc"]


def knockoffs(X: Floats, subject: Ints, rng: np.random.Generator) -> Floats:
    """Equicorrelated Gaussian knockoffs of standardised columns, more of them than rows.

    They are X (I − s Σ⁻¹) + Z (2s I − s² Σ⁻¹)^½, with Σ Ledoit and Wolf's estimate.
    """
    floor = ledoit_wolf_shrinkage(X)
    _, singular, axes = np.linalg.svd(X, full_matrices=False)
    eigenvalues = floor + (1 - floor) * singular**2 / len(X)
    s = 0.999 * min(1, 2 * floor)

    def times(M, function):
        return function(floor) * M + (M @ axes.T * (function(eigenvalues) - function(floor))) @ axes

    noise = times(rng.standard_normal(X.shape), lambda value: np.sqrt(2 * s - s * s / value))
    return times(X, lambda value: 1 - s / value) + noise


def fit_as_published(training: Training) -> Predict:
    """The settings of the authors' run_cv_SSI.py, and their preparation."""
    values = training.study.profiles.values
    kept = np.flatnonzero((np.nanvar(values, axis=0) > 0.01) & (np.isnan(values).mean(0) <= 0.2))
    settings = Settings(recipe=Recipe(clip=0, transform="none"), seed=training.settings.seed)
    plain = Training(training.study.select(kept), settings)
    predict = fit_stabl(plain, decoys=knockoffs, subsamples=500)
    return lambda profiles: predict(profiles.select(kept))


def gap_table(runner: Runner) -> str:
    study = load("Infection")
    published = Method("Stabl, as its authors ran it", fit_as_published)
    methods = choose_methods("lasso,stabl") | {"published": published}
    result = compare_methods(study, Settings(folds=5, repeats=20), methods, runner)
    resamples = Resamples.draw(study.outcome, study.profiles.subjects)
    pooled = {name: np.median(p, axis=0, keepdims=True) for name, p in result.predicted.items()}
    rows = []
    for name in (name for name in result.labels if name != BASELINE):
        row = [result.labels[name]]
        for predicted in (result.predicted, pooled):
            lead = resamples.gain(AUROC, predicted[name], predicted[IEN])
            row.append(f"{resamples.estimate(AUROC, predicted[name]).value:.2f}")
            row.append(
                "" if name == IEN else f"{lead.value:+.2f} ({lead.low:.2f} to {lead.high:.2f})"
            )
        rows.append(row)
    lead = "Lead over iEN (95% CI)"
    return markdown(["Method", "AUROC per repeat", lead, "AUROC pooled", lead], rows)


def discoveries(decoys, task: tuple[Simulation, int]) -> Floats:
    truth = simulate_truth(*task)
    study = truth.draw(seed=task[1])
    X, known = Training(study, Settings()).X, study.profiles
    found = select_stable(
        X, study.outcome, known.subjects, known.blocks, task[1], subsamples=200, decoys=decoys
    )
    false = np.mean(truth.relevance[found.selected] == 0) if len(found.selected) else np.nan
    return np.array([len(found.selected), found.fdp, false])


def decoy_table(runner: Runner) -> str:
    design = partial(Simulation, subjects=80, moderate=0, null=300)
    rows = []
    for strong, correlation in ((8, 0), (8, 0.7), (0, 0), (0, 0.7)):
        tasks = [(design(strong=strong, correlation=correlation), seed) for seed in range(40)]
        row = [strong, correlation]
        for decoys in (permuted_columns, knockoffs):
            size, estimated, actual = np.transpose(runner.run("", discoveries, decoys, tasks))
            row += [
                f"{np.median(size):g}",
                f"{np.nanmean(estimated):.2f} / {np.nanmean(actual):.2f}",
            ]
        rows.append(row)
    header = ["True features", "Correlation"]
    for kind in ("Permuted", "Knockoffs"):
        header += [f"{kind}: selected", f"{kind}: FDP, estimated / true"]
    return markdown(header, rows)


if __name__ == "__main__":
    with start_workers() as workers:
        print(gap_table(Runner(workers)), decoy_table(Runner(workers)), sep="\n")
