"""The studies that several benchmarks share, and their tables in Markdown."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.harness import DATA
from immucast.prepare.from_files import StudyInputs
from immucast.study import Study
from immucast.workflows.inputs import load_study


def load(name: str) -> Study:
    if name == "Multi-omics":
        return load_multiomics(DATA / "studies/pregnancy_multiomics")
    folder, blocks, target = {
        "LTP": ("ltp", ["features"], "gestational_age"),
        "Labour": ("studies/labor_expert_priors", ["features"], "days_to_labor"),
        "Influenza day 0": ("studies/influenza_sdy80", ["flow_day0"], "adjMFC"),
        "Influenza day 7": ("studies/influenza_sdy80", ["flow_day7"], "adjMFC"),
        "Infection": ("studies/surgical_site_infection", ["CyTOF", "Proteomics"], "model1b"),
    }[name]
    home = DATA / folder
    features = [home / f"{block}.csv" for block in blocks]
    priors = list(home.glob("priors.csv"))
    return load_study(StudyInputs(features, home / "outcome.csv", target, priors=priors))


def load_multiomics(home: Path) -> Study:
    """Three of the seven blocks number the visits otherwise, and line up by row."""
    renumbered = ["ImmuneSystem", "PlasmaLuminex", "SerumLuminex"]
    features = [home / f"{block}.csv" for block in (*renumbered, "PlasmaSomalogic")]
    features += sorted(home.glob("*_filtered.csv*"))
    files = {"sample": "samples", **{block: block for block in renumbered}}
    ids = {column: pd.read_csv(home / f"{file}.csv").iloc[:, 0] for column, file in files.items()}
    with TemporaryDirectory() as scratch:
        pd.DataFrame(ids).to_csv(id_map := Path(scratch, "ids.csv"), index=False)
        options = {"subject": "subject", "exclude": "postpartum=1", "id_map": id_map}
        return load_study(StudyInputs(features, home / "samples.csv", "weeks", **options))


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines) + "\n"
