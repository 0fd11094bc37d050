"""The parts that a store will have once a load commits, and which file replaces which."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from immucast.errors import DataError, a_few, counted
from immucast.io.atomic import file_hash
from immucast.notes import Note, setting, warning
from immucast.store.bulk import BulkFile
from immucast.store.layout import read_declarations
from immucast.store.lock import current
from immucast.store.manifest import PARTS, Manifest, Part

Slot = tuple[str, str]  # A table and a cohort: what one file replaces.


class Draft:
    """The `old` parts and the new ones by slot. `force` turns doubts into warnings."""

    def __init__(self, root: Path, force: bool) -> None:
        self.root, self.force = root, force
        self.old = current(root)
        self.held = {part.id for part in self.old.parts}
        self.damaged = [part for part in self.old.parts if not part.is_intact(root)]
        # Format 1 has no checksums, so its parts are written anew wherever their files are given.
        self.suspect = {p.id for p in self.old.parts if p in self.damaged or not p.checksums}
        self.own_assays = dict(self.old.own_assays)
        self.slots = by_slot(self.old.parts)
        self.claims: dict[Slot, BulkFile] = {}
        self.notes: list[Note] = []

    @property
    def parts(self) -> list[Part]:
        return [part for slot in sorted(self.slots) for part in self.slots[slot]]

    @property
    def added(self) -> list[Part]:
        return [part for part in self.parts if part.id not in self.held]

    def declare(self, path: Path) -> None:
        for name, assay in read_declarations(path).items():
            known = self.own_assays.get(name, assay)
            stored = any(part.table == name for part in self.old.parts)
            if stored and (known.key, known.values) != (assay.key, assay.values):
                raise DataError(
                    f"{path}: the store holds [{name}] with other columns. Give the assay "
                    "another name, or load into a new store."
                )
            self.own_assays[name] = assay

    def pending(
        self, files: Iterable[BulkFile], table: str, stale: Iterable[str] = ()
    ) -> list[BulkFile]:
        """Return a table's files that the store does not hold as they are."""
        stored = [part for part in self.old.parts if part.table == table]
        fresh = []
        for file in (file for file in files if file.table == table):
            identity = (file.source.file, file.source.sha256)
            held = [part for part in stored if (part.source.file, part.source.sha256) == identity]
            # Of a file with several cohorts, a later load may have replaced some.
            whole = file.cohort or len(held) == len(stored)
            sound = held and self.suspect.isdisjoint(part.id for part in held)
            recoded = any(file.source.missing not in ((), part.source.missing) for part in held)
            if sound and whole and not recoded and file.source.sha256 not in stale:
                for slot in by_slot(held):
                    self.claim(slot, file)
            else:
                fresh.append(file)
        return fresh

    def claim(self, slot: Slot, file: BulkFile) -> None:
        if (other := self.claims.setdefault(slot, file)) is not file:
            of = f" of cohort {slot[1]}" if slot[1] else ""
            apart = other.path.parent != file.path.parent
            raise DataError(
                f"{other.path} and {file.path} both hold {slot[0]}{of}. Keep one of them"
                f"{', or load only the subfolder of one release' if apart else ''}."
            )

    def put(self, file: BulkFile, parts: list[Part]) -> None:
        if not parts:
            self.notes.append(Note("empty-file", f"{file.source.file} has no rows."))
        for slot, members in by_slot(parts).items():
            self.claim(slot, file)
            if old := self.slots.get(slot):
                if old[0].source.sha256 != file.source.sha256:
                    text = (
                        f"{file.source.file} replaces the rows that came from {old[0].source.file}."
                    )
                    self.notes.append(Note("replaced", text))
                kept = {name for part in members for name in part.specimens}
                if lost := [name for part in old for name in part.specimens if name not in kept]:
                    loss = (
                        f"{file.path} lacks {counted(len(lost), 'specimen')} ({a_few(lost)}) of "
                        f"{old[0].source.file}, which it replaces."
                    )
                    # A correction drops a few; a baseline-only release would drop most.
                    if len(lost) > len(kept) / 10:
                        self.doubt(loss)
                    else:
                        self.notes.append(Note("replaced", loss))
            self.slots[slot] = members

    def doubt(self, message: str) -> None:
        if not self.force:
            raise DataError(
                f"{message} If the files are right as they are, add {setting('force')}."
            )
        self.notes.append(warning("forced", message))

    def report_damage(self) -> None:
        for part in self.damaged:
            if part not in self.parts:
                text = f"Repaired the damaged rows that came from {part.source.file}."
                self.notes.append(Note("repaired", text))
            elif self.added:
                self.notes.append(warning("damaged", part.damage(self.root)))
            else:
                raise DataError(part.damage(self.root))

    def commit(self) -> tuple[Part, ...]:
        """Replace the manifest, and return the parts that are new in it."""
        sealed = {part.id: self.sealed(part) for part in self.added}
        if sealed or self.own_assays != self.old.own_assays:
            parts = tuple(sealed.get(part.id, part) for part in self.parts)
            for name in self.held - {part.id for part in parts}:
                (self.root / PARTS / f"{name}.replaced").touch()
            Manifest(parts, self.own_assays).write(self.root)
        return tuple(sealed.values())

    def sealed(self, part: Part) -> Part:
        """Make sure that a new part is on the disk, and give it its checksums."""
        for path in part.files(self.root):
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        return replace(part, checksums=tuple(map(file_hash, part.files(self.root))))


def by_slot(parts: Iterable[Part]) -> dict[Slot, list[Part]]:
    slots = defaultdict(list)
    for part in parts:
        slots[part.table, part.cohort].append(part)
    return dict(slots)
