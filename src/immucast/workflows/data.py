"""What `immucast data export` does."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Literal

from immucast.challenge.definition import load_challenge
from immucast.errors import DataError, a_few
from immucast.io.atomic import atomic_folder
from immucast.notes import Note, setting
from immucast.progress import Progress, silent
from immucast.store import export, postgres
from immucast.store.harmonise import Harmonised, absent_day, by_kind, harmonise, harmonised_outcome
from immucast.store.layout import EXPORT_NOTE
from immucast.store.store import Store
from immucast.store.task import Task

Format = Literal["tsv", "parquet", "mudata"]
OUTCOME = re.compile(r"(?i)([^:]+):(.+):(?:day)?(\d{1,6})(:fc)?")


@dataclass(frozen=True, slots=True)
class Exported:
    """The files or database tables that were written."""

    names: tuple[str, ...]
    notes: tuple[Note, ...] = ()


def selection(
    store: Path | str, challenge: Path | str | None, test: str | None, cohorts: Sequence[str]
) -> tuple[Store, list[str], list[Task], list[Note]]:
    """Return the study as a challenge hands it out, if one is named, with cohorts, tasks, notes."""
    study, tasks, notes = Store.open(store), [], []
    if test and not challenge:
        raise DataError(
            f"{setting('test')} changes a challenge's test cohort. Give {setting('challenge')} too."
        )
    if challenge:
        rules = load_challenge(challenge).with_cohorts(test=test)
        study, tasks = rules.view(study), list(rules.tasks)
        cohorts = cohorts or [*rules.train, rules.test]
        notes.append(
            Note(
                "withheld",
                f"Cohort {rules.test}'s post-vaccination rows are withheld, as are the columns "
                f"of its subject table that {rules.name} does not declare.",
            )
        )
    return study, study.named_cohorts(cohorts or None), tasks, notes


@contextmanager
def export_folder(out: Path | str, summary: str, notes: Sequence[Note]) -> Iterator[Path]:
    """Stage an export in place of any earlier one, which may hold what this one withholds."""
    with atomic_folder(out, mark=EXPORT_NOTE) as staging:
        yield staging
        lines = ["# Exported by immucast", summary, *notes]
        (staging / EXPORT_NOTE).write_text("\n\n".join(lines) + "\n", encoding="utf-8")


def file_names(folder: Path) -> tuple[str, ...]:
    return tuple(sorted(path.name for path in folder.iterdir()))


def export_raw(
    store: Path | str,
    out: Path | str,
    format: Format = "tsv",
    cohorts: Sequence[str] = (),
    assays: Sequence[str] = (),
    challenge: Path | str | None = None,
    test: str | None = None,
) -> Exported:
    """Write the long tables as bulk files."""
    if format == "mudata":
        raise DataError(
            f"MuData holds matrices, not raw tables. Choose another {setting('format')}."
        )
    study, cohorts, _, notes = selection(store, challenge, test, cohorts)
    skipped = study.assays.keys() - {study.assay(name).name for name in assays or study.assays}
    notes += [n for (name, c), n in study.doubts.items() if c in cohorts and name not in skipped]
    with export_folder(out, f"The long tables of cohorts {', '.join(cohorts)}.", notes) as staging:
        tables = [table for table in study.tables if table not in skipped]
        export.write_raw(study, staging, f".{format}", tables, cohorts)
        return Exported(file_names(staging), tuple(notes))


def export_matrices(
    store: Path | str,
    out: Path | str,
    format: Format = "tsv",
    cohorts: Sequence[str] = (),
    assays: Sequence[str] = (),
    challenge: Path | str | None = None,
    test: str | None = None,
    day: int | Sequence[int] = 0,
    outcomes: Sequence[str] = (),
    harmonised: bool = True,
    keep_doubtful: bool = False,
) -> Exported:
    """Write a subjects × features matrix per assay, and the subjects' outcomes.

    An outcome is written `assay:feature:day`, with `:fc` after it for a fold change. With several
    days, each matrix has its day in its name.
    """
    study, cohorts, tasks, notes = selection(store, challenge, test, cohorts)
    tasks += [parse_outcome(text, study) for text in outcomes]
    days = sorted({day} if not isinstance(day, Iterable) else set(day))
    matrices, described = {}, []
    for one in days:
        found = day_matrices(study, cohorts, one, assays, harmonised, keep_doubtful)
        if not found.matrices:
            raise DataError(
                f"No values on day {one} to export. "
                + " ".join([*found.notes, f"See: immucast data list --store {store}"])
            )
        notes += [note for note in found.notes if note not in notes]
        for assay, matrix in found.matrices.items():
            name = f"{assay}_day{one}" if len(days) > 1 else assay
            matrices[name] = (assay, matrix)
            described.append(
                f"{name}: {found.units[assay]}. {found.filters.get(assay, '')}".strip()
            )
    subjects = study.subjects()
    subjects = subjects[subjects["cohort"].isin(cohorts)].drop(columns="dataset")
    subjects = subjects.astype(dict.fromkeys(subjects.select_dtypes("datetime"), "str"))
    for task in tasks:
        subjects[task.name] = (
            harmonised_outcome(study, cohorts, task, keep_doubtful)
            if harmonised
            else task.outcome(study, cohorts)
        )
        doubts = (study.doubt(task.assay, name) for name in cohorts if task.assay in study.assays)
        notes += [doubt for doubt in doubts if doubt and doubt not in " ".join(notes)]
    if empty := [task.name for task in tasks if subjects[task.name].isna().all()]:
        notes.append(Note("gaps", f"No subject has a value for {a_few(empty)}."))
    state = "harmonised" if harmonised else "as stored"
    when = ", ".join(map(str, days))
    summary = f"Values of cohorts {', '.join(cohorts)} on planned day {when}, {state}."
    with export_folder(out, "\n\n".join([summary, *described]), notes) as staging:
        if format == "mudata":
            export.write_mudata(study, matrices, subjects, staging / "study.h5mu")
        else:
            for name, (_, table) in (matrices | {"outcomes": ("", subjects)}).items():
                export.write_matrix(table, staging / f"{name}.{format}")
        return Exported(file_names(staging), tuple(notes))


def day_matrices(
    store: Store, cohorts: list[str], day: int, assays: Sequence[str], harmonised: bool, keep: bool
) -> Harmonised:
    """Return one day's matrices. Doubtful values that they hold are marked by a warning."""
    names = [store.assay(name).name for name in assays or store.assays]
    doubts = [note for key in product(names, cohorts) if (note := store.doubt(*key))]
    if harmonised:
        found = harmonise(store, cohorts, day, names, keep_doubtful=keep)
        return replace(found, notes=(*found.notes, *doubts * keep))
    matrices, units, notes = {}, {}, doubts
    for name in names:
        visits = store.visits(name, cohorts)
        having = sorted(set(visits["cohort"][visits["planned_day"] == day]))
        if lacking := [cohort for cohort in cohorts if cohort not in having]:
            notes.append(absent_day(name, lacking, day))
        if (matrix := store.matrix(name, day, cohorts)).size:
            matrices[name] = matrix
            units[name] = by_kind({cohort: store.unit(name, cohort) for cohort in having})
    return Harmonised(matrices, tuple(notes), units, {})


def parse_outcome(text: str, store: Store) -> Task:
    if not (match := OUTCOME.fullmatch(text.strip())):
        raise DataError(
            f"The outcome {text!r} is not assay:feature:day. Write, for example, "
            "antibodies:IgG_PT:14, or genes:CCL3:3:fc for a fold change."
        )
    assay, feature, day = store.assay(match[1]).name, match[2], int(match[3])
    if store.find(assay, feature) is None:
        known = a_few(store.features(assay).index)
        raise DataError(
            f"The outcome {text!r}: {assay} has no feature {feature!r}. It has {known}."
        )
    if match[4]:
        return Task(f"{feature}_day{day}_fc", assay, feature, day, "fold_change")
    return Task(f"{feature}_day{day}", assay, feature, day)


def export_database(
    store: Path | str,
    url: str,
    challenge: Path | str | None = None,
    test: str | None = None,
    progress: Progress = silent,
) -> Exported:
    """Write all tables into PostgreSQL."""
    study, _, _, notes = selection(store, challenge, test, ())
    return Exported(tuple(postgres.write_database(study, url, progress)), tuple(notes))
