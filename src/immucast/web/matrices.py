"""The files that a model starts from, each with an account of what it holds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import fill
from threading import Lock
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import pandas as pd
import pyarrow as pa

from immucast.challenge.definition import Challenge
from immucast.challenge.submission import template
from immucast.errors import counted
from immucast.io.output import write_table
from immucast.notes import Note, warning
from immucast.store.export import write_matrix
from immucast.store.harmonise import RESCALED, Harmonised, harmonise, harmonised_outcome
from immucast.store.store import Store
from immucast.store.task import Task
from immucast.web.overview import titled

Writer = Callable[[Path], object]
HARMONISING = Lock()  # A genome takes much memory, so requests wait their turn.
TRAITS = {
    "age": "age in years at vaccination",
    "biological_sex": "biological_sex",
    "infancy_vac": "infancy_vac (the priming vaccine)",
}


@dataclass(frozen=True, slots=True)
class Account:
    """A file's rows, columns, units, blanks and filters, by these words."""

    facts: dict[str, str]
    notes: tuple[Note, ...] = ()


@dataclass(frozen=True, slots=True)
class SetFile:
    name: str
    title: str
    write: Writer
    account: Callable[[], Account]


class MatrixSet:
    """A challenge's harmonised day-0 matrices, or else all cohorts', and what goes with them.

    Nothing is computed until a file or its account is asked for.
    """

    def __init__(self, view: Store, challenge: Challenge | None) -> None:
        self.view, self.challenge = view, challenge
        self.cohorts = [*challenge.train, challenge.test] if challenge else list(view.cohorts)
        self.assays = [name for name in view.assays if view.parts(name, self.cohorts)]
        self._harmonised: dict[str, Harmonised] = {}
        lead = f"{challenge.name}_" if challenge else ""
        files = [("subjects", "Subjects", self._write_subjects, self._about_subjects)]
        for assay in self.assays:
            jobs = partial(self._write_assay, assay), partial(self._about_assay, assay)
            files.append((f"day0_{assay}", view.assays[assay].title, *jobs))
        files.append(("readouts", "Readouts", self._write_readouts, about_readouts))
        if challenge:
            files += [
                (stem, title, partial(write, view, challenge), partial(about, view, challenge))
                for stem, title, write, about in CHALLENGE_FILES
            ]
        self.files = [SetFile(f"{lead}{s}.tsv", t, write, cache(a)) for s, t, write, a in files]
        self.guide, self.archive = f"{lead}day0_notes.txt", f"{lead}day0.zip"
        self.writers: dict[str, Writer] = {file.name: file.write for file in self.files}
        self.writers |= {self.guide: self._write_guide, self.archive: self._write_archive}

    def harmonised(self, assay: str) -> Harmonised:
        with HARMONISING:
            if assay not in self._harmonised:
                self._harmonised[assay] = harmonise(self.view, self.cohorts, assays=[assay])
                pa.default_memory_pool().release_unused()
            return self._harmonised[assay]

    def _subjects(self) -> pd.DataFrame:
        subjects = self.view.subjects()
        table = subjects[subjects["cohort"].isin(self.cohorts)].filter(["cohort", *TRAITS])
        if self.challenge:
            is_tested = table["cohort"] == self.challenge.test
            table.insert(1, "role", is_tested.map({True: "test", False: "training"}))
        return table.round({"age": 1})

    def _write_subjects(self, path: Path) -> None:
        write_matrix(self._subjects(), path)

    def _about_subjects(self) -> Account:
        table = self._subjects()
        words = TRAITS | {"role": "role (training or test)"}
        columns = ", ".join(words.get(name, name) for name in table)
        rows = f"{counted(len(table), 'subject')}, with or without measurements."
        return Account(
            {"Rows": rows, "Columns": f"subject_id, {columns}.", "Blanks": "Not recorded."}
        )

    def _matrix(self, assay: str) -> pd.DataFrame:
        return self.harmonised(assay).matrices.get(assay, pd.DataFrame())

    def _write_assay(self, assay: str, path: Path) -> None:
        write_matrix(self._matrix(assay), path)

    def _about_assay(self, assay: str) -> Account:
        matrix, harmonised = self._matrix(assay), self.harmonised(assay)
        # The store's own warning ends in a setting, which a visitor cannot give.
        doubts = filter(None, (self.view.doubt(assay, cohort) for cohort in self.cohorts))
        notes = (
            *(warning(doubt.kind, f"{doubt} This matrix leaves them out.") for doubt in doubts),
            *(note for note in harmonised.notes if note.kind != "mislabelled"),
        )
        notes = tuple(titled(self.view, assay, note) for note in notes)
        if matrix.empty:
            return Account({"Rows": "None."}, notes)
        sizes = self.view.subjects().loc[matrix.index, "cohort"].value_counts().sort_index()
        cohorts = ", ".join(f"{size} from {cohort}" for cohort, size in sizes.items())
        blanks = int(matrix.isna().to_numpy().sum())
        facts = {
            "Rows": f"{counted(len(matrix), 'subject')} with this assay on day 0: {cohorts}.",
            "Columns": f"subject_id and {counted(matrix.shape[1], 'readout')}, named in Readouts.",
            "Unit": harmonised.units[assay],
            "Blanks": f"{blanks:,}, not measured or failing quality control."
            if blanks
            else "None.",
            "Filters": harmonised.filters[assay],
        }
        return Account(facts, notes)

    def _write_readouts(self, path: Path) -> None:
        tables = [
            self.view.features(assay)[["label"]].reset_index().assign(assay=assay)
            for assay in self.assays
        ]
        for assay, table in zip(self.assays, tables, strict=True):
            table["kept"] = table["feature"].isin(self._matrix(assay).columns)
        table = pd.concat(tables) if tables else pd.DataFrame()
        write_table(table.reindex(columns=["assay", "feature", "label", "kept"]), path)

    def _write_guide(self, path: Path) -> None:
        lines = [self.challenge.title if self.challenge else "All cohorts", ""]
        lines += ["Every file is tab-separated. Join them on their first column, the subject."]
        for file in self.files:
            account = file.account()
            texts = [f"{word}: {text}" for word, text in account.facts.items()]
            texts += [f"{note.level.capitalize()}: {note}" for note in account.notes]
            lines += ["", f"{file.name}: {file.title}"]
            lines += [fill(t, 100, initial_indent="  ", subsequent_indent="    ") for t in texts]
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")

    def _write_archive(self, path: Path) -> None:
        members = {"README.txt": self._write_guide} | {f.name: f.write for f in self.files}
        with TemporaryDirectory(dir=path.parent) as folder, ZipFile(path, "w") as archive:
            for name, write in members.items():
                write(member := Path(folder) / name)
                # Without a date, a download can resume after a restart.
                (entry := ZipInfo(name)).external_attr = 0o644 << 16
                archive.writestr(entry, member.read_bytes(), ZIP_DEFLATED)


