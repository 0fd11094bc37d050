"""Priors

Each row has 60,000 features: genes, or 600 cell types × 10 stimulations × 10 markers. Respelt names
differ from the study's in order, separators and marker spelling. Calls include reading the file
of priors. No other tool does this work, so there is no peer.
"""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.harness import IMMUCAST, Row, time_call, time_command
from immucast.priors.load import load_priors
from immucast.priors.names import parse_feature
from immucast.priors.provenance import fingerprints
from immucast.study import Profiles

LINEAGES = ("CD4+Tcells", "CD8+Tcells", "Bcells", "NK", "cMCs", "pDCs")
CELLS = [f"CD{number}+{lineage}" for number in range(200, 300) for lineage in LINEAGES]
STIMULI = ("unstim", "IFNa", "IFNg", "IL2", "IL4", "IL6", "IL10", "LPS", "TNF", "GMCSF")
MARKERS = ("STAT1", "STAT3", "STAT5", "STAT6", "ERK", "p38", "S6", "CREB", "NFkB", "MAPKAPK2")


def profiles(features: Sequence[str], samples: int = 3) -> Profiles:
    ids = np.arange(samples).astype(str)
    values = np.random.default_rng(0).normal(size=(samples, len(features)))
    blocks = np.full(len(features), "features")
    return Profiles(ids, ids, np.array(features), blocks, values, (), np.empty((samples, 0)))


def measure() -> list[Row]:
    parts = list(product(CELLS, STIMULI, MARKERS))
    signals = profiles([".".join(part) for part in parts])
    genes = profiles([f"GENE{number}" for number in range(len(parts))])
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)

        def table(name: str, features: Sequence[str]) -> str:
            pd.DataFrame({"feature": features, "prior": 0.7}).to_csv(folder / name, index=False)
            return str(folder / name)

        others = [f"OTHER{number}" for number in range(30_000)]
        respelt = [f"{stimulus}_{cell}_p{marker}" for cell, stimulus, marker in parts]
        jobs = {
            "A table of genes, half of them absent": (
                table("genes.csv", [*genes.features[:30_000], *others]),
                genes,
            ),
            "A table of respelt cytometry names": (table("respelt.csv", respelt), signals),
            "Suggestions for genes": ("suggest", genes),
            "Suggestions for cytometry names": ("suggest", signals),
        }
        rows = [
            Row(work, time_call(lambda job=job: load_priors(job[:1], job[1]), repeats=1))
            for work, job in jobs.items()
        ]
        pd.DataFrame(signals.values, columns=signals.features).to_csv(
            folder / "cytof.csv", index_label="sample"
        )
        for command in (
            "suggest cytof.csv --out suggested.xlsx",
            "check cytof.csv --priors suggested.xlsx",
        ):
            run = time_command([*IMMUCAST, "priors", *command.split()], folder)
            rows.append(Row(f"`immucast priors {command}`", run.seconds, peak_mb=run.peak_mb))
    cohort = profiles(genes.features.tolist(), samples=500)
    rows.append(Row("Fingerprints of 500 samples", time_call(lambda: fingerprints(cohort), 1)))
    for length in (30_000, 300_000):
        name = ("CD4+ T_IL-2/" * length)[:length]
        seconds = time_call(lambda name=name: parse_feature(name), repeats=1)
        rows.append(Row(f"Parsing one name of {length:,} characters", seconds))
    return rows
