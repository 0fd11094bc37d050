"""`immucast check`: read and audit a study without fitting it."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from immucast.audit.checks import fold_warnings
from immucast.audit.confounding import ScoredControl, control_notes, score_controls
from immucast.audit.subjects import SUBJECTS_FILE, groups_table
from immucast.errors import counted
from immucast.evaluate.folds import outer_folds
from immucast.evaluate.metrics import study_metric
from immucast.evaluate.settings import Settings
from immucast.io.atomic import atomic_folder, check_folder
from immucast.io.jsontext import json_text
from immucast.io.output import write_table
from immucast.notes import Note
from immucast.prepare.from_files import StudyInputs
from immucast.report.answers import study_line
from immucast.report.summary import Summary
from immucast.study import Study
from immucast.workflows.inputs import set_up
from immucast.workflows.provenance import note_facts, study_facts
from immucast.workflows.results import Shown, Tables
from immucast.workflows.short_form import short_form


@dataclass(frozen=True, eq=False, repr=False)
class Checked(Shown):
    """A study as it was understood, its controls on the folds that `fit` would use, and notes."""

    study: Study
    controls: tuple[ScoredControl, ...]
    notes: tuple[Note, ...]

    @property
    def warnings(self) -> list[Note]:
        return [note for note in self.notes if note.level == "warning"]

    @property
    def subjects(self) -> pd.DataFrame:
        return groups_table(self.study)

    def _summary(self) -> Summary:
        found = counted(len(self.warnings), "warning") if self.warnings else "no warning"
        answers = {"Can it be fitted?": f"Yes, with {found}."}
        controls = self.tables["controls"]
        return Summary(study_line(self.study), self.notes, answers, controls, ".study, .tables")

    def _tables(self) -> Tables:
        metric = study_metric(self.study).name
        rows = [
            (one.control.label, one.score.value, one.score.low, one.score.high, one.predicts)
            for one in self.controls
        ]
        yield "controls", pd.DataFrame(rows, columns=["control", metric, "low", "high", "predicts"])
        yield SUBJECTS_FILE, self.subjects


@short_form()
def check(
    inputs: StudyInputs | Study, out: Path | str | None = None, settings: Settings | None = None
) -> Checked:
    """Read and audit a study, and score its controls, without fitting a model.

    Parameters
    ----------
    inputs : StudyInputs or Study
        Or the arguments of `StudyInputs` in its place, and those of `Settings` as keywords.
    out : path, optional
        A folder for check.json and subjects.csv.
    settings : Settings, optional
        The folds and the preparation that `fit` would use.

    Returns
    -------
    Checked
        With `.study`, `.warnings`, `.notes` and `.subjects`.

    Examples
    --------
    >>> import immucast
    >>> from immucast.workflows.simulate import simulate
    >>> _ = simulate("study", immucast.Simulation(subjects=20, visits=2))
    >>> inputs = immucast.StudyInputs("study/features.csv", "study/outcome.csv", "outcome")
    >>> immucast.check(inputs).study.n_subjects
    20
    """
    if out is not None:
        check_folder(out, ("check.json", SUBJECTS_FILE), mark="check.json")
    _, study, settings = set_up(inputs, settings)
    folds, fold_notes = outer_folds(study, settings)
    controls = score_controls(study, folds, settings)
    notes = (
        *control_notes(study, controls),
        *fold_warnings(study, folds),
        *study.notes,
        *settings.recipe.learn(study.profiles).notes,
        *fold_notes,
    )
    checked = Checked(study, controls, notes)
    if out is not None:
        facts = study_facts(study) | note_facts(notes) | {"controls": [c.facts for c in controls]}
        with atomic_folder(out, mark="check.json") as folder:
            (folder / "check.json").write_text(json_text(facts), encoding="utf-8")
            write_table(checked.subjects, folder / SUBJECTS_FILE)
    return checked
