"""Cohorts, screens, decisions and biology

Commands on one core with one repeat, beside the same call in a Python that is already running.
Only the row of gene sets writes a report. The simulated study has 50 subjects and 1,000 features,
and the note gives the same two times when one of its sizes is ten times as large.
"""

import warnings
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import immucast
from benchmarks.harness import IMMUCAST, ONE_THREAD, Row, Run, time_call, time_command
from benchmarks.page import duration
from immucast.cli.spelling import IRREGULAR


@dataclass(frozen=True)
class Size:
    subjects: int = 50
    features: int = 1000
    cohorts: int = 3
    targets: int = 20
    gene_sets: int = 300
    new_subjects: int = 100


@dataclass(frozen=True)
class Work:
    """A command with its Python keywords, and the size that `grows`."""

    title: str
    grows: str
    command: str
    options: dict[str, object] = field(default_factory=dict)
    inputs: tuple[str, ...] = ("features.csv",)

    @property
    def keywords(self) -> dict[str, object]:
        study = {"outcome": "outcome.csv", "target": "y", "repeats": 1, "jobs": 1, "report": False}
        usual = {
            "fit": study | {"blend": False, "out": "fit"},
            "screen": study | {"out": "screen"},
            "check": {"outcome": "outcome.csv", "target": "y"},
            "predict": {"out": "predicted.csv"},
            "plan": {},
        }
        return usual[self.command] | self.options

    def call(self) -> None:
        getattr(immucast, self.command)(*self.inputs, **self.keywords)

    def words(self) -> Iterator[object]:
        yield from (self.command, *self.inputs)
        for name, value in self.keywords.items():
            if name in ("blend", "report"):
                yield from [f"--no-{name}"] * (not value)
            else:
                option = f"--{IRREGULAR.get(name, name.replace('_', '-'))}"
                yield option if value is True else f"{option}={value}"

    def time(self) -> tuple[Run, float]:
        return time_command([*IMMUCAST, *self.words()], env=ONE_THREAD), time_call(self.call, 2, 1)


NEW, CLASSES = ("model", "new.csv"), {"target": "responder"}
SETS = {"gene_sets": "sets.gmt"}
WORKS = (
    Work("`check`", "subjects", "check"),
    Work("`fit --no-blend`", "subjects", "fit"),
    Work("with the blend", "subjects", "fit", {"blend": True}),
    Work("with `--cohort`", "subjects", "fit", {"cohort": "study"}),
    Work("with `--test` and `--by`", "subjects", "fit", {"test": "study=c0", "by": "sex"}),
    Work("with `--sensitivity`", "subjects", "fit", CLASSES | {"sensitivity": 0.9}),
    Work(
        "with `--horizon`", "features", "fit", {"target": "days", "event": "event", "horizon": 90}
    ),
    Work("with `--family ordinal`", "features", "fit", {"target": "grade", "family": "ordinal"}),
    Work("with `--signature-size`", "features", "fit", {"signature_size": 20}),
    Work("with `--transform counts`", "features", "fit", {"transforms": "counts"}, ("counts.csv",)),
    Work("with 300 `--gene-sets`", "gene_sets", "fit", SETS | {"report": True}),
    Work("with `--module-scores`", "gene_sets", "fit", SETS | {"module_scores": "features"}),
    Work("`screen`, 20 targets", "targets", "screen", {"target": "titre*"}),
    Work("`predict`, 100 new subjects", "new_subjects", "predict", {}, NEW),
    Work("with `--explain`", "new_subjects", "predict", {"explain": "why.csv"}, NEW),
    Work(
        "with `--recalibrate`",
        "new_subjects",
        "predict",
        {"outcome": "new_outcome.csv", "recalibrate": True, "out": "recalibrated"},
        NEW,
    ),
    Work("`plan`", "", "plan", {}, ("model",)),
)


def draw(n: int, size: Size, name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return features, and a sheet with every kind of outcome, from five of the features."""
    rng = np.random.default_rng(list(name.encode()))
    ids = pd.Index([f"{name}{at}" for at in range(n)], name="sample")
    X = pd.DataFrame(rng.normal(size=(n, size.features)), ids).add_prefix("G")
    X += np.repeat(rng.normal(size=(n, size.features // 10)), 10, axis=1)
    signal = X.iloc[:, :5].mean(axis=1)
    y = signal + 0.5 * rng.normal(size=n)
    sheet = {
        "y": y,
        "responder": np.where(y > 0, "yes", "no"),
        "grade": pd.qcut(y, 3, labels=False),
        "days": 1 + 100 * rng.exponential(np.exp(-signal)),
        "event": (rng.uniform(size=n) < 0.8) * 1,
        "study": [f"c{at % size.cohorts}" for at in range(n)],
        "sex": rng.choice(["F", "M"], n),
    }
    titres = X.iloc[:, : size.targets].to_numpy() + rng.normal(size=(n, size.targets))
    return X, pd.DataFrame(sheet, ids).join(pd.DataFrame(titres, ids).add_prefix("titre"))


def write_files(size: Size) -> None:
    """Write a study, a new cohort and gene sets into this folder, with a model of the study."""
    rng = np.random.default_rng(0)
    X, sheet = draw(size.subjects, size, "s")
    new, new_sheet = draw(size.new_subjects, size, "n")
    counts = pd.DataFrame(rng.poisson(50 * np.exp(X / 2)), X.index, X.columns)
    tables = {
        "features": X,
        "outcome": sheet,
        "counts": counts,
        "new": new,
        "new_outcome": new_sheet,
    }
    for name, table in tables.items():
        table.round(4).to_csv(f"{name}.csv")
    sets = ([f"set{at}", "", *rng.choice(X.columns, 30, False)] for at in range(size.gene_sets))
    Path("sets.gmt").write_text("".join("\t".join(one) + "\n" for one in sets))
    Work("", "", "fit", CLASSES | {"out": "model", "folds": 3}).call()


def measure() -> list[Row]:
    warnings.simplefilter("ignore", immucast.ImmucastWarning)
    rows, usual = {}, Size()
    with TemporaryDirectory() as folder, chdir(folder):
        write_files(usual)
        for work in WORKS:
            run, seconds = work.time()
            rows[work.title] = Row(work.title, run.seconds, "Python", seconds)
        for grows in dict.fromkeys(work.grows for work in WORKS if work.grows):
            write_files(replace(usual, **{grows: 10 * getattr(usual, grows)}))
            for work in (work for work in WORKS if work.grows == grows):
                run, seconds = work.time()
                times = f"{duration(run.seconds)}, {duration(seconds)}, {run.peak_mb:,.0f} MB"
                note = f"{grows.replace('_', ' ').capitalize()} × 10: {times}"
                rows[work.title] = replace(rows[work.title], note=note)
    return list(rows.values())
