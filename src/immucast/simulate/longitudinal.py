"""A simulated booster study in the layout of CMI-PB's bulk files, with a challenge on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from immucast.errors import DataError
from immucast.io.atomic import atomic_folder
from immucast.io.output import write_table
from immucast.store import layout
from immucast.store.antibodies import LIMIT, normalise
from immucast.store.layout import ACTUAL_DAY, ASSAYS, GENE_ID, PLANNED_DAY
from immucast.store.load import load
from immucast.store.store import Store

COHORTS = ("2020", "2021", "2022")
DAYS = (-30, -15, 0, 1, 3, 7, 14, 30)
EARLY = (-30, -15, 0, 1, 3, 7, 14)
NAMED_GENES = {
    "ENSG00000277632.1": "CCL3",
    "ENSG00000136244.11": "IL6",
    "ENSG00000100906.10": "NFKBIA",
    "ENSG00000229807.10": "XIST",
}
CELL_TYPES = (
    *("Monocytes", "Classical_Monocytes", "ASCs (Plasmablasts)", "Bcells", "CD4Tcells"),
    *("CD8Tcells", "TcmCD4", "NaiveCD4", "Tregs", "NK", "mDC", "pDC"),
)
PROTEINS = ("P10147", "P05231", "P01579", "P02778", "P13500", "P10145", "P22301", "Q07325")
TASKS = (
    ("IgG_PT_day14", layout.ANTIBODIES, "IgG_PT", 14),
    ("Monocytes_day1", layout.CELLS, "Monocytes", 1),
    ("CCL3_day3", layout.GENES, "ENSG00000277632", 3),
)
HIDDEN_TRAITS = 4


@dataclass(frozen=True, slots=True)
class SimulatedAssay:
    """An assay's features and days, its typical level, and its response in log units by day."""

    features: Sequence[tuple[str, ...]]
    days: Sequence[int]
    level: float
    response: Mapping[int, float]
    share_measured: float = 0.9


def panels(genes: Sequence[str]) -> dict[str, SimulatedAssay]:
    def single(names: Sequence[str]) -> list[tuple[str, ...]]:
        return [(name,) for name in names]

    innate = {1: 0.5, 3: 0.35, 7: 0.1}
    titres = list(product(("IgG", "IgG1", "IgG4"), ("PT", "FHA", "PRN", "FIM2/3", "TT")))
    helpers = list(product(("PT", "PHA"), ("P01579", "P05113", "Q16552")))
    return {
        layout.ANTIBODIES: SimulatedAssay(
            titres, DAYS, 300, {3: 0.1, 7: 1.1, 14: 1.7, 30: 1.5}, 0.95
        ),
        layout.OLINK: SimulatedAssay(single(PROTEINS), EARLY, 30, innate),
        layout.LEGENDPLEX: SimulatedAssay(single(PROTEINS[:5]), EARLY, 20, innate),
        layout.CELLS: SimulatedAssay(single(CELL_TYPES), EARLY, 3, {1: 0.3, 3: 0.15, 7: 0.2}),
        layout.GENES: SimulatedAssay(single(genes), EARLY, 15, innate, 1.0),
        layout.ACTIVATION: SimulatedAssay(single(("PT", "TT", "PHA")), (0, 30), 1, {30: 0.6}),
        layout.POLARIZATION: SimulatedAssay(helpers, (0, 30), 40, {30: 0.6}),
    }


def write_longitudinal_study(
    folder: Path, seed: int = 0, subjects: int = 30, genes: int = 200
) -> Path:
    """Write three cohorts of `subjects` each with all assays; return the challenge's file.

    Each readout has a level of the subject's own, which a few hidden traits share between assays.
    The response is larger after a low baseline, in the young and after whole-cell priming. The
    first cohort has one baseline visit and other units, as in CMI-PB. Nothing here is measured.
    """
    if subjects < 8 or genes < len(NAMED_GENES):
        raise DataError("A simulated study needs at least 8 subjects a cohort and 4 genes.")
    random = np.random.default_rng(seed)
    people = draw_subjects(random, subjects)
    specimens = draw_specimens(random, people)
    symbols = NAMED_GENES | {f"ENSG9{n:010}.1": f"SIM{n}" for n in range(1, genes - 3)}
    traits = random.normal(size=(len(people), HIDDEN_TRAITS))
    tables = {"subject": people.drop(columns="age"), "specimen": specimens}
    for name, panel in panels(list(symbols)).items():
        tables[name] = draw_assay(random, name, panel, people, specimens, traits)
    lookup = pd.DataFrame({GENE_ID: list(symbols), "gene_symbol": list(symbols.values())})
    with atomic_folder(folder, mark="challenge.toml") as staging:
        for name, table in tables.items():
            for cohort, rows in table.groupby("cohort"):
                write_table(rows.drop(columns="cohort"), staging / f"{cohort}LD_{name}.tsv")
        write_table(lookup, staging / "gene.tsv")
        (staging / "challenge.toml").write_text(challenge_text(), encoding="utf-8")
    return Path(folder) / "challenge.toml"


def example_store(folder: Path | str) -> tuple[Store, Path]:
    """Make a very small study and its `store` in a folder; return that and its challenge's file."""
    challenge = write_longitudinal_study(Path(folder, "files"), subjects=8, genes=4)
    load(challenge.parent, Path(folder, "store"))
    return Store.open(Path(folder, "store")), challenge


