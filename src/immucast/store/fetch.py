"""Fetching a study from CMI-PB's site or an immucast server: bulk files, or pages of the API."""

import csv
import hashlib
import io
import json
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import httpx

from immucast.errors import DataError, a_few
from immucast.io.atomic import atomic_file
from immucast.notes import setting
from immucast.progress import Progress
from immucast.store.download import download, get
from immucast.store.layout import (
    ASSAYS,
    DECLARATIONS,
    FORMER_TABLES,
    GENES,
    LOOKUPS,
    column_names,
    read_declarations,
)

SITE = "https://www.cmi-pb.org"
BULK = "downloads/cmipb_challenge_datasets"
SECOND, THIRD = (f"current/{name}_challenge/raw_datasets" for name in ("2nd", "3rd"))
# For each release: the ending of its files, and the folders that may hold each cohort.
RELEASES: dict[str, tuple[str, dict[str, tuple[str, ...]]]] = {
    "1": (
        ".csv",
        dict.fromkeys(
            ("2020LD", "2021LD", "2021BD"),
            ("2021_cmipb_challenge/04272022", "2021_cmipb_challenge"),
        ),
    ),
    "2": (
        ".tsv",
        {
            "2020LD": (f"{SECOND}/training_data",),
            "2021LD": (f"{SECOND}/training_data",),
            "2022BD": (f"{SECOND}/prediction_data",),
        },
    ),
    "3": (
        ".tsv",
        dict.fromkeys(
            ("2020LD", "2021LD", "2022LD", "2023BD"),
            (f"{THIRD}/training_dataset", THIRD, f"{THIRD}/challenge_dataset"),
        ),
    ),
}
PAGE_ROWS = 100_000
SPECIMENS_AT_ONCE = 50


def spellings(table: str) -> list[str]:
    return [table, *(former for former, present in FORMER_TABLES.items() if present == table)]


