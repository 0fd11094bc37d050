"""`fit` and `predict`

Whole commands at their defaults on all cores, with the solver already compiled. The simulated
studies have block-correlated features and priors.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import DATA, IMMUCAST, Row, time_command
from immucast.simulate.profiles import Simulation, simulate_study
from immucast.workflows.simulate import write_study


def command(work: str, *words: object, best_of: int = 1) -> Row:
    runs = [time_command([*IMMUCAST, *words]) for _ in range(best_of)]
    run = min(runs, key=lambda run: run.seconds)
    return Row(work, run.seconds, peak_mb=run.peak_mb)


def fit_words(folder: Path, target: str, out: Path) -> list[object]:
    inputs = "--outcome", folder / "outcome.csv", "--priors", folder / "priors.csv"
    return ["fit", folder / "features.csv", *inputs, "--target", target, "--out", out]


def measure() -> list[Row]:
    rows = [command("`immucast --help`", "--help", best_of=5)]
    with TemporaryDirectory() as name:
        folder = Path(name)
        out = folder / "model"

        def predict(work: str, study: Path) -> Row:
            return command(work, "predict", out, study / "features.csv", "--out", folder / "p.csv")

        ltp = fit_words(DATA / "ltp", "gestational_age", out)
        rows += [
            command("`fit`, LTP, with the report", *ltp, best_of=2),
            command("`fit --no-report`, LTP", *ltp, "--no-report"),
            predict("`predict`, LTP", DATA / "ltp"),
        ]
        for n, p in ((500, 1000), (100, 60_000)):
            simulation = Simulation(subjects=n, null=p - 250, correlation=0.5)
            write_study(simulate_study(simulation), folder)
            rows += [
                command(f"`fit`, {n} × {p:,}, with the report", *fit_words(folder, "outcome", out)),
                predict(f"`predict`, {n} × {p:,}", folder),
            ]
    return rows
