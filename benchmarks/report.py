"""The report

Each report is written by a new process on one core, from a fit that is already made, so its time
includes starting Python and every import.
"""

import pickle
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import DATA, ONE_THREAD, Row, time_command
from immucast.evaluate.settings import Settings
from immucast.models.result import FitResult
from immucast.prepare.from_files import StudyInputs
from immucast.simulate.profiles import Simulation, simulate_study
from immucast.workflows.fit import fit
from immucast.workflows.simulate import write_study

WRITE = """
import pathlib, pickle, sys
folder = pathlib.Path(sys.argv[1])
pickle.loads((folder / "fit.pickle").read_bytes()).save(folder)
"""


def fitted(files: Path, target: str, out: Path, settings: Settings) -> FitResult:
    features, outcome, priors = (files / f"{n}.csv" for n in ("features", "outcome", "priors"))
    inputs = StudyInputs((features,), (outcome,), target, "subject", (str(priors),))
    return fit(inputs, out, settings, report=False)


def report_row(work: str, result: FitResult, folder: Path) -> Row:
    (folder / "fit.pickle").write_bytes(pickle.dumps(result))
    run = time_command([sys.executable, "-c", WRITE, folder], env=ONE_THREAD)
    size = (folder / "report.html").stat().st_size / 1e6
    note = f"the page is {size:.1f} MB"
    return Row(work, run.seconds, peak_mb=run.peak_mb, note=note)


def measure() -> list[Row]:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        ltp = fitted(DATA / "ltp", "gestational_age", folder / "ltp", Settings())
        study = simulate_study(Simulation(subjects=100, null=59_750, correlation=0.5), 0)
        write_study(study, folder)
        # Folds and repeats take the fit's time and none of the report's.
        wide = fitted(folder, study.outcome.name, folder / "wide", Settings(folds=5, repeats=1))
        return [
            report_row("Report of LTP, 54 × 960", ltp, folder / "ltp"),
            report_row("Report of a simulation, 100 × 60,000", wide, folder / "wide"),
        ]
