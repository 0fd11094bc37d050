"""What a run has to tell its user beside the result, in the words of the interface in use."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, Self

NUMBER = r"-?(0|[1-9]\d*)(\.\d+)?"
Level = Literal["note", "warning"]
Speller = Callable[[str, str | None], str]
"""Writes a setting, and any value for it, as the users of one interface give it."""


class Note(str):
    """A sentence for the user, with a `kind` that programs can test and a `level`.

    Parameters
    ----------
    kind : str
        A short name that notes of one sort share.
    text : str
        The sentence. A note is a `str` with this value.
    level : {"note", "warning"}
        A warning says that the result may be wrong. A note says what was done.

    Examples
    --------
    >>> note = Note("gaps", "12 gaps were filled.")
    >>> note.kind, note.level, note
    ('gaps', 'note', '12 gaps were filled.')
    """

    kind: str
    level: Level

    def __new__(cls, kind: str, text: str, level: Level = "note") -> Self:
        note = super().__new__(cls, text)
        note.kind, note.level = kind, level
        return note

    def __reduce__(self) -> tuple[type[Self], tuple[str, str, Level]]:
        return type(self), (self.kind, str(self), self.level)

    def about(self, place: str) -> Self:
        """Return the same note, led by the file or cohort that it concerns."""
        return type(self)(self.kind, f"{place}: {self}", self.level)


def warning(kind: str, text: str) -> Note:
    return Note(kind, text, "warning")


def as_keyword(name: str, value: str | None) -> str:
    if value is None:
        return f"`{name}`"
    return f"`{name}={value if re.fullmatch(NUMBER, value) else repr(value)}`"


# A process serves one interface, and its worker threads must spell as it does.
_spellers: list[Speller] = [as_keyword]


def speller() -> Speller:
    return _spellers[-1]


def setting(name: str, value: object = None) -> str:
    """Name a setting in a remedy, by its Python keyword: `only='day=0'`, or --only day=0.

    Call it where the message is made. At import, no interface has been chosen yet.
    """
    return speller()(name, None if value is None else str(value))


@contextmanager
def spelling(chosen: Speller) -> Iterator[None]:
    _spellers.append(chosen)
    try:
        yield
    finally:
        _spellers.remove(chosen)
