"""A table of named things, which feeds the command line, its messages and the docs."""

import re
from collections.abc import Iterator, Mapping
from typing import Generic, TypeVar

from immucast.errors import DataError

Entry = TypeVar("Entry")


class Registry(Mapping[str, Entry], Generic[Entry]):
    """Entries in the order they were added. `kind` is what messages call one, such as "method"."""

    def __init__(self, kind: str, entries: Mapping[str, Entry] | None = None) -> None:
        self.kind = kind
        self._entries = dict(entries or {})

    def add(self, name: str, entry: Entry) -> Entry:
        if any(_folded(name) == _folded(known) for known in self):
            raise DataError(f"There is already a {self.kind} named {name!r}. Choose another name.")
        self._entries[name] = entry
        return entry

    def resolve(self, typed: str) -> str:
        """Return the name that a user meant, whatever its letter case, spaces or dashes."""
        if typed in self._entries:
            return typed
        for name in self:
            if _folded(name) == _folded(typed):
                return name
        raise DataError(f"There is no {self.kind} named {typed!r}. Choose from: {', '.join(self)}.")

    def find(self, typed: str) -> Entry:
        """Return the entry that a user meant, or say which there are."""
        return self._entries[self.resolve(typed)]

    def __getitem__(self, name: str) -> Entry:
        return self._entries[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()
