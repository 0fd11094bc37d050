"""A table in memory that stands wherever a path does, and so passes the same readers and checks."""

import hashlib
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    import pandas as pd


class InMemory(str):
    """A `frame` laid out as a file is, with its ids in a column. Messages call it `<name>`."""

    frame: "pd.DataFrame"

    @classmethod
    def of(cls, name: str, frame: "pd.DataFrame") -> Self:
        held = cls(f"<{name}>")
        held.frame = frame
        return held

    def __deepcopy__(self, memo: object) -> Self:  # A record of the options needs only the name.
        return self

    @property
    def digest(self) -> str:
        """A SHA-256 of the header and the cells, for the record of a run's inputs."""
        from pandas.util import hash_pandas_object

        rows = hash_pandas_object(self.frame, index=False).to_numpy()
        return hashlib.sha256(repr(self.frame.columns.tolist()).encode() + rows.data).hexdigest()


def as_path_text(path: object) -> str:
    """Like `str`, but a table in memory stays itself."""
    return path if isinstance(path, InMemory) else str(path)
