"""Print the table of docs/paper.md: every method on every shared study that suits them all.

python -m benchmarks.compare_studies [--methods LIST] [--repeats N] [--keep FOLDER] [STUDY...]
"""

import argparse
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.harness import DATA
from immucast.evaluate.checkpoint import Runner
from immucast.evaluate.settings import Settings
from immucast.models.comparators.comparison import Comparison, choose_methods, compare_methods
from immucast.parallel import start_workers
from immucast.prepare.from_files import StudyInputs
from immucast.report.numbers import number
from immucast.study import Study
from immucast.workflows.inputs import load_study

STUDIES = ("LTP", "Labour", "Multi-omics", "Influenza day 0", "Influenza day 7", "Infection")
SLOW = ("Labour", "Multi-omics")  # One repeat by default; the others get three.
MARKS = {"better": " ▲", "worse": " ▼"}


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


def table(results: dict[str, Comparison]) -> str:
    def cell(result: Comparison, method: str) -> str:
        score = number(result.headline(method).value)
        score = f"**{score}**" if method == result.ranking[0] else score
        return score + MARKS.get(result.verdict(method), "")

    columns = list(results.values())
    rows = [
        ["Metric", *(one.metric.label for one in columns)],
        ["Subjects", *(one.study.n_subjects for one in columns)],
        ["Features", *(f"{len(one.study.profiles.features):,}" for one in columns)],
        ["Repeats", *(len(one.folds) for one in columns)],
        ["Priors", *("yes" if one.study.priors else "no" for one in columns)],
    ]
    for method, label in columns[0].labels.items():
        rows.append([label, *(cell(one, method) for one in columns)])
    return markdown(["", *results], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=STUDIES, metavar="STUDY")
    parser.add_argument("--methods", default="all")
    parser.add_argument("--repeats", type=int)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--keep", type=Path, help="folder of finished steps, to resume from")
    options = parser.parse_args()
    methods, results = choose_methods(options.methods), {}
    with start_workers(options.jobs) as workers:
        runner = Runner(workers, folder=options.keep)
        for name in options.studies:
            settings = Settings(repeats=options.repeats or (1 if name in SLOW else 3))
            results[name] = compare_methods(
                replace(load(name), notes=()), settings, methods, runner
            )
    print(table(results))


if __name__ == "__main__":
    main()
