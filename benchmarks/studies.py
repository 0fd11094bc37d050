"""The real studies that benchmarks share, as frames."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from benchmarks.harness import DATA

OMICS = DATA / "studies" / "pregnancy_multiomics"
LABOUR = DATA / "studies" / "labor_expert_priors"


@dataclass(frozen=True)
class Task:
    """`outcome` has the columns `y` and `subject` and, where they apply, `event` and `cohort`."""

    name: str
    features: pd.DataFrame
    outcome: pd.DataFrame

    @property
    def repeats(self) -> bool:
        return bool(self.outcome["subject"].duplicated().any())


def read(path: object) -> pd.DataFrame:
    table = pd.read_csv(path, index_col=0)
    return table.set_axis(table.index.astype(str))


def benchmark_task(name: str) -> Task:
    folder = DATA / "benchmark" / name
    features = read(folder / "features.csv.gz")
    return Task(name, features, read(folder / "outcome.csv").loc[features.index])


def benchmark_tasks() -> Iterator[Task]:
    return map(benchmark_task, pd.read_csv(DATA / "benchmark" / "studies.csv")["study"])


def pregnancy_tasks() -> Iterator[Task]:
    """LTP, the labour study and three blocks of the multi-omics study, all with repeated visits."""
    for name, folder, target in (
        ("ltp", DATA / "ltp", "gestational_age"),
        ("labour", LABOUR, "days_to_labor"),
    ):
        features, outcome = read(folder / "features.csv"), read(folder / "outcome.csv")
        yield Task(name, features, outcome.loc[features.index].rename(columns={target: "y"}))
    outcome = read(OMICS / "samples.csv").rename(columns={"weeks": "y"})[["subject", "y"]]
    for block in ("PlasmaSomalogic", "Metabolomics_filtered", "Microbiome_filtered"):
        features = read(OMICS / f"{block}.csv")
        yield Task(f"multiomics {block}", features, outcome.loc[features.index])
