"""Loading bulk files. New files are written beside the old, and one rename commits them."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event
from uuid import uuid4

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from immucast.errors import DataError, a_few, counted
from immucast.io.atomic import file_hash
from immucast.io.codes import Codes
from immucast.notes import Note, setting, warning
from immucast.progress import Progress, silent
from immucast.store import releases, roster
from immucast.store.bulk import BulkFile, find_files
from immucast.store.codes import declared_codes, refuse_codes
from immucast.store.layout import (
    ACTUAL_DAY,
    DECLARATIONS,
    KEYS,
    LOOKUPS,
    PLANNED_DAY,
    cohort_name,
    read_declarations,
)
from immucast.store.lock import current, locked
from immucast.store.manifest import PARTS, Manifest, Part
from immucast.store.measurements import Splitter
from immucast.store.store import Store

Slot = tuple[str, str]  # A table and a cohort: what one file replaces.


@dataclass(frozen=True, slots=True)
class LoadResult:
    """The parts that a load added, and the number of files that the store already held."""

    parts: tuple[Part, ...]
    unchanged: int
    notes: tuple[Note, ...]


def load(
    folder: Path | str,
    root: Path | str,
    force: bool = False,
    progress: Progress = silent,
    *,
    missing: Sequence[str | float] = (),
    real: Sequence[str | float] = (),
) -> LoadResult:
    """Add a folder's bulk files to the store at `root`, all of them or none.

    `force` accepts visits that look shifted, and files that drop specimens the store has.
    A code such as -999 is refused until it is declared `missing` or `real`, as "CODE",
    "FEATURE=CODE" or "ASSAY=CODE".
    """
    folder, root = Path(folder), Path(root)
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder. Name the folder that holds the bulk files.")
    with locked(root):
        return Load(folder, root, force, declared_codes(missing, real)).run(progress)


class Load:
    """The state of one load: the store's parts by table and cohort, as they will be."""

    def __init__(self, folder: Path, root: Path, force: bool, codes: Codes) -> None:
        self.folder, self.root, self.force, self.codes = folder, root, force, codes
        self.old = current(root)
        self.damaged = [part for part in self.old.parts if not part.is_intact(root)]
        # Format 1 has no checksums, so its parts are written anew wherever their files are given.
        self.suspect = {p.id for p in self.old.parts if p in self.damaged or not p.checksums}
        self.own_assays = dict(self.old.own_assays)
        for path in sorted(folder.rglob(DECLARATIONS)):
            for name, assay in read_declarations(path).items():
                known = self.own_assays.get(name, assay)
                stored = any(part.table == name for part in self.old.parts)
                if stored and (known.key, known.values) != (assay.key, assay.values):
                    raise DataError(
                        f"{path}: the store holds [{name}] with other columns. Give the assay "
                        "another name, or load into a new store."
                    )
                self.own_assays[name] = assay
        self.assays = Manifest((), self.own_assays).assays
        files, self.notes = find_files(folder, self.assays)
        self.files = [replace(f, source=replace(f.source, missing=codes.missing)) for f in files]
        self.slots = by_slot(self.old.parts)
        self.claims: dict[Slot, BulkFile] = {}
        self.tables: dict[str, pd.DataFrame] = {}

    def run(self, progress: Progress) -> LoadResult:
        self.repair_roster()
        before = self.timetable() if self.old.parts else None
        for table in ("subject", "specimen"):
            for file in self.pending(table):
                self.put(file, self.write_roster(file))
        after = roster.with_groups(self.timetable())
        stale = self.stale_sources(before, after)
        work = [file for name in self.assays for file in self.pending(name, stale)]
        work.sort(key=lambda file: -file.path.stat().st_size)
        abandoned = Event()
        with ThreadPoolExecutor(2) as pool:
            jobs = [
                pool.submit(
                    Splitter(f, self.assays[f.table], after, self.root, self.codes).write, abandoned
                )
                for f in work
            ]
            try:
                for file in (file for table in LOOKUPS for file in self.pending(table)):
                    self.add_lookup(file)
                for done, job in enumerate(as_completed(jobs), 1):
                    job.result()
                    progress("Loading", done, len(jobs))
            finally:
                abandoned.set()
                pool.shutdown(cancel_futures=True)
        for file, job in zip(work, jobs, strict=True):
            self.add_assay(file, job.result(), after)
        return self.commit()

    def repair_roster(self) -> None:
        """Restore subjects and specimens as they were, for new files to be compared with."""
        for table in ("subject", "specimen"):
            parts = [p for p in self.old.parts if p.table == table and p.id in self.suspect]
            for file in (file for file in self.files if file.table == table):
                if slots := by_slot(p for p in parts if p.source.sha256 == file.source.sha256):
                    written = by_slot(self.write_roster(file))
                    self.slots |= {slot: written[slot] for slot in slots}
                    self.suspect -= {part.id for members in slots.values() for part in members}
            for part in parts:
                if part in self.damaged and part.id in self.suspect:
                    raise DataError(f"{part.damage(self.root)} It must be the very same file.")

    def pending(self, table: str, stale: Iterable[str] = ()) -> list[BulkFile]:
        """Return a table's files that the store does not hold as they are."""
        stored = [part for part in self.old.parts if part.table == table]
        fresh = []
        for file in (file for file in self.files if file.table == table):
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

    def write(self, file: BulkFile, table: pd.DataFrame, cohort: str, post: bool) -> Part:
        ids = tuple(table["specimen_id"].astype(str)) if file.table == "specimen" else ()
        part = Part(file.table, cohort, post, uuid4().hex, len(table), file.source, ids)
        self.tables[part.id] = table
        numbered = {"subject_id", "specimen_id", "visit"} & set(table)
        columns = pa.Table.from_pandas(
            table.assign(**{name: roster.typed_ids(table[name]) for name in numbered}),
            preserve_index=False,
        )
        schema = [f.with_type(pa.date32()) if f.name in roster.DATES else f for f in columns.schema]
        pq.write_table(columns.cast(pa.schema(schema), safe=False), part.path(self.root))
        return part

    def write_roster(self, file: BulkFile) -> list[Part]:
        if file.table == "subject":
            table = roster.read_subjects(file, self.codes)
            groups = [table["dataset"].map(cohort_name), pd.Series(False, table.index)]
        else:
            table = roster.read_specimens(file)
            visits = roster.timetable(self.roster("subject"), table).set_axis(table.index)
            if len(unknown := visits["subject_id"][visits["cohort"].isna()]):
                raise DataError(
                    f"{file.path}, line {unknown.index[0]}: subject_id {a_few(unknown.unique())} "
                    "is in no subject table. Load the subject file of the same release too."
                )
            groups = [visits["cohort"], visits["post"]]
        grouped = table.groupby(groups)
        return [self.write(file, rows, c, bool(post)) for (c, post), rows in grouped]

    def add_lookup(self, file: BulkFile) -> None:
        table = roster.read_lookup(file)
        lists = sorted(self.folder.rglob("gencode*.bed*"))
        if file.table == "gene" and lists and "in_authors_gene_list" not in table:
            table = roster.with_gene_list(table, lists[0])
        self.put(file, [self.write(file, table, "", False)])

    def add_assay(self, file: BulkFile, parts: list[Part], timetable: pd.DataFrame) -> None:
        cohorts = {part.cohort for part in parts}
        if file.cohort in set(timetable["cohort"]) and cohorts - {file.cohort}:
            stray = next(part for part in parts if part.cohort != file.cohort)
            raise DataError(
                f"{file.path}: specimen {a_few(stray.specimens)} belongs to cohort {stray.cohort}, "
                f"not {file.cohort}. {releases.REMEDY}"
            )
        for members in by_slot(parts).values():
            if signs := releases.shifted_visits(members, timetable):
                self.doubt(signs)
        self.put(file, parts)

    def roster(self, table: str) -> pd.DataFrame:
        """Return all cohorts' subjects or specimens, with ids as text."""
        parts = [part for (name, _), ps in self.slots.items() if name == table for part in ps]
        if not parts:
            raise DataError(
                f"Neither {self.folder} nor the store has a {table} table. Add its file."
            )
        for part in (part for part in parts if part.id not in self.tables):
            stored = pd.read_parquet(part.path(self.root), dtype_backend="numpy_nullable")
            texts = set(stored) - {PLANNED_DAY, ACTUAL_DAY}
            self.tables[part.id] = stored.astype(dict.fromkeys(texts, "str"))
        rows = pd.concat([self.tables[p.id] for p in parts], keys=[p.source.file for p in parts])
        ids = rows[KEYS[table]]
        if ids.duplicated().any():
            first = ids[ids.duplicated()].iloc[0]
            files = ids.index[ids == first].get_level_values(0)
            raise DataError(
                f"{KEYS[table]} {first!r} is in both {files[0]} and {files[1]}. Ids must be "
                "unique across cohorts."
            )
        return rows

    def timetable(self) -> pd.DataFrame:
        table = roster.timetable(self.roster("subject"), self.roster("specimen"))
        for part in (p for (name, _), ps in self.slots.items() if name == "specimen" for p in ps):
            visits = table.loc[list(part.specimens)]
            if len(moved := visits["subject_id"][visits["cohort"] != part.cohort]):
                raise DataError(
                    f"Subject {a_few(moved.unique())} has specimens in {part.source.file} but is "
                    f"no longer in cohort {part.cohort}. Load into a new store. {releases.REMEDY}"
                )
        return table

    def stale_sources(self, before: pd.DataFrame | None, after: pd.DataFrame) -> set[str]:
        """Return the checksums of stored files whose specimens have changed their meaning."""
        stale: set[str] = set()
        for part in (part for part in self.old.parts if part.table in self.assays):
            changed = releases.changed_specimens(part, before, after)
            if changed.empty:
                continue
            offered = [
                file.source.sha256
                for file in self.files
                if file.table == part.table and file.cohort in (None, part.cohort)
            ]
            if not offered:
                raise DataError(releases.renumbered(part, changed))
            if part.source.sha256 in set(offered) - stale:
                self.doubt(releases.renumbered(part, changed))
                stale.add(part.source.sha256)
        return stale

    def commit(self) -> LoadResult:
        held = {part.id for part in self.old.parts}
        parts = tuple(
            part if part.id in held else self.sealed(part)
            for slot in sorted(self.slots)
            for part in self.slots[slot]
        )
        added = tuple(part for part in parts if part.id not in held)
        self.report_damage(parts, added)
        # A part that stays damaged must not stop the check of the new ones.
        store = Store(
            self.root, Manifest(tuple(p for p in parts if p not in self.damaged), self.own_assays)
        )
        for slot, members in by_slot(p for p in added if p.table in self.assays).items():
            refuse_codes(store, members, self.codes, self.claims[slot].path)
            self.notes += filter(None, [store.doubt(*slot)])
        if added or self.own_assays != self.old.own_assays:
            for name in held - {part.id for part in parts}:
                (self.root / PARTS / f"{name}.replaced").touch()
            Manifest(parts, self.own_assays).write(self.root)
        unchanged = len(self.files) - len({part.source.file for part in added})
        return LoadResult(added, unchanged, tuple(dict.fromkeys(self.notes)))

    def sealed(self, part: Part) -> Part:
        """Make sure that a new part is on the disk, and give it its checksums."""
        for path in part.files(self.root):
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        return replace(part, checksums=tuple(map(file_hash, part.files(self.root))))

    def report_damage(self, parts: tuple[Part, ...], added: tuple[Part, ...]) -> None:
        for part in self.damaged:
            if part not in parts:
                text = f"Repaired the damaged rows that came from {part.source.file}."
                self.notes.append(Note("repaired", text))
            elif added:
                self.notes.append(warning("damaged", part.damage(self.root)))
            else:
                raise DataError(part.damage(self.root))


def by_slot(parts: Iterable[Part]) -> dict[Slot, list[Part]]:
    slots = defaultdict(list)
    for part in parts:
        slots[part.table, part.cohort].append(part)
    return dict(slots)
