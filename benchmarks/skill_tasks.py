"""The real prediction tasks of `benchmarks.skill`. None is given priors."""

import pandas as pd

from benchmarks.harness import DATA
from immucast.prepare.from_arrays import study_from_arrays
from immucast.study import Study

CATALOGUE = pd.read_csv(DATA / "benchmark/studies.csv", index_col="study")
OMICS = "studies/pregnancy_multiomics"
# Outside the catalogue: the folder, the feature files, the outcome file and its column.
OTHERS = {
    "influenza day 0": ("studies/influenza_sdy80", ["flow_day0"], "outcome", "adjMFC"),
    "influenza day 7": ("studies/influenza_sdy80", ["flow_day7"], "outcome", "adjMFC"),
    "labour": ("studies/labor_expert_priors", ["features"], "outcome", "days_to_labor"),
    "ltp": ("ltp", ["features"], "outcome", "gestational_age"),
    "pregnancy metabolome": (OMICS, ["Metabolomics_filtered"], "samples", "weeks"),
    "pregnancy microbiome": (OMICS, ["Microbiome_filtered"], "samples", "weeks"),
    "pregnancy proteome": (OMICS, ["PlasmaSomalogic"], "samples", "weeks"),
    "infection": ("studies/surgical_site_infection", ["CyTOF", "Proteomics"], "outcome", "model1b"),
    "breast mrna": ("studies/breast_tcga", ["train_mrna"], "train_outcome", "subtype"),
    "breast mirna": ("studies/breast_tcga", ["train_mirna"], "train_outcome", "subtype"),
    "vac18": ("studies/vac18", ["genes"], "samples", "stimulation"),
}
CONFOUNDED = "breast_cancer_receptors_flow"  # Its gaps follow the class.
SURVIVAL = list(CATALOGUE.index[CATALOGUE.family == "cox"])
# These were left out of the search for the blend's recipe.
UNSEEN = ["icb_compass_16cohorts", "milieu_interieur_age", "breast mrna", "breast mirna", "vac18"]
SEEN = [
    name for name in (*CATALOGUE.index, *OTHERS) if name not in (CONFOUNDED, *SURVIVAL, *UNSEEN)
]


def load(name: str) -> Study:
    if name in OTHERS:
        folder, blocks, sheet, target = OTHERS[name]
        files, family = [f"{block}.csv" for block in blocks], "auto"
    else:
        folder, files, sheet, target = f"benchmark/{name}", ["features.csv.gz"], "outcome", "y"
        family = CATALOGUE.family[name]
    tables = {file: pd.read_csv(DATA / folder / file, index_col=0) for file in files}
    X = pd.concat([one.add_prefix(f"{file} ") for file, one in tables.items()], axis=1)
    rows = pd.read_csv(DATA / folder / f"{sheet}.csv", index_col=0).dropna(subset=target)
    rows = rows[rows.index.isin(X.index) & (rows.get("postpartum", 0) == 0)]
    return study_from_arrays(
        X.loc[rows.index],
        rows[target],
        groups=rows.get("subject"),
        family=family,
        event=rows.get("event"),
        target_transform="none",
    )
