"""Reading and preparing tables

The files hold log-normal values with six significant digits, 1% of them missing. Each reader runs
in a process of its own, and its time includes starting Python. `load_study` also joins the
outcome, sorts, checks and audits. Preparation is one training set's learning and applying, beside
NumPy's percentiles for clipping and scikit-learn's imputer and scaler.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import ONE_THREAD, Row, time_call, time_command
from immucast.prepare.from_arrays import study_from_arrays
from immucast.prepare.pipeline import Recipe

LOAD = (
    "from immucast import StudyInputs, load_study;"
    "load_study(StudyInputs('features.csv', 'outcome.csv', 'y'))"
)
PANDAS = "import pandas; pandas.read_csv('features.csv', index_col=0)"


def write_study(folder: Path, n: int, p: int, transposed: bool = False) -> None:
    rng = np.random.default_rng(0)
    samples, features = [f"S{i}" for i in range(n)], [f"G{j}" for j in range(p)]
    rows, columns = (features, samples) if transposed else (samples, features)
    pool = np.array([f"{value:.6g}" for value in rng.lognormal(2, 2, 99_000)] + [""] * 1000)
    cells = pa.array(pool)
    with (folder / "features.csv").open("w") as file:
        print("id", *columns, sep=",", file=file)
        for name in rows:
            drawn = cells.take(rng.integers(len(pool), size=len(columns)))
            line = pc.binary_join(pa.ListArray.from_arrays([0, len(drawn)], drawn), ",")
            print(name, line[0].as_py(), sep=",", file=file)
    lines = (f"{sample},{rng.normal():.4f}\n" for sample in samples)
    (folder / "outcome.csv").write_text("id,y\n" + "".join(lines))


def reading(n: int, p: int, transposed: bool = False) -> Row:
    with TemporaryDirectory() as name:
        write_study(Path(name), n, p, transposed)
        ours, peer = (
            time_command([sys.executable, "-c", code], Path(name), ONE_THREAD)
            for code in (LOAD, PANDAS)
        )
    return Row(
        f"load_study, {n:,} × {p:,} CSV{', features in rows' if transposed else ''}",
        ours.seconds,
        "pandas.read_csv",
        peer.seconds,
        ours.peak_mb,
        note=f"pandas: {peer.peak_mb:,.0f} MB",
    )


def preparing(n: int, p: int) -> Row:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    profiles = study_from_arrays(X, rng.normal(size=n)).profiles

    def peer() -> None:
        clipped = np.clip(X, *np.percentile(X, [2.5, 97.5], axis=0))
        make_pipeline(SimpleImputer(strategy="median"), StandardScaler()).fit_transform(clipped)

    return Row(
        f"Prepare a training set, {n:,} × {p:,}",
        time_call(lambda: Recipe().learn(profiles).apply(profiles), repeats=10),
        "NumPy and scikit-learn",
        time_call(peer),
    )


def measure() -> list[Row]:
    return [
        reading(500, 60_000),
        reading(500, 6_000),
        reading(500, 60_000, transposed=True),
        preparing(42, 960),
        preparing(90, 60_000),
    ]
