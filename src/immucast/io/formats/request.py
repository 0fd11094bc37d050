"""What a format's reader is asked for, and what it gives."""

from collections.abc import Callable
from dataclasses import dataclass, field

import pandas as pd

from immucast.errors import a_few
from immucast.io.body import Body
from immucast.io.sources import Source
from immucast.notes import Note

Table = Body | pd.DataFrame
ROW_NAMES = "sample"


@dataclass(frozen=True, slots=True)
class Request:
    """With `measurements` a file serves as features, and otherwise as a sheet of outcomes.

    `is_label` names the columns that are wanted beside the features, such as ids and covariates.
    The reader adds to `notes`.
    """

    source: Source
    measurements: bool = False
    is_label: Callable[[str], bool] = lambda name: False
    notes: list[Note] = field(default_factory=list)

    def note(self, kind: str, text: str) -> None:
        self.notes.append(Note(kind, text).about(str(self.source)))

    def leave_out(self, kind: str, what: str, names: list[str]) -> None:
        if names:
            self.note(kind, f"{what} are left out ({a_few(dict.fromkeys(names))}).")


def with_row_names(frame: pd.DataFrame, name: str = ROW_NAMES) -> pd.DataFrame:
    """Return the frame with its index as the first column."""
    name = str(frame.index.name or name)
    ids = pd.DataFrame({"" if name in frame.columns else name: frame.index.astype(str)})
    return pd.concat([ids, frame.reset_index(drop=True)], axis=1)
