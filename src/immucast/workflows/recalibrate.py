"""`predict --recalibrate`: a new model for a new setting, in a folder of its own."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from immucast.errors import DataError
from immucast.io.atomic import atomic_folder, check_folder
from immucast.io.jsontext import json_text
from immucast.io.output import write_table
from immucast.models.apply import Predicted, apply_model
from immucast.models.frozen import MODEL_FILE, FrozenModel, Variant
from immucast.models.recalibration import Recalibration, recalibrate_model
from immucast.notes import setting
from immucast.prepare.new_cohort import NewCohort
from immucast.study import Study

RECORD = "recalibration.json"
FILES = (MODEL_FILE, RECORD, "predictions.csv")
TABLES = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".parquet")


def model_folder(out: Path | str) -> Path:
    """Return `out` or, where that names a table, the same name without its extension."""
    path = Path(str(out).removesuffix(".gz"))
    return path.with_suffix("") if path.suffix.lower() in TABLES else Path(out)


def check_model_folder(out: Path | str, source: Path | None) -> None:
    folder = model_folder(out)
    if source and folder.resolve() == source.resolve():
        raise DataError(f"The new model would replace {folder}. Choose another {setting('out')}.")
    check_folder(folder, FILES, mark=RECORD)


def recalibrated(
    model: FrozenModel, variant: Variant, cohort: NewCohort, old: Predicted, horizon: float | None
) -> Predicted:
    """Return the new model's predictions, with its cross-validated scores."""
    if old.outcome is None or old.rows is None:
        raise DataError(
            f"{setting('recalibrate')} needs samples that can be predicted and whose "
            f"{model.target!r} is known. Give their outcomes with {setting('outcome')}."
        )
    if old.training_error:
        raise DataError(
            "The model was trained on all of these subjects, so recalibrating on them would make "
            f"it overconfident. Give {setting('recalibrate')} a new cohort."
        )
    linear = variant.predictor(*model.preparation.apply(cohort.profiles))[old.rows]
    study = Study(replace(cohort.profiles.take(old.rows), cohorts=None), old.outcome)
    horizon = horizon or variant.risks.horizon
    found = recalibrate_model(model, variant, study, linear, horizon)
    new = apply_model(model, found.variant, cohort.profiles, cohort.outcome, cohort.scored)
    notes = tuple(note for note in old.notes if note.kind not in ("horizon", "recalibration"))
    return replace(new, scores=found.after, notes=notes + found.notes, recalibration=found)


def write_model(found: Recalibration, table: pd.DataFrame, out: Path | str) -> None:
    with atomic_folder(model_folder(out), mark=RECORD) as folder:
        found.model.save(folder)
        (folder / RECORD).write_text(json_text(found.facts), encoding="utf-8")
        write_table(table, folder / "predictions.csv")
        if model_folder(out) != Path(out):
            write_table(table, out)
