"""Write a simulated study, or run the iEN paper's experiment on many of them."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from immucast.errors import DataError
from immucast.io.atomic import atomic_folder, check_folder
from immucast.io.output import write_table
from immucast.progress import Progress, silent
from immucast.simulate.profiles import Simulation, Truth, simulate_truth
from immucast.study import Study

if TYPE_CHECKING:
    from immucast.evaluate.settings import Settings
    from immucast.simulate.experiment import Experiment


def write_study(study: Study, folder: Path, prefix: str = "") -> None:
    """Write features.csv, outcome.csv and any priors.csv, as `immucast fit` reads them."""
    profiles, outcome = study.profiles, study.outcome
    features = pd.DataFrame(profiles.values.round(4), columns=profiles.features)
    features.insert(0, "sample", profiles.samples)
    write_table(features, folder / f"{prefix}features.csv")
    columns = {"sample": profiles.samples, "subject": profiles.subjects}
    columns |= outcome.family.observed_columns(outcome)
    table = pd.DataFrame(columns).round(6).convert_dtypes()
    write_table(table.rename(columns={"observed": outcome.name}), folder / f"{prefix}outcome.csv")
    if study.priors:
        priors = {"feature": profiles.features, "prior": study.priors[0].scores.round(6)}
        write_table(pd.DataFrame(priors), folder / "priors.csv")


def simulate(out: Path | str, simulation: Simulation | None = None, seed: int = 0) -> Truth:
    """Write one study into `out`, with its true weights as truth.csv."""
    if seed < 0:
        raise DataError(f"seed is {seed}, but must be 0 or more.")
    check_folder(out, ["features.csv", "outcome.csv", "truth.csv"], mark="truth.csv")
    truth = simulate_truth(simulation or Simulation(), seed)
    study = truth.draw(seed=seed)
    kinds = np.array(["noise", "moderate", "strong"])[(2 * truth.relevance).astype(int)]
    weights = {"weight": truth.weights}
    if study.outcome.family.per_class:
        weights = {f"weight_{c}": truth.weights[:, k] for k, c in enumerate(study.outcome.classes)}
    with atomic_folder(out, mark="truth.csv") as folder:
        write_study(study, folder)
        table = pd.DataFrame({"feature": truth.features, "kind": kinds, **weights})
        write_table(table, folder / "truth.csv")
    return truth


def simulation_experiment(
    out: Path | str | None = None,
    simulation: Simulation | None = None,
    settings: "Settings | None" = None,
    *,
    sizes: Sequence[float] | None = None,
    report: bool = True,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: Progress = silent,
) -> "Experiment":
    """Judge the iEN and the elastic net on cohorts of each size, and write the results to `out`."""
    from immucast.evaluate.checkpoint import long_run
    from immucast.evaluate.settings import Settings
    from immucast.simulate.experiment import SIZES, run_experiment

    if out is not None:
        check_folder(out, ["cohorts.csv", "curves.csv"] + ["report.html"] * report, "cohorts.csv")
    with long_run(out, jobs, cluster, progress) as runner:
        plan = simulation or Simulation()
        result = run_experiment(plan, settings or Settings(), runner, sizes or SIZES)
        if out is not None:
            with atomic_folder(out, mark="cohorts.csv") as folder:
                write_table(result.trials, folder / "cohorts.csv")
                write_table(result.curves, folder / "curves.csv")
                if report:
                    from immucast.report.simulation import write_experiment_page

                    write_experiment_page(result, folder)
    return result
