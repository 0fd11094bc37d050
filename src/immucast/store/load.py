"""Loading bulk files. New files are written beside the old, and one rename commits them."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event
from uuid import uuid4

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from immucast.errors import DataError, a_few
from immucast.io.codes import Codes
from immucast.notes import Note, warning
from immucast.progress import Progress, silent
from immucast.store import releases, roster
from immucast.store.antibodies import other_units
from immucast.store.bulk import BulkFile, find_files
from immucast.store.codes import declared_codes, refuse_codes
from immucast.store.draft import Draft, by_slot
from immucast.store.layout import (
    ACTUAL_DAY,
    ASSAYS,
    DECLARATIONS,
    KEYS,
    LOOKUPS,
    PLANNED_DAY,
    cohort_name,
)
from immucast.store.lock import locked
from immucast.store.manifest import Manifest, Part
from immucast.store.measurements import Splitter
from immucast.store.store import Store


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
    """One load: it writes a folder's files as parts, and checks that they fit together."""

    def __init__(self, folder: Path, root: Path, force: bool, codes: Codes) -> None:
        self.folder, self.root, self.codes = folder, root, codes
        self.draft = Draft(root, force)
        for path in sorted(folder.rglob(DECLARATIONS)):
            self.draft.declare(path)
        self.assays = ASSAYS | self.draft.own_assays
        files, self.draft.notes = find_files(folder, self.assays)
        self.files = [replace(f, source=replace(f.source, missing=codes.missing)) for f in files]
        self.tables: dict[str, pd.DataFrame] = {}

    def run(self, progress: Progress) -> LoadResult:
        self.repair_roster()
        before = self.timetable() if self.draft.old.parts else None
        for table in ("subject", "specimen"):
            for file in self.draft.pending(self.files, table):
                self.draft.put(file, self.write_roster(file))
        after = roster.with_groups(self.timetable())
        stale = self.stale_sources(before, after)
        work = [
            file for name in self.assays for file in self.draft.pending(self.files, name, stale)
        ]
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
                for file in (
                    file for table in LOOKUPS for file in self.draft.pending(self.files, table)
                ):
                    self.add_lookup(file)
                for done, job in enumerate(as_completed(jobs), 1):
                    job.result()
                    progress("Loading", done, len(jobs))
            finally:
                abandoned.set()
                pool.shutdown(cancel_futures=True)
        for file, job in zip(work, jobs, strict=True):
            self.add_assay(file, job.result(), after)
        self.draft.report_damage()
        self.check_values()
        added = self.draft.commit()
        unchanged = len(self.files) - len({part.source.file for part in added})
        return LoadResult(added, unchanged, tuple(dict.fromkeys(self.draft.notes)))

    def repair_roster(self) -> None:
        """Restore subjects and specimens as they were, for new files to be compared with."""
        for table in ("subject", "specimen"):
            parts = [
                p for p in self.draft.old.parts if p.table == table and p.id in self.draft.suspect
            ]
            for file in (file for file in self.files if file.table == table):
                if slots := by_slot(p for p in parts if p.source.sha256 == file.source.sha256):
                    written = by_slot(self.write_roster(file))
                    self.draft.slots |= {slot: written[slot] for slot in slots}
                    self.draft.suspect -= {
                        part.id for members in slots.values() for part in members
                    }
            for part in parts:
                if part in self.draft.damaged and part.id in self.draft.suspect:
                    raise DataError(f"{part.damage(self.root)} It must be the very same file.")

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
        self.draft.put(file, [self.write(file, table, "", False)])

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
                self.draft.doubt(signs)
        self.draft.put(file, parts)

    def roster(self, table: str) -> pd.DataFrame:
        """Return all cohorts' subjects or specimens, with ids as text."""
        parts = [part for part in self.draft.parts if part.table == table]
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
        for part in (part for part in self.draft.parts if part.table == "specimen"):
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
        for part in (part for part in self.draft.old.parts if part.table in self.assays):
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
                self.draft.doubt(releases.renumbered(part, changed))
                stale.add(part.source.sha256)
        return stale

    def check_values(self) -> None:
        """Judge the new assays' values, now that they can be read as a store's."""
        draft = self.draft
        # A part that stays damaged must not stop the check of the new ones.
        sound = tuple(part for part in draft.parts if part not in draft.damaged)
        store = Store(self.root, Manifest(sound, draft.own_assays))
        for slot, members in by_slot(p for p in draft.added if p.table in self.assays).items():
            path = draft.claims[slot].path
            refuse_codes(store, members, self.codes, path)
            draft.notes += filter(None, [store.doubt(*slot), other_units(store, *slot)])
            if swapped := releases.swapped_visits(store, *slot):
                text = releases.against_the_response(path, swapped)
                if len(swapped) >= releases.FEWEST_SHIFTED:
                    draft.doubt(text)
                else:
                    draft.notes.append(warning("mislabelled", text))
