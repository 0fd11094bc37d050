"""`immucast check`: read and audit a study without fitting it."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from immucast.audit.checks import fold_warnings
from immucast.audit.confounding import ScoredControl, control_notes, score_controls
from immucast.audit.subjects import SUBJECTS_FILE, groups_table
from immucast.evaluate.folds import outer_folds
from immucast.evaluate.settings import Settings
from immucast.io.atomic import atomic_folder, check_folder
from immucast.io.jsontext import json_text
from immucast.io.output import write_table
from immucast.notes import Note
from immucast.prepare.from_files import StudyInputs
from immucast.study import Study
from immucast.workflows.inputs import as_preset, load_study
from immucast.workflows.provenance import note_facts, study_facts


@dataclass(frozen=True, slots=True, eq=False)
class Checked:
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


def check(
    inputs: StudyInputs, out: Path | str | None = None, settings: Settings | None = None
) -> Checked:
    """Read and audit a study, and score its controls, without fitting a model.

    Parameters
    ----------
    inputs : StudyInputs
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
    inputs = as_preset(inputs, settings)
    study, settings = load_study(inputs), (settings or Settings()).preparing(inputs.recipe)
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
