"""Forecasting

Commands run whole, from start-up to the written files, on a store of all four CMI-PB cohorts.
MCIA, JIVE and MICE are fitted to the paper's harmonised day-0 data of 2020: 36 subjects and about
11,650 features. MICE makes 2 imputations in 2 sweeps, to keep R's run short. R's `mice` cannot
take 11,589 genes, so both get the other features and the genes' 10 leading components. A tenth of
the measured values is hidden as well, and the error is their RMSE in SDs, for the mean of the
imputations. An imputation is a random draw, so the mean of only two can be further off than the
column's mean.
"""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.harness import DATA, IMMUCAST, Row, time_call, time_command
from immucast.models.vaccine.components import gram_axes
from immucast.models.vaccine.jive import JIVE
from immucast.models.vaccine.mcia import MCIA
from immucast.models.vaccine.mice import MICE
from immucast.simulate.longitudinal import write_longitudinal_study
from immucast.store.harmonise import harmonise
from immucast.store.layout import ANTIBODIES, CELLS, GENES, OLINK
from immucast.store.load import load
from immucast.store.store import Store

R_MICE = """
x <- read.csv("gaps.csv")
start <- proc.time()[["elapsed"]]
fit <- mice::mice(x, m = 2, maxit = 2, seed = 1, printFlag = FALSE)
cat(proc.time()[["elapsed"]] - start)
write.csv(Reduce(`+`, mice::complete(fit, "all")) / 2, "filled.csv", row.names = FALSE)
"""


def measure() -> list[Row]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        load(DATA / "cmipb" / "raw", folder / "store")
        blocks = harmonised(Store.open(folder / "store"))
        return [*commands(folder), *decompositions(blocks), imputation(blocks, folder)]


def commands(folder: Path) -> list[Row]:
    challenge = write_longitudinal_study(folder / "files", subjects=300, genes=200)
    load(folder / "files", folder / "large")
    forecast = ("forecast", "--out", "submission.tsv", "--store")
    benchmark = ("benchmark", "--store", "store", "--out", "all")
    runs = {
        "`forecast`, first challenge": (*forecast, "store", "--challenge", "cmipb-1"),
        "`forecast`, third challenge": (*forecast, "store", "--challenge", "cmipb-3"),
        "`forecast`, 900 simulated subjects": (*forecast, "large", "--challenge", challenge),
        "`benchmark`, all 33 models": (*benchmark, "--resources", DATA / "literature"),
    }
    rows = []
    for work, words in runs.items():
        run = time_command([*IMMUCAST, *words], folder)
        rows.append(Row(work, run.seconds, peak_mb=run.peak_mb))
    return rows


def harmonised(store: Store) -> dict[str, pd.DataFrame]:
    assays = [GENES, ANTIBODIES, CELLS, OLINK]
    tables = harmonise(store, ["2020", "2021"], assays=assays, rescale=False).matrices
    subjects = store.matrix(GENES, 0, ["2020"], features=[]).index
    for assay in (GENES, ANTIBODIES):
        tables[assay] = np.log2(tables[assay] + 1)
    return {
        assay: table.reindex(subjects).dropna(axis=1, how="all") for assay, table in tables.items()
    }


def decompositions(blocks: dict[str, pd.DataFrame]) -> list[Row]:
    table = MICE().fit_transform(blocks)
    filled = {assay: table[assay] for assay in blocks}
    measured = pd.concat(blocks, axis=1).notna().T.groupby(level=0).any().all()
    paper = {assay: filled[assay][measured] for assay in (GENES, CELLS, OLINK)}
    fits = {
        "JIVE, the paper's ranks and complete subjects": (JIVE(10, 10, max_iter=100), paper),
        "JIVE, ranks 2 and 2, to convergence": (JIVE(2, 2), filled),
    }
    mcia = time_call(lambda: MCIA().fit(filled), 5)
    return [
        Row("MCIA, 10 factors", mcia),
        *(
            Row(work, time_call(lambda m=model, b=data: m.fit(b), 5))
            for work, (model, data) in fits.items()
        ),
        Row("JIVE, ranks by permutation", time_call(lambda: JIVE().fit(filled), 1)),
    ]


def imputation(blocks: dict[str, pd.DataFrame], folder: Path) -> Row:
    genes = (blocks[GENES] - blocks[GENES].mean()).to_numpy()
    components = gram_axes(genes @ genes.T, 10)[0]
    truth = np.hstack([blocks[assay] for assay in (ANTIBODIES, CELLS, OLINK)])
    hidden = np.random.default_rng(0).random(truth.shape) < 0.1
    hidden &= ~np.isnan(truth) & (np.sum(~np.isnan(truth), axis=0) >= 10)
    gaps = pd.DataFrame(np.hstack([np.where(hidden, np.nan, truth), components])).add_prefix("x")
    gaps.to_csv(folder / "gaps.csv", index=False)
    peer = subprocess.run(
        ["Rscript", "-e", R_MICE], cwd=folder, capture_output=True, text=True, check=True
    )

    def error(filled: pd.DataFrame) -> float:
        values = filled.fillna(filled.mean()).to_numpy()[:, : truth.shape[1]]
        spread = np.nanstd(truth, axis=0)
        return float(
            np.sqrt(np.mean(((values - truth) / np.where(spread, spread, 1))[hidden] ** 2))
        )

    ours, theirs = MICE(2, 2).fit_transform({"all": gaps}), pd.read_csv(folder / "filled.csv")
    return Row(
        "MICE",
        time_call(lambda: MICE(2, 2).fit_transform({"all": gaps})),
        "R mice",
        float(peer.stdout),
        note=f"error {error(ours):.2f}; R's {error(theirs):.2f}; the mean's {error(gaps):.2f}",
    )