def draw_subjects(random: np.random.Generator, each: int) -> pd.DataFrame:
    cohorts = np.repeat(COHORTS, each)
    ages = 18 + np.minimum(random.gamma(2, 4.5, len(cohorts)), 35).astype(int)
    boosts = pd.to_datetime(cohorts) + pd.to_timedelta(random.integers(40, 320, len(cohorts)), "D")
    return pd.DataFrame(
        {
            "subject_id": np.arange(1, len(cohorts) + 1),
            "infancy_vac": np.where(ages + random.normal(0, 2, len(ages)) > 25, "wP", "aP"),
            "biological_sex": random.choice(["Female", "Male"], len(cohorts), p=[0.6, 0.4]),
            "ethnicity": "Unknown",
            "race": "Unknown or Not Reported",
            "year_of_birth": [f"{year}-01-01" for year in boosts.year - ages],
            "date_of_boost": boosts.strftime("%Y-%m-%d"),
            "dataset": [f"{cohort}_dataset" for cohort in cohorts],
            "age": ages,
            "cohort": cohorts,
        }
    )


def draw_specimens(random: np.random.Generator, people: pd.DataFrame) -> pd.DataFrame:
    table = people[["subject_id", "cohort"]].merge(pd.DataFrame({PLANNED_DAY: DAYS}), how="cross")
    table = table[(table["cohort"] != COHORTS[0]) | (table[PLANNED_DAY] >= 0)]
    table = table[(table[PLANNED_DAY] < 3) | (random.random(len(table)) > 0.02)]  # Missed visits.
    planned = table[PLANNED_DAY].to_numpy()
    slip = random.integers(-1, 2, len(table)) * (np.abs(planned) >= 7)
    early = random.integers(0, 5, len(table)) * (planned == 0)
    return pd.DataFrame(
        {
            "specimen_id": np.arange(1, len(table) + 1),
            "subject_id": table["subject_id"].to_numpy(),
            ACTUAL_DAY: planned + slip - early,
            PLANNED_DAY: planned,
            "specimen_type": "Blood",
            "visit": table.groupby("subject_id").cumcount().to_numpy() + 1,
            "cohort": table["cohort"].to_numpy(),
        }
    )


def draw_assay(
    random: np.random.Generator,
    name: str,
    panel: SimulatedAssay,
    people: pd.DataFrame,
    specimens: pd.DataFrame,
    traits: np.ndarray,
) -> pd.DataFrame:
    shape = (len(people), len(panel.features))
    own = traits @ random.normal(0, 0.2, (HIDDEN_TRAITS, shape[1])) + random.normal(0, 0.4, shape)
    vigour = (
        0.2 * traits[:, 0] + 0.15 * (people["infancy_vac"] == "wP") - 0.015 * (people["age"] - 26)
    )
    strength = 1 + vigour.to_numpy()[:, None] - 0.25 * own + random.normal(0, 0.25, shape)
    sensitivity = np.where(np.arange(shape[1]) < 12, 1.0, random.normal(0, 0.5, shape[1]))
    measured = people["subject_id"][random.random(len(people)) < panel.share_measured]
    visits = specimens[
        specimens[PLANNED_DAY].isin(panel.days) & specimens["subject_id"].isin(measured)
    ]
    rows = visits["subject_id"].to_numpy() - 1
    response = visits[PLANNED_DAY].map(panel.response).fillna(0).to_numpy()[:, None]
    site = random.normal(0, 0.1, (len(COHORTS), shape[1]))[
        np.searchsorted(COHORTS, visits["cohort"])
    ]
    logs = (
        random.normal(0, 0.7, shape[1]) + site + own[rows] + response * sensitivity * strength[rows]
    )
    values = panel.level * np.exp(logs + random.normal(0, 0.2, logs.shape))
    if name == layout.GENES:
        male = people["biological_sex"].to_numpy()[rows] == "Male"
        values[male, list(NAMED_GENES.values()).index("XIST")] /= 500
    features = pd.DataFrame(panel.features, columns=ASSAYS[name].feature)
    table = visits[["specimen_id", "cohort"]].merge(features, how="cross")
    return with_official_columns(table, name, values.ravel().round(4), specimens)


def with_official_columns(
    table: pd.DataFrame, name: str, values: np.ndarray, specimens: pd.DataFrame
) -> pd.DataFrame:
    first = table["cohort"] == COHORTS[0]
    if name == layout.ANTIBODIES:
        table = table.assign(
            is_antigen_specific=True,
            MFI=np.where(first, values / 20, values).round(4),
            unit=np.where(first, "IU/ML", "MFI"),
            **{LIMIT: np.where(first, 2.0, 40.0)},
        )
        days = specimens.rename(columns={PLANNED_DAY: "planned_day"})
        days = days.set_index(days["specimen_id"].astype(str))
        return table.assign(MFI_normalised=normalise(table, days).round(6))
    if name == layout.OLINK:
        return table.assign(
            concentration=np.where(first, np.log2(values).round(4), values),
            unit=np.where(first, "Normalized Protein eXpression", "PG/ML"),
            quality_control="Pass",
        )
    if name == layout.GENES:
        return table.assign(raw_count=np.rint(values * 25).astype(int), tpm=values)
    return table.assign(
        **{ASSAYS[name].values[0]: np.minimum(values, 100) if name == layout.CELLS else values}
    )


def challenge_text() -> str:
    text = (
        'name = "simulated"\ntitle = "A simulated booster challenge"\n'
        f'train = ["{COHORTS[0]}", "{COHORTS[1]}"]\ntest = "{COHORTS[2]}"\nrule = "mean"\n\n'
        '[columns]\nage = "age"\nbiological_sex = "biological_sex"\ninfancy_vac = "infancy_vac"\n'
    )
    for (name, assay, feature, day), kind in product(TASKS, ("level", "fold_change")):
        text += (
            f'\n[[task]]\nname = "{name}{"" if kind == "level" else "_fc"}"\nassay = "{assay}"\n'
            f'feature = "{feature}"\nday = {day}\nkind = "{kind}"\n'
        )
    return text
