"""The store and the scorer

Loading is timed as whole commands on all of CMI-PB's bulk files (14 million gene rows). The peer
reads each with pandas and writes Parquet, with no check of keys; the queries' peer is pandas on
those Parquet files. The day-0 matrices include opening the store. The time course is that of a
gene not asked for before, on a store that has answered one query. The larger study has 20,000
genes on five visits, with rows in the order of specimens, which a load must sort. Scoring takes
the first challenge's 27 submissions with 2,000 resamples; its peer resamples with SciPy.
"""

import sys
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.harness import DATA, IMMUCAST, Row, Run, time_call, time_command
from immucast.challenge.answers import read_answers
from immucast.challenge.definition import load_challenge
from immucast.challenge.resampling import RESAMPLES
from immucast.challenge.scoring import score
from immucast.challenge.validation import validate
from immucast.store.bulk import split_name
from immucast.store.export import write_rows
from immucast.store.layout import ASSAYS, GENE_ID, GENES, PLANNED_DAY, column_names
from immucast.store.store import Store

RAW = DATA / "cmipb" / "raw"
PANDAS_LOAD = """
import sys, pathlib, pandas
for path in pathlib.Path(sys.argv[1]).glob("*.tsv.gz"):
    pandas.read_csv(path, sep="\\t").to_parquet(f"{sys.argv[2]}/{path.name[:-7]}.parquet")
"""


def measure() -> list[Row]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        return [loading(folder), *queries(folder), *growth(folder), scoring()]


def timed_load(files: Path, store: Path) -> Run:
    return time_command([*IMMUCAST, "data", "load", files, "--store", store])


def loading(folder: Path) -> Row:
    ours = min((timed_load(RAW, folder / f"store{n}") for n in range(2)), key=lambda r: r.seconds)
    peer = min(time_command([sys.executable, "-c", PANDAS_LOAD, RAW, folder]).seconds for _ in "12")
    return Row("Load CMI-PB", ours.seconds, "pandas", peer, ours.peak_mb)


def queries(folder: Path) -> list[Row]:
    specimens = pd.concat(map(pd.read_parquet, folder.glob("*_specimen.parquet")))
    day_0 = specimens[specimens[PLANNED_DAY] == 0]["specimen_id"].tolist()

    def matrices():
        store = Store.open(folder / "store0")
        return [store.matrix(assay) for assay in store.assays]

    def pandas_matrices():
        for path in folder.glob("*.parquet"):
            if named := split_name(path.stem, ASSAYS):
                assay = ASSAYS[named[0]]
                rows = pd.read_parquet(path, filters=[("specimen_id", "in", day_0)])
                rows.columns = column_names(list(rows), assay.numbers)
                keys = [name for name in assay.key[1:] if name in rows]
                rows.pivot(index="specimen_id", columns=keys, values=assay.values[0])

    store = Store.open(folder / "store0")
    genes, turn = store.features(GENES)[GENE_ID], count(0, 997)
    store.time_course(GENES, "CCL3")

    def pandas_course():
        wanted = [(GENE_ID, "==", genes.iloc[next(turn)])]
        files = folder.glob(f"*_{GENES}.parquet")
        return pd.concat(pd.read_parquet(path, filters=wanted) for path in files).merge(specimens)

    def pandas_export():
        rows = pd.read_parquet(folder / f"2023BD_{GENES}.parquet")
        rows.to_csv(folder / "pandas.tsv", sep="\t", index=False)

    pairs = {
        "Day-0 matrices of all assays": (matrices, pandas_matrices),
        "One gene's time course": (
            lambda: store.time_course(GENES, genes.index[next(turn)]),
            pandas_course,
        ),
        "Export 1 million rows as TSV": (
            lambda: write_rows(store.stream(GENES, ["2023"]), folder / "ours.tsv"),
            pandas_export,
        ),
    }
    return [
        Row(work, time_call(ours), "pandas", time_call(peer, budget=2))
        for work, (ours, peer) in pairs.items()
    ]


def write_genes(folder: Path, subjects: int) -> None:
    folder.mkdir()
    tables = {
        "subject": f"SELECT range AS subject_id FROM range({subjects})",
        "specimen": f"""SELECT range AS specimen_id, range // 5 AS subject_id,
            range % 5 AS {PLANNED_DAY} FROM range({subjects * 5})""",
        GENES: f"""SELECT 'ENSG' || (range % 20000) || '.1' AS {GENE_ID},
            range // 20000 AS specimen_id, hash(range) % 99999 / 100 AS tpm
            FROM range({subjects * 100_000})""",
    }
    for table, query in tables.items():
        duckdb.execute(f"COPY ({query}) TO '{folder}/a_{table}.csv'")


def growth(folder: Path) -> list[Row]:
    rows = []
    for subjects in (30, 300):
        write_genes(folder / str(subjects), subjects)
        run = timed_load(folder / str(subjects), folder / f"store-{subjects}")
        work = f"Load {subjects} subjects ({subjects // 10} million rows)"
        rows.append(Row(work, run.seconds, peak_mb=run.peak_mb))
    return rows


def scoring() -> Row:
    folder, challenge = DATA / "cmipb" / "challenge1", load_challenge("cmipb-1")
    entries = [validate(path, challenge).require(path) for path in folder.glob("submissions/*")]
    answers = read_answers(folder / "answers.tsv")
    truth = answers.ranks

    def scipy_scores():
        for task in truth:
            known = truth[task].dropna()
            rows = np.random.default_rng(0).integers(len(known), size=(RESAMPLES, len(known)))
            true_ranks = stats.rankdata(known.to_numpy()[rows], axis=1)
            for ranks in (entry.ranks[task] for entry in entries if task in entry.ranks):
                filled = ranks.reindex(known.index).fillna(ranks.median()).to_numpy()
                if np.ptp(filled):
                    stats.spearmanr(filled, known)
                    drawn = stats.pearsonr(stats.rankdata(filled[rows], axis=1), true_ranks, axis=1)
                    np.nanquantile(drawn.statistic, [0.025, 0.975])

    ours = time_call(lambda: score(entries, answers))
    return Row("Score 27 submissions", ours, "SciPy", time_call(scipy_scores, budget=2))