@dataclass(frozen=True, slots=True)
class Fetcher:
    """Collects files in `partial`, where a later run finds them. Methods return them by name."""

    client: httpx.Client
    site: str
    partial: Path
    progress: Progress

    def file(self, folder: str, name: str) -> dict[str, Path]:
        url = f"{self.site}/{folder}/{quote(name)}"
        path = self.place(url)
        return {name: path} if download(self.client, url, path, self.progress) else {}

    def place(self, *identity: object) -> Path:
        return self.partial / hashlib.sha256(repr(identity).encode()).hexdigest()[:32]

    def bulk_files(self, release: str | None) -> dict[str, Path]:
        listing = None if release else get(self.client, f"{self.site}/downloads/index.json", "*/*")
        return self.official_files(release or "3") if listing is None else self.listed(listing)

    def listed(self, listing: bytes) -> dict[str, Path]:
        try:
            names = list(json.loads(listing)["files"])
            plain = all(re.fullmatch(r"\w[\w .+-]*", name) for name in names)
        except (ValueError, KeyError, TypeError):
            plain = False
        if not plain:
            raise DataError(f"{self.site}/downloads/index.json is not a list of plain file names.")
        files: dict[str, Path] = {}
        for name in names:
            files |= self.file("downloads", name)
        if lost := [name for name in names if name not in files]:
            raise DataError(
                f"{self.site} lists {a_few(lost)} but does not have it. Try {setting('api')}."
            )
        return files

    def official_files(self, release: str) -> dict[str, Path]:
        if release not in RELEASES:
            raise DataError(
                f"There is no release {release!r} of bulk files. Use {a_few(RELEASES)}."
            )
        suffix, cohorts = RELEASES[release]
        files: dict[str, Path] = {}
        fetched: set[str] = set()
        for cohort, folders in cohorts.items():
            # All of a cohort's tables come from one folder, and so from one release.
            for folder in (f"{BULK}/{folder}" for folder in folders):
                if cohort[:4] in fetched:
                    break
                for table in ("subject", "specimen", *ASSAYS):
                    tries = (self.file(folder, f"{cohort}_{n}{suffix}") for n in spellings(table))
                    if found := next(filter(None, tries), None):
                        files |= found
                        fetched.add(cohort[:4])
                    elif table == "subject":
                        break
        return files | self.lookups(f"{self.site}/api") if files else files

    def api_tables(self, version: str | None) -> dict[str, Path]:
        api = f"{self.site}/api/{version}" if version else f"{self.site}/api"
        files = self.table(api, "subject", ("subject_id",))
        specimens = self.table(api, "specimen", ("specimen_id",))
        if not files or not specimens:
            return {}
        listing = specimens["specimen.csv"].read_text("utf-8-sig")
        header, *rows = csv.reader(io.StringIO(listing))
        column = column_names(header, ("specimen_id",)).index("specimen_id")
        ids = [row[column] for row in rows]
        files |= specimens | self.lookups(api) | self.file("downloads", DECLARATIONS)
        own = read_declarations(files[DECLARATIONS]) if DECLARATIONS in files else {}
        for name, assay in (ASSAYS | own).items():
            # Small selections keep each page's offset, which the server must skip, small.
            step = 1 if name == GENES else SPECIMENS_AT_ONCE
            groups = [ids[start : start + step] for start in range(0, len(ids), step)]
            files |= self.table(api, name, assay.key, groups, listing)
        return files

    def lookups(self, api: str) -> dict[str, Path]:
        tables = (self.table(api, table, (key,)) for table, key in LOOKUPS.items())
        return {name: path for found in tables for name, path in found.items()}

    def table(
        self,
        api: str,
        table: str,
        key: tuple[str, ...],
        groups: Sequence[Sequence[str]] = ((),),
        release: str = "",
    ) -> dict[str, Path]:
        """Page through a table under the first of its names that exists, a group at a time.

        Groups fetched by an earlier run are kept while the specimen table, `release`, is the same.
        """
        urls = (f"{api}/{name}" for name in spellings(table))
        probes = ((url, get(self.client, url, "text/csv", {"limit": "1"})) for url in urls)
        url, sample = next((probe for probe in probes if probe[1] is not None), ("", b""))
        rows = records(sample or b"")
        if len(rows) < 2:
            return {}
        header = next(csv.reader([rows[0].decode("utf-8-sig")]))
        columns = dict(zip(column_names(header, key), header, strict=True))
        if key[0] not in columns:
            if table in LOOKUPS:
                return {}
            raise DataError(f"{url} has no column {key[0]!r}. Its columns are {a_few(header)}.")
        query = {"order": ",".join(columns[name] for name in key if name in columns)}
        whole, stamp = self.place(url), self.place(release).name
        with whole.open("wb") as file:
            file.write(rows[0] + b"\n")
            for done, group in enumerate(groups, 1):
                piece = self.place(url, group, stamp)
                if not (group and piece.exists()):
                    chosen = {columns[key[0]]: any_of(group)} if group else {}
                    with atomic_file(piece) as temporary, temporary.open("wb") as target:
                        target.writelines(self.pages(url, query | chosen))
                with piece.open("rb") as source:
                    shutil.copyfileobj(source, file)
                self.progress(table, done, len(groups))
        return {f"{table}.csv": whole}

    def pages(self, url: str, query: Mapping[str, str]) -> Iterator[bytes]:
        """Yield rows until a page is short. The server may cap pages below what is asked for."""
        offset, previous = 0, [b""]
        while True:
            window = {"limit": str(PAGE_ROWS), "offset": str(offset)}
            page = get(self.client, url, "text/csv", {**query, **window})
            rows = records(page or b"")[1:]
            if page is None or rows == previous:
                raise DataError(f"{url} stopped paging at row {offset:,}. Try again later.")
            if rows:
                yield b"\n".join(rows) + b"\n"
            if len(rows) < len(previous):
                return
            offset, previous = offset + len(rows), rows


def any_of(values: Sequence[str]) -> str:
    """Return PostgREST's filter for a list. It takes the escapes that JSON gives " and \\."""
    words = (v if v.isalnum() else json.dumps(v, ensure_ascii=False) for v in values)
    return f"in.({','.join(words)})"


def records(page: bytes) -> list[bytes]:
    """Split CSV into its records; one may hold line breaks within quotes."""
    return re.findall(rb'(?:[^"\r\n]++|"[^"]*+")++', page)
