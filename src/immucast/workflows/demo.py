"""`immucast demo`: the main job on a small simulated study."""

from dataclasses import replace
from pathlib import Path

from immucast.io.atomic import atomic_folder, check_folder
from immucast.models.result import FitResult
from immucast.prepare.from_files import StudyInputs
from immucast.progress import Progress, silent
from immucast.simulate.profiles import Simulation, simulate_truth
from immucast.study import Study
from immucast.workflows.fit import fit
from immucast.workflows.simulate import write_study

STUDY = Simulation(subjects=40, visits=2, strong=16, moderate=40, null=424, correlation=0.5)
NEW_SUBJECTS = 15
DATA = "data"
TARGET = "response"


def demo(out: Path | str, progress: Progress = silent) -> FitResult:
    """Fit a simulated study into `out`, and leave its files and a new cohort's in `out`/data."""
    data = Path(out) / DATA
    check_folder(data, ("features.csv", "outcome.csv", "priors.csv"), mark="new_features.csv")
    with atomic_folder(data, mark="new_features.csv") as folder:
        write_example(folder)
    inputs = StudyInputs(
        features=(data / "features.csv",),
        outcome=(data / "outcome.csv",),
        target=TARGET,
        subject="subject",
        priors=(str(data / "priors.csv"),),
    )
    return fit(
        inputs,
        out,
        validation=[data / "new_features.csv"],
        validation_outcome=[data / "new_outcome.csv"],
        progress=progress,
    )


def write_example(folder: Path) -> None:
    truth = simulate_truth(STUDY)
    write_study(named(truth.draw()), folder)
    write_study(replace(named(truth.draw(NEW_SUBJECTS, prefix="N")), priors=()), folder, "new_")


def named(study: Study) -> Study:
    return replace(study, outcome=replace(study.outcome, name=TARGET))
