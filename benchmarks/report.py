"""The report

Each report is written by a new process on one core, from a fit that is already made, so its time
includes starting Python and every import. The t-SNE row lays out the LTP study's 960 features from
the same distances, beside scikit-learn at its defaults. Its error is 1 − trustworthiness.
"""

import pickle
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.stats import spearmanr
from sklearn.manifold import TSNE, trustworthiness
from threadpoolctl import threadpool_limits

from benchmarks.harness import DATA, ONE_THREAD, Row, time_call, time_command
from immucast.evaluate.settings import Settings
from immucast.interpret.maps import tsne
from immucast.models.result import FitResult
from immucast.prepare.from_files import StudyInputs
from immucast.simulate.profiles import Simulation, simulate_study
from immucast.workflows.fit import fit
from immucast.workflows.simulate import write_study

WRITE = """
import pathlib, pickle, sys
from immucast.workflows.fit import write_report
folder = pathlib.Path(sys.argv[1])
write_report(pickle.loads((folder / "fit.pickle").read_bytes()), folder)
"""
MOST_SECONDS, MOST_MB = 8, 5


def fitted(files: Path, target: str, out: Path, settings: Settings) -> FitResult:
    features, outcome, priors = (files / f"{n}.csv" for n in ("features", "outcome", "priors"))
    inputs = StudyInputs((features,), (outcome,), target, "subject", (str(priors),))
    return fit(inputs, out, settings, report=False)


def report_row(work: str, result: FitResult, folder: Path) -> Row:
    (folder / "fit.pickle").write_bytes(pickle.dumps(result))
    run = time_command([sys.executable, "-c", WRITE, folder], env=ONE_THREAD)
    size = (folder / "report.html").stat().st_size / 1e6
    note = f"the page is {size:.1f} MB (target: ≤ {MOST_MB})"
    return Row(work, run.seconds, peak_mb=run.peak_mb, note=note, max_seconds=MOST_SECONDS)


def tsne_row(result: FitResult) -> Row:
    squared = np.maximum(1 - np.abs(spearmanr(result.study.profiles.values).statistic), 0)
    peer = TSNE(metric="precomputed", init="random", random_state=0)
    with threadpool_limits(1):
        seconds = time_call(lambda: tsne(squared))
        peer_seconds = time_call(lambda: peer.fit(np.sqrt(squared)))
    error, peer_error = (
        1 - trustworthiness(squared, positions, metric="precomputed")
        for positions in (tsne(squared), peer.embedding_)
    )
    errors = {"error": error, "peer_error": peer_error}
    return Row(
        "t-SNE of 960 features", seconds, "scikit-learn", peer_seconds, min_ratio=2, **errors
    )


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
            tsne_row(ltp),
        ]