def about_readouts() -> Account:
    columns = (
        "assay; feature, the identifier that heads a matrix's column; label, such as a gene's "
        "symbol; kept, which is false for each readout that the filters dropped."
    )
    return Account({"Rows": "Every readout of these assays.", "Columns": columns})


def outcomes(view: Store, challenge: Challenge) -> pd.DataFrame:
    subjects = view.subjects()
    table = subjects.loc[subjects["cohort"].isin(challenge.train), ["cohort"]]
    values = {t.name: harmonised_outcome(view, challenge.train, t) for t in challenge.tasks}
    return table.join(pd.DataFrame(values))


def write_outcomes(view: Store, challenge: Challenge, path: Path) -> None:
    write_matrix(outcomes(view, challenge), path)


def about_outcomes(view: Store, challenge: Challenge) -> Account:
    table = outcomes(view, challenge)
    facts = {
        "Rows": f"{counted(len(table), 'subject')} of the training cohorts.",
        "Columns": "subject_id, cohort and each task's true value, not its rank.",
        "Blanks": "Not measured on that day. A fold change also needs a day-0 value other than 0.",
    }
    for task in challenge.tasks:
        subjects = counted(int(table[task.name].count()), "subject")
        facts[task.name] = f"{subjects}; {outcome_unit(view, challenge, task, table)}"
    return Account(facts)


def outcome_unit(view: Store, challenge: Challenge, task: Task, table: pd.DataFrame) -> str:
    if task.kind == "fold_change":
        return "fold change over day 0"
    given = table[task.name].dropna()
    if given.empty:
        return "not measured"
    if not given.equals(task.outcome(view, challenge.train).reindex(given.index).rename(task.name)):
        return RESCALED
    units = {
        view.unit(task.assay, cohort): None for cohort in table.loc[given.index, "cohort"].unique()
    }
    return "a ratio of two readouts" if task.over else " or ".join(units)


def write_template(view: Store, challenge: Challenge, path: Path) -> None:
    write_table(template(challenge, view), path)


def about_template(view: Store, challenge: Challenge) -> Account:
    facts = {
        "Rows": f"{counted(len(template(challenge, view)), 'subject')} of the test cohort.",
        "Columns": "The subject, and an empty column for each task.",
        "Blanks": "For your ranks: 1 for the subject with the highest predicted value.",
    }
    return Account(facts)


CHALLENGE_FILES = (
    ("outcomes", "Training outcomes", write_outcomes, about_outcomes),
    ("template", "Submission template", write_template, about_template),
)
