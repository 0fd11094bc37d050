"""What `immucast data fetch` does."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import httpx

from immucast.errors import DataError
from immucast.io.atomic import atomic_folder, check_folder, file_hash
from immucast.io.output import write_table
from immucast.notes import Note, setting
from immucast.progress import Progress, silent
from immucast.store.download import download, new_client
from immucast.store.fetch import SITE, Fetcher

CMIPB_SOURCE, LTP_SOURCE = "cmipb-source.md", "ltp-source.md"


@dataclass(frozen=True, slots=True)
class Fetched:
    files: tuple[str, ...]
    notes: tuple[Note, ...] = ()


@contextmanager
def partial_downloads(out: Path) -> Iterator[Path]:
    """Give a hidden folder, which outlives a failure so that the next run can resume."""
    check_folder(out, ())
    partial = out / ".partial"
    partial.mkdir(parents=True, exist_ok=True)
    try:
        yield partial
        shutil.rmtree(partial)
    finally:
        with suppress(OSError):  # Each goes only if it is empty.
            partial.rmdir()
            out.rmdir()


@contextmanager
def download_folder(out: Path, names: Iterable[str], mark: str, url: str) -> Iterator[Path]:
    """Stage the files, with a `mark` that says where they are from and tells them from others."""
    with atomic_folder(out, [*names, mark], mark) as staging:
        yield staging
        origin = httpx.URL(url).copy_with(userinfo=b"", query=None)
        source = f"Downloaded from {origin} on {datetime.now(UTC).date()}.\n"
        (staging / mark).write_text(source, encoding="utf-8")


def fetch_cmipb(
    out: Path | str,
    url: str | None = None,
    api: bool = False,
    release: str | None = None,
    progress: Progress = silent,
) -> Fetched:
    """Download a study's tables into `out`, where they appear together once all have arrived.

    `url` is the site's root. `release` is a challenge's number, or with `api` an API version.
    """
    out, site = Path(out), (url or SITE).rstrip("/")
    with partial_downloads(out) as partial, new_client() as client:
        fetcher = Fetcher(client, site, partial, progress)
        files = fetcher.api_tables(release) if api else fetcher.bulk_files(release)
        if not files:
            raise DataError(
                f"Found no {'API' if api else 'bulk files'} at {site}. Give the site's root as "
                f"{setting('url')}, check {setting('release')}, or try "
                f"{'without' if api else 'with'} {setting('api')}."
            )
        with download_folder(out, files, CMIPB_SOURCE, site) as staging:
            for name, path in files.items():
                shutil.move(path, staging / name)
    return Fetched(tuple(files))


def fetch_ltp(out: Path | str, url: str | None = None, progress: Progress = silent) -> Fetched:
    """Download the iEN paper's pregnancy cohort and write it as `immucast fit` reads it."""
    from immucast.store import ltp

    out, url = Path(out), url or ltp.URL
    check_folder(out, ("features.csv", "outcome.csv", "priors.csv"), LTP_SOURCE)
    with partial_downloads(out) as partial, new_client() as client:
        path = partial / "test_data.rda"
        if not download(client, url, path, progress):
            raise DataError(
                f"{url} was not found. Give the address of test_data.rda as {setting('url')}."
            )
        if file_hash(path) != ltp.SHA256:
            path.unlink()
            raise DataError(f"{url} is not the authors' test_data.rda: its checksum differs.")
        tables = ltp.ltp_tables(path)
        with download_folder(out, tables, LTP_SOURCE, url) as staging:
            for name, table in tables.items():
                write_table(table, staging / name)
    return Fetched(tuple(tables), (Note("credit", ltp.CREDIT),))
