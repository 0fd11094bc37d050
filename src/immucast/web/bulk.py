"""Bulk files. Each is written when it is first asked for, and then served from disk."""

import gzip
from collections import ChainMap
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from uuid import uuid4

from immucast.challenge.definition import Challenge
from immucast.io.atomic import file_hash
from immucast.store.export import text_chunks, write_rows
from immucast.store.layout import DECLARATIONS, LOOKUPS, declarations
from immucast.store.store import Store
from immucast.web.matrices import MatrixSet, Writer

COMPRESSED_FROM_ROWS = 500_000


@dataclass(frozen=True, slots=True)
class RawFile:
    """One cohort's rows of a table. A lookup table has no cohort."""

    table: str
    cohort: str
    rows: int

    @property
    def stem(self) -> str:
        return f"{self.cohort}_{self.table}" if self.cohort else self.table

    @property
    def name(self) -> str:
        return f"{self.stem}.tsv{'.gz' * (self.rows >= COMPRESSED_FROM_ROWS)}"


class BulkFiles:
    """The files of one public view. Their folder goes when the view does."""

    def __init__(self, view: Store, scratch: Path) -> None:
        self.raw = [
            RawFile(table, cohort, sum(part.rows for part in parts))
            for table in view.tables
            for cohort in ([""] if table in LOOKUPS else view.cohorts)
            if (parts := view.parts(table, [cohort] if cohort else None)) or not cohort
        ]
        self.index = [file.name for file in self.raw]
        self._writers: dict[str, Writer] = {
            name: partial(write_table_rows, view, file)
            for file in self.raw
            for name in (file.name, f"{file.stem}.parquet")
        }
        if text := declarations(view.assays):
            self.index.append(DECLARATIONS)
            self._writers[DECLARATIONS] = lambda path: path.write_text(text, encoding="utf-8")
        self.matrices = cache(partial(MatrixSet, view))
        self._folder = TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True)
        self._workers, self._lock = ThreadPoolExecutor(2), Lock()
        self._written: dict[Writer, Future[tuple[Path, str]]] = {}

    def get(
        self, name: str, challenges: Iterable[Challenge | None]
    ) -> Future[tuple[Path, str]] | None:
        """Return a file's place and SHA-256, once written; None if there is no such file."""
        writers = ChainMap(self._writers, *(self.matrices(one).writers for one in challenges))
        if (write := writers.get(name)) is None:
            return None
        with self._lock:
            if (job := self._written.get(write)) is None or is_lost(job):
                job = self._written[write] = self._workers.submit(self._write, name, write)
        return job

    def _write(self, name: str, write: Writer) -> tuple[Path, str]:
        path = Path(self._folder.name) / uuid4().hex / name
        path.parent.mkdir(parents=True)
        try:
            write(path)
        except OSError:  # A full disk must not stay full.
            path.unlink(missing_ok=True)
            raise
        return path, file_hash(path)

    def close(self) -> None:
        self._workers.shutdown(cancel_futures=True)
        self._folder.cleanup()


def is_lost(job: Future[tuple[Path, str]]) -> bool:
    """A write may have failed, and systems clear out old temporary files."""
    return job.done() and (job.cancelled() or bool(job.exception()) or not job.result()[0].exists())


def write_table_rows(view: Store, file: RawFile, path: Path) -> None:
    rows = view.stream(file.table, [file.cohort] if file.cohort else None)
    if path.suffix != ".gz":
        write_rows(rows, path)
        return
    # Someone is waiting, so speed counts for more than size. Without a date, a download can resume
    # after a restart.
    with gzip.GzipFile(path, "wb", compresslevel=1, mtime=0) as packed:
        for chunk in text_chunks(rows):
            packed.write(chunk)
