"""Open a folder that `fit` wrote, without running any code from it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from immucast.errors import DataError
from immucast.io.atomic import read_manifest
from immucast.io.output import FORMULA_START
from immucast.models.frozen import MODEL_FILE, FrozenModel
from immucast.notes import Note
from immucast.report.summary import Summary
from immucast.workflows.results import Shown, Tables, stored_scores

# These hold names, in which "007" is not 7.
NAMES = ("sample", "subject", "feature", "block", "cohort", "group")


@dataclass(frozen=True, eq=False, repr=False)
class SavedFit(Shown):
    """A fit's model, tables and `facts` (summary.json). It holds no sample's profile to draw."""

    folder: Path
    frozen: FrozenModel
    facts: dict[str, Any]
    notes: tuple[Note, ...]
    files: dict[str, pd.DataFrame]

    @property
    def figures(self) -> dict[str, Path]:
        """Each figure's SVG file. A PDF lies beside it."""
        return {file.stem: file for file in sorted(self.folder.glob("figures/*.svg"))}

    def _summary(self) -> Summary:
        answers = {one["question"]: one["verdict"] for one in self.facts.get("answers", ())}
        title = f"The model of {self.frozen.target} in {self.folder}"
        return Summary(title, self.notes, answers, more=".tables, .figures, .facts")

    def _tables(self) -> Tables:
        yield "scores", stored_scores(self.facts)
        yield from self.files.items()


def load(folder: Path | str) -> SavedFit:
    """Open the folder of a fit, from `immucast fit` or from a result's `save`.

    Parameters
    ----------
    folder : path

    Returns
    -------
    SavedFit
        With `.tables`, `.notes` and the files of its `.figures`. `predict` takes it.

    Examples
    --------
    >>> import immucast
    >>> study = immucast.simulate_study(immucast.Simulation(30, strong=2, moderate=0, null=20))
    >>> immucast.fit(study, repeats=1, folds=5).save("model", report=False)
    >>> len(immucast.load("model").tables["signature"])
    2
    """
    folder = Path(folder)
    frozen = FrozenModel.load(folder)
    file = folder / "summary.json"
    try:
        facts = json.loads(file.read_bytes())
        stored_scores(facts)
        kinds = {one["text"]: one["kind"] for one in facts.get("warnings", ())}
        notes = tuple(
            Note(kinds.get(text, "saved"), text, "warning" if text in kinds else "note")
            for text in facts["notes"]
        )
        files = {}
        for file in _written_tables(folder):
            files[file.name] = _read_written(file)
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise DataError(
            f"{file} is absent, or not as `fit` wrote it. Give a fit's whole folder. To predict, "
            "its model.json is enough: immucast.predict(folder, features)."
        ) from error
    return SavedFit(folder, frozen, facts, notes, files)


def _written_tables(folder: Path) -> list[Path]:
    """Pass over the user's own files, unless the folder was copied without its manifest."""
    own = next((run for run in read_manifest(folder) if MODEL_FILE in run), None)
    return [file for file in sorted(folder.glob("*.csv")) if own is None or file.name in own]


def _read_written(file: Path) -> pd.DataFrame:
    """Undo `write_table`. Users' tables need guesses that would only harm these."""
    table = pd.read_csv(
        file, dtype=dict.fromkeys(NAMES, "str"), keep_default_na=False, na_values=[""]
    )
    return table.replace(f"^'({FORMULA_START})", r"\1", regex=True)
